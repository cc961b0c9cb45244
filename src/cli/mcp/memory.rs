//! The limit on a worker's memory, in MiB.
//!
//! Linux enforces it. `RLIMIT_DATA` counts a process's private, writable memory, and so leaves out
//! the tables, which are mapped read-only and which the system can page out at will. An allocation
//! that would pass the limit fails, and the worker says so as it dies.
//!
//! macOS ignores that limit and Windows has none, so there the server measures the worker as it runs.
//!
//! On many Linux systems temporary files are kept in memory too, so the files that a sort spills to
//! are held to a limit of the same size.

use std::io;
use std::process::Child;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

const MIB: u64 = 1 << 20;

/// Half of the machine's memory, or of the container's.
pub(super) fn default_limit() -> io::Result<u32> {
    let mut system = System::new().map_err(io::Error::other)?;
    system.refresh_memory();

    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    Ok((total / 2 / MIB) as u32)
}

/// Has the system hold this process to a limit, if it can.
#[cfg(target_os = "linux")]
pub(super) fn limit_this_process(limit: u32) -> io::Result<()> {
    use rlimit::Resource;

    // Threads' stacks count in full though they are hardly used, so they are allowed on top.
    let stacks = rayon::current_num_threads() as u64 * 2 * MIB;
    let bytes = (u64::from(limit) * MIB + stacks).min(Resource::DATA.get_soft()?);
    Resource::DATA.set(bytes, bytes)?;

    // Being refused memory ends in an abort, which must not leave a core file of that size.
    Resource::CORE.set(0, 0)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn limit_this_process(_limit: u32) -> io::Result<()> {
    Ok(())
}

/// Whether a line is what Rust, or Arrow, prints when an allocation fails.
pub(super) fn reports_refusal(line: &str) -> bool {
    line.contains("memory allocation of") || line.contains("failed to allocate")
}

/// Whether a worker has passed a limit that the system does not enforce.
pub(super) fn is_over_limit(worker: &Child, limit: u32) -> bool {
    !cfg!(target_os = "linux")
        && bytes_used(worker).is_some_and(|used| used > u64::from(limit) * MIB)
}

/// Whether the nameless files that a worker has open are larger than a limit.
#[cfg(target_os = "linux")]
pub(super) fn has_spilled_over(worker: &Child, limit: u32) -> bool {
    use std::os::unix::fs::MetadataExt;

    let Ok(open_files) = std::fs::read_dir(format!("/proc/{}/fd", worker.id())) else {
        return false;
    };
    let files = open_files.flatten().filter_map(|link| link.path().metadata().ok());
    let spilled: u64 = files.filter(|file| file.nlink() == 0).map(|file| file.len()).sum();
    spilled > u64::from(limit) * MIB
}

#[cfg(not(target_os = "linux"))]
pub(super) fn has_spilled_over(_worker: &Child, _limit: u32) -> bool {
    false
}

fn bytes_used(worker: &Child) -> Option<u64> {
    let id = Pid::from_u32(worker.id());
    let mut system = System::new().ok()?;
    let only_memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, only_memory);

    // On Windows, what sysinfo calls virtual memory is the process's private bytes.
    let process = system.process(id)?;
    Some(if cfg!(windows) { process.virtual_memory() } else { process.memory() })
}
