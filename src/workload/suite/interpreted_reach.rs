//! Has an interpreter's workers say which functions they have, and which of them each benchmark runs.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use crate::instrument::code::{Edits, Function};
use crate::results::Failure;
use crate::sample::{Both, STRETCH, Side};
use crate::workload::worker::protocol::{Left, Outline, Request, Timed};
use crate::workload::worker::{self, Worker};
use crate::workload::{Difference, Reach, Spared};

const BRIEF: Duration = Duration::from_millis(3);
/// What one benchmark leaves in a cache or a fixture, the next one uses without running the code that made it. So
/// those that look clear run again in a process without the others, up to this many times.
const MOST_PASSES: usize = 4;

type Workers = Both<Option<Worker>>;
/// The ids of the functions that a benchmark ran. `None` if it failed, or may have run some unseen.
type Ran = Option<Vec<String>>;

/// A watched benchmark takes `slowdown` times as long.
pub fn find(workers: &mut Workers, difference: &Difference, names: &[String], slowdown: u32) -> Result<Reach, String> {
    if difference.read.is_empty() {
        return Ok(Reach::sparing(names.iter().cloned(), Spared::NotReached));
    }
    let mut watch = |files| workers.base.iter_mut().chain(&mut workers.head).for_each(|it| it.watch(files));
    watch(Some(&difference.read));
    let found = search(workers, difference, names, slowdown);
    workers.base.iter_mut().chain(&mut workers.head).for_each(|it| it.watch(None));
    found
}

fn search(workers: &mut Workers, difference: &Difference, names: &[String], slowdown: u32) -> Result<Reach, String> {
    let ran: Vec<Ran> = names.iter().map(|name| run(workers, &[Side::Base, Side::Head], name, BRIEF)).collect();
    let mut outline = |side| workers.get(side)?.ask::<Outline>(&Request::Outline).map(Option::unwrap_or_default);
    let Both { base, head } = Both::from_fn(|side| outline(side).map_err(|it: Failure| format!("it {}", it.reason)));
    let (base, head) = (base?, head?);
    if let Some(file) = difference.read.iter().find(|it| !base.files.contains(it) && !head.files.contains(it)) {
        return Err(format!("it reads {}, which differs", file.display()));
    }
    let edits = Edits::new(&functions(&base), functions(&head));
    let places: HashMap<&String, usize> = head.functions.iter().map(|function| &function.id).zip(0..).collect();
    // Only a longer run may load it, and then nothing is known of it.
    let is_unknown = |id: &String| difference.read.iter().any(|file| id.starts_with(&format!("{}:", file.display())));
    let entered = |ran: Ran| -> Option<HashSet<usize>> {
        let known = ran?.into_iter().filter(|id| places.contains_key(id) || is_unknown(id));
        known.map(|id| places.get(&id).copied()).collect()
    };
    let mut clear: Vec<(&String, Option<HashSet<usize>>)> = names.iter().zip(ran.into_iter().map(entered)).collect();
    let (mut reached, mut has_looked_longer, mut passes) = (Vec::new(), false, 0);
    loop {
        let is_reached =
            |(_, it): &mut (_, Option<HashSet<usize>>)| it.as_ref().is_none_or(|it| !it.is_disjoint(&edits.edited));
        let before = reached.len();
        reached.extend(clear.extract_if(.., is_reached).map(|(_, entered)| entered));
        if clear.is_empty() || (reached.len() == before && has_looked_longer) {
            break;
        } else if passes == MOST_PASSES {
            return Err("which of its benchmarks run edited code depends on their order".into());
        }
        let is_tainted = reached.len() > before;
        let sets = Vec::from_iter(clear.iter().flat_map(|(_, entered)| entered));
        let are_near = edits.may_reach_later(&sets, &Vec::from_iter(reached.iter().flatten()));
        if is_tainted {
            worker::quit(workers);
        }
        for ((name, functions), is_near) in clear.iter_mut().zip(are_near) {
            let time =
                if is_near && !has_looked_longer { Some(STRETCH * slowdown) } else { is_tainted.then_some(BRIEF) };
            if let Some(time) = time {
                *functions = entered(run(workers, &[Side::Head], name, time));
            }
        }
        (has_looked_longer, passes) = (true, passes + 1);
    }
    // Of a benchmark that could not be watched, nobody knows what it runs.
    let is_run = |at: &usize| reached.iter().any(|entered| entered.as_ref().is_none_or(|it| it.contains(at)));
    let mut reach = Reach::sparing(clear.into_iter().map(|(name, _)| name.clone()), Spared::NotReached);
    for at in edits.edited.iter().filter(|&&at| !head.functions[at].name.is_empty()) {
        reach.add_edited(edits.functions[*at].name.clone(), is_run(at));
    }
    Ok(reach)
}

/// On `sides` at once, for about `time`. It is the head's functions that are returned.
fn run(workers: &mut Workers, sides: &[Side], name: &str, time: Duration) -> Ran {
    let mut turns = crate::sample::Turns::new(sides);
    turns.each(|side| {
        let worker = workers.get(side)?;
        worker.addresses.contains_key(name).then(|| worker.send_enter(name, 0)).transpose()
    });
    let entered = turns.each(|side| workers.get(side)?.receive_entered(name));
    let (began, mut calls) = (Instant::now(), 1_u64);
    while !turns.order.is_empty() {
        let turn = Instant::now();
        turns.each(|side| workers.get(side)?.send(&Request::Time { warm_up: 0, calls }).map(Some));
        turns.each(|side| workers.get(side)?.receive::<Timed>());
        if began.elapsed() >= time || entered.head.as_ref().is_none_or(|it| !it.is_repeatable) {
            break;
        } else if turn.elapsed() < time / 16 {
            calls = calls.saturating_mul(4);
        }
    }
    turns.each(|side| workers.get(side)?.send(&Request::Leave).map(Some));
    let left = turns.each(|side| workers.get(side)?.receive::<Left>());
    left.head?.ran.filter(|_| turns.order.len() == sides.len())
}

/// Without types, a function may call any whose name it mentions.
fn functions(outline: &Outline) -> Vec<Function> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, function) in outline.functions.iter().enumerate() {
        by_name.entry(function.name.rsplit('.').next().unwrap_or_default()).or_default().push(at);
    }
    let function = |it: &worker::protocol::Defined| {
        let mut hasher = DefaultHasher::new();
        (&it.file, &it.name, &it.digest).hash(&mut hasher);
        Function {
            name: format!("{} ({})", it.name, it.file),
            fingerprint: hasher.finish(),
            calls: it.mentions.iter().filter_map(|name| by_name.get(&**name)).flatten().copied().collect(),
            is_stored: it.is_stored,
            ..Function::default()
        }
    };
    outline.functions.iter().map(function).collect()
}
