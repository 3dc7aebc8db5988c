//! CUDA kernel cases. This process never loads CUDA or NVRTC: `worker` does, in a child, so that a
//! fault, a hang or a crashing compiler breaks one case.

mod client;
mod metrics;
mod offline;
mod protocol;
mod session;
mod survey;
mod worker;

pub use offline::{check, compile_only};
pub use protocol::Gpu;
pub use session::open;
pub use survey::{diagnose, free_bytes, identify, preflight};
pub use worker::serve;
