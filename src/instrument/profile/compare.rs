//! Which function accounts for a slowdown. Profiles are compared for equal work, since by shares a function
//! that did not change looks faster whenever another gets slower.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Profile, Sources};
use crate::results::{Culprit, Finding, Stack};
use crate::sample::{Both, Side};

/// Standard errors. Many functions are looked at, and samples that follow each other are not independent.
const SIGNIFICANT: f64 = 3.5;
/// The share of the slowdown that a function must account for, or one that the change edits.
const MOST: f64 = 0.5;
const MUCH: f64 = 0.3;
const FEWEST_SAMPLES: f64 = 30.0;
/// A flame graph leaves out what is narrower than this share.
const VISIBLE: f64 = 0.002;
const DEEPEST: usize = 80;

pub struct Comparison<'a> {
    pub profiles: &'a Both<Profile>,
    /// What the head spends in all, where the base spends one on the same work.
    pub ratio: f64,
}

/// A function's share of its side's profile.
#[derive(Clone, Copy, Default)]
struct Shares {
    with_callees: Both<f64>,
    own: Both<f64>,
    /// In the head, summed by weight.
    depth: f64,
}

impl Comparison<'_> {
    pub fn finding(&self, sources: &Sources) -> Finding {
        let enough =
            |profile: &Profile| profile.total() > 0.0 && profile.samples.is_none_or(|count| count >= FEWEST_SAMPLES);
        if !(enough(&self.profiles.base) && enough(&self.profiles.head) && self.ratio > 1.0) {
            return Finding::Unclear;
        }
        let explained = |shares: Both<f64>| (self.ratio * shares.head - shares.base) / (self.ratio - 1.0);
        let mut candidates: Vec<(&str, Shares)> = self.shares().into_iter().collect();
        candidates.retain(|(_, it)| explained(it.with_callees) >= MUCH && self.is_significant(it.with_callees));
        // The innermost first.
        let depth = |shares: &Shares| shares.depth / shares.with_callees.head;
        candidates.sort_by(|one, other| depth(&other.1).total_cmp(&depth(&one.1)).then(one.0.cmp(other.0)));
        let definitions: Vec<_> =
            candidates.iter().map(|(name, _)| sources.find(name, self.profiles.head.line_of(name))).collect();
        let is_edited = |at: &usize| definitions[*at].as_ref().is_some_and(|found| found.is_edited);
        let main = || (0..candidates.len()).filter(|&at| explained(candidates[at].1.with_callees) >= MOST);
        let innermost = main().next();
        // Whatever holds nearly everything accounts for any slowdown, and tells nothing.
        let is_specific = |at: &usize| {
            let Shares { with_callees, own, .. } = candidates[*at].1;
            !candidates[*at].0.starts_with('[') && (with_callees.base < 0.9 || explained(own) >= MOST)
        };
        let edited = main().find(is_edited).or_else(|| (0..candidates.len()).find(is_edited));
        let own = || main().filter(is_specific).find(|&at| definitions[at].is_some());
        let Some(at) = edited.or_else(own).or_else(|| main().find(is_specific)) else { return Finding::Unclear };
        Finding::Function(Culprit {
            function: candidates[at].0.into(),
            place: definitions[at].as_ref().map(|found| found.place.clone()),
            share_pct: (100.0 * explained(candidates[at].1.with_callees)).min(100.0).round(),
            is_edited: is_edited(&at),
            // In a recursion, what it calls calls it too.
            mostly_in: innermost
                .filter(|&inner| inner < at && is_specific(&inner) && explained(candidates[at].1.own) < MOST)
                .map(|inner| candidates[inner].0.into()),
        })
    }

    /// `FILE:LINE` within the function, whose weight grew most. Lines move, so they are matched by their text.
    pub fn grown_line(&self, function: &str, sources: &Sources) -> Option<String> {
        let lines = Both::from_fn(|side| {
            let (profile, scale) = (&self.profiles[side], if side == Side::Head { self.ratio } else { 1.0 });
            let lines = profile.lines.get(function).into_iter().flatten();
            Vec::from_iter(
                lines.filter_map(|(line, weight)| Some((sources.line(side, line)?, scale * weight / profile.total()))),
            )
        });
        let weight =
            |side: Side, text: &str| lines[side].iter().filter(|it| it.0.1 == text).map(|it| it.1).sum::<f64>();
        let growth = |text: &str| weight(Side::Head, text) - weight(Side::Base, text);
        lines.head.iter().max_by(|one, other| growth(&one.0.1).total_cmp(&growth(&other.0.1))).map(|it| it.0.0.clone())
    }

    /// With the narrow ends of stacks given to their callers, which keeps a results file small.
    pub fn stacks(&self) -> Vec<Stack> {
        let scales = Both { base: 1.0 / self.profiles.base.total(), head: self.ratio / self.profiles.head.total() };
        let all = || {
            [Side::Base, Side::Head].into_iter().flat_map(|side| {
                let stacks = self.profiles[side].stacks.iter();
                stacks.map(move |(stack, weight)| (side, &stack[..stack.len().min(DEEPEST)], weight * scales[side]))
            })
        };
        let mut widths: HashMap<&[String], f64> = HashMap::new();
        all().for_each(|(_, stack, weight)| {
            (1..=stack.len()).for_each(|end| *widths.entry(&stack[..end]).or_default() += weight / 2.0)
        });
        let mut kept: BTreeMap<&[String], Both<f64>> = BTreeMap::new();
        for (side, stack, weight) in all() {
            let end = (1..=stack.len()).take_while(|&end| widths[&stack[..end]] >= VISIBLE).count();
            kept.entry(&stack[..end]).or_default()[side] += weight;
        }
        let stack =
            |(functions, Both { base, head }): (&[String], _)| Stack { functions: functions.into(), base, head };
        kept.into_iter().map(stack).filter(|it| (it.base + it.head).is_normal()).collect()
    }

    fn shares(&self) -> HashMap<&str, Shares> {
        let mut shares: HashMap<&str, Shares> = HashMap::new();
        for side in [Side::Base, Side::Head] {
            let total = self.profiles[side].total();
            for (stack, weight) in &self.profiles[side].stacks {
                let mut counted = HashSet::new();
                for (depth, function) in stack.iter().enumerate().filter(|(_, function)| counted.insert(*function)) {
                    let entry = shares.entry(function).or_default();
                    entry.with_callees[side] += weight / total;
                    entry.depth += if side == Side::Head { depth as f64 * weight / total } else { 0.0 };
                }
                if let Some(function) = stack.last() {
                    shares.entry(function).or_default().own[side] += weight / total;
                }
            }
        }
        shares
    }

    fn is_significant(&self, shares: Both<f64>) -> bool {
        let variance = |side| {
            self.profiles[side]
                .samples
                .map_or(0.0, |count: f64| (shares[side] * (1.0 - shares[side])).max(1.0 / count) / count)
        };
        let error = (self.ratio.powi(2) * variance(Side::Head) + variance(Side::Base)).sqrt();
        self.ratio * shares.head - shares.base > SIGNIFICANT * error
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;

    fn named(base: &[(&str, f64)], head: &[(&str, f64)], ratio: f64) -> Option<(String, f64)> {
        let profile = |stacks: &&[(&str, f64)]| Profile {
            stacks: stacks
                .iter()
                .map(|(stack, count)| (stack.split(' ').map(String::from).collect(), *count))
                .collect(),
            samples: Some(stacks.iter().map(|(_, count)| count).sum()),
            ..Profile::default()
        };
        let sources = Sources { roots: Both::from_fn(|_| Path::new("/")), changed: &BTreeSet::new() };
        match (Comparison { profiles: &Both { base, head }.map(profile), ratio }).finding(&sources) {
            Finding::Function(culprit) => Some((culprit.function, culprit.share_pct)),
            _ => None,
        }
    }

    #[test]
    fn the_function_is_the_one_whose_time_grew_and_not_the_largest() {
        let base = [("main lex", 4000.0), ("main parse", 500.0), ("main print", 500.0)];
        let head = [("main lex", 2000.0), ("main parse", 500.0), ("main print", 250.0)];
        assert_eq!(named(&base, &head, 1.1), Some(("parse".into(), 100.0)));
    }

    #[test]
    fn sampling_error_and_an_even_slowdown_name_nothing() {
        let base = [("main a", 33.0), ("main b", 33.0), ("main c", 34.0)];
        assert_eq!(named(&base, &[("main a", 38.0), ("main b", 31.0), ("main c", 31.0)], 1.05), None);
        assert_eq!(named(&base, &base, 2.0), None);
    }
}
