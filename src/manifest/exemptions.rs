//! `devices` and `optional`, which take a case out of the gate, and `instructions` and `budget`, which can blunt it.
//! A change that adds one cannot pass by it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::Manifest;
use super::forms::{OrList, tables};
use crate::input::toml_file;
use crate::input::values::TimeSpan;

/// A budget of this much gives a case no less than it gets without one.
const AMPLE_BUDGET: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exemption {
    #[default]
    None,
    /// Its failure blocks nothing.
    Optional,
    /// It is left out on this device.
    OtherDevices,
    /// The change under test adds this key, so the case runs, and may fail only as it does in the base.
    Proposed(&'static str),
}

/// As much of an earlier manifest as matters here, since the rest may be what the change repairs.
#[derive(Deserialize)]
struct Earlier {
    #[serde(default, deserialize_with = "tables")]
    case: Vec<EarlierCase>,
}

#[derive(Deserialize)]
struct EarlierCase {
    name: String,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    devices: OrList<String>,
    #[serde(default)]
    instructions: bool,
    budget: Option<TimeSpan>,
}

fn earlier_cases(before: Option<&str>) -> Vec<EarlierCase> {
    let parse = |text: &str| toml_file::parse::<Earlier>(Path::new(""), text.trim_start_matches('\u{feff}')).ok();
    before.and_then(parse).map_or(Vec::new(), |manifest| manifest.case)
}

impl Manifest {
    /// Whether it has any key that counts only once it is merged.
    pub fn has_exemptions(&self) -> bool {
        self.cases.iter().any(|case| {
            case.exemption != Exemption::None
                || !case.devices.is_empty()
                || case.counts_instructions
                || case.budget.is_some()
        })
    }

    /// Measures as the manifest `before` the change did, where the change would have less measured. Returns what to
    /// say of that.
    pub fn keep_measuring(&mut self, before: Option<&str>, is_paired: bool) -> BTreeSet<String> {
        let (earlier, mut notes) = (earlier_cases(before), BTreeSet::new());
        let names: BTreeSet<String> = self.cases.iter().map(|case| case.table_name().into()).collect();
        for case in self.cases.iter_mut().filter(|case| case.selected) {
            let name = case.table_name().to_owned();
            // Under a new name, it may be any case that is gone.
            let is_known = earlier.iter().any(|table| table.name == name);
            let formerly =
                || earlier.iter().filter(|it| if is_known { it.name == name } else { !names.contains(&it.name) });
            let mut hold_back = |what: &str| notes.insert(format!("{name} {what} applies once it is merged."));
            // Tables that share a name cannot be told apart here, so one that was timed speaks for all.
            if case.counts_instructions && !self.selection.counts_instructions && formerly().any(|it| !it.instructions)
            {
                case.counts_instructions = false;
                hold_back("was timed, as it is before this change: a count misses waiting, so its new `instructions`");
            }
            let budgets = || formerly().map(|table| table.budget.map(|budget| budget.0));
            if let Some(budget) = case.budget.filter(|_| is_paired && !budgets().any(|it| it == case.budget))
                && let Some(former) = budgets().find(|former| budget < former.unwrap_or(AMPLE_BUDGET))
            {
                case.budget = former;
                hold_back("got the time that it has before this change: its new `budget`");
            }
        }
        notes
    }

    /// `before` is the manifest's text before a change that edits it.
    pub fn apply_exemptions(&mut self, before: Option<&str>) {
        let earlier = earlier_cases(before);
        for case in &mut self.cases {
            let formerly = || earlier.iter().filter(|table| table.name == case.table_name());
            // A new case may need a GPU that this device lacks, while one that may only fail can be tried in the base.
            let was_left_out =
                formerly().count() == 0 || formerly().any(|it| self.selection.leaves_out(it.devices.items()));
            let was_optional = before.is_none() || formerly().any(|table| table.optional);
            let is_optional = case.exemption == Exemption::Optional;
            case.exemption = match self.selection.leaves_out(&case.devices) {
                true if was_left_out => Exemption::OtherDevices,
                _ if is_optional && was_optional => Exemption::Optional,
                true => Exemption::Proposed("devices"),
                false if is_optional => Exemption::Proposed("optional"),
                false => Exemption::None,
            };
            case.selected &= case.exemption != Exemption::OtherDevices;
        }
    }
}
