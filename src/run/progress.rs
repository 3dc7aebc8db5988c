//! A bar on a terminal, and plain lines in a log.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::render::quantity::{count, duration};
use crate::sample::Status;
use crate::system::console;
use crate::system::text_safety::one_line;
use crate::workload::OnBuild;

/// Often enough that a job does not look hung.
const BETWEEN_LINES: Duration = Duration::from_secs(10);
const BETWEEN_LINES_OF_A_BUILD: Duration = Duration::from_secs(30);

pub struct Progress {
    /// Never ticked by a thread of its own, which would run during the measurements.
    bar: Option<ProgressBar>,
    activity: String,
    total: usize,
    /// The number of the first case under way.
    started: usize,
    under_way: usize,
    case: String,
    last_line: Instant,
    has_advised: bool,
}

impl Progress {
    pub fn new(activity: &str, total: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {wide_msg}").ok();
        let bar = style.filter(|_| stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb"));
        let bar = bar.map(|style| ProgressBar::new(total as u64).with_style(style).with_prefix(activity.to_owned()));
        Self {
            bar,
            activity: activity.into(),
            total,
            started: 0,
            under_way: 1,
            case: String::new(),
            last_line: Instant::now(),
            has_advised: false,
        }
    }

    /// `cases` are measured together under that name.
    pub fn start(&mut self, case: &str, cases: usize) {
        self.started += std::mem::replace(&mut self.under_way, cases);
        self.case = one_line(case);
        self.show(&self.case.clone());
        self.bar.iter().for_each(ProgressBar::force_draw);
    }

    pub fn update(&mut self, status: &Status, benchmarks: usize) {
        if status.rounds == 0 || (self.bar.is_none() && self.last_line.elapsed() < BETWEEN_LINES) {
            return;
        }
        let done = match benchmarks {
            1 => count(status.rounds, "round"),
            _ => format!("{} of {benchmarks} benchmarks decided", benchmarks - status.undecided),
        };
        let is_known = status.time_left < Duration::MAX / 2;
        let left = is_known.then(|| format!(", up to {} left", duration(status.time_left.as_secs_f64())));
        self.show(&format!("{}: {done}{}", self.case, left.unwrap_or_default()));
    }

    /// Shows each build of the case that is under way, for as long as it runs.
    pub fn on_build(&self) -> OnBuild {
        let (bar, heading) = (self.bar.clone(), self.heading());
        Box::new(move |case, tree| {
            let side = if tree.root == tree.stands_for { "the working tree" } else { "the base" };
            let message = format!("{}: building {side}", one_line(&case.name));
            match &bar {
                Some(bar) => Box::new(Interlude::on(bar, message)),
                None => Box::new(log_until_dropped(format!("{heading} {message}"))),
            }
        })
    }

    /// Only the first advice is given: a matrix would have the same for every point.
    pub fn advise(&mut self, advice: &str) {
        if !std::mem::replace(&mut self.has_advised, true) {
            let say = || console::note(format_args!("note: {}", one_line(advice)));
            self.bar.as_ref().map_or_else(say, |bar| bar.suspend(say));
        }
    }

    fn show(&mut self, message: &str) {
        self.last_line = Instant::now();
        match &self.bar {
            Some(bar) => {
                bar.set_position(self.started as u64 - 1);
                bar.set_message(message.to_owned());
            }
            None => console::note(format_args!("{} {message}", self.heading())),
        }
    }

    fn heading(&self) -> String {
        format!("{} [{}/{}]", self.activity, self.started, self.total)
    }
}

fn log_until_dropped(line: String) -> Sender<()> {
    console::note(&line);
    let ((alive, dropped), began) = (mpsc::channel(), Instant::now());
    thread::spawn(move || {
        while dropped.recv_timeout(BETWEEN_LINES_OF_A_BUILD) == Err(RecvTimeoutError::Timeout) {
            console::note(format_args!("{line}, {} so far", duration(began.elapsed().as_secs_f64())));
        }
    });
    alive
}

/// A message that gives way to the earlier one when it is dropped.
struct Interlude {
    bar: ProgressBar,
    earlier: String,
}

impl Interlude {
    fn on(bar: &ProgressBar, message: String) -> Self {
        let earlier = bar.message();
        bar.set_message(message);
        bar.force_draw();
        Self { bar: bar.clone(), earlier }
    }
}

impl Drop for Interlude {
    fn drop(&mut self) {
        self.bar.set_message(std::mem::take(&mut self.earlier));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
