//! A program as its functions, in any language: which of them a change edits, and who may come to call those.

mod data;
mod image;
mod machine;

use std::collections::HashSet;

pub use image::load_alike;
pub use machine::{functions_of, have_same_code};

/// Criterion's reading of its arguments. It is compiled anew with each suite, so an edit anywhere can alter its code.
const ARGUMENT_PARSER: &str = "19configure_from_args";

#[derive(Default)]
pub struct Function {
    pub name: String,
    /// Of its name, its code and the constants that it uses, wherever they lie.
    pub fingerprint: u64,
    /// Where a compiled one starts in its file.
    pub offset: u64,
    /// These and the next are places in the program's list.
    pub calls: Vec<usize>,
    /// Those whose address it takes, or finds in its data.
    pub refers_to: Vec<usize>,
    /// Something holds it that anyone could call it through, such as a table of methods.
    pub is_stored: bool,
}

/// The head's functions, beside the base's.
pub struct Edits {
    pub functions: Vec<Function>,
    pub edited: HashSet<usize>,
}

impl Edits {
    pub fn new(base: &[Function], functions: Vec<Function>) -> Self {
        let before: HashSet<u64> = base.iter().map(|function| function.fingerprint).collect();
        let start_up = only_for_arguments(&functions);
        let is_edited = |at: &usize| !before.contains(&functions[*at].fingerprint) && !start_up.contains(at);
        Self { edited: (0..functions.len()).filter(is_edited).collect(), functions }
    }

    /// The edited functions, and all that lead to them.
    pub fn worth_watching(&self) -> HashSet<usize> {
        self.leading_to(self.edited.clone(), true, &HashSet::new())
    }

    /// For each benchmark that briefly `entered` these, and none that is edited: whether it could later on, as with a
    /// buffer that is flushed when full. `elsewhere` is what the benchmarks entered that did reach an edit.
    pub fn may_reach_later(&self, entered: &[&HashSet<usize>], elsewhere: &[&HashSet<usize>]) -> Vec<bool> {
        let all = || entered.iter().chain(elsewhere);
        // What every benchmark runs is the harness, which refers to them all.
        let mut harness: HashSet<usize> = all().next().map_or_else(HashSet::new, |first| (*first).clone());
        harness.retain(|function| all().all(|it| it.contains(function)));
        let unrun: HashSet<usize> = self.edited.iter().copied().filter(|at| all().all(|it| !it.contains(at))).collect();
        // Whoever else holds a table of methods got it from one of these.
        let known: HashSet<usize> = self.functions.iter().flat_map(|it| it.refers_to.iter().copied()).collect();
        let common: HashSet<usize> =
            harness.iter().flat_map(|&at| self.functions[at].refers_to.iter().copied()).collect();
        let is_callable_by_anyone =
            unrun.iter().any(|at| self.functions[*at].is_stored && (!known.contains(at) || common.contains(at)));
        let mut callers = self.leading_to(self.edited.clone(), true, &harness);
        callers.extend(self.leading_to(unrun, false, &HashSet::new()));
        entered.iter().map(|entered| is_callable_by_anyone || !entered.is_disjoint(&callers)).collect()
    }

    fn leading_to(&self, mut found: HashSet<usize>, by_address: bool, passed_over: &HashSet<usize>) -> HashSet<usize> {
        let mut callers = vec![Vec::new(); self.functions.len()];
        for (at, function) in self.functions.iter().enumerate().filter(|(at, _)| !passed_over.contains(at)) {
            let callees = function.calls.iter().chain(function.refers_to.iter().filter(|_| by_address));
            callees.for_each(|&callee| callers[callee].push(at));
        }
        let mut waiting = Vec::from_iter(found.iter().copied());
        while let Some(callee) = waiting.pop() {
            waiting.extend(callers[callee].iter().filter(|&&caller| found.insert(caller)));
        }
        found
    }
}

/// The harness's argument parser, and all that only it leads to. Every benchmark runs them, and none is timed there.
fn only_for_arguments(functions: &[Function]) -> HashSet<usize> {
    let used_by = |at: usize| functions[at].calls.iter().chain(&functions[at].refers_to).copied();
    let mut uses = vec![0; functions.len()];
    (0..functions.len()).flat_map(used_by).for_each(|used| uses[used] += 1);
    let is_parser =
        |at: &usize| functions[*at].name.contains("9criterion") && functions[*at].name.contains(ARGUMENT_PARSER);
    let mut waiting = Vec::from_iter((0..functions.len()).filter(is_parser));
    let mut found = HashSet::from_iter(waiting.iter().copied());
    while let Some(user) = waiting.pop() {
        for used in used_by(user) {
            uses[used] -= 1;
            if uses[used] == 0 && !functions[used].is_stored && found.insert(used) {
                waiting.push(used);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_the_argument_parser_calls_is_no_edit() {
        let function = |(at, (name, calls)): (usize, (&str, &[usize]))| Function {
            name: name.into(),
            fingerprint: at as u64,
            calls: calls.into(),
            ..Function::default()
        };
        let program: [(&str, &[usize]); 5] = [
            ("_ZN9criterion18Criterion$LT$M$GT$19configure_from_args17h0E", &[1, 3]),
            ("get_matches", &[2]),
            ("splice", &[]),
            ("grow", &[]),
            ("benchmark", &[3]),
        ];
        let edits = Edits::new(&[], program.into_iter().enumerate().map(function).collect());
        assert_eq!(edits.edited, HashSet::from([3, 4]));
    }
}
