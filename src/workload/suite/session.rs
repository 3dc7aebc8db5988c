//! Both sides' benchmarks, taking turns in short slices.

use std::time::Duration;

use super::driver::Driver;
use crate::results::{Broken, Failure, Measured, Metric};
use crate::sample::{Allowance, Both, Budget, Reading, Request, SampleCount, Session, Side, SideFailure};
use crate::verdict::pairs::FIRST_LOOK;
use crate::workload::Runner;

const SLICE: Duration = Duration::from_millis(40);
const SAMPLES: SampleCount =
    SampleCount { fewest: 3, most: 15, time: Duration::from_millis(500), stops_when_steady: false };
/// For each benchmark, and shared by all: what a decided one leaves goes to the others.
const PAIRED_TIME: Duration = Duration::from_millis(1800);
const PRESSING_TIME: Duration = Duration::from_millis(2700);
/// Beyond the fewest that a red needs, so that one disturbed pair does not deny a slow benchmark its verdict.
const SPARE_PAIRS: usize = 3;

pub struct Suite<'a> {
    runner: &'a mut Runner,
    drivers: Both<Option<Box<dyn Driver>>>,
    benchmarks: Vec<Benchmark>,
}

struct Benchmark {
    name: String,
    is_in: Both<bool>,
    iterations: Option<u64>,
}

impl<'a> Suite<'a> {
    pub fn open(runner: &'a mut Runner, mut drivers: Both<Option<Box<dyn Driver>>>) -> Result<Self, SideFailure> {
        let mut list = |side: Side| {
            let names = drivers[side].as_mut().map(|driver| driver.list(runner)).transpose();
            names.map(Option::unwrap_or_default).map_err(|failure| side.failed(failure))
        };
        let (head, base) = (list(Side::Head)?, list(Side::Base)?);
        if head.is_empty() {
            return Err(Side::Head.failed(Failure::new("has no benchmarks; check its `command`")));
        }
        let benchmark = |name: &String| Benchmark {
            name: name.clone(),
            is_in: Both { base: base.contains(name), head: head.contains(name) },
            iterations: None,
        };
        let benchmarks = head.iter().chain(base.iter().filter(|name| !head.contains(name))).map(benchmark).collect();
        Ok(Self { runner, drivers, benchmarks })
    }

    fn slice(&mut self, at: usize, side: Side) -> Option<Result<Vec<Metric>, Failure>> {
        let benchmark = &mut self.benchmarks[at];
        let driver = self.drivers[side].as_mut().filter(|_| benchmark.is_in[side])?;
        let iterations = benchmark.iterations.map_or_else(|| driver.calibrate(self.runner, &benchmark.name, SLICE), Ok);
        benchmark.iterations = iterations.as_ref().ok().copied();
        Some(iterations.and_then(|iterations| driver.run(self.runner, &benchmark.name, iterations)))
    }

    fn reading(&mut self, benchmark: usize, order: &[Side]) -> Reading {
        let mut sides = Both::default();
        for &side in order {
            sides[side] = self.slice(benchmark, side).map(|outcome| match outcome {
                Ok(metrics) => Measured { metrics, ..Measured::default() },
                Err(failure) => {
                    let case = self.benchmarks[benchmark].name.clone();
                    Measured { broken: vec![Broken { case, failure }], ..Measured::default() }
                }
            });
        }
        Reading { benchmark, ..Reading::of(sides) }
    }
}

impl Session for Suite<'_> {
    fn benchmarks(&self) -> Vec<String> {
        self.benchmarks.iter().map(|benchmark| benchmark.name.clone()).collect()
    }

    fn sample(&mut self, request: &Request) -> Result<Vec<Reading>, SideFailure> {
        let readings = request.benchmarks.iter().map(|&benchmark| self.reading(benchmark, request.order)).collect();
        self.drivers.base.iter_mut().chain(&mut self.drivers.head).for_each(|driver| driver.end_round());
        Ok(readings)
    }

    fn usual_samples(&self) -> SampleCount {
        SAMPLES
    }

    fn usual_paired_budget(&self, benchmarks: usize, fewest_pairs: usize) -> Budget {
        Budget {
            open: Allowance { time: PAIRED_TIME * benchmarks as u32, rounds: FIRST_LOOK },
            pressing: Allowance { time: PRESSING_TIME * benchmarks as u32, rounds: fewest_pairs + SPARE_PAIRS },
        }
    }
}
