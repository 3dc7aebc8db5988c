//! Divan's tables, in which a name is a path through a tree.

use anyhow::{Result, ensure};

use super::{Harness, Reader, cargo};
use crate::formats::findings::{Findings, reading};
use crate::formats::number::{known_scale, measure_of, printed, scale};
use crate::results::{Metric, Unit};

pub const HARNESS: Harness = Harness {
    advice: "give it the table that `cargo bench` prints, with its header line",
    reader: Reader::Text { recognises, read: |text, found| cargo::read(text, found, read) },
};

const DEEPEST: usize = 64;

fn recognises(text: &str) -> bool {
    text.lines().any(|line| root(line).is_some())
}

/// The first cell, which holds the tree, a name and the fastest time; and the median. `│` also draws
/// the tree, so cells are counted from the right.
fn cells(line: &str) -> Option<(&str, &str)> {
    // The tree's lines must not stand in for the cells that a cut row has lost.
    let row = line.trim_start_matches(['│', ' ']);
    let cells: Vec<&str> = row.rsplitn(6, '│').collect();
    let [_iterations, _samples, _mean, median, _slowest, first] = cells[..] else { return None };
    Some((line[..line.len() - row.len() + first.len()].trim_end(), median.trim()))
}

fn root(line: &str) -> Option<&str> {
    let (first, _) = cells(line).filter(|(_, median)| *median == "median")?;
    Some(first.strip_suffix("fastest")?.trim())
}

#[derive(Default)]
struct Table<'a> {
    /// From the root to the latest node, each with whether more siblings follow it.
    path: Vec<(&'a str, bool)>,
    /// The latest node has had its time, or was ignored.
    settled: bool,
    /// The allocation heading that the next rows belong to.
    section: Option<&'a str>,
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let mut table = Table::default();
    let mut binaries = cargo::Binaries::default();
    for line in text.lines() {
        if binaries.starts(line, found) {
            continue;
        }
        if let Some(root) = root(line) {
            found.cut_off |= table.is_unfinished();
            table = Table { path: vec![(root, false)], ..Table::default() };
        } else if !table.path.is_empty() {
            table.line(line, found)?;
        }
    }
    found.cut_off |= table.is_unfinished();
    Ok(())
}

/// A node's depth from 1, whether siblings follow it, and the text after its branch.
fn node(text: &str) -> Option<(usize, bool, &str)> {
    let branch = text.trim_start_matches(['│', ' ']);
    let label = branch.strip_prefix(['├', '╰'])?.strip_prefix("─ ")?;
    Some((text[..text.len() - branch.len()].chars().count() / 3 + 1, branch.starts_with('├'), label))
}

fn without_last_word(text: &str) -> &str {
    text.trim_end().rsplit_once(' ').map_or("", |(start, _)| start.trim_end())
}

impl<'a> Table<'a> {
    fn line(&mut self, line: &'a str, found: &mut Findings) -> Result<()> {
        let row = cells(line);
        let (first, median) = row.unwrap_or((line, ""));
        if let Some((depth, has_siblings, label)) = node(first) {
            ensure!(depth <= DEEPEST, "its tree is nested more than {DEEPEST} deep");
            let name = match (row, median) {
                // The benchmark printed something, or panicked, after its padded name.
                (None, _) => label.split("  ").next().unwrap_or(label),
                (_, "") => label.trim_end_matches("(ignored)").trim_end(),
                _ => without_last_word(without_last_word(label)),
            };
            if depth < self.path.len() && !self.settled {
                found.fail(&self.name(), "it has no time")?;
            }
            self.path.truncate(depth);
            self.path.push((name, has_siblings));
            (self.settled, self.section) = (label.ends_with("(ignored)"), None);
        } else if row.is_some() && median.is_empty() {
            self.section = first.trim_start_matches(['│', ' ']).strip_suffix(':').or(self.section);
        }
        if let Some(panic) = cargo::panic(line).filter(|_| !self.settled) {
            found.fail(&self.name(), panic)?;
            self.path.clear();
        }
        self.median(median, found)
    }

    fn median(&mut self, cell: &str, found: &mut Findings) -> Result<()> {
        let (number, unit) = cell.split_once(' ').unwrap_or((cell, ""));
        let Some(value) = printed(number) else { return Ok(()) };
        let (measure, gated) = match (self.section, known_scale(unit).map(|scale| scale.0)) {
            (_, Some(Unit::Seconds)) if !self.settled => ("time".to_owned(), true),
            _ if !self.settled => return Ok(()),
            (Some(section), Some(Unit::Bytes)) => (format!("{section}_bytes").replace(' ', "_"), section == "alloc"),
            (Some(section), None) => (format!("{section}_count").replace(' ', "_"), section == "alloc"),
            (None, Some(Unit::PerSecond)) if unit.ends_with("char/s") => ("chars_per_second".to_owned(), false),
            (None, Some(Unit::PerSecond)) if unit.ends_with("Hz") => ("cycles_per_second".to_owned(), false),
            (None, Some(Unit::PerSecond | Unit::BytesPerSecond)) => (measure_of(unit).to_owned(), false),
            _ => return Ok(()),
        };
        self.settled = true;
        found.add(Metric { gated, ..reading(&self.name(), &measure, value, scale(unit)) })
    }

    fn name(&self) -> String {
        self.path.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("/")
    }

    fn is_unfinished(&self) -> bool {
        !self.path.is_empty() && (!self.settled || self.path.iter().any(|(_, has_siblings)| *has_siblings))
    }
}
