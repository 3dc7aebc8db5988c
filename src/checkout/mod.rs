//! Other commits' files, in folders of our own that keep their builds from run to run.

mod benchmarks;
mod cache;
mod cache_folders;
mod cargo_units;
mod dependencies;
mod growth;
mod isolation;
mod lending;
mod lfs;
mod lock_files;
mod populate;
pub mod revision;
mod sides;
mod tracked_files;

pub use benchmarks::{EditedBenchmarks, Laid, Overlay};
pub use cache::{Cache, Slot};
pub use cache_folders::clean_caches;
pub use dependencies::node_install;
pub use isolation::{BaseFault, Isolation, Touch, changed_files, is_native};
pub use sides::Sides;
