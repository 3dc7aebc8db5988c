//! Suite cases, with the real harnesses.

#[cfg(target_os = "linux")]
mod allocations;
mod asv;
mod cargo_units;
mod codspeed;
mod criterion;
mod dependencies;
mod divan;
mod gbench;
mod go;
mod layouts;
mod libtest;
pub mod native;
#[cfg(target_os = "linux")]
mod profiles;
mod pytest;
mod pytest_async;
mod pytest_collection;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod reach;
mod same_benchmarks;
mod selection;
mod talkative;
mod totals;
mod vitest;
