//! The names by which GPU cases report, and by which the judge explains their reds.

use serde::{Deserialize, Serialize};

pub const GPU_TIME: &str = "gpu_time";
pub const LAUNCHES: &str = "launches";
pub const REGISTERS: &str = "registers";
pub const SCALAR_REGISTERS: &str = "scalar_registers";
pub const SPILL_BYTES: &str = "spill_bytes";
pub const STACK_BYTES: &str = "stack_bytes";
pub const SHARED_BYTES: &str = "shared_bytes";
pub const OCCUPANCY: &str = "occupancy";
pub const BANDWIDTH: &str = "bandwidth";
pub const BANDWIDTH_SHARE: &str = "bandwidth_share";
pub const FLOPS: &str = "flops";
pub const FLOPS_SHARE: &str = "flops_share";

pub const DRAM_BYTES: &str = "dram_bytes";
pub const L2_HIT_RATE: &str = "l2_hit_rate";
pub const SM_THROUGHPUT: &str = "sm_throughput";
pub const ACHIEVED_OCCUPANCY: &str = "achieved_occupancy";
/// Nsight Compute's, which a run has only for its reds or on request.
pub const COUNTERS: [&str; 4] = [DRAM_BYTES, L2_HIT_RATE, SM_THROUGHPUT, ACHIEVED_OCCUPANCY];

/// The keys of a case's details that hold digests of its kernel's instructions.
pub const MACHINE_CODE: &str = "machine_code";
pub const BASE_MACHINE_CODE: &str = "base_machine_code";

/// A kernel that was only compiled, and whose machine code differs from the base's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChangedKernel {
    pub name: String,
    /// The base's and the head's. `None` without a disassembler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<[Instructions; 2]>,
    /// Its hunks, which go to a file of their own.
    #[serde(skip)]
    pub diff: String,
}

/// As written, and not as often as they run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Instructions {
    pub memory: u32,
    pub arithmetic: u32,
    pub barriers: u32,
    pub other: u32,
}
