//! A CUDA context, through cudarc's thin layer. Its safe layer would put events of its own into the
//! timed window. All work goes to the default stream, in order, and nothing is ever freed, so every
//! handle and address here stays valid.

use std::ffi::{CString, c_void};
use std::sync::atomic::AtomicU32;

use anyhow::{Context as _, Result, ensure};
use cudarc::driver::result::{self, stream};
use cudarc::driver::sys;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::*;

use super::device::{Device, explain, require};
use crate::manifest::kernel::Geometry;

/// Blocks to a cluster that every GPU allows. For more, a kernel must ask.
const PORTABLE_CLUSTER: u32 = 8;

/// Proof that a context is current on the worker's one CUDA thread.
#[derive(Clone, Copy)]
pub struct Context {
    pub device: Device,
}

/// Bytes on the GPU.
#[derive(Clone, Copy)]
pub struct Memory {
    pub address: u64,
    pub len: usize,
}

/// A loaded kernel, with the shape of its launches.
#[derive(Clone, Copy)]
pub struct Function {
    handle: sys::CUfunction,
    geometry: Geometry,
}

pub struct Event(sys::CUevent);

impl Context {
    pub fn open(device: Device) -> Result<Self> {
        // SAFETY: both handles come from the driver.
        let made =
            unsafe { result::primary_ctx::retain(device.handle).and_then(|made| result::ctx::set_current(made)) };
        explain(made).context("cannot make a context on the GPU")?;
        Ok(Self { device })
    }

    pub fn free_bytes(self) -> Result<u64> {
        Ok(explain(result::mem_get_info())?.0 as u64)
    }

    pub fn allocate(self, len: usize) -> Result<Memory> {
        // SAFETY: the host never reads through the address.
        let address = explain(unsafe { result::malloc_sync(len) }).with_context(|| {
            let free = self.free_bytes().unwrap_or(0) >> 20;
            format!("cannot allocate {} MiB on the GPU, which has {free} MiB free", len.div_ceil(1 << 20))
        })?;
        Ok(Memory { address, len })
    }

    /// Two words of host memory that a running kernel can read and write, and their address on the GPU.
    pub fn shared_flags(self) -> Result<(&'static [AtomicU32; 2], u64)> {
        let mut address = 0;
        // SAFETY: the allocation is page-aligned, large enough, initialised here and never freed.
        unsafe {
            let host = explain(result::malloc_host(size_of::<[u32; 2]>(), sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
            explain(sys::cuMemHostGetDevicePointer_v2(&mut address, host, 0).result())?;
            host.cast::<[u32; 2]>().write([0; 2]);
            Ok((&*host.cast(), address))
        }
    }

    /// `image` is a cubin, or PTX that ends in a NUL.
    pub fn load(self, image: &[u8], symbol: &str, geometry: Geometry) -> Result<Function> {
        let name = CString::new(symbol)?;
        // SAFETY: the image says where it ends, and the module is never unloaded.
        let found = unsafe {
            result::module::load_data(image.as_ptr().cast())
                .and_then(|module| result::module::get_function(module, name))
        };
        let function = Function { handle: explain(found)?, geometry };
        function.fit_geometry(self.device)?;
        Ok(function)
    }

    /// One that keeps time, unlike cudarc's default.
    pub fn event(self) -> Result<Event> {
        explain(result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)).map(Event)
    }

    /// Waits for everything queued, and reports a fault in any of it.
    pub fn wait(self) -> Result<()> {
        // SAFETY: the default stream always exists.
        explain(unsafe { stream::synchronize(stream::null()) })
    }
}

impl Memory {
    /// Up to `len` bytes from `offset`, which must lie within it.
    pub fn part(self, offset: usize, len: usize) -> Self {
        Self { address: self.address + offset as u64, len: len.min(self.len - offset) }
    }

    pub fn upload(self, bytes: &[u8]) -> Result<()> {
        // SAFETY: the copy stays within both, and has read `bytes` when it returns.
        explain(unsafe { result::memcpy_htod_sync(self.address, &bytes[..self.len]) })
    }

    pub fn download(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.len).context("the host has no room for a copy of the output")?;
        bytes.resize(self.len, 0_u8);
        // SAFETY: the copy stays within both, and is complete when it returns.
        explain(unsafe { result::memcpy_dtoh_sync(&mut bytes, self.address) })?;
        Ok(bytes)
    }

    /// Queues a copy of as much as both hold.
    pub fn copy_from(self, source: Self) -> Result<()> {
        let len = self.len.min(source.len);
        // SAFETY: the copy stays within both.
        explain(unsafe { result::memcpy_dtod_async(self.address, source.address, len, stream::null()) })
    }

    pub fn set_all(self, byte: u8) -> Result<()> {
        // SAFETY: the length is its own.
        explain(unsafe { result::memset_d8_async(self.address, byte, self.len, stream::null()) })
    }
}

impl Function {
    /// Queues a launch.
    ///
    /// # Safety
    /// There must be a value for each parameter, of its size.
    pub unsafe fn launch(&self, values: &[impl AsRef<[u8]>]) -> Result<()> {
        let mut pointers: Vec<*mut c_void> =
            values.iter().map(|value| value.as_ref().as_ptr().cast_mut().cast()).collect();
        // An empty vector's pointer dangles, and the driver may take that amiss.
        pointers.push(std::ptr::null_mut());
        let Geometry { grid, block, shared, cluster } = self.geometry;
        let Some([x, y, z]) = cluster else {
            // SAFETY: the caller vouches for the values.
            return explain(unsafe {
                result::launch_kernel(self.handle, grid.into(), block.into(), shared, stream::null(), &mut pointers)
            });
        };
        // SAFETY: likewise. Zeroes are a valid attribute, and a configuration for the default stream.
        explain(unsafe {
            let (mut attribute, mut config): (sys::CUlaunchAttribute, sys::CUlaunchConfig) = std::mem::zeroed();
            attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            (attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z) = (x, y, z);
            [config.gridDimX, config.gridDimY, config.gridDimZ] = grid;
            [config.blockDimX, config.blockDimY, config.blockDimZ] = block;
            (config.sharedMemBytes, config.attrs, config.numAttrs) = (shared, &raw mut attribute, 1);
            sys::cuLaunchKernelEx(&config, self.handle, pointers.as_mut_ptr(), std::ptr::null_mut()).result()
        })
    }

    /// The share of a multiprocessor's warps that its registers, shared memory and blocks let it keep busy.
    pub fn occupancy(&self, device: Device) -> Option<f64> {
        require("cuOccupancyMaxActiveBlocksPerMultiprocessor").ok()?;
        let (threads, shared, mut blocks) = (self.geometry.threads_per_block(), self.geometry.shared as usize, 0);
        // SAFETY: the handle came from the driver, and it writes one int.
        let outcome = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, self.handle, threads as i32, shared)
        };
        outcome.result().ok()?;
        let most = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR).ok()?;
        Some(f64::from(blocks) * threads.next_multiple_of(32) as f64 / f64::from(most))
    }

    /// A launch would only say "invalid argument" or "too many resources".
    fn fit_geometry(&self, device: Device) -> Result<()> {
        // SAFETY: the handle came from the driver.
        let attribute = |name| explain(unsafe { result::function::get_function_attribute(self.handle, name) });
        let (threads, most) = (self.geometry.threads_per_block(), attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?);
        ensure!(threads <= most as u64, "`block` has {threads} threads, but its registers or bounds allow {most}");
        if let Some(cluster) = self.geometry.cluster {
            require("cuLaunchKernelEx")?;
            let allow = CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
            if cluster.iter().product::<u32>() > PORTABLE_CLUSTER {
                // SAFETY: the handle came from the driver.
                explain(unsafe { result::function::set_function_attribute(self.handle, allow, 1) })?;
            }
        }
        let dynamic = self.geometry.shared as i32;
        if dynamic == 0 {
            return Ok(());
        }
        let needed = dynamic + attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let most = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        ensure!(needed <= most, "it needs {needed} bytes of shared memory, and this GPU gives a block {most}");
        // Past 48 KiB a kernel must ask first.
        let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the handle came from the driver.
        explain(unsafe { result::function::set_function_attribute(self.handle, limit, dynamic) })
    }
}

impl Event {
    pub fn record(&self) -> Result<()> {
        // SAFETY: the handle came from the driver.
        explain(unsafe { result::event::record(self.0, stream::null()) })
    }

    pub fn seconds_since(&self, earlier: &Self) -> Result<f64> {
        // SAFETY: both handles came from the driver.
        let milliseconds = explain(unsafe { result::event::elapsed(earlier.0, self.0) })?;
        // The timer counts whole nanoseconds; the rest is the rounding of an f32.
        Ok((f64::from(milliseconds) * 1e6).round() / 1e9)
    }
}
