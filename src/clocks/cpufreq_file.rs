//! The few cpufreq files that the guard may write, and the words that it may write to them. The
//! journal holds these types and no path, so that no journal can send a write anywhere else.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const CPU_FOLDER: &str = "devices/system/cpu";
const LONGEST_WORD: usize = 32;

/// Declared in the order that they must be written, both to pin and to restore: the global boost
/// switch overwrites each policy's, and the governor decides which preference or speed is accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CpufreqFile {
    NoTurbo,
    Boost,
    PolicyBoost(u32),
    Governor(u32),
    EnergyPreference(u32),
    SetSpeed(u32),
}

/// A file's content, with its line break if it had one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CpufreqValue(String);

impl CpufreqFile {
    pub fn path(self, sysfs: &Path) -> PathBuf {
        match self {
            Self::NoTurbo => sysfs.join(CPU_FOLDER).join("intel_pstate/no_turbo"),
            Self::Boost => sysfs.join(CPU_FOLDER).join("cpufreq/boost"),
            Self::PolicyBoost(policy) => policy_file(sysfs, policy, "boost"),
            Self::Governor(policy) => policy_file(sysfs, policy, "scaling_governor"),
            Self::EnergyPreference(policy) => policy_file(sysfs, policy, "energy_performance_preference"),
            Self::SetSpeed(policy) => policy_file(sysfs, policy, "scaling_setspeed"),
        }
    }

    /// `None` for what is saved only because a change of governor disturbs it.
    pub fn pinned_value(self) -> Option<CpufreqValue> {
        let value = match self {
            Self::NoTurbo => "1\n",
            Self::Boost | Self::PolicyBoost(_) => "0\n",
            Self::Governor(_) => "performance\n",
            Self::EnergyPreference(_) | Self::SetSpeed(_) => return None,
        };
        Some(CpufreqValue(value.into()))
    }

    pub fn read(self, sysfs: &Path) -> io::Result<CpufreqValue> {
        CpufreqValue::try_from(fs::read_to_string(self.path(sysfs))?).map_err(io::Error::other)
    }

    pub fn is_pinned(self, sysfs: &Path) -> bool {
        self.pinned_value().is_some_and(|value| self.holds(sysfs, &value))
    }

    /// Skips a write that changes nothing, which some kernels refuse, as when firmware disabled turbo.
    pub fn set(self, sysfs: &Path, value: &CpufreqValue) -> io::Result<()> {
        if self.holds(sysfs, value) {
            return Ok(());
        }
        let mut options = OpenOptions::new();
        options.write(true).truncate(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        options.open(self.path(sysfs))?.write_all(value.0.as_bytes())
    }

    pub fn holds(self, sysfs: &Path, value: &CpufreqValue) -> bool {
        self.read(sysfs).is_ok_and(|found| found.text() == value.text())
    }
}

pub fn policy_file(sysfs: &Path, policy: u32, name: &str) -> PathBuf {
    sysfs.join(CPU_FOLDER).join(format!("cpufreq/policy{policy}/{name}"))
}

impl CpufreqValue {
    pub fn text(&self) -> &str {
        self.0.trim_end()
    }
}

impl TryFrom<String> for CpufreqValue {
    type Error = &'static str;

    fn try_from(content: String) -> Result<Self, Self::Error> {
        let word = content.strip_suffix('\n').unwrap_or(&content);
        let plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if plain && (1..=LONGEST_WORD).contains(&word.len()) { Ok(Self(content)) } else { Err("not a cpufreq setting") }
    }
}
