//! A case's own metrics on both sides. A harness's samples share one process's luck, so each
//! process gives one value, and two processes one pair.

use std::collections::{HashMap, HashSet};

use super::order::{Both, Order, Side};
use super::series::{Series, attach};
use super::sides::Sides;
use super::terms::{Compared, Terms, Unpaired};
use crate::formats::Format;
use crate::manifest::{Case, CommandCase};
use crate::results::{Coverage, Measured, Metric, PairedMethod, Stats};
use crate::workload::command::Runner;

/// A metric of the newer side.
struct Tally {
    first: Metric,
    former_name: Option<String>,
    values: Vec<f64>,
    series: Series,
    /// Whether the latest pair of processes both gave it.
    is_growing: bool,
}

#[derive(Default)]
struct Ledger {
    tallies: Vec<Tally>,
    positions: HashMap<String, usize>,
    /// What the newer side gave besides metrics.
    rest: Measured,
    base_metrics: Vec<Metric>,
}

pub fn compare(
    runner: &mut Runner,
    case: &Case,
    (command, format): (&CommandCase, Format),
    sides: &Sides,
    terms: &Terms,
) -> Result<Compared, Unpaired> {
    let measured = sides.measured(case);
    let mut clock = terms.start_clock();
    let mut process = |side: Side| {
        runner.setup(case, &sides.built[side])?;
        runner.report(case, command, format, &measured[side])
    };
    for _ in 0..case.warmup.unwrap_or(0) {
        Both::in_turn(Side::Base, &mut process)?;
    }
    let (mut order, mut ledger) = (Order::default(), Ledger::default());
    while ledger.wants_more() && clock.grants_a_pair() {
        ledger.enter(Both::in_turn(order.leader(), &mut process)?, &case.name, terms);
    }
    Ok(ledger.close())
}

impl Ledger {
    fn wants_more(&self) -> bool {
        let growing = || self.tallies.iter().filter(|tally| tally.is_growing).map(|tally| &tally.series);
        let any_gated = growing().any(|series| series.rule.gated);
        self.tallies.is_empty() || growing().any(|series| series.wants_more() && series.rule.gated == any_gated)
    }

    fn enter(&mut self, Both { base, head }: Both<Measured>, case: &str, terms: &Terms) {
        self.open_tallies(&head.metrics, case, terms);
        self.tallies.iter_mut().for_each(|tally| tally.is_growing = false);
        let base_metrics: HashMap<&str, &Metric> = base.metrics.iter().map(|it| (it.name.as_str(), it)).collect();
        let kind = |metric: &Metric| (metric.unit, Coverage::of(&metric.labels));
        for metric in &head.metrics {
            let tally = &mut self.tallies[self.positions[&metric.name]];
            tally.values.push(metric.value);
            let base = base_metrics.get(&*metric.name).or_else(|| base_metrics.get(tally.former_name.as_deref()?));
            if let Some(base) = base.filter(|base| kind(base) == kind(metric)) {
                tally.series.push(base.value, metric.value);
                tally.is_growing = true;
            }
        }
        for broken in head.broken {
            if !self.rest.broken.iter().any(|known| known.case == broken.case) {
                self.rest.broken.push(broken);
            }
        }
        self.rest.details = head.details;
        self.base_metrics = base.metrics;
    }

    fn open_tallies(&mut self, metrics: &[Metric], case: &str, terms: &Terms) {
        let unseen: Vec<&Metric> = metrics.iter().filter(|it| !self.positions.contains_key(&it.name)).collect();
        if unseen.is_empty() {
            return;
        }
        let gated = metrics.iter().filter(|metric| terms.rule(case, metric, 1.0).gated).count();
        for metric in unseen {
            let series = Series::new(terms.rule(case, metric, 1.0 / gated.max(1) as f64));
            self.positions.insert(metric.name.clone(), self.tallies.len());
            let former_name = terms.former_name(case, metric);
            self.tallies.push(Tally {
                first: metric.clone(),
                former_name,
                values: Vec::new(),
                series,
                is_growing: false,
            });
        }
    }

    fn close(mut self) -> Compared {
        let renamed: HashSet<&String> = self.tallies.iter().filter_map(|tally| tally.former_name.as_ref()).collect();
        self.base_metrics
            .retain(|metric| !self.positions.contains_key(&metric.name) && !renamed.contains(&metric.name));
        let metrics = self.tallies.into_iter().map(Tally::close).collect();
        Compared { measured: Measured { metrics, ..self.rest }, missing: self.base_metrics }
    }
}

impl Tally {
    fn close(self) -> Metric {
        let stats = Stats::of(&self.values);
        let value = stats.map_or(self.first.value, |stats| stats.p50);
        let mut metric = Metric { value, stats, samples: self.values, ..self.first };
        if let Some(finding) = self.series.conclude(PairedMethod::Solo) {
            attach(&mut metric, &self.series.rule, finding);
        }
        metric
    }
}
