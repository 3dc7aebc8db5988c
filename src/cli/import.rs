//! `import`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;

use super::options::{DEFAULT_RESULTS, default_path};
use super::output_file::{self, Content};
use super::{Exit, provenance, results_files};
use crate::formats::{self, Collector, Format};
use crate::github::Actions;
use crate::input::text::{self, DATA_LIMIT};
use crate::render::quantity::count;
use crate::results::{Broken, CaseRecord, CaseState, Failure, Results, check_device};
use crate::system::console;
use crate::system::git::Git;

/// How many broken benchmarks are listed. The results file names them all.
const LISTED: usize = 5;

/// Turn a benchmark harness's output into a results file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo bench | bench-gate import - --case core\n  bench-gate report")]
pub struct Args {
    /// The harness's output; - is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Which harness wrote it
    #[arg(long, default_value = "auto")]
    format: Format,
    /// Name the metrics as a manifest's case of this name would
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    case: Option<String>,
    /// The machine that measured it [default: from this one's CPU and GPU models]
    #[arg(long, value_name = "NAME", value_parser = check_device)]
    device: Option<String>,
    /// Where to write the results [default: .bench-gate/results.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the results on stdout too
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> Result<Exit> {
    let out = args.out.clone().unwrap_or_else(|| default_path(DEFAULT_RESULTS));
    output_file::clear(&out, Content::Results, &args.files)?;

    // No fingerprint: the harness may have run elsewhere, at clocks that nobody recorded.
    let device = args.device.clone().unwrap_or_else(provenance::this_device);
    let mut results = provenance::start(device, Git::discover(Path::new("."))?.as_ref(), &Actions::from_env()?);
    let formats = collect(&args, &mut results)?;
    results_files::write(&out, &results)?;

    warn(&results);
    let (metrics, formats) = (results.metrics.len(), formats::names(&formats, " and "));
    let summary = format!("imported {metrics} metrics from {formats} to {}", out.display());
    if args.json {
        console::note(summary);
        console::json(&results)?;
    } else {
        console::out(summary);
    }
    Ok(Exit::Pass)
}

/// Reads every file into `results`, and returns the formats that they had.
fn collect(args: &Args, results: &mut Results) -> Result<Vec<Format>> {
    let (mut collector, mut formats) = (Collector::default(), Vec::new());
    for file in &args.files {
        let read = collector.read(&read_input(file)?, args.format).with_context(|| input_name(file))?;
        formats.extend(read.formats);
        if read.cut_off {
            let failure = Failure::new("it is cut off, so only its whole results were read");
            results.broken.push(Broken { case: input_name(file), failure });
        }
    }
    if let repeated @ 1.. = collector.repeated() {
        results.notes.push(format!(
            "Several files have the same {}, and are taken for reruns on {}. If they are of different machines, \
             import each by itself with `--device`.",
            count(repeated, "metric"),
            results.device
        ));
    }
    let parsed = collector.finish();
    results.notes.extend(parsed.notes);
    results.metrics = parsed.metrics;
    results.broken.extend(parsed.broken);
    if let Some(case) = &args.case {
        results.metrics = results.metrics.drain(..).map(|metric| metric.in_case(case)).collect();
        results.broken.iter_mut().for_each(|broken| broken.case = format!("{case}/{}", broken.case));
        results.cases.push(CaseRecord::new(case.clone(), CaseState::Measured));
    }
    formats.sort_unstable();
    formats.dedup();
    Ok(formats)
}

fn warn(results: &Results) {
    results.notes.iter().for_each(console::warn);
    for broken in results.broken.iter().take(LISTED) {
        console::warn(format_args!("{} is broken: {}", broken.case, broken.failure.reason));
    }
    if results.broken.len() > LISTED {
        console::warn(format_args!("{} more are broken", results.broken.len() - LISTED));
    }
}

pub(super) fn read_input(file: &Path) -> Result<Vec<u8>> {
    if file != "-" {
        return text::read_bytes(file, DATA_LIMIT);
    }
    ensure!(!io::stdin().is_terminal(), "`-` reads stdin, which is a terminal; pipe something into it");
    text::read_bounded(io::stdin().lock(), DATA_LIMIT).context("cannot read stdin")
}

pub(super) fn input_name(file: &Path) -> String {
    if file == "-" { "stdin".into() } else { file.display().to_string() }
}
