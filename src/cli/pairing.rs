//! The flags of paired runs.

use crate::input::values::{Percent, TimeSpan};
use crate::run::{PairingConfig, RUN_RISK, Spares};
use crate::verdict::Thresholds;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Paired runs")]
#[command(group(clap::ArgGroup::new("pairing").args(["against", "confirm", "reference"])))]
#[command(mut_arg("budget", |arg| arg.requires("pairing")), mut_arg("floor", |arg| arg.requires("pairing")))]
pub struct PairedOptions {
    /// Measure every case that the change may touch beside this commit's build; `base` is the merge base
    #[arg(long, value_name = "REV")]
    pub against: Option<String>,
    /// Like --against, but where the last nightly measured this commit, pair only what that does not clear
    #[arg(long, value_name = "REV")]
    pub confirm: Option<String>,
    /// Sample in full even what the change does not touch or reach
    #[arg(long)]
    pub all: bool,
    /// With --reference: also store each metric's ratio to a fixed earlier commit, which holds on any machine
    #[arg(long, requires = "reference", conflicts_with = "expectations")]
    pub anchor: bool,
    #[command(flatten)]
    pub args: PairingArgs,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct PairingArgs {
    /// Time to spend on a case's pairs [default: its `budget`, else 10s, or 3s for each benchmark of a suite]
    #[arg(long, value_name = "TIME")]
    budget: Option<TimeSpan>,
    /// The smallest slowdown that counts, in percent [default: 2]
    #[arg(long, value_name = "PCT")]
    floor: Option<Percent>,
}

impl PairedOptions {
    pub fn revision(&self) -> Option<&str> {
        self.against.as_deref().or(self.confirm.as_deref())
    }
}

impl PairingArgs {
    pub fn floor_pct(self) -> Option<f64> {
        self.floor.map(|floor| floor.0)
    }

    pub fn config<'a>(self, thresholds: &'a Thresholds, device: &'a str) -> PairingConfig<'a> {
        let (floor_pct, budget) = (self.floor_pct(), self.budget.map(|budget| budget.0));
        PairingConfig {
            thresholds,
            base_thresholds: None,
            device,
            floor_pct,
            budget,
            risk: RUN_RISK,
            only_gated: None,
            measures_size: false,
            spares: Spares::Nothing,
            may_accept_a_red: false,
        }
    }
}
