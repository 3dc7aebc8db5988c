//! A server profiled while its client runs.

use std::time::Instant;

use super::server::Running;
use crate::instrument::profile::{interpreter, perf};
use crate::process::Launch;
use crate::results::Failure;
use crate::sample::Side;
use crate::workload::repeat::{Looks, Profiled, executions, repeated};
use crate::workload::{Runner, Targets};

const SECONDS_A_TICK: f64 = 0.01;
/// Of the server's CPU time, for it to count as a Python program.
const PYTHON_SHARE: f64 = 0.4;

pub fn profile(runner: &mut Runner, targets: &Targets) -> Result<Profiled, Failure> {
    let (mut found, scratch) = (Profiled::default(), runner.scratch().to_owned());
    let (mut times, mut is_python, mut cpu) = (None, None, Vec::new());
    for side in [Side::Base, Side::Head] {
        runner.build(targets[side].case, &targets[side].built)?;
        let sampler = interpreter::Sampler::new(&scratch)?;
        let server = Running::start_with(runner, &targets[side], |job| sampler.attach(job))?;
        let client = server.client(runner)?;
        let warm_up = runner.launcher.run(&Launch::once(client.clone()))?.runs;
        let client = repeated(client, *times.get_or_insert(executions(warm_up[0].wall / 2.0)));
        sampler.take(false);

        let (began, ticks) = (Instant::now(), server.ticks());
        let (looks, served) = Looks::during(|| runner.launcher.run(&Launch::once(client.clone())));
        let client_cpu = served?.runs[0].cpu;
        let seconds = server.ticks().saturating_sub(ticks) as f64 * SECONDS_A_TICK;
        found.activity[side] = looks.activity(1, seconds + client_cpu, began.elapsed().as_secs_f64());
        found.profiles[side] = sampler.take(false);
        cpu.push(seconds);
        if !*is_python.get_or_insert(found.profiles[side].total() >= PYTHON_SHARE * seconds) {
            if !perf::is_usable(&mut runner.launcher, &scratch) {
                return Err(Failure::new("a server needs `perf`, with kernel.perf_event_paranoid at 2 or less"));
            }
            found.profiles[side] = perf::record(&mut runner.launcher, &scratch, &client, seconds, &server.pids())?;
        }
    }
    Ok(Profiled { cpu_ratio: Some(cpu[1] / cpu[0]), ..found })
}
