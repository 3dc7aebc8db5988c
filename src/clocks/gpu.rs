//! Locking a GPU's clocks through NVML. A lock cannot be read back, only seen in the real clock.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nvml_wrapper::Device;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, ClockLimitId};
use nvml_wrapper::enums::device::GpuLockedClocksSetting;
use nvml_wrapper::error::NvmlError;
use serde::{Deserialize, Serialize};

use super::{NEEDS_ROOT, nvml};
use crate::manifest::clocks::GpuRate;

/// GPUs set their clock in steps of up to this much, and round a request to one.
pub const CLOCK_STEP_MHZ: u32 = 15;

const SLOWDOWNS: [(ThrottleReasons, &str); 5] = [
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "hardware thermal slowdown"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power brake"),
    (ThrottleReasons::HW_SLOWDOWN, "hardware slowdown"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "thermal slowdown"),
    (ThrottleReasons::SW_POWER_CAP, "power cap"),
];

/// An idle GPU rests near a fifth of its top rate (210 of 1410 MHz on an A100), and the lowest base
/// rates are over a third of it (585 of 1590 MHz on a T4).
const IDLE_SHARE_OF_MAX: f64 = 0.3;
const SETTLE_INTERVAL: Duration = Duration::from_millis(25);
const SETTLED_READINGS: usize = 5;
const MOST_READINGS: usize = 24;

/// The locks to reset, as the journal holds them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpuLocks {
    uuid: String,
    graphics: bool,
    memory: bool,
}

pub struct Gpu {
    /// The whole GPU, which is what has a clock.
    device: Device<'static>,
    mig_instance: Option<Device<'static>>,
}

impl Gpu {
    pub fn find(uuid: Option<&str>) -> Result<Self> {
        let device = nvml::device(uuid)?;
        if !device.mig_is_mig_device_handle().unwrap_or(false) {
            return Ok(Self { device, mig_instance: None });
        }
        Ok(Self { device: device.mig_parent_device().map_err(refusal)?, mig_instance: Some(device) })
    }

    pub fn clock_mhz(&self) -> Option<u32> {
        self.device.clock_info(Clock::SM).ok()
    }

    pub fn throttle_reasons(&self) -> ThrottleReasons {
        self.device.current_throttle_reasons().unwrap_or(ThrottleReasons::NONE)
    }

    /// The ids of the processes with a compute context. Those in other MIG instances do not compete.
    pub fn processes(&self) -> Vec<u32> {
        let processes = self.mig_instance.as_ref().unwrap_or(&self.device).running_compute_processes();
        processes.unwrap_or_default().iter().map(|process| process.pid).collect()
    }

    /// Everything that locking may leave behind.
    pub fn possible_locks(&self) -> Result<GpuLocks> {
        ensure!(
            self.mig_instance.is_none(),
            "a MIG instance shares its clock with other tenants; lock the whole GPU and set `gpu = \"verify\"`"
        );
        Ok(GpuLocks { uuid: self.device.uuid().context("NVML does not give its UUID")?, graphics: true, memory: true })
    }

    /// Returns the rate in force. `locks` is told of a lock that is certainly not there.
    pub fn lock_graphics(&mut self, rate: GpuRate, locks: &mut GpuLocks) -> Result<u32> {
        locks.graphics = false;
        let max = self.max_mhz()?;
        let wanted = match rate {
            GpuRate::Base => self.base_mhz(locks)?,
            GpuRate::Max => max,
            GpuRate::Mhz(mhz) => mhz,
        };
        ensure!(wanted <= max, "{wanted} MHz is above this GPU's highest rate; set `gpu` to {max} or less");
        self.lock(GpuLockedClocksSetting::Numeric { min_clock_mhz: wanted, max_clock_mhz: wanted }, locks)?;
        // A rate further off than rounding explains is the GPU idling or failing to hold the lock.
        // The watch tells which, under load.
        Ok(self.steady_mhz().filter(|real| real.abs_diff(wanted) <= CLOCK_STEP_MHZ).unwrap_or(wanted))
    }

    /// Only some GPUs allow this, so a refusal is no fault.
    pub fn lock_memory(&mut self) -> Option<u32> {
        let mhz = self.device.max_clock_info(Clock::Memory).ok()?;
        self.device.set_mem_locked_clocks(mhz, mhz).ok().map(|()| mhz)
    }

    /// The rate that someone else has locked. An unlocked GPU that is not idle looks the same until
    /// it is under load, where the watch catches it.
    pub fn verify(&self) -> Result<u32> {
        self.working_mhz().context(
            "`gpu = \"verify\"` found it idling, throttled or unsteady, not locked; run \
             `sudo nvidia-smi --lock-gpu-clocks=MHZ,MHZ` first",
        )
    }

    pub fn max_mhz(&self) -> Result<u32> {
        self.device.max_clock_info(Clock::Graphics).map_err(refusal)
    }

    /// NVML can lock to the base rate but cannot name it, so it is locked and then read. The default
    /// application clock is second best: it is deprecated, and on some GPUs it is the boost rate.
    fn base_mhz(&mut self, locks: &mut GpuLocks) -> Result<u32> {
        self.lock(
            GpuLockedClocksSetting::Symbolic { lower_bound: ClockLimitId::Tdp, upper_bound: ClockLimitId::Tdp },
            locks,
        )?;
        let found = self.working_mhz().or_else(|| self.device.default_applications_clock(Clock::Graphics).ok());
        found.context("its base rate cannot be read; set `gpu` to a rate in MHz")
    }

    fn lock(&mut self, setting: GpuLockedClocksSetting, locks: &mut GpuLocks) -> Result<()> {
        let outcome = self.device.set_gpu_locked_clocks(setting);
        // After any other failure the lock may have been taken all the same.
        locks.graphics |= !matches!(
            outcome,
            Err(NvmlError::NoPermission
                | NvmlError::NotSupported
                | NvmlError::InvalidArg
                | NvmlError::FailedToLoadSymbol(_))
        );
        outcome.map_err(refusal)
    }

    fn working_mhz(&self) -> Option<u32> {
        let idle = f64::from(self.max_mhz().ok()?) * IDLE_SHARE_OF_MAX;
        self.steady_mhz().filter(|&mhz| f64::from(mhz) > idle)
    }

    fn steady_mhz(&self) -> Option<u32> {
        let mut readings = Vec::new();
        while readings.len() < MOST_READINGS {
            thread::sleep(SETTLE_INTERVAL);
            let throttled = slowdown_among(self.throttle_reasons()).is_some();
            let mhz = self.clock_mhz()?;
            readings.push((!throttled).then_some(mhz));
            if readings.last_chunk::<SETTLED_READINGS>().is_some_and(|last| last.iter().all(|&one| one == Some(mhz))) {
                return Some(mhz);
            }
        }
        None
    }
}

impl GpuLocks {
    pub fn with_memory(self, memory: bool) -> Option<Self> {
        (self.graphics || memory).then_some(Self { memory, ..self })
    }

    /// Tries both resets, whatever becomes of the first.
    pub fn reset(&self) -> Result<()> {
        let mut device = nvml::device(Some(&self.uuid))?;
        let outcomes = [
            self.graphics.then(|| device.reset_gpu_locked_clocks()),
            self.memory.then(|| device.reset_mem_locked_clocks()),
        ];
        for outcome in outcomes.into_iter().flatten() {
            // What the GPU or the driver does not support was never locked.
            if !matches!(outcome, Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_))) {
                outcome.with_context(|| format!("cannot reset the clocks of {}", self.uuid))?;
            }
        }
        Ok(())
    }
}

pub fn slowdown_among(reasons: ThrottleReasons) -> Option<&'static str> {
    SLOWDOWNS.iter().find(|(flag, _)| reasons.contains(*flag)).map(|(_, cause)| *cause)
}

fn refusal(error: NvmlError) -> anyhow::Error {
    match error {
        NvmlError::NoPermission => anyhow!(NEEDS_ROOT),
        NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_) => {
            anyhow!("this GPU or its driver cannot lock clocks, which takes Volta or newer, and not a vGPU")
        }
        NvmlError::InvalidArg => {
            anyhow!("the GPU refuses that rate; choose one from `nvidia-smi -q -d SUPPORTED_CLOCKS`")
        }
        error => anyhow!("NVML says: {error}; check that nvidia-smi works"),
    }
}
