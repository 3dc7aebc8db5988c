//! Where a job spends its time, by call stack, and which function two sides differ in.

pub mod callgrind;
mod compare;
mod names;
pub mod perf;
pub mod python;
mod sources;
mod symbols;

use std::collections::HashMap;
use std::path::PathBuf;

pub use compare::Comparison;
pub use sources::Sources;

#[derive(Default)]
pub struct Profile {
    /// Functions, the outermost first and inlined ones included, and the weight of what ran there.
    pub stacks: HashMap<Vec<String>, f64>,
    /// A line of each function that has debug information.
    pub places: HashMap<String, (PathBuf, u32)>,
    /// How many there were, or `None` where the weights are exact counts of instructions.
    pub samples: Option<f64>,
}

/// A function, and a line in it.
#[derive(Clone)]
struct Frame {
    function: String,
    place: Option<(PathBuf, u32)>,
}

impl Profile {
    pub fn total(&self) -> f64 {
        self.stacks.values().sum()
    }

    fn add(&mut self, frames: impl IntoIterator<Item = Frame>, weight: f64) {
        let mut stack = Vec::new();
        for Frame { function, place } in frames {
            if let Some(place) = place.filter(|_| !self.places.contains_key(&function)) {
                self.places.insert(function.clone(), place);
            }
            stack.push(function);
        }
        stack.dedup();
        *self.stacks.entry(stack).or_default() += weight;
    }
}
