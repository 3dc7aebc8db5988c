//! How many of a processor's warps a kernel's registers and shared memory leave room for.
//!
//! NVIDIA's limits are those of the toolkit's cuda_occupancy.h and `cuda::arch_traits`, and AMD's those of LLVM's back end.

use super::Kernel;
use crate::manifest::kernel::Arch;

/// For a kernel that says nothing of its blocks.
const USUAL_THREADS: [u32; 4] = [128, 256, 512, 1024];
/// A processor's warps and registers are divided among this many schedulers.
const SCHEDULERS: u32 = 4;

/// Of a multiprocessor, or of a compute unit.
struct Limits {
    warps: u32,
    blocks: u32,
    /// Of a scheduler, for one lane; and the step in which a warp gets them.
    registers: u32,
    register_step: u32,
    shared_bytes: u32,
    shared_step: u32,
    /// What the system adds to each block's shared memory.
    reserved_bytes: u32,
}

/// As a share of the most. `None` for an architecture that is newer than these tables.
pub fn of(kernel: &Kernel) -> Option<f64> {
    let used = kernel.facts.resources;
    let limits = Limits::of(&kernel.arch, used.warp_size)?;
    let shared_bytes = used.static_shared_bytes.saturating_add(kernel.dynamic_shared_bytes);
    let stated = Vec::from_iter(kernel.threads.or(used.most_threads));
    let sizes = if stated.is_empty() { &USUAL_THREADS[..] } else { &stated };
    let warps = |threads: &u32| limits.warps(used.registers, shared_bytes, threads.div_ceil(used.warp_size.max(1)));
    Some(f64::from(sizes.iter().map(warps).sum::<u32>()) / f64::from(limits.warps * sizes.len() as u32))
}

pub fn usual_warp_size(arch: &Arch) -> u32 {
    if matches!(arch, Arch::Amd(name) if name.len() == "gfx942".len()) { 64 } else { 32 }
}

/// For one block.
pub fn most_shared_bytes(arch: &Arch) -> u32 {
    match (arch, Limits::of(arch, 64)) {
        (Arch::Amd(name), _) if name != "gfx950" => 64 << 10,
        (_, limits) => limits.map_or(48 << 10, |it| it.shared_bytes - it.reserved_bytes),
    }
}

impl Limits {
    fn of(arch: &Arch, warp_size: u32) -> Option<Self> {
        match arch {
            Arch::Nvidia(sm) => Self::of_nvidia(sm.number),
            Arch::Amd(name) => Self::of_amd(name.trim_start_matches("gfx"), warp_size),
        }
    }

    fn of_nvidia(number: i32) -> Option<Self> {
        let (warps, blocks, shared_kib) = match number {
            50 | 53 | 60 | 62 => (64, 32, 64),
            52 | 61 | 70 | 72 => (64, 32, 96),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 | 88 => (48, 16, 100),
            87 => (48, 16, 164),
            89 | 120 | 121 => (48, 24, 100),
            90 | 100 | 103 => (64, 32, 228),
            101 | 110 => (48, 24, 228),
            107 => (32, 16, 228),
            _ => return None,
        };
        let (shared_step, reserved_bytes) = if number >= 80 { (128, 1024) } else { (256, 0) };
        let shared_bytes = shared_kib << 10;
        Some(Self { warps, blocks, registers: 512, register_step: 8, shared_bytes, shared_step, reserved_bytes })
    }

    fn of_amd(number: &str, wave_size: u32) -> Option<Self> {
        // From gfx10 on, two compute units work as one, and a wide wave takes two lanes' registers.
        let lanes = if number.len() == 4 && wave_size == 64 { 2 } else { 1 };
        let (waves, registers, step, lds_kib) = match number {
            "90a" | "940" | "941" | "942" => (8, 512, 8, 64),
            "950" => (8, 512, 8, 160),
            "900" | "902" | "904" | "906" | "908" | "909" | "90c" => (10, 256, 4, 64),
            "1100" | "1101" | "1151" | "1200" | "1201" => (16, 1536, 24, 128),
            _ if number.len() < 4 => return None,
            _ if number.starts_with("101") => (20, 1024, 8, 128),
            _ if number.starts_with("103") || number.starts_with("11") => (16, 1024, 16, 128),
            _ => return None,
        };
        let (warps, registers, register_step) = (SCHEDULERS * waves, registers / lanes, step / lanes);
        let shared_bytes = lds_kib << 10;
        Some(Self { warps, blocks: warps, registers, register_step, shared_bytes, shared_step: 512, reserved_bytes: 0 })
    }

    /// Those of the whole blocks that fit.
    fn warps(&self, registers: u32, shared_bytes: u32, block_warps: u32) -> u32 {
        let block_warps = block_warps.max(1);
        let by_registers = self.registers / self.register_step / registers.div_ceil(self.register_step).max(1);
        let steps = shared_bytes.saturating_add(self.reserved_bytes).div_ceil(self.shared_step);
        let by_shared = (self.shared_bytes / self.shared_step).checked_div(steps).unwrap_or(u32::MAX);
        (self.warps.min(SCHEDULERS * by_registers) / block_warps).min(by_shared).min(self.blocks) * block_warps
    }
}
