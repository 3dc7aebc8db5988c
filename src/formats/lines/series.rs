//! Lines gathered by name, and within a name by labels and worker.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};

use super::entry::{Entry, Source, Traits};
use crate::formats::measure::stated_rate;
use crate::formats::tract;
use crate::results::Unit;

const MOST_SERIES: usize = 100_000;

#[derive(Default)]
pub struct Families {
    pub in_order: Vec<Family>,
    places: HashMap<String, usize>,
    series: usize,
}

/// Every line of one name.
#[derive(Default)]
pub struct Family {
    pub name: String,
    pub unit: Option<Unit>,
    /// What its unit counts. `None` if no line gives a unit.
    subject: Option<String>,
    /// Of the first unit that a line gives.
    pub spelling: String,
    pub traits: Traits,
    /// A source has several series only where its time is shared: one for each sharer.
    pub sources: BTreeMap<Source, BTreeMap<Option<String>, Series>>,
    /// Those that had an invalid window.
    pub with_invalid: BTreeSet<Source>,
    /// The count of invalid windows, if it has windows.
    pub invalid: Option<u32>,
}

#[derive(Default)]
pub struct Series {
    pub values: Vec<f64>,
    pub items: Vec<f64>,
}

impl Family {
    pub fn is_gated(&self) -> bool {
        self.traits.gated.unwrap_or(self.traits.parent.is_none())
    }

    /// With neither a unit nor a direction, a name such as `tokens_per_second` says what its values are.
    pub fn take_unit_from_name(&mut self) {
        let is_bare = self.unit == Some(Unit::Count) && self.subject.is_none() && self.traits.better.is_none();
        if let Some(unit) = tract::unit_if_its_own(&self.name).filter(|_| is_bare) {
            return (self.name, self.unit) = (tract::stored_name(&self.name), Some(unit));
        }
        let Some((unit, factor)) = is_bare.then(|| stated_rate(&self.name)).flatten() else { return };
        self.unit = Some(unit);
        let series = self.sources.values_mut().flat_map(BTreeMap::values_mut);
        series.flat_map(|series| &mut series.values).for_each(|value| *value *= factor);
    }

    /// The sources that had nothing but invalid windows.
    pub fn lost(&self) -> impl Iterator<Item = &Source> {
        self.with_invalid.iter().filter(|source| !self.sources.contains_key(source))
    }
}

impl Families {
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        let place = *self.places.entry(entry.name.clone()).or_insert(self.in_order.len());
        if place == self.in_order.len() {
            self.in_order.push(Family { name: entry.name, ..Family::default() });
        }
        let family = &mut self.in_order[place];
        agree("unit", &mut family.unit, entry.unit)?;
        if family.spelling.is_empty() {
            family.spelling = entry.spelling;
        }
        // `3 ms` and `3 ms/op` may be one thing, and `3 allocs` and `3 calls` are not.
        match entry.subject {
            Some(subject) if subject.is_empty() => _ = family.subject.get_or_insert(subject),
            Some(subject) => {
                family.subject.take_if(|known| known.is_empty());
                agree("unit", &mut family.subject, Some(subject))?;
            }
            None => {}
        }
        agree("direction", &mut family.traits.better, entry.traits.better)?;
        agree("`gated`", &mut family.traits.gated, entry.traits.gated)?;
        agree("parent", &mut family.traits.parent, entry.traits.parent)?;
        family.traits.inconclusive = family.traits.inconclusive.take().or(entry.traits.inconclusive);
        if entry.is_window {
            *family.invalid.get_or_insert(0) += u32::from(entry.value.is_none());
        }
        if let Some(value) = entry.value {
            let series = family.sources.entry(entry.source).or_default().entry(entry.sharer).or_default();
            self.series += usize::from(series.values.is_empty());
            series.values.push(value);
            series.items.extend(entry.items);
        } else {
            self.series += usize::from(family.with_invalid.insert(entry.source));
        }
        ensure!(
            self.series.max(self.in_order.len()) <= MOST_SERIES,
            "there are more than the limit of {MOST_SERIES} series; repeat a name to add a sample to it"
        );
        Ok(())
    }
}

fn agree<T: PartialEq>(what: &str, known: &mut Option<T>, stated: Option<T>) -> Result<()> {
    if stated.is_some() {
        ensure!(
            known.is_none() || *known == stated,
            "an earlier line gave this name another {what}; rename one of them"
        );
        *known = stated;
    }
    Ok(())
}
