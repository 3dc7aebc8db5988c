//! The size of what a build makes, and the time that it took.

use super::{Context, Kind, Runner, Target, Targets, Tried};
use crate::manifest::{Invocation, Workload};
use crate::process::Launch;
use crate::results::{Failure, Measured, Measurement, Metric, PairedMethod, Unit};
use crate::sample::{Pace, PairedLength, Reading, Request, Session, Side, SideFailure};

pub struct Size;

struct Sizes<'a> {
    runner: &'a Runner,
    targets: &'a Targets<'a>,
}

impl Kind for Size {
    /// A process reads the files, so that the check of the sides sees whose they are.
    fn try_each(&mut self, runner: &mut Runner, _: Side, target: &Target, _: &[String]) -> Tried {
        measure(runner, target)?;
        let words = ["cksum", "--"].into_iter().chain(files(target).iter().map(String::as_str)).map(String::from);
        let job = target.measured.job(target.case, &Invocation::Direct(words.collect()));
        runner
            .launcher
            .run(&Launch::once(crate::process::Job { cwd: target.measured.shown_as.clone().into(), ..job }))?;
        Ok(Vec::new())
    }

    fn open<'a>(
        &'a mut self,
        Context { runner, targets, .. }: Context<'a>,
    ) -> Result<Box<dyn Session + 'a>, SideFailure> {
        Ok(Box::new(Sizes { runner, targets }))
    }

    fn needs_gpu_watch(&self) -> bool {
        false
    }
}

impl Session for Sizes<'_> {
    fn sample(&mut self, _: &Request) -> Result<Vec<Reading>, SideFailure> {
        let sides = self.targets.each(|target| measure(self.runner, target))?;
        Ok(vec![Reading { method: PairedMethod::Exact, ..Reading::of(sides) }])
    }

    fn pace(&self) -> Pace {
        Pace::one_start(PairedLength::Case)
    }
}

fn files<'a>(target: &Target<'a>) -> &'a [String] {
    if let Workload::Size(files) = &target.case.workload { files } else { &[] }
}

fn measure(runner: &Runner, target: &Target) -> Measurement {
    let size = |file: &String| {
        let found = target.built.root.join(file).metadata().ok().filter(|found| found.is_file());
        let lacking = || Failure::new(format!("there is no file {file}; `size` is relative to the repository's root"));
        let metric = Metric::new("file_size", found.ok_or_else(lacking)?.len() as f64, Unit::Bytes);
        Ok(if files(target).len() > 1 { metric.in_case(file) } else { metric })
    };
    // It is taken once, and depends on what an earlier build has left.
    let time = runner.build_time(target.case, &target.built);
    let time = time.map(|time| Ok(Metric::new("build_time", time.as_secs_f64(), Unit::Seconds).tracked_only()));
    Ok(Measured::of(files(target).iter().map(size).chain(time).collect::<Result<_, Failure>>()?))
}
