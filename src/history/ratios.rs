//! A series' ratios to its anchors, joined into one line that does not depend on the machine.

use std::collections::HashMap;

use super::{Point, Run, Series, Timeline, breaks};
use crate::results::{Anchored, stats};

/// Where a commit stands. Heights compare only within a chain: commits that some ratio leads between.
#[derive(Clone, Copy)]
struct Place {
    chain: u32,
    height: f64,
}

impl Timeline {
    /// With ratios in place of values wherever there are any, scaled so that they read in the metric's unit.
    pub fn by_ratios(mut self) -> Self {
        // A series that touches zero has nights without a ratio, and those may be its steps.
        let has_ratios = |it: &&mut Series| !it.anchors.is_empty() && it.points.iter().all(|point| point.value > 0.0);
        for series in self.series.iter_mut().filter(has_ratios) {
            let mut points = joined(series, &self.runs);
            breaks::bridge(&mut points, &series.points, &self.runs);
            series.plain = std::mem::replace(&mut series.points, points);
        }
        self
    }
}

impl Series {
    /// The last is the anchor for the night after.
    pub fn anchors_at(&self, point: &Point) -> &[Anchored] {
        self.anchors.binary_search_by_key(&point.run, |(run, _)| *run).map_or(&[], |at| &self.anchors[at].1)
    }
}

/// Plain nights stay before the first ratio and after the last. Between them they would cut the line.
fn joined(series: &Series, runs: &[Run]) -> Vec<Point> {
    let places = places(series, runs);
    let mut scales: HashMap<u32, Vec<f64>> = HashMap::new();
    for (point, place) in series.points.iter().zip(&places).filter_map(|(point, place)| Some((point, (*place)?))) {
        scales.entry(place.chain).or_default().push(point.value / place.height);
    }
    let scales: HashMap<u32, Option<f64>> = scales.iter().map(|(&chain, all)| (chain, stats::median(all))).collect();
    let anchored = places.iter().position(Option::is_some).zip(places.iter().rposition(Option::is_some));
    let point = |(at, (point, place)): (usize, (&Point, Option<Place>))| {
        let Some(Place { chain, height }) = place else {
            return anchored.is_none_or(|(first, last)| at < first || at > last).then_some(*point);
        };
        let value = Some(height * scales[&chain]?).filter(|value| value.is_normal())?;
        Some(Point { value, is_ratio: true, coverage: point.coverage.in_chain(chain), ..*point })
    };
    series.points.iter().zip(places).enumerate().filter_map(point).collect()
}

/// One for each point.
fn places<'a>(series: &'a Series, runs: &'a [Run]) -> Vec<Option<Place>> {
    let mut known: HashMap<&str, Place> = HashMap::new();
    let place = |point: &'a Point| {
        let (anchors, run) = (series.anchors_at(point), &runs[point.run as usize]);
        let from =
            |anchor: &Anchored| known.get(&*anchor.commit).map(|it| Place { height: it.height * anchor.ratio, ..*it });
        let place =
            anchors.iter().find_map(from).or(Some(Place { chain: point.run, height: anchors.first()?.ratio }))?;
        // An excluded run may be the only one that joins two anchors, and then the line is better cut.
        if run.excluded.is_none() {
            let ratios = anchors.iter().map(|anchor| (&anchor.commit, anchor.ratio));
            for (commit, ratio) in ratios.chain(run.commit.iter().map(|commit| (commit, 1.0))) {
                known.entry(commit).or_insert(Place { height: place.height / ratio, ..place });
            }
        }
        Some(place)
    };
    series.points.iter().map(place).collect()
}
