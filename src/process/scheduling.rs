//! Two programs taking short turns on one core. Linux only: macOS cannot pin a process.

pub const CAN_SHARE_A_CORE: bool = cfg!(target_os = "linux");

#[cfg(target_os = "linux")]
pub use linux::SharedCore;

#[cfg(not(target_os = "linux"))]
pub struct SharedCore;

#[cfg(not(target_os = "linux"))]
impl SharedCore {
    pub fn enter() -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::time::Duration;
    use std::{io, mem};

    /// The shorter the turns, the more alike the conditions that the two meet, and the more of their
    /// time goes into switching.
    const TURN: Duration = Duration::from_micros(250);

    /// While it lives, this process and the children that it starts stay on the core that it is on.
    pub struct SharedCore {
        allowed: libc::cpu_set_t,
    }

    impl SharedCore {
        pub fn enter() -> io::Result<Self> {
            // SAFETY: zeroes are an empty set, the sizes are the sets' own, and the kernel fills a
            // set only if every core's number fits in it.
            unsafe {
                let (mut allowed, mut one): (libc::cpu_set_t, libc::cpu_set_t) = (mem::zeroed(), mem::zeroed());
                check(libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed))?;
                libc::CPU_SET(check(libc::sched_getcpu())?, &mut one);
                check(libc::sched_setaffinity(0, size_of_val(&one), &one))?;
                ask_for_slice(TURN);
                Ok(Self { allowed })
            }
        }
    }

    impl Drop for SharedCore {
        fn drop(&mut self) {
            ask_for_slice(Duration::ZERO);
            // SAFETY: the size is the set's own.
            unsafe { libc::sched_setaffinity(0, size_of_val(&self.allowed), &self.allowed) };
        }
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
