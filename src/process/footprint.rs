//! Makes the launcher smaller than the smallest program that it will measure.
//!
//! A forked child starts with every page that its parent has written, and Linux counts those towards
//! its peak RSS. Most of ours were written by the loader and by the parsing of arguments.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::slice;

/// A step that fails only leaves us larger.
pub fn shrink() {
    // SAFETY: neither call has preconditions, and the callback has the signature asked for.
    unsafe {
        #[cfg(target_env = "gnu")]
        libc::malloc_trim(0);
        libc::dl_iterate_phdr(Some(shed_relocations), std::ptr::null_mut());
    }
}

unsafe extern "C" fn shed_relocations(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the loader describes a loaded object, whose RELRO segment is mapped and, in its whole
    // pages, never written again.
    unsafe {
        let (object, page) = (&*object, libc::sysconf(libc::_SC_PAGESIZE) as usize);
        let segments = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
        for segment in segments.iter().filter(|segment| segment.p_type == libc::PT_GNU_RELRO) {
            let start = (object.dlpi_addr + segment.p_vaddr) as usize;
            let (first, end) = (start.next_multiple_of(page), (start + segment.p_memsz as usize) / page * page);
            if first < end {
                move_to_a_file(slice::from_raw_parts(first as *const u8, end - first));
            }
        }
    }
    0
}

/// Replaces read-only pages by a mapping of the same bytes, which a fork does not copy.
unsafe fn move_to_a_file(pages: &[u8]) {
    // SAFETY: the descriptor is new and ours; the caller vouches that nothing writes to `pages`.
    unsafe {
        let descriptor = libc::memfd_create(c"relocations".as_ptr(), libc::MFD_CLOEXEC);
        let Some(mut file) = (descriptor >= 0).then(|| File::from_raw_fd(descriptor)) else { return };
        if file.write_all(pages).is_ok() {
            let (address, flags) = (pages.as_ptr().cast_mut().cast(), libc::MAP_PRIVATE | libc::MAP_FIXED);
            libc::mmap(address, pages.len(), libc::PROT_READ, flags, file.as_raw_fd(), 0);
        }
    }
}
