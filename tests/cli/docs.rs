//! The manual and the help, held to the binary.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Project, finish, steady};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["docs", "docs/guides"].map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    let docs = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let pages = docs
        .chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)))
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The fenced blocks of one language, in every page.
fn blocks(language: &str) -> Vec<String> {
    let fence = format!("```{language}\n");
    let of_page = |text: &str| -> Vec<String> {
        text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
    };
    pages().iter().flat_map(|(_, text)| of_page(text)).collect()
}

/// A repository with the shipped examples.
fn examples() -> Project {
    let project = Project::new();
    let shipped = ["manifests", "thresholds.toml"].map(|name| Path::new(ROOT).join(name));
    finish(project.program("cp").arg("-R").args(shipped).arg(".")).exits(0);
    project.commit("Add the examples");
    project
}

/// The words after `bench-gate` in a line of shell, up to a comment, a pipe or the next command.
fn invocations(text: &str) -> Vec<String> {
    let joined = text.replace("\\\n", " ");
    let commands = joined.lines().flat_map(|line| line.split(" && ")).flat_map(|command| command.split(" | "));
    let words = commands.filter_map(|command| {
        let under_sudo = command.split_once("\"PATH=$PATH\" ").map(|(_, rest)| rest);
        under_sudo.unwrap_or(command).trim().trim_start_matches("sudo ").strip_prefix("bench-gate ")
    });
    words
        .map(|words| [" #", " >", "   "].iter().fold(words, |words, end| words.split(end).next().unwrap()).into())
        .collect()
}

/// Clap stops at an unknown flag or a bad value before it reaches `--help`.
#[track_caller]
fn assert_parses(project: &Project, words: &str) {
    let ran = project.gate(&format!("{words} --help"));
    assert_eq!(ran.code, Some(0), "bench-gate {words}: {}", ran.stderr);
}

#[test]
fn every_commands_help_has_an_example_that_parses() {
    let project = Project::without_git();
    let (mut commands, mut seen) = (vec![String::new()], 0);
    while let Some(command) = commands.pop() {
        let help = project.gate(&format!("{command} --help")).exits(0).stdout;
        let examples = invocations(help.split_once("Example").unwrap_or_else(|| panic!("{command} has no example")).1);
        assert!(!examples.is_empty(), "{command}");
        examples.iter().for_each(|words| assert_parses(&project, words));
        let listed = help.split_once("Commands:\n").map_or("", |(_, rest)| rest.split("\n\n").next().unwrap());
        let names =
            listed.lines().filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        commands.extend(names.filter(|&name| name != "help").map(|name| format!("{command} {name}")));
        seen += 1;
    }
    assert!(seen > 20, "only {seen} commands were found");
}

#[test]
fn every_command_line_in_the_manual_parses() {
    let project = Project::without_git();
    let lines = invocations(&[blocks("sh"), blocks("console")].concat().join("\n").replace("$ ", ""));
    assert!(lines.len() > 10);
    lines.iter().for_each(|words| assert_parses(&project, words));
}

#[test]
fn every_manifest_and_thresholds_file_in_the_manual_loads() {
    let project = examples();
    let (thresholds, others): (Vec<_>, Vec<_>) =
        blocks("toml").into_iter().partition(|block| block.starts_with("# thresholds.toml"));
    // A guide's own manifest is run by its test.
    let manifests: Vec<_> =
        others.iter().filter(|block| block.contains("[[case]]") && !block.starts_with("# bench-gate.toml")).collect();
    assert!(!thresholds.is_empty() && !manifests.is_empty());
    project.gate("expectations").exits(0);
    for block in thresholds {
        project.write("thresholds.toml", block);
        project.gate("expectations").exits(0);
    }
    for block in manifests {
        project.write("bench-gate.toml", block);
        let ran = project.gate("check");
        assert_eq!(ran.code, Some(0), "{block}\n{}", ran.stderr);
    }
}

#[test]
fn the_history_and_report_pages_run_as_written() {
    let project = Project::scripted(&["a"]);
    project.publish();
    project.play("a", &["t 1 s"]);
    project.never_stale();
    project.record(steady(&["a/t"]), "--device jetson");
    let pages = pages();
    for name in ["history.md", "reports.md"] {
        let (_, text) = pages.iter().find(|(path, _)| path.ends_with(name)).unwrap();
        let lines = invocations(text);
        assert!(!lines.is_empty());
        lines.iter().for_each(|words| drop(project.gate(words).exits(0)));
    }
    assert!(project.read("comment.md").contains("No regression"));
    let minimal =
        blocks("json").into_iter().find(|block| block.contains("\"commit\"") && block.contains("\"metrics\"")).unwrap();
    project.write("minimal.json", minimal);
    project.gate("record minimal.json").exits(0).says("Recorded 1 run");
}

/// With a budget too short for any verdict, since a real one would make this a timed test.
#[test]
fn the_readmes_first_command_pairs_the_example_on_a_fresh_clone() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let words = readme.lines().find_map(|line| line.strip_prefix("cargo run --release --locked -- ")).unwrap();
    let report = examples().gate(&format!("{words} --budget 1ms --json")).exits(3).json();
    let metrics = report["metrics"].as_array().unwrap();
    assert!(metrics.len() >= 9 && metrics.iter().all(|metric| metric["paired"]["pairs"] == 1), "{report}");
    assert!(report["broken"].as_array().unwrap().is_empty());
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .trim()
            .replace(' ', "-")
    };
    for (page, text) in pages() {
        let prose: String = text.split("```").step_by(2).collect();
        let targets = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, section) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                fs::read_to_string(&path).unwrap().lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(path.exists() && (section.is_empty() || has_section()), "{}: {target}", page.display());
        }
    }
}
