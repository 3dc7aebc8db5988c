//! The library through its public interface. A binary of its own, since it replaces the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::thread;
use std::time::Duration;

use bench_gate::probe::Probe;

const SECOND: Duration = Duration::from_secs(1);

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn recording_never_allocates() {
    let probe = Probe::in_memory();
    let (timer, counter) = (probe.phase("decode").part("ffn").label("layer", 1), probe.counter("waits"));
    let before = ALLOCATIONS.get();
    drop(timer.start(1));
    timer.record(SECOND, 1);
    timer.record_window(Some(SECOND), 1);
    timer.record_window(None, 1);
    counter.add(1);
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(probe.snapshot().count("decode/ffn"), 3);
    assert!(ALLOCATIONS.get() > before, "the allocator counts");
}

#[test]
fn threads_lose_nothing() {
    let probe = Probe::in_memory();
    thread::scope(|scope| {
        for worker in 0..4 {
            let probe = &probe;
            scope.spawn(move || {
                let (timer, counter) = (probe.phase("decode"), probe.counter("waits").label("layer", worker % 2));
                for _ in 0..10_000 {
                    timer.record(Duration::from_millis(1), 2);
                    counter.add(1);
                }
            });
        }
    });
    let snapshot = probe.snapshot();
    assert_eq!((snapshot.time("decode"), snapshot.rate("decode")), (Some(40 * SECOND), Some(2000.0)));
    assert_eq!(snapshot.count("waits"), 40_000);
}

#[test]
fn shared_time_counts_once_and_an_enclosing_timer_is_the_total() {
    let probe = Probe::in_memory();
    let ffn = probe.phase("ffn");
    let layer = ffn.label("layer", 0);
    layer.record(8 * SECOND, 0);
    [4, 3, 2].into_iter().for_each(|bits| layer.label("precision", bits).record(SECOND, 0));
    assert_eq!(probe.snapshot().time("ffn"), Some(11 * SECOND));
    ffn.record(12 * SECOND, 0);
    assert_eq!(probe.snapshot().time("ffn"), Some(12 * SECOND));
}

#[test]
fn reset_keeps_handles_and_the_round_trip() {
    let probe = Probe::in_memory();
    let (load, decode) = (probe.phase("load"), probe.phase("decode"));
    let mut trips = 0;
    probe.round_trip(3, || {
        trips += 1;
        thread::sleep(Duration::from_micros(50));
    });
    load.record(SECOND, 1);
    decode.record(SECOND, 1);
    probe.reset();
    decode.record(2 * SECOND, 1);
    let snapshot = probe.snapshot();
    assert_eq!((snapshot.time("load"), snapshot.time("decode"), trips), (None, Some(2 * SECOND), 3));
    assert!(snapshot.time("round_trip") >= Some(Duration::from_micros(50)));
    assert!(!snapshot.to_string().contains("load"), "an unused phase is absent, not zero");
}

#[test]
fn a_snapshot_displays_as_lines() {
    let probe = Probe::in_memory().worker(1);
    let gpu = probe.phase("decode").part("gpu");
    gpu.label("layer", 0).record_window(Some(SECOND / 2), 4);
    gpu.label("layer", 1).record_window(None, 4);
    probe.counter("a \"b\"\n").add(2);
    let expected = [
        r#"{"name":"a \"b\"\u000a","worker":"1","value":2,"gated":false}"#,
        concat!(
            r#"{"name":"decode/gpu","parent":"decode","labels":{"layer":"0"},"worker":"1","value":0.5,"unit":"s","#,
            r#""items":4,"inconclusive":"over 1% of its GPU windows were invalid"}"#
        ),
        r#"{"name":"decode/gpu/invalid","worker":"1","value":1,"gated":false}"#,
    ];
    assert_eq!(probe.snapshot().to_string().lines().collect::<Vec<_>>(), expected);
}
