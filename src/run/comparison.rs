//! One case sampled once, alone or beside the base, whatever its kind.

use std::time::{Duration, Instant};

use super::attempts::{Attempt, SAME_INPUTS, Trees};
use super::{allocations, layouts, stop_rules, stretches, vanishing};
use crate::checkout::{Isolation, Sides, Touch};
use crate::clocks::Guard;
use crate::manifest::Case;
use crate::results::{Measured, Metric, Paired, TOUCHED_DETAIL};
use crate::sample::{Both, Crashes, PairedLength, Sampler, Samples, Side, SideFailure, Status};
use crate::verdict::limit::Policy;
use crate::verdict::{Rule, Thresholds, pairs};
use crate::workload::{Prepared, Reach, Runner, Spared, Tree};

/// The chance that a run between equal trees has any red at all.
pub const RUN_RISK: f64 = 0.01;

/// What pairs are held to, and how long they may take.
#[derive(Clone, Copy)]
pub struct PairingConfig<'a> {
    pub thresholds: &'a Thresholds,
    /// Those before a change that edits them.
    pub base_thresholds: Option<&'a Thresholds>,
    pub device: &'a str,
    /// Overrides every rule's.
    pub floor_pct: Option<f64>,
    pub budget: Option<Duration>,
    /// Each case's share of [`RUN_RISK`].
    pub risk: f64,
    /// The one metric that `bisect` follows. Its direction holds, so that a gain can be followed as a slowdown is.
    pub only_gated: Option<&'a Metric>,
    /// Pairs go on until a change's size is known, and not only until it has a verdict.
    pub measures_size: bool,
    pub spares: Spares,
    /// The change comes with acceptances, so a red need not fail the job.
    pub may_accept_a_red: bool,
}

/// What is not sampled in full.
#[derive(Clone, Copy, PartialEq)]
pub enum Spares {
    Nothing,
    UntouchedKernels,
    /// Each benchmark that the change does not touch, or does not reach.
    Benchmarks,
    /// The same, and a whole case where it can, without listing it.
    Cases,
}

pub struct Measurer<'a> {
    pub runner: &'a mut Runner,
    pub isolation: &'a mut Isolation,
    pub guard: &'a Guard,
    /// The only benchmarks of a suite that are wanted. With none, all are.
    pub only: &'a [String],
    /// How many attempts at the case have worked, which makes a crash likelier to be a rare one.
    pub worked_before: usize,
    pub observe: &'a mut Observer<'a>,
}

/// Is told before each round how things stand and how many benchmarks there are, and may ask what there is so far.
pub type Observer<'a> = dyn FnMut(Status, usize, &dyn Fn() -> Attempt) + 'a;

impl PairingConfig<'_> {
    pub fn rule(&self, metric: &str) -> Rule {
        let rule = self.thresholds.rule(self.device, metric);
        let before = self.base_thresholds.map(|before| before.rule(self.device, metric));
        let rule = before.iter().fold(rule, Rule::stricter_for_pairs);
        let gated = self.only_gated.map(|only| only.name == metric).or(rule.gated);
        let better = self.only_gated.filter(|only| only.name == metric).map(|only| only.better).or(rule.better);
        Rule { paired_floor_pct: self.floor_pct.unwrap_or(rule.paired_floor_pct), gated, better, ..rule }
    }

    /// A budget needs a value, and the change may have lowered it.
    pub fn spares_of(&self, case: &Case) -> Spares {
        let mut rules = self.thresholds.entries().iter().filter(|_| self.base_thresholds.is_some());
        if rules.any(|rule| rule.has_budget() && rule.could_cover(&case.name)) { Spares::Nothing } else { self.spares }
    }

    /// `name` is the metric's in full.
    pub fn judge(&self, name: &str, metric: &Metric) -> Option<Paired> {
        let judge = if self.measures_size { pairs::size } else { pairs::compare };
        judge(metric, &Policy::of_metric(metric, &self.rule(name)))
    }
}

impl Measurer<'_> {
    pub fn alone(&mut self, case: &Case, tree: &Tree) -> Result<Attempt, SideFailure> {
        let prepared = self.isolation.prepare_alone(self.runner, case, tree, self.only);
        self.watched(&mut prepared.map_err(|failure| Side::Head.failed(failure))?, None, None)
    }

    pub fn compare(
        &mut self,
        cases: Both<&Case>,
        sides: &Sides,
        config: &PairingConfig,
    ) -> Result<Attempt, SideFailure> {
        let spares = config.spares_of(cases.head);
        if spares == Spares::Cases && self.isolation.is_known_untouched(self.runner, cases, sides)? {
            return Ok(Attempt::untouched(cases.head, SAME_INPUTS));
        }
        let (mut prepared, touch) = self.isolation.prepare_apart(self.runner, cases, sides, self.only)?;
        if let Some(reason) = (spares != Spares::Nothing).then(|| prepared.untouched(self.runner)).flatten() {
            return Ok(Attempt::untouched(cases.head, reason));
        }
        let reach = match Some(touch).filter(|_| matches!(spares, Spares::Benchmarks | Spares::Cases)) {
            None => Err(None),
            Some(Touch::Nothing) if spares == Spares::Cases => {
                return Ok(Attempt::untouched(cases.head, SAME_INPUTS));
            }
            Some(Touch::Nothing) => Ok(Reach::sparing(prepared.in_both(), Spared::Untouched)),
            Some(Touch::Only(difference)) => prepared.reach(self.runner, &difference).map_err(Some),
            Some(Touch::Anything(why)) => Err(Some(why)),
        };
        let measured = Both::from_fn(|side| prepared.targets[side].measured.clone());
        let trees = Some(Trees { built: sides.built.clone(), measured }.into());
        let mut attempt = Attempt { trees, ..self.watched(&mut prepared, Some(config), reach.as_ref().ok())? };
        attempt.measured.details.extend(reach.err().flatten().map(|why| (TOUCHED_DETAIL.into(), why)));
        Ok(attempt)
    }

    fn watched(
        &mut self,
        prepared: &mut Prepared,
        config: Option<&PairingConfig>,
        reach: Option<&Reach>,
    ) -> Result<Attempt, SideFailure> {
        let (guard, needs_watch) = (self.guard, prepared.needs_gpu_watch());
        let mut crashes = Crashes::after(self.worked_before, config.is_some());
        let mut sample = || loop {
            match self.sample(prepared, config, reach, &mut crashes) {
                Err(failed) if crashes.try_again(&failed) => {}
                outcome => return outcome,
            }
        };
        if needs_watch { guard.watch(sample, |attempt| &mut attempt.measured) } else { sample() }
    }

    fn sample(
        &mut self,
        prepared: &mut Prepared,
        config: Option<&PairingConfig>,
        reach: Option<&Reach>,
        crashes: &mut Crashes,
    ) -> Result<Attempt, SideFailure> {
        let (case, base) = (prepared.targets.head.case, prepared.targets[Side::Base].case);
        let former_name = &|metric: &str| {
            let former = config?.rule(&format!("{}/{metric}", case.name)).former_name?;
            Some(former.strip_prefix(base.former_name.as_ref().unwrap_or(&case.name))?.strip_prefix('/')?.into())
        };
        let list = &prepared.list(self.runner, former_name)?;
        let spared = |at: usize| reach?.spared.get(&list[at].name).copied();
        let is_wanted = |&at: &usize| prepared.wants(&list[at].name) && spared(at) != Some(Spared::Untouched);
        let wanted = &Vec::from_iter((0..list.len()).filter(is_wanted));
        let mut samples = Samples::new(wanted, config.map(|_| former_name as _));
        samples.not_reached = wanted.iter().copied().filter(|&at| spared(at).is_some()).collect();
        let (files, clocks) = (&prepared.files_to_move(), self.guard.pinned());
        let only_in_head = list.iter().filter(|listed| listed.names.base.is_none());
        let in_base = only_in_head.filter_map(|it| Some((&*it.name, prepared.state_in_base(&it.name)?))).collect();
        let (left_out, note) = (prepared.left_out(), prepared.note.clone());
        let mut session = prepared.open(self.runner, list, &clocks)?;
        let (mut rule, budget) =
            stop_rules::choose(&case.name, (case.samples, case.budget), config, &*session, &samples);
        let measured = |samples: &Samples| samples.measured(|at| list[at].name.clone());
        let judge = |metric: &Metric| config?.judge(&format!("{}/{}", case.name, metric.name), metric);
        let attempt = |samples: &Samples, mut measured: Measured| {
            for metric in &mut measured.metrics {
                metric.paired = judge(metric);
            }
            Attempt::new(list, wanted, samples, measured)
        };
        let began = Instant::now();
        let observe = &mut |samples: &Samples, status| {
            (self.observe)(status, wanted.len(), &|| attempt(samples, measured(samples)));
        };
        let mut sampler = Sampler { rule: &mut *rule, budget, files, crashes, clock: &|| began.elapsed(), observe };
        let samples = sampler.collect(&mut *session, samples)?;
        let mut samples = stretches::add(sampler, &mut *session, samples, (&case.name, config))?;
        let mut measured = measured(&samples);
        session.finish(&mut measured);
        if let Some(config) = config {
            let so_far = attempt(&samples, measured.clone());
            let observe = &mut |status, benchmarks| (self.observe)(status, benchmarks, &|| so_far.clone());
            layouts::measure_again(&mut *session, list, &mut measured, (&case.name, config), former_name, observe);
        }
        if matches!(session.pace().paired, PairedLength::Suite(_)) {
            vanishing::point_out(&mut measured, judge);
        }
        drop(session);
        // By either side's manifest, so that a change cannot pass by taking the key out.
        if case.counts_allocations || (base.counts_allocations && case.workload.can_be_counted()) {
            let so_far = attempt(&samples, measured.clone());
            let observe = &mut |status, benchmarks| (self.observe)(status, benchmarks, &|| so_far.clone());
            let stage = allocations::Stage { list, config, former_name, clocks: &clocks, observe };
            stage.run(self.runner, prepared, &mut samples, &mut measured);
        }
        let mut attempt = attempt(&samples, measured);
        attempt.add_flaky(list, crashes);
        reach.inspect(|reach| attempt.add_reach(reach));
        attempt.add_left_out(&left_out, &in_base);
        note.into_iter().for_each(|note| attempt.measured.add_note(note));
        Ok(attempt)
    }
}
