//! The options that a CMake project must be given for one of its programs to exist.

use std::collections::BTreeMap;

use super::project::{BenchmarkTarget, Project};
use crate::scaffold::shell_word;

/// What an `if` asks.
#[derive(Clone)]
pub struct Condition {
    /// Each word, and the value that helps the condition hold.
    terms: Vec<(String, bool)>,
    /// One term is enough.
    any: bool,
}

impl Condition {
    pub fn new(words: Vec<String>) -> Self {
        let any = words.iter().any(|word| word == "OR");
        // Whether each open bracket is negated.
        let (mut terms, mut negated, mut brackets) = (Vec::new(), false, vec![false]);
        for word in words {
            let here = negated != brackets.last().is_some_and(|outer| *outer);
            negated = word == "NOT";
            match word.as_str() {
                "(" => brackets.push(here),
                ")" => drop(brackets.pop()),
                "NOT" | "AND" | "OR" => {}
                _ => terms.push((word, !here)),
            }
        }
        Self { terms, any }
    }

    pub fn negated(&self) -> Self {
        Self { terms: self.terms.iter().map(|(word, wanted)| (word.clone(), !wanted)).collect(), any: !self.any }
    }

    fn settings<'a>(&'a self, project: &Project) -> Vec<(&'a str, bool)> {
        let names_benchmarks = |name: &str| name.to_lowercase().contains("bench");
        // A variable needs no declaration to be set from outside.
        let is_undeclared_switch = |name: &str, wanted: bool| {
            let is_verb = |word: &str| ["BUILD", "ENABLE", "WITH"].contains(&word);
            wanted && (name == "BUILD_TESTING" || names_benchmarks(name) && name.split('_').any(is_verb))
        };
        let mut settings: Vec<_> = self.terms.iter().map(|(name, wanted)| (name.as_str(), *wanted)).collect();
        settings.retain(|&(name, wanted)| project.options.contains_key(name) || is_undeclared_switch(name, wanted));
        if self.any {
            settings.sort_by_key(|(name, _)| !names_benchmarks(name));
            settings.truncate(1);
        }
        settings
    }
}

/// Those that differ from their defaults, each as ` -DNAME=ON` for a shell.
pub fn needed(project: &Project, program: &BenchmarkTarget) -> String {
    let mut settings: BTreeMap<&str, bool> = program.conditions.iter().flat_map(|it| it.settings(project)).collect();
    let is_default = |name: &str, value: bool| project.options.get(name) == Some(&value);
    for conditions in &project.missing_folders {
        let path: Vec<_> = conditions.iter().flat_map(|condition| condition.settings(project)).collect();
        let is_taken = path.iter().all(|&(name, on)| settings.get(name).map_or(is_default(name, on), |set| *set == on));
        let to_flip = path.into_iter().rfind(|(name, _)| is_taken && !settings.contains_key(name));
        settings.extend(to_flip.map(|(name, value)| (name, !value)));
    }
    let changed = settings.into_iter().filter(|&(name, value)| !is_default(name, value));
    changed.map(|(name, value)| format!(" -D{}={}", shell_word(name), if value { "ON" } else { "OFF" })).collect()
}

pub fn is_on(value: &str) -> bool {
    ["ON", "TRUE", "YES", "Y", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
}
