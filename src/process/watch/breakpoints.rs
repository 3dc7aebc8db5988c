//! Breakpoints that each stop a process once, so that it runs at full speed afterwards. Only for x86-64.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const INT3: u8 = 0xcc;

#[derive(Default)]
pub struct Breakpoints {
    program: PathBuf,
    /// The byte that each replaces, by its offset in the file.
    replaced: HashMap<u64, u8>,
    /// For each start of the program, what its addresses exceed those offsets by.
    shifts: BTreeSet<u64>,
}

impl Breakpoints {
    /// None, if there is no such file.
    pub fn listed_in(list: &Path) -> Self {
        let read = || {
            let (program, offsets): (PathBuf, Vec<u64>) = serde_json::from_slice(&fs::read(list).ok()?).ok()?;
            let (file, mut byte) = (File::open(&program).ok()?, [0]);
            let replaced = |offset| file.read_exact_at(&mut byte, offset).ok().map(|()| (offset, byte[0]));
            Some(Self {
                program,
                replaced: offsets.into_iter().map(replaced).collect::<Option<_>>()?,
                ..Self::default()
            })
        };
        read().filter(|_| cfg!(target_arch = "x86_64")).unwrap_or_default()
    }

    /// For a process that is stopped at the start of `program`. Tells whether it now has all of them.
    pub fn set(&mut self, process: i32, program: &Path) -> bool {
        let Some(shift) = (program == self.program).then(|| shift(process, program)).flatten() else { return false };
        self.shifts.insert(shift);
        let set = |memory: File| self.replaced.keys().all(|at| memory.write_all_at(&[INT3], shift + at).is_ok());
        memory(process).is_some_and(set)
    }

    /// Lets a thread that has met one go on as if it had not. Returns its offset, or `None` for any other trap.
    #[cfg(target_arch = "x86_64")]
    pub fn pass(&self, thread: i32) -> Option<u64> {
        const RIP: usize = libc::RIP as usize * size_of::<usize>();
        // SAFETY: this request takes integers.
        let address = (unsafe { libc::ptrace(libc::PTRACE_PEEKUSER, thread, RIP, 0_usize) } as u64).wrapping_sub(1);
        let (&offset, &byte) =
            self.shifts.iter().find_map(|it| self.replaced.get_key_value(&address.wrapping_sub(*it)))?;
        memory(thread)?.write_all_at(&[byte], address).ok()?;
        // SAFETY: so does this.
        unsafe { libc::ptrace(libc::PTRACE_POKEUSER, thread, RIP, address) };
        Some(offset)
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn pass(&self, _: i32) -> Option<u64> {
        None
    }
}

fn memory(thread: i32) -> Option<File> {
    File::options().write(true).open(format!("/proc/{thread}/mem")).ok()
}

/// `None` unless all of the program's code is mapped in one piece.
fn shift(process: i32, program: &Path) -> Option<u64> {
    let maps = fs::read_to_string(format!("/proc/{process}/maps")).ok()?;
    let is_code = |line: &&str| line.ends_with(&*program.to_string_lossy()) && line.contains(" r-xp ");
    let [line] = maps.lines().filter(is_code).collect::<Vec<_>>()[..] else { return None };
    let hexadecimal = |field: Option<&str>| u64::from_str_radix(field?, 16).ok();
    hexadecimal(line.split('-').next())?.checked_sub(hexadecimal(line.split(' ').nth(2))?)
}
