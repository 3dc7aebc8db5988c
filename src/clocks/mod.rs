//! Pins GPU and CPU clocks for a run, and puts them back however it ends.

mod guard;
mod nvml;
mod watch;

pub use guard::{Guard, Request};
pub use nvml::gpu_memory_used;
pub use watch::GpuWatch;
