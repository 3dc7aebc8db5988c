//! A case's sides, each prepared and listed once, for the check of the sides and for the measuring alike.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::kind::{self, Context, Kind, Listed};
use super::repeat::Counted;
use super::{Difference, LeftOut, Listing, Reach, Runner, Targets, Tried, named_files};
use crate::manifest::kernel::Code;
use crate::results::{Clocks, Failure, State};
use crate::sample::{Both, FormerName, MOVED_BYTES, Session, Side, SideFailure};

/// A process hangs if it takes this long, and so many times what the base's took.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(20);
pub(super) const TIMEOUT_OVER_BASE: u32 = 100;
/// Moving their pages is paid for in every round.
const MOST_MOVED_FILES: usize = 32;
const MOST_MOVED_BYTES: u64 = 4 * MOVED_BYTES;

pub struct Prepared<'a> {
    pub targets: Targets<'a>,
    pub(super) kind: Box<dyn Kind>,
    /// The only benchmarks of a suite that are wanted. With none, all are.
    only: &'a [String],
    listings: Both<Option<Listing>>,
    list_timeout: Duration,
    /// What one side was seen to read, and the other was not.
    pub own_files: Vec<PathBuf>,
    /// A port or a file that both sides were seen to use.
    pub collision: Option<String>,
    /// How the sides' dependencies differ, where that was seen to.
    pub note: Option<String>,
}

impl<'a> Prepared<'a> {
    /// With no side prepared yet.
    pub fn new(targets: Targets<'a>, only: &'a [String]) -> Self {
        let (kind, listings) = (kind::of(targets.head.case), Both::default());
        let (own_files, collision, note) = Default::default();
        Self { targets, kind, only, listings, list_timeout: Duration::MAX, own_files, collision, note }
    }

    pub fn all(runner: &mut Runner, targets: Targets<'a>, only: &'a [String]) -> Result<Self, SideFailure> {
        let mut prepared = Self::new(targets, only);
        Both::in_turn(prepared.targets.sides(), |side| prepared.prepare(runner, side))?;
        Ok(prepared)
    }

    pub fn prepare(&mut self, runner: &mut Runner, side: Side) -> Result<(), Failure> {
        self.kind.prepare(runner, side, &self.targets[side])
    }

    /// One execution of each wanted benchmark, whose numbers are thrown away. Returns those that gave nothing.
    pub fn try_out(&mut self, runner: &mut Runner, side: Side) -> Tried {
        let mut names = self.listing(runner, side)?.names;
        names.retain(|name| self.wants(name));
        self.kind.try_each(runner, side, &self.targets[side], &names)
    }

    pub fn sources(&self, side: Side) -> Vec<Code> {
        self.kind.sources(&self.targets[side])
    }

    pub fn untouched(&self, runner: &mut Runner) -> Option<&'static str> {
        self.kind.untouched(runner, self.targets.base.as_ref()?, &self.targets.head)
    }

    /// The wanted benchmarks that both sides have listed.
    pub fn in_both(&self) -> Vec<String> {
        let Both { base, head } = self.listings.map(|listing| listing.as_ref().map_or(&[][..], |it| &it.names));
        let base: HashSet<&String> = base.iter().collect();
        head.iter().filter(|name| base.contains(name) && self.wants(name)).cloned().collect()
    }

    pub fn reach(&mut self, runner: &mut Runner, difference: &Difference) -> Result<Reach, String> {
        match self.in_both() {
            names if names.is_empty() => Ok(Reach::default()),
            names => self.kind.reach(runner, &self.targets, difference, &names),
        }
    }

    /// Whether both sides have listed the same benchmarks, and some that are wanted.
    pub fn lists_alike(&self) -> bool {
        let Both { base, head } = self.listings.map(|listing| listing.as_ref().map(|it| &it.names));
        base == head && head.is_some_and(|names| names.iter().any(|name| self.wants(name)))
    }

    /// The real paths of a compiled suite's executables, on both sides.
    pub fn programs(&self) -> HashSet<PathBuf> {
        self.kind.programs().iter().flat_map(|it| it.canonicalize()).collect()
    }

    pub fn needs_gpu_watch(&self) -> bool {
        self.kind.needs_gpu_watch()
    }

    /// Whether `--filter` admits it, and a rerun concerns it.
    pub fn wants(&self, benchmark: &str) -> bool {
        let case = self.targets.head.case;
        let is_concerned = self.only.is_empty() || self.only.iter().any(|only| only.is_empty() || only == benchmark);
        case.suite().is_none_or(|suite| is_concerned && suite.admits(&case.name, benchmark))
    }

    /// The head's benchmarks, and then those that only the base has.
    pub fn list(&mut self, runner: &mut Runner, former_name: FormerName) -> Result<Vec<Listed>, SideFailure> {
        // Go runs its benchmarks to list them, so the base goes first and shows how long that takes.
        let base = self.targets.base.is_some().then(|| self.listing(runner, Side::Base));
        let head = self.listing(runner, Side::Head).map_err(|failure| Side::Head.failed(failure))?;
        let base = base.transpose().map_err(|failure| Side::Base.failed(failure))?.unwrap_or_default();
        if head.names.is_empty() {
            return Err(Side::Head.failed(head.why_empty()));
        }
        let (base, head) = (base.names, head.names);
        let (in_head, mut unmatched): (HashSet<&String>, HashSet<&String>) =
            (head.iter().collect(), base.iter().collect());
        let mut list = Vec::new();
        for name in &head {
            let former = || former_name(&format!("{name}/time"))?.strip_suffix("/time").map(String::from);
            let in_base =
                unmatched.take(name).or_else(|| unmatched.take(&former().filter(|it| !in_head.contains(it))?));
            list.push(Listed { name: name.clone(), names: Both { base: in_base.cloned(), head: Some(name.clone()) } });
        }
        let only_in_base =
            |name: &String| Listed { name: name.clone(), names: Both { base: Some(name.clone()), head: None } };
        list.extend(base.iter().filter(|name| unmatched.contains(name)).map(only_in_base));
        Ok(list)
    }

    /// What the head has and does not run. Call it after `list`.
    pub fn left_out(&self) -> Vec<LeftOut> {
        self.listings.head.iter().flat_map(|it| &it.left_out).filter(|part| self.wants(&part.name)).cloned().collect()
    }

    /// What became in the base of a benchmark that it does not list, unless that is simply new. Likewise.
    pub fn state_in_base(&self, benchmark: &str) -> Option<State> {
        self.listings.base.as_ref()?.why_without(benchmark, self.listings.head.as_ref()?)
    }

    pub fn open<'s>(
        &'s mut self,
        runner: &'s mut Runner,
        list: &'s [Listed],
        clocks: &'s Clocks,
    ) -> Result<Box<dyn Session + 's>, SideFailure> {
        self.kind.open(Context { runner, targets: &self.targets, list, clocks, collision: self.collision.as_deref() })
    }

    pub fn open_for_allocations<'s>(
        &'s mut self,
        runner: &'s mut Runner,
        list: &'s [Listed],
        clocks: &'s Clocks,
    ) -> Result<Box<dyn Session + 's>, SideFailure> {
        let context = Context { runner, targets: &self.targets, list, clocks, collision: self.collision.as_deref() };
        Counted::allocations(&mut *self.kind, context)
    }

    /// The files whose pages could favour a side: programs and libraries first, then the largest. A session
    /// names a suite's own executables, since a round needs only some of them.
    pub fn files_to_move(&self) -> Vec<PathBuf> {
        let head = &self.targets.head;
        let named = head.case.programs().flat_map(|command| named_files(head.case, command));
        let is_own = |file: &PathBuf| self.targets.base.is_none() && file.starts_with(&head.built.root);
        let named = named.map(|file| head.built.root.join(file)).filter(is_own);
        let programs = self.programs();
        let sized = |file: PathBuf| {
            let found = file.metadata().ok().filter(|found| found.is_file() && !programs.contains(&file))?;
            let is_code = std::os::unix::fs::MetadataExt::mode(&found) & 0o111 != 0;
            Some(((is_code, found.len().min(MOVED_BYTES)), file))
        };
        let mut files: Vec<_> = self.own_files.iter().cloned().chain(named).filter_map(sized).collect();
        files.sort_by(|one, other| other.cmp(one));
        let mut total = 0;
        files.retain(|((_, bytes), _)| {
            total += bytes;
            total <= MOST_MOVED_BYTES
        });
        files.into_iter().take(MOST_MOVED_FILES).map(|(_, file)| file).collect()
    }

    /// A failure is not remembered, since being watched may have caused it.
    pub fn listing(&mut self, runner: &mut Runner, side: Side) -> Result<Listing, Failure> {
        if let Some(listing) = &self.listings[side] {
            return Ok(listing.clone());
        }
        let began = Instant::now();
        let listing = self.kind.list(runner, side, &self.targets[side], self.list_timeout)?;
        if side == Side::Base && !listing.names.is_empty() {
            self.list_timeout = timeout(began, TIMEOUT_OVER_BASE);
        }
        Ok(self.listings[side].insert(listing).clone())
    }
}

/// For a process that is like the one that has run `since` then.
pub(super) fn timeout(since: Instant, factor: u32) -> Duration {
    SHORTEST_TIMEOUT + Duration::from_secs((since.elapsed() * factor).as_secs())
}
