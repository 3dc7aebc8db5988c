//! A device's runs and a series' points, in columns.

use serde::Serialize;

use super::changes::Change;
use super::compact;
use crate::history::{Point, Run, Series, Timeline};
use crate::verdict::Trial;
use crate::verdict::limit::is_red;

/// What a run was made on, as headings and values.
type Setup = Vec<(String, String)>;

#[derive(Default, Serialize)]
pub struct Runs<'a> {
    time: Vec<i64>,
    commit: Vec<Option<&'a str>>,
    excluded: Vec<Option<&'a str>>,
    setup: Vec<usize>,
    setups: Vec<Setup>,
}

#[derive(Default, Serialize)]
pub struct Points {
    pub run: Vec<u32>,
    value: Vec<f32>,
    baseline: Vec<Option<f32>>,
    limit: Vec<Option<f32>>,
    red: Vec<usize>,
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anchored: Option<Anchored>,
}

/// What a series of ratios has besides.
#[derive(Serialize)]
struct Anchored {
    /// One for each point.
    ratios: Vec<Option<Ratio>>,
    /// The runs and values as they were measured.
    plain: Vec<(u32, f32)>,
}

#[derive(Serialize)]
struct Ratio {
    anchor: String,
    ratio: f32,
    /// On the scale of the point's value.
    interval: [f32; 2],
}

impl Ratio {
    fn of(series: &Series, point: &Point) -> Option<Self> {
        let found = series.anchors_at(point).first().filter(|_| point.is_ratio)?;
        let interval = [found.interval.0, found.interval.1].map(|end| compact(point.value * end / found.ratio));
        Some(Self { anchor: found.commit.clone(), ratio: compact(found.ratio), interval })
    }
}

impl<'a> Runs<'a> {
    pub fn of(timeline: &'a Timeline) -> Self {
        let mut runs = Self::default();
        for run in &timeline.runs {
            let setup = setup(run);
            if runs.setups.last() != Some(&setup) {
                runs.setups.push(setup);
            }
            runs.setup.push(runs.setups.len() - 1);
            runs.time.push(run.time.as_second());
            runs.commit.push(run.commit.as_deref());
            runs.excluded.push(run.excluded.as_deref());
        }
        runs
    }
}

fn setup(run: &Run) -> Setup {
    let clocks = run.fingerprint.as_ref().map(|fingerprint| {
        let clocks = &fingerprint.clocks;
        let pinned = [
            clocks.gpu_mhz.map(|mhz| format!("GPU {mhz} MHz")),
            clocks.gpu_memory_mhz.map(|mhz| format!("memory {mhz} MHz")),
            clocks.cpu.as_ref().map(|cpu| format!("CPU {cpu}")),
        ];
        let pinned: Vec<String> = pinned.into_iter().flatten().collect();
        ("Clocks".to_owned(), if pinned.is_empty() { "unpinned".into() } else { pinned.join(", ") })
    });
    let heading = |key: &str| if key == "driver" { "Driver".into() } else { key.to_uppercase() };
    clocks.into_iter().chain(run.environment.iter().map(|(key, value)| (heading(key), value.clone()))).collect()
}

impl Points {
    pub fn new<'a>(series: &Series, trials: impl Iterator<Item = Trial<'a>>, changes: Vec<Change>) -> Self {
        let unit = series.points.last().map(|point| point.unit);
        let plain = series.plain.iter().filter(|it| Some(it.unit) == unit).map(|it| (it.run, compact(it.value)));
        let anchored = (!series.plain.is_empty()).then(|| Anchored { ratios: Vec::new(), plain: plain.collect() });
        let mut points = Self { changes, anchored, ..Self::default() };
        for Trial { point, policy, expectation } in trials {
            points.anchored.iter_mut().for_each(|anchored| anchored.ratios.push(Ratio::of(series, point)));
            if is_red(&expectation, policy.better, point.value) {
                points.red.push(points.run.len());
            }
            points.run.push(point.run);
            points.value.push(compact(point.value));
            points.baseline.push(expectation.baseline.map(compact));
            points.limit.push(expectation.limit.map(compact));
        }
        points
    }

    pub fn was_red(&self, run: u32) -> bool {
        self.red.iter().rev().any(|&at| self.run[at] == run)
    }
}
