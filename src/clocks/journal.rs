//! What to undo, written down before anything is changed.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::cpufreq_file::{CpufreqFile, CpufreqValue};
use super::gpu::GpuLocks;
use super::state::StateFolder;
use crate::results::SCHEMA;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Journal {
    schema: u32,
    boot_id: String,
    /// Only ever compared with ours, never written to.
    sysfs: String,
    /// In the order to write them.
    pub cpu: Vec<(CpufreqFile, CpufreqValue)>,
    pub gpu: Option<GpuLocks>,
}

impl Journal {
    pub fn new(sysfs: &Path, cpu: Vec<(CpufreqFile, CpufreqValue)>, gpu: Option<GpuLocks>) -> Result<Self> {
        Ok(Self { schema: SCHEMA, boot_id: boot_id()?, sysfs: full_name(sysfs), cpu, gpu })
    }

    pub fn read(folder: &StateFolder) -> Result<Option<Self>> {
        folder.read_journal()?.map(|bytes| Self::parse(&bytes)).transpose()
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let journal: Self = serde_json::from_slice(bytes).context("it is damaged")?;
        ensure!(journal.schema == SCHEMA, "another version of bench-gate wrote it");
        Ok(journal)
    }

    pub fn write(&self, folder: &StateFolder) -> io::Result<()> {
        folder.write_journal(&serde_json::to_vec(self)?)
    }

    /// A reboot has reset everything, and what is set now is somebody's choice since.
    pub fn predates_boot(&self) -> Result<bool> {
        Ok(self.boot_id != boot_id()?)
    }

    /// Undoes all that it can, and removes the journal only if that was everything.
    pub fn undo(&self, sysfs: &Path, folder: &StateFolder) -> Result<()> {
        ensure!(
            self.cpu.is_empty() || self.sysfs == full_name(sysfs),
            "it was written with BENCH_GATE_SYSFS={}",
            self.sysfs
        );
        let cpu = self.cpu.iter().map(|(knob, value)| {
            let path = knob.path(sysfs);
            knob.set(sysfs, value).with_context(|| format!("cannot write `{}` to {}", value.text(), path.display()))
        });
        // The GPU comes last, because a driver in trouble may not return.
        cpu.chain(self.gpu.iter().map(GpuLocks::reset)).fold(Ok(()), Result::and)?;
        folder.remove_journal().context("cannot remove the journal")
    }
}

fn boot_id() -> Result<String> {
    const PATH: &str = "/proc/sys/kernel/random/boot_id";
    Ok(fs::read_to_string(PATH).with_context(|| format!("cannot read {PATH}"))?.trim().to_owned())
}

fn full_name(path: &Path) -> String {
    path.canonicalize().as_deref().unwrap_or(path).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn knobs() -> impl Strategy<Value = Value> {
        let name = prop_oneof!["governor|policy_boost|set_speed|boost|no_turbo", "[./a-z]{0,12}"];
        let policy = prop_oneof![any::<u32>().prop_map(Value::from), "[./0-9-]{0,8}".prop_map(Value::from)];
        (name, prop::option::of(policy))
            .prop_map(|(name, policy)| policy.map_or(json!(name), |policy| json!({name: policy})))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_parses_writes_one_word_under_the_cpu_folder(knob in knobs(), value in "[a-z0-9]{1,8}\n?|[a-z/ \n]{0,40}") {
            let text = json!({"schema": 1, "boot_id": "", "sysfs": "/", "cpu": [[knob, value]], "gpu": null}).to_string();
            for (knob, value) in Journal::parse(text.as_bytes()).map(|journal| journal.cpu).unwrap_or_default() {
                let path = knob.path(Path::new("/sys"));
                prop_assert!(path.starts_with("/sys/devices/system/cpu") && path.components().all(|part| part != Component::ParentDir));
                prop_assert!(value.text().chars().all(char::is_alphanumeric));
            }
            prop_assert!(Journal::parse(&text.as_bytes()[..text.len() - 1]).is_err());
        }
    }
}
