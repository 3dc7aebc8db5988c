//! What an engine's hot path holds.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::registry::{Handle, nanoseconds};

/// Adds up the time of a phase or a part, and the items, such as tokens, handled in that time.
#[derive(Clone, Debug)]
pub struct Timer(pub(super) Option<Handle>);

impl Timer {
    /// A part of this timer, named `WHOLE/PART`, with the same labels. Parts are tracked, not gated,
    /// and explain a slowdown of the whole. Their time is not added to it: time the whole too.
    #[must_use]
    pub fn part(&self, name: &str) -> Self {
        Self(self.0.as_ref().map(|handle| handle.part(name)))
    }

    /// This timer for one value of a label, such as `layer` or `precision`.
    ///
    /// Labelled timers add up to the total, unless the unlabelled timer is itself used, and then it is
    /// the total. Time that a layer's precisions share goes on the timer with only `layer`, once.
    /// Items add up too, so count a token in one layer only.
    #[must_use]
    pub fn label(&self, label: &str, value: impl ToString) -> Self {
        Self(self.0.as_ref().map(|handle| handle.label(label, value.to_string())))
    }

    /// Times from now until the span is dropped, for `items` items. It costs two readings of the clock
    /// and a [`record`](Self::record).
    #[inline]
    pub fn start(&self, items: u64) -> Span<'_> {
        Span { timer: self, items, start: self.0.is_some().then(Instant::now) }
    }

    /// Adds a time that was measured elsewhere. Items that are known only afterwards can be added with
    /// a zero time.
    #[inline]
    pub fn record(&self, time: Duration, items: u64) {
        if let Some(Handle { cell, .. }) = &self.0 {
            cell.nanoseconds.fetch_add(nanoseconds(time), Relaxed);
            cell.count.fetch_add(items, Relaxed);
        }
    }

    /// Adds a window between two GPU timestamps, or `None` when they were invalid.
    ///
    /// An invalid window is counted in `NAME/invalid`, and adds neither time nor items, so the rate
    /// stays right. The time is then too short; past 1% of the items it is marked inconclusive.
    #[inline]
    pub fn record_window(&self, time: Option<Duration>, items: u64) {
        let Some(Handle { cell, .. }) = &self.0 else { return };
        if !cell.has_windows.load(Relaxed) {
            cell.has_windows.store(true, Relaxed);
        }
        match time {
            Some(time) => self.record(time, items),
            None => {
                cell.invalid_windows.fetch_add(1, Relaxed);
                cell.invalid_items.fetch_add(items.max(1), Relaxed);
            }
        }
    }
}

/// A stretch of time, recorded when it is dropped.
#[derive(Debug)]
#[must_use = "a span ends when it is dropped, so bind it: `let _span = ...`"]
pub struct Span<'a> {
    timer: &'a Timer,
    items: u64,
    start: Option<Instant>,
}

impl Drop for Span<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(start) = self.start {
            self.timer.record(start.elapsed(), self.items);
        }
    }
}

/// Adds up events.
#[derive(Clone, Debug)]
pub struct Counter(pub(super) Option<Handle>);

impl Counter {
    /// This counter for one value of a label. The total is the sum of all of them, and of the
    /// unlabelled counter.
    #[must_use]
    pub fn label(&self, label: &str, value: impl ToString) -> Self {
        Self(self.0.as_ref().map(|handle| handle.label(label, value.to_string())))
    }

    /// Counts `events` more.
    #[inline]
    pub fn add(&self, events: u64) {
        if let Some(Handle { cell, .. }) = &self.0 {
            cell.count.fetch_add(events, Relaxed);
        }
    }
}
