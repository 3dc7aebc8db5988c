//! CUDA kernel cases. This process never loads CUDA or NVRTC: `worker` does, in a child, so that a
//! fault, a hang or a crashing compiler breaks one case. What to launch and when to stop is decided here.

mod alternation;
mod client;
mod metrics;
mod offline;
mod protocol;
mod sampling;
mod session;
mod survey;
mod worker;

pub use alternation::{Alternation, Unpaired};
pub use offline::{check, compile_only};
pub use protocol::Gpu;
pub use sampling::measure;
pub use survey::{diagnose, free_bytes, identify, preflight};
pub use worker::serve;
