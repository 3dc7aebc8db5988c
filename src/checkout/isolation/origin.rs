//! Whether a file that nobody was seen to write was made from this repository.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::contents::{self, has_extension};
use super::python;
use crate::input::text::{self, CONFIG_LIMIT, DATA_LIMIT};
use crate::system::git::Git;

/// A program's symbols name the files of these languages that it was compiled from.
const C_FAMILY: [&str; 6] = ["c", "cc", "cpp", "cxx", "cu", "f90"];
/// Where a project keeps its Python packages.
const IMPORT_FOLDERS: [&str; 4] = ["", "src", "python", "lib"];

pub struct Origins<'a> {
    working_tree: &'a Path,
    roots: [&'a Path; 2],
    changed: &'a BTreeSet<PathBuf>,
    /// When the first of the changes reached the working tree. Nothing older was built from them.
    first_change: Option<SystemTime>,
    /// Both versions of each changed file, by length.
    versions: BTreeMap<u64, Vec<(&'a Path, PathBuf)>>,
    /// For each `site-packages`, what was installed there from one of the trees.
    installed: RefCell<BTreeMap<PathBuf, BTreeSet<PathBuf>>>,
}

impl<'a> Origins<'a> {
    pub fn new(working_tree: &'a Path, roots: [&'a Path; 2], changed: &'a BTreeSet<PathBuf>) -> Self {
        let first_change = changed.iter().filter_map(|path| modified(&working_tree.join(path))).min();
        let mut versions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (path, file) in changed.iter().flat_map(|path| roots.map(|root| (&**path, root.join(path)))) {
            if let Some(length @ 1..) = contents::length(&file) {
                versions.entry(length).or_default().push((path, file));
            }
        }
        Self { working_tree, roots, changed, first_change, versions, installed: RefCell::default() }
    }

    /// The changed file that `file` is a copy of.
    pub fn source_of(&self, file: &Path) -> Option<&'a Path> {
        let module = python::site_of(file).and_then(|site| file.strip_prefix(site).ok());
        let installed = module.and_then(|module| {
            IMPORT_FOLDERS.iter().find_map(|folder| self.changed.get(&Path::new(folder).join(module)))
        });
        let is_copy = |(path, version): &&(&Path, PathBuf)| {
            (path.file_name() == file.file_name() || contents::is_code(file)) && contents::are_equal(version, file)
        };
        let copied = || self.versions.get(&contents::length(file)?)?.iter().find(is_copy).map(|(path, _)| *path);
        installed.map(PathBuf::as_path).or_else(copied)
    }

    /// For code in a tree. The doubt goes against it: what git ignores there is usually built there.
    pub fn may_be_built_here(&self, file: &Path) -> bool {
        let is_ignored = || Git::at(self.working_tree).ask(["check-ignore".as_ref(), file.as_os_str()]).is_some();
        match contents::is_native(file) {
            true => self.is_recent(file) || self.names_a_change(file, true),
            false => self.is_recent(file) && is_ignored(),
        }
    }

    /// For compiled code anywhere. The doubt is in its favour: most of it is other people's.
    pub fn is_installed_from_here(&self, file: &Path) -> bool {
        if !contents::is_native(file) {
            return false;
        }
        let is_ours =
            |origin: &Path| self.roots.iter().chain([&self.working_tree]).any(|root| origin.starts_with(root));
        if let Some(site) = python::site_of(file) {
            // A wheel in a folder such as `vendor` was not built here.
            let is_ours =
                |origin: &Path| is_ours(origin) && !contents::is_packaged(&origin.join("_"), self.working_tree);
            let mut installed = self.installed.borrow_mut();
            return installed
                .entry(site.to_owned())
                .or_insert_with(|| python::installed_from(site, is_ours))
                .contains(file);
        }
        let is_in_a_bin = file.parent().is_some_and(|folder| folder.ends_with("bin"));
        cargo_source_of(file).is_some_and(|source| is_ours(&source))
            || (self.is_recent(file)
                && (is_in_a_bin || !contents::belongs_to_a_tool(file))
                && self.names_a_change(file, false))
    }

    fn is_recent(&self, file: &Path) -> bool {
        self.first_change.is_some_and(|first| modified(file) >= Some(first))
    }

    /// Programs hold their sources' paths for debuggers and panics. A short path such as `src/main.rs`
    /// is in many programs, so it counts only `in_doubt`.
    fn names_a_change(&self, program: &Path, in_doubt: bool) -> bool {
        let is_plain = in_doubt || !contents::belongs_to_a_tool(program);
        let mut names = Vec::new();
        for path in self.changed {
            names.push(self.working_tree.join(path).to_string_lossy().into_owned());
            if is_plain && has_extension(path, &C_FAMILY) {
                names.push(format!("\0{}\0", path.file_name().unwrap_or_default().display()));
            }
            if in_doubt && has_extension(path, &["rs", "go", "zig"]) {
                names.push(path.to_string_lossy().into_owned());
            }
        }
        names.push(format!("\0{}\0", self.working_tree.display()));
        let pattern = names.iter().map(|name| regex::escape(name)).collect::<Vec<_>>().join("|");
        let found = regex::bytes::Regex::new(&pattern).ok().zip(text::read_bytes(program, DATA_LIMIT).ok());
        found.is_some_and(|(pattern, bytes)| pattern.is_match(&bytes))
    }
}

/// The folder that `cargo install --path` built a program from.
fn cargo_source_of(program: &Path) -> Option<PathBuf> {
    let record: toml::Table =
        text::read(&program.ancestors().nth(2)?.join(".crates.toml"), CONFIG_LIMIT).ok()?.parse().ok()?;
    let is_it = |name: &toml::Value| name.as_str().is_some_and(|name| program.ends_with(name));
    let mut packages = record.get("v1")?.as_table()?.iter();
    let (package, _) =
        packages.find(|(_, programs)| programs.as_array().is_some_and(|names| names.iter().any(is_it)))?;
    python::local_path(package.split_once("(path+")?.1.strip_suffix(')')?)
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).ok()?.modified().ok()
}
