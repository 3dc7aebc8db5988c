//! Other people's crates, which Cargo has compiled in the working tree, copied to a checkout before it builds.
//!
//! Cargo still checks each unit's compiler, flags and features. It cannot tell whose sources a unit was made from, so
//! only those are copied that owe nothing to the repository. They are copies, since Cargo writes files in place.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use walkdir::WalkDir;

use crate::input::pattern;
use crate::process::Accesses;
use crate::system::files;
use crate::workload::Tree;

const FINGERPRINTS: &str = ".fingerprint";
/// A build script that ran again beside one of these would build in the folder that the file names.
const BOUND_TO_THEIR_FOLDER: [&str; 3] = ["CMakeCache.txt", "config.status", "build.ninja"];

/// The fingerprint folders of the units that each step has used in the working tree.
#[derive(Default)]
pub struct CargoUnits(HashMap<String, BTreeSet<PathBuf>>);

/// One run of the compiler or of a build script.
struct Unit {
    target_folder: PathBuf,
    /// With its fingerprint last, so that a unit that is half copied is not trusted.
    files: Vec<PathBuf>,
    /// Its fingerprint's file.
    stamp: PathBuf,
    /// Their fingerprints.
    dependencies: Vec<u64>,
}

struct Transfer<'a> {
    checkout: &'a Tree,
    /// By fingerprint.
    units: BTreeMap<u64, Unit>,
    /// Whether the checkout has the very same unit by now.
    alike: HashMap<u64, bool>,
    /// Of all copies. Cargo builds again whatever is older than its dependencies.
    time: SystemTime,
}

impl CargoUnits {
    /// After `step` has run in `tree`. Cargo opens the fingerprint of each unit that it needs, even of a fresh one.
    pub fn note(&mut self, step: String, tree: &Tree, accesses: &Accesses) {
        if tree.root == tree.stands_for {
            let folders = accesses.read.iter().chain(&accesses.written).filter_map(|file| file.parent());
            let units = folders.filter(|folder| folder.parent().is_some_and(|it| it.ends_with(FINGERPRINTS)));
            self.0.entry(step).or_default().extend(units.map(Path::to_owned));
        }
    }

    /// Before `step` runs in `tree`. What cannot be copied is left for Cargo to build.
    pub fn supply(&mut self, step: &str, tree: &Tree, edited: &[PathBuf]) {
        // It can set variables that a build script reads without telling Cargo.
        let edits_settings = edited.iter().any(|file| file.parent().is_some_and(|it| it.ends_with(".cargo")));
        if tree.root == tree.stands_for || edits_settings {
            return;
        }
        let (mut units, mut listings) = (BTreeMap::new(), HashMap::new());
        for folder in self.0.remove(step).unwrap_or_default() {
            units.extend(Unit::of_others(&folder, &tree.stands_for, &mut listings));
        }
        let mut transfer = Transfer { checkout: tree, units, alike: HashMap::new(), time: SystemTime::now() };
        let lacking =
            transfer.units.iter().filter(|(_, unit)| transfer.own(&unit.stamp, unit).is_some_and(|it| !it.exists()));
        for fingerprint in Vec::from_iter(lacking.map(|(&fingerprint, _)| fingerprint)) {
            transfer.supply(fingerprint);
        }
    }
}

impl Unit {
    /// With its fingerprint. `None` unless its own sources are all a registry's or a git dependency's.
    fn of_others(
        folder: &Path,
        working_tree: &Path,
        listings: &mut HashMap<PathBuf, Vec<PathBuf>>,
    ) -> Option<(u64, Self)> {
        let (name, profile) = (folder.file_name()?.to_str()?, folder.parent()?.parent()?);
        let description = files::entries(folder).find(|file| file.extension().is_some_and(|it| it == "json"))?;
        let stamp = description.with_extension("");
        let fingerprint = u64::from_str_radix(&fs::read_to_string(&stamp).ok()?, 16).ok()?.swap_bytes();
        let description: Value = fs::read_to_string(description).ok()?.parse().ok()?;
        let dependencies = description["deps"].as_array()?.iter().map(|it| it[3].as_u64()).collect::<Option<_>>()?;

        let (suffix, scripts) = (&name[name.rfind('-')?..], profile.join("build").join(name));
        let compiled =
            listings.entry(profile.into()).or_insert_with(|| files::entries(&profile.join("deps")).collect()).iter();
        let compiled = compiled.filter(|file| file.file_name().is_some_and(|it| it.to_string_lossy().contains(suffix)));
        let tops = compiled.map(PathBuf::as_path).chain(scripts.exists().then_some(&*scripts)).chain([folder]);
        let entries: Vec<_> = tops.flat_map(WalkDir::new).collect::<Result<_, _>>().ok()?;
        let is_bound = |it: &walkdir::DirEntry| BOUND_TO_THEIR_FOLDER.iter().any(|name| it.file_name() == *name);
        if entries.iter().any(|entry| entry.path_is_symlink() || is_bound(entry)) {
            return None;
        }
        let mut files: Vec<PathBuf> = entries.into_iter().map(walkdir::DirEntry::into_path).collect();
        files.sort_by_key(|file| *file == stamp);

        // A build script's run has no sources, and is as foreign as the script, which it depends on.
        let is_run = stamp.file_name()?.to_str()?.starts_with("run-build-script");
        let list = files.iter().find(|file| file.to_string_lossy().ends_with(&format!("{suffix}.d")));
        let inputs = fs::read_to_string(if is_run { scripts.join("output") } else { list?.clone() }).ok()?;
        let mut inputs = inputs.replace("\\ ", " ");
        if !is_run {
            let home = pattern(r"\A.*?: (/.*?)/(?:registry/src|git/checkouts)/").captures(&inputs)?[1].to_owned();
            inputs = Path::new(&home).join(".package-cache").exists().then(|| inputs.replace(&home, ""))?;
        }
        let target_folder = target_folder(profile)?.to_owned();
        let names_the_repository = inputs.replace(target_folder.to_str()?, "").contains(working_tree.to_str()?);
        (!names_the_repository).then_some((fingerprint, Self { target_folder, files, stamp, dependencies }))
    }
}

impl Transfer<'_> {
    /// Two builds of one crate may differ, and rustc refuses to mix them. So a unit only goes on top of its own dependencies.
    fn supply(&mut self, fingerprint: u64) -> bool {
        if let Some(&is_alike) = self.alike.get(&fingerprint) {
            return is_alike;
        }
        self.alike.insert(fingerprint, false);
        let Some(dependencies) = self.units.get(&fingerprint).map(|unit| unit.dependencies.clone()) else {
            return false;
        };
        let is_alike = dependencies.into_iter().all(|dependency| self.supply(dependency))
            && self.copy(&self.units[&fingerprint]).unwrap_or(false);
        self.alike.insert(fingerprint, is_alike);
        is_alike
    }

    /// Leaves alone a unit that the checkout has, and then tells whether that is the same.
    fn copy(&self, unit: &Unit) -> Option<bool> {
        if self.own(&unit.stamp, unit)?.exists() {
            let is_same = |file: &PathBuf| fs::read(file).ok() == self.own(file, unit).and_then(|it| fs::read(it).ok());
            return Some(unit.files.iter().all(is_same));
        }
        for file in &unit.files {
            let copy = self.own(file, unit)?;
            files::create_folder(if file.is_dir() { &copy } else { copy.parent()? }).ok()?;
            if file.is_file() {
                fs::copy(file, &copy).and_then(|_| File::open(&copy)?.set_modified(self.time)).ok()?;
                files::hand_back(&copy);
            }
        }
        Some(true)
    }

    /// Where the checkout has one of `unit`'s files.
    fn own(&self, file: &Path, unit: &Unit) -> Option<PathBuf> {
        let Tree { root, stands_for, env, .. } = self.checkout;
        let variable = |name: &str| env.iter().find(|(key, _)| key == name).map(|(_, folder)| Path::new(folder));
        Some(match variable("CARGO_BUILD_BUILD_DIR").or_else(|| variable("CARGO_TARGET_DIR")) {
            Some(folder) => folder.join(file.strip_prefix(&unit.target_folder).ok()?),
            None => root.join(file.strip_prefix(stands_for).ok()?),
        })
    }
}

/// A build for another platform has its profiles one folder further down.
fn target_folder(profile: &Path) -> Option<&Path> {
    profile.ancestors().skip(1).take(2).find(|folder| folder.join(".rustc_info.json").exists()).or(profile.parent())
}
