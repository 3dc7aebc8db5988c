//! What a side's processes were seen to do, under the files' real paths.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::SocketAddr;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::touch::Footprint;
use super::{contents, python};
use crate::process::Accesses;
use crate::system::git::Git;
use crate::workload::Tree;

/// A file's times come from a clock that lags by up to a tick.
pub const TICK: Duration = Duration::from_millis(10);

/// Parts of the paths of sockets that any program may ask for a user's name, log to, or reach a device by.
const SYSTEM_SOCKETS: [&str; 8] = ["nscd", "systemd", "/sss/", "dbus", "/bus", "/dev/log", "X11", "nvidia"];

/// Files, with a hash of how a build left each.
pub type Products = BTreeMap<PathBuf, u64>;

/// One execution of a case.
#[derive(Clone, Debug, Default)]
pub struct ObservedRun {
    pub read: BTreeSet<PathBuf>,
    pub written: BTreeSet<PathBuf>,
    pub is_partial: bool,
    /// The command lines by which it had work done in a container or on another machine.
    pub delegations: BTreeSet<Vec<String>>,
    /// The addresses of the servers that it used and did not start.
    pub daemons: BTreeSet<String>,
}

/// A case's build and setup.
#[derive(Clone, Debug, Default)]
pub struct ObservedBuild {
    pub read: BTreeSet<PathBuf>,
    /// What it wrote where the other side can find it.
    pub products: Products,
    pub footprint: Footprint,
    /// When it ran untraced.
    untraced: Vec<Range<SystemTime>>,
}

impl ObservedRun {
    pub fn of(accesses: &Accesses) -> Self {
        let mut read = real(&accesses.read);
        read.extend(accesses.read.iter().filter(|_| accesses.is_partial).flat_map(|file| python::path_files_of(file)));
        let (daemons, delegations) = (daemons(accesses), accesses.delegations.clone());
        Self { read, written: real(&accesses.written), is_partial: accesses.is_partial, delegations, daemons }
    }

    /// Untraced, Python is taken to import every module that an editable install offers it from `working_tree`.
    pub fn presume_imports(&mut self, working_tree: &Path) {
        let path_files = self.read.iter().filter(|file| self.is_partial && python::is_path_file(file));
        let folders: Vec<PathBuf> = path_files.flat_map(|file| python::import_folders(file)).collect();
        for folder in folders.iter().filter(|folder| folder.starts_with(working_tree)) {
            let modules =
                Git::at(folder).ask(["ls-files", "-z", "--cached", "--others", "*.py", "*.so"]).unwrap_or_default();
            let modules = modules.split_terminator('\0').map(|module| folder.join(module));
            self.read.extend(modules.filter(|module| !contents::is_packaged(module, working_tree)));
        }
    }
}

impl ObservedBuild {
    /// Call it as soon as the build has ended, before another can overwrite what it wrote.
    pub fn of(accesses: &Accesses, tree: &Tree, is_private: impl Fn(&Path) -> bool, began: SystemTime) -> Self {
        let mut products = BTreeMap::new();
        let outside = |path: &PathBuf| path.canonicalize().ok().filter(|real| !is_private(real));
        let mut written: Vec<PathBuf> = accesses.written.iter().filter_map(outside).collect();
        while let Some(path) = written.pop() {
            match path.symlink_metadata() {
                // It was filled under another name, and then renamed.
                Ok(found) if found.is_dir() => {
                    written.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
                }
                Ok(found) if found.is_file() && !is_named_by_content(&path) && !products.contains_key(&path) => {
                    products.extend(contents::hash(&path).map(|hash| (path, hash)));
                }
                _ => {}
            }
        }
        let untraced = accesses.is_partial.then(|| began - TICK..SystemTime::now());
        let mut footprint = Footprint::of(accesses, tree);
        // A compiler's server reads the sources unseen, where a registry only serves what a lock file names.
        let is_local = |peer: &String| peer.parse::<SocketAddr>().map_or(true, |address| address.ip().is_loopback());
        footprint.is_incomplete |= daemons(accesses).iter().any(is_local);
        Self { read: real(&accesses.read), products, footprint, untraced: untraced.into_iter().collect() }
    }

    pub fn add(&mut self, later: Self) {
        self.read.extend(later.read);
        self.products.extend(later.products);
        self.footprint.add(&later.footprint);
        self.untraced.extend(later.untraced);
    }

    pub fn is_partial(&self) -> bool {
        !self.untraced.is_empty()
    }

    pub fn wrote(&self, file: &Path) -> bool {
        self.products.contains_key(file)
            || self.untraced.iter().any(|span| changed_at(file).is_some_and(|at| span.contains(&at)))
    }
}

fn daemons(accesses: &Accesses) -> BTreeSet<String> {
    let is_daemon = |peer: &&String| !accesses.has_served && !SYSTEM_SOCKETS.iter().any(|it| peer.contains(it));
    accesses.peers.iter().filter(is_daemon).cloned().collect()
}

/// Unlike the time of writing, it is not carried along when an older file is moved or unpacked into place.
pub fn changed_at(file: &Path) -> Option<SystemTime> {
    let found = file.metadata().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec() as u32))
}

/// Those that are files. Compiled Python stands for its source, which is then never opened.
fn real(paths: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let real = paths.iter().filter_map(|path| python::source_of(path).as_ref().unwrap_or(path).canonicalize().ok());
    real.filter(|path| path.is_file()).collect()
}

/// As in the caches of Go, ccache and npm, where two builds never disagree about one name.
fn is_named_by_content(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    name.split(|byte| !byte.is_ascii_hexdigit()).any(|digits| digits.len() >= 32)
}
