//! The operating system and the git program, as the rest of the crate needs them.

pub mod console;
pub mod files;
pub mod git;
pub mod http;
pub mod interrupt;
pub mod machine;
pub mod memory;
pub mod mirror;
pub mod parallel;
pub mod secrets;
pub mod set_aside;
pub mod sudo;
pub mod text_safety;
pub mod uvx;
