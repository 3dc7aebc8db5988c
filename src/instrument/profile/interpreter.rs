//! Samples of Python and JavaScript, from a module that each interpreter of a job loads as it starts.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::TempDir;

use super::{Frame, Profile};
use crate::instrument::texts_in;
use crate::process::Job;
use crate::results::Failure;
use crate::system::files;

/// The functions of bench-gate's workers under which all that they time runs.
const TIMED: &str = "timed";

pub struct Sampler(TempDir);

/// A function, its file and a line.
pub type Call = (String, PathBuf, u32);
/// A stack, its seconds of CPU time, and how often it was seen.
type Line = (Vec<Call>, f64, f64);

impl Sampler {
    pub fn new(scratch: &Path) -> Result<Self, Failure> {
        let folder = files::temporary_folder(scratch)?;
        let write = || {
            files::create_folder(&folder.path().join("samples"))?;
            fs::write(folder.path().join("sampler.cjs"), include_str!("sampler.cjs"))?;
            fs::write(folder.path().join("sitecustomize.py"), include_str!("sitecustomize.py"))
        };
        write().context("cannot write the samplers; check TMPDIR")?;
        Ok(Self(folder))
    }

    pub fn attach(&self, job: &mut Job) {
        job.prepend("PYTHONPATH", [self.0.path().into()]);
        let earlier = job.variable("NODE_OPTIONS").unwrap_or_default();
        let options = format!("--require \"{}/sampler.cjs\" {}", self.0.path().display(), earlier.display());
        job.env.push(("NODE_OPTIONS".into(), options.into()));
    }

    /// What has been sampled since the last call. In a worker, only what it times counts. Weights are seconds.
    pub fn take(&self, is_worker: bool) -> Profile {
        let (folder, mut profile, mut samples) = (self.0.path().join("samples"), Profile::default(), 0.0);
        for text in texts_in(&folder) {
            for (stack, seconds, count) in text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok()) {
                let Some(frames) = frames(stack, is_worker) else { continue };
                profile.add(frames, seconds);
                samples += count;
            }
        }
        for file in fs::read_dir(folder).into_iter().flatten().flatten() {
            let _ = fs::write(file.path(), "");
        }
        Profile { samples: Some(samples), ..profile }
    }
}

/// Adds what a sampler did not see of the CPU time, under `name`, so that no function is blamed for it.
pub fn within(mut profile: Profile, cpu_seconds: f64, name: &str) -> Profile {
    let unseen = (cpu_seconds - profile.total()).max(0.0);
    profile.add([Frame { function: name.into(), place: None }], unseen);
    profile
}

/// Without bench-gate's own. `None` for what a worker does outside the calls that it times.
pub fn frames(stack: Vec<Call>, is_worker: bool) -> Option<Vec<Frame>> {
    let timed = stack.iter().position(|(function, file, _)| function.ends_with(TIMED) && is_ours(file));
    let first = timed.or((!is_worker).then_some(0))?;
    Some(stack.into_iter().skip(first).filter(|(_, file, _)| !is_ours(file)).map(frame).collect())
}

fn is_ours(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("bench_gate_"))
}

/// Every module has a `<module>`, and many a `<lambda>`.
fn frame((function, file, line): Call) -> Frame {
    let module = file.file_stem().unwrap_or_default().to_string_lossy();
    let function =
        if function.starts_with('<') { format!("{module}.{function}") } else { function.replace(".<locals>", "") };
    Frame { function, place: (line > 0).then_some((file, line)) }
}
