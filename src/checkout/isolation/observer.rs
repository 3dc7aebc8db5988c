//! Watches a side's build and its discarded execution. A build runs once for many cases, so what it
//! did is remembered.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::observed::{ObservedBuild, ObservedRun, Products};
use super::touch::{BuildRecord, Footprint};
use super::{contents, includes, python};
use crate::checkout::cargo_units::CargoUnits;
use crate::manifest::{Case, Invocation};
use crate::process::Watch;
use crate::results::{Failure, digest};
use crate::sample::Side;
use crate::workload::{Prepared, Runner, Target, Targets, Tree};

#[derive(Default)]
pub struct Observer {
    /// The parts of the working tree that checkouts borrow, as real paths.
    pub lent: Vec<PathBuf>,
    /// The working tree's versions of the files that differ between the sides.
    pub edited: Vec<PathBuf>,
    builds: HashMap<Recipe, ObservedBuild>,
    /// By root, since one case's build may find that another's has done its work.
    products: BTreeMap<PathBuf, Products>,
    /// By the root of each checkout.
    records: HashMap<PathBuf, BuildRecord>,
    cargo_units: CargoUnits,
}

pub struct Observation {
    pub build: ObservedBuild,
    pub run: ObservedRun,
    /// Of the run.
    pub footprint: Footprint,
    /// Our own folder, which holds each side's things apart.
    pub scratch: PathBuf,
    /// They are left for the real executions to report, since watching may have caused them.
    pub failures: usize,
    /// The benchmarks, and the files or packages of them, that failed while the rest ran.
    pub failed: BTreeSet<String>,
    /// The ports that it listened on, and the files that it wrote, even if it then removed them.
    pub claimed: BTreeSet<String>,
}

#[derive(PartialEq, Eq, Hash)]
struct Recipe {
    root: PathBuf,
    cwd: PathBuf,
    steps: [Option<Invocation>; 2],
    env: BTreeMap<String, String>,
}

impl Observer {
    pub fn forget(&mut self, root: &Path) {
        self.builds.retain(|recipe, _| recipe.root != root);
        self.products.remove(root);
        self.records.remove(root);
    }

    /// One whose jobs can be watched.
    pub fn target<'a>(&self, runner: &Runner, case: &'a Case, built: &Tree, measured: &Tree) -> Target<'a> {
        let [built, measured] = [built, measured].map(|tree| {
            let mut tree = tree.clone();
            tree.env.push(watch(runner).variable());
            tree
        });
        Target { case, built, measured }
    }

    pub fn build(&mut self, runner: &mut Runner, target: &Target) -> Result<(), Failure> {
        self.building(runner, target, Recipe::of_build(target), |runner| runner.build(target.case, &target.built))
    }

    pub fn prepare(&mut self, runner: &mut Runner, prepared: &mut Prepared, side: Side) -> Result<(), Failure> {
        let target = &prepared.targets[side].clone();
        self.building(runner, target, Recipe::of_setup(target), |runner| prepared.prepare(runner, side))
    }

    pub fn execute(
        &mut self,
        runner: &mut Runner,
        prepared: &mut Prepared,
        side: Side,
    ) -> Result<Observation, Failure> {
        let suspects = self.foreign_to(&prepared.targets[side]);
        let (tried, mut accesses) = watch(runner).during(suspects, || prepared.try_out(runner, side))?;
        let tried = tried.and_then(|tried| Ok([tried, prepared.listing(runner, side)?.left_out].concat()));
        let failed: BTreeSet<String> =
            tried.iter().flatten().filter(|it| it.failure().is_some()).map(|it| it.name.clone()).collect();
        let failures = tried.map_or(usize::MAX, |_| failed.len());
        let target = &prepared.targets[side];
        accesses
            .read
            .extend(prepared.sources(side).iter().flat_map(|code| includes::files_of(code, &target.built.root)));
        let mut build = self.builds_of(target);
        build.products = self.products.get(&target.built.root).cloned().unwrap_or_default();
        let is_fixed = |file: &&PathBuf| {
            let is_of_a_tool = contents::belongs_to_a_tool(file) || contents::has_extension(file, &["lock", "pyc"]);
            !is_of_a_tool && !["/dev", "/proc", "/sys"].iter().any(|it| file.starts_with(it))
                || file.starts_with("/dev/shm")
        };
        let files = accesses.rewritten.iter().filter(is_fixed).map(|file| file.display().to_string());
        let claimed = accesses.ports.iter().map(|port| format!("port {port}")).chain(files).collect();
        let (run, mut footprint) = (ObservedRun::of(&accesses), Footprint::of(&accesses, &target.built));
        footprint.is_incomplete |= !run.daemons.is_empty() || footprint.opened.iter().any(|it| it.starts_with(".git"));
        if target.case.suite().is_none() {
            footprint.count_checked_documents();
        }
        let scratch = runner.scratch().canonicalize().unwrap_or_default();
        Ok(Observation { build, run, footprint, scratch, failures, failed, claimed })
    }

    /// What a checkout's builds have read, as far as they concern a case and its `run`.
    pub fn built_from(&self, target: &Target, run: &Footprint) -> Footprint {
        let recipes = [Recipe::of_build(target), Recipe::of_setup(target)].map(|recipe| recipe.digest());
        let unknown = || Footprint { is_incomplete: true, ..Footprint::default() };
        self.records.get(&target.built.root).map_or_else(unknown, |record| record.behind(&recipes, run))
    }

    /// The same, once it has been built at its commit, by this run or an earlier one.
    pub fn inputs_of_builds(
        &mut self,
        runner: &mut Runner,
        case: &Case,
        tree: &Tree,
        run: &Footprint,
    ) -> Option<Footprint> {
        let target = self.target(runner, case, tree, tree);
        let record = self.record(tree)?;
        if ![Recipe::of_build(&target), Recipe::of_setup(&target)].iter().all(|it| record.is_current(&it.digest())) {
            self.traced_build(runner, case, tree)?;
        }
        Some(self.built_from(&target, run))
    }

    /// Builds and prepares a case, and tells what that read. `None` if it fails.
    pub fn traced_build(&mut self, runner: &mut Runner, case: &Case, tree: &Tree) -> Option<Footprint> {
        let target = self.target(runner, case, tree, tree);
        self.build(runner, &target).ok()?;
        self.prepare(runner, &mut Prepared::new(Targets { head: target.clone(), base: None }, &[]), Side::Head).ok()?;
        Some(self.builds_of(&target).footprint)
    }

    fn builds_of(&self, target: &Target) -> ObservedBuild {
        let mut build = ObservedBuild::default();
        for recipe in [Recipe::of_build(target), Recipe::of_setup(target)] {
            self.builds.get(&recipe).into_iter().for_each(|step| build.add(step.clone()));
        }
        build
    }

    /// `None` for the working tree, whose old products nobody has watched being made.
    fn record(&mut self, tree: &Tree) -> Option<&mut BuildRecord> {
        if tree.root != tree.stands_for && !Watch::can_trace() {
            BuildRecord::discard(&tree.root);
        }
        let root = Some(&tree.root).filter(|root| **root != tree.stands_for && Watch::can_trace())?;
        Some(self.records.entry(root.clone()).or_insert_with(|| BuildRecord::open(root)))
    }

    /// Before a build that is not watched.
    pub fn look_away(&mut self, tree: &Tree) {
        if tree.root != tree.stands_for {
            self.records.remove(&tree.root);
            BuildRecord::discard(&tree.root);
        }
    }

    /// Builds `target` again if the build in `other` has replaced its code, or the file that is `lost`.
    /// Tells whether that file is now as `target`'s build left it.
    pub fn restore(
        &mut self,
        runner: &mut Runner,
        target: &Target,
        other: &Path,
        lost: Option<&Path>,
    ) -> Result<bool, Failure> {
        let root = &target.built.root;
        let is_own = |observer: &Self, file: &Path| {
            observer.product(root, file).is_some_and(|own| Some(own) == contents::hash(file))
        };
        let is_replaced = |(file, own): (&PathBuf, &u64)| {
            self.product(other, file).is_some_and(|theirs| theirs != *own)
                && (contents::is_code(file) || python::is_path_file(file))
                && !is_own(self, file)
        };
        if lost.is_some_and(|file| !is_own(self, file))
            || self.products.get(root).into_iter().flatten().any(is_replaced)
        {
            runner.forget_builds_in(root);
            self.build(runner, target)?;
        }
        Ok(lost.is_none_or(|file| is_own(self, file)))
    }

    pub fn build_of(&self, target: &Target) -> Option<&ObservedBuild> {
        self.builds.get(&Recipe::of_build(target))
    }

    fn foreign_to(&self, Target { built, .. }: &Target) -> &[PathBuf] {
        if built.root == built.stands_for { &[] } else { &self.edited }
    }

    fn product(&self, root: &Path, file: &Path) -> Option<u64> {
        self.products.get(root)?.get(file).copied()
    }

    fn building<T>(
        &mut self,
        runner: &mut Runner,
        target: &Target,
        recipe: Recipe,
        work: impl FnOnce(&mut Runner) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.record(&target.built).inspect(|record| record.begin());
        self.cargo_units.supply(&recipe.digest(), &target.built, &self.edited);
        let (root, began) = (&target.built.root, SystemTime::now());
        let (outcome, accesses) = watch(runner).during(self.foreign_to(target), || work(runner))?;
        self.cargo_units.note(recipe.digest(), &target.built, &accesses);
        // The folder of temporary files is ours, and holds each side's things apart.
        let scratch = runner.scratch().canonicalize().unwrap_or_default();
        let is_private = |file: &Path| {
            file.starts_with(&scratch)
                || (file.starts_with(root) && !self.lent.iter().any(|lent| file.starts_with(lent)))
        };
        let mut observed = ObservedBuild::of(&accesses, &target.built, is_private, began);
        if let Some(record) = self.record(&target.built) {
            record.end(recipe.digest(), &observed.footprint, outcome.is_ok());
        }
        self.products.entry(root.clone()).or_default().append(&mut observed.products);
        self.builds.entry(recipe).or_default().add(observed);
        outcome
    }
}

impl Recipe {
    fn of_build(Target { case, built, .. }: &Target) -> Self {
        Self {
            root: built.root.clone(),
            cwd: case.cwd.clone(),
            steps: [case.build.clone(), None],
            env: case.env.clone(),
        }
    }

    fn digest(&self) -> String {
        digest(format!("{:?} {:?} {:?}", self.cwd, self.steps, self.env))
    }

    /// A suite's command says what its harness compiles.
    fn of_setup(target: &Target) -> Self {
        Self { steps: [target.case.setup.clone(), target.case.command().cloned()], ..Self::of_build(target) }
    }
}

fn watch(runner: &Runner) -> Watch {
    Watch::at(runner.scratch().join("opened"))
}
