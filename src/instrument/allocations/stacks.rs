//! Sampled allocations as a profile. A sample is `=WEIGHT`, then `@ADDRESS FILE` for each native call, and then
//! whatever Python's `faulthandler` prints. Both list the innermost call first.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::input::pattern;
use crate::instrument::profile::{Profile, Symbols, interpreter};

static PYTHON_FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^  File "(.*)", line (\d+) in (.*)$"#));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})"));

pub fn read(texts: &[String], root: &Path, is_worker: bool, is_exact: bool) -> Profile {
    let (mut profile, mut symbols, mut samples) = (Profile::default(), Symbols::default(), 0.0);
    for sample in texts.iter().flat_map(|text| text.trim_start_matches('=').split("\n=")) {
        let Some(weight) = sample.lines().next().and_then(|weight| weight.parse().ok()) else { continue };
        let python: Vec<_> = sample.lines().rev().filter_map(python_frame).collect();
        let native = sample.lines().rev().filter_map(|line| line.strip_prefix('@')?.split_once(' '));
        // Under Python code, only the project's own modules are of interest, and what they call.
        let is_outside = |(_, file): &(&str, &str)| !Path::new(file).starts_with(root) || !file.ends_with(".so");
        let native: Vec<_> = native.filter(|(_, file)| !file.ends_with(super::LIBRARY_NAME)).collect();
        let first = if python.is_empty() { 0 } else { native.iter().take_while(|it| is_outside(it)).count() };
        let native = native[first..]
            .iter()
            .flat_map(|(address, file)| symbols.at_address(file, u64::from_str_radix(address, 16).unwrap_or(0), ""));
        profile.add(interpreter::frames(python, is_worker).unwrap_or_default().into_iter().chain(native), weight);
        samples += 1.0;
    }
    Profile { samples: (!is_exact).then_some(samples), ..profile }
}

fn python_frame(line: &str) -> Option<interpreter::Call> {
    let [file, line, function] = PYTHON_FRAME.captures(line)?.extract().1;
    let letter =
        |found: &Captures| String::from_iter(u32::from_str_radix(&found[1][1..], 16).ok().and_then(char::from_u32));
    let [function, file] = [function, file].map(|text| ESCAPE.replace_all(text, letter).into_owned());
    Some((function, file.into(), line.parse().ok()?))
}
