//! Each side gets a folder, ahead of the shared environment, with the packages that it wants in other versions.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::requirements::{Requirements, is_archive, is_nameless, name_of};
use super::{Dependencies, cannot_install, unshared};
use crate::checkout::Sides;
use crate::manifest::{Case, Harness, Invocation, asv};
use crate::process::Job;
use crate::results::Failure;
use crate::sample::{Both, Side, SideFailure};
use crate::system::files;
use crate::workload::{Runner, Tree, program_name};

const QUESTION: &str = "import importlib.metadata as m, json, sys; \
    print(json.dumps([sys.prefix, sys.executable, [it.metadata['Name'] or '' for it in m.distributions()]]))";

#[derive(Clone, Default)]
pub struct Overlays {
    pub folders: Both<Option<PathBuf>>,
    pub note: Option<String>,
}

/// The environment that both sides would use.
struct Shared {
    /// Starts pip for it.
    pip: Job,
    installed: HashSet<String>,
}

type Edit<'a> = (&'a Path, Both<Requirements>);

impl Dependencies {
    /// Call it after the builds, which may make an environment for each side.
    pub fn install_for_python(
        &mut self,
        runner: &mut Runner,
        cases: Both<&Case>,
        sides: &Sides,
        changed: &BTreeSet<PathBuf>,
    ) -> Result<Overlays, SideFailure> {
        let Some(python) = interpreter(cases.head) else { return Ok(Overlays::default()) };
        let edit = |file| {
            let [base, head] = [Side::Base, Side::Head].map(|side| Requirements::read(&sides.built[side].root, file));
            Some((file, Both { base: base?, head: head? })).filter(|(_, it)| it.base.packages != it.head.packages)
        };
        let edits: Vec<Edit> = unshared(changed, cases.head).filter_map(edit).collect();
        let files: Vec<&Path> = edits.iter().map(|(file, _)| *file).collect();
        if edits.is_empty() {
            return Ok(Overlays::default());
        }
        let install = || {
            let shared = Shared::ask(runner, cases.head, sides, &python);
            let Some(shared) = shared.map_err(|failure| Side::Base.failed(cannot_install(&files, failure)))? else {
                return Ok(Overlays::default());
            };
            let (mut overlays, mut versions) = (Overlays::default(), Vec::new());
            for (side, name) in [(Side::Base, "base"), (Side::Head, "head")] {
                let own = shared
                    .install(runner, &edits, side, &sides.built[side].root.join(&cases[side].cwd))
                    .map_err(|it| side.failed(cannot_install(&files, it)))?;
                versions.extend(own.iter().map(|(_, packages)| format!("the {name} got {}", packages.join(", "))));
                overlays.folders[side] = own.map(|(folder, _)| folder);
            }
            let note = format!("the change edits {}, so {}", files[0].display(), versions.join(" and "));
            Ok(Overlays { note: (!versions.is_empty()).then_some(note), ..overlays })
        };
        let key = format!("{python:?} {:?} {:?} {files:?}", cases.head.cwd, cases.head.build);
        self.python.entry(key).or_insert_with(install).clone()
    }
}

/// The words that start the case's Python, if it has one.
fn interpreter(case: &Case) -> Option<Vec<String>> {
    let within = |command: &Invocation| {
        let mut words = command.words();
        let is_python = |word: &String| {
            let version = program_name(word).strip_prefix("python");
            version.is_some_and(|it| it.chars().all(|it| it.is_ascii_digit() || it == '.'))
                || program_name(word) == "pytest"
        };
        let at = words.iter().position(is_python)?;
        if let Some(folder) = words[at].strip_suffix("pytest") {
            words[at] = format!("{folder}python3");
        }
        // In a shell's line, what comes before it may be another command.
        Some(words[if matches!(command, Invocation::Shell(_)) { at } else { 0 }..=at].to_vec())
    };
    case.programs().find_map(within).or_else(|| match case.suite()?.harness {
        Harness::Asv => Some(asv::split_command(&case.command()?.words()).0),
        harness => harness.is_python().then(|| vec!["python3".into()]),
    })
}

impl Shared {
    /// `None` where each side's build makes its own.
    fn ask(runner: &mut Runner, case: &Case, sides: &Sides, python: &[String]) -> Result<Option<Self>, Failure> {
        let head = &sides.built.head;
        let tree = if case.build.is_some() { head } else { &Tree::at(&head.stands_for) };
        let mut job = tree.job(case, &Invocation::Direct([python, &["-c".into(), QUESTION.into()]].concat()));
        job.env.push(("UV_NO_SYNC".into(), "1".into()));
        let printed = runner.ask("Python", job.clone())?;
        let answer = printed.lines().last().and_then(|line| serde_json::from_str(line).ok());
        let (prefix, executable, names): (PathBuf, String, Vec<String>) =
            answer.ok_or_else(|| Failure::new("Python did not say what it has installed"))?;
        let prefix = prefix.canonicalize().unwrap_or(prefix);
        if case.build.is_some() && prefix.starts_with(&head.root) && !sides.lent.iter().any(|it| prefix.starts_with(it))
        {
            return Ok(None);
        }
        let installed: HashSet<String> = names.iter().map(|name| name_of(name)).collect();
        let (program, args) = match installed.contains("pip") {
            true => (executable, ["-m", "pip"].map(String::from).to_vec()),
            // uv's environments have none, and another can work for them.
            false => (pip_elsewhere(&prefix), ["-m", "pip", "--python", &executable].map(String::from).to_vec()),
        };
        Ok(Some(Self { pip: Job { program: program.into(), args, ..job }, installed }))
    }

    /// The folder and its packages, unless the environment has all that `side` asks for.
    fn install(
        &self,
        runner: &mut Runner,
        edits: &[Edit],
        side: Side,
        cwd: &Path,
    ) -> Result<Option<(PathBuf, Vec<String>)>, Failure> {
        let (mut wanted, mut sources) = (Vec::new(), Vec::new());
        for (_, lists) in edits {
            let in_head: HashSet<String> = lists.head.packages.iter().map(|it| name_of(it)).collect();
            // A file may be for another environment, of which this has nothing.
            let is_in_use = in_head.is_empty() || !in_head.is_disjoint(&self.installed);
            let matters = |requirement: &&String| {
                let name = name_of(requirement);
                is_nameless(requirement) || self.installed.contains(&name) || (is_in_use && !in_head.contains(&name))
            };
            let other = if side == Side::Base { &lists.head } else { &lists.base };
            let own = |it: &String| if is_archive(it) { cwd.join(it).display().to_string() } else { it.clone() };
            wanted.extend(lists[side].packages.difference(&other.packages).filter(matters).map(own));
            sources.extend(lists[side].sources.iter().cloned());
        }
        let folder = files::temporary_folder(runner.scratch())?.keep().join("site-packages");
        let mut pip = |options: &[&str], packages: &[String]| {
            let mut job = self.pip.clone();
            job.args.extend(["install", "--quiet"].iter().chain(options).map(|word| word.to_string()));
            job.args.extend(sources.iter().chain(packages).cloned());
            runner.ask("pip", job)
        };
        if wanted.is_empty() {
            return Ok(None);
        }
        let report = pip(&["--dry-run", "--report", "-"], &wanted)?;
        let report: Value = report.parse().map_err(|_| Failure::new("pip did not say what it would install"))?;
        let packages: Vec<String> = report["install"].as_array().into_iter().flatten().filter_map(pinned).collect();
        if packages.is_empty() {
            return Ok(None);
        }
        pip(&["--no-deps", "--target", &folder.to_string_lossy()], &packages).map(|_| Some((folder, packages)))
    }
}

/// The Python that a virtual environment was made from.
fn pip_elsewhere(prefix: &Path) -> String {
    prefix.join("bin/python3").canonicalize().map_or("python3".into(), |real| real.to_string_lossy().into())
}

fn pinned(package: &Value) -> Option<String> {
    let (name, source) = (package["metadata"]["name"].as_str()?, &package["download_info"]);
    let (url, git) = (source["url"].as_str()?, &source["vcs_info"]);
    Some(match git["vcs"].as_str().zip(git["commit_id"].as_str()) {
        Some((system, commit)) => format!("{name} @ {system}+{url}@{commit}"),
        None if package["is_direct"] == true => format!("{name} @ {url}"),
        None => format!("{name}=={}", package["metadata"]["version"].as_str()?),
    })
}
