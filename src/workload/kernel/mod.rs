//! CUDA kernel cases. This process never loads CUDA or NVRTC: `worker` does, in a child, so that a
//! fault, a hang or a crashing compiler breaks one case.

mod check;
mod client;
pub mod compile_only;
mod counters;
pub mod libraries;
mod metrics;
pub mod names;
mod protocol;
mod session;
mod survey;
mod untouched;
mod worker;

pub use check::check;
pub use counters::Profiler;
pub use metrics::STATED_RESOLUTION_SECONDS;
pub use protocol::Gpu;
pub use session::Launched;
pub use survey::{cupti, diagnose, free_bytes, identify, nvcc, preflight};
pub(super) use untouched::Comparer;
pub use worker::{USUAL_OPTIONS, kernels_in, serve};
