//! Compares each executable with the base's, and runs its benchmarks with a breakpoint on the functions that differ.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::time::Duration;

use super::program::Caller;
use super::stopwatch::Mode;
use super::{Compiled, Native};
use crate::instrument::code::{Edits, functions_of, load_alike};
use crate::instrument::profile::Sources;
use crate::process::Watch;
use crate::results::Failure;
use crate::sample::{Both, STRETCH, Side};
use crate::system::parallel;
use crate::workload::{Difference, Reach, Runner, Spared, Targets};

const PROBE: Duration = Duration::from_millis(40);

/// The head's executable, with its breakpoints.
struct Watched<'a> {
    native: &'a mut Native,
    runner: &'a mut Runner,
    /// The functions' places, by their offsets in the file.
    places: HashMap<u64, usize>,
}

pub fn find(
    suite: &mut Compiled,
    runner: &mut Runner,
    targets: &Targets,
    difference: &Difference,
    benchmarks: &[String],
) -> Result<Reach, String> {
    if let Some(file) = difference.read.first() {
        return Err(format!("it reads {}, which differs", file.display()));
    }
    let mut by_program: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    for name in benchmarks {
        let file = |side: Side| Some(suite.sides[side].as_ref()?.find(name).ok()?.1.file());
        if let Some(files) = file(Side::Base).zip(file(Side::Head)) {
            by_program.entry(files).or_default().push(name);
        }
    }
    let (mut reach, mut run) = (Reach::default(), BTreeSet::new());
    let roots = Both::from_fn(|side| &*targets[side].built.root);
    let native = suite.sides.head.as_mut().ok_or("it has no head")?;
    for ((base, head), names) in by_program {
        let mut spare = |names: &[&String], why| reach.spared.extend(names.iter().map(|&name| (name.clone(), why)));
        let is_equal = || fs::read(&base).is_ok_and(|base| fs::read(&head).is_ok_and(|head| base == head));
        if difference.is_exact && (is_equal() || load_alike(Both { base: &base, head: &head })) {
            spare(&names, Spared::Untouched);
            continue;
        }
        let functions =
            parallel::map(&[(&base, roots.base), (&head, roots.head)], |(file, root)| functions_of(file, root));
        let Ok([Some(before), Some(now)]) = <[_; 2]>::try_from(functions) else {
            return Err("only x86-64 programs for Linux, with their symbols, can be compared".into());
        };
        let edits = Edits::new(&before, now);
        let places = edits.worth_watching().into_iter().map(|at| (edits.functions[at].offset, at)).collect();
        let (unreached, entered) = Watched { native, runner, places }.sort(&edits, &names)?;
        spare(&unreached, Spared::NotReached);
        run.extend(entered.intersection(&edits.edited).map(|&at| edits.functions[at].name.clone()));
    }
    for (function, is_run) in (Sources { roots, changed: &difference.changed }).edited_in_compiled_code(&run) {
        reach.add_edited(function, is_run);
    }
    Ok(reach)
}

impl Watched<'_> {
    /// Those of `names` that enter no edited function, and all the functions that any entered.
    fn sort<'n>(&mut self, edits: &Edits, names: &[&'n String]) -> Result<(Vec<&'n String>, HashSet<usize>), String> {
        if edits.edited.is_empty() {
            return Ok((names.into(), HashSet::new()));
        }
        let mut entered = Vec::new();
        for &name in names {
            entered.extend(self.entered(name, false)?.map(|functions| (name, functions)));
        }
        let (clear, reached): (Vec<_>, Vec<_>) = entered.iter().partition(|(_, it)| it.is_disjoint(&edits.edited));
        let sets = [&clear, &reached].map(|part| Vec::from_iter(part.iter().map(|(_, functions)| functions)));
        let (mut unreached, mut all) = (Vec::new(), HashSet::from_iter(sets[1].iter().copied().flatten().copied()));
        for ((name, _), is_near) in clear.iter().zip(edits.may_reach_later(&sets[0], &sets[1])) {
            let later = if is_near { self.entered(name, true)? } else { Some(HashSet::new()) };
            unreached.extend(later.as_ref().filter(|it| it.is_disjoint(&edits.edited)).map(|_| *name));
            all.extend(later.into_iter().flatten());
        }
        Ok((unreached, all))
    }

    /// In one iteration, or in a whole stretch. `None` if the benchmark fails, which the measuring will report.
    fn entered(&mut self, name: &str, for_a_stretch: bool) -> Result<Option<HashSet<usize>>, String> {
        let probe = for_a_stretch.then(|| self.native.probe(self.runner, name, PROBE, Duration::MAX)).transpose();
        let (Ok(probe), Ok((entry, program))) = (probe, self.native.find(name)) else { return Ok(None) };
        let count = probe.map(|probe| probe.iterations.saturating_mul(STRETCH.div_duration_f64(PROBE) as u64));
        let stretch = count.and_then(|count| {
            entry.benchmark.untimed_stretch(program).or_else(|| entry.benchmark.stretch(program, count, STRETCH, false))
        });
        let untimed = || Some(entry.benchmark.untimed(program).filter(|_| !for_a_stretch)?.0);
        let call = stretch.or_else(untimed).unwrap_or_else(|| entry.benchmark.call(program, 1, false));
        let mut caller = Caller { runner: self.runner, program, limit: Duration::MAX };
        let offsets = Vec::from_iter(self.places.keys().copied());
        let run = || -> Result<_, Failure> { caller.run(call, Mode::Wall) };
        match Watch::named_by(&program.job).and_then(|watch| watch.entered(&program.file(), &offsets, run).ok()) {
            Some((Err(_), _)) => Ok(None),
            Some((Ok(_), Some(met))) => Ok(Some(met.iter().filter_map(|it| self.places.get(it).copied()).collect())),
            _ => Err("no breakpoint can be set in it".into()),
        }
    }
}
