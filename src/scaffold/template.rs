//! Just enough templating for files that are full of `${{ }}`: `@name@` is a value, and lines of
//! `#if name`, `#else` and `#end`, which do not nest, choose between lines.

use std::sync::LazyLock;

use regex::{Captures, Regex};

#[derive(Default)]
pub struct Template {
    conditions: Vec<&'static str>,
    values: Vec<(&'static str, String)>,
}

impl Template {
    pub fn when(mut self, condition: &'static str, holds: bool) -> Self {
        self.conditions.extend(holds.then_some(condition));
        self
    }

    pub fn value(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.values.push((name, value.into()));
        self
    }

    /// A value that is a template itself, over what has been set so far.
    pub fn part(self, name: &'static str, text: &str) -> Self {
        let rendered = self.render(text);
        self.value(name, rendered.trim_end())
    }

    pub fn render(&self, text: &str) -> String {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new("@([a-z_]+)@").expect("a valid pattern"));
        let value = |found: &Captures| {
            let known = self.values.iter().find(|(name, _)| *name == &found[1]);
            known.expect("a value for each placeholder of our own templates").1.clone()
        };
        let (mut rendered, mut keeping) = (String::new(), true);
        for line in text.lines() {
            match (line.strip_prefix("#if "), line) {
                (Some(condition), _) => keeping = self.conditions.contains(&condition),
                (_, "#else") => keeping = !keeping,
                (_, "#end") => keeping = true,
                _ if keeping => rendered.extend([&*PLACEHOLDER.replace_all(line, value), "\n"]),
                _ => {}
            }
        }
        rendered
    }
}
