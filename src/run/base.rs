//! Another commit's checkout, and each case as that commit's own manifest defines it.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::new_case::BaseFailure;
use super::same_benchmarks::{Carried, SameBenchmarks};
use super::{Attempt, Measurer, MemoryCheck, PairingConfig, Spares, groups, renames};
use crate::checkout::{BaseFault, Cache, EditedBenchmarks, Isolation, Overlay, Sides, Slot};
use crate::manifest::{self, Case, Manifest, Workload};
use crate::results::{Failure, FailureKind, REDEFINED_DETAIL, State};
use crate::sample::{Both, Side, SideFailure};
use crate::system::git::Git;
use crate::workload::{Runner, Tree};

type Compared = Result<Option<Attempt>, SideFailure>;

/// How the harnesses' benchmarks skip themselves.
const SKIPPING: &str =
    r"mark\.skip|pytest\.(importor)?skip|b\.Skip|(bench|describe|test)\.(skip|runIf|todo)|SkipWith|#\[ignore";

pub struct Checkout {
    pub root: PathBuf,
    /// `None` where the commit has none at the same path.
    manifest: Option<Manifest>,
}

impl Checkout {
    pub fn open(cache: &Cache, slot: Slot, commit: &str, ours: &Manifest, config: &PairingConfig) -> Result<Self> {
        let root = cache.check_out(slot, commit)?;
        let mut manifest = manifest::load_in(&root, ours).context("has a manifest that cannot be read")?;
        manifest.iter_mut().for_each(|theirs| renames::follow(theirs, ours, config));
        Ok(Self { root, manifest })
    }

    fn declared(&self, name: &str) -> Option<&Case> {
        self.manifest.as_ref()?.cases.iter().find(|case| case.name == name)
    }

    /// This commit's own definition of `ours`, or else `ours`. Metrics of two kinds of case do not
    /// compare, so after a change of kind it is still built its own way, and is measured our way.
    pub fn case(&self, ours: &Case) -> Case {
        let Some(own) = self.declared(&ours.name) else { return ours.clone() };
        let mut workload =
            if own.workload.kind() == ours.workload.kind() { &own.workload } else { &ours.workload }.clone();
        if let (Workload::Suite(theirs), Workload::Suite(suite)) = (&mut workload, &ours.workload) {
            (theirs.filter, theirs.shard) = (suite.filter.clone(), suite.shard);
        }
        if let (Workload::Service(theirs), Some(service)) = (&mut workload, ours.service()) {
            theirs.take_load_of(service);
        }
        // Names hold the architecture only where there are several.
        if let Some((theirs, archs)) = workload.archs_mut().zip(ours.archs())
            && theirs.all().len().max(archs.all().len()) > 1
        {
            theirs.clone_from(archs);
        }
        Case { workload, budget: ours.budget, counts_instructions: ours.counts_instructions, ..own.clone() }
    }

    /// Tells a case that it lacks from one that it cannot run, and notes how it defines the case otherwise.
    fn interpret(
        &self,
        outcome: Result<Attempt, SideFailure>,
        cases: Both<&Case>,
        (was_built, fault): (bool, Option<&BaseFault>),
        (working_tree, began): (&Path, SystemTime),
    ) -> Compared {
        match outcome {
            Ok(mut attempt) => {
                for benchmark in
                    attempt.benchmarks.iter_mut().filter(|it| it.head == State::Measured && it.method.is_none())
                {
                    if let Some(State::Failed(failure)) = &mut benchmark.base {
                        attribute(failure, &benchmark.id.benchmark, fault);
                    }
                }
                self.doubt_skips(&mut attempt, working_tree);
                attempt
                    .measured
                    .details
                    .extend(self.redefinition(cases.head).map(|note| (REDEFINED_DETAIL.into(), note)));
                Ok(Some(attempt))
            }
            Err(SideFailure { side: Side::Base, mut failure }) => {
                let evidence = BaseFailure {
                    case: cases.base,
                    failure: &failure,
                    was_built,
                    base: &self.root,
                    working_tree,
                    began,
                };
                // Otherwise renaming a case's script would exempt it from the gate.
                let is_new =
                    self.declared(&cases.head.name).is_none() && evidence.means_new(self.has_table_of(cases.head));
                if is_new {
                    return Ok(None);
                }
                if let Some(file) = evidence.unlent_file() {
                    failure.reason +=
                        &format!(" (git ignores {}; `link` lends such files to the base)", file.display());
                } else {
                    attribute(&mut failure, "", fault);
                }
                Err(Side::Base.failed(failure))
            }
            Err(failed) => Err(failed),
        }
    }

    /// A benchmark that skips itself only here most often lacks a file, and would be new in every pull request.
    fn doubt_skips(&self, attempt: &mut Attempt, working_tree: &Path) {
        let edits_a_skip = LazyCell::new(|| {
            let commit = Git::at(&self.root).commit("HEAD").unwrap_or_default();
            let edited = Git::at(working_tree).ask(["diff-index", "--name-only", "-G", SKIPPING, &commit, "--"]);
            edited.is_some_and(|files| !files.is_empty())
        });
        for benchmark in attempt.benchmarks.iter_mut().filter(|it| it.head == State::Measured) {
            if matches!(&benchmark.base, Some(State::Skipped { reason }) if reason == State::SKIPS_ITSELF)
                && !*edits_a_skip
            {
                let reason =
                    "skips itself there, and not here; if it needs files that git ignores, lend them with `link`";
                benchmark.base = Some(State::Failed(Failure::new(reason)));
            }
        }
    }

    /// Whether it has the case at other points of its matrix.
    fn has_table_of(&self, ours: &Case) -> Option<bool> {
        Some(self.manifest.as_ref()?.cases.iter().any(|case| case.table_name() == ours.table_name()))
    }

    /// What a reader of the verdict should know, since the two sides may not be doing the same work.
    fn redefinition(&self, ours: &Case) -> Option<String> {
        let Some(own) = self.declared(&ours.name) else {
            let note = "the base's manifest has other values of its axes, so the base ran this definition";
            return self.has_table_of(ours)?.then(|| note.into());
        };
        let changed = manifest::differences(own, ours);
        let work = ["command", "kernel arguments"].iter().any(|key| changed.contains(key));
        let consequence = if work { ", so the two sides may do different work" } else { "" };
        (!changed.is_empty()).then(|| format!("the manifest changes its {}{consequence}", changed.join(", ")))
    }
}

/// A file or a package that does not compile or load is never mended, since that may be the checkout's fault.
fn attribute(failure: &mut Failure, benchmark: &str, fault: Option<&BaseFault>) {
    match fault {
        Some(BaseFault::OwnCode(failed)) if failure.is_crash() || failed.contains(benchmark) => {
            failure.kind = FailureKind::Mended
        }
        Some(BaseFault::Lacks(file)) => {
            failure.reason += &format!(
                " (the head uses {}, which git does not track; `link` lends such files to the base)",
                file.display()
            );
        }
        _ => {}
    }
}

/// The commit that the working tree is measured against.
pub struct Base<'a> {
    manifest: &'a Manifest,
    commit: String,
    /// Before anything was built.
    began: SystemTime,
    /// Made for the first case, since `--confirm` may have none.
    checkout: Option<Result<(Cache, Checkout), Failure>>,
    /// A nightly's pairs explain its own values, which an edited benchmark does move.
    takes_benchmarks: bool,
    /// By case, what was paired with the head's files in the base.
    carried: HashMap<String, Vec<Carried>>,
    /// For the report, on whose benchmarks it ran.
    pub notes: Vec<String>,
}

impl<'a> Base<'a> {
    pub fn new(commit: String, manifest: &'a Manifest) -> Self {
        let (carried, notes) = Default::default();
        Self { manifest, commit, began: SystemTime::now(), checkout: None, takes_benchmarks: false, carried, notes }
    }

    /// It runs the head's new and edited benchmarks where it can.
    pub fn with_same_benchmarks(self) -> Self {
        Self { takes_benchmarks: true, ..self }
    }

    /// Whether the change adds to a case's benchmarks, or edits them.
    pub fn has_other_benchmarks(&mut self, ours: &Case, config: &PairingConfig) -> bool {
        let working_tree: &Path = &self.manifest.root;
        (ours.suite().is_some() || ours.op().is_some())
            && self.check_out(config).as_ref().is_ok_and(|(_, checkout)| {
                let cases = Both { base: &checkout.case(ours), head: ours };
                let edited = EditedBenchmarks::find(cases, Both { base: &checkout.root, head: working_tree });
                edited.is_ok_and(|edited| edited.sure.is_some() || edited.doubtful.is_some())
            })
    }

    /// Whether that can be told without running it.
    pub fn is_known_untouched(
        &mut self,
        ours: &Case,
        run: (&mut Runner, &mut Isolation),
        config: &PairingConfig,
    ) -> bool {
        let (working_tree, (runner, isolation)): (&Path, _) = (&self.manifest.root, run);
        config.spares_of(ours) == Spares::Cases
            && self.check_out(config).as_ref().is_ok_and(|(cache, checkout)| {
                let cases = Both { base: &checkout.case(ours), head: ours };
                let sides = Sides::new(cases, Both { base: &checkout.root, head: working_tree }, cache);
                sides.is_ok_and(|sides| isolation.is_known_untouched(runner, cases, &sides).unwrap_or(false))
            })
    }

    /// Whether its builds may be of other files than it now has.
    pub fn has_carried(&self) -> bool {
        !self.carried.is_empty()
    }

    /// The head's files that it had when this benchmark was paired.
    pub fn overlay_of(&self, case: &Case, benchmark: &str) -> Option<&Overlay> {
        let mut tries = self.carried.get(&case.name).into_iter().flatten();
        tries.find(|it| it.benchmarks.contains(benchmark)).map(|it| &it.overlay)
    }

    fn check_out(&mut self, config: &PairingConfig) -> &Result<(Cache, Checkout), Failure> {
        self.checkout.get_or_insert_with(|| {
            let cache = Cache::open(self.manifest)?;
            let checkout = Checkout::open(&cache, Slot::Base, &self.commit, self.manifest, config)?;
            Ok((cache, checkout))
        })
    }

    /// What would become of a case that the head lacks the memory for. It is not run.
    pub fn fit(&mut self, ours: &Case, check: &mut MemoryCheck, runner: &mut Runner, config: &PairingConfig) -> State {
        let is_declared = match self.check_out(config) {
            Ok((_, checkout)) => checkout.declared(&ours.name).is_some(),
            Err(failure) => return State::Failed(failure.clone()),
        };
        let Some((case, tree)) = self.side_of(ours).filter(|_| is_declared) else { return State::Absent };
        check.check(&case, runner, &tree).map_or_else(State::Failed, |()| State::Pending)
    }

    /// An attempt at a case, as it would be paired. `None` if that fails as a whole.
    pub fn alone(&mut self, measurer: &mut Measurer, ours: &Case, config: &PairingConfig) -> Option<Attempt> {
        let working_tree: &Path = &self.manifest.root;
        let (cache, checkout) = self.check_out(config).as_ref().ok()?;
        let theirs = &checkout.case(ours);
        let roots = Both { base: &*checkout.root, head: working_tree };
        measurer.alone(theirs, &Sides::new(Both { base: theirs, head: ours }, roots, cache).ok()?.built.base).ok()
    }

    /// For each of `cases`, which can share their processes. `None` for one that the base lacks.
    pub fn compare(&mut self, measurer: &mut Measurer, cases: &[&Case], config: &PairingConfig) -> Vec<Compared> {
        let (working_tree, began): (&Path, _) = (&self.manifest.root, self.began);
        let (takes_benchmarks, mut carried, mut notes) = (self.takes_benchmarks, Vec::new(), Vec::new());
        let (cache, checkout) = match self.check_out(config) {
            Ok(opened) => opened,
            Err(failure) => return vec![Err(Side::Base.failed(failure.clone())); cases.len()],
        };
        let theirs: Vec<Case> = cases.iter().map(|case| checkout.case(case)).collect();
        let mut compared = vec![Ok(None); cases.len()];
        // The base's manifest may start a process for each point where ours starts one for all.
        for places in groups::by_key(0..cases.len(), |&at| theirs[at].group_key()) {
            let base = &Case::group(&places.iter().map(|&at| &theirs[at]).collect::<Vec<_>>());
            let both = Both { base, head: &Case::group(&places.iter().map(|&at| cases[at]).collect::<Vec<_>>()) };
            let config = PairingConfig { risk: config.risk * places.len() as f64, ..*config };
            let roots = Both { base: &*checkout.root, head: working_tree };
            let sides = Sides::new(both, roots, cache).map_err(|error| Side::Base.failed(error));
            let outcome = sides.as_ref().map_err(Clone::clone).and_then(|sides| {
                let edited = takes_benchmarks.then(|| EditedBenchmarks::find(both, roots)).transpose();
                let Some(edited) = edited.map_err(|error| Side::Base.failed(error))?.filter(|it| !it.is_empty()) else {
                    return measurer.compare(both, sides, &config);
                };
                let mut same = SameBenchmarks::new(both, sides, &config);
                let outcome = same.compare(measurer, edited);
                carried.push((both.head.name.clone(), same.carried));
                notes.extend(same.notes);
                outcome
            });
            let fault = measurer.isolation.base_fault.take();
            let was_built =
                base.build.is_some() && sides.is_ok_and(|it| measurer.runner.has_built(base, &it.built.base));
            for (at, outcome) in places.into_iter().zip(groups::split(both.head, outcome)) {
                let point = Both { base: &theirs[at], head: cases[at] };
                compared[at] = checkout.interpret(outcome, point, (was_built, fault.as_ref()), (working_tree, began));
            }
        }
        self.carried.extend(carried);
        self.notes.extend(notes);
        compared
    }

    /// Its own definition of `case`, and its tree, once it has been checked out.
    pub fn side_of(&self, case: &Case) -> Option<(Case, Tree)> {
        let (_, checkout) = self.checkout.as_ref()?.as_ref().ok()?;
        Some((checkout.case(case), Tree { stands_for: self.manifest.root.clone(), ..Tree::at(&checkout.root) }))
    }

    /// The cases of the base's manifest that ours lacks, once the base has been checked out.
    pub fn removed_cases(&self) -> Vec<String> {
        let theirs = self.checkout.iter().flatten().flat_map(|(_, checkout)| &checkout.manifest);
        let ours: HashSet<&String> = self.manifest.cases.iter().map(|case| &case.name).collect();
        theirs
            .flat_map(|manifest| &manifest.cases)
            .map(|case| case.name.clone())
            .filter(|name| !ours.contains(name))
            .collect()
    }
}
