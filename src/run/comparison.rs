//! One case sampled once, alone or beside the base, whatever its kind.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::layouts;
use super::stop_rules::{EnoughSamples, UntilJudged};
use crate::checkout::{Isolation, Sides};
use crate::clocks::Guard;
use crate::manifest::{Case, Workload, is_under};
use crate::results::{Broken, Measured, Metric, Paired};
use crate::sample::{Both, Sampler, Samples, Side, SideFailure, Status, StopRule};
use crate::verdict::limit::Policy;
use crate::verdict::{Rule, Thresholds, pairs};
use crate::workload::{self, Runner, Target, Targets, Tree};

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
    /// The one metric that `bisect` follows.
    pub only_gated: Option<&'a str>,
    /// Pairs go on until a change's size is known, and not only until it has a verdict.
    pub measures_size: bool,
}

/// What one go at a case gave. Names are within the case.
#[derive(Clone, Default)]
pub struct Attempt {
    pub measured: Measured,
    /// The benchmarks of a suite that it ran, and those that it left out. Other cases have neither.
    pub benchmarks: Vec<String>,
    pub left_out: Vec<String>,
    /// What only the base reports.
    pub missing: Vec<Metric>,
    /// Benchmarks that failed in the base.
    pub base_broken: Vec<Broken>,
    /// Where a pair's sides were proven to be their own, for a profile to use.
    pub trees: Option<Rc<Trees>>,
}

pub struct Trees {
    pub built: Both<Tree>,
    pub measured: Both<Tree>,
}

pub struct Measurer<'a> {
    pub runner: &'a mut Runner,
    pub isolation: &'a mut Isolation,
    pub guard: &'a Guard,
    /// In full, the metrics whose benchmarks are wanted. With none, all are.
    pub concerning: &'a [String],
    pub observe: &'a mut Observer<'a>,
}

/// Is told before each round how things stand and how many benchmarks there are, and may ask what there is so far.
pub type Observer<'a> = dyn FnMut(Status, usize, &dyn Fn() -> Attempt) + 'a;

impl PairingConfig<'_> {
    pub fn rule(&self, metric: &str) -> Rule {
        let rule = self.thresholds.rule(self.device, metric);
        let before = self.base_thresholds.map(|before| before.rule(self.device, metric));
        let rule = before.iter().fold(rule, Rule::stricter_for_pairs);
        let gated = self.only_gated.map(|only| only == metric).or(rule.gated);
        Rule { paired_floor_pct: self.floor_pct.unwrap_or(rule.paired_floor_pct), gated, ..rule }
    }

    /// `name` is the metric's in full.
    pub fn judge(&self, name: &str, metric: &Metric) -> Option<Paired> {
        let judge = if self.measures_size { pairs::size } else { pairs::compare };
        judge(metric, &Policy::of_metric(metric, &self.rule(name)))
    }
}

impl Attempt {
    /// Whether the benchmark that `metric` belongs to was among those run.
    pub fn covers(&self, metric: &str) -> bool {
        let longest = |names: &[String]| names.iter().filter(|name| is_under(metric, name)).map(String::len).max();
        longest(&self.benchmarks) >= longest(&self.left_out)
    }
}

impl Measurer<'_> {
    pub fn alone(&mut self, case: &Case, tree: &Tree) -> Result<Attempt, SideFailure> {
        let case = &case.concerning(self.concerning);
        self.isolation.build_alone(self.runner, case, tree).map_err(|failure| Side::Head.failed(failure))?;
        let head = Target { case, built: tree.clone(), measured: tree.clone() };
        self.watched(&Targets { head, base: None }, None)
    }

    pub fn compare(
        &mut self,
        cases: Both<&Case>,
        sides: &Sides,
        config: &PairingConfig,
    ) -> Result<Attempt, SideFailure> {
        let narrowed = cases.map(|case| case.concerning(self.concerning));
        let cases = Both { base: &narrowed.base, head: &narrowed.head };
        let measured = self.isolation.build_apart(self.runner, cases, sides)?;
        let target =
            |side| Target { case: cases[side], built: sides.built[side].clone(), measured: measured[side].clone() };
        let attempt =
            self.watched(&Targets { head: target(Side::Head), base: Some(target(Side::Base)) }, Some(config))?;
        Ok(Attempt { trees: Some(Trees { built: sides.built.clone(), measured }.into()), ..attempt })
    }

    fn watched(&mut self, targets: &Targets, config: Option<&PairingConfig>) -> Result<Attempt, SideFailure> {
        let guard = self.guard;
        let mut sample = || self.sample(targets, config);
        // A kernel and an op watch the GPU batch by batch, and a compiler does not use it.
        if matches!(targets.head.case.workload, Workload::Kernel(_) | Workload::Op(_) | Workload::CompileOnly(_)) {
            sample()
        } else {
            guard.watch(sample, |attempt| &mut attempt.measured)
        }
    }

    fn sample(&mut self, targets: &Targets, config: Option<&PairingConfig>) -> Result<Attempt, SideFailure> {
        let case = targets.head.case;
        let mut session = workload::open(self.runner, targets, &self.guard.pinned())?;
        let names = session.benchmarks();
        let chosen = case.wanted_benchmarks(&names);
        let (mut rule, budget): (Box<dyn StopRule>, _) = match config {
            Some(config) => {
                let rule = UntilJudged::new(&case.name, config);
                let budget = rule.budget(&*session, case.budget, chosen.len().max(1));
                (Box::new(rule), budget)
            }
            None => {
                let (rule, budget) =
                    EnoughSamples::new(case.samples, case.budget, session.usual_samples(), chosen.len());
                (Box::new(rule), budget)
            }
        };
        let attempt = |samples: &Samples, mut measured: Measured| {
            for metric in &mut measured.metrics {
                metric.paired =
                    config.and_then(|config| config.judge(&format!("{}/{}", case.name, metric.name), metric));
            }
            let named = |is_chosen: bool| {
                let names = names.iter().enumerate().filter(|(_, name)| !name.is_empty());
                names.filter(|(at, _)| chosen.contains(at) == is_chosen).map(|(_, name)| name.clone()).collect()
            };
            let (missing, base_broken) = (samples.missing(), samples.base_broken.clone());
            Attempt { measured, benchmarks: named(true), left_out: named(false), missing, base_broken, trees: None }
        };
        let began = Instant::now();
        let observe = &mut |samples: &Samples, status| {
            (self.observe)(status, chosen.len(), &|| attempt(samples, samples.measured()));
        };
        let sampler = Sampler { rule: &mut *rule, budget, clock: &|| began.elapsed(), observe };
        let samples = sampler.collect(&mut *session, Samples::new(&chosen, config.is_some()))?;
        let mut measured = samples.measured();
        session.finish(&mut measured);
        if let Some(config) = config {
            let so_far = attempt(&samples, measured.clone());
            let observe = &mut |status, benchmarks| (self.observe)(status, benchmarks, &|| so_far.clone());
            layouts::measure_again(&mut *session, &mut measured, (&case.name, config), observe);
        }
        Ok(attempt(&samples, measured))
    }
}
