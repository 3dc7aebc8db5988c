//! From a file to a [`Manifest`]: parse, validate, expand, select, resolve.

use std::collections::{BTreeMap, HashSet};
use std::iter;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::binding::Binder;
use super::case::{Case, Manifest, Workload};
use super::matrix::{Pattern, Scope, validate_pattern};
use super::models::Registry;
use super::plan::{Plan, Point, spend_text};
use super::selection::Selection;
use super::source::{At, DEFAULT_NAME, Source, Table};
use super::spec::{CaseSpec, ManifestSpec};
use super::variants::{self, References};
use super::{memory, schedule};
use crate::input::toml_file;
use crate::results::{Step, Sweeps, digest};

const DEFAULT_MEMORY_SHARE_PCT: f64 = 90.0;

pub fn load(selection: &Selection) -> Result<Manifest> {
    load_source(Source::read(selection.manifest.as_deref())?, selection)
}

/// A manifest that is not written yet.
pub fn load_text(text: String, root: &Path) -> Result<Manifest> {
    let (path, absolute_path) = (DEFAULT_NAME.into(), root.join(DEFAULT_NAME));
    load_source(Source { path, absolute_path, text, root: root.into() }, &Selection::default())
}

fn load_source(source: Source, selection: &Selection) -> Result<Manifest> {
    let mut spec: ManifestSpec = toml_file::parse(&source.path, &source.text)?;
    if let Some(table) = spec.case.iter_mut().position(|table| !table.add_modes()) {
        let error = anyhow!("`modes` is the axis `mode` already; rename the other").context(At::Key("python"));
        return Err(source.error(Table::Case(table), error));
    }
    let loader = Loader { spec: &spec, source: &source };
    loader.validate()?;
    let memory_share = loader.memory_share()?;
    let Plans { wanted: plan, overridden, references } = loader.plans(&selection.overrides())?;
    let shapes = variants::shapes(&plan, &spec.case);
    let benchmark_filters = selection.benchmark_filters(&plan, &spec.case)?;
    let (chosen, divided) =
        selection.choose(&plan, &spec.case, shapes.iter().map(|shape| shape.positions.clone()).collect());
    let comparisons = shapes.into_iter().filter_map(|shape| shape.comparison(&plan, &chosen, &spec.case, &references));
    let sweeps = Sweeps {
        steps: steps(&plan, &overridden, &chosen, selection),
        comparisons: comparisons.collect(),
        main_metrics: loader.main_metrics(&plan, &chosen),
    };
    let mut cases = loader.cases(&plan, &overridden, &chosen)?;
    let targets: Vec<_> =
        cases.iter().zip(0..).flat_map(|(case, at)| iter::repeat(at).zip(case.bench_targets())).collect();
    let place = |case: &Case| Some((case.suite()?.harness, case.cwd.clone(), case.table_name().to_owned()));
    let suites: Vec<_> = cases.iter().filter_map(place).collect();
    for (at, case) in cases.iter_mut().enumerate() {
        let has_sibling =
            place(case).is_some_and(|own| suites.iter().any(|it| (it.0, &it.1) == (own.0, &own.1) && it.2 != own.2));
        variants::set_reference(case, &spec.case, &references)?;
        if let Workload::Suite(suite) = &mut case.workload {
            suite.filter = selection.filter_within(&case.name);
            suite.shard = selection.shard.filter(|_| divided.contains(&case.name));
            suite.has_sibling = has_sibling;
            suite.other_cases_targets = targets.iter().filter(|it| it.0 != at).map(|it| it.1.clone()).collect();
        }
        case.counts_instructions |= selection.counts_instructions && case.workload.can_be_counted();
        case.counts_allocations |=
            selection.counts_allocations && matches!(case.workload, Workload::Command(_) | Workload::Suite(_));
        selection.compile_for.iter().for_each(|arch| case.reduce_to_compiling(arch));
    }
    let Source { absolute_path: path, root, text, .. } = source;
    let (hash, selection) = (digest(text), selection.clone());
    Ok(Manifest { path, root, hash, clocks: spec.clocks, memory_share, cases, sweeps, benchmark_filters, selection })
}

/// The manifest at the same place as `ours` in another commit's checkout, if it has one.
pub fn load_in(checkout: &Path, ours: &Manifest) -> Result<Option<Manifest>> {
    let path = ours.path.strip_prefix(&ours.root).map(|within| checkout.join(within));
    let Some(path) = path.ok().filter(|path| path.is_file()) else { return Ok(None) };
    let plain =
        Selection { manifest: Some(path), compile_for: ours.selection.compile_for.clone(), ..Selection::default() };
    let overridden =
        Selection { model: ours.selection.model.clone(), set: ours.selection.set.clone(), ..plain.clone() };
    // It may lack the axis or the model that is asked for, and then has none of those cases.
    load(&overridden).or_else(|_| load(&plain)).map(Some)
}

struct Loader<'a> {
    spec: &'a ManifestSpec,
    source: &'a Source,
}

struct Plans {
    /// What may run.
    wanted: Plan,
    /// The manifest's own plan when `--set` or `--model` replaces it, and otherwise empty. What they
    /// leave out is still listed, so that nobody takes it for removed.
    overridden: Plan,
    references: References,
}

impl Loader<'_> {
    fn validate(&self) -> Result<()> {
        let path = self.source.path.display();
        ensure!(!self.spec.case.is_empty(), "{path}: it has no cases; add a [[case]] with a `name` and a `command`");
        for (index, table) in self.spec.case.iter().enumerate() {
            table.validate().map_err(|error| self.case_error(index, &table.name, error))?;
        }
        Ok(())
    }

    fn case_error(&self, table: usize, name: &str, error: anyhow::Error) -> anyhow::Error {
        let name: String = name.chars().take(200).collect();
        self.source.error(Table::Case(table), error.context(format!("case `{name}`")))
    }

    fn memory_share(&self) -> Result<f64> {
        let percent = self.spec.memory_share.map_or(DEFAULT_MEMORY_SHARE_PCT, |share| share.0);
        if !(1.0..=100.0).contains(&percent) {
            let error = anyhow!("it is a percentage from 1 to 100, as in 90").context(At::Key("memory_share"));
            return Err(self.source.error(Table::Top, error));
        }
        Ok(percent / 100.0)
    }

    fn registry(&self) -> Result<Registry> {
        let built_in = Registry::built_in()?;
        let mut registry = built_in.clone();
        for (name, fields) in &self.spec.model {
            let added = registry.add(name, fields, &built_in, &self.source.root).context(format!("model `{name}`"));
            added.map_err(|error| self.source.error(Table::Model(name), error))?;
        }
        Ok(registry)
    }

    fn plans(&self, overrides: &Pattern) -> Result<Plans> {
        let (tables, registry) = (&self.spec.case[..], &self.registry()?);
        let scope = Scope { registry, overrides: &Pattern::new() };
        let mut declared = Plan::expand(tables, scope, self.source)?;
        let references = variants::references(&declared, tables, self.source)?;
        let binder = Binder { tables, references: &references, scope };
        schedule::add_steps(&mut declared, &self.spec.schedule, binder, self.source)?;
        self.require_points(&declared)?;
        if overrides.is_empty() {
            return Ok(Plans { wanted: declared, overridden: Plan::default(), references });
        }

        let matrices = tables.iter().map(CaseSpec::matrix).chain(self.spec.schedule.iter().map(|step| step.matrix()));
        let axes: Vec<&str> = matrices.flat_map(|matrix| matrix.axis_names()).collect();
        validate_pattern(overrides, &axes).context("--set and --model replace an axis of the manifest")?;
        let scope = Scope { registry, overrides };
        let mut wanted = Plan::expand(tables, scope, self.source)?;
        schedule::add_steps(&mut wanted, &self.spec.schedule, Binder { scope, ..binder }, self.source)?;
        ensure!(!wanted.points.is_empty(), "--set and --model leave no case; see the manifest's `exclude` lists");
        Ok(Plans { wanted, overridden: declared, references })
    }

    fn require_points(&self, plan: &Plan) -> Result<()> {
        let used: HashSet<usize> = plan.points.iter().map(|point| point.table).collect();
        let Some(unused) = (0..self.spec.case.len()).find(|table| !used.contains(table)) else { return Ok(()) };
        let error = anyhow!("it leaves no case, and no schedule calls one; give each axis a value, or exclude less");
        Err(self.case_error(unused, &self.spec.case[unused].name, error.context(At::Key("matrix"))))
    }

    fn main_metrics(&self, plan: &Plan, chosen: &[bool]) -> BTreeMap<String, String> {
        let points = plan.points.iter().zip(chosen).filter(|(_, chosen)| **chosen);
        let named = |point: &Point| Some((point.name.clone(), self.spec.case[point.table].main_metric.clone()?));
        points.filter_map(|(point, _)| named(point)).collect()
    }

    fn cases(&self, plan: &Plan, overridden: &Plan, chosen: &[bool]) -> Result<Vec<Case>> {
        // A point that only an override made, and that nobody wants, need not even be valid.
        let is_declared = |point: &Point| overridden.points.is_empty() || overridden.position(&point.name).is_some();
        let wanted = plan.points.iter().zip(chosen.iter().copied());
        let wanted = wanted.filter(|(point, chosen)| *chosen || is_declared(point));
        let left_out = overridden.points.iter().filter(|point| plan.position(&point.name).is_none());

        let tables: Vec<Arc<CaseSpec>> = self.spec.case.iter().cloned().map(Arc::new).collect();
        let smallest = memory::smallest_sizes(&self.spec.case, plan.points.iter().chain(&overridden.points));
        let mut text = 0;
        let mut resolve = |point: &Point, selected| -> Result<Case> {
            let table = &tables[point.table];
            let (case, size) = table.instance(&point.variables)?;
            spend_text(&mut text, size)?;
            let memory = memory::resolve(table, &point.variables, smallest[point.table]).context(At::Key("memory"))?;
            Ok(Case { selected, memory, ..case })
        };
        let points = wanted.chain(left_out.map(|point| (point, false)));
        points
            .map(|(point, selected)| {
                resolve(point, selected).map_err(|error| self.case_error(point.table, &point.name, error))
            })
            .collect()
    }
}

/// A step is totalled only where all its cases are measured. The others keep their name alone.
fn steps(plan: &Plan, overridden: &Plan, chosen: &[bool], selection: &Selection) -> Vec<Step> {
    let omitted = |step: &Step| Step { name: step.name.clone(), calls: Vec::new() };
    let is_chosen = |step: &Step| match step.cases().next() {
        Some(_) => step.cases().all(|case| plan.position(case).is_some_and(|position| chosen[position])),
        None => selection.admits(&step.name),
    };
    let planned: HashSet<&str> = plan.steps.iter().map(|step| step.name.as_str()).collect();
    let left_out = overridden.steps.iter().filter(|step| !planned.contains(step.name.as_str())).map(omitted);
    plan.steps.iter().map(|step| if is_chosen(step) { step.clone() } else { omitted(step) }).chain(left_out).collect()
}
