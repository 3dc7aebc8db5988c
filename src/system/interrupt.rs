//! Cleanups that must also happen on SIGINT, SIGTERM and SIGHUP, where `Drop` does not run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

type Action = Box<dyn FnOnce() + Send>;

static ACTIONS: Mutex<Vec<(u64, Action)>> = Mutex::new(Vec::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Withdraws its action when dropped.
#[must_use]
pub struct Cleanup(u64);

/// Runs `action` if a signal ends the process. The latest registered runs first.
pub fn on_signal(action: impl FnOnce() + Send + 'static) -> Result<Cleanup> {
    let mut actions = actions();
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    if id == 0 {
        listen()?;
    }
    actions.push((id, Box::new(action)));
    Ok(Cleanup(id))
}

/// Never returns once a signal has arrived, so that a child killed by the cleanups is not taken
/// for a broken case, and the process does not exit before they finish.
pub fn yield_to_signal() {
    while INTERRUPTED.load(Ordering::SeqCst) {
        thread::park();
    }
}

fn listen() -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).context("cannot listen for signals")?;
    thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            INTERRUPTED.store(true, Ordering::SeqCst);
            // Held to the end, so that nothing new is started and left behind.
            let mut actions = actions();
            actions.drain(..).rev().for_each(|(_, action)| action());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
            std::process::exit(128 + signal);
        }
    });
    Ok(())
}

fn actions() -> MutexGuard<'static, Vec<(u64, Action)>> {
    ACTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        actions().retain(|(id, _)| *id != self.0);
    }
}
