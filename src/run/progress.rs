//! A bar on a terminal, and plain lines in a log.

use std::io::{IsTerminal, stderr};

use indicatif::{ProgressBar, ProgressStyle};

use crate::system::console;
use crate::system::text_safety::one_line;

pub struct Progress {
    /// Never ticked by a thread of its own, which would run during the measurements.
    bar: Option<ProgressBar>,
    activity: String,
    total: usize,
    started: usize,
}

impl Progress {
    pub fn new(activity: &str, total: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {wide_msg}").ok();
        let bar = style.filter(|_| stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb"));
        let bar = bar.map(|style| ProgressBar::new(total as u64).with_style(style).with_prefix(activity.to_owned()));
        Self { bar, activity: activity.into(), total, started: 0 }
    }

    pub fn start(&mut self, case: &str) {
        self.started += 1;
        match &self.bar {
            Some(bar) => {
                bar.set_position(self.started as u64 - 1);
                bar.set_message(one_line(case));
                bar.force_draw();
            }
            None => {
                console::note(format_args!("{} [{}/{}] {}", self.activity, self.started, self.total, one_line(case)))
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
