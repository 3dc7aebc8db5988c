//! A `[[case]]` table at one point of its matrix.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::case::{Case, CommandCase, Invocation, Workload};
use super::exemptions::Exemption;
use super::forms::{OrList, OrTable};
use super::gpu_trace::TraceSpec;
use super::op::OpCase;
use super::service::{Client, ServiceCase, ServiceSpec};
use super::source::At;
use super::spec::CaseSpec;
use super::suite::SuiteCase;
use super::variables::Variables;
use super::{command_line, definition};
use crate::results::digest;
use crate::system::secrets;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MOST_SAMPLES: u32 = 1_000_000;
const LONGEST_NAME: usize = 256;

impl CaseSpec {
    /// The mistakes that do not depend on the point.
    pub fn validate(&self) -> Result<()> {
        validate_name(&self.name)?;
        self.matrix().validate()?;
        let keys = [
            ("command", self.command.is_some()),
            ("kernel", self.kernel.is_some()),
            ("suite", self.suite.is_some()),
            ("gpu_trace", self.traced().is_some()),
            ("format", self.format.is_some()),
            ("output", self.output.is_some()),
            ("run_together", self.run_together.is_some()),
            ("memory", self.memory.is_some()),
            ("python", self.python.is_some()),
            ("service", self.service.is_some()),
            ("load", self.load.is_some()),
            ("size", self.size.is_some()),
            ("warmup", self.warmup.is_some()),
            ("derive", !self.derive.is_empty()),
        ];
        let has = |key| keys.contains(&(key, true));
        let excludes = |kind, others: &[&'static str], advice| {
            let problem = format!("it does not go with `{kind}`; {advice}");
            others.iter().try_for_each(|&key| refuse(key, has(kind) && has(key), &problem))
        };
        let remove_one = "remove one of them";
        let not_for_kernels =
            ["command", "suite", "gpu_trace", "format", "output", "run_together", "memory", "python", "service"];
        excludes("kernel", &not_for_kernels, remove_one)?;
        excludes("python", &["command", "suite", "format", "output", "run_together", "service"], remove_one)?;
        excludes("service", &["suite", "gpu_trace"], remove_one)?;
        let is_probed = matches!(&self.memory, Some(OrTable::Table(memory)) if memory.probe.is_some());
        refuse("memory", is_probed && self.service.is_some(), "a service cannot be probed; state its `need`")?;
        refuse(
            "service",
            self.service.is_some() && self.command.is_none() && self.load.is_none(),
            "it needs a client: a `command`, or a [case.load] table",
        )?;
        refuse("load", self.load.is_some() && self.service.is_none(), "it needs a [case.service] to send to")?;
        excludes("load", &["command", "format", "output"], remove_one)?;
        let not_for_sizes = [&not_for_kernels[..], &["kernel", "warmup"]].concat();
        excludes("size", &not_for_sizes, "make two cases, which share one `build`")?;
        refuse("size", self.size.as_ref().is_some_and(|it| it.items().is_empty()), "it names no file")?;
        excludes("suite", &["output"], "remove it")?;
        refuse("output", self.output.is_some() && self.format.is_none(), "it needs a `format`, such as \"auto\"")?;
        excludes("suite", &["format", "run_together", "warmup", "derive"], remove_one)?;
        excludes("gpu_trace", &["suite", "format", "run_together"], "make two cases")?;
        let own_samples = self.samples.is_some() && self.format.is_some() && self.service.is_none();
        refuse("samples", own_samples, "a command with a `format` takes its own samples; remove it")?;
        refuse("derive", !self.derive.is_empty() && self.format.is_none(), "it needs a `format`, such as \"lines\"")?;
        refuse("budget", self.budget.is_some() && self.samples.is_some(), "give `samples` or `budget`, not both")?;
        let has_files = self.suite.is_some() || self.python.is_some();
        refuse("same_benchmarks", self.same_benchmarks.is_some() && !has_files, "it is for suites and ops; remove it")?;
        let has_blank_device = self.devices.items().iter().any(|glob| glob.trim().is_empty());
        refuse("devices", has_blank_device, "an empty name matches no device; write one such as \"h100*\"")?;
        refuse("samples", self.samples == Some(0), "it must be at least 1")?;
        for (key, count) in [("samples", self.samples), ("warmup", self.warmup)] {
            refuse(key, count > Some(MOST_SAMPLES), &format!("it is past the limit of {MOST_SAMPLES}"))?;
        }
        Ok(())
    }

    /// The case, and the size of its definition. Its `memory` is left for the caller.
    pub fn instance(&self, point: &Variables) -> Result<(Case, usize)> {
        let invocation = |key, written: &Option<OrList<String>>| {
            written.as_ref().map(|written| command_line::resolve(written, point)).transpose().context(At::Key(key))
        };
        let served = self.service.as_ref().map(|_| ServiceSpec::with_port(point));
        let workload = self.workload(served.as_ref().unwrap_or(point))?;
        let problem = "only a command without a `format`, or a suite other than vitest, can be counted; remove it";
        refuse("instructions", self.instructions && !workload.can_be_counted(), problem)?;
        refuse("allocations", self.allocations && !workload.can_be_counted(), problem)?;
        let shared = self.shared.items().iter().map(|file| path(file, point));
        let mut case = Case {
            name: point.name(&self.name),
            selected: true,
            devices: self.devices.items().to_vec(),
            exemption: if self.optional { Exemption::Optional } else { Exemption::None },
            axes: point.axes.clone(),
            definition: String::new(),
            build: invocation("build", &self.build)?,
            setup: invocation("setup", &self.setup)?,
            env: self.environment(served.as_ref().unwrap_or(point)).context(At::Key("env"))?,
            cwd: path(self.cwd.as_deref().unwrap_or_default(), point).context(At::Key("cwd"))?,
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            warmup: self.warmup,
            samples: self.samples,
            budget: self.budget.map(|budget| budget.0),
            link: paths_inside(&self.link, point).context(At::Key("link"))?,
            shared: shared.collect::<Result<_>>().context(At::Key("shared"))?,
            same_benchmarks: self.same_benchmarks.unwrap_or(true),
            memory: None,
            workload,
            counts_instructions: self.instructions,
            counts_allocations: self.allocations,
            members: Vec::new(),
            former_name: None,
        };
        let problem = "it is sent to `{port}`, which the service's `start` does not name; add that, or give its `url`";
        refuse("load", case.service().is_some_and(|service| service.lacks_its_port(&case)), problem)?;
        let text = definition::canonical(&case).to_string();
        case.definition = digest(&text);
        Ok((case, text.len()))
    }

    fn workload(&self, point: &Variables) -> Result<Workload> {
        let trace = self.traced().map(|trace| trace.resolve(point)).transpose().context(At::Key("gpu_trace"))?;
        let served = |client, service: &ServiceSpec| {
            let server = service.resolve(point).context(At::Key("service"))?;
            Ok(Workload::Service(ServiceCase { client, server, together: self.run_together }.into()))
        };
        if let Some((load, service)) = self.load.as_ref().zip(self.service.as_ref()) {
            return served(Client::Load(load.resolve(point).context(At::Key("load"))?), service);
        } else if let Some(files) = &self.size {
            let files = paths_inside(files, point).context(At::Key("size"))?;
            return Ok(Workload::Size(files.iter().map(|file| file.to_string_lossy().into()).collect()));
        }
        let Some(command) = &self.command else {
            return match (&self.kernel, &self.python) {
                (Some(kernel), _) => kernel.workload(point).context(At::Key("kernel")),
                (_, Some(python)) => {
                    let op = python.resolve(point).context(At::Key("python"))?;
                    refuse("gpu_trace", op.cuda_graph && trace.is_some(), "it does not go with `cuda_graph`")?;
                    for (key, is_set) in [("gpu_trace", trace.is_some()), ("memory", self.memory.is_some())] {
                        refuse(key, op.compile_only && is_set, "it does not go with `compile_only`; remove it")?;
                    }
                    Ok(Workload::Op(OpCase { gpu_trace: trace, ..op }.into()))
                }
                _ => bail!("it has nothing to measure; give it a `command`, or a [case.kernel] or [case.python] table"),
            };
        };
        let command = command_line::resolve(command, point).context(At::Key("command"))?;
        if let Some(harness) = self.suite {
            let problem =
                "a suite's command is plain words, with no shell syntax; use `env`, `cwd` and `build` for the rest";
            refuse("command", matches!(command, Invocation::Shell(_)), problem)?;
            return Ok(Workload::Suite(SuiteCase {
                harness,
                command,
                filter: Vec::new(),
                shard: None,
                settled: Default::default(),
                other_cases_targets: Vec::new(),
                has_sibling: false,
            }));
        } else if let Some(trace) = trace {
            return Ok(Workload::Trace(command, trace));
        }
        let client = CommandCase {
            command,
            format: self.format,
            output: self.output.as_ref().map(|file| path(file, point)).transpose().context(At::Key("output"))?,
            derive: self.derive.clone(),
            run_together: self.run_together.unwrap_or(true),
        };
        let Some(service) = &self.service else { return Ok(Workload::Command(client)) };
        served(Client::Command(client), service)
    }

    fn traced(&self) -> Option<TraceSpec> {
        match self.gpu_trace.as_ref()? {
            OrTable::Short(is_traced) => is_traced.then(TraceSpec::default),
            OrTable::Table(trace) => Some(trace.clone()),
        }
    }

    fn environment(&self, point: &Variables) -> Result<BTreeMap<String, String>> {
        let variables = self.env.iter().map(|(name, value)| {
            ensure!(!name.is_empty() && !name.contains(['=', '\0']), "`{name}` cannot name an environment variable");
            let value = point.fill(&value.to_string())?;
            // What stands in a case's name is no secret.
            if !point.name(&self.name).contains(&value) {
                secrets::learn(name, &value);
            }
            Ok((name.clone(), value))
        });
        variables.collect()
    }
}

/// Each once.
fn paths_inside(list: &OrList<String>, point: &Variables) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for written in list.items() {
        let path = path(written, point)?;
        let inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(inside && path != Path::new(""), "`{written}` must be a path inside the repository, without `..`");
        paths.extend((!paths.contains(&path)).then_some(path));
    }
    Ok(paths)
}

pub fn validate_name(name: &str) -> Result<()> {
    refuse("name", name.trim().is_empty(), "it is empty")?;
    refuse("name", name.len() > LONGEST_NAME, &format!("it is longer than the limit of {LONGEST_NAME} bytes"))
}

fn refuse(key: &'static str, wrong: bool, problem: &str) -> Result<()> {
    if wrong { Err(anyhow!("{problem}").context(At::Key(key))) } else { Ok(()) }
}

/// Without `.` parts, so that `./a/` and `a` are one definition.
fn path(written: &str, point: &Variables) -> Result<PathBuf> {
    Ok(Path::new(&point.fill(written)?).components().filter(|part| *part != Component::CurDir).collect())
}
