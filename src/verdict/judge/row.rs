//! One measured metric's verdict.

use jiff::Timestamp;

use super::{Judged, is_same_commit};
use crate::results::{
    ALL_CALLS, Acceptance, COVERAGE_LABEL, Expectation, Metric, Paired, PairedVerdict, REDEFINED_DETAIL, amount,
    reversed_pct,
};
use crate::verdict::allowance::allowance;
use crate::verdict::limit::{self, Policy};
use crate::verdict::{Doubt, Row, Rule, VISIBLE_SLOWDOWN_PCT, Verdict, pairs};

/// Absorbs rounding, so that a change of exactly 12% is within an acceptance of 12%.
const SLACK_PCT: f64 = 1e-9;
/// History clears a value for `--confirm` only if a slowdown of this much is as many noises away.
const CLEARED_PCT: f64 = 5.0;
const CLEARING_NOISES: f64 = 3.0;

impl Judged<'_> {
    /// A change's own thresholds may tighten the gate at once, and loosen it only when they are merged.
    pub(super) fn row(&self, metric: &Metric) -> Row {
        let rule = self.thresholds.rule(&self.results.device, &metric.name);
        let row = self.row_under(metric, rule);
        let Some(before) = self.base_thresholds.as_ref().filter(|_| row.verdict != Verdict::Regressed) else {
            return row;
        };
        let rule = before.rule(&self.results.device, &metric.name);
        let mut strict = self.row_under(metric, rule.clone());
        if strict.budget.is_some() {
            self.accept(&mut strict, self.limits.policy(metric, &rule), metric.value, None);
        }
        strict
            .notes
            .push("judged by the base's thresholds: looser ones apply once merged, or with `--thresholds FILE`".into());
        if strict.verdict == Verdict::Regressed || (strict.is_red() && !row.is_red()) { strict } else { row }
    }

    fn row_under(&self, metric: &Metric, rule: Rule) -> Row {
        let rule = Rule { paired_floor_pct: self.results.paired_floor_pct.unwrap_or(rule.paired_floor_pct), ..rule };
        let policy = self.limits.policy(metric, &rule);
        let paired = pairs::compare(metric, &policy);
        let expectation = self.limits.expect(policy, &rule);
        let mut row = Row {
            owner: self.list.owner(metric),
            unit: Some(metric.unit),
            better: Some(policy.better),
            value: Some(metric.value),
            anchor: metric.anchors.first().cloned(),
            attempts: metric.attempts.len().max(1),
            remeasured: metric.attempts.len() > 1 || paired.is_some(),
            ..Row::new(&self.results.device, &metric.name, Verdict::New)
        };
        match &paired {
            Some(paired) => by_pairs(&mut row, paired, policy),
            None => self.by_history(&mut row, metric, policy, &expectation, &rule),
        }
        let is_large = row.change_pct.is_none_or(|pct| reversed_pct(pct) >= VISIBLE_SLOWDOWN_PCT);
        if row.verdict == Verdict::Improved && is_large && metric.is_direction_assumed && !policy.states_direction {
            (row.verdict, row.doubt) = (Verdict::Inconclusive, Some(Doubt::Untrusted));
            row.notes.push("its unit does not tell which way is better; say which in a rule's `better`".into());
        }
        row.recent = expectation.recent;
        // A budget holds whatever history, the base commit or an acceptance says.
        let own_budget = limit::hold(policy, None, &rule).limit;
        let budget = own_budget.or(expectation.limit.filter(|_| expectation.budgeted));
        let over_budget =
            Expectation { limit: budget, budgeted: true, baseline: row.baseline, ..Expectation::default() };
        if let Some(reason) = metric.inconclusive.as_ref().filter(|_| row.verdict != Verdict::Ungated) {
            (row.verdict, row.doubt) = (Verdict::Inconclusive, Some(Doubt::Untrusted));
            row.notes.push(reason.clone());
        } else if limit::is_red(&over_budget, policy.better, metric.value) {
            row.verdict = Verdict::Regressed;
            row.budget = budget;
        } else if row.may_be_accepted() {
            let step = expectation.unconfirmed_step.filter(|_| row.doubt == Some(Doubt::BetweenLevels));
            self.accept(&mut row, policy, metric.value, step.map(|step| step.better_level));
        }
        row.doubt.take_if(|_| matches!(row.verdict, Verdict::Regressed | Verdict::Accepted));
        let case = self.list.case(&row.owner.case);
        row.redefined = case
            .and_then(|case| case.details.get(REDEFINED_DETAIL).cloned())
            .filter(|_| row.verdict != Verdict::Ungated);
        row.suite = case.filter(|case| case.is_suite).map(|case| case.name.clone());
        let margin = row.threshold_pct.zip(row.baseline).map(|(pct, baseline)| pct * baseline.abs() / 100.0);
        row.coarse = margin.is_some_and(|margin| margin < (1.0 + SLACK_PCT) * policy.min_change);
        if row.is_red() && row.paired.is_none() {
            row.notes.extend(self.what_else_changed(&row.owner.case));
        }
        row
    }

    fn by_history(&self, row: &mut Row, metric: &Metric, policy: Policy, expectation: &Expectation, rule: &Rule) {
        let Expectation { baseline, limit, threshold_pct, points, baseline_time, .. } = *expectation;
        let age = baseline_time.map(|then| self.results.time.duration_since(then));
        (row.baseline, row.limit, row.threshold_pct) = (baseline, limit, threshold_pct);
        (row.points, row.baseline_time) = (points, baseline_time);
        row.change_pct = baseline.and_then(|baseline| policy.better.change_pct(baseline, metric.value));
        row.baseline_age_days = age.map(|age| age.as_hours().max(0) / 24);
        row.stale = limit.is_some() && age.is_some_and(|age| age.as_secs() > i64::from(rule.max_age_days) * 86_400);
        row.notes.extend(expectation.note.clone());
        let is_red = |value| limit::is_red(expectation, policy.better, value);
        // What main has gained, or had before a bad night, is not this change's doing.
        let others = [expectation.unconfirmed_step.map(|step| step.better_level), expectation.recent.last().copied()];
        let is_gain = |baseline| {
            let mut levels = others.into_iter().flatten().chain([baseline]);
            levels.all(|level| limit::is_gain(policy, level, metric.value, threshold_pct.unwrap_or(f64::MAX)))
        };
        row.verdict = match (baseline, limit) {
            _ if is_red(metric.value) => Verdict::Regressed,
            (Some(_), None) => Verdict::Ungated,
            (None, None) if !policy.gated => Verdict::Ungated,
            (None, _) => Verdict::New,
            (Some(baseline), Some(_)) if is_gain(baseline) => Verdict::Improved,
            (Some(_), Some(_)) => Verdict::Unchanged,
        };
        let is_between = limit::is_between_levels(expectation, policy.better, metric.value);
        let is_total = metric.labels.get(COVERAGE_LABEL).is_some_and(|coverage| coverage == ALL_CALLS);
        if is_total && row.verdict == Verdict::New && self.limits.has_any_point(&metric.name) {
            (row.verdict, row.doubt) = (Verdict::Inconclusive, Some(Doubt::Untrusted));
            row.notes = vec!["some calls are much slower than the typical one, which no nightly has shown".into()];
        } else if row.verdict == Verdict::Improved && self.limits.disputes_direction(policy, rule) {
            (row.verdict, row.doubt) = (Verdict::Inconclusive, Some(Doubt::Untrusted));
            row.notes.push("in history the other direction is better; say which in a rule's `better`".into());
        } else if limit::is_far_worse(expectation, policy, metric.value) {
            (row.verdict, row.doubt) = (Verdict::Inconclusive, Some(Doubt::FarWorse));
        } else if let Some(step) = expectation.unconfirmed_step.filter(|_| is_between) {
            (row.verdict, row.doubt) = (Verdict::Inconclusive, Some(Doubt::BetweenLevels));
            row.notes.push(format!("the true level may be {}", amount(step.better_level, metric.unit)));
        } else if row.stale && self.has_main_moved_since(baseline_time) {
            row.doubt = Some(Doubt::Stale);
        }
        let is_past_newest = expectation.recent.last().zip(threshold_pct).is_some_and(|(&newest, pct)| {
            policy.better.is_worse(metric.value, limit::limit(policy.better, newest, pct, policy.min_change).0)
        });
        let is_redefined = self.redefined.contains(&*row.owner.case);
        let cleared_pct = CLEARED_PCT.max(policy.floor_pct).max(baseline.map_or(0.0, |it| policy.paired_floor_at(it)));
        let noise_pct = expectation.noise_pct.or(threshold_pct.map(|pct| pct / CLEARING_NOISES)).unwrap_or(0.0);
        let is_blunt = row.change_pct.is_some_and(|pct| pct + CLEARING_NOISES * noise_pct >= cleared_pct);
        let is_of_base = is_same_commit(self.commit_at(baseline_time), self.results.base_commit.as_ref());
        row.needs_base = !is_of_base || is_blunt || expectation.unconfirmed || is_past_newest || is_redefined;
        if row.verdict != Verdict::Regressed && metric.attempts.first().is_some_and(|&first| is_red(first)) {
            row.notes.push("cleared by retry".into());
        }
    }

    /// What cannot be told is taken to have moved.
    fn has_main_moved_since(&self, baseline_time: Option<Timestamp>) -> bool {
        !is_same_commit(
            self.commit_at(baseline_time),
            self.results.main_commit.as_ref().or(self.results.commit.as_ref()),
        )
    }

    /// Of the nightly that began then. Only the newest few are known, and a baseline may be older than them all.
    fn commit_at(&self, time: Option<Timestamp>) -> Option<&String> {
        let nightlies = &self.limits.origin.nightlies;
        let at = nightlies.iter().rposition(|nightly| Some(nightly.time) >= time)?;
        let is_known = at + 1 < nightlies.len() || Some(nightlies[at].time) == time || nightlies.len() == 1;
        nightlies[at].commit.as_ref().filter(|_| is_known)
    }

    /// The change is that from its baseline, unless it is `from` another level.
    fn accept(&self, row: &mut Row, policy: Policy, value: f64, from: Option<f64>) {
        let Some((largest, up_to_pct)) = self.allowed(row, policy, value) else { return };
        let change_pct = from.map_or(row.change_pct, |level| policy.better.change_pct(level, value));
        if change_pct.is_some_and(|change| change <= up_to_pct + SLACK_PCT) {
            (row.verdict, row.accepted) = (Verdict::Accepted, Some(Acceptance { up_to_pct, ..largest.clone() }));
        } else {
            row.notes.push(format!("accepted only up to {}%", up_to_pct as f32));
        }
    }

    /// The largest of the acceptances that apply to it, and what they come to.
    pub(super) fn allowed(&self, row: &Row, policy: Policy, value: f64) -> Option<(&Acceptance, f64)> {
        let applies = |acceptance: &&Acceptance| match (acceptance.merged, acceptance.in_history) {
            (false, _) => true,
            // The base commit has the merged slowdown too, so a paired red is another one.
            _ if row.paired.is_some() => false,
            (true, false) => true,
            (true, true) if row.baseline_time.is_some_and(|time| Some(time) <= acceptance.merged_after) => true,
            // A nightly has shown what it cost, and anything on top of that is new.
            (true, true) => row.recent.last().is_some_and(|&latest| {
                let (limit, _) =
                    limit::limit(policy.better, latest, row.threshold_pct.unwrap_or(0.0), policy.min_change);
                value == latest || policy.better.is_worse(limit, value)
            }),
        };
        allowance(self.results.acceptances.iter().filter(applies), &row.name)
    }

    /// Other suspects for a red against history.
    fn what_else_changed(&self, case: &str) -> Vec<String> {
        let origin = &self.limits.origin;
        let software = self.results.environment.iter().filter_map(|(name, now)| {
            origin
                .environment
                .get(name)
                .filter(|then| *then != now)
                .map(|then| format!("{name} changed from {then} to {now}"))
        });
        software.chain(self.redefined.contains(case).then(|| "its case's definition has changed".into())).collect()
    }
}

fn by_pairs(row: &mut Row, paired: &Paired, policy: Policy) {
    (row.baseline, row.change_pct) = (Some(paired.base), paired.change_pct);
    (row.attempts, row.paired) = (paired.pairs, Some(paired.clone()));
    row.verdict = match paired.verdict {
        _ if !policy.gated => return row.verdict = Verdict::Ungated,
        PairedVerdict::Unchanged => Verdict::Unchanged,
        PairedVerdict::Improved => Verdict::Improved,
        PairedVerdict::Regressed => Verdict::Regressed,
        PairedVerdict::Inconclusive => Verdict::Inconclusive,
    };
    row.doubt = pairs::leaves_large_slowdown_open(paired).then_some(match paired.to_settle {
        None if paired.interval_pct.is_none() && paired.pairs >= pairs::FIRST_LOOK => Doubt::Untrusted,
        _ => Doubt::WideInterval,
    });
    row.threshold_pct = Some(paired.floor_pct);
    row.limit = Some(limit::limit(policy.better, paired.base, paired.floor_pct, 0.0).0);
    row.notes.extend(paired.note.clone().filter(|_| row.verdict == Verdict::Inconclusive));
}
