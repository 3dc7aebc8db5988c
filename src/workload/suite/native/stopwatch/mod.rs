//! Lets a harness time its benchmark by the benchmark's own time, which leaves out waits for a core.
//!
//! Only then can the two sides share a core, and so meet the same cache, clock rate and neighbours.
//! Rust and C++ harnesses get `preload.c` loaded into them, and Go's gets `testing.go` compiled in.
//! Both need Linux. A program that got neither writes no report, and is timed as it times itself.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::Regex;

/// The share of its time that a benchmark may wait, or leave to other threads, and still be given
/// its own time. It is under the default floor, so no red hides in it.
const NEGLIGIBLE: f64 = 0.02;

/// What BENCH_GATE_STOPWATCH is set to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// The harness reads wall time.
    Wall,
    /// Wall time too, and the file that BENCH_GATE_STOPWATCH_REPORT names is told where it went.
    Watch,
    Own,
    /// Go's own time is CPU time, which is sharper. This has its waits too, as the others' always does.
    OwnAndWaits,
}

/// Where the timed part of a watched run went, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub wall: f64,
    /// Of the thread that times.
    pub cpu: f64,
    /// CPU time of the other threads.
    pub helpers: f64,
    /// Asleep, or waiting for something other than a core.
    pub blocked: f64,
    /// How often any thread read the clock.
    pub readings: f64,
}

/// Makes the clock that the harness reads run this many times too fast.
pub fn clock_speedup(factor: u32) -> (String, OsString) {
    ("BENCH_GATE_CLOCK_SPEEDUP".into(), factor.to_string().into())
}

/// For its first `readings`, the clock is as much too slow instead.
pub fn slow_at_first(readings: u32) -> (String, OsString) {
    ("BENCH_GATE_SLOW_READINGS".into(), readings.to_string().into())
}

/// Makes it too fast only while criterion warms up.
pub fn warm_up_clock_speedup(factor: u32) -> (String, OsString) {
    ("BENCH_GATE_WARM_UP_CLOCK_SPEEDUP".into(), factor.to_string().into())
}

/// Makes the harness's clocks stand for `frozen` readings, and then go on by `step` seconds for each of the next
/// `steps`. What a harness does then depends on no real time.
pub fn script(step: f64, frozen: u32, steps: u32) -> (String, OsString) {
    ("BENCH_GATE_CLOCK_SCRIPT".into(), format!("{:.0} {frozen} {steps}", step * 1e9).into())
}

impl Mode {
    pub fn environment(self, report: &Path) -> [(String, OsString); 2] {
        let mode = match self {
            Self::Wall => "wall",
            Self::Watch => "watch",
            Self::Own => "own",
            Self::OwnAndWaits => "own-and-waits",
        };
        [("BENCH_GATE_STOPWATCH".into(), mode.into()), ("BENCH_GATE_STOPWATCH_REPORT".into(), report.into())]
    }
}

impl Report {
    pub fn read(file: &Path) -> Option<Self> {
        let text = fs::read_to_string(file).ok()?;
        let numbers: Vec<f64> = text.split_whitespace().map_while(|word| word.parse().ok()).collect();
        let [wall, cpu, helpers, blocked, readings] = numbers[..] else { return None };
        let [wall, cpu, helpers, blocked] = [wall, cpu, helpers, blocked].map(|nanoseconds| nanoseconds / 1e9);
        (wall > 0.0 && cpu > 0.0).then_some(Self { wall, cpu, helpers, blocked, readings })
    }

    pub fn has_helpers(&self) -> bool {
        self.helpers > NEGLIGIBLE * self.cpu
    }

    pub fn waits(&self) -> bool {
        self.blocked > NEGLIGIBLE * self.cpu
    }

    /// The share of the wall time that would be left with a core to itself.
    pub fn undisturbed_share(&self) -> f64 {
        ((self.cpu + self.blocked) / self.wall).min(1.0)
    }
}

/// Writes the library's source into `folder`. Returns the command that compiles it, and the library.
pub fn preload_recipe(folder: &Path) -> Result<(Vec<String>, PathBuf)> {
    let (source, library) = (folder.join("stopwatch.c"), folder.join("stopwatch.so"));
    write(&source, include_str!("preload.c"))?;
    let [source, output] = [&source, &library].map(|path| path.to_string_lossy());
    let words = ["cc", "-std=gnu11", "-O2", "-shared", "-fPIC", &source, "-o", &output, "-ldl"];
    Ok((words.map(String::from).into(), library))
}

/// Writes into `folder` a file for `go build -overlay`, and returns it. There is none for a Go whose
/// timer is not as expected.
pub fn go_overlay(go_root: &Path, folder: &Path) -> Result<Option<PathBuf>> {
    let (package, overlay) = (go_root.join("src/testing"), folder.join("overlay.json"));
    let original = fs::read_to_string(package.join("benchmark.go")).unwrap_or_default();
    let Some(hooked) = with_hooks(&original) else { return Ok(None) };
    let mut replaced = serde_json::Map::new();
    for (name, text) in [("benchmark.go", &*hooked), ("bench_gate.go", include_str!("testing.go"))] {
        write(&folder.join(name), text)?;
        replaced.insert(package.join(name).to_string_lossy().into(), folder.join(name).to_string_lossy().into());
    }
    write(&overlay, &serde_json::json!({ "Replace": replaced }).to_string())?;
    Ok(Some(overlay))
}

fn with_hooks(source: &str) -> Option<String> {
    let hooks = [
        (r"(?m)^\t\tb\.start = .*$", "\t\tbenchGateStart(b); $0", 2),
        (r"(?m)^\t\tb\.duration \+= (.*)$", "\t\tb.duration += benchGateStop($1)", 1),
        (r"(?m)^\tb\.result = BenchmarkResult\{.*$", "\tbenchGateReport(); $0", 1),
    ];
    // From 1.20, `Elapsed` reads the running timer.
    let source = Regex::new(r"(?m)^\t\td \+= (.*)$").ok()?.replace(source, "\t\td += benchGateElapsed($1)");
    hooks.into_iter().try_fold(source.into_owned(), |source, (place, hooked, expected)| {
        let place = Regex::new(place).ok().filter(|place| place.find_iter(&source).count() == expected)?;
        Some(place.replace_all(&source, hooked).into_owned())
    })
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}
