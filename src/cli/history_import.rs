//! `history import`.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::import::{input_name, read_input};
use super::options::{HistoryOptions, OutputOptions};
use super::{Exit, provenance, results_files};
use crate::formats::history_import::{self, CsvOptions, HistoryFormat, PastRun, asv};
use crate::results::{Results, SCHEMA, check_device};
use crate::system::console;

/// Bring in the history that another tool or a spreadsheet kept
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bench-gate history import dev/bench/data.js --case core --device ci-runner")]
pub struct Args {
    /// The history to read, or asv's results folder; - is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Which tool wrote it
    #[arg(long, default_value = "auto")]
    format: HistoryFormat,
    /// Name the metrics as a manifest's case of this name would
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    case: Option<String>,
    /// Read only this suite of a data.js
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Push the history branch afterwards
    #[arg(long)]
    push: bool,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    csv: CsvOptions,
}

pub fn execute(args: Args, options: &HistoryOptions) -> Result<Exit> {
    // Runs that only the remote has count as known.
    let mut store = options.fetch()?;
    if args.push {
        store.check_pushable()?;
    }
    let (mut runs, mut of_asv, mut said) = (Vec::new(), Vec::new(), BTreeSet::new());
    let device = options.device.as_deref();
    let (files, mut values) = (results_files::find(&args.files)?, HashMap::new());
    for file in &files {
        if asv::DESCRIPTIONS.iter().any(|name| file.ends_with(name)) && !args.files.contains(file) {
            continue;
        }
        let past = history_import::parse(&read_input(file)?, args.format, args.suite.as_deref(), &args.csv);
        let mut past = past.with_context(|| input_name(file))?;
        if past.is_named_by_file && files.len() > 1 && device.is_none() {
            past.runs.iter_mut().for_each(|run| run.device = file.file_stem().map(|it| it.to_string_lossy().into()));
        }
        let unsaid = past.notes.iter().filter(|note| said.insert(note.to_string()));
        unsaid.for_each(|note| console::warn(format_args!("{}: {note}", input_name(file))));
        // asv's files are one history together, and any other is one by itself.
        if past.runs.iter().all(|run| run.environment.is_some()) {
            of_asv.extend(past.runs);
        } else {
            let own = to_results(past.runs, &args, device).with_context(|| input_name(file))?;
            if files.len() > 1 {
                refuse_other_machine(&mut values, &own, file)?;
            }
            runs.extend(own);
        }
    }
    asv::keep_environments_apart(&mut of_asv);
    runs.extend(to_results(of_asv, &args, device)?);
    ensure!(!runs.is_empty(), "no results: there is no run with a value");
    let added = store.record(&runs)?;
    if args.push {
        store.push()?;
    }
    let names: BTreeSet<&str> = runs.iter().flat_map(|run| &run.metrics).map(|metric| metric.name.as_str()).collect();
    let (known, metrics, location) = (runs.len() - added, names.len(), &store.location);
    args.output.print(json!({"schema": SCHEMA, "added": added, "known": known, "metrics": metrics}), || {
        let devices = Vec::from_iter(runs.iter().map(|run| run.device.as_str()).collect::<BTreeSet<_>>()).join(", ");
        format!("added {added} runs of {metrics} metrics on {devices} to {location}; {known} were there already")
    })?;
    Ok(Exit::Pass)
}

/// Two files that give one metric different values at one time cannot be of one machine.
fn refuse_other_machine<'a>(
    known: &mut HashMap<String, (f64, &'a Path)>,
    runs: &[Results],
    file: &'a Path,
) -> Result<()> {
    for (run, metric) in runs.iter().flat_map(|run| run.metrics.iter().map(move |metric| (run, metric))) {
        let (value, other) =
            *known.entry(format!("{} {} {}", run.device, run.time, metric.name)).or_insert((metric.value, file));
        ensure!(
            value == metric.value || other == file,
            "{} and {} give `{}` different values at {}, so they are not both of {}; import each with its own --device",
            other.display(),
            file.display(),
            metric.name,
            run.time,
            run.device
        );
    }
    Ok(())
}

fn to_results(mut runs: Vec<PastRun>, args: &Args, device: Option<&str>) -> Result<Vec<Results>> {
    if let Some(device) = device {
        keep_device(&mut runs, device)?;
    }
    let fallback = device.map_or_else(provenance::this_device, str::to_owned);
    let results = |run: PastRun| {
        let own = run.device.filter(|_| device.is_none()).map(|own| check_device(&own).map_err(|error| anyhow!(error)));
        let mut results = Results::new(own.transpose()?.unwrap_or_else(|| fallback.clone()), run.commit, run.time);
        results.metrics = match &args.case {
            Some(case) => run.metrics.into_iter().map(|metric| metric.in_case(case)).collect(),
            None => run.metrics,
        };
        Ok(results)
    };
    runs.into_iter().map(results).collect()
}

/// `--device` renames a table's only device, and picks among several, which must not be mixed.
fn keep_device(runs: &mut Vec<PastRun>, device: &str) -> Result<()> {
    let devices: BTreeSet<String> = runs.iter().filter_map(|run| run.device.clone()).collect();
    if devices.len() > 1 {
        runs.retain(|run| run.device.as_deref() == Some(device));
        let listed = Vec::from_iter(devices).join(", ");
        ensure!(!runs.is_empty(), "its devices are {listed}; pass one of them as --device, or none for all");
    }
    Ok(())
}
