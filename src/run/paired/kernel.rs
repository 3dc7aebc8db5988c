//! A kernel's two builds, taking turns launch by launch in one process.

use super::series::{Series, attach};
use super::sides::Sides;
use super::terms::{Compared, Terms, Unpaired};
use crate::manifest::Case;
use crate::manifest::kernel::Kernel;
use crate::results::{Clocks, Metric, PairedMethod, Unit};
use crate::workload::kernel::{self, Alternation};

pub fn compare(
    case: &Case,
    kernel: &Kernel,
    sides: &Sides,
    clocks: &Clocks,
    terms: &Terms,
) -> Result<Compared, Unpaired> {
    let opened = Alternation::open(case, kernel, &sides.built.head.root, &sides.built.base.root, clocks);
    let mut alternation = opened.map_err(|unpaired| match unpaired {
        kernel::Unpaired::Head(failure) => Unpaired::Head(failure),
        kernel::Unpaired::Base(failure) => Unpaired::Base(failure),
        kernel::Unpaired::NotInBase => Unpaired::New,
    })?;
    let mut clock = terms.start_clock();
    let gpu_time =
        Metric { resolution: Alternation::RESOLUTION_SECONDS, ..Metric::new("gpu_time", 0.0, Unit::Seconds) };
    let mut series = Series::new(terms.rule(&case.name, &gpu_time, 1.0));
    while series.wants_more() && clock.grants_a_pair() {
        let Some(pair) = alternation.pair().map_err(Unpaired::Head)? else { break };
        series.push(pair.base, pair.head);
    }
    let mut measured = alternation.finish();
    if let Some((gpu_time, finding)) = measured.metrics.first_mut().zip(series.conclude(PairedMethod::Interleaved)) {
        attach(gpu_time, &series.rule, finding);
    }
    Ok(Compared { measured, missing: Vec::new() })
}
