//! The folders that a hosted runner should keep from one job to the next.

use std::collections::BTreeSet;

use super::Finding;

/// Where each program keeps what it downloads or compiles. No folder here holds credentials.
const OF_TOOLS: [(&str, &[&str]); 6] = [
    ("cargo", &["~/.cargo/git/db", "~/.cargo/registry/cache", "~/.cargo/registry/index"]),
    ("go", &["~/.cache/go-build", "~/go/pkg/mod"]),
    ("python3", &["~/.cache/pip"]),
    ("uv", &["~/.cache/uv"]),
    ("poetry", &["~/.cache/pypoetry/artifacts", "~/.cache/pypoetry/cache"]),
    (
        "node",
        &[
            "~/.bun/install/cache",
            "~/.cache/yarn",
            "~/.local/share/pnpm/store",
            "~/.npm/_cacache",
            "~/.yarn/berry/cache",
        ],
    ),
];

pub fn folders(findings: &[Finding]) -> BTreeSet<String> {
    let is_needed = |program: &str| findings.iter().flat_map(|found| &found.needs).any(|tool| tool.program == program);
    let of_tools = OF_TOOLS.iter().filter(|(program, _)| is_needed(program));
    let of_tools = of_tools.flat_map(|(_, folders)| folders.iter().copied());
    // Any other name could be read as a pattern or an expression.
    let is_plain = |folder: &&str| folder.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it));
    let own = findings.iter().filter_map(|found| found.cached_folder.as_deref()).filter(is_plain);
    of_tools.chain(own).chain(["~/.cache/bench-gate"]).map(String::from).collect()
}
