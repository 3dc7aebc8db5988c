//! Keeping both sides on one core, since two cores are seldom equally fast at one moment.

pub const THIS_THREAD: i32 = 0;

#[cfg(target_os = "linux")]
pub use linux::OneCore;

/// macOS cannot pin a process.
#[cfg(not(target_os = "linux"))]
pub struct OneCore;

#[cfg(not(target_os = "linux"))]
impl OneCore {
    pub fn hold(_threads: impl Iterator<Item = i32>) -> Self {
        Self
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::mem;

    /// The threads that it holds, and the cores that each may use afterwards.
    pub struct OneCore(Vec<(i32, libc::cpu_set_t)>);

    impl OneCore {
        /// Picks the core that we are on. A thread that may not use it stays as it is.
        pub fn hold(threads: impl Iterator<Item = i32>) -> Self {
            // SAFETY: zeroes are an empty set, the sizes are the sets' own, and the core's number fits in one.
            unsafe {
                let core = usize::try_from(libc::sched_getcpu()).ok().filter(|&core| core < libc::CPU_SETSIZE as usize);
                let hold = |thread| {
                    let (mut allowed, mut one): (libc::cpu_set_t, libc::cpu_set_t) = (mem::zeroed(), mem::zeroed());
                    libc::CPU_SET(core?, &mut one);
                    let is_held = libc::sched_getaffinity(thread, size_of_val(&allowed), &mut allowed) == 0
                        && libc::CPU_ISSET(core?, &allowed)
                        && libc::sched_setaffinity(thread, size_of_val(&one), &one) == 0;
                    is_held.then_some((thread, allowed))
                };
                Self(threads.filter_map(hold).collect())
            }
        }
    }

    impl Drop for OneCore {
        fn drop(&mut self) {
            for (thread, allowed) in &self.0 {
                // SAFETY: the size is the set's own.
                unsafe { libc::sched_setaffinity(*thread, size_of_val(allowed), allowed) };
            }
        }
    }
}
