//! Results files on disk: finding, reading and writing them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::WalkDir;

use super::options::{DEFAULT_RESULTS, default_path};
use super::output_file;
use crate::input::{stray_bytes, text, versioned};
use crate::render::flame_graph;
use crate::results::gpu::ChangedKernel;
use crate::results::{Results, check_device};
use crate::system::files;
use crate::system::secrets::{redact, redact_json};
use crate::system::text_safety::one_line;

const MOST_FILES: usize = 10_000;
const DEEPEST_FOLDER: usize = 16;

/// The files named, and every `*.json` in the folders named. With none, the default file.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if paths.is_empty() {
        let path = default_path(DEFAULT_RESULTS);
        ensure!(
            path.exists(),
            "there is no {}; make it with `run` or `import`, or name a results file",
            path.display()
        );
        return Ok(vec![path]);
    }
    let mut found = Vec::new();
    for path in paths {
        if path.is_dir() {
            search(path, &mut found).with_context(|| format!("cannot search {}", path.display()))?;
        } else {
            found.push(path.clone());
        }
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(found)
}

/// Links are not followed, since a folder may be an artifact that somebody else made.
fn search(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        ensure!(entry.depth() <= DEEPEST_FOLDER, "it is more than {DEEPEST_FOLDER} folders deep");
        if entry.file_type().is_file() && entry.path().extension().is_some_and(|extension| extension == "json") {
            ensure!(found.len() < MOST_FILES, "it holds more than {MOST_FILES} results files");
            found.push(entry.into_path());
        }
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<Results> {
    let text = text::read(path, text::DATA_LIMIT)?;
    parse(&redact_json(&text))
        .with_context(|| format!("{} is not usable as results (`import` converts a harness's output)", path.display()))
}

/// [`find`] and [`read`], for a command that needs every file to be good.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Results>> {
    find(paths)?.iter().map(|path| read(path)).collect()
}

fn parse(text: &str) -> Result<Results> {
    let names = |results: Results| (results.device, Vec::from_iter(results.metrics.into_iter().map(|it| it.name)));
    stray_bytes::refuse(text, |text| versioned::parse(text).ok().map(names))?;
    let results: Results = versioned::parse(text)?;
    check_device(&results.device).map_err(|problem| anyhow!(problem))?;
    let mut names = HashSet::new();
    for metric in &results.metrics {
        ensure!(!metric.name.is_empty(), "a metric has an empty name");
        ensure!(names.insert(&metric.name), "the metric `{}` appears twice; give each its own name", metric.name);
    }
    Ok(results)
}

/// Beside the results file at `path`, unless that is a stream. A file that is not one of ours stays.
pub fn write_flame_graphs(path: &Path, results: &Results) -> Result<()> {
    let Some(folder) = path.parent().filter(|_| files::replaced_by_writing(path).is_some()) else { return Ok(()) };
    for cause in &results.causes {
        let Some(file) = cause.flame_graph(&results.device).map(|name| folder.join(name)) else { continue };
        if !file.exists() || output_file::start_of(&file)?.starts_with(flame_graph::START) {
            files::write_atomic(&file, redact(&flame_graph::svg(cause)))?;
        }
    }
    Ok(())
}

/// Likewise.
pub fn write_machine_code_diff(path: &Path, results: &Results) -> Result<()> {
    let folder = path.parent().filter(|_| files::replaced_by_writing(path).is_some());
    let Some(file) = folder.zip(results.machine_code_diff()).map(|(folder, name)| folder.join(name)) else {
        return Ok(());
    };
    let part = |it: &ChangedKernel| format!("--- base/{0}\n+++ head/{0}\n{1}", one_line(&it.name), it.diff);
    let is_ours = !file.exists() || output_file::start_of(&file)?.starts_with("--- base/");
    if is_ours {
        files::write_atomic(&file, redact(&String::from_iter(results.changed_kernels.iter().map(part))))
    } else {
        Ok(())
    }
}

pub fn write(path: &Path, results: &Results) -> Result<()> {
    files::write_atomic(path, redact_json(&serde_json::to_string(results)?) + "\n")
}
