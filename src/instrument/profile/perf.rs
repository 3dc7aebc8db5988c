//! Samples of native code by `perf record`, on a timer, which needs no hardware counters.

use std::fs;
use std::path::Path;

use super::symbols::{self, Symbols};
use super::{Frame, Profile};
use crate::input::text::DATA_LIMIT;
use crate::instrument::{try_out, under};
use crate::process::{Job, Launch, Launcher, Stdout};
use crate::results::Failure;
use crate::system::files;

/// It neither fills the user's cache of programs nor waits for anything at its end.
const RECORD: [&str; 7] =
    ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--event=cpu-clock"];
/// Enough to see 5% in a function that takes half of the time.
const SAMPLES: f64 = 6000.0;
const FASTEST_HERTZ: f64 = 6000.0;

pub fn is_usable(launcher: &mut Launcher, scratch: &Path) -> bool {
    let Ok(folder) = files::temporary_folder(scratch) else { return false };
    try_out(launcher, &[&RECORD[..], &["--output=data", "--"]].concat(), folder.path()).is_some()
}

/// `seconds` is about the CPU time that will pass. With `others`, those processes are sampled instead, while `job` runs.
pub fn record(
    launcher: &mut Launcher,
    scratch: &Path,
    job: &Job,
    seconds: f64,
    others: &[i32],
) -> Result<Profile, Failure> {
    script(launcher, scratch, job, seconds, others).map(|script| read(&script, None))
}

/// Only the time in the compiled modules under `root`, and in what they call. Weights are seconds.
pub fn record_extensions(
    launcher: &mut Launcher,
    scratch: &Path,
    job: &Job,
    seconds: f64,
    root: &Path,
) -> Result<Profile, Failure> {
    let mut profile = read(&script(launcher, scratch, job, seconds, &[])?, Some(root));
    profile.stacks.values_mut().for_each(|weight| *weight /= hertz(seconds));
    Ok(profile)
}

fn hertz(seconds: f64) -> f64 {
    (SAMPLES / seconds).clamp(99.0, FASTEST_HERTZ).round()
}

fn script(launcher: &mut Launcher, scratch: &Path, job: &Job, seconds: f64, others: &[i32]) -> Result<String, Failure> {
    let folder = files::temporary_folder(scratch)?;
    let (data, text) = (folder.path().join("data").display().to_string(), folder.path().join("text"));
    let hertz = format!("--freq={}", hertz(seconds));
    let pids = format!("--pid={}", others.iter().map(i32::to_string).collect::<Vec<_>>().join(","));
    // Only Go keeps frame pointers in a release build, and nothing else can follow its stacks.
    let named = job.args.iter().map(AsRef::as_ref).chain([&*job.program]).map(|word| Path::new(&job.cwd).join(word));
    let mut programs = named.chain(others.iter().map(|pid| format!("/proc/{pid}/exe").into()));
    let calls = if programs.any(|file| symbols::is_go(&file)) { "--call-graph=fp" } else { "--call-graph=dwarf,8192" };
    let mut tool = [&RECORD[..], &[&hertz, calls, "--output", &data]].concat();
    tool.extend((!others.is_empty()).then_some(&*pids).into_iter().chain(["--"]));
    launcher.run(&Launch::once(under(&tool, job)))?;

    let args =
        ["script", "--input", &data, "--fields=ip,sym,dso", "--no-inline", "--no-demangle"].map(String::from).into();
    let stdout = Stdout::Save { path: text.clone().into(), limit: DATA_LIMIT };
    let env = vec![("DEBUGINFOD_URLS".into(), "".into())];
    launcher.run(&Launch::once(Job { program: "perf".into(), args, env, stdout, ..job.clone() }))?;
    Ok(String::from_utf8_lossy(&fs::read(text).unwrap_or_default()).into())
}

/// A sample is a paragraph, with a line `OFFSET SYMBOL (FILE)` for each call, the innermost first. With
/// `root`, a stack starts at its first library from there.
fn read(script: &str, root: Option<&Path>) -> Profile {
    let (mut profile, mut symbols, mut samples) = (Profile::default(), Symbols::default(), 0.0);
    let mut frames_of = |line: &str| {
        let (offset, rest) = line.trim().strip_suffix(')')?.split_once(' ')?;
        let bracket = rest.find(" (/").or_else(|| rest.rfind(" ("))?;
        let (symbol, file) = (&rest[..bracket], &rest[bracket + 2..]);
        let offset = u64::from_str_radix(offset, 16).ok().filter(|&offset| offset != u64::MAX)?;
        Some(match offset >> 63 {
            0 => symbols.at_offset(file, offset, symbol),
            _ => vec![Frame { function: "[kernel]".into(), place: None }],
        })
    };
    let start = root.map(|root| format!(" ({}/", root.display()));
    for sample in script.split("\n\n").filter(|sample| !sample.trim().is_empty()) {
        let is_outside =
            |line: &&str| start.as_ref().is_some_and(|start| !line.contains(start) || !line.ends_with(".so)"));
        let frames: Vec<Frame> =
            sample.lines().rev().skip_while(is_outside).filter_map(&mut frames_of).flatten().collect();
        if root.is_none() || !frames.is_empty() {
            profile.add(frames, 1.0);
            samples += 1.0;
        }
    }
    Profile {
        samples: Some(samples),
        is_stripped: root.is_some_and(|root| symbols.are_stripped_under(root)),
        ..profile
    }
}
