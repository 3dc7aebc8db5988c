//! Another commit's cases, under the names that they have in ours.

use std::collections::{HashMap, HashSet};

use super::PairingConfig;
use crate::manifest::{Case, Manifest};

/// A case that only `theirs` has is one that only `ours` has, if a rule says so or they differ in nothing else.
pub fn follow(theirs: &mut Manifest, ours: &Manifest, config: &PairingConfig) {
    let names = |manifest: &Manifest| manifest.cases.iter().map(|case| case.name.clone()).collect::<HashSet<_>>();
    let (our_names, their_names) = (names(ours), names(theirs));
    let all_but_name = |case: &Case| (case.definition.clone(), case.name[case.table_name().len()..].to_owned());
    let gone = || theirs.cases.iter().zip(0..).filter(|(case, _)| !our_names.contains(&case.name));
    let by_name: HashMap<String, usize> = gone().map(|(case, at)| (case.name.clone(), at)).collect();
    let by_definition: HashMap<_, usize> = gone().map(|(case, at)| (all_but_name(case), at)).collect();
    for case in ours.cases.iter().filter(|case| !their_names.contains(&case.name)) {
        let by_rule = config.thresholds.former_case(config.device, &case.name, |name| by_name.contains_key(name));
        let place = by_rule.and_then(|name| by_name.get(&name)).or_else(|| by_definition.get(&all_but_name(case)));
        if let Some(own) = place.map(|&at| &mut theirs.cases[at]).filter(|own| own.former_name.is_none()) {
            own.former_name = Some(std::mem::replace(&mut own.name, case.name.clone()));
            own.axes.clone_from(&case.axes);
        }
    }
}
