//! A process's descendants, including those that left its group. Only Linux can name them.

use std::fs;

pub struct Descendant {
    pub pid: i32,
    parent: i32,
    pub threads: usize,
    /// Of CPU time, usually 10 ms each.
    pub ticks: u64,
}

impl Descendant {
    /// Since it started, or since [`Self::forget_peak`].
    pub fn peak_rss_bytes(&self) -> Option<f64> {
        let status = fs::read(format!("/proc/{}/status", self.pid)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
        Some(1024.0 * kibibytes.parse::<f64>().ok()?)
    }

    pub fn forget_peak(&self) {
        let _ = fs::write(format!("/proc/{}/clear_refs", self.pid), "5");
    }
}

/// Makes orphaned descendants our children, so that none can slip away.
pub fn adopt_orphans() {
    // SAFETY: this option takes one integer.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
    }
}

/// Kills and reaps everything below this process. Costs one system call when there is nothing.
pub fn end_descendants() {
    // SAFETY: waitpid accepts a null status, and kill takes only integers.
    unsafe {
        while libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) >= 0 {
            let family = descendants(libc::getpid());
            let killed: Vec<_> = family.iter().filter(|found| libc::kill(found.pid, libc::SIGKILL) == 0).collect();
            // One that is not ours to kill, such as a setuid program, must not be waited for.
            let reaped = killed.iter().filter(|found| libc::waitpid(found.pid, std::ptr::null_mut(), 0) > 0);
            if reaped.count() == 0 {
                return;
            }
        }
    }
}

/// Parents come before their children.
pub fn descendants(ancestor: i32) -> Vec<Descendant> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<Descendant> =
        entries.filter_map(|entry| look_up(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut family: Vec<Descendant> = Vec::new();
    let mut parents = vec![ancestor];
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |other| other.parent == parent) {
            parents.push(child.pid);
            family.push(child);
        }
    }
    family
}

fn look_up(pid: i32) -> Option<Descendant> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before these fields may hold anything, brackets included.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
    let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
    Some(Descendant { pid, parent: number(1)? as i32, threads: number(17)? as usize, ticks: number(11)? + number(12)? })
}
