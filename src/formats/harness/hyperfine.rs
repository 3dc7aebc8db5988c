//! hyperfine's `--export-json`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::{axes, elements, members, number, samples};
use crate::formats::number::{BYTES, SECONDS};
use crate::results::{Metric, stats};

pub const HARNESS: Harness =
    Harness { advice: "run hyperfine with `--export-json FILE`", reader: Reader::Json { recognises, read } };

fn recognises(record: &Value) -> bool {
    record["results"][0]["command"].is_string()
}

fn read(record: &Value, found: &mut Findings) -> Result<()> {
    found.start_run();
    elements(&record["results"]).iter().try_for_each(|result| match result.get("measurements") {
        Some(runs) => read_result(&as_in_version_1(result, elements(runs)), found),
        None => read_result(result, found),
    })
}

/// hyperfine 2 arranges the same figures by run. Both versions must give the same names.
fn as_in_version_1(result: &Value, runs: &[Value]) -> Value {
    let values = |key: &str| runs.iter().map(|run| run[key]["value"].clone()).collect::<Value>();
    let parameters = members(&result["parameters"]).map(|(name, it)| (name, it["value"].clone()));
    json!({
        "command": result.get("name").unwrap_or(&result["command"]),
        "parameters": parameters.collect::<Value>(),
        "exit_codes": runs.iter().map(|run| run["exit_code"].clone()).collect::<Value>(),
        "times": values("time_wall_clock"),
        "user": result["summary"]["time_user"]["mean"],
        "system": result["summary"]["time_system"]["mean"],
        "memory_usage_byte": values("memory_peak_resident"),
    })
}

fn read_result(result: &Value, found: &mut Findings) -> Result<()> {
    let Some(command) = result["command"].as_str() else { return Ok(()) };
    let name = format!("{command}{}", axes(&result["parameters"]));
    // `--ignore-failure` times runs that failed, and those tend to be quick.
    if let Some(code) = elements(&result["exit_codes"]).iter().find(|code| number(code) != Some(0.0)) {
        let how = number(code).map_or("was ended by a signal".into(), |code| format!("exited with {code}"));
        return found.fail(&name, format_args!("a run {how}"));
    }
    let times = samples(&result["times"], 1.0);
    let Some(time) = number(&result["median"]).or(stats::median(&times)).or(number(&result["mean"])) else {
        return found.fail(&name, "it has no time");
    };
    found.add(Metric { samples: times, ..reading(&name, "wall_time", time, SECONDS) })?;
    if let (Some(user), Some(system)) = (number(&result["user"]), number(&result["system"])) {
        found.add(reading(&name, "cpu_time", user + system, SECONDS).tracked_only())?;
    }
    // hyperfine 1 takes it from all its children so far, so it can be an earlier command's peak.
    let memory = Metric::from_samples(format!("{name}/peak_rss"), samples(&result["memory_usage_byte"], 1.0), BYTES.0);
    memory.map_or(Ok(()), |memory| found.add(memory.tracked_only()))
}
