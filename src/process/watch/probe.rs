//! Whether this system allows tracing. Some refuse with an error, and others, such as systemd's `SystemCallFilter`,
//! kill the caller, so the question is put by a process that nobody needs.

use std::sync::LazyLock;
use std::{io, ptr};

use super::calls;

pub static CAN_TRACE: LazyLock<bool> = LazyLock::new(|| {
    let filter = calls::filter();
    // SAFETY: the child only makes system calls, with integers and null pointers, and never returns.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            // Being killed is to leave no core dump.
            libc::prctl(libc::PR_SET_DUMPABLE, 0_usize, 0_usize, 0_usize, 0_usize);
            libc::process_vm_readv(libc::getpid(), ptr::null(), 0, ptr::null(), 0, 0);
            let works = libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize) == 0 && calls::install(&filter).is_ok();
            libc::_exit(i32::from(!works));
        }
        child
    };
    child > 0 && succeeds(child)
});

fn succeeds(child: i32) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: the pointer outlives the call.
        if unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
            if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return false;
            }
        } else if libc::WIFSTOPPED(status) {
            // SAFETY: this request takes integers. The signal that stopped it goes on to it.
            unsafe { libc::ptrace(libc::PTRACE_CONT, child, 0_usize, libc::WSTOPSIG(status) as usize) };
        } else {
            return status == 0;
        }
    }
}
