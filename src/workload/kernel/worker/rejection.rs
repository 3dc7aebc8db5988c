//! A compiler's log, as the reason that a case is broken.

use std::process::{Command, Stdio};

use anyhow::Context;

use crate::results::Failure;
use crate::workload::kernel::libraries;

/// The first errors are the ones that matter.
const LOG_LINES: usize = 20;
const LONGEST_LOG_LINE: usize = 300;

/// Gives its log. `name` is the source's.
pub fn run_compiler(name: &str, command: &mut Command) -> Result<String, Failure> {
    let done = command.stdin(Stdio::null()).output().context("cannot start the compiler")?;
    let log = String::from_utf8_lossy(&[done.stderr, done.stdout].concat()).into_owned();
    if done.status.success() { Ok(log) } else { Err(rejection(name, &done.status.to_string(), &log)) }
}

/// `ending` stands in for an empty log.
pub fn rejection(name: &str, ending: &str, log: &str) -> Failure {
    let lines = log.lines().map(|line| line.chars().take(LONGEST_LOG_LINE).collect::<String>());
    let first_error = lines.clone().position(|line| line.contains("error") || line.contains("fatal")).unwrap_or(0);
    let lines: Vec<String> = lines.skip(first_error).take(LOG_LINES).collect();
    let cause = lines.first().map_or(ending, String::as_str);
    let install = libraries::lacking(cause).map(|library| format!("; {}", library.advice()));
    let advice = if let Some(install) = &install {
        install
    } else if cause.contains("__nv_name_map") || cause.contains("/main.cu(1)") {
        "; `entry` must name a `__global__` function, with all the arguments of a template"
    } else if cause.contains("open source file") {
        "; add its folder to `include`. NVRTC has no C or C++ library: for those, install nvcc"
    } else if cause.contains("No such file") {
        "; add its folder to `include`"
    } else {
        ""
    };
    Failure::new(format!("{name} does not compile: {cause}{advice}")).with_stderr(lines.join("\n").trim_end().into())
}
