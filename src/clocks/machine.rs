//! Where the guard finds this machine's settings and keeps its own.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail};

pub struct Machine {
    pub sysfs: PathBuf,
    /// Holds the journal.
    pub state: PathBuf,
    /// For runs that cannot create the default `state`, and must take turns all the same.
    pub public_lock: Option<PathBuf>,
    /// What to start as the watchdog.
    pub program: PathBuf,
}

impl Machine {
    pub fn from_env() -> Self {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let state = path("BENCH_GATE_STATE");
        Self {
            sysfs: path("BENCH_GATE_SYSFS").unwrap_or("/sys".into()),
            public_lock: state.is_none().then(|| "/tmp/bench-gate.lock".into()),
            state: state.unwrap_or("/run/bench-gate".into()),
            // Still this build if the file has been replaced, and never another's.
            program: "/proc/self/exe".into(),
        }
    }
}

pub fn is_switched_off() -> Result<bool> {
    is_set_to("BENCH_GATE_CLOCKS", "off", "on")
}

/// Whether other processes on the GPU are let be. A variable, since they belong to the machine and not the project.
pub fn ignores_sharing() -> Result<bool> {
    is_set_to("BENCH_GATE_GPU_SHARING", "ignore", "watch")
}

/// Any third value is refused: someone who wrote `0` or `no` does not expect the default.
fn is_set_to(variable: &str, choice: &str, default: &str) -> Result<bool> {
    let value = env::var_os(variable).unwrap_or_default();
    match value.to_string_lossy().trim().to_lowercase().as_str() {
        word if word == choice => Ok(true),
        word if word.is_empty() || word == default => Ok(false),
        _ => bail!("{variable} is `{}`; set it to `{choice}` or `{default}`, or unset it", value.display()),
    }
}
