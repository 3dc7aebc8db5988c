//! Two commits, checked out and compared.

use crate::checkout::{Cache, Isolation, Sides, Slot};
use crate::clocks::Guard;
use crate::manifest::{Case, Manifest};
use crate::results::Failure;
use crate::run::base::Checkout;
use crate::run::{Attempt, Measurer, PairingConfig, groups};
use crate::sample::{Both, Side, SideFailure};
use crate::workload::Runner;

pub struct Commits<'a> {
    manifest: &'a Manifest,
    runner: Runner,
    isolation: Isolation,
    cache: Cache,
    guard: &'a Guard,
    /// The commit in each slot.
    held: Both<Option<(String, Checkout)>>,
}

impl<'a> Commits<'a> {
    pub fn new(manifest: &'a Manifest, runner: Runner, cache: Cache, guard: &'a Guard) -> Self {
        Self { manifest, runner, isolation: Isolation::default(), cache, guard, held: Both::default() }
    }

    /// What could not be checked of the sides.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.isolation.notes()
    }

    pub(super) fn compare(
        &mut self,
        case: &Case,
        commits: Both<&str>,
        config: &PairingConfig,
    ) -> Result<Attempt, Failure> {
        let Self { manifest, runner, isolation, cache, guard, held } = self;
        let mut hold = |held: &'_ mut Option<(String, Checkout)>, slot, commit: &str| -> Result<_, Failure> {
            let checkout = match held.take() {
                Some((held, checkout)) if held == commit => checkout,
                _ => Checkout::open(cache, slot, commit, manifest, config).inspect(|it| {
                    runner.forget_builds_in(&it.root);
                    isolation.forget(&it.root);
                })?,
            };
            let (_, checkout) = held.insert((commit.to_owned(), checkout));
            Ok((checkout.root.clone(), checkout.case(case)))
        };
        let (base, head) =
            (hold(&mut held.base, Slot::Base, commits.base)?, hold(&mut held.head, Slot::Next, commits.head)?);
        let cases = Both { base: &base.1, head: &head.1 };
        let sides = Sides::new(cases, Both { base: &base.0, head: &head.0 }, cache)?;
        let only = &Vec::from_iter(config.only_gated.map(|metric| metric.owner.benchmark.clone()));
        let compared = Measurer { runner, isolation, guard, only, worked_before: 0, observe: &mut |_, _, _| {} }
            .compare(cases, &sides, config);
        let compared = groups::split(case, compared).remove(0).map_err(|SideFailure { side, failure }| match side {
            Side::Head => failure,
            Side::Base => Failure { reason: format!("at {}, {}", commits.base, failure.reason), ..failure },
        })?;
        compared.failure(Side::Head).cloned().map_or_else(|| trusted(compared), Err)
    }
}

/// A comparison on a disturbed GPU must neither steer the search nor pass for no difference.
fn trusted(attempt: Attempt) -> Result<Attempt, Failure> {
    let doubts: Option<Vec<&String>> =
        attempt.measured.metrics.iter().map(|metric| metric.inconclusive.as_ref()).collect();
    match doubts.as_deref() {
        Some([doubt, ..]) => Err(Failure::new(doubt.as_str())),
        _ => Ok(attempt),
    }
}
