//! Keeping both sides on one core, or trading two, since two cores are seldom equally fast at one moment.

pub const THIS_THREAD: i32 = 0;
pub const CAN_SHARE_A_CORE: bool = cfg!(target_os = "linux");

/// How long a side keeps one of [`TwoCores`].
pub const BETWEEN_SWAPS: std::time::Duration = std::time::Duration::from_millis(10);

pub use platform::{OneCore, SharedCore, TwoCores};

/// macOS cannot pin a process.
#[cfg(not(target_os = "linux"))]
mod platform {
    pub struct OneCore;
    pub struct SharedCore;
    pub struct TwoCores;

    impl TwoCores {
        pub fn pick() -> Option<Self> {
            None
        }

        pub fn swap_threads(&mut self, _threads: [i32; 2]) -> OneCore {
            OneCore
        }

        pub fn swap_processes(&mut self, _processes: impl Iterator<Item = Option<i32>>) {}
    }

    impl OneCore {
        pub fn hold(_threads: impl Iterator<Item = i32>) -> Self {
            Self
        }
    }

    impl SharedCore {
        pub fn enter() -> std::io::Result<Self> {
            Err(std::io::ErrorKind::Unsupported.into())
        }
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::time::Duration;
    use std::{fs, io, mem};

    /// The shorter the turns, the more alike the conditions that the two meet, and the more of their
    /// time goes into switching.
    const TURN: Duration = Duration::from_micros(250);

    pub struct OneCore {
        _threads: Vec<Pinned>,
    }

    impl OneCore {
        /// Picks the core that we are on. A thread that may not use it stays as it is.
        pub fn hold(threads: impl Iterator<Item = i32>) -> Self {
            let core = current_core().ok();
            Self { _threads: threads.filter_map(|thread| Pinned::to(core?, thread).ok()).collect() }
        }
    }

    /// While it lives, this process and the children that it starts take short turns on the core that it is on.
    pub struct SharedCore {
        _thread: Pinned,
    }

    impl SharedCore {
        pub fn enter() -> io::Result<Self> {
            let thread = Pinned::to(current_core()?, super::THIS_THREAD)?;
            ask_for_slice(TURN);
            Ok(Self { _thread: thread })
        }
    }

    impl Drop for SharedCore {
        fn drop(&mut self) {
            ask_for_slice(Duration::ZERO);
        }
    }

    /// Two sides that run at once and trade cores all the time meet the same machine, in half the time that one core takes.
    pub struct TwoCores([usize; 2]);

    impl TwoCores {
        /// `None` where we may use only one.
        pub fn pick() -> Option<Self> {
            let (ours, allowed) = (current_core().ok()?, allowed_cores(super::THIS_THREAD).ok()?);
            // SAFETY: every number fits in a set.
            let is_allowed = |&core: &usize| core != ours && unsafe { libc::CPU_ISSET(core, &allowed) };
            Some(Self([ours, (0..libc::CPU_SETSIZE as usize).rev().find(is_allowed)?]))
        }

        /// Each has the core that the other had, until the result is dropped.
        pub fn swap_threads(&mut self, threads: [i32; 2]) -> OneCore {
            self.0.reverse();
            let pinned = self.0.into_iter().zip(threads).filter_map(|(core, thread)| Pinned::to(core, thread).ok());
            OneCore { _threads: pinned.collect() }
        }

        /// Likewise with all their threads, and for good.
        pub fn swap_processes(&mut self, processes: impl Iterator<Item = Option<i32>>) {
            self.0.reverse();
            for (core, process) in self.0.into_iter().zip(processes) {
                let threads = process.and_then(|pid| fs::read_dir(format!("/proc/{pid}/task")).ok());
                let threads =
                    threads.into_iter().flatten().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
                // A thread may have ended since.
                threads.for_each(|thread| drop(confine(thread, core)));
            }
        }
    }

    /// A thread, and the cores that it may use afterwards.
    struct Pinned(i32, libc::cpu_set_t);

    impl Pinned {
        fn to(core: usize, thread: i32) -> io::Result<Self> {
            let allowed = allowed_cores(thread)?;
            // SAFETY: the kernel fills a set only if every core's number fits in it.
            if !unsafe { libc::CPU_ISSET(core, &allowed) } {
                return Err(io::ErrorKind::InvalidInput.into());
            }
            confine(thread, core).map(|_| Self(thread, allowed))
        }
    }

    fn allowed_cores(thread: i32) -> io::Result<libc::cpu_set_t> {
        // SAFETY: zeroes are an empty set, and the size is the set's own.
        unsafe {
            let mut allowed: libc::cpu_set_t = mem::zeroed();
            check(libc::sched_getaffinity(thread, size_of_val(&allowed), &mut allowed)).map(|_| allowed)
        }
    }

    /// `core` is one that a set was seen to hold.
    fn confine(thread: i32, core: usize) -> io::Result<usize> {
        // SAFETY: zeroes are an empty set, and the size is the set's own.
        unsafe {
            let mut one: libc::cpu_set_t = mem::zeroed();
            libc::CPU_SET(core, &mut one);
            check(libc::sched_setaffinity(thread, size_of_val(&one), &one))
        }
    }

    impl Drop for Pinned {
        fn drop(&mut self) {
            // SAFETY: the size is the set's own.
            unsafe { libc::sched_setaffinity(self.0, size_of_val(&self.1), &self.1) };
        }
    }

    fn current_core() -> io::Result<usize> {
        // SAFETY: sched_getcpu has no preconditions.
        check(unsafe { libc::sched_getcpu() })
    }

    /// Zero is the kernel's default. Kernels before 6.12 ignore the request, and give longer turns.
    fn ask_for_slice(slice: Duration) {
        // SAFETY: zeroes are a valid `sched_attr`, and the size is its own.
        unsafe {
            let mut attributes: libc::sched_attr = mem::zeroed();
            let read = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of_val(&attributes), 0);
            if read == 0 && attributes.sched_policy == libc::SCHED_OTHER as u32 {
                attributes.sched_runtime = slice.as_nanos() as u64;
                libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
            }
        }
    }

    fn check(returned: libc::c_int) -> io::Result<usize> {
        usize::try_from(returned).map_err(|_| io::Error::last_os_error())
    }
}
