//! Samples of Python code, from a `sitecustomize` module that any Python process of a job loads.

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

/// A stack of names, files and lines, its seconds of CPU time, and how often it was seen.
type Line = (Vec<(String, PathBuf, u32)>, f64, f64);

impl Sampler {
    pub fn new(scratch: &Path) -> Result<Self, Failure> {
        let folder = files::temporary_folder(scratch)?;
        let write = || {
            files::create_folder(&folder.path().join("samples"))?;
            fs::write(folder.path().join("sitecustomize.py"), include_str!("sitecustomize.py"))
        };
        write().context("cannot write the Python sampler; check TMPDIR")?;
        Ok(Self(folder))
    }

    pub fn attach(&self, job: &mut Job) {
        job.prepend("PYTHONPATH", [self.0.path().into()]);
    }

    /// What has been sampled since the last call. In a worker, only what it times counts. Weights are seconds.
    pub fn take(&self, is_worker: bool) -> Profile {
        let (folder, mut profile, mut samples) = (self.0.path().join("samples"), Profile::default(), 0.0);
        for text in texts_in(&folder) {
            for (mut stack, seconds, count) in text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok()) {
                match stack.iter().position(|(function, file, _)| function.ends_with(TIMED) && is_ours(file)) {
                    Some(at) => drop(stack.drain(..=at)),
                    None if is_worker => continue,
                    None => {}
                }
                stack.retain(|(_, file, _)| !is_ours(file));
                profile.add(stack.into_iter().map(frame), seconds);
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

fn is_ours(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("bench_gate_"))
}

/// Every module has a `<module>`, and many a `<lambda>`.
fn frame((function, file, line): (String, PathBuf, u32)) -> Frame {
    let module = file.file_stem().unwrap_or_default().to_string_lossy();
    let function =
        if function.starts_with('<') { format!("{module}.{function}") } else { function.replace(".<locals>", "") };
    Frame { function, place: Some((file, line)) }
}
