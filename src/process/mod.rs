//! Child processes: started by a launcher, timed from outside, and gone when we are.
//!
//! The launcher is this program, run again. A child's peak RSS starts at its parent's, so the
//! parent must be small however large we grow; and only another process can clean up after our SIGKILL.

mod background;
mod child;
mod client;
mod ending;
mod excerpt;
pub mod family;
#[cfg(target_os = "linux")]
mod footprint;
mod job;
mod one_core;
mod server;
pub mod shell;
mod spawn;
mod tail;
mod trust;
mod watch;

pub use background::Background;
pub use client::Launcher;
pub use ending::describe;
pub use job::{Job, Launch, Reply, Stdout, Usage};
pub use one_core::{BETWEEN_SWAPS, CAN_SHARE_A_CORE, OneCore, THIS_THREAD, TwoCores};
pub use server::serve;
pub use tail::Tail;
pub use trust::{as_user, become_invoking_user, run_as_user, withhold_secrets};
pub use watch::{Accesses, Watch, run_watched};
