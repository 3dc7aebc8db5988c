//! thresholds.toml: the defaults, and rules that override them by metric and device.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::baseline::{DEFAULT_FLOOR_PCT, DEFAULT_K};
use crate::history::Timeline;
use crate::input::glob::Glob;
use crate::input::toml_file;
use crate::input::values::{Percent, Quantity};
use crate::results::{Better, Results, Role, owning_case};

pub const DEFAULT_PAIRED_FLOOR_PCT: f64 = 2.0;
/// For counts of instructions and allocations, which have next to no noise.
const COUNT_FLOOR: Percent = Percent(0.5);
/// Two missed weekly runs.
const DEFAULT_MAX_AGE_DAYS: u32 = 14;
/// What `needs_history = true` asks for.
const ENOUGH_HISTORY: usize = 8;

/// When a change counts as a regression.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Thresholds {
    /// A metric is red when it is worse by max(floor, k × noise).
    k: Option<Multiplier>,
    /// The smallest change against history that is red, in percent.
    floor: Option<Percent>,
    /// The smallest change in a paired run that is red, in percent.
    paired_floor: Option<Percent>,
    /// A baseline older than this is called stale.
    max_age_days: Option<u32>,
    /// Later rules override earlier ones, setting by setting.
    #[serde(default, rename = "rule")]
    rules: Vec<RuleEntry>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleEntry {
    /// A glob over the names of metrics or of cases; all of them by default.
    metric: Option<Glob>,
    /// A glob over device names; all of them by default.
    device: Option<Glob>,
    k: Option<Multiplier>,
    floor: Option<Percent>,
    paired_floor: Option<Percent>,
    max_age_days: Option<u32>,
    /// A smaller absolute change is never red, as in "50 us".
    min_change: Option<Quantity>,
    /// An absolute limit, red with or without history, as in "2 GiB".
    budget: Option<Quantity>,
    /// False tracks the metric without ever turning it red.
    gated: Option<bool>,
    /// How many nightlies it needs before it is gated; true is 8.
    needs_history: Option<NeedsHistory>,
    /// Overrides the metric's own direction.
    better: Option<Better>,
    /// The name that its earlier history has. A `*` stands for what the `*` of `metric` matched.
    former_name: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
struct Multiplier(f64);

impl TryFrom<f64> for Multiplier {
    type Error = &'static str;

    fn try_from(k: f64) -> Result<Self, Self::Error> {
        if (0.0..=1e6).contains(&k) { Ok(Self(k)) } else { Err("k must be a number of 0 or more, such as 3.0") }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "needs_history is true, false or a number of nightlies")]
enum NeedsHistory {
    Enough(bool),
    Points(usize),
}

/// Every setting for one metric on one device.
#[derive(Clone, Debug)]
pub struct Rule {
    pub k: f64,
    pub floor_pct: f64,
    pub paired_floor_pct: f64,
    pub max_age_days: u32,
    pub min_change: Option<Quantity>,
    pub budget: Option<Quantity>,
    pub gated: Option<bool>,
    pub needs_history: usize,
    pub better: Option<Better>,
    pub former_name: Option<String>,
}

impl Thresholds {
    /// `path` is for messages only.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let thresholds: Self = toml_file::parse(path, text)?;
        for entry in &thresholds.rules {
            let Some(former) = &entry.former_name else { continue };
            let stars = entry.metric.as_ref().map_or(1, |glob| glob.to_string().matches('*').count());
            if stars > 1 || former.matches('*').count() != stars {
                let message = "`metric` and `former_name` must both be plain names, or both have one `*`";
                return Err(toml_file::error_at(path, text, text.rfind(former.as_str()).unwrap_or(0), message));
            }
        }
        Ok(thresholds)
    }

    /// The same rules over other defaults.
    pub fn with_defaults(&self, floor_pct: f64, k: f64) -> Self {
        Self { floor: Some(Percent(floor_pct)), k: Some(Multiplier(k)), ..self.clone() }
    }

    /// Those of the results' base, where the change edits them. It may be what fixes a file that does not parse.
    pub fn before_change(results: &Results) -> Option<Self> {
        Self::parse(Path::new(""), results.base_thresholds.as_ref()?.trim_start_matches('\u{feff}')).ok()
    }

    pub fn entries(&self) -> &[RuleEntry] {
        &self.rules
    }

    /// Whoever reads history calls this first. `files` are the results that are being judged by it.
    pub fn follow_renames(&self, timeline: &mut Timeline, files: &[Results]) {
        let in_use = files.iter().flat_map(|results| &results.metrics).map(|metric| &*metric.name).collect();
        let cases = files.iter().flat_map(|results| &results.cases).map(|case| &*case.name).collect();
        let (device, evident) = (timeline.device.clone(), timeline.evident_renames(&in_use, &cases));
        if !evident.is_empty() || self.rules.iter().any(|entry| entry.former_name.is_some()) {
            let former = |metric: &str| self.rule(&device, metric).former_name.or_else(|| evident.get(metric).cloned());
            timeline.follow_renames(former, &in_use);
        }
    }

    /// The case that some metric of `case` used to belong to.
    pub fn former_case(&self, device: &str, case: &str, is_case: impl Fn(&str) -> bool) -> Option<String> {
        let start = format!("{case}/");
        let named = self.rules.iter().map(RuleEntry::metric).filter(|metric| metric.starts_with(&start));
        let former = |metric: String| Some(owning_case(&self.rule(device, &metric).former_name?, &is_case)?.into());
        [format!("{start}*")].into_iter().chain(named).find_map(former)
    }

    pub fn rule(&self, device: &str, metric: &str) -> Rule {
        let matching: Vec<&RuleEntry> =
            self.rules.iter().rev().filter(|entry| entry.admits_device(device) && entry.covers(metric)).collect();
        let latest = || matching.iter();
        let own_floor = matches!(Role::of(metric), Role::Instructions | Role::Heap).then_some(COUNT_FLOOR);
        Rule {
            k: latest().find_map(|entry| entry.k).or(self.k).map_or(DEFAULT_K, |Multiplier(k)| k),
            floor_pct: latest()
                .find_map(|entry| entry.floor)
                .or(own_floor)
                .or(self.floor)
                .map_or(DEFAULT_FLOOR_PCT, |floor| floor.0),
            paired_floor_pct: latest()
                .find_map(|entry| entry.paired_floor)
                .or(own_floor)
                .or(self.paired_floor)
                .map_or(DEFAULT_PAIRED_FLOOR_PCT, |floor| floor.0),
            max_age_days: latest()
                .find_map(|entry| entry.max_age_days)
                .or(self.max_age_days)
                .unwrap_or(DEFAULT_MAX_AGE_DAYS),
            min_change: latest().find_map(|entry| entry.min_change),
            budget: latest().find_map(|entry| entry.budget),
            gated: latest().find_map(|entry| entry.gated),
            needs_history: match latest().find_map(|entry| entry.needs_history) {
                Some(NeedsHistory::Points(points)) => points,
                Some(NeedsHistory::Enough(true)) => ENOUGH_HISTORY,
                Some(NeedsHistory::Enough(false)) | None => 0,
            },
            better: latest().find_map(|entry| entry.better),
            former_name: latest().find_map(|entry| entry.former_name_of(metric)),
        }
    }
}

impl RuleEntry {
    pub fn metric(&self) -> String {
        self.metric.as_ref().map_or("*".into(), Glob::to_string)
    }

    pub fn admits_device(&self, device: &str) -> bool {
        self.device.as_ref().is_none_or(|glob| glob.matches(device))
    }

    pub fn covers(&self, metric: &str) -> bool {
        self.matched_part(metric).is_some()
    }

    /// Whether it would cover a metric of `case`, given the right name.
    pub fn could_cover(&self, case: &str) -> bool {
        self.covers(&format!("{case}/")) || self.metric.as_ref().is_some_and(|glob| glob.could_match_under(case))
    }

    pub fn has_budget(&self) -> bool {
        self.budget.is_some()
    }

    pub fn amounts(&self) -> impl Iterator<Item = (&'static str, Quantity)> {
        [("budget", self.budget), ("min_change", self.min_change)]
            .into_iter()
            .filter_map(|(key, amount)| Some((key, amount?)))
    }

    /// The whole name, or else its case, `CASE[/AXIS=VALUE...]`, with any number of the axes.
    fn matched_part<'a>(&self, metric: &'a str) -> Option<&'a str> {
        let starts = metric.match_indices('/').map(|(at, _)| &metric[..at]);
        let cases = starts.take_while(|start| start.rsplit_once('/').is_none_or(|(_, last)| last.contains('=')));
        std::iter::once(metric).chain(cases).find(|name| self.metric.as_ref().is_none_or(|glob| glob.matches(name)))
    }

    fn former_name_of(&self, metric: &str) -> Option<String> {
        let former = self.former_name.as_ref()?;
        let matched = self.matched_part(metric)?;
        let renamed = match self.metric().split_once('*') {
            Some((start, end)) => former.replacen('*', matched.strip_prefix(start)?.strip_suffix(end)?, 1),
            None => former.clone(),
        };
        Some(renamed + &metric[matched.len()..])
    }
}

impl Rule {
    /// What pairs must be sampled to, for a verdict under either.
    pub fn stricter_for_pairs(self, other: &Self) -> Self {
        let gated =
            [self.gated, other.gated].into_iter().max_by_key(|gated| gated.map_or(1, |gated| 2 * u8::from(gated)));
        Self {
            paired_floor_pct: self.paired_floor_pct.min(other.paired_floor_pct),
            min_change: self.min_change.filter(|_| self.min_change == other.min_change),
            gated: gated.flatten(),
            ..self
        }
    }
}
