//! The outcome of judging, which every renderer shows and the exit code follows from.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::limit::FEW_POINTS;
use super::{BenchmarkOutcome, Conclusion, Gap, Outcome, Severity};
use crate::results::gpu::ChangedKernel;
use crate::results::{Acceptance, Anchored, BenchmarkId, Better, Broken, Flaky, Paired, Results, Unit};

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Whether any inconclusive verdict blocks, and so calls for advice.
    #[serde(skip)]
    pub is_strict: bool,
    pub broken: Vec<BrokenCase>,
    pub flaky: Vec<FlakyCase>,
    pub untouched: Vec<UntouchedCase>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_kernels: Vec<ChangedCode>,
    /// Whether any case was only compiled, and whether any was not.
    #[serde(skip)]
    pub has_compiled: bool,
    #[serde(skip)]
    pub has_timed: bool,
    pub remarks: Vec<Remark>,
    pub devices: Vec<Device>,
    /// Each that a side listed, or that a row belongs to, once.
    pub benchmarks: Vec<BenchmarkOutcome>,
    /// Devices, and sentences on their reds that have one cause.
    #[serde(skip)]
    pub shared_causes: Vec<(String, String)>,
    /// Worst first.
    #[serde(rename = "metrics")]
    pub rows: Vec<Row>,
}

/// In the order that reports list them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Regressed,
    Accepted,
    #[default]
    Inconclusive,
    Missing,
    Improved,
    Unchanged,
    New,
    Ungated,
}

/// One metric on one device.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    pub device: String,
    pub name: String,
    #[serde(skip)]
    pub owner: BenchmarkId,
    pub unit: Option<Unit>,
    pub better: Option<Better>,
    pub value: Option<f64>,
    pub baseline: Option<f64>,
    pub limit: Option<f64>,
    pub threshold_pct: Option<f64>,
    /// Positive when worse.
    pub change_pct: Option<f64>,
    pub attempts: usize,
    pub verdict: Verdict,
    pub remeasured: bool,
    pub points: usize,
    pub baseline_time: Option<Timestamp>,
    pub baseline_age_days: Option<i64>,
    pub stale: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paired: Option<Paired>,
    /// What an anchored nightly measured besides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anchor: Option<Anchored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Acceptance>,
    /// The budget that it is over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<f64>,
    /// Which of its parts account for a red.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    /// The function that profiles name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub culprit: Option<String>,
    /// Its path from the results file's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flame_graph: Option<String>,
    /// It was red as built, and is not over other layouts.
    #[serde(rename = "layout", skip_serializing_if = "crate::results::is_default")]
    pub is_layout: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Why it denies the run a green.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// How the base's manifest defines its case otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redefined: Option<String>,
    /// The suite that it is a benchmark's metric of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// History's newest values, oldest first.
    #[serde(skip)]
    pub recent: Vec<f64>,
    /// Its threshold is its smallest absolute change, which no quieter measurement would narrow.
    #[serde(skip)]
    pub coarse: bool,
    /// History has not shown where the base commit is, or not sharply enough to clear it.
    #[serde(skip)]
    pub needs_base: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// Gated, gone, and nobody has accepted that.
    Missing,
    /// Its program or the GPU's watch calls its value inconclusive, or its direction is in dispute.
    Untrusted,
    /// Its pairs leave a large slowdown open.
    WideInterval,
    /// Past its threshold, in a run that scatters that far both ways.
    Disturbed,
    /// Within its threshold, but much worse than every nightly.
    FarWorse,
    /// Between the old level and a step that nothing has confirmed.
    BetweenLevels,
    /// Its baseline is old, and main has moved since.
    Stale,
}

#[derive(Debug, Serialize)]
pub struct BrokenCase {
    pub device: String,
    #[serde(flatten)]
    pub broken: Broken,
    /// It blocks nothing.
    #[serde(rename = "optional", skip_serializing_if = "crate::results::is_default")]
    pub is_optional: bool,
}

#[derive(Debug, Serialize)]
pub struct FlakyCase {
    pub device: String,
    pub case: String,
    #[serde(flatten)]
    pub flaky: Flaky,
}

#[derive(Debug, Serialize)]
pub struct UntouchedCase {
    pub device: String,
    pub case: String,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct ChangedCode {
    pub device: String,
    #[serde(flatten)]
    pub kernel: ChangedKernel,
    /// Its path from the results file's folder.
    pub diff: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Device {
    pub name: String,
    pub commit: Option<String>,
    pub base_commit: Option<String>,
    /// Whether anything was measured beside it.
    pub paired: bool,
    /// Tracked files differed from `commit`.
    pub dirty: bool,
    /// The newest nightly that any of its metrics was judged against.
    pub baseline_time: Option<Timestamp>,
    pub baseline_age_days: Option<i64>,
    /// Cases that history has and the manifest no longer does.
    pub removed: BTreeSet<String>,
    /// Reasons by case.
    pub skipped: BTreeMap<String, String>,
}

/// Something to say about a device's run: a gap in it, advice on its outcomes, or a note.
#[derive(Debug, PartialEq, Serialize)]
pub struct Remark {
    pub device: String,
    pub weight: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    pub text: String,
}

/// The slowdown that a metric should be able to show to be worth gating.
pub const VISIBLE_SLOWDOWN_PCT: f64 = 10.0;

impl Device {
    pub fn new(results: &Results) -> Self {
        let (name, commit, base_commit) = (results.device.clone(), results.commit.clone(), results.base_commit.clone());
        Self { name, commit, base_commit, dirty: results.provenance.dirty, ..Self::default() }
    }
}

impl Row {
    /// A row of which nothing is known yet.
    pub fn new(device: &str, name: &str, verdict: Verdict) -> Self {
        Self { device: device.into(), name: name.into(), verdict, ..Self::default() }
    }

    /// Past its limit, whether or not that was accepted.
    pub fn is_red(&self) -> bool {
        matches!(self.verdict, Verdict::Regressed | Verdict::Accepted)
    }

    /// Whether anything, history, the base commit or a budget, was there to compare it with.
    pub fn is_compared(&self) -> bool {
        self.value.is_some() && (self.baseline.is_some() || self.limit.is_some())
    }

    pub fn is_compared_with_history(&self) -> bool {
        self.value.is_some() && self.baseline.is_some() && self.paired.is_none()
    }

    pub fn could_be_red(&self) -> bool {
        self.value.is_some() && self.limit.is_some()
    }

    /// Whether `--confirm` should pair it: half way to a red or a gain, or without history that could tell.
    pub fn is_suspect(&self) -> bool {
        let half_way =
            self.change_pct.zip(self.threshold_pct).is_some_and(|(change, threshold)| change.abs() >= threshold / 2.0);
        let blind = self.points < FEW_POINTS || self.stale || self.is_too_noisy() || self.needs_base;
        self.verdict != Verdict::Ungated && (self.verdict <= Verdict::Inconclusive || half_way || blind)
    }

    /// Whether its paired base is clearly better than what history had `screened` it by.
    pub fn has_better_base_than(&self, screened: &Self) -> bool {
        let gap_pct = || self.better?.change_pct(self.baseline?, screened.baseline?);
        gap_pct().zip(screened.threshold_pct).is_some_and(|(gap, threshold)| gap >= threshold)
    }

    /// By its threshold or more.
    pub fn has_gained(&self) -> bool {
        let gain_pct = || self.better?.change_pct(self.value?, self.baseline?);
        gain_pct().zip(self.threshold_pct).is_some_and(|(gain, threshold)| gain >= threshold)
    }

    /// A would-be red or gain, or a value that would deny the run its verdict if it held.
    pub fn needs_retry(&self) -> bool {
        self.verdict == Verdict::Improved || self.looks_worse()
    }

    /// For a row that another one explains or overrules. A budget holds all the same.
    pub(super) fn set_aside(&mut self, verdict: Verdict, why: String) {
        if self.budget.is_none() {
            (self.verdict, self.doubt, self.accepted) = (verdict, None, None);
            self.notes.push(why);
        }
    }

    /// Nothing lifts a budget.
    pub(super) fn may_be_accepted(&self) -> bool {
        self.looks_worse() && self.budget.is_none()
    }

    fn looks_worse(&self) -> bool {
        self.is_red() || matches!(self.doubt, Some(Doubt::FarWorse | Doubt::Disturbed | Doubt::BetweenLevels))
    }

    /// Of two rows for one metric, the one with the greater counts.
    pub fn gravity(&self) -> (bool, bool, bool, f64) {
        let cost =
            self.value.zip(self.better).map(|(value, better)| if better == Better::Lower { value } else { -value });
        (
            self.verdict == Verdict::Regressed,
            self.doubt.is_some(),
            self.is_compared(),
            self.change_pct.or(cost).unwrap_or(0.0),
        )
    }

    pub fn is_too_noisy(&self) -> bool {
        self.verdict == Verdict::Unchanged
            && !self.coarse
            && self.threshold_pct.is_some_and(|pct| pct > VISIBLE_SLOWDOWN_PCT)
    }
}

/// The change of the gated times among `rows`, and how many they are. `None` with fewer than two.
pub fn geometric_mean_pct(rows: &[&Row]) -> Option<(f64, usize)> {
    let times = rows.iter().filter(|row| row.unit == Some(Unit::Seconds) && row.verdict != Verdict::Ungated);
    let logarithms: Vec<f64> = times.filter_map(|row| Some((row.change_pct? / 100.0).ln_1p())).collect();
    let mean = logarithms.iter().sum::<f64>() / logarithms.len() as f64;
    (logarithms.len() > 1 && mean.is_finite()).then(|| (100.0 * mean.exp_m1(), logarithms.len()))
}

impl Report {
    pub fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.verdict == verdict)
    }

    pub fn has(&self, verdict: Verdict) -> bool {
        self.with(verdict).next().is_some()
    }

    pub fn compares_anything(&self) -> bool {
        !self.untouched.is_empty() || self.rows.iter().any(Row::is_compared)
    }

    /// Those that are not `optional`.
    pub fn blocking_failures(&self) -> impl Iterator<Item = &BrokenCase> {
        self.broken.iter().filter(|case| !case.is_optional)
    }

    pub fn conclusion(&self, strict: bool) -> Conclusion {
        let is_red = self.benchmarks.iter().any(|benchmark| benchmark.outcome == Outcome::Regressed);
        if is_red { Conclusion::Regressed } else { self.conclusion_besides_reds(strict) }
    }

    pub fn conclusion_besides_reds(&self, strict: bool) -> Conclusion {
        let gaps = self.remarks.iter().filter(|remark| remark.gap.is_some()).map(|remark| remark.weight);
        let worst = self.benchmarks.iter().map(|benchmark| benchmark.severity).chain(gaps).min();
        let is_earned = match worst {
            None | Some(Severity::Fails) => false,
            Some(Severity::FailsStrict) => !strict,
            Some(Severity::Informs) => true,
        };
        match is_earned {
            false if self.blocking_failures().next().is_none() => Conclusion::NoVerdict,
            false => Conclusion::Broken,
            true if !self.compares_anything() => Conclusion::NothingToCompare,
            true if self.untouched.is_empty() && !self.rows.iter().any(Row::could_be_red) => Conclusion::NothingGated,
            true if self.has(Verdict::Inconclusive) => Conclusion::NoLargeRegression,
            true => Conclusion::NoRegression,
        }
    }

    pub fn note(&mut self, device: &str, text: impl Into<String>) {
        self.add(Remark { device: device.into(), weight: Severity::Informs, gap: None, text: text.into() });
    }

    /// For results that are not there to be judged.
    pub fn note_unreported(&mut self, device: &str, text: impl Into<String>) {
        let (weight, gap) = (Gap::Unreported.severity(false), Some(Gap::Unreported));
        self.add(Remark { device: device.into(), weight, gap, text: text.into() });
    }

    pub(super) fn add(&mut self, remark: Remark) {
        // Shards of one device tend to have the same thing to say.
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    pub fn sort(&mut self) {
        let severity = |row: &Row| {
            let size = row.change_pct.map_or(if row.is_compared() { f64::MAX } else { 0.0 }, f64::abs);
            if row.verdict == Verdict::Unchanged { row.change_pct.unwrap_or(0.0) } else { size }
        };
        self.rows.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(severity(b).total_cmp(&severity(a))));
        self.remarks.sort_by_key(|remark| remark.weight);
    }
}
