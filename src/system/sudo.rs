//! Who started us, and with which variables, when root was borrowed only to pin clocks.

use std::{env, fs};

use anyhow::{Result, ensure};

/// Without these another GPU is pinned, a fork passes for a maintainer, or clocks that were to stay are changed.
const NEEDED: [&str; 12] = [
    "BENCH_GATE_",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "GITHUB_ACTIONS",
    "GITHUB_API_URL",
    "GITHUB_EVENT_NAME",
    "GITHUB_EVENT_PATH",
    "GITHUB_OUTPUT",
    "GITHUB_REPOSITORY",
    "GITHUB_RUN_ID",
    "GITHUB_SHA",
    "GITHUB_STEP_SUMMARY",
];

#[derive(Clone, Copy, Debug)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

pub fn invoking_user() -> Option<User> {
    let id = |name| env::var(name).ok()?.parse().ok();
    let user = User { uid: id("SUDO_UID")?, gid: id("SUDO_GID")? };
    (effective_uid() == 0 && user.uid != 0).then_some(user)
}

pub fn effective_uid() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// sudo empties the environment, and sudo-rs does so even with `-E`. What it dropped is only named, never taken
/// back, since sudo's rules may have meant to keep it from root.
pub fn require_variables() -> Result<()> {
    let is_needed = |name: &&String| NEEDED.iter().any(|it| it == name || (it.ends_with('_') && name.starts_with(it)));
    let given = variables_given_to_sudo().unwrap_or_default();
    let needed: Vec<&str> = given.iter().filter(is_needed).map(String::as_str).collect();
    let dropped: Vec<&str> = needed.iter().copied().filter(|name| env::var_os(name).is_none()).collect();
    ensure!(
        dropped.is_empty(),
        "sudo dropped {}, which this run depends on. Keep variables by name, with any that your cases need:\n  \
         sudo --preserve-env={} env \"PATH=$PATH\" bench-gate ...",
        dropped.join(", "),
        needed.join(",")
    );
    Ok(())
}

/// Whether `variable` is unset under a sudo that cannot be asked if it dropped it.
pub fn may_have_dropped(variable: &str) -> bool {
    invoking_user().is_some() && env::var_os(variable).is_none() && variables_given_to_sudo().is_none()
}

/// Those of the nearest sudo above us, which only root may read, and only on Linux.
fn variables_given_to_sudo() -> Option<Vec<String>> {
    env::var_os("SUDO_UID")?;
    let read = |pid: u32, file| {
        fs::read(format!("/proc/{pid}/{file}")).ok().map(|it| String::from_utf8_lossy(&it).into_owned())
    };
    let parent =
        |&pid: &u32| read(pid, "status")?.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
    let mut ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), parent);
    let sudo = ancestors
        .find(|&pid| read(pid, "comm").is_some_and(|name| matches!(name.trim(), "sudo" | "sudo-rs" | "sudo.ws")))?;
    Some(read(sudo, "environ")?.split('\0').filter_map(|entry| Some(entry.split_once('=')?.0.into())).collect())
}
