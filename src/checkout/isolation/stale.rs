//! The working tree's earlier build, which make trusts after a header or a flag has changed, or a build was cut short.
//!
//! The base is built from nothing, so it shows what a build reads and makes. The working tree's products that are older
//! than any of those sources are made to look very old, and the build is run again. No file is removed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::observed::{TICK, changed_at};
use super::{Isolation, contents};
use crate::checkout::Sides;
use crate::checkout::populate::BUILD_RECORDS;
use crate::manifest::Case;
use crate::results::Failure;
use crate::sample::{Both, Side, SideFailure};
use crate::system::files;
use crate::system::git::Git;
use crate::workload::{Runner, Target, Unfinished, build_name};

/// Of the folders of Cargo, CMake and Ninja, which follow headers and flags by themselves.
const SELF_CHECKING_MARKS: [&str; 4] = [".fingerprint", ".rustc_info.json", "CMakeCache.txt", ".ninja_deps"];
/// In 1980, before which no file can go into a zip archive.
const LONG_AGO: Duration = Duration::from_secs(3660 * 24 * 3600);

pub struct Freshness {
    /// What is younger was made by this run.
    began: SystemTime,
    checked: HashMap<String, Result<(), Failure>>,
}

/// What a build has done in the base, by paths from the root. It is kept, since a warm build does none of it again.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    read: BTreeSet<String>,
    made: BTreeSet<String>,
    has_self_checking_part: bool,
}

impl Default for Freshness {
    fn default() -> Self {
        Self { began: SystemTime::now() - TICK, checked: HashMap::new() }
    }
}

impl Isolation {
    /// Call it when both sides have been built, the base `since` then.
    pub(super) fn rebuild_if_stale(
        &mut self,
        runner: &mut Runner,
        cases: Both<&Case>,
        sides: &Sides,
        since: SystemTime,
    ) -> Result<(), SideFailure> {
        let name = build_name(cases.base) + &build_name(cases.head);
        if !self.freshness.checked.contains_key(&name) {
            let targets =
                Both::from_fn(|it| self.observer.target(runner, cases[it], &sides.built[it], &sides.built[it]));
            let record = self.record(&targets.base, since).map_err(|error| Side::Base.failed(error))?;
            let outcome = self.refresh(runner, &targets, &record);
            self.freshness.checked.insert(name.clone(), outcome);
        }
        self.freshness.checked[&name].clone().map_err(|failure| Side::Head.failed(failure))
    }

    fn record(&self, base: &Target, since: SystemTime) -> Result<Record> {
        let Some(build) = self.observer.build_of(base).filter(|_| base.case.build.is_some()) else {
            return Ok(Record::default());
        };
        let (root, folder) = (&base.built.root, base.built.root.join(BUILD_RECORDS));
        let within = |file: &Path| Some(file.strip_prefix(root).ok()?.to_str()?.to_owned());
        let load = |file: &Path| serde_json::from_slice::<Record>(&fs::read(file).ok()?).ok();
        let file = folder.join(build_name(base.case));
        let mut record = load(&file).unwrap_or_default();
        record.read.extend(build.read.iter().filter_map(|file| within(file)));
        let mut is_open = |folder: &Path| {
            let checks_itself = SELF_CHECKING_MARKS.iter().any(|mark| folder.join(mark).exists());
            record.has_self_checking_part |= checks_itself;
            let is_installed = folder.ends_with("node_modules") || folder.join("pyvenv.cfg").exists();
            !checks_itself && !is_installed && !folder.ends_with(".git")
        };
        let entries = WalkDir::new(root).into_iter().filter_entry(|it| !it.file_type().is_dir() || is_open(it.path()));
        let made =
            entries.flatten().filter(|it| it.file_type().is_file() && changed_at(it.path()) >= Some(since - TICK));
        // A checkout's sources are touched before its first traced build.
        let is_product = |file: &String| build.is_partial() || build.footprint.wrote(Path::new(file));
        record.made.extend(made.filter_map(|entry| within(entry.path())).filter(is_product));
        files::write_atomic(&file, serde_json::to_vec(&record)?)?;
        // Another case's build may have done a part of its work.
        for other in fs::read_dir(folder)?.filter_map(|entry| load(&entry.ok()?.path())) {
            if !other.made.is_disjoint(&record.read) {
                record.read.extend(other.read);
                record.made.extend(other.made);
            }
        }
        if build.is_partial() {
            record.read.extend(
                self.change.iter().flat_map(|it| &it.tracked).filter_map(|file| file.to_str().map(String::from)),
            );
        }
        Ok(record)
    }

    fn refresh(&mut self, runner: &mut Runner, targets: &Both<Target>, record: &Record) -> Result<(), Failure> {
        let (Both { base, head }, began) = (targets, self.freshness.began);
        let root = &head.built.root;
        // A checkout has no earlier build but of its own commit.
        let Some(mark) = Unfinished::of(head.case, &head.built).filter(|_| *root == head.built.stands_for) else {
            return Ok(());
        };
        let listed = if record.made.is_empty() { String::new() } else { tracked_files(root)? };
        let tracked: BTreeSet<&str> = listed.split_terminator('\0').collect();
        let products = || -> BTreeMap<&String, SystemTime> {
            let untracked = record.made.iter().filter(|file| !tracked.contains(file.as_str()));
            untracked.filter_map(|file| Some((file, written_at(&root.join(file))?))).collect()
        };
        let is_edited = |file: &str| self.change.as_ref().is_some_and(|it| it.tracked.contains(Path::new(file)));
        let sources = record.read.iter().filter(|file| tracked.contains(file.as_str()) || is_edited(file));
        let sources: Vec<&String> = sources.filter(|file| !record.made.contains(*file)).collect();
        let edited: Vec<&String> = sources.iter().copied().filter(|file| is_edited(file)).collect();
        // Nothing tells when a source was removed, or the command changed.
        let newest = sources.iter().map(|file| changed_at(&root.join(file)).unwrap_or(began)).max();
        let newest = if build_name(base.case) == build_name(head.case) { newest } else { Some(began) };
        let may_be_half_built = |at: SystemTime| at < began && mark.since().is_some_and(|since| at >= since);

        let mut doubted = products();
        doubted.retain(|_, &mut at| may_be_half_built(at) || (at < began && Some(at) <= newest));
        if !doubted.is_empty() {
            let long_ago = SystemTime::UNIX_EPOCH + LONG_AGO;
            doubted.retain(|file, _| set_written_at(&root.join(file), long_ago));
            runner.forget_builds_in(root);
            let built = self.observer.build(runner, head);
            doubted.retain(|file, _| written_at(&root.join(file)) == Some(long_ago));
            doubted.retain(|file, at| set_written_at(&root.join(file), *at));
            built?;
        }

        let differs = |file: &String| !contents::are_equal(&root.join(file), &base.built.root.join(file));
        if let Some((file, _)) = doubted.iter().find(|(file, at)| may_be_half_built(**at) && differs(file)) {
            return Err(Failure::new(format!(
                "a build that was cut short wrote {file}, and `build` does not make it again; remove it, and run again"
            )));
        }
        mark.clear();
        let build = self.observer.build_of(head).filter(|it| !it.is_partial() && !record.has_self_checking_part);
        let latest = products().into_iter().max_by_key(|(_, at)| *at);
        let Some((build, (product, at))) = build.zip(latest) else { return Ok(()) };
        let is_unused = |file: PathBuf| !build.read.contains(&file) && changed_at(&file) > Some(at);
        edited.iter().find(|file| is_unused(root.join(file))).map_or(Ok(()), |source| {
            Err(Failure::new(format!(
                "{product} is older than the change to {source}, and `build` does not make it again; remove it, or have \
                 `build` notice that change"
            )))
        })
    }
}

fn tracked_files(root: &Path) -> Result<String> {
    Git::at(root).run(["ls-files", "-z", "--recurse-submodules"])
}

fn written_at(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()
}

fn set_written_at(file: &Path, time: SystemTime) -> bool {
    File::open(file).and_then(|file| file.set_modified(time)).is_ok()
}
