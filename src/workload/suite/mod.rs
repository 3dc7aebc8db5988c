//! A project's own benchmark suite, run a short slice of one benchmark at a time.
//!
//! In a compiled harness each slice is a fresh process. In an interpreter a worker serves a whole round.

mod asv;
mod interpreted;
mod interpreted_reach;
mod native;
mod pytest;
mod vitest;

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use super::{Kind, Target};
use crate::manifest::{Harness, Invocation};
use crate::results::Failure;
use crate::sample::SampleCount;

pub use native::{NO_TARGETS, OTHER_HARNESS, UNCOMPILED, describe_launch};

const SAMPLES: SampleCount =
    SampleCount { fewest: 3, most: 15, time: Duration::from_millis(500), stops_when_steady: false };

pub fn kind(harness: Harness) -> Box<dyn Kind> {
    match harness {
        Harness::Cargo => native::kind(&native::CARGO),
        Harness::Criterion => native::kind(&native::criterion::DRIVER),
        Harness::Divan => native::kind(&native::divan::DRIVER),
        Harness::Libtest => native::kind(&native::libtest::DRIVER),
        Harness::Go => native::kind(&native::go::DRIVER),
        Harness::Gbench => native::kind(&native::gbench::DRIVER),
        Harness::PytestBenchmark => interpreted::kind(&pytest::DRIVER),
        Harness::Asv => interpreted::kind(&asv::DRIVER),
        Harness::Vitest => interpreted::kind(&vitest::DRIVER),
    }
}

fn command_of<'a>(target: &Target<'a>) -> Result<&'a [String], Failure> {
    let Some(Invocation::Direct(words)) = target.case.command() else { return Err(Failure::new("is not a suite")) };
    Ok(words)
}

/// Each item's place among those equal to it, from 1, and their number.
pub fn ranks<T: Copy + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<(usize, usize)> {
    let mut counts = HashMap::new();
    let ranked: Vec<_> = items.map(|item| (item, *counts.entry(item).and_modify(|n| *n += 1).or_insert(1))).collect();
    ranked.into_iter().map(|(item, rank)| (rank, counts[&item])).collect()
}
