//! What recording costs beside a bare atomic add: `cargo bench --bench probe --no-default-features`.
//!
//! The operations take turns in short rounds, and each ratio is the median over the rounds, so that a
//! busy machine slows both sides alike. It fails if recording costs more than three adds.

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use bench_gate::probe::Probe;

const ROUNDS: usize = 201;
const CALLS: u32 = 20_000;
const ALLOWED_RATIO: f64 = 3.0;

struct Operation<'a> {
    name: &'static str,
    /// Reading the clock is the system's cost, so it is shown and not held to the limit.
    is_limited: bool,
    /// Runs one round, and gives the nanoseconds a call.
    round: Box<dyn Fn() -> f64 + Sync + 'a>,
}

fn operation<'a>(name: &'static str, is_limited: bool, call: impl Fn() + Sync + 'a) -> Operation<'a> {
    let round = move || {
        let start = Instant::now();
        (0..CALLS).for_each(|_| call());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    Operation { name, is_limited, round: Box::new(round) }
}

fn main() -> ExitCode {
    let (probe, bare, time) = (Probe::in_memory(), AtomicU64::new(0), Duration::from_micros(5));
    let (timer, counter) = (probe.phase("decode").part("attention").label("layer", 0), probe.counter("waits"));
    let from_env = Probe::from_env();
    let off = from_env.phase("decode");
    let mut operations = vec![
        operation("bare atomic add", true, || _ = black_box(&bare).fetch_add(black_box(1), Relaxed)),
        operation("Counter::add", true, || black_box(&counter).add(black_box(1))),
        operation("Timer::record", true, || black_box(&timer).record(black_box(time), black_box(1))),
        operation("Timer::record_window", true, || black_box(&timer).record_window(black_box(Some(time)), 1)),
        operation("two clock readings", false, || _ = black_box(Instant::now().elapsed())),
        operation("Timer::start and drop", false, || drop(black_box(&timer).start(1))),
    ];
    if !from_env.is_enabled() {
        operations.push(operation("the same, probe off", true, || drop(black_box(&off).start(1))));
    }
    let within_limit = [1, 2].map(|threads| report(&operations, threads));
    if within_limit == [true; 2] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn report(operations: &[Operation], threads: usize) -> bool {
    println!("{threads} thread(s) on one handle");
    let rounds: Vec<Vec<f64>> =
        (0..ROUNDS).map(|_| operations.iter().map(|operation| together(operation, threads)).collect()).collect();
    let mut within_limit = true;
    for (index, Operation { name, is_limited, .. }) in operations.iter().enumerate() {
        let nanoseconds = median(rounds.iter().map(|round| round[index]).collect());
        let ratio = median(rounds.iter().map(|round| round[index] / round[0]).collect());
        let is_over = *is_limited && ratio > ALLOWED_RATIO;
        println!("  {name:<24}{nanoseconds:>7.1} ns{ratio:>7.2}×{}", if is_over { "  over the limit" } else { "" });
        within_limit &= !is_over;
    }
    within_limit
}

fn together(operation: &Operation, threads: usize) -> f64 {
    let start = Barrier::new(threads);
    let round = || {
        start.wait();
        (operation.round)()
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(round)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a round panicked")).sum::<f64>() / threads as f64
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values[values.len() / 2]
}
