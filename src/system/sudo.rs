//! Who started us, when root was borrowed only to pin clocks.

use std::env;

#[derive(Clone, Copy, Debug)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

pub fn invoking_user() -> Option<User> {
    let id = |name| env::var(name).ok()?.parse().ok();
    let user = User { uid: id("SUDO_UID")?, gid: id("SUDO_GID")? };
    // SAFETY: geteuid takes nothing and cannot fail.
    (unsafe { libc::geteuid() } == 0 && user.uid != 0).then_some(user)
}
