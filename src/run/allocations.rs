//! After a case has been timed, its heap allocations are counted, through the same loop and the same judge.

use std::collections::BTreeMap;
use std::time::Instant;

use super::PairingConfig;
use super::stop_rules;
use crate::results::{Clocks, Failure, Measured, State};
use crate::sample::{Both, Crashes, FormerName, Reading, Sampler, Samples, Side, Status};
use crate::verdict::judge::sentence;
use crate::workload::{Listed, Prepared, Runner};

/// Counts are hardly noisy, and need little of the case's chance of a false red.
const RISK_SHARE: f64 = 0.05;

pub struct Stage<'a> {
    pub list: &'a [Listed],
    pub config: Option<&'a PairingConfig<'a>>,
    pub former_name: FormerName<'a>,
    pub clocks: &'a Clocks,
    pub observe: &'a mut dyn FnMut(Status, usize),
}

impl Stage<'_> {
    /// Adds to `measured`, for those that were `timed` and may run edited code. What cannot be counted is named.
    pub fn run(self, runner: &mut Runner, prepared: &mut Prepared, timed: &mut Samples, measured: &mut Measured) {
        let Self { list, config, former_name, clocks, observe } = self;
        let is_wanted =
            |&at: &usize| timed.state(at, Side::Head) == State::Measured && !timed.not_reached.contains(&at);
        let wanted: Vec<usize> = (0..list.len()).filter(is_wanted).collect();
        let (case, began) = (prepared.targets.head.case, Instant::now());
        let config = config.map(|config| PairingConfig { risk: config.risk * RISK_SHARE, budget: None, ..*config });
        let samples = Samples::new(&wanted, config.map(|_| former_name));
        let counted = prepared.open_for_allocations(runner, list, clocks).and_then(|mut session| {
            let (mut rule, budget) = stop_rules::choose(&case.name, (None, None), config.as_ref(), &*session, &samples);
            let observe = &mut |_: &Samples, status| observe(status, wanted.len());
            let (crashes, clock) = (&mut Crashes::after(0, config.is_some()), &|| began.elapsed());
            Sampler { rule: &mut *rule, budget, files: &[], crashes, clock, observe }.collect(&mut *session, samples)
        });
        let counted = match counted {
            Ok(counted) => counted,
            Err(failed) => {
                return measured.add_note(format!("allocations were not counted: {}", failed.failure.reason));
            }
        };
        let mut uncounted: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for &at in &wanted {
            match (counted.state(at, Side::Base), counted.state(at, Side::Head)) {
                // Or a change could pass by making the count fail.
                (State::Measured, State::Failed(failure)) if failure.is_crash() => {
                    let failure =
                        Failure { reason: format!("{} while allocations were counted", failure.reason), ..failure };
                    timed.add(Reading {
                        benchmark: at,
                        sides: Both { base: None, head: Some(Err(failure)) },
                        ..Reading::default()
                    });
                }
                (_, State::Failed(Failure { reason, .. })) => uncounted.entry(reason).or_default().push(&list[at].name),
                (State::Failed(Failure { reason, .. }), _) => {
                    uncounted.entry(format!("in the base, {reason}")).or_default().push(&list[at].name);
                }
                _ => {}
            }
        }
        for (reason, names) in uncounted {
            let which = if names.len() == wanted.len() {
                String::new()
            } else {
                format!(" of {}", sentence(names.into_iter()))
            };
            measured.add_note(format!("allocations{which} were not counted: {reason}"));
        }
        measured.metrics.extend(counted.measured(|at| list[at].name.clone()).metrics);
    }
}
