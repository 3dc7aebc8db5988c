//! The shipped sampling loop, stop rules and judge, fed with scripted samples on a scripted clock.

use std::cell::Cell;
use std::time::Duration;

use super::stop_rules::{EnoughSamples, UntilJudged};
use super::{PairingConfig, RUN_RISK, stretches};
use crate::results::PairedVerdict::{Improved, Inconclusive, Regressed, Unchanged};
use crate::results::{Measured, Metric, Paired, PairedMethod, Unit};
use crate::sample::{
    Both, Budget, Pace, PairedLength, Reading, Request, STRETCH, SampleCount, Sampler, Samples, Session, Side,
    SideFailure, StopRule,
};
use crate::verdict::Thresholds;
use crate::verdict::pairs::leaves_large_slowdown_open;

/// What one side's sample of one benchmark costs.
const SAMPLE: Duration = Duration::from_millis(100);

/// Gives a benchmark's value on a side, which is told whether it runs first.
type Draw<'a> = &'a mut dyn FnMut(usize, Side, bool) -> f64;

struct Scripted<'a> {
    unit: Unit,
    method: PairedMethod,
    draw: Draw<'a>,
    /// Gives totals, if it has stretches.
    stretch: Option<Draw<'a>>,
    clock: &'a Cell<Duration>,
    rounds: usize,
}

impl Scripted<'_> {
    fn readings(&mut self, request: &Request, method: PairedMethod) -> Result<Vec<Reading>, SideFailure> {
        let draw = match &mut self.stretch {
            Some(stretch) if method == PairedMethod::Totals => &mut **stretch,
            _ => &mut *self.draw,
        };
        let shared_core_fitness = (self.method == PairedMethod::SharedCoreCpuTime).then(Default::default);
        let mut reading = |benchmark: usize| {
            let sides = Both::in_turn(request.order, |side| {
                self.clock.set(self.clock.get() + if method == PairedMethod::Totals { STRETCH / 2 } else { SAMPLE });
                let value = draw(benchmark, side, side == request.order[0]);
                Ok(Measured::of(vec![Metric::new(benchmark.to_string(), value, self.unit)]))
            });
            Ok(Reading { benchmark, method, shared_core_fitness: shared_core_fitness.clone(), ..Reading::of(sides?) })
        };
        request.benchmarks.iter().map(|&benchmark| reading(benchmark)).collect()
    }
}

impl Session for Scripted<'_> {
    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        self.rounds += 1;
        // As a timed command mixes them.
        let is_alternating = self.method == PairedMethod::SharedCoreCpuTime
            && (self.rounds <= 3 || self.rounds.is_multiple_of(7) || !request.shared_core_helps);
        self.readings(request, if is_alternating { PairedMethod::Alternating } else { self.method })
    }

    fn stretch(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        if self.stretch.is_some() { self.readings(request, PairedMethod::Totals) } else { Ok(Vec::new()) }
    }

    fn pace(&self) -> Pace {
        let alone = SampleCount { fewest: 5, most: 2000, time: Duration::from_secs(1000), stops_when_steady: true };
        let paired = match self.method {
            PairedMethod::Starts | PairedMethod::Layouts | PairedMethod::Counts => PairedLength::Rounds(5, 7),
            PairedMethod::SharedCore => PairedLength::Suite(1),
            _ => PairedLength::Case,
        };
        Pace { alone, paired }
    }
}

fn collect(
    session: &mut Scripted,
    (rule, budget): (&mut dyn StopRule, Budget),
    samples: Samples,
    config: Option<&PairingConfig>,
) -> Vec<Metric> {
    let clock = session.clock;
    let mut sampler = Sampler {
        rule,
        budget,
        files: &[],
        crashes: &mut crate::sample::Crashes::after(0, false),
        clock: &|| clock.get(),
        observe: &mut |_, _| {},
    };
    let samples = sampler.collect(session, samples).unwrap();
    stretches::add(sampler, session, samples, ("c", config)).unwrap().measured(|_| String::new()).metrics
}

#[derive(Clone, Copy)]
struct Trial<'a> {
    thresholds: &'a str,
    unit: Unit,
    method: PairedMethod,
    benchmarks: usize,
    /// In seconds.
    budget: Option<f64>,
    risk: f64,
}

const USUAL: Trial = Trial {
    thresholds: "",
    unit: Unit::Seconds,
    method: PairedMethod::Interleaved,
    benchmarks: 1,
    budget: None,
    risk: RUN_RISK,
};

impl Trial<'_> {
    fn run(self, draw: Draw) -> Vec<Paired> {
        self.with_stretches(draw, None)
    }

    /// One finding a benchmark.
    fn with_stretches<'a>(self, draw: Draw<'a>, stretch: Option<Draw<'a>>) -> Vec<Paired> {
        let thresholds = &Thresholds::parse("".as_ref(), self.thresholds).unwrap();
        let (budget, risk) = (self.budget.map(Duration::from_secs_f64), self.risk);
        let config = PairingConfig {
            thresholds,
            base_thresholds: None,
            device: "box",
            floor_pct: None,
            budget,
            risk,
            only_gated: None,
            measures_size: false,
            spares: super::Spares::Nothing,
            may_accept_a_red: false,
        };
        let (clock, stretch) = (&Cell::default(), stretch.map(|it| it as Draw));
        let session = &mut Scripted { unit: self.unit, method: self.method, draw, stretch, clock, rounds: 0 };
        let mut rule = UntilJudged::new("c", &config, session.pace().paired);
        let samples = Samples::new(&Vec::from_iter(0..self.benchmarks), Some(&|_| None));
        let budget = rule.budget(session.pace().paired, None, &samples);
        let metrics = collect(session, (&mut rule, budget), samples, Some(&config));
        metrics.iter().map(|metric| config.judge(&format!("c/{}", metric.name), metric).unwrap()).collect()
    }

    fn of_constants(self, base: f64, head: f64) -> Paired {
        self.run(&mut |_, side, _| Both { base, head }[side]).remove(0)
    }
}

/// Skewed, with one value in ten far out.
fn noisy(random: &mut fastrand::Rng, spread: f64) -> f64 {
    1.0 + spread * random.f64().powi(2) * if random.u8(..10) == 0 { 10.0 } else { 1.0 }
}

/// Also fixes the order within pairs, which comes from the thread's generator.
fn seeded(seed: u64) -> fastrand::Rng {
    fastrand::seed(seed);
    fastrand::Rng::with_seed(!seed)
}

#[test]
fn equal_sides_are_red_no_more_often_than_the_risk() {
    let mut random = seeded(1);
    // With no floor to hide behind, and whoever runs first at a disadvantage.
    let mut equal = |_, _, is_first| noisy(&mut random, 0.3) * if is_first { 1.02 } else { 1.0 };
    for (benchmarks, budget) in [(1, 5.0), (1, 10.0), (4, 24.0)] {
        let trial = Trial { thresholds: "paired_floor = 0", benchmarks, budget: Some(budget), risk: 0.05, ..USUAL };
        let reds = (0..600).filter(|_| trial.run(&mut equal).iter().any(|found| found.verdict == Regressed)).count();
        assert!((6..=30).contains(&reds), "{reds} in 600 with {benchmarks} benchmarks in {budget} s");
    }
}

#[test]
fn the_extra_time_for_likely_slowdowns_keeps_false_reds_within_one_in_a_hundred() {
    let mut random = seeded(2);
    let reds = (0..400).filter(|_| USUAL.run(&mut |_, _, _| noisy(&mut random, 0.2))[0].verdict == Regressed).count();
    assert!(reds <= 4, "{reds} in 400");
}

#[test]
fn that_extra_time_proves_a_slowdown_which_bursts_hide() {
    let mut random = seeded(3);
    let mut burst = |_, side, _| {
        let cost = 0.1 * random.f64() + if random.u8(..3) == 0 { 0.8 * random.f64() } else { 0.0 };
        cost + Both { base: 1.0, head: 1.15 }[side]
    };
    let mut caught =
        |budget| (0..50).filter(|_| Trial { budget, ..USUAL }.run(&mut burst)[0].verdict == Regressed).count();
    let (without, with) = (caught(Some(10.0)), caught(None));
    assert!(without <= 45 && with >= 49, "{without} and {with}");
}

#[test]
fn a_lone_benchmark_gets_the_time_that_a_low_floor_takes() {
    let mut random = seeded(11);
    let mut draw = |_, side, _| (1.0 + 0.04 * random.f64()) * Both { base: 1.0, head: 1.01 }[side];
    let trial = Trial { thresholds: "paired_floor = 0.5", method: PairedMethod::SharedCore, ..USUAL };
    let mut caught =
        |budget| (0..20).filter(|_| Trial { budget, ..trial }.run(&mut draw)[0].verdict == Regressed).count();
    let (in_usual_time, by_default) = (caught(Some(2.4)), caught(None));
    assert!(in_usual_time <= 10 && by_default >= 17, "{in_usual_time} and {by_default}");
}

#[test]
fn time_goes_to_the_undecided_benchmark_and_its_interval_holds_the_truth() {
    let mut random = seeded(4);
    let mut draw = |benchmark, side, _| match benchmark {
        0 => noisy(&mut random, 0.15) * Both { base: 1.0, head: 1.04 }[side],
        _ => noisy(&mut random, 0.001),
    };
    let found = Trial { benchmarks: 3, budget: Some(80.0), ..USUAL }.run(&mut draw);
    let (lower, upper) = found[0].interval_pct.unwrap();
    assert!(found[0].verdict == Regressed && lower < 4.0 && 4.0 < upper && found[0].pairs > 20, "{:?}", found[0]);
    assert!(found[1..].iter().all(|quiet| (quiet.verdict, quiet.pairs) == (Unchanged, 8)), "{found:?}");
}

#[test]
fn constant_values_are_judged_by_the_floor() {
    let (higher, coarse) = ("[[rule]]\nbetter = 'higher'", "[[rule]]\nmin_change = 20");
    for (thresholds, base, head, verdict) in [
        ("", 100.0, 102.0, Regressed),
        ("", 100.0, 101.9, Unchanged),
        ("", 100.0, 90.0, Improved),
        (higher, 100.0, 90.0, Regressed),
        (coarse, 100.0, 110.0, Unchanged),
        ("", 0.0, 0.0, Unchanged),
        ("", 0.0, 1.0, Regressed),
        (coarse, 0.0, 1.0, Unchanged),
        (higher, 5.0, 0.0, Regressed),
        ("", -10.0, -9.0, Regressed),
    ] {
        let time = Trial { thresholds, ..USUAL }.of_constants(base, head);
        assert!(time.verdict == verdict && time.pairs <= 10 && time.base == base, "{base} to {head}: {time:?}");
        // A count that never varies needs no statistics.
        let count = Trial { thresholds, unit: Unit::Count, ..USUAL }.of_constants(base, head);
        assert_eq!((count.verdict, count.pairs), (verdict, 5), "{base} to {head}");
    }
}

#[test]
fn too_few_pairs_say_how_many_are_needed_and_how_long_they_take() {
    let found = Trial { budget: Some(1.4), ..USUAL }.of_constants(1.0, 2.0);
    assert_eq!((found.verdict, found.pairs), (Inconclusive, 7));
    assert!(found.note.unwrap().contains("at least 8 pairs"));
    let advised = Trial { budget: Some(found.to_settle.unwrap().budget), ..USUAL };
    assert_eq!(advised.of_constants(1.0, 2.0).verdict, Regressed);
}

/// Each process is slower by `luck` or not, as by a coin.
fn lucky(random: &mut fastrand::Rng, luck: f64) -> f64 {
    (1.0 + luck * f64::from(random.u8(..2))) * (1.0 + 0.002 * random.f64())
}

/// Starts are quick to judge, and so get more runs. `--nocapture` shows the counts.
fn assert_false_reds_are_rare(method: PairedMethod, noise: fn(&mut fastrand::Rng) -> f64) {
    let (mut random, mut other) = (seeded(6), seeded(7));
    let has_stretches = matches!(method, PairedMethod::SharedCore | PairedMethod::Starts);
    let by_starts = matches!(method, PairedMethod::Starts | PairedMethod::Layouts | PairedMethod::Counts);
    for (benchmarks, runs) in [1, 40, 500].into_iter().zip(if by_starts { [600, 100, 5] } else { [300, 30, 2] }) {
        let mut run = |_| {
            let stretch: Draw = &mut |_, _, _| lucky(&mut other, 0.15);
            let trial = Trial { method, benchmarks, ..USUAL };
            let found = trial.with_stretches(&mut |_, _, _| noise(&mut random), has_stretches.then_some(stretch));
            (found.iter().any(|found| found.verdict == Regressed), found.iter().any(leaves_large_slowdown_open))
        };
        let outcomes = Vec::from_iter((0..runs).map(&mut run));
        let [reds, blocked] = [outcomes.iter().filter(|it| it.0).count(), outcomes.iter().filter(|it| it.1).count()];
        println!("{method:?}, {benchmarks} metrics: {reds} red and {blocked} without a verdict in {runs} runs");
        // A true 1% goes beyond this about once in a hundred.
        let expected = RUN_RISK * f64::from(runs);
        assert!(reds as f64 <= expected + 2.5 * expected.sqrt() + 0.7, "{reds} in {runs} runs of {benchmarks} metrics");
    }
}

#[test]
fn false_reds_are_rare_in_alternating_pairs() {
    assert_false_reds_are_rare(PairedMethod::Alternating, |random| noisy(random, 0.05));
}

#[test]
fn false_reds_are_rare_in_a_commands_mixed_pairs() {
    assert_false_reds_are_rare(PairedMethod::SharedCoreCpuTime, |random| noisy(random, 0.05));
}

#[test]
fn false_reds_are_rare_in_a_suites_slices_and_stretches() {
    assert_false_reds_are_rare(PairedMethod::SharedCore, |random| lucky(random, 0.05));
}

#[test]
fn false_reds_are_rare_in_launches_with_spikes() {
    assert_false_reds_are_rare(PairedMethod::Interleaved, |random| {
        lucky(random, 0.03) * if random.u8(..30) == 0 { 5.0 } else { 1.0 }
    });
}

#[test]
fn false_reds_are_rare_in_lucky_starts() {
    assert_false_reds_are_rare(PairedMethod::Starts, |random| lucky(random, 0.05));
}

#[test]
fn false_reds_are_rare_in_lucky_layouts_and_in_counts_that_flicker() {
    assert_false_reds_are_rare(PairedMethod::Layouts, |random| lucky(random, 0.05));
    assert_false_reds_are_rare(PairedMethod::Counts, |random| 1.0 + 0.05 * random.f64());
}

#[test]
fn a_command_with_some_slow_runs_is_red_by_its_total() {
    let mut random = seeded(8);
    let mut stalling =
        |_, side, _| lucky(&mut random, 0.0) * if side == Side::Head && random.u8(..8) == 0 { 5.0 } else { 1.0 };
    for method in [PairedMethod::Alternating, PairedMethod::SharedCoreCpuTime] {
        let found = Vec::from_iter((0..40).map(|_| Trial { method, ..USUAL }.run(&mut stalling).remove(0)));
        let reds = Vec::from_iter(found.iter().filter(|it| it.verdict == Regressed));
        assert!(reds.len() >= 36, "{method:?}: {} red in 40", reds.len());
        assert!(
            reds.iter().any(|it| it.note.as_ref().is_some_and(|note| note.starts_with("some calls are much slower")))
        );
    }
}

#[test]
fn a_late_cost_is_red_by_stretches_and_one_unlucky_stretch_is_not() {
    let (suite, steady) = (Trial { method: PairedMethod::SharedCore, ..USUAL }, &mut |_, _, _| 1.0);
    let mut random = seeded(9);
    let late = &mut |_, side, _| lucky(&mut random, 0.03) * Both { base: 1.0, head: 1.2 }[side];
    let found = suite.with_stretches(steady, Some(late)).remove(0);
    assert!((found.verdict, found.method) == (Regressed, PairedMethod::Totals) && found.pairs <= 10, "{found:?}");
    let mut heads = [1.5].into_iter();
    let once = &mut |_, side, _| (side == Side::Head).then(|| heads.next()).flatten().unwrap_or(1.0);
    assert_eq!(suite.with_stretches(steady, Some(once))[0].verdict, Unchanged);
}

#[test]
fn a_large_gain_is_shown_whatever_the_method() {
    let mut random = seeded(10);
    for method in [PairedMethod::Alternating, PairedMethod::SharedCore, PairedMethod::Starts] {
        let faster = &mut |_, side, _| lucky(&mut random, 0.02) * Both { base: 1.0, head: 0.75 }[side];
        let found = Trial { method, benchmarks: 100, ..USUAL }.run(faster);
        assert!(found.iter().all(|it| it.verdict == Improved), "{method:?}: {found:?}");
    }
}

#[test]
fn a_disturbed_service_gets_more_starts_before_it_blocks_the_job() {
    let mut random = seeded(11);
    let mut blocks = |budget| {
        let trial = Trial { method: PairedMethod::Starts, budget, ..USUAL };
        let found = (0..100).map(|_| trial.run(&mut |_, _, _| 1.0 + 0.4 * random.f64()).remove(0));
        found.filter(|it| it.verdict == Regressed || leaves_large_slowdown_open(it)).count()
    };
    let (in_five_starts, by_default) = (blocks(Some(1.0)), blocks(None));
    assert!(in_five_starts > 30 && by_default <= 2, "{in_five_starts} and {by_default}");
}

fn alone(samples: Option<u32>, budget: Option<Duration>, draw: Draw, stretch: Option<Draw>) -> Metric {
    let (clock, stretch) = (&Cell::default(), stretch.map(|it| it as Draw));
    let session =
        &mut Scripted { unit: Unit::Seconds, method: PairedMethod::Alternating, draw, stretch, clock, rounds: 0 };
    let (mut rule, budget) = EnoughSamples::new(samples, budget, session.pace().alone, 1);
    collect(session, (&mut rule, budget), Samples::new(&[0], None), None).remove(0)
}

#[test]
fn a_lone_side_reports_its_total_only_if_every_stretch_is_much_worse() {
    for (totals, value) in [([1.9, 2.0, 2.4], 2.0), ([2.0, 2.0, 1.1], 1.0), ([1.2, 9.0, 9.0], 1.0)] {
        let mut totals = totals.into_iter();
        assert_eq!(alone(None, None, &mut |_, _, _| 1.0, Some(&mut |_, _, _| totals.next().unwrap())).value, value);
    }
}

/// How many samples a lone side gets.
fn taken(samples: Option<u32>, budget: Option<Duration>, mut draw: impl FnMut(&mut fastrand::Rng) -> f64) -> usize {
    let mut random = seeded(5);
    alone(samples, budget, &mut |_, _, _| draw(&mut random), None).samples.len()
}

#[test]
fn a_noisier_lone_side_gets_more_samples_but_rare_slow_ones_do_not_count() {
    assert_eq!(taken(None, None, |random| 1e-3 * (1.0 + 0.002 * random.f64())), 50);
    assert_eq!(taken(None, None, |random| if random.f64() < 0.1 { 5e-3 } else { 1e-3 }), 50);
    assert!((100..1000).contains(&taken(None, None, |random| 1e-3 * (1.0 + 0.05 * random.f64()))));
    assert_eq!(taken(None, None, |random| 1e-3 * (1.0 + random.f64())), 2000);
}

#[test]
fn a_budget_ends_a_lone_sides_sampling_unless_the_count_is_fixed_or_tiny() {
    let within = |samples, budget| taken(samples, Some(SAMPLE * budget), |random| 1.0 + random.f64());
    assert_eq!([within(None, 7), within(None, 2), within(Some(100), 7)], [7, 5, 100]);
}
