//! From a `cargo bench` command to the executables that it would run.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::SuiteBuilder;
use super::program::Program;
use super::relink::Recipe;
use crate::results::Failure;
use crate::system::files::OWN_FOLDER;

/// Any other word of cargo's that is no option is a filter for the harness.
const OPTIONS_WITH_A_VALUE: &str = "-p --package --exclude --bin --example --test --bench -F --features --target \
    --target-dir --profile --manifest-path --lockfile-path -j --jobs --color --config -Z -C";
const LIBRARY_PATH: &str = if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

pub struct Harness {
    pub name: &'static str,
    /// Text that only its executables hold. Cargo builds others too, which must not be run: one with
    /// a `main` of its own would take a request for a list as a request to start.
    pub trace: &'static str,
}

/// `command` may also be an executable, which is taken on trust.
pub fn programs(builder: &mut SuiteBuilder, command: &[String], harness: &Harness) -> Result<Vec<Program>, Failure> {
    let mut programs = match command.first().map(Path::new).and_then(Path::file_name) {
        Some(name) if name == "cargo" => build(builder, command, harness)?,
        _ => vec![builder.program(command.first().map_or("", String::as_str), command.to_vec())],
    };
    for program in &mut programs {
        program.arguments.retain(|word| word != "--bench");
        program.job.args.push("--bench".into());
    }
    builder.preload_stopwatch(&mut programs)?;
    Ok(programs)
}

fn build(builder: &mut SuiteBuilder, command: &[String], harness: &Harness) -> Result<Vec<Program>, Failure> {
    let (mut build, arguments) = split(command)?;
    build.extend(["--no-run", "--message-format=json-render-diagnostics"].map(String::from));
    let printed = builder.build("`cargo bench --no-run`", build.clone())?;
    let messages: Vec<Value> = printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let mut artifacts: Vec<(&str, &str, &str)> = messages.iter().filter_map(artifact).collect();
    artifacts.retain(|(_, _, executable)| holds(executable, harness.trace));
    artifacts.sort();
    if artifacts.is_empty() {
        return Err(Failure::new(format!(
            "`cargo bench` built no {} benchmarks; check `suite`, and the command's packages and features",
            harness.name
        )));
    }
    let program = |(manifest, target, executable): (&str, &str, &str)| {
        let words = [executable.to_owned()].into_iter().chain(arguments.iter().cloned());
        let mut program = builder.program(&target.replace('-', "_"), words.collect());
        program.recipe = Some(Recipe::Cargo {
            build: builder.build_job(build.clone()),
            target: (manifest.into(), target.into()),
            wrapper: builder.target.built.stands_for.join(OWN_FOLDER).join("rustc-with-symbols"),
        });
        let [manifest, file] = [manifest, executable].map(|path| builder.as_measured(path));
        let (job, package) = (&mut program.job, manifest.parent().unwrap_or(&manifest));
        job.env.extend(["PWD", "CARGO_MANIFEST_DIR"].map(|name| (name.into(), package.into())));
        job.env.push(("CARGO_MANIFEST_PATH".into(), manifest.clone().into()));
        job.prepend(LIBRARY_PATH, libraries(&messages, executable).map(|folder| builder.as_measured(folder)));
        (job.program, job.cwd) = (file.into(), package.into());
        program
    };
    Ok(artifacts.into_iter().map(program).collect())
}

/// Cargo's own words, and those that it would hand to the harness.
fn split(command: &[String]) -> Result<(Vec<String>, Vec<String>), Failure> {
    let (mut own, mut free, mut words) = (command[..1].to_vec(), Vec::new(), command[1..].iter().cloned());
    while let Some(word) = words.next().filter(|word| word != "--") {
        let value = OPTIONS_WITH_A_VALUE.split(' ').any(|option| option == word).then(|| words.next()).flatten();
        let is_free = !word.starts_with(['-', '+']);
        if !is_free || free.is_empty() {
            own.extend([word.clone()].into_iter().chain(value));
        }
        free.extend(is_free.then_some(word));
    }
    match free.split_first() {
        Some((subcommand, filter)) if subcommand == "bench" => Ok((own, filter.iter().cloned().chain(words).collect())),
        _ => Err(Failure::new("its command must be `cargo bench` with any options, or the path of an executable")),
    }
}

/// The manifest, the target and the file of an executable that `cargo bench` runs.
pub fn artifact(message: &Value) -> Option<(&str, &str, &str)> {
    let target = message["target"]["name"].as_str().filter(|_| message["profile"]["test"] == true)?;
    Some((message["manifest_path"].as_str()?, target, message["executable"].as_str()?))
}

fn holds(file: &str, text: &str) -> bool {
    let pattern = regex::bytes::Regex::new(&regex::escape(text));
    pattern.is_ok_and(|pattern| fs::read(file).is_ok_and(|bytes| pattern.is_match(&bytes)))
}

/// Where cargo has the loader look: the build's own folders, and those in them that build scripts name.
fn libraries<'a>(messages: &'a [Value], executable: &'a str) -> impl Iterator<Item = &'a str> {
    let own: Vec<&str> = Path::new(executable).ancestors().skip(1).take(2).filter_map(Path::to_str).collect();
    let profile = PathBuf::from(own.last().unwrap_or(&executable));
    let named = messages.iter().filter_map(|message| message["linked_paths"].as_array()).flatten();
    let named = named.filter_map(Value::as_str).map(|path| path.split_once('=').map_or(path, |(_, path)| path));
    named.filter(move |path| Path::new(path).starts_with(&profile)).chain(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_goes_to_the_harness_on_either_side_of_the_dashes() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let split = split(&words("cargo +nightly --color never bench -p a --bench b parse --locked -- --exact"));
        let cargo = words("cargo +nightly --color never bench -p a --bench b --locked");
        assert_eq!(split, Ok((cargo, words("parse --exact"))));
        assert!(super::split(&words("cargo test --bench bench")).unwrap_err().reason.contains("must be `cargo bench`"));
    }
}
