//! The manifest as it is written. The doc comments here are the JSON schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::clocks::ClockSettings;
use super::derive::Derivations;
use super::expression::Expression;
use super::forms::{OrList, OrTable, tables};
use super::gpu_trace::TraceSpec;
use super::kernel::KernelSpec;
use super::load_client::LoadSpec;
use super::matrix::{Axis, Matrix, Pattern};
use super::op::{MODE, OpSpec};
use super::service::ServiceSpec;
use super::suite::Harness;
use super::value::Value;
use super::variables::Fields;
use crate::formats::Format;
use crate::input::values::{Percent, TimeSpan};

/// A bench-gate manifest.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "bench-gate manifest")]
pub struct ManifestSpec {
    #[serde(default)]
    pub clocks: ClockSettings,
    /// How much of the memory a case may need before it is skipped, in percent. Default 90.
    pub memory_share: Option<Percent>,
    /// Models to add to the registry: their fields, over those of a `config` file or a `base` model.
    #[serde(default)]
    pub model: BTreeMap<String, Fields>,
    #[serde(default, deserialize_with = "tables")]
    pub case: Vec<CaseSpec>,
    #[serde(default, deserialize_with = "tables")]
    pub schedule: Vec<ScheduleSpec>,
}

/// A benchmark, measured at every point of its matrix.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [[case]] table")]
pub struct CaseSpec {
    /// The start of its metrics' names.
    pub name: String,
    /// What to measure: a command line or an argv array. `{axis}` stands for that axis's value.
    pub command: Option<OrList<String>>,
    /// The harness of the benchmark suite that `command` runs. bench-gate then runs it benchmark by benchmark.
    pub suite: Option<Harness>,
    /// Measure the command's GPU work instead of its wall time: `true`, or which launches count.
    pub gpu_trace: Option<OrTable<bool, TraceSpec>>,
    /// Count instructions instead of timing. For a command without a `format`, or a suite.
    #[serde(default)]
    pub instructions: bool,
    /// Also count heap allocations. For the same cases.
    #[serde(default)]
    pub allocations: bool,
    /// A CUDA kernel to measure, instead of a command.
    pub kernel: Option<KernelSpec>,
    /// A Python op to measure, instead of a command.
    pub python: Option<OpSpec>,
    /// A server that stays up while its client, `command` or `load`, is measured.
    pub service: Option<ServiceSpec>,
    /// Instead of `command`: the built-in client sends the service these requests.
    pub load: Option<LoadSpec>,
    /// Instead of a command: files that `build` makes, whose sizes are gated. The build's time is tracked.
    pub size: Option<OrList<String>>,
    /// Runs first. Cases with the same build share one run of it.
    pub build: Option<OrList<String>>,
    /// Runs before each attempt, untimed.
    pub setup: Option<OrList<String>>,
    /// Environment variables for the build, the setup and the command.
    #[serde(default)]
    pub env: Fields,
    /// The folder to run in, relative to the repository's root.
    pub cwd: Option<String>,
    /// Each axis's values, or a range of powers of two.
    #[serde(default)]
    pub matrix: BTreeMap<String, Axis>,
    /// Names or globs of models, which become the axis `model`.
    #[serde(default)]
    pub models: OrList<String>,
    /// Points to add to the matrix.
    #[serde(default)]
    pub include: Vec<Pattern>,
    /// Points to leave out of the matrix.
    #[serde(default)]
    pub exclude: Vec<Pattern>,
    /// Globs over the names of devices or their GPUs, as in "h100*". On any other it is left out.
    #[serde(default)]
    pub devices: OrList<String>,
    /// Its failure is reported and blocks nothing, though a slowdown does.
    #[serde(default)]
    pub optional: bool,
    /// The longest that one execution may take. Default 10 minutes.
    pub timeout: Option<TimeSpan>,
    /// Executions before the first sample.
    pub warmup: Option<u32>,
    /// A fixed number of samples.
    pub samples: Option<u32>,
    /// Time to spend on samples, instead of a fixed number, and on pairs.
    pub budget: Option<TimeSpan>,
    /// Read the command's own metrics in this format, instead of timing it.
    pub format: Option<Format>,
    /// A file to read the command's metrics from, instead of its stdout.
    pub output: Option<String>,
    #[serde(default)]
    pub derive: Derivations,
    /// `false` when a paired run must never run two copies of the command, or of its service, at once.
    #[serde(alias = "duet")]
    pub run_together: Option<bool>,
    /// Ignored files or folders that the base commit's checkout borrows in a paired run.
    #[serde(default)]
    pub link: OrList<String>,
    /// Files or folders that both sides of a paired run may use, since they are not built from this repository.
    #[serde(default)]
    pub shared: OrList<String>,
    /// `false` when the base of a paired run must keep its own benchmark files, since they are the code under test.
    pub same_benchmarks: Option<bool>,
    /// The bytes that the command needs, or how to find out. What will not fit is skipped.
    pub memory: Option<OrTable<Expression, MemorySpec>>,
    /// The value of the `variant` axis that the others are compared with. Default: the first.
    pub reference_variant: Option<String>,
    /// The metric that variants and schedules use. Default: its time.
    pub main_metric: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemorySpec {
    /// An expression for the bytes needed.
    pub need: Option<Expression>,
    /// Instead of `need`: measure the peak at small values of this axis, and extrapolate.
    pub probe: Option<String>,
    /// How the peak grows along the probed axis. Default linear.
    pub growth: Option<Growth>,
    /// The first value to probe. Default: 16, or a quarter of the axis's smallest if that is less.
    pub from: Option<u32>,
    /// Which memory is meant. Default: the GPU's where there is one, else the host's.
    pub on: Option<Pool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Growth {
    #[default]
    Linear,
    Quadratic,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pool {
    Host,
    Gpu,
}

/// The calls of one step of a model. Each point of its matrix gives a metric `step_time`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [[schedule]] table")]
pub struct ScheduleSpec {
    /// The start of its metrics' names.
    pub name: String,
    /// Each axis's values, or a range of powers of two.
    #[serde(default)]
    pub matrix: BTreeMap<String, Axis>,
    /// Names or globs of models, which become the axis `model`.
    #[serde(default)]
    pub models: OrList<String>,
    /// Points to add to the matrix.
    #[serde(default)]
    pub include: Vec<Pattern>,
    /// Points to leave out of the matrix.
    #[serde(default)]
    pub exclude: Vec<Pattern>,
    #[serde(default)]
    pub calls: Vec<CallSpec>,
    /// A JSON file with a list of calls, which follow `calls`.
    pub trace: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a call with `op`, and optionally `site`, `shape`, `count` and `noop`")]
pub struct CallSpec {
    /// The name of the case that measures it.
    pub op: String,
    /// Where in the model it is called. Default: the op.
    #[serde(alias = "call_site")]
    pub site: Option<String>,
    /// Values or expressions for the case's axes. Those left out are the schedule's.
    #[serde(default)]
    pub shape: Fields,
    /// Calls in one step. Default 1.
    pub count: Option<Expression>,
    /// It takes no time: `true`, a reason, or the values of the schedule's axes at which that holds.
    pub noop: Option<OrTable<Value, Pattern>>,
}

impl CaseSpec {
    /// Makes an op's `modes` an axis. Tells whether the matrix was without one of that name.
    pub fn add_modes(&mut self) -> bool {
        let modes = self.python.as_ref().map(OpSpec::modes).unwrap_or_default();
        // An `include` that stands for the matrix names the axes, and would no longer.
        let named = self.matrix().axis_names().into_iter().filter(|axis| !self.matrix().is_model_axis(axis));
        let named: Vec<String> = named.filter(|_| !modes.is_empty()).map(String::from).collect();
        for axis in named {
            self.matrix.entry(axis).or_insert(OrTable::Short(OrList::default()));
        }
        modes.is_empty() || self.matrix.insert(MODE.into(), OrTable::Short(OrList::List(modes))).is_none()
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix { axes: &self.matrix, models: self.models.items(), include: &self.include, exclude: &self.exclude }
    }
}

impl ScheduleSpec {
    pub fn matrix(&self) -> Matrix<'_> {
        Matrix { axes: &self.matrix, models: self.models.items(), include: &self.include, exclude: &self.exclude }
    }
}
