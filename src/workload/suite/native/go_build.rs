//! From a `go test` command to the test binaries that it would run.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::program::Program;
use super::relink::Recipe;
use super::{SuiteBuilder, go_packages, stopwatch};
use crate::input::pattern;
use crate::process::CAN_SHARE_A_CORE;
use crate::results::Failure;
use crate::workload::LeftOut;

const BUILD_FLAGS: &str = "a asan buildvcs cover linkshared modcacherw msan race trimpath work x";
const BUILD_OPTIONS: &str = "C asmflags buildmode compiler covermode coverpkg gccgoflags gcflags installsuffix \
    ldflags mod modfile overlay p pgo pkgdir tags toolexec";
/// Those that `go test` hands to the binary, as `-test.NAME`.
const KEPT_FLAGS: &str = "benchmem short";
const KEPT_OPTIONS: &str = "bench cpu skip";
/// How long to run and what to write is for the driver to say.
const DROPPED_FLAGS: &str = "failfast fullpath json v";
const DROPPED_OPTIONS: &str = "benchtime blockprofile count coverprofile cpuprofile memprofile mutexprofile o \
    outputdir parallel run shuffle timeout trace vet";

#[derive(Debug, Default, PartialEq)]
struct Command {
    build: Vec<String>,
    packages: Vec<String>,
    /// For the test binary, with each of Go's own as one word.
    arguments: Vec<String>,
}

pub fn programs(builder: &mut SuiteBuilder, command: &[String]) -> Result<Vec<Program>, Failure> {
    let (go, command) = match command {
        [go, test, rest @ ..] if test == "test" => (go, Command::read(rest)),
        _ => return Err(Failure::new("its command must be `go test` with any flags and packages")),
    };
    let words = |subcommand: &str, rest: &[&str]| -> Vec<String> {
        let flags = command.build.iter().map(String::as_str);
        [go, subcommand].into_iter().chain(flags).chain(rest.iter().copied()).map(String::from).collect()
    };
    let packages = go_packages::with_benchmarks(builder, words("list", &[]), &command.packages)?;
    let mut overlay = None;
    if CAN_SHARE_A_CORE && !command.build.iter().any(|flag| flag.starts_with("-overlay")) {
        let root = builder.build("`go list`", words("list", &["-f", "{{.Root}}", "testing"]))?;
        overlay = stopwatch::go_overlay(Path::new(root.trim()), &builder.folder)?;
    }
    // The environment's, or else what `go env -w` has set.
    let defaults = builder.build("`go env`", [go, "env", "GOFLAGS"].map(String::from).into())?;
    let flags = fields(&defaults).chain(command.build.iter().map(String::as_str));
    let link_flags: Vec<String> =
        flags.filter_map(|flag| flag.trim_start_matches('-').strip_prefix("ldflags=")).map(String::from).collect();
    let mut programs = Vec::new();
    for package in &packages {
        let name = &*package.import_path;
        let file = builder.folder.join(format!("{}.test", programs.len())).to_string_lossy().into_owned();
        // Files that are named one by one make a package that no path imports.
        let sources = if name == "command-line-arguments" { command.packages.clone() } else { vec![name.into()] };
        let mut compile = |extra: &[&str]| {
            let words = [words("test", &[&["-c", "-vet=off", "-o", &file], extra].concat()), sources.clone()].concat();
            builder.build(&format!("`go test -c {name}`"), words.clone()).map(|_| builder.build_job(words))
        };
        // Go allows no overlay on a toolchain that it has downloaded itself.
        let overlaid = overlay.as_ref().and_then(|overlay| compile(&["-overlay", &overlay.to_string_lossy()]).ok());
        let build = match overlaid.map_or_else(|| compile(&[]), Ok) {
            Ok(build) => build,
            Err(failure) => {
                builder.left_out.push(LeftOut::failed(name, Failure { reason: "does not compile".into(), ..failure }));
                continue;
            }
        };
        let mut program = builder.program(name, [vec![file], command.arguments.clone()].concat());
        program.recipe = Some(Recipe::Go { build, flags: link_flags.clone() });
        builder.start_in(&mut program, &package.dir, std::iter::empty());
        programs.push(program);
    }
    Ok(programs)
}

/// As Go splits GOFLAGS: a quote counts only at the start of a field, and nothing escapes.
fn fields(text: &str) -> impl Iterator<Item = &str> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"'([^']*)'|"([^"]*)"|(\S+)"#));
    FIELD.captures_iter(text).map(|found| found.extract::<1>().1[0])
}

impl Command {
    /// What follows `go test`.
    fn read(words: &[String]) -> Self {
        let (mut command, mut words) = (Self::default(), words.iter().cloned());
        // Once a flag has come that only the tests know, a word is its value and no package.
        let mut has_all_packages = false;
        while let Some(word) = words.next().filter(|word| word != "-args" && word != "--args") {
            let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else {
                if has_all_packages { &mut command.arguments } else { &mut command.packages }.push(word);
                continue;
            };
            let flag = flag.strip_prefix("test.").unwrap_or(flag);
            let name = flag.split('=').next().unwrap_or(flag);
            let is_in = |lists: &[&str]| lists.iter().flat_map(|list| list.split(' ')).any(|known| known == name);
            let is_option = is_in(&[BUILD_OPTIONS, KEPT_OPTIONS, DROPPED_OPTIONS]);
            let value = (is_option && name == flag).then(|| words.next()).flatten();
            let whole = value.map_or(flag.to_owned(), |value| format!("{name}={value}"));
            if is_in(&[BUILD_FLAGS, BUILD_OPTIONS]) {
                command.build.push(format!("-{whole}"));
            } else if is_in(&[KEPT_FLAGS, KEPT_OPTIONS]) {
                command.arguments.push(format!("-test.{whole}"));
            } else if !is_option && !is_in(&[DROPPED_FLAGS]) {
                has_all_packages = true;
                command.arguments.push(word);
            }
        }
        command.arguments.extend(words);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_go_to_the_build_or_the_binary_wherever_they_stand() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let line = "-tags x -run ^$ ./a ./b/... --bench=Parse/long -benchmem -count 5 -race -size 3 -args -count 7";
        let expected = Command {
            build: words("-tags=x -race"),
            packages: words("./a ./b/..."),
            arguments: words("-test.bench=Parse/long -test.benchmem -size 3 -count 7"),
        };
        assert_eq!(Command::read(&words(line)), expected);
    }
}
