//! A `--filter` that names no case must name a benchmark, which only a built suite can tell.

use anyhow::{Result, bail};

use super::Run;
use super::progress::Progress;
use crate::input::toml_file::did_you_mean;
use crate::manifest::matches_benchmark;
use crate::sample::Side;

impl Run<'_> {
    /// Lists the working tree's suites until each such filter has a match. It measures nothing.
    pub fn require_filtered_benchmarks(&mut self) -> Result<()> {
        let mut open = Vec::from_iter(&self.manifest.benchmark_filters);
        let (mut names, mut broken) = (Vec::new(), None);
        for case in self.manifest.cases.iter().filter(|case| case.suite().is_some()) {
            if !open.iter().any(|glob| glob.could_match_under(&case.name)) {
                continue;
            }
            let listing = case.selected.then(|| {
                Progress::new("listing", 1).start(&case.name, 1);
                let mut prepared = match self.record.results.base_commit {
                    Some(_) => self.isolation.prepare_ahead(&mut self.runner, case, &self.tree),
                    None => self.isolation.prepare_alone(&mut self.runner, case, &self.tree, &[]),
                }?;
                prepared.listing(&mut self.runner, Side::Head)
            });
            // It is for another shard or device, or its measuring will say how it is broken.
            let Some(listing) = listing.and_then(Result::ok).filter(|listing| !listing.names.is_empty()) else {
                open.retain(|glob| !glob.could_match_under(&case.name));
                continue;
            };
            let mut failures = listing.left_out.iter().filter_map(|part| Some((&part.name, part.failure()?)));
            broken = broken.or(failures.next().map(|(name, it)| format!(". It may be in {name}, which {}", it.reason)));
            let listed = listing.names.iter().chain(listing.left_out.iter().map(|part| &part.name));
            names.extend(listed.map(|name| format!("{}/{name}", case.name)));
            open.retain(|glob| !names.iter().any(|name| matches_benchmark(glob, name)));
        }
        let Some(glob) = open.first() else { return Ok(()) };
        let hint = broken.unwrap_or_else(|| did_you_mean(&glob.to_string(), names.iter().map(String::as_str)));
        bail!("--filter `{glob}` matches no case, and no benchmark of a suite (write CASE/BENCHMARK){hint}")
    }
}
