//! `[[schedule]]` tables, turned into steps. A call at a shape that no case has yet adds that case.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::binding::Binder;
use super::forms::OrTable;
use super::instance::validate_name;
use super::matrix::{matches, validate_pattern};
use super::plan::{Plan, spend_text};
use super::source::{At, Source, Table};
use super::spec::{CallSpec, ScheduleSpec};
use super::trace;
use super::value::Value;
use super::variables::{Fields, Variables};
use crate::results::{Call, CallCost, Step};

/// Over all steps, before equal calls are merged.
const MOST_CALLS: usize = 1_000_000;
/// Keeps the sum of all counts within 64 bits.
const LARGEST_COUNT: i64 = 1_000_000_000_000;

struct Scheduler<'a> {
    binder: Binder<'a>,
    plan: &'a mut Plan,
    root: &'a Path,
    calls: usize,
    text: usize,
}

/// A step's calls, the equal ones of a call site as one.
#[derive(Default)]
struct Merged {
    calls: Vec<Call>,
    positions: HashMap<(String, String, String, Option<String>), usize>,
}

pub fn add_steps(plan: &mut Plan, schedules: &[ScheduleSpec], binder: Binder, source: &Source) -> Result<()> {
    let mut scheduler = Scheduler { binder, plan, root: &source.root, calls: 0, text: 0 };
    for (index, schedule) in schedules.iter().enumerate() {
        let added = scheduler.add(schedule, &schedules[..index]);
        let added = added.with_context(|| format!("schedule `{}`", schedule.name));
        added.map_err(|error| source.error(Table::Schedule(index), error))?;
    }
    Ok(())
}

impl Scheduler<'_> {
    fn add(&mut self, schedule: &ScheduleSpec, earlier: &[ScheduleSpec]) -> Result<()> {
        validate_name(&schedule.name)?;
        schedule.matrix().validate()?;
        ensure!(!schedule.calls.is_empty() || schedule.trace.is_some(), "it lists no calls; give `calls` or `trace`");
        let is_case = self.binder.tables.iter().any(|table| table.name == schedule.name);
        ensure!(!is_case, "a case has that name too; rename one of them");
        let points = schedule.matrix().points(self.binder.scope, self.plan.room())?;
        let is_overridden = !self.binder.scope.overrides.is_empty();
        ensure!(is_overridden || !points.is_empty(), "its matrix leaves no step; see `matrix` and `exclude`");
        let mut names = HashSet::new();
        if earlier.iter().any(|other| other.name == schedule.name) {
            names.extend(self.plan.steps.iter().map(|step| step.name.clone()));
        }
        for point in points {
            let name = point.name(&schedule.name);
            ensure!(names.insert(name.clone()), "`{name}` is defined twice; rename it, or remove a repeated value");
            let calls = self.calls(schedule, &point)?;
            ensure!(!calls.is_empty(), "`{name}` has no calls");
            self.plan.steps.push(Step { name, calls });
        }
        Ok(())
    }

    fn calls(&mut self, schedule: &ScheduleSpec, step: &Variables) -> Result<Vec<Call>> {
        let mut merged = Merged::default();
        for (index, call) in schedule.calls.iter().enumerate() {
            self.add_call(call, step, &mut merged).context(At::Entry("calls", index))?;
        }
        if let Some(trace) = &schedule.trace {
            self.add_trace(trace, step, &mut merged).context(At::Key("trace"))?;
        }
        Ok(merged.calls)
    }

    fn add_trace(&mut self, path: &str, step: &Variables, merged: &mut Merged) -> Result<()> {
        let path = step.fill(path)?;
        for (index, call) in trace::read(self.root, &path)?.iter().enumerate() {
            self.add_call(call, step, merged).with_context(|| format!("{path}: call {} (`{}`)", index + 1, call.op))?;
        }
        Ok(())
    }

    fn add_call(&mut self, call: &CallSpec, step: &Variables, merged: &mut Merged) -> Result<()> {
        self.calls += 1;
        ensure!(self.calls <= MOST_CALLS, "the schedules list more than the limit of {MOST_CALLS} calls; use `count`");
        let count = call.count.as_ref().map_or(Ok(1), |count| count.integer(step)).context("`count`")?;
        ensure!((0..=LARGEST_COUNT).contains(&count), "`count` is {count}, not from 0 to {LARGEST_COUNT}");
        if count == 0 {
            return Ok(());
        }
        let shape = self.binder.shape(call, step)?;
        let noop = noop_reason(call, step).context("`noop`")?;
        let key = (call.site.as_ref().unwrap_or(&call.op).clone(), call.op.clone(), describe(&shape), noop);
        if let Some(&position) = merged.positions.get(&key) {
            merged.calls[position].count += count as u64;
            return Ok(());
        }
        let (site, op, described, noop) = key.clone();
        spend_text(&mut self.text, site.len() + op.len() + described.len())?;
        let cost = noop.map_or_else(|| self.cost(&op, &shape, step), |reason| Ok(CallCost::Noop(reason)))?;
        merged.positions.insert(key, merged.calls.len());
        merged.calls.push(Call { site, op, shape: described, count: count as u64, cost });
        Ok(())
    }

    fn cost(&mut self, op: &str, shape: &Fields, step: &Variables) -> Result<CallCost> {
        match self.binder.bind(op, shape, step, self.plan)? {
            Ok(point) => {
                let case = point.name.clone();
                self.plan.add(point).map(|()| CallCost::Case(case))
            }
            Err(reason) => Ok(CallCost::Gap(reason)),
        }
    }
}

fn noop_reason(call: &CallSpec, step: &Variables) -> Result<Option<String>> {
    Ok(match &call.noop {
        None | Some(OrTable::Short(Value::Flag(false))) => None,
        Some(OrTable::Short(Value::Flag(true))) => Some("a no-op".to_owned()),
        Some(OrTable::Short(Value::Text(reason))) => Some(reason.clone()),
        Some(OrTable::Short(_)) => bail!("write `true`, a reason in quotes, or axes as in {{ gpus = 1 }}"),
        Some(OrTable::Table(pattern)) => {
            validate_pattern(pattern, &step.axes.keys().map(String::as_str).collect::<Vec<_>>())?;
            let axes = step.axes.iter().filter(|(axis, _)| pattern.contains_key(*axis));
            matches(pattern, step).then(|| format!("a no-op at {}", describe(axes)))
        }
    })
}

fn describe<'a>(shape: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    shape.into_iter().map(|(axis, value)| format!("{axis}={value}")).collect::<Vec<_>>().join(" ")
}
