//! Which benchmarks a Go test binary has. Only by running a function does Go learn of those in it.

use std::collections::HashSet;
use std::thread;

use regex::Regex;

use super::benchmark::Seen;
use super::program::{Call, Caller, Program, literal};
use crate::results::Failure;

pub struct Listing {
    /// Such as `BenchmarkParse/long`.
    pub names: Vec<(String, Seen)>,
    /// Each is run with each of these values of GOMAXPROCS.
    pub processors: Vec<u32>,
}

/// What the user gave for one of Go's own flags.
pub fn option<'a>(program: &'a Program, name: &str) -> Option<&'a str> {
    program.arguments.iter().rev().find_map(|word| word.strip_prefix("-test.")?.strip_prefix(name)?.strip_prefix('='))
}

/// Of two flags with one name the later wins, but none is read after a word that is no flag.
pub fn call<S: Into<String>>(program: &Program, flags: impl IntoIterator<Item = S>) -> Call {
    let (known, others): (Vec<_>, Vec<_>) = program.arguments.iter().partition(|word| word.starts_with("-test."));
    Call::of(known).and(["-test.run=^$"]).and(flags).and(others)
}

pub fn exactly(name: &str) -> String {
    name.split('/').map(|part| format!("^{}$", literal(part))).collect::<Vec<_>>().join("/")
}

pub fn list(caller: &mut Caller) -> Result<Listing, Failure> {
    let functions = caller.list_by_running(call(caller.program, ["-test.list=^Benchmark"]))??.stdout;
    let (mut names, mut default) = (Vec::new(), None);
    let wanted = option(caller.program, "bench").unwrap_or(".");
    for function in functions.lines().filter(|line| line.starts_with("Benchmark") && !line.contains(' ')) {
        if let Some(pattern) = narrowed(wanted, function)? {
            names.extend(expand(caller, function, &pattern, &mut default)?);
        }
    }
    let processors = match option(caller.program, "cpu").filter(|list| !list.is_empty()) {
        Some(list) => list.split(',').filter_map(|count| count.trim().parse().ok()).collect(),
        None => vec![default.unwrap_or_else(|| thread::available_parallelism().map_or(1, |count| count.get() as u32))],
    };
    Ok(Listing { names, processors })
}

/// Runs each benchmark of `function` once. One that ends the process is kept, to be broken by name,
/// and is skipped in the next, which finds those after it.
fn expand(
    caller: &mut Caller,
    function: &str,
    pattern: &str,
    processors: &mut Option<u32>,
) -> Result<Vec<(String, Seen)>, Failure> {
    let (mut skipping, mut announced, mut seen) = (Vec::new(), HashSet::new(), Seen::Working);
    let (mut names, mut skipped) =
        (Vec::<String>::new(), Vec::from_iter(option(caller.program, "skip").map(String::from)));
    loop {
        let skip = (!skipped.is_empty()).then(|| format!("-test.skip={}", skipped.join("|")));
        let flags = [format!("-test.bench={pattern}"), "-test.benchtime=1x".into(), "-test.v".into()];
        let has_failed = caller.list_by_running(call(caller.program, flags.into_iter().chain(skip)))?.is_err();
        seen = if has_failed { Seen::Nothing } else { seen };
        let printed = caller.program.output(String::new()).stdout;
        let has_died = has_failed && !printed.lines().any(|line| line == "FAIL");
        let (known, mut running) = (names.len(), "");
        for line in printed.lines() {
            let from_name = line.find(function).map_or("", |start| &line[start..]);
            let name = from_name.split_whitespace().next().unwrap_or_default();
            if line.trim_start().starts_with("--- SKIP: ") {
                skipping.push(name.to_owned());
            } else if line.starts_with("---") || line.starts_with(' ') {
                continue;
            } else if name == from_name && (name == function || name.starts_with(&format!("{function}/"))) {
                running = name;
                names.extend(announced.insert(name.to_owned()).then(|| name.to_owned()));
            } else if let Some(suffix) = name.strip_prefix(running).filter(|_| from_name.ends_with("/op")) {
                *processors = suffix.strip_prefix('-').map_or(Some(1), |count| count.parse().ok()).or(*processors);
            }
        }
        if !has_died || names.len() == known || running == function {
            // Go announces a parent too, but times only those that have no children.
            let parents = names.iter().flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]));
            let untimed: HashSet<&str> = parents.chain(skipping.iter().map(String::as_str)).collect();
            let unannounced = (has_failed && names.is_empty()).then(|| function.to_owned());
            let timed = names.iter().filter(|name| !untimed.contains(name.as_str())).cloned();
            let timed: Vec<_> = timed.chain(unannounced).map(|name| (name, seen)).collect();
            return Ok(timed.into_iter().chain(skipping.into_iter().map(|name| (name, Seen::Skipping))).collect());
        }
        skipped.push(exactly(running));
    }
}

/// The part of the user's `-bench` that concerns `function`, if any does.
fn narrowed(wanted: &str, function: &str) -> Result<Option<String>, Failure> {
    let mut kept = Vec::new();
    for alternative in split(wanted, '|') {
        let mut levels = split(alternative, '/');
        let first = Regex::new(levels[0]).map_err(|error| Failure::new(format!("got a bad `-bench`: {error}")))?;
        if first.is_match(function) {
            let exact = exactly(function);
            levels[0] = &exact;
            kept.push(levels.join("/"));
        }
    }
    Ok((!kept.is_empty()).then(|| kept.join("|")))
}

/// As Go splits a pattern: not within brackets, nor after a backslash.
fn split(pattern: &str, separator: char) -> Vec<&str> {
    let (mut classes, mut groups, mut is_escaped) = (0, 0, false);
    let separates = |letter| {
        match letter {
            _ if std::mem::take(&mut is_escaped) => return false,
            '\\' => is_escaped = true,
            '[' => classes += 1,
            ']' => classes = 0.max(classes - 1),
            '(' if classes == 0 => groups += 1,
            ')' if classes == 0 => groups -= 1,
            _ => {}
        }
        letter == separator && classes == 0 && groups == 0
    };
    pattern.split(separates).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_pattern_is_narrowed_to_one_function() {
        let narrowed = |wanted| narrowed(wanted, "BenchmarkParse").unwrap();
        assert_eq!(narrowed("."), Some("^BenchmarkParse$".into()));
        assert_eq!(narrowed("New/a|(Parse|Print)/[|/]b/c"), Some("^BenchmarkParse$/[|/]b/c".into()));
        assert_eq!(narrowed("New/Parse"), None);
    }
}
