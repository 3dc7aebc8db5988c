//! Keeping both sides on one core, since two cores are seldom equally fast at one moment.

pub const THIS_THREAD: i32 = 0;
pub const CAN_SHARE_A_CORE: bool = cfg!(target_os = "linux");

pub use platform::{OneCore, SharedCore};

/// macOS cannot pin a process.
#[cfg(not(target_os = "linux"))]
mod platform {
    pub struct OneCore;
    pub struct SharedCore;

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
    use std::{io, mem};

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

    /// A thread, and the cores that it may use afterwards.
    struct Pinned(i32, libc::cpu_set_t);

    impl Pinned {
        fn to(core: usize, thread: i32) -> io::Result<Self> {
            // SAFETY: zeroes are an empty set, the sizes are the sets' own, and the kernel fills a
            // set only if every core's number fits in it.
            unsafe {
                let (mut allowed, mut one): (libc::cpu_set_t, libc::cpu_set_t) = (mem::zeroed(), mem::zeroed());
                check(libc::sched_getaffinity(thread, size_of_val(&allowed), &mut allowed))?;
                if !libc::CPU_ISSET(core, &allowed) {
                    return Err(io::ErrorKind::InvalidInput.into());
                }
                libc::CPU_SET(core, &mut one);
                check(libc::sched_setaffinity(thread, size_of_val(&one), &one))?;
                Ok(Self(thread, allowed))
            }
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
