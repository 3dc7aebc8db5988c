//! The guard round a run.

use anyhow::Result;

use crate::manifest::clocks::ClockSettings;
use crate::results::{Clocks, Outcome};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub settings: &'a ClockSettings,
    /// `--clocks off`.
    pub off: bool,
    pub has_kernels: bool,
    pub gpu_uuid: Option<&'a str>,
}

#[derive(Default)]
pub struct Guard {
    pinned: Clocks,
    unpinned: Vec<String>,
}

impl Guard {
    pub fn acquire(_: Request) -> Result<Self> {
        Ok(Self::default())
    }

    pub fn pinned(&self) -> Clocks {
        self.pinned.clone()
    }

    pub fn unpinned(&self) -> Vec<String> {
        self.unpinned.clone()
    }

    pub fn watch_command(&self, mut attempt: impl FnMut() -> Outcome) -> Outcome {
        attempt()
    }

    pub fn release(self) -> Result<()> {
        Ok(())
    }
}
