//! How much memory the host has. Where Linux's files are missing, only the physical total is known.

use std::fs;
use std::path::Path;

/// The physical memory, or a container's limit if that is less.
pub fn total_bytes() -> Option<u64> {
    // SAFETY: sysconf only reads a setting.
    let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let physical = u64::try_from(pages).ok()?.checked_mul(u64::try_from(page_size).ok()?)?;
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    Some(cgroup_limit(Path::new("/sys/fs/cgroup"), &membership).map_or(physical, |limit| limit.min(physical)))
}

pub fn free_bytes() -> Option<u64> {
    let report = fs::read_to_string("/proc/meminfo").ok()?;
    let available = report.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    available.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

/// The tightest limit on our cgroup and those above it, in version 2 or 1.
fn cgroup_limit(mount: &Path, membership: &str) -> Option<u64> {
    let groups = membership.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some((mount.to_owned(), group, "memory.max")),
        ("memory", group) => Some((mount.join("memory"), group, "memory.limit_in_bytes")),
        _ => None,
    });
    let files =
        groups.flat_map(|(top, group, file)| Path::new(group).ancestors().map(move |at| top.join(at).join(file)));
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_limit_holds() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in
            [("a/memory.max", "500\n"), ("a/b/memory.max", "max\n"), ("memory/memory.limit_in_bytes", "70")]
        {
            let file = mount.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, limit).unwrap();
        }
        assert_eq!(cgroup_limit(mount.path(), "0::/a/b\n"), Some(500));
        assert_eq!(cgroup_limit(mount.path(), "3:cpu:/a\n4:memory:/docker/x\n"), Some(70));
        assert_eq!(cgroup_limit(mount.path(), "0::/\n"), None);
    }
}
