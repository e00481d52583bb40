//! How much memory the process has, and may have.

use std::fs::read_to_string;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

/// Memory was refused, by the system or by a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct OutOfMemory;

impl OutOfMemory {
    /// Unwinds to the search, from inside a step function, which has no way to return an error.
    pub fn raise(self) -> ! {
        resume_unwind(Box::new(self))
    }

    /// Runs `work`, and catches [`Self::raise`]. Any other panic goes on.
    pub fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Self> {
        catch_unwind(AssertUnwindSafe(work)).map_err(|panic| match panic.downcast::<Self>() {
            Ok(refused) => *refused,
            Err(other) => resume_unwind(other),
        })
    }
}

/// The bytes of the whole process that are in RAM.
pub(crate) fn resident() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}

/// Bytes that searches are about to touch, which [`resident`] does not show yet.
static RESERVED: AtomicU64 = AtomicU64::new(0);

/// Keeps searches that run side by side from growing into the same free memory.
pub(super) struct Reservation(u64);

impl Reservation {
    pub fn new(bytes: u64, limit: Option<u64>) -> Result<Self, OutOfMemory> {
        let Some(limit) = limit else {
            return Ok(Self(0));
        };
        let others = RESERVED.fetch_add(bytes, Ordering::SeqCst);
        let reservation = Self(bytes);
        if resident() + others + bytes > limit {
            return Err(OutOfMemory);
        }
        Ok(reservation)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0, Ordering::SeqCst);
    }
}

/// Half of what the process may use: the least of RAM, its cgroups' limits and its rlimits.
pub(crate) fn default_memory_limit() -> u64 {
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let cgroup = cgroup_limit(Path::new("/sys/fs/cgroup"), &membership);
    system_limit().min(cgroup.unwrap_or(u64::MAX)) / 2
}

/// The least limit on the process's cgroups and their ancestors, in either version of cgroups.
fn cgroup_limit(mount: &Path, membership: &str) -> Option<u64> {
    let mut files = Vec::new();
    for line in membership.lines() {
        let (root, names, group): (_, &[&str], _) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (mount.to_owned(), &["memory.max", "memory.high"], group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), &["memory.limit_in_bytes"], group)
            }
            _ => continue,
        };
        for ancestor in Path::new(group.trim_start_matches('/')).ancestors() {
            files.extend(names.iter().map(|name| root.join(ancestor).join(name)));
        }
    }
    files.iter().filter_map(|file| read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(unix)]
fn system_limit() -> u64 {
    // SAFETY: `sysconf` only reads.
    let sysconf = |name| u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(u64::MAX);
    let ram = sysconf(libc::_SC_PHYS_PAGES).saturating_mul(sysconf(libc::_SC_PAGESIZE));
    [libc::RLIMIT_AS, libc::RLIMIT_DATA]
        .into_iter()
        .filter_map(|resource| {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: `limit` is valid to write.
            let known = unsafe { libc::getrlimit(resource, &mut limit) } == 0;
            known.then_some(limit.rlim_cur as _)
        })
        .fold(ram, u64::min)
}

/// Other systems are taken to be a small laptop.
#[cfg(not(unix))]
fn system_limit() -> u64 {
    8 << 30
}

#[cfg(test)]
mod tests {
    use std::fs::{create_dir_all, write};

    use super::*;

    fn limit_of(membership: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = mount.path().join(name);
            create_dir_all(file.parent().unwrap()).unwrap();
            write(file, text).unwrap();
        }
        cgroup_limit(mount.path(), membership)
    }

    #[test]
    fn the_tightest_cgroup_above_the_process_counts() {
        let files = [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "700\n"),
            ("memory.max", "900\n"),
            ("other/memory.max", "5\n"),
        ];
        assert_eq!(limit_of("0::/a/b\n", &files), Some(700));
        assert_eq!(limit_of("0::/\n", &files), Some(900));
        assert_eq!(limit_of("0::/a/b\n", &files[..1]), None);
    }

    #[test]
    fn a_version_1_container_sees_its_limit_at_the_root() {
        let files = [("memory/memory.limit_in_bytes", "4096\n")];
        let membership = "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n";
        assert_eq!(limit_of(membership, &files), Some(4096));
    }

    #[test]
    fn the_default_limit_is_finite_and_leaves_room() {
        assert!((resident()..1 << 50).contains(&default_memory_limit()));
    }
}
