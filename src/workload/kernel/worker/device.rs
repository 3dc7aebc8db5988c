//! Finding the driver and its first GPU, and what they say of themselves.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, mem};

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::{DriverError, result, sys};

use crate::manifest::kernel::Sm;
use crate::workload::kernel::protocol::{Gpu, Target};

/// cudarc panics at the first call of a function that the library lacks. These are all that we call
/// without asking [`require`] first.
const FUNCTIONS: &str = include_str!("driver_functions.txt");
const OLDEST_CUDA: i32 = 12000;

#[derive(Clone, Copy)]
pub struct Device {
    pub handle: sys::CUdevice,
    /// 12040 for CUDA 12.4.
    cuda: i32,
}

impl Device {
    pub fn first() -> Result<Self> {
        // SAFETY: loading the driver runs only its own initialisers.
        ensure!(
            unsafe { sys::is_culib_present() },
            "no CUDA driver was found (libcuda.so.1); {}",
            how_to_get_a_driver()
        );
        FUNCTIONS.lines().try_for_each(require)?;
        explain(result::init()).context("the CUDA driver (libcuda) does not start")?;
        let mut cuda = 0;
        // SAFETY: it writes one int.
        explain(unsafe { sys::cuDriverGetVersion(&mut cuda) }.result())?;
        ensure!(cuda >= OLDEST_CUDA, "the CUDA driver is for CUDA {}; install driver 525 or later", dotted(cuda));
        Ok(Self { handle: explain(result::device::get(0)).context("the CUDA driver has no GPU")?, cuda })
    }

    pub fn describe(&self) -> Result<Gpu> {
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let cuda = format!("CUDA {}", dotted(self.cuda));
        Ok(Gpu {
            name: explain(result::device::get_name(self.handle))?,
            uuid: self.uuid()?,
            driver: driver_release().map_or(cuda.clone(), |release| format!("{release} ({cuda})")),
            // SAFETY: the handle came from the driver.
            total_bytes: explain(unsafe { result::device::total_mem(self.handle) })? as u64,
            rated_mhz: self
                .attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)
                .ok()
                .filter(|&khz| khz > 0)
                .map(|khz| khz as u32 / 1000),
            target: Target { arch: Sm::new(major, minor), cuda_major: Some(self.cuda / 1000) },
        })
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<i32> {
        // SAFETY: the handle came from the driver.
        explain(unsafe { result::device::get_attribute(self.handle, attribute) })
    }

    /// In bytes a second: memory moves a bus's width twice a cycle.
    pub fn peak_bandwidth(&self) -> Option<f64> {
        let kilohertz = self.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).ok()?;
        let bits = self.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH).ok()?;
        Some(2e3 * f64::from(kilohertz) * f64::from(bits) / 8.0).filter(|peak| *peak > 0.0)
    }

    /// In FLOP/s, of FP32 multiply-adds at its highest clock.
    pub fn peak_flops(&self, arch: &Sm) -> Option<f64> {
        let lanes = if matches!(arch.number, 60 | 70..=80) { 64.0 } else { 128.0 };
        let processors = self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).ok()?;
        let kilohertz = self.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).ok()?;
        Some(2e3 * lanes * f64::from(processors) * f64::from(kilohertz)).filter(|peak| *peak > 0.0)
    }

    /// The older call names the whole GPU, so the two differ on a MIG slice.
    fn uuid(&self) -> Result<String> {
        let whole = explain(result::device::get_uuid(self.handle))?;
        let mut own = whole;
        // SAFETY: it writes one UUID.
        explain(unsafe { sys::cuDeviceGetUuid_v2(&mut own, self.handle) }.result())?;
        let hex: String = own.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let kind = if own.bytes == whole.bytes { "GPU" } else { "MIG" };
        Ok([kind, &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }
}

/// The driver must be loaded.
pub fn require(function: &str) -> Result<()> {
    // SAFETY: the symbol is not called.
    let is_present = unsafe { sys::culib().get::<*const ()>(function.as_bytes()) }.is_ok();
    ensure!(is_present, "the CUDA driver (libcuda) has no {function}; install NVIDIA's driver 525 or later");
    Ok(())
}

/// Puts an error in the driver's own words, which cover codes newer than cudarc's list.
pub fn explain<T>(outcome: Result<T, DriverError>) -> Result<T> {
    outcome.map_err(|error| {
        let text = |text: Result<&CStr, _>| text.ok().map(|text| text.to_string_lossy().into_owned());
        let code = error.0 as u32;
        let words = text(error.error_string()).zip(text(error.error_name()));
        let words = words.map_or(format!("CUDA error {code}"), |(meaning, name)| format!("{meaning} ({name})"));
        anyhow!("{words}{}", remedy(code).map_or(String::new(), |remedy| format!("; {remedy}")))
    })
}

fn remedy(code: u32) -> Option<&'static str> {
    use sys::CUresult::*;
    let remedies = [
        (CUDA_ERROR_NO_DEVICE, "check CUDA_VISIBLE_DEVICES, and that `nvidia-smi` lists a GPU"),
        (CUDA_ERROR_STUB_LIBRARY, "the loader finds the toolkit's stub libcuda.so; install a driver, or hide the stub"),
        (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "reboot, since the driver was upgraded"),
        (CUDA_ERROR_OUT_OF_MEMORY, "stop other programs on the GPU, or use a smaller shape"),
        (CUDA_ERROR_NO_BINARY_FOR_GPU, "build it for this GPU's architecture"),
        (CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "build it with a toolkit no newer than the driver, or as a .cubin"),
        (CUDA_ERROR_INVALID_PTX, "`ptxas` will say what is wrong with it"),
        (CUDA_ERROR_ILLEGAL_ADDRESS, "check each buffer's `len`, and `grid`, against what the kernel touches"),
    ];
    remedies.into_iter().find(|(known, _)| *known as u32 == code).map(|(_, remedy)| remedy)
}

fn how_to_get_a_driver() -> &'static str {
    if cfg!(target_os = "linux") {
        "install NVIDIA's driver 525 or later, or start the container with `--gpus all`"
    } else {
        "CUDA needs Linux"
    }
}

fn dotted(cuda: i32) -> String {
    format!("{}.{}", cuda / 1000, cuda % 1000 / 10)
}

/// The driver API gives only its CUDA version, but its file is named libcuda.so.550.54.15.
fn driver_release() -> Option<String> {
    // SAFETY: the driver is loaded, and the symbol is not called.
    let function = *unsafe { sys::culib().get::<*const c_void>(&b"cuInit"[..]) }.ok()?;
    let file = file_of(function)?;
    Some(file.file_name()?.to_str()?.strip_prefix("libcuda.so.")?.to_owned()).filter(|release| release.len() > 3)
}

/// The shared library that holds `function`, with links followed.
pub fn file_of(function: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeroes are a valid `Dl_info`, and on success its file name is a C string that the loader keeps.
    let path = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(function, &mut info) != 0 && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))?
    };
    fs::canonicalize(OsStr::from_bytes(path.to_bytes())).ok()
}
