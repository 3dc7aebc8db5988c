//! The shards and reruns of a device, as one set of results.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use crate::results::{CaseState, Results, Sweeps, owning_case};

/// Where several runs have a case or a step, the newest's stands.
pub fn by_device(mut runs: Vec<Results>) -> Vec<Results> {
    runs.sort_by_key(|results| Reverse(results.time));
    let mut devices: BTreeMap<String, Results> = BTreeMap::new();
    for results in runs {
        match devices.get_mut(&results.device) {
            Some(newer) => fill_in(newer, results),
            None => drop(devices.insert(results.device.clone(), results)),
        }
    }
    devices.into_values().collect()
}

fn fill_in(newer: &mut Results, older: Results) {
    let ran = newer.cases.iter().filter(|case| case.state != CaseState::Omitted);
    let ran: HashSet<String> = ran.map(|case| case.name.clone()).collect();
    let known: HashSet<String> = newer.metrics.iter().map(|metric| metric.name.clone()).collect();
    let is_open = |name: &str| !known.contains(name) && owning_case(name, |case| ran.contains(case)).is_none();
    newer.metrics.extend(older.metrics.into_iter().filter(|metric| is_open(&metric.name)));
    newer.broken.extend(older.broken.into_iter().filter(|broken| !ran.contains(&broken.case)));
    let cases = older.cases.into_iter().filter(|case| case.state != CaseState::Omitted && !ran.contains(&case.name));
    newer.cases.extend(cases);
    fill_in_steps(&mut newer.sweeps, older.sweeps);
}

fn fill_in_steps(newer: &mut Sweeps, older: Sweeps) {
    let places: HashMap<String, usize> = newer.steps.iter().map(|step| step.name.clone()).zip(0..).collect();
    for step in older.steps {
        match places.get(&step.name) {
            Some(&place) if newer.steps[place].calls.is_empty() => newer.steps[place] = step,
            Some(_) => {}
            None => newer.steps.push(step),
        }
    }
    for (case, metric) in older.main_metrics {
        newer.main_metrics.entry(case).or_insert(metric);
    }
}
