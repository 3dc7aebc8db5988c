//! NVIDIA's management library, loaded at run time, and finding CUDA's GPU in it.

use std::env;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

/// Never shut down: without persistence mode the driver forgets a lock when its last client leaves.
static LIBRARY: LazyLock<Result<Nvml, NvmlError>> = LazyLock::new(Nvml::init);

pub fn library() -> Result<&'static Nvml> {
    LIBRARY.as_ref().map_err(|error| match error {
        NvmlError::LibloadingError(_) => anyhow!(
            "NVML (libnvidia-ml.so.1) cannot be loaded; install NVIDIA's driver, or give the container its \
             `utility` capability"
        ),
        error => anyhow!("NVML does not start ({error}); check that nvidia-smi works"),
    })
}

/// The GPU that CUDA calls `uuid`. The two libraries number GPUs differently, so an index will
/// only do on a machine with one.
pub fn device(uuid: Option<&str>) -> Result<Device<'static>> {
    let nvml = library()?;
    let Some(uuid) = uuid else {
        ensure!(
            env::var_os("CUDA_VISIBLE_DEVICES").is_none() && matches!(nvml.device_count(), Ok(1)),
            "CUDA finds no GPU; check the driver and CUDA_VISIBLE_DEVICES"
        );
        return Ok(nvml.device_by_index(0)?);
    };
    // CUDA's UUID is 16 bare bytes, which do not say whether they name a MIG instance.
    let as_mig = |error| nvml.device_by_uuid(uuid.replacen("GPU-", "MIG-", 1)).or(Err(error));
    let device = nvml.device_by_uuid(uuid).or_else(as_mig);
    device.map_err(|error| anyhow!("NVML cannot open {uuid} ({error}); check that `nvidia-smi -L` lists it"))
}

/// Bytes in use on the GPU, by every process.
pub fn gpu_memory_used(uuid: &str) -> Option<u64> {
    Some(device(Some(uuid)).ok()?.memory_info().ok()?.used)
}
