//! The cells that handles record into, and the list of them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Timer,
    Counter,
    /// A time that is set rather than added to.
    Baseline,
}

/// Ordered so that the labels of one metric are neighbours, with the unlabelled first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: String,
    pub kind: Kind,
    pub labels: BTreeMap<String, String>,
    pub parent: Option<String>,
}

/// Aligned to a pair of cache lines, which processors fetch together, so that threads recording
/// different things do not slow each other.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct Cell {
    pub nanoseconds: AtomicU64,
    /// A timer's items, or a counter's events.
    pub count: AtomicU64,
    pub invalid_windows: AtomicU64,
    pub invalid_items: AtomicU64,
    pub has_windows: AtomicBool,
    /// Others were labelled from it, so it may be only a step on the way to them.
    pub is_subdivided: AtomicBool,
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub key: Arc<Key>,
    pub nanoseconds: u64,
    pub count: u64,
    pub invalid_windows: u64,
    pub invalid_items: u64,
    pub has_windows: bool,
    pub is_subdivided: bool,
}

#[derive(Debug, Default)]
pub struct Registry(Mutex<BTreeMap<Arc<Key>, Arc<Cell>>>);

#[derive(Clone)]
pub struct Handle {
    pub cell: Arc<Cell>,
    key: Arc<Key>,
    registry: Arc<Registry>,
}

impl Registry {
    pub fn handle(self: &Arc<Self>, key: Key) -> Handle {
        let key = Arc::new(key);
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.clone()).or_default().clone();
        Handle { cell, key, registry: self.clone() }
    }

    pub fn read(&self, reset: bool) -> Vec<Reading> {
        let read_cell = |(key, cell): (&Arc<Key>, &Arc<Cell>)| {
            let reset = reset && key.kind != Kind::Baseline;
            let take = |value: &AtomicU64| if reset { value.swap(0, Relaxed) } else { value.load(Relaxed) };
            Reading {
                key: key.clone(),
                nanoseconds: take(&cell.nanoseconds),
                count: take(&cell.count),
                invalid_windows: take(&cell.invalid_windows),
                invalid_items: take(&cell.invalid_items),
                has_windows: cell.has_windows.load(Relaxed),
                is_subdivided: cell.is_subdivided.load(Relaxed),
            }
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().map(read_cell).collect()
    }
}

impl Handle {
    pub fn part(&self, name: &str) -> Self {
        let whole = &self.key.name;
        self.registry.handle(Key {
            name: format!("{whole}/{name}"),
            parent: Some(whole.clone()),
            ..Key::clone(&self.key)
        })
    }

    pub fn label(&self, label: &str, value: String) -> Self {
        self.cell.is_subdivided.store(true, Relaxed);
        let mut key = Key::clone(&self.key);
        key.labels.insert(label.into(), value);
        self.registry.handle(key)
    }
}

// Without the registry, which would print every other handle too.
impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.key.fmt(f)
    }
}

/// Wraps after 584 years.
#[inline]
pub fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}
