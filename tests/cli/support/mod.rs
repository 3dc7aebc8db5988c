//! What the tests share.

pub mod fake_github;
pub mod fake_gpu;
#[cfg(target_os = "linux")]
pub mod fake_nvml;
#[cfg(target_os = "linux")]
pub mod fake_sysfs;
mod project;
mod scripted;

pub use project::{Project, Ran, finish, results, wait_until};
pub use scripted::steady;
