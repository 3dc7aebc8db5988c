//! A compiler's log, as the reason that a case is broken.

use crate::results::Failure;

/// The first errors are the ones that matter.
const LOG_LINES: usize = 20;
const LONGEST_LOG_LINE: usize = 300;

/// `ending` stands in for an empty log.
pub fn rejection(name: &str, ending: &str, log: &str) -> Failure {
    let lines = log.lines().map(|line| line.chars().take(LONGEST_LOG_LINE).collect::<String>());
    let first_error = lines.clone().position(|line| line.contains("error") || line.contains("fatal")).unwrap_or(0);
    let lines: Vec<String> = lines.skip(first_error).take(LOG_LINES).collect();
    let cause = lines.first().map_or(ending, String::as_str);
    let advice = if cause.contains("__nv_name_map") || cause.contains("/main.cu(1)") {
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
