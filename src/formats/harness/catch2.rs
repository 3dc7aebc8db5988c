//! Catch2's console reporter, versions 2 and 3.

use anyhow::Result;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::number::{Scale, known_scale, printed, rounding};
use crate::results::{Metric, Unit};

pub const HARNESS: Harness = Harness {
    advice: "give it the console reporter's output; hidden benchmarks need `[!benchmark]` on the command line",
    reader: Reader::Text { recognises, read },
};

fn recognises(text: &str) -> bool {
    text.lines().any(|line| is_header(line) || (line.contains(" is a Catch") && line.contains(" host application")))
}

fn is_header(line: &str) -> bool {
    line.starts_with("benchmark name ") && line.contains(" samples ") && line.contains(" iterations ")
}

fn is_rule(line: &str, of: char) -> bool {
    line.len() >= 20 && line.trim_start_matches(of).is_empty()
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Outside,
    /// After the rule that may open a test case's title.
    Title,
    Header,
    Table,
}

#[derive(Default)]
struct Console<'a> {
    place: Place,
    /// The lines between the last two rules, which are a title if a source location follows.
    between_rules: Vec<&'a str>,
    last_block: Vec<&'a str>,
    /// The test case and its sections.
    title: String,
    /// `--benchmark-no-analysis` prints one row, which ends in the mean.
    single_row: bool,
    benchmark: Benchmark<'a>,
    awaits_summary: bool,
    /// The table's width and its name column's, which tell its lines from what a benchmark prints.
    width: usize,
    name_width: usize,
    /// Catch2 pads its rows with spaces, which an editor may have removed.
    is_padded: bool,
}

#[derive(Default)]
struct Benchmark<'a> {
    /// A long name wraps, before or beside the rows of numbers.
    name: Vec<&'a str>,
    /// The benchmark printed something after its name, so no more of the name follows.
    has_printed: bool,
    /// The length of its first row, once that has come.
    first_row: usize,
    started: bool,
    mean: Option<Time<'a>>,
}

type Time<'a> = (&'a str, Scale);

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let is_padded = text.lines().any(|line| line.ends_with(' ') && first_row(line.trim_end()).is_some());
    let mut console = Console { is_padded, ..Console::default() };
    found.start_run();
    text.lines().try_for_each(|line| console.line(line, found))?;
    found.cut_off |= console.awaits_summary;
    // At the end of a file, a benchmark without its mean was cut rather than failed.
    if console.benchmark.mean.is_some() { console.close(found, "") } else { Ok(()) }
}

impl<'a> Console<'a> {
    fn line(&mut self, padded: &'a str, found: &mut Findings) -> Result<()> {
        let line = padded.trim_end();
        let may_be_rule = self.place != Place::Table || line.len() == self.width;
        let is_rule = |line, of| may_be_rule && is_rule(line, of);
        if is_rule(line, '-') {
            self.width = line.len();
            self.close(found, "it was interrupted")?;
            self.last_block = std::mem::take(&mut self.between_rules);
            self.place = if self.place == Place::Header { Place::Table } else { Place::Title };
        } else if is_rule(line, '.') {
            (self.title, self.place) = (title(&self.last_block), Place::Outside);
            found.set_origin([source_file(&self.between_rules.concat())]);
        } else if is_header(line) {
            self.name_width = line.find(" samples ").map_or(0, |at| at + 1);
            (self.place, self.single_row, self.awaits_summary) = (Place::Header, line.ends_with("mean"), true);
        } else if is_rule(line, '=') || is_rule(line, '~') || line.starts_with("All tests passed") {
            self.close(found, "it was interrupted")?;
            (self.place, self.awaits_summary) = (Place::Outside, false);
            found.start_run();
        } else if line.ends_with(": FAILED:") {
            found.fail(&self.name(), "an assertion failed, or it was interrupted")?;
            (self.place, self.benchmark) = (Place::Outside, Benchmark::default());
        } else if self.place == Place::Table {
            self.row(padded, found)?;
        } else if self.place == Place::Title {
            push_wrapped(&mut self.between_rules, line);
        }
        Ok(())
    }

    fn row(&mut self, padded: &'a str, found: &mut Findings) -> Result<()> {
        let line = padded.trim_end();
        let cell = padded.get(..self.name_width).filter(|cell| cell.ends_with("  ") && !cell.starts_with(' '));
        let cell = cell.map(str::trim_end);
        let may_be_row = !self.is_padded || (padded.ends_with(' ') && line.contains("  "));
        if let Some((name, time)) = first_row(line).filter(|_| may_be_row) {
            if self.benchmark.started {
                self.close(found, "it was interrupted")?;
            }
            self.benchmark.extend_name(cell.filter(|cell| name.starts_with(cell)).unwrap_or(name));
            (self.benchmark.started, self.benchmark.first_row) = (true, line.len());
            self.benchmark.has_printed |= cell.is_some_and(|cell| cell.len() < name.len());
            if self.single_row {
                self.benchmark.mean = Some(time);
                self.close(found, "")?;
            }
        } else if let Some((name, time)) = row_of_times(line).filter(|_| self.benchmark.started && may_be_row) {
            // A name beside the times keeps them in their columns, and a print pushes them out.
            if !self.is_padded || line.len() <= self.benchmark.first_row {
                self.benchmark.extend_name(name);
            }
            // The row after the mean is the standard deviation, and the last.
            match self.benchmark.mean {
                None => self.benchmark.mean = Some(time),
                Some(_) => self.close(found, "")?,
            }
        } else if let Some(at) = line.find("Benchmark failed (") {
            self.benchmark.extend_name(line[..at].split("  ").next().unwrap_or_default().trim());
            self.benchmark.started = true;
            self.close(found, &line[at..])?;
        } else if !self.benchmark.started && !self.benchmark.has_printed {
            match cell {
                Some(cell) => {
                    self.benchmark.extend_name(cell);
                    self.benchmark.has_printed = line.len() > cell.len();
                }
                None if self.is_padded => {}
                None if line.is_empty() => self.benchmark.name.clear(),
                None => self.benchmark.extend_name(line.trim()),
            }
        }
        Ok(())
    }

    /// Adds the benchmark in hand, which failed with `reason` if it has no mean.
    fn close(&mut self, found: &mut Findings, reason: &str) -> Result<()> {
        let name = self.benchmark.started.then(|| self.name());
        let benchmark = std::mem::take(&mut self.benchmark);
        let Some(name) = name else { return Ok(()) };
        match benchmark.mean.and_then(|(number, scale)| Some((printed(number)?, number, scale))) {
            Some((mean, number, scale)) => {
                found.add(Metric { resolution: rounding(number, scale), ..reading(&name, "time", mean, scale) })
            }
            None => found.fail(&name, reason),
        }
    }

    fn name(&self) -> String {
        let own: Vec<&str> = self.benchmark.name.iter().copied().filter(|part| !part.is_empty()).collect();
        let parts = [self.title.clone(), own.join(" ")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
    }
}

impl<'a> Benchmark<'a> {
    fn extend_name(&mut self, part: &'a str) {
        if !self.has_printed {
            push_wrapped(&mut self.name, part);
        }
    }
}

/// The `a.cpp` of `/src/a.cpp:6` or `C:\src\a.cpp(6)`.
fn source_file(location: &str) -> &str {
    let file = location.rsplit(['/', '\\']).next().unwrap_or(location);
    file.split([':', '(']).next().unwrap_or(file)
}

/// No name wraps this often, so more lines are something else's output.
fn push_wrapped<'a>(lines: &mut Vec<&'a str>, line: &'a str) {
    if lines.len() < 64 {
        lines.push(line);
    }
}

/// Sections are indented by two spaces; any other line continues the one before.
fn title(lines: &[&str]) -> String {
    let mut title = String::new();
    for line in lines.iter().filter(|line| !line.is_empty()) {
        if !title.is_empty() {
            title.push(if line.len() - line.trim_start().len() == 2 { '/' } else { ' ' });
        }
        title.push_str(line.trim());
    }
    title
}

fn last_word(text: &str) -> (&str, &str) {
    text.rsplit_once(' ').map_or(("", text), |(start, word)| (start.trim_end(), word))
}

fn last_time(text: &str) -> Option<(&str, Time<'_>)> {
    let (rest, unit) = last_word(text);
    let (rest, number) = last_word(rest);
    let scale = known_scale(if unit == "m" { "min" } else { unit }).filter(|scale| scale.0 == Unit::Seconds)?;
    printed(number).map(|_| (rest, (number, scale)))
}

/// `NAME SAMPLES ITERATIONS TIME`, where the time is how long the benchmark is expected to take.
fn first_row(line: &str) -> Option<(&str, Time<'_>)> {
    let (rest, time) = last_time(line)?;
    let (rest, iterations) = last_word(rest);
    let (name, samples) = last_word(rest);
    (printed(iterations).is_some() && printed(samples).is_some()).then_some((name.trim(), time))
}

/// `NAME ESTIMATE LOW HIGH`.
fn row_of_times(line: &str) -> Option<(&str, Time<'_>)> {
    let (rest, _high) = last_time(line)?;
    let (rest, _low) = last_time(rest)?;
    last_time(rest).map(|(name, estimate)| (name.trim(), estimate))
}
