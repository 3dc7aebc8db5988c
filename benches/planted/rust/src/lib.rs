//! Ten functions, each of which gets slower in its own way when `PLANTED` names it.

mod planted;

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::process::{self, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use planted::PLANTED;

/// Steps that take about 0.1 ms.
const UNIT: usize = 75_000;
/// A call that is long beside a sleep, or the start of a thread or a process.
const LONG: usize = 20 * UNIT;
const PAUSE: Duration = Duration::from_millis(1);

fn mix(hash: u64, value: u64) -> u64 {
    (hash ^ (hash >> 29) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(never)]
fn work(steps: usize) {
    black_box((0..black_box(steps) as u64).fold(1, mix));
}

fn count(calls: &AtomicUsize) -> usize {
    calls.fetch_add(1, Ordering::Relaxed) + 1
}

pub fn steady() {
    work(if PLANTED == "steady" { UNIT * 14 / 10 } else { UNIT });
}

pub fn stall() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    work(UNIT);
    if PLANTED == "stall" && count(&CALLS).is_multiple_of(2000) {
        work(900 * UNIT);
    }
}

pub fn late() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    work(UNIT);
    if PLANTED == "late" && count(&CALLS) > 3000 {
        work(UNIT * 6 / 10);
    }
}

pub fn sleep() {
    work(LONG);
    if PLANTED == "sleep" {
        thread::sleep(PAUSE);
    }
}

/// A record is written in small pieces instead of at once.
pub fn io() {
    static LOG: LazyLock<File> = LazyLock::new(|| {
        let path = env::temp_dir().join(format!("planted-{}", process::id()));
        let file = File::create_new(&path).unwrap();
        fs::remove_file(path).unwrap();
        file
    });
    let record = [b'x'; 4096];
    let piece = if PLANTED == "io" { 64 } else { record.len() };
    work(UNIT);
    for (index, bytes) in record.chunks(piece).enumerate() {
        LOG.write_all_at(bytes, (index * piece) as u64).unwrap();
    }
}

/// Another thread keeps the lock while it waits.
pub fn lock() {
    let state = Mutex::new(());
    let (sender, taken) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| {
            let guard = state.lock().unwrap();
            let deadline = Instant::now() + PAUSE;
            sender.send(()).unwrap();
            if PLANTED != "lock" {
                drop(guard);
            }
            thread::sleep(deadline.saturating_duration_since(Instant::now()));
        });
        taken.recv().unwrap();
        let _guard = state.lock().unwrap();
        work(LONG);
    });
}

pub fn parallel() {
    thread::scope(|scope| {
        if PLANTED == "parallel" {
            work(LONG * 7 / 10);
        } else {
            scope.spawn(|| work(LONG * 7 / 10));
        }
        work(LONG);
    });
}

pub fn garbage() {
    work(UNIT);
    if PLANTED == "garbage" {
        black_box((0..1600).map(|index| vec![index; 12]).collect::<Vec<Vec<u32>>>());
    }
}

/// A journal that every call reads is no longer emptied, so a call takes twice as long after `doubling` calls.
pub fn growth(doubling: usize) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    static JOURNAL: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let calls = count(&CALLS);
    let kept = if PLANTED == "growth" { calls } else { calls % 16 };
    let mut journal = JOURNAL.lock().unwrap();
    journal.resize(kept * UNIT / doubling, calls as u64);
    black_box(journal.iter().copied().fold(1, mix));
    work(UNIT);
}

pub fn subprocess() {
    work(LONG);
    if PLANTED == "subprocess" {
        assert!(Command::new("true").status().unwrap().success());
    }
}
