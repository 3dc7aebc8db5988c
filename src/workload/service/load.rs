//! A load as the built-in client's runs, and those as metrics.

use std::env;

use anyhow::Context;

use super::client::Served;
use crate::input::text::{self, DATA_LIMIT};
use crate::manifest::{Arrivals, Case, Invocation, Load};
use crate::process::{Job, Launch, Stdout};
use crate::results::serving::{self, OUTPUT_TOKENS};
use crate::results::{Failure, Measured, Metric, Unit, stats};
use crate::workload::{Runner, Tree};

const TTFT: &str = "ttft";
const TPOT: &str = "tpot";
const TAIL: f64 = 0.99;
/// Turns are short, so that both sides meet the same machine.
const FEWEST_IN_A_TURN: u32 = 4;
const REQUESTS_OF_A_USER: u32 = 2;

/// The `nth` part that a server gets. Both sides get the same prompts, and neither gets one twice.
pub fn turn(load: &Load, nth: u64) -> Load {
    let requests = match load.arrivals {
        Arrivals::Users(users) => FEWEST_IN_A_TURN.max(REQUESTS_OF_A_USER * users).min(load.requests),
        // A queue takes time to build up.
        Arrivals::Rate(_) => load.requests,
    };
    Load { requests, seed: load.seed.rotate_left(32) ^ nth, ..load.clone() }
}

pub fn fewest_turns(load: &Load) -> usize {
    load.requests.div_ceil(turn(load, 0).requests) as usize
}

/// One at a time, since a batch's sums depend on who else is in it.
pub fn lone_requests(load: &Load) -> Load {
    Load { arrivals: Arrivals::Users(1), requests: FEWEST_IN_A_TURN, ..load.clone() }
}

/// It is no part of either side, so it is not watched.
pub fn job(load: &Load, case: &Case, tree: &Tree) -> Result<Job, Failure> {
    let ourselves = env::current_exe().context("cannot find bench-gate itself")?;
    let load = serde_json::to_string(load).context("cannot describe its load")?;
    let job = Tree::at(&tree.root).job(case, &Invocation::Direct(vec![String::new(), "load-client".into(), load]));
    Ok(Job { program: ourselves.into(), ..job })
}

pub fn run(runner: &mut Runner, job: Job) -> Result<Served, Failure> {
    let file = runner.scratch().join("served");
    let stdout = Stdout::Save { path: file.clone().into(), limit: DATA_LIMIT };
    runner.launcher.run(&Launch::once(Job { stdout, ..job })).map_err(|failure| {
        let cause = failure.stderr.lines().find_map(|line| line.strip_prefix("error: "));
        cause.map_or(failure.clone(), |cause| Failure { reason: cause.into(), ..failure.clone() })
    })?;
    Ok(serde_json::from_str(&text::read(&file, DATA_LIMIT)?).context("cannot read what its client printed")?)
}

pub fn metrics(load: &Load, Served { seconds, answers }: &Served) -> Measured {
    let several = answers.iter().filter(|it| it.tokens > 1);
    let per_token = several.map(|it| (it.last - it.first) / (it.tokens - 1) as f64).collect();
    let times = [(TTFT, answers.iter().map(|it| it.first).collect()), (TPOT, per_token)];
    let times = times.into_iter().filter_map(|(name, samples)| Metric::from_samples(name, samples, Unit::Seconds));
    let tokens: f64 = answers.iter().map(|it| it.tokens as f64).sum();
    // At a rate, a server that keeps up gives what it is asked for.
    let gated = matches!(load.arrivals, Arrivals::Users(_));
    let throughput = Metric { gated, ..Metric::new("throughput", tokens / seconds, Unit::PerSecond) };
    let work = serving::work(OUTPUT_TOKENS, tokens / answers.len() as f64);
    Measured::of(times.chain([throughput, work]).collect())
}

/// Of all the requests in these turns of one side.
pub fn tails<'a>(turns: impl Iterator<Item = &'a Measured> + Clone) -> Vec<Metric> {
    let tail = |measure: &str| {
        let own = turns.clone().flat_map(|turn| &turn.metrics).filter(|it| it.name.rsplit('/').next() == Some(measure));
        let samples = stats::sorted(&Vec::from_iter(own.flat_map(|metric| metric.samples.iter().copied())));
        let metric = Metric::new(format!("p99_{measure}"), stats::quantile(&samples, TAIL)?, Unit::Seconds);
        Some(serving::tail(metric, TAIL, samples.len() as f64))
    };
    [TTFT, TPOT].into_iter().filter_map(tail).collect()
}
