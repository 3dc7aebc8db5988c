//! Where a function is defined, and whether the change edits it. It goes by names and indentation, so that it
//! serves any language, and programs without debug information too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::names;
use crate::input::pattern;
use crate::input::text::{self, CONFIG_LIMIT};
use crate::sample::{Both, Side};
use crate::system::files;

/// What may stand before a function's name where it is defined: types, a receiver or a keyword.
static BEFORE_A_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(\s*(func \(.*\)|pub\(.*\))?[\w\s*&:<>,"\[\]]*[\s*&:])?$"#));
const STATEMENTS: [&str; 10] = ["if", "else", "for", "while", "return", "switch", "match", "case", "await", "assert"];
const KEYWORDS: [&str; 8] = ["func", "pub", "impl", "template", "import", "var", "const", "type"];
const CODE: [&str; 14] = ["pyx", "c", "cc", "cpp", "cxx", "cu", "cuh", "h", "hpp", "hh", "rs", "go", "py", "zig"];
const SCRIPTS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];

pub struct Sources<'a> {
    pub roots: Both<&'a Path>,
    /// From the root.
    pub changed: &'a BTreeSet<PathBuf>,
}

pub struct Definition {
    pub place: String,
    pub is_edited: bool,
}

impl Sources<'_> {
    pub fn has_compiled_change(&self) -> bool {
        self.changed.iter().any(|file| is_compiled(file))
    }

    /// `seen` is a line that the head was seen to run in it. `None` for a function that is not the project's.
    pub fn find(&self, function: &str, seen: Option<&(PathBuf, u32)>) -> Option<Definition> {
        let Some((file, line)) = seen else {
            let is_code = |file: &&PathBuf| file.extension().is_some_and(|it| CODE.iter().any(|kind| it == *kind));
            let code = self.changed.iter().filter(is_code);
            return code.filter_map(|file| self.find_in(function, file, None)).max_by_key(|found| found.is_edited);
        };
        let real = self.roots.head.join(file).canonicalize().ok()?;
        let file = real.strip_prefix(self.roots.head).ok()?;
        let is_own = self.changed.contains(file) || !file.iter().any(|part| files::is_foreign(&part.to_string_lossy()));
        let as_seen = || Definition { place: format!("{}:{line}", file.display()), is_edited: false };
        is_own.then(|| self.find_in(function, file, Some(*line as usize)).unwrap_or_else(as_seen))
    }

    /// `FILE:LINE` from a side's root, and that line's text.
    pub fn line(&self, side: Side, (file, line): &(PathBuf, u32)) -> Option<(String, String)> {
        let real = self.roots[side].join(file).canonicalize().ok()?;
        let place = format!("{}:{line}", real.strip_prefix(self.roots[side]).ok()?.display());
        let text = text::read(&real, CONFIG_LIMIT).ok()?;
        Some((place, text.lines().nth((*line as usize).checked_sub(1)?)?.trim().into()))
    }

    /// Those in C, C++, Rust and Go, each with whether a benchmark may run it. `run` are the symbols of the functions
    /// whose machine code differs and was run. An edit can be inlined in any of those.
    pub fn edited_in_compiled_code(&self, run: &BTreeSet<String>) -> Vec<(String, bool)> {
        static CALLED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\s*[(<\[]"));
        let mut edited = Vec::new();
        for file in self.changed.iter().filter(|file| is_compiled(file)) {
            let Both { base, head } =
                self.roots.map(|root| text::read(&root.join(file), CONFIG_LIMIT).unwrap_or_default());
            let unindented = head.lines().filter(|line| !line.starts_with("\t\t") && !line.starts_with("     "));
            let names = unindented.flat_map(|line| CALLED.captures_iter(line).map(|found| found.extract::<1>().1[0]));
            for name in BTreeSet::from_iter(names)
                .into_iter()
                .filter(|name| !KEYWORDS.contains(name) && !STATEMENTS.contains(name))
            {
                let before = definitions(&base, name);
                let is_edited = |(_, body): &(usize, String)| before.iter().all(|(_, old)| old != body);
                edited.extend(
                    definitions(&head, name)
                        .into_iter()
                        .filter(is_edited)
                        .map(|(_, body)| (name.to_owned(), file, body)),
                );
            }
        }
        let run: Vec<String> = run.iter().map(|symbol| names::last_part(&names::of(symbol)).into()).collect();
        let may_hold = |function: &String, name: &String| {
            let mut bodies = edited.iter().filter(|(edited, ..)| edited == function).peekable();
            bodies.peek().is_none() || bodies.any(|(.., body)| body.contains(name))
        };
        let entry = |(name, file, _): &(String, &PathBuf, String)| {
            (format!("{name} ({})", file.display()), run.iter().any(|function| may_hold(function, name)))
        };
        edited.iter().map(entry).collect()
    }

    fn find_in(&self, function: &str, file: &Path, near: Option<usize>) -> Option<Definition> {
        let texts = self.roots.map(|root| text::read(&root.join(file), CONFIG_LIMIT).unwrap_or_default());
        // JavaScript has too many ways to define a function, but V8 says on which line it did.
        let is_script = file.extension().is_some_and(|it| SCRIPTS.iter().any(|kind| it == *kind));
        let first_line = near.filter(|_| is_script).and_then(|line| texts.head.lines().nth(line.checked_sub(1)?));
        let Both { base, head } = texts.map(|text| match first_line {
            Some(first) => bodies(text, |line| line.trim() == first.trim()),
            None => definitions(text, names::last_part(function)),
        });
        let is_edited = |body: &String| self.changed.contains(file) && base.iter().all(|(_, old)| old != body);
        // Python gives the line of a decorator, which comes first.
        let (line, body) = match near {
            Some(near) => head.iter().rfind(|(line, _)| *line <= near).or(head.first()),
            None => head.iter().max_by_key(|(_, body)| is_edited(body)),
        }?;
        Some(Definition { place: format!("{}:{line}", file.display()), is_edited: is_edited(body) })
    }
}

fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|it| it != "py" && CODE.iter().any(|kind| it == *kind))
}

/// The line of each definition of `name`, and its text without comments.
fn definitions(text: &str, name: &str) -> Vec<(usize, String)> {
    bodies(text, |line| {
        let is_here = |(at, _): (usize, &str)| {
            let (before, after) = (&line[..at], &line[at + name.len()..]);
            let is_call =
                before.split_whitespace().any(|word| STATEMENTS.contains(&word)) || (at > 0 && at == indent(line));
            after.trim_start().starts_with(['(', '<', '[']) && BEFORE_A_NAME.is_match(before) && !is_call
        };
        !line.ends_with(';') && line.match_indices(name).any(is_here)
    })
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn bodies(text: &str, defines: impl Fn(&str) -> bool) -> Vec<(usize, String)> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let body = |first: usize| {
        let is_inside = |line: &&&str| {
            let goes_on = line.trim_start().starts_with([')', '{', '#']) || line.trim_start().starts_with("where");
            line.is_empty() || indent(line) > indent(lines[first]) || goes_on
        };
        let inside = lines[first + 1..].iter().take_while(is_inside).map(|line| line.trim());
        let code = inside.filter(|line| !line.starts_with("//") && !line.starts_with("# "));
        [lines[first].trim()].into_iter().chain(code).collect()
    };
    (0..lines.len()).filter(|&at| defines(lines[at])).map(|at| (at + 1, body(at))).collect()
}

#[cfg(test)]
mod tests {
    use super::definitions;

    #[test]
    fn definitions_are_told_from_calls_and_declarations() {
        for (text, line) in [
            (
                "int scan(int);\nint main() {\n  if (scan(1)) {\n    return scan(\n  }\n}\nstatic int *scan(int n)\n{\n  work();\n}",
                7,
            ),
            (
                "impl P {\n    fn other() {\n        scan(\n    }\n    pub(crate) fn scan<T>(\n        n: T,\n    ) {\n        work();\n    }\n}",
                5,
            ),
            ("func (p *P) scan(n int) {\n\twork();\n}\nvar x = scan(1)", 1),
            (
                "class P:\n    def scan(self):\n        # Only a comment.\n\n        work();\n    def other(self):\n        self.scan()",
                2,
            ),
        ] {
            let found = definitions(text, "scan");
            assert!(found.len() == 1 && found[0].0 == line && found[0].1.ends_with("work();"), "{found:?}");
        }
    }
}
