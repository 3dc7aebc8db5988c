//! A Python function that sets an op up, and returns the callable to time.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::Invocation;
use super::command_line;
use super::forms::OrList;
use super::gpu_trace::TraceCase;
use super::kernel::{Archs, Cache, Tolerance};
use super::value::Value;
use super::variables::{Fields, Variables};

/// The axis that `modes` becomes.
pub const MODE: &str = "mode";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `op`")]
pub struct OpSpec {
    /// `FILE.py:FUNCTION`. The function takes the axes and model fields that it names, and returns what to time.
    op: String,
    /// How to start Python, such as `uv run python`. Default `python3`.
    interpreter: Option<OrList<String>>,
    /// Which passes to time, with PyTorch's autograd. They become the axis `mode`.
    #[serde(default)]
    modes: OrList<Mode>,
    /// Replay many calls as one CUDA graph, for an op too brief for events.
    #[serde(default)]
    cuda_graph: bool,
    #[serde(default)]
    cache: Cache,
    /// `false` when its results must not be compared with the reference variant's.
    check: Option<bool>,
    /// Relative tolerance. The default depends on the element type.
    rtol: Option<f64>,
    /// Absolute tolerance. The default is `rtol` times the output's typical size.
    atol: Option<f64>,
    /// Never time it: compile its Triton kernels, and gate their registers and spills.
    #[serde(default)]
    compile_only: bool,
    /// What to compile those for, such as ["sm_90", "gfx942"].
    #[serde(default)]
    arch: Archs,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Forward,
    Backward,
    Full,
}

/// The worker reads it as it is serialised.
#[derive(Clone, Debug, Serialize)]
pub struct OpCase {
    /// The interpreter's words, and then the op's file.
    pub command: Invocation,
    #[serde(flatten)]
    pub call: OpCall,
    pub mode: Option<String>,
    pub cuda_graph: bool,
    pub cache: Cache,
    pub gpu_trace: Option<TraceCase>,
    pub compile_only: bool,
    pub arch: Archs,
    /// The manifest says that it has Triton kernels.
    #[serde(skip)]
    pub needs_triton: bool,
    /// `None` if its results are not to be checked.
    #[serde(skip)]
    pub tolerance: Option<Tolerance>,
    /// The same shape's reference variant, unless this is it.
    #[serde(skip)]
    pub reference: Option<OpCall>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OpCall {
    pub file: PathBuf,
    pub function: String,
    pub axes: Fields,
    pub model: Fields,
}

impl OpSpec {
    pub fn modes(&self) -> Vec<Value> {
        self.modes.items().iter().map(|mode| Value::Text(format!("{mode:?}").to_lowercase())).collect()
    }

    pub fn call(&self, point: &Variables) -> Result<OpCall> {
        let written = point.fill(&self.op)?;
        let parts = written.rsplit_once(':').filter(|(file, name)| file.ends_with(".py") && !name.trim().is_empty());
        let (file, function) = parts.with_context(|| {
            format!("`{written}` names no op; write FILE.py:FUNCTION, as in \"bench/norm.py:make\"")
        })?;
        let (axes, model) = (point.axes.clone(), (*point.model).clone());
        Ok(OpCall { file: file.trim().into(), function: function.trim().into(), axes, model })
    }

    /// Its `gpu_trace` and `reference` are left for the caller.
    pub fn resolve(&self, point: &Variables) -> Result<OpCase> {
        let call = self.call(point)?;
        let interpreter = self.interpreter.clone().unwrap_or(OrList::One("python3".into()));
        let Invocation::Direct(mut words) = command_line::resolve(&interpreter, point).context("`interpreter`")? else {
            anyhow::bail!("`interpreter` is plain words, with no shell syntax; use `env` and `build` for the rest");
        };
        words.push(call.file.to_string_lossy().into());
        let mode = point.axes.get(MODE).filter(|_| !self.modes.items().is_empty()).map(Value::to_string);
        let is_known = |mode: &String| ["forward", "backward", "full"].contains(&mode.as_str());
        ensure!(mode.iter().all(is_known), "a mode is `forward`, `backward` or `full`");
        let tolerance = Tolerance::new(self.rtol, self.atol)?;
        Ok(OpCase {
            command: Invocation::Direct(words),
            call,
            mode,
            cuda_graph: self.cuda_graph,
            cache: self.cache,
            gpu_trace: None,
            compile_only: self.compile_only,
            arch: self.arch.clone(),
            needs_triton: self.compile_only || !self.arch.stated().is_empty(),
            tolerance: self.check.unwrap_or(true).then_some(tolerance),
            reference: None,
        })
    }
}

impl OpCase {
    pub fn interpreter(&self) -> &[String] {
        match &self.command {
            Invocation::Direct(words) => &words[..words.len() - 1],
            Invocation::Shell(_) => &[],
        }
    }
}
