//! Work spread over the cores, for what is never timed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The outcomes, in the order of `items`.
pub fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let (next, threads) = (AtomicUsize::new(0), super::machine::cores());
    let share = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        places.map_while(|at| Some((at, work(items.get(at)?)))).collect::<Vec<_>>()
    };
    let mut done: Vec<(usize, U)> = thread::scope(|scope| {
        let helpers: Vec<_> = (0..threads.min(items.len())).map(|_| scope.spawn(share)).collect();
        helpers
            .into_iter()
            .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}
