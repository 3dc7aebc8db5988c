//! A client, measured against a server that stays up for every point of its group.

mod profile;
mod readiness;
mod server;
mod session;

use super::{Runner, Target, Targets};
use crate::sample::Session;
pub use profile::profile;
use server::Running;

pub fn open<'a>(runner: &'a mut Runner, targets: &'a Targets<'a>) -> Box<dyn Session + 'a> {
    Box::new(session::Services::new(runner, targets))
}

/// One start, and one run of each point's client. Returns how many failed.
pub fn try_each(runner: &mut Runner, target: &Target) -> usize {
    let Ok(mut server) = Running::start(runner, target) else { return usize::MAX };
    (0..target.case.points().len()).filter(|&at| server.serve(runner, at).is_err()).count()
}
