//! The heap allocations of a job, from the accounts that `preload.c` keeps in each of its processes.

mod account;
mod stacks;
mod unseen;

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::TempDir;

use super::profile::{Profile, interpreter};
use super::{Scope, Tool};
use crate::process::Job;
use crate::results::Failure;
use crate::system::files;
use account::{Account, Site};
use unseen::Unseen;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/allocations.so"));
const LIBRARY_NAME: &str = "allocations.so";
/// A harness's own vectors and texts grow a few times in a longer run. A site that grows this often is the loop's.
const REPEATS: u64 = 16;
/// And in at least one iteration of so many, since libtest does its statistics between batches.
const RAREST: u64 = 64;

#[derive(Clone, Copy, Default)]
pub struct Allocations {
    pub count: f64,
    pub bytes: f64,
    /// The most that is held at once, above what was held before.
    pub peak: Option<f64>,
}

pub struct Allocator {
    folder: TempDir,
    unseen: Unseen,
    /// For a profile, with what loads into Python.
    stacks: Option<(Stacks, interpreter::Sampler)>,
}

/// Which allocations are sampled.
pub struct Stacks {
    /// By their places in each process.
    pub among: Range<u64>,
    /// Allocations or bytes to a sample.
    pub stride: u64,
    pub weighs_bytes: bool,
}

/// The accounts at one moment.
pub struct Tally(HashMap<PathBuf, Account>);

impl Allocator {
    pub fn new(scratch: &Path) -> Result<Self, Failure> {
        if LIBRARY.is_empty() {
            return Err(Failure::new("counting them takes Linux"));
        }
        let folder = files::temporary_folder(scratch)?;
        fs::write(folder.path().join(LIBRARY_NAME), LIBRARY).context("cannot write a library; check TMPDIR")?;
        Ok(Self { folder, unseen: Unseen::default(), stacks: None })
    }

    pub fn sampling(scratch: &Path, stacks: Stacks) -> Result<Self, Failure> {
        Ok(Self { stacks: Some((stacks, interpreter::Sampler::new(scratch)?)), ..Self::new(scratch)? })
    }

    /// Before a job that is a process of its own.
    pub fn clear(&self) {
        self.files("account").chain([self.folder().join("started")]).for_each(|file| drop(fs::remove_file(file)));
    }

    /// Those of processes that have ended would be read again for each later benchmark.
    pub fn forget_ended(&self) {
        let is_running = |file: &PathBuf| {
            let pid = file.file_name().and_then(|name| name.to_str()?.split('-').next());
            pid.is_some_and(|pid| Path::new("/proc").join(pid).exists())
        };
        self.files("account").filter(|file| !is_running(file)).for_each(|file| drop(fs::remove_file(file)));
    }

    /// It fails where some of them are not in any account, so that a part is never taken for the whole.
    pub fn tally(&mut self, scope: Scope) -> Result<Tally, Failure> {
        let read = |file: PathBuf| Some((file.clone(), Account::read(&file).ok()?));
        let mut accounts: HashMap<PathBuf, Account> = self.files("account").filter_map(read).collect();
        let started = fs::read_to_string(self.folder().join("started")).unwrap_or_default();
        accounts.retain(|_, account| !unseen::is_wrapper(&account.program));
        self.unseen.check(accounts.values(), started.lines().map(Path::new), scope).map_err(Failure::new)?;
        Ok(Tally(accounts))
    }

    /// `root` holds the project's compiled modules.
    pub fn profile(&self, root: &Path, scope: Scope) -> Profile {
        let texts = self.files("stacks").filter_map(|file| fs::read(file).ok());
        let texts: Vec<String> = texts.map(|bytes| String::from_utf8_lossy(&bytes).into()).collect();
        let is_exact = self.stacks.as_ref().is_none_or(|(stacks, _)| stacks.stride == 1);
        stacks::read(&texts, root, scope == Scope::TimedCalls, is_exact)
    }

    fn files(&self, extension: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
        let files = fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(move |file| file.extension().is_some_and(|it| it == extension))
    }
}

impl Tool for Allocator {
    fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn attach(&self, job: &Job, scope: Scope) -> Job {
        let (mut job, of) = (super::repeatable(job), ["command", "iterations", "timed-calls"][scope as usize]);
        job.prepend("LD_PRELOAD", [self.folder().join(LIBRARY_NAME)]);
        // Python would otherwise serve small objects from pools of its own.
        job.env.push(("PYTHONMALLOC".into(), "malloc".into()));
        job.env.push(("BENCH_GATE_ALLOCATIONS".into(), self.folder().into()));
        job.env.push(("BENCH_GATE_ALLOCATIONS_OF".into(), of.into()));
        if let Some((Stacks { among, stride, weighs_bytes }, sampler)) = &self.stacks {
            let wanted = format!("{} {} {stride} {}", among.start, among.end, u8::from(*weighs_bytes));
            job.env.push(("BENCH_GATE_ALLOCATION_STACKS".into(), wanted.into()));
            sampler.attach(&mut job);
        }
        job
    }
}

impl Tally {
    /// Of a whole command. The peak is that of its largest process.
    pub fn whole(&self) -> Allocations {
        let sum = |of: fn(&Account) -> u64| self.0.values().map(of).sum::<u64>() as f64;
        let peak = self.0.values().map(|account| account.peak).max().unwrap_or(0) as f64;
        Allocations { count: sum(|it| it.count), bytes: sum(|it| it.bytes), peak: Some(peak) }
    }

    /// What the same processes have done since `earlier`.
    pub fn since(&self, earlier: &Self) -> Allocations {
        let rise = |(file, account): (&PathBuf, &Account)| {
            account::rise(file, earlier.0.get(file).map_or(0, |it| it.count)..account.count)
        };
        let (now, then) = (self.whole(), earlier.whole());
        let peak = self.0.iter().map(rise).fold(0.0, f64::max);
        Allocations { count: now.count - then.count, bytes: now.bytes - then.bytes, peak: Some(peak) }
    }

    /// Of one of the `more` iterations that this run made beyond a `shorter` one, and where the last of them lies in
    /// its process.
    pub fn beyond(&self, shorter: &Self, more: f64) -> (Allocations, Range<u64>) {
        let (own, theirs) = (self.sites(), shorter.sites());
        let growth = |at: usize| own[at].count.saturating_sub(theirs[at].count);
        let least = (more as u64).clamp(1, REPEATS).max(more as u64 / RAREST);
        let looped: Vec<usize> = (0..own.len()).filter(|&at| growth(at) >= least).collect();
        let (mut count, mut bytes) = (0.0, 0.0);
        for &at in &looped {
            let each = growth(at) as f64 / more;
            let size = own[at].bytes.saturating_sub(theirs[at].bytes) as f64 / growth(at) as f64;
            // A site of the harness's can look the same as one of the loop's, and add a few.
            let is_whole = each > 0.5 && (each - each.round()).abs() < 1.0 / RAREST as f64;
            count += if is_whole { each.round() } else { each };
            bytes += if is_whole { (each.round() * size).round() } else { each * size };
        }
        let in_loop = |account: &Account| looped.iter().map(|&at| account.sites[at].count).sum::<u64>();
        let Some((file, busiest)) = self.0.iter().max_by_key(|(_, account)| in_loop(account)) else {
            return Default::default();
        };
        // A site that the harness shares with the loop can have allocated later.
        let mut ends: Vec<u64> = looped.iter().map(|&at| busiest.sites[at].latest + 1).collect();
        ends.sort_unstable();
        let length = count.ceil() as u64;
        let middle = ends.get(ends.len().saturating_sub(1) / 2).copied().unwrap_or(0);
        let end = ends.into_iter().filter(|&end| end < middle + length).max().unwrap_or(0);
        let last = end.saturating_sub(length)..end;
        (Allocations { count, bytes, peak: Some(account::rise(file, last.clone())) }, last)
    }

    fn sites(&self) -> Vec<Site> {
        let mut all = vec![Site::default(); account::SITES];
        for (sum, site) in self.0.values().flat_map(|account| account.sites.iter().enumerate()) {
            (all[sum].count, all[sum].bytes) = (all[sum].count + site.count, all[sum].bytes + site.bytes);
        }
        all
    }
}
