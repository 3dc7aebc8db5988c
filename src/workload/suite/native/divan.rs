//! Divan. Its figure is the median of short samples, and a slice takes hundreds.

use std::time::{Duration, Instant};

use super::benchmark::{self, Benchmark, Probe, SHORTEST_ITERATION};
use super::program::{Call, Caller, Output, Program, literal};
use super::stopwatch::{self, Mode};
use super::{Driver, SEVERAL_THREADS, cargo};
use crate::formats::Format;
use crate::results::{Failure, Metric, Unit};
use crate::workload::repeat::Purpose;

/// The user's options that say how to run a benchmark, and not which ones or for how long.
const KEPT_FLAGS: [&str; 2] = ["--ignored", "--include-ignored"];
const KEPT_OPTIONS: [&str; 7] = [
    "--threads",
    "--items-count",
    "--bytes-count",
    "--chars-count",
    "--cycles-count",
    "--bytes-format",
    "--sample-size",
];
/// In seconds. Divan's own choice differs from run to run, and after a cold first call it is one iteration.
/// The median of such samples moves in ticks of the timer, and misses whatever is done every so often.
const SAMPLE: f64 = 50e-6;
/// A sample's inputs are all made before it, so its size grows in steps, and only while that is cheap.
const GROWTH: u64 = 16;
const IGNORED: &str = "  (ignored)";
const MOST_SAMPLES: u64 = 10_000;
const STRETCH_SAMPLES: u64 = 200_000;
/// In seconds. Divan counts against `--max-time` how long it takes to measure its own overhead.
const USUAL_START_UP: f64 = 0.05;

struct Divan {
    name: String,
    filter: Vec<String>,
    slice: f64,
    start_up: f64,
    /// Iterations to a sample. Divan chooses until it is probed.
    sample_size: Option<u64>,
}

pub static DRIVER: Driver = Driver { name: "divan", programs: cargo::programs, list, time_factor: 1 };

/// `--list` runs nothing, so no benchmark's output or panic can spoil it, but it leaves out a function's arguments.
/// The list for nextest has them. Before there was one, a function is called once to find them, and is one
/// benchmark if that fails.
fn list(caller: &mut Caller) -> benchmark::Listing {
    let call = |words: &[&str]| Call::of(&caller.program.arguments).and(words.iter().copied());
    let (tree, terse) = (call(&["--list"]), call(&["--list", "--format", "terse"]));
    let once =
        call(&[]).with(("DIVAN_SAMPLE_COUNT", "1")).with(("DIVAN_SAMPLE_SIZE", "1")).with(("DIVAN_MIN_TIME", "0"));
    let (tree, terse) = (caller.list(tree)?, caller.list(terse.with(("NEXTEST", "1"))).ok());
    let mut benchmarks: Vec<Box<dyn Benchmark>> = Vec::new();
    for function in leaves(&tree.stdout) {
        let (name, path) = (function.join("/"), function.join("::"));
        let whole = format!("^{}($|::)", literal(&path));
        let paths: Vec<String> = match &terse {
            Some(terse) => benchmark::listed(terse).map(String::from).collect(),
            None => {
                let tested = caller.list_by_running(once.clone().and([&whole]))?;
                tested.iter().flat_map(|output| leaves(&output.stdout)).map(|path| path.join("::")).collect()
            }
        };
        let with_argument = |exact: &String| {
            let argument = exact.strip_prefix(&path)?.strip_prefix("::")?;
            Some((format!("{name}/{argument}"), vec!["--exact".into(), exact.clone()]))
        };
        let mut found: Vec<(String, Vec<String>)> = paths.iter().filter_map(with_argument).collect();
        if found.is_empty() {
            found.push((name, if paths.contains(&path) { vec!["--exact".into(), path] } else { vec![whole] }));
        }
        let divan = |(name, filter)| Divan { name, filter, slice: 0.0, start_up: USUAL_START_UP, sample_size: None };
        benchmarks.extend(found.into_iter().map(|found| Box::new(divan(found)) as _));
    }
    Ok(benchmarks)
}

/// The path to each benchmark of a tree. No filter selects one count of threads, so those stay together.
fn leaves<'a>(tree: &'a str) -> Vec<Vec<&'a str>> {
    let (mut leaves, mut path, mut above, mut is_finished) = (Vec::<Vec<&str>>::new(), Vec::new(), "", true);
    for line in tree.lines() {
        let branch = line.trim_start_matches(['│', ' ']);
        // After a gap come the table's columns, or whatever the benchmark prints.
        let name = |text: &'a str| text.split("  ").next().filter(|_| !line.contains(IGNORED)).unwrap_or(text).trim();
        let Some(label) = branch.strip_prefix(['├', '╰']).and_then(|rest| rest.strip_prefix("─ ")) else {
            above = name(line);
            continue;
        };
        let depth = line[..line.len() - branch.len()].chars().count() / 3 + 1;
        // A branch of the root that comes after its last is the first of another tree.
        if depth == 1 && std::mem::replace(&mut is_finished, branch.starts_with('╰')) {
            path = vec![above];
        }
        if count_of_threads(name(label)).is_some() {
            continue;
        }
        path.truncate(depth);
        leaves.pop_if(|parent| *parent == path);
        path.push(name(label));
        leaves.push(path.clone());
    }
    leaves.retain(|path| path.last().is_some_and(|label| !label.contains(IGNORED)));
    leaves
}

fn count_of_threads(label: &str) -> Option<u32> {
    label.strip_prefix("t=")?.parse().ok()
}

/// The samples and iterations, from the table's last two columns.
fn counts(table: &str) -> Option<(u64, u64)> {
    table.lines().find_map(|line| {
        let mut cells = line.rsplit('│').map(|cell| cell.trim().parse::<u64>().ok());
        let iterations = cells.next()??;
        Some((cells.next()??, iterations))
    })
}

impl Divan {
    fn selection(&self, program: &Program) -> Call {
        let words = &program.arguments;
        let is_kept = |&(place, word): &(usize, &String)| {
            let is_value = place > 0 && KEPT_OPTIONS.contains(&&*words[place - 1]);
            is_value || KEPT_FLAGS.contains(&&**word) || KEPT_OPTIONS.contains(&word.split('=').next().unwrap_or(word))
        };
        let kept = words.iter().enumerate().filter(is_kept).map(|(_, word)| word);
        let call = Call::of(kept).and(&self.filter).and(["--timer", "os", "--min-time", "0"]);
        self.sample_size.into_iter().fold(call, |call, size| call.with(("DIVAN_SAMPLE_SIZE", size.to_string())))
    }

    /// The output of a few samples, and their time for an iteration.
    fn try_out(&self, caller: &mut Caller) -> Result<(Output, f64), Failure> {
        let longest = (self.start_up + self.slice).to_string();
        let call = self.selection(caller.program).and(["--sample-count", "20", "--max-time", &longest]);
        let output = caller.run(call, Mode::Wall)?;
        let metrics = self.read(caller.program, &output)?;
        let times = metrics.iter().filter(|metric| metric.unit == Unit::Seconds);
        Ok((output, times.map(|metric| metric.value).fold(0.0, f64::max)))
    }
}

impl Benchmark for Divan {
    fn name(&self) -> &str {
        &self.name
    }

    fn probe(&mut self, caller: &mut Caller, slice: Duration) -> Result<Probe, Failure> {
        self.slice = slice.as_secs_f64();
        let began = Instant::now();
        let (mut output, mut iteration) = self.try_out(caller)?;
        // A slow start, as of an unoptimised divan, leaves time for one cold sample only.
        if iteration < self.slice && counts(&output.stdout).is_some_and(|(samples, _)| samples == 1) {
            self.start_up = 2.0 * began.elapsed().as_secs_f64();
            (output, iteration) = self.try_out(caller)?;
        }
        let timeout = 2 * began.elapsed() + slice;
        let mut size = counts(&output.stdout).and_then(|(samples, all)| all.checked_div(samples)).unwrap_or(1).max(1);
        while (size as f64) * iteration.max(SHORTEST_ITERATION) < SAMPLE / 2.0 {
            let larger = ((SAMPLE / iteration.max(SHORTEST_ITERATION)) as u64).min(GROWTH * size);
            self.sample_size = Some(larger);
            let began = Instant::now();
            match self.try_out(caller) {
                Ok((_, warmer)) if began.elapsed() < timeout => (size, iteration) = (larger, warmer),
                _ => break,
            }
        }
        self.sample_size = Some(size);
        // A short slice on a busy machine may end before the other threads have shown themselves.
        let counts_of_threads = output.stdout.split_whitespace().filter_map(count_of_threads);
        let needs_wall_time = (counts_of_threads.max() > Some(1)).then_some(SEVERAL_THREADS);
        Ok(Probe { needs_wall_time, ..Probe::filling(slice, iteration) })
    }

    fn call(&self, program: &Program, iterations: u64, _: bool) -> Call {
        let count = iterations.div_ceil(self.sample_size.unwrap_or(1)).min(MOST_SAMPLES);
        // What makes the inputs is not timed, and may take far longer than what is.
        let longest = self.start_up + 2.0 * self.slice;
        self.selection(program).and(["--sample-count", &count.to_string(), "--max-time", &longest.to_string()])
    }

    fn stretch(&self, program: &Program, iterations: u64, time: Duration, _: bool) -> Option<Call> {
        let count = iterations.div_ceil(self.sample_size.unwrap_or(1)).min(STRETCH_SAMPLES);
        let longest = self.start_up + 2.0 * time.as_secs_f64();
        Some(self.selection(program).and(["--sample-count", &count.to_string(), "--max-time", &longest.to_string()]))
    }

    fn repeating(&self, program: &Program, iterations: u64, purpose: Purpose) -> Call {
        let size = if purpose == Purpose::Allocating { iterations } else { self.sample_size.unwrap_or(1) };
        let call = self.selection(program).with(("DIVAN_SAMPLE_SIZE", size.to_string()));
        let call = call.and(["--sample-count", &iterations.div_ceil(size).to_string(), "--max-time"]);
        match purpose {
            // It measures its own clock first, until the readings agree.
            Purpose::Counting | Purpose::Allocating => call.and(["1000"]).with(stopwatch::script(1e-6, 0, u32::MAX)),
            Purpose::Sampling => call.and(["2"]),
        }
    }

    fn iterations_made(&self, program: &Program, _: u64) -> f64 {
        counts(&program.output(String::new()).stdout).map_or(0.0, |(_, iterations)| iterations as f64)
    }

    fn read(&self, _: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        benchmark::parse(&output.stdout, Format::Divan, output)
    }

    fn read_stretch(&self, _: &Program, output: &Output) -> Result<Vec<Metric>, Failure> {
        let with_mean = |line: &str| match line.rsplitn(5, '│').collect::<Vec<_>>()[..] {
            [iterations, samples, mean, median, start] if median.trim() != "median" => {
                [start, mean, mean, samples, iterations].join("│") + "\n"
            }
            _ => format!("{line}\n"),
        };
        benchmark::parse(&output.stdout.lines().map(with_mean).collect::<String>(), Format::Divan, output)
    }
}
