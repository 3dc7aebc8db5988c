//! airspeed velocity, whose own runner package a script drives.

use std::time::Duration;

use super::interpreted::Driver;
use crate::formats::asv_metric;
use crate::manifest::{Invocation, asv};
use crate::results::{Failure, Measured};
use crate::workload::worker::{self, Worker};
use crate::workload::{Runner, Target, python};

pub const DRIVER: Driver = Driver { worker, metrics, warm_up: Duration::from_millis(3), is_python: true };
const SCRIPT: (&str, &str) = ("bench_gate_asv.py", include_str!("bench_gate_asv.py"));

fn worker(runner: &mut Runner, target: &Target, command: &[String]) -> Result<Worker, Failure> {
    let folder = worker::unpack(runner, python::MODULES.into_iter().chain([SCRIPT]))?;
    let (python, options) = asv::split_command(command);
    let (file, config) = asv::Config::find(&target.built.root.join(&target.case.cwd), options)?;
    let script = folder.path().join(SCRIPT.0).display().to_string();
    let mut job = target.measured.job(target.case, &Invocation::Direct([&python, &[script][..], options].concat()));
    let mut settings = python::prepare(runner, target, &mut job)?;
    settings["forks"] = config.forks().into();
    (settings["config"], settings["benchmark_dir"]) = (file.into(), config.benchmark_dir.into());
    settings["project"] = config.project.into();
    Ok(Worker::new(runner, folder, job, settings))
}

fn metrics(benchmark: &str, value: f64) -> Measured {
    Measured::of(Vec::from_iter(value.is_finite().then(|| asv_metric(benchmark, value))))
}
