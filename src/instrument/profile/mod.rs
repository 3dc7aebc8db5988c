//! Where a job spends its time, by call stack, and which function two sides differ in.

pub mod callgrind;
mod compare;
pub mod interpreter;
mod names;
pub mod perf;
mod sources;
mod symbols;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

pub use compare::Comparison;
pub use sources::Sources;
pub use symbols::Symbols;

#[derive(Default)]
pub struct Profile {
    /// Functions, the outermost first and inlined ones included, and the weight of what ran there.
    pub stacks: HashMap<Vec<String>, f64>,
    /// The lines that were seen of each function that has debug information, with their weights.
    pub lines: HashMap<String, BTreeMap<(PathBuf, u32), f64>>,
    /// How many there were, or `None` where the weights are exact counts.
    pub samples: Option<f64>,
    /// Of a profile of extensions: they were built without debug information.
    pub is_stripped: bool,
}

/// A function, and a line in it.
#[derive(Clone)]
pub struct Frame {
    function: String,
    place: Option<(PathBuf, u32)>,
}

impl Profile {
    pub fn total(&self) -> f64 {
        self.stacks.values().sum()
    }

    /// The heaviest.
    fn line_of(&self, function: &str) -> Option<&(PathBuf, u32)> {
        self.lines.get(function)?.iter().max_by(|one, other| one.1.total_cmp(other.1)).map(|(line, _)| line)
    }

    pub fn add(&mut self, frames: impl IntoIterator<Item = Frame>, weight: f64) {
        let mut stack = Vec::new();
        for Frame { function, place } in frames {
            if let Some(place) = place {
                *self.lines.entry(function.clone()).or_default().entry(place).or_default() += weight;
            }
            stack.push(function);
        }
        stack.dedup();
        *self.stacks.entry(stack).or_default() += weight;
    }
}
