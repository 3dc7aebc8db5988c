//! The flags of paired runs.

use super::terms::Terms;
use crate::input::duration::TimeSpan;
use crate::input::percent::Percent;
use crate::results::{Bar, Metric};

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Paired runs")]
#[command(group(clap::ArgGroup::new("pairing").args(["against", "confirm"])))]
#[command(mut_arg("budget", |arg| arg.requires("pairing")), mut_arg("floor", |arg| arg.requires("pairing")))]
pub struct Options {
    /// Measure every case beside this commit's build; `base` is the merge base
    #[arg(long, value_name = "REV")]
    pub against: Option<String>,
    /// Screen against history, and measure only the suspects beside this commit's build
    #[arg(long, value_name = "REV")]
    pub confirm: Option<String>,
    #[command(flatten)]
    pub effort: Effort,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Effort {
    /// Time to spend on a case's pairs [default: 10s, or as long as a slow case needs]
    #[arg(long, value_name = "TIME")]
    budget: Option<TimeSpan>,
    /// The smallest slowdown that is red, in percent [default: 2]
    #[arg(long, value_name = "PCT")]
    floor: Option<Percent>,
}

impl Options {
    pub fn revision(&self) -> Option<&str> {
        self.against.as_deref().or(self.confirm.as_deref())
    }
}

impl Effort {
    pub fn terms<'a>(self, cases: usize, bar: &'a dyn Fn(&Metric) -> Bar) -> Terms<'a> {
        Terms { bar, floor_pct: self.floor.map(|floor| floor.0), budget: self.budget.map(|budget| budget.0), cases }
    }
}
