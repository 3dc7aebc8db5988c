//! The flags that say which manifest to read and which of its cases are wanted.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::forms::OrList;
use super::kernel::Arch;
use super::matrix::Pattern;
use super::plan::{Plan, Point};
use super::spec::CaseSpec;
use super::value::Value;
use super::variables::MODEL;
use crate::input::glob::Glob;
use crate::input::toml_file::did_you_mean;
use crate::results::Shard;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// The manifest [default: bench-gate.toml]
    #[arg(long, value_name = "FILE")]
    pub manifest: Option<PathBuf>,
    /// Only the cases, steps and CASE/BENCHMARK of suites whose full name matches; `*` matches anything
    #[arg(long, value_name = "GLOB")]
    pub filter: Vec<Glob>,
    /// Only part I of N of the cases, and of each suite's benchmarks
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Use these models wherever the manifest lists `models`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub model: Vec<String>,
    /// Use these values wherever the manifest has this axis
    #[arg(long, value_name = "AXIS=V,V", value_parser = parse_override)]
    pub set: Vec<(String, Vec<String>)>,
    /// Only the kernels and ops, compiled and not run: for these, or with none as the manifest says.
    #[arg(skip)]
    pub compile_for: Option<Vec<Arch>>,
    #[arg(skip)]
    pub counts_instructions: bool,
    #[arg(skip)]
    pub counts_allocations: bool,
    /// Those that this device goes by.
    #[arg(skip)]
    pub device_names: Vec<String>,
}

fn parse_override(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (axis, values) = text.split_once('=').unwrap_or((text, ""));
    let values: Vec<String> = values.split(',').map(|value| value.trim().to_owned()).collect();
    match axis.trim() {
        axis if !axis.is_empty() && !values.contains(&String::new()) => Ok((axis.to_owned(), values)),
        _ => Err("write an axis and its values, as in tokens=1,2048"),
    }
}

impl Selection {
    pub(super) fn overrides(&self) -> Pattern {
        let models = self.model.iter().map(|model| (MODEL, model.as_str()));
        let set = self.set.iter().flat_map(|(axis, values)| values.iter().map(|value| (axis.as_str(), value.as_str())));
        let mut overrides = Pattern::new();
        for (axis, value) in models.chain(set) {
            let value = Value::typed(value);
            if let OrList::List(values) = overrides.entry(axis.to_owned()).or_default()
                && !values.contains(&value)
            {
                values.push(value);
            }
        }
        overrides
    }

    /// Whether a case with these `devices` is for others only.
    pub(super) fn leaves_out(&self, devices: &[String]) -> bool {
        let matches = |glob: Glob| self.device_names.iter().any(|name| glob.matches(&name.to_lowercase()));
        !devices.is_empty() && !devices.iter().map(|glob| Glob::new(&glob.trim().to_lowercase())).any(matches)
    }

    pub(super) fn admits(&self, name: &str) -> bool {
        self.filter.is_empty() || self.filter.iter().any(|glob| glob.matches(name))
    }

    /// The filters that match no case or step. Each is an error unless it could match a suite's benchmark.
    pub(super) fn benchmark_filters(&self, plan: &Plan, tables: &[CaseSpec]) -> Result<Vec<Glob>> {
        let cases = plan.points.iter().map(|point| point.name.as_str());
        let names: Vec<&str> = cases.chain(plan.steps.iter().map(|step| step.name.as_str())).collect();
        let mut filters = Vec::new();
        for glob in &self.filter {
            match require_match(glob, &names) {
                Err(_) if plan.points.iter().any(|point| could_match_in(glob, point, tables)) => {
                    filters.push(glob.clone())
                }
                matched => matched?,
            }
        }
        Ok(filters)
    }

    /// What a chosen suite's benchmarks must match. Nothing, if it is chosen whole.
    pub(super) fn filter_within(&self, case: &str) -> Vec<Glob> {
        let within = self.filter.iter().filter(|glob| glob.could_match_under(case));
        within.filter(|_| !self.admits(case)).cloned().collect()
    }

    /// For each of the plan's points, whether it is wanted. The points of each of `together`, and
    /// those of a whole step, go to one shard, so that each results file can be judged alone.
    /// Every shard has the other suites, whose names come second, and takes some of their benchmarks.
    pub(super) fn choose(
        &self,
        plan: &Plan,
        tables: &[CaseSpec],
        together: Vec<Vec<usize>>,
    ) -> (Vec<bool>, HashSet<String>) {
        let is_wanted = |point: &Point| {
            self.admits(&point.name) || self.filter.iter().any(|glob| could_match_in(glob, point, tables))
        };
        let mut chosen: Vec<bool> = plan.points.iter().map(is_wanted).collect();
        let called = plan.steps.iter().map(|step| step.cases().filter_map(|case| plan.position(case)).collect());
        let mut steps: Vec<Vec<usize>> = called.collect();
        for (_, called) in plan.steps.iter().zip(&steps).filter(|(step, _)| self.admits(&step.name)) {
            called.iter().for_each(|&position| chosen[position] = true);
        }
        let mut divided = Vec::new();
        if let Some(shard) = self.shard {
            steps.retain(|called| called.iter().all(|&position| chosen[position]));
            let is_here = |position: usize| !self.leaves_out(tables[plan.points[position].table].devices.items());
            let groups = [steps, together].concat();
            let grouped: HashSet<usize> = groups.iter().flatten().copied().collect();
            let is_suite = |position: &usize| tables[plan.points[*position].table].suite.is_some();
            divided.extend((0..chosen.len()).filter(|it| chosen[*it] && !grouped.contains(it)).filter(is_suite));
            divided.iter().for_each(|&position| chosen[position] = false);
            keep_shard(shard, &mut chosen, &groups, is_here);
            divided.iter().for_each(|&position| chosen[position] = true);
        }
        (chosen, divided.into_iter().map(|position| plan.points[position].name.clone()).collect())
    }
}

fn could_match_in(glob: &Glob, point: &Point, tables: &[CaseSpec]) -> bool {
    tables[point.table].suite.is_some() && glob.could_match_under(&point.name)
}

fn require_match(glob: &Glob, names: &[&str]) -> Result<()> {
    let matches_any = |glob: &Glob| names.iter().any(|name| glob.matches(name));
    if matches_any(glob) {
        return Ok(());
    }
    let widened = format!("{glob}/*");
    let hint = match matches_any(&Glob::new(&widened)) {
        true => format!("; did you mean `{widened}`?"),
        false => did_you_mean(&glob.to_string(), names.iter().copied()),
    };
    bail!("--filter `{glob}` matches no case (`bench-gate check` lists them){hint}")
}

/// Keeps the shard's part of `chosen`. Groups that overlap count as one case. One that is not for this device
/// takes no turn, or it could be all that a shard gets.
fn keep_shard(shard: Shard, chosen: &mut [bool], groups: &[Vec<usize>], is_here: impl Fn(usize) -> bool) {
    let mut parents: Vec<usize> = (0..chosen.len()).collect();
    for group in groups {
        let members: Vec<usize> = group.iter().copied().filter(|&position| chosen[position]).collect();
        for pair in members.windows(2) {
            let (one, other) = (find_root(&mut parents, pair[0]), find_root(&mut parents, pair[1]));
            parents[one.max(other)] = one.min(other);
        }
    }
    let mut assigned = 0;
    for position in 0..chosen.len() {
        let first = find_root(&mut parents, position);
        if first != position {
            chosen[position] = chosen[first];
        } else if chosen[position] {
            chosen[position] = shard.takes(assigned);
            assigned += usize::from(is_here(position));
        }
    }
}

/// The earliest member of `position`'s group: union-find with path halving.
fn find_root(parents: &mut [usize], mut position: usize) -> usize {
    while parents[position] != position {
        parents[position] = parents[parents[position]];
        position = parents[position];
    }
    position
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::input::damage::runner;

    #[test]
    fn set_gives_back_its_values_as_they_were_typed() {
        let check = |(axis, values): (String, Vec<String>)| {
            let read = parse_override(&format!("{axis} = {}", values.join(", "))).unwrap();
            prop_assert_eq!(&read, &(axis.clone(), values.clone()));
            for value in &values {
                prop_assert_eq!(&Value::typed(value).to_string(), value);
                prop_assert_eq!(parse_override(&format!("{axis}={value},")).ok(), None);
            }
            Ok(())
        };
        runner().run(&("[aé_]{1,4}", vec("[-+01.e=é]{1,5}|true|inf", 1..4)), check).unwrap();
    }

    #[test]
    fn a_shard_reads_back_or_is_refused() {
        let check = |(index, count): (i32, i32)| {
            let text = format!("{index}/{count}");
            let is_valid = (1..=count).contains(&index) && count <= u16::MAX.into();
            prop_assert_eq!(text.parse::<Shard>().ok().map(String::from), is_valid.then_some(text));
            Ok(())
        };
        runner().run(&(-1..6, prop_oneof![-1..6, 65_534..65_538]), check).unwrap();
    }

    #[test]
    fn each_chosen_case_goes_to_one_shard_with_its_group() {
        let check = |(chosen, groups, count): (Vec<bool>, Vec<Vec<usize>>, u16)| {
            let mut times = vec![0; chosen.len()];
            for index in 1..=count {
                let mut part = chosen.clone();
                keep_shard(Shard { index, count }, &mut part, &groups, |case| case % 5 > 0);
                for group in groups.iter().filter(|group| group.iter().any(|&case| part[case])) {
                    prop_assert!(group.iter().all(|&case| part[case] == chosen[case]));
                }
                times.iter_mut().zip(part).for_each(|(times, taken)| *times += u8::from(taken));
            }
            prop_assert_eq!(times, chosen.into_iter().map(u8::from).collect::<Vec<_>>());
            Ok(())
        };
        runner().run(&(vec(any::<bool>(), 12), vec(vec(0..12_usize, 0..4), 0..4), 1..5_u16), check).unwrap();
    }
}
