//! uv, Poetry and their kind, which find an environment before they start Python.

use std::fs;
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::manifest::Invocation;
use crate::process::{Job, Launch, Stdout};
use crate::results::Failure;
use crate::workload::worker::program_name;
use crate::workload::{Runner, Target, Tree};

const FINDERS: [&str; 6] = ["env", "uv", "poetry", "pdm", "pipenv", "run"];
const LONGEST_PATH: u64 = 4096;

/// Gives a checkout of another commit an environment to run in, and keeps it from changing the user's.
pub fn protect(runner: &mut Runner, target: &Target, job: &mut Job) -> Result<(), Failure> {
    if target.built.root == target.built.stands_for {
        return Ok(());
    }
    // `uv run` would install this checkout in place of the working tree.
    if shares_uv_environment(job, &target.built.root) {
        job.env.push(("UV_NO_SYNC".into(), "1".into()));
    }
    // Poetry would make an empty environment, named after this folder.
    let program = job.program.to_string_lossy().into_owned();
    if program_name(&program) == "poetry" && target.case.build.is_none() && job.variable("VIRTUAL_ENV").is_none() {
        let answer = runner.scratch().join("poetry");
        let words = [&program, "env", "info", "--path"].map(String::from).to_vec();
        let question = Tree::at(&target.built.stands_for).job(target.case, &Invocation::Direct(words));
        let stdout = Stdout::Save { path: answer.clone().into(), limit: LONGEST_PATH };
        // It fails where Poetry keeps no environments, and then none is needed.
        if runner.launcher.run(&Launch::once(Job { stdout, ..question })).is_ok() {
            let folder = fs::read_to_string(answer).context("cannot read where Poetry's environment is")?;
            job.env.push(("VIRTUAL_ENV".into(), folder.trim_end().into()));
        }
    }
    Ok(())
}

fn shares_uv_environment(job: &Job, root: &Path) -> bool {
    let name = job.variable("UV_PROJECT_ENVIRONMENT").map_or(".venv".into(), PathBuf::from);
    let (cwd, root) = (Path::new(&job.cwd).canonicalize().unwrap_or_default(), root.canonicalize().unwrap_or_default());
    // It is beside the lock file, which in a workspace is further up.
    let places = cwd.ancestors().take_while(|folder| folder.starts_with(&root)).map(|folder| folder.join(&name));
    job.args.iter().any(|word| word == "--active")
        || places.filter_map(|place| place.canonicalize().ok()).any(|place| !place.starts_with(&root))
}

/// Whether later rounds can start Python directly. A wrapper such as `taskset` or `xvfb-run` does more than
/// find it, and the environment of `uv run --with` ends with the command.
pub fn only_finds_python(job: &Job) -> bool {
    let program = job.program.to_string_lossy();
    let mut follows_option = false;
    for word in iter::once(&*program).chain(job.args.iter().map(String::as_str)) {
        let name = program_name(word);
        if name.starts_with("python") || name == "pytest" {
            return true;
        }
        let is_option = word.starts_with('-');
        let is_harmless = is_option || follows_option || word.contains('=') || FINDERS.contains(&name);
        if !is_harmless || word.starts_with("--with") || word == "--isolated" {
            return false;
        }
        // The value of `env -u NAME` or `uv run --group NAME`.
        follows_option = matches!(word, "-u" | "--group" | "--extra" | "--package" | "--project" | "--directory");
    }
    false
}
