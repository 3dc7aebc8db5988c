//! `dashboard`.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reqwest::Url;
use serde_json::json;

use super::options::{HistoryOptions, OutputOptions, ThresholdOptions};
use super::{Exit, baseline_source, output_file, results_files};
use crate::history::Store;
use crate::render::dashboard::{self, DATA_FOLDER, DATA_START, File, GENERATOR_TAG, INDEX, Proposed, Site};
use crate::render::flame_graph;
use crate::render::quantity::count;
use crate::results::{Cause, FLAME_GRAPH_FOLDER, Results, SCHEMA};
use crate::system::files;
use crate::system::git::Git;
use crate::verdict::Thresholds;
use crate::verdict::judge::Judged;

/// Write a static site that shows history, and opens from disk or on GitHub Pages
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate dashboard .bench-gate/results.json --out site")]
pub struct Args {
    /// A pull request's results files, or folders of them, to show on top of history
    results: Vec<PathBuf>,
    /// The folder to write; an earlier dashboard in it is replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Where commits link to, as URL/commit/HASH [default: from GitHub Actions, else the git remote]
    #[arg(long, value_name = "URL", value_parser = repository_page)]
    repository_url: Option<String>,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    thresholds: ThresholdOptions,
}

pub fn execute(args: Args) -> Result<Exit> {
    let index = args.out.join(INDEX);
    let thresholds = args.thresholds.load()?;
    let results = load_results(&args)?;
    let store = args.history.fetch()?;
    let devices = devices(&args.history, &store, &results)?;

    let commit_url = args.repository_url.or_else(own_repository).map(|page| format!("{page}/commit/"));
    let mut site = Site::new(&thresholds, devices.len(), commit_url, Timestamp::now());
    // Nothing is written until all is read, so that unreadable history leaves an earlier site whole.
    let mut content = Vec::new();
    for device in &devices {
        let proposed = judge(&store, results.iter().filter(|results| results.device == *device), &thresholds)?;
        content.extend(site.add_device(&baseline_source::whole(&store, device, &thresholds)?, &proposed)?);
    }
    for Results { device, causes, .. } in &results {
        let graph = |cause: &Cause| Some(File { path: cause.flame_graph(device)?, content: flame_graph::svg(cause) });
        content.extend(causes.iter().filter_map(graph));
    }
    let metrics = site.metrics();
    content.extend(site.finish()?);
    write(&args.out, &content)?;

    let document = json!({"schema": SCHEMA, "index": index.to_string_lossy(), "devices": devices, "metrics": metrics});
    let (metrics, devices) = (count(metrics, "metric"), count(devices.len(), "device"));
    args.output.print(document, || format!("Wrote {}: {metrics} on {devices}.", index.display()))?;
    Ok(Exit::Pass)
}

/// Oldest first.
fn load_results(args: &Args) -> Result<Vec<Results>> {
    if args.results.is_empty() {
        return Ok(Vec::new());
    }
    let mut results = results_files::load(&args.results)?;
    results.retain(|results| args.history.device.as_ref().is_none_or(|device| *device == results.device));
    ensure!(!results.is_empty(), "no results were found to show on top; check the paths and --device");
    results.sort_by_key(|results| results.time);
    Ok(results)
}

fn devices(options: &HistoryOptions, store: &Store, results: &[Results]) -> Result<BTreeSet<String>> {
    let recorded = match (results, &options.device) {
        ([], _) => options.devices(store)?,
        (_, None) => store.devices()?,
        (_, Some(_)) => Vec::new(),
    };
    Ok(recorded.into_iter().chain(results.iter().map(|results| results.device.clone())).collect())
}

/// As `report` would.
fn judge<'a>(store: &Store, files: impl Iterator<Item = &'a Results>, thresholds: &Thresholds) -> Result<Proposed> {
    let mut proposed = Proposed::default();
    for results in files {
        let mut timeline = baseline_source::of_results(store, results)?;
        thresholds.follow_renames(&mut timeline, std::slice::from_ref(results));
        proposed.add(results, Judged::new(results, &timeline, thresholds).rows());
    }
    Ok(proposed)
}

fn write(folder: &Path, content: &[File]) -> Result<()> {
    check_replaceable(folder, content)?;
    content.iter().try_for_each(|file| files::write_atomic(&folder.join(&file.path), &file.content))?;
    let written: HashSet<PathBuf> = content.iter().map(|file| folder.join(&file.path)).collect();
    let data = folder.join(DATA_FOLDER);
    for entry in fs::read_dir(&data).with_context(|| format!("cannot list {}", data.display()))? {
        let entry = entry?;
        let is_stale =
            dashboard::is_numbered_data(&entry.file_name().to_string_lossy()) && !written.contains(&entry.path());
        if is_stale && output_file::start_of(&entry.path()).is_ok_and(|start| start.starts_with(DATA_START)) {
            files::remove_if_present(&entry.path())?;
        }
    }
    Ok(())
}

/// Another release's assets are known by the index beside them, and an unfinished site's by being ours.
fn check_replaceable(folder: &Path, content: &[File]) -> Result<()> {
    let has_site = output_file::start_of(&folder.join(INDEX)).is_ok_and(|page| page.contains(GENERATOR_TAG));
    for file in content {
        let path = folder.join(&file.path);
        let Some(old) = files::replaced_by_writing(&path) else { continue };
        let start = output_file::start_of(&old)?;
        let is_ours = match file.path.split('/').next() {
            Some(DATA_FOLDER) => start.starts_with(DATA_START),
            Some(FLAME_GRAPH_FOLDER) => start.starts_with(flame_graph::START),
            _ => has_site,
        };
        ensure!(
            is_ours || start.is_empty() || start == file.content,
            "{} is not a dashboard's; give --out a folder of its own",
            path.display()
        );
    }
    Ok(())
}

fn own_repository() -> Option<String> {
    let address = match (env::var("GITHUB_SERVER_URL"), env::var("GITHUB_REPOSITORY")) {
        (Ok(server), Ok(repository)) => format!("{server}/{repository}"),
        _ => Git::here()?.remote_url()?,
    };
    repository_page(&address).ok()
}

/// The web page of a repository, from its address in any of git's forms, and without credentials.
fn repository_page(address: &str) -> Result<String, &'static str> {
    const EXPECTED: &str = "expected an address such as https://github.com/OWNER/REPO";
    let scp_like = address.split_once(':').filter(|(host, _)| host.contains('@') && !host.contains('/'));
    let address =
        scp_like.map_or(address.into(), |(host, path)| format!("ssh://{host}/{}", path.trim_start_matches('/')));
    let url = Url::parse(&address).map_err(|_| EXPECTED)?;
    let origin = match (url.scheme(), url.host_str()) {
        ("http" | "https", _) => url.origin().ascii_serialization(),
        ("ssh" | "git", Some(host)) => format!("https://{host}"),
        _ => return Err(EXPECTED),
    };
    Ok(origin + url.path().trim_end_matches('/').trim_end_matches(".git"))
}
