//! A client, measured against a server that stays up for every point of its group.

mod client;
mod load;
mod profile;
mod readiness;
mod server;
mod session;

use super::{Context, Kind, LeftOut, Runner, Target, Tried};
use crate::results::Failure;
use crate::sample::{Session, Side, SideFailure};
pub use client::send as send_load;
pub use profile::profile;
use server::Running;

pub struct Service;

impl Kind for Service {
    /// Each start of the server has a setup of its own.
    fn prepare(&mut self, _: &mut Runner, _: Side, _: &Target) -> Result<(), Failure> {
        Ok(())
    }

    fn try_each(&mut self, runner: &mut Runner, _: Side, target: &Target, points: &[String]) -> Tried {
        let mut server = Running::start(runner, target)?;
        let failed = |(at, name)| Some(LeftOut::failed(name, server.serve(runner, at).err()?));
        Ok(points.iter().enumerate().filter_map(failed).collect())
    }

    fn open<'a>(&'a mut self, context: Context<'a>) -> Result<Box<dyn Session + 'a>, SideFailure> {
        Ok(Box::new(session::Services::new(context)))
    }

    fn can_be_profiled(&self) -> bool {
        true
    }
}
