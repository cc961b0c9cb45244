//! Refuses a statement that would hold more than there is memory for.
//!
//! An operator whose state grows with its input has a [`Reservation`], which it grows as the
//! state does. All the reservations of the process count together. Their limit is
//! `LANDQL_MEMORY_MB` if that is set, and else most of what the system has available. Asking the
//! system takes far longer than a small statement does, so only a large reservation asks, once.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use landql_core::words::grouped;
use landql_core::{Error, Result};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const MIB: usize = 1 << 20;

/// A reservation up to this size is granted without asking the system.
const SMALL_BYTES: usize = 32 * MIB;

/// How much of the available memory may be reserved. The rest is for what nothing reserves: the
/// batches under way, the result, and the pages of the tables.
const RESERVABLE_SHARE: f64 = 0.75;

/// The sum of all the reservations.
static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// Memory that one operator holds. It is released when this is dropped.
pub struct Reservation {
    what: &'static str,
    bytes: AtomicUsize,
    chosen_limit: Result<Option<usize>>,
    system_limit: OnceLock<usize>,
}

impl Reservation {
    /// An empty one. `what` is the subject of its refusal, as in `GROUP BY` or `the join`.
    pub fn new(what: &'static str) -> Self {
        Self {
            what,
            bytes: AtomicUsize::new(0),
            chosen_limit: chosen_limit(),
            system_limit: OnceLock::new(),
        }
    }

    /// How much it has reserved.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Reserves `bytes` more, or fails and stays as it was. Any thread may call it.
    pub fn grow(&self, bytes: usize) -> Result<()> {
        let limit = self.limit(bytes)?;
        if self.grow_within(limit, bytes) { Ok(()) } else { Err(self.refusal(limit)) }
    }

    /// Reserves `bytes` more only if that leaves most of the limit free, and says whether it did.
    /// It is for an operator that can spill, and so should give way to those that cannot.
    pub fn grow_if_plentiful(&self, bytes: usize) -> Result<bool> {
        Ok(self.grow_within(self.limit(bytes)? / 4, bytes))
    }

    /// The limit on all the reservations, once this one has grown by `bytes`.
    fn limit(&self, bytes: usize) -> Result<usize> {
        Ok(match self.chosen_limit.clone()? {
            Some(limit) => limit,
            None if self.bytes().saturating_add(bytes) <= SMALL_BYTES => usize::MAX,
            None => *self.system_limit.get_or_init(system_limit),
        })
    }

    fn grow_within(&self, limit: usize, bytes: usize) -> bool {
        let grown = |reserved: usize| reserved.checked_add(bytes).filter(|&sum| sum <= limit);
        let has_room = RESERVED.try_update(Relaxed, Relaxed, grown).is_ok();
        if has_room {
            self.bytes.fetch_add(bytes, Relaxed);
        }
        has_room
    }

    /// Grows it to `total` bytes, unless it has as many already.
    pub fn grow_to(&self, total: usize) -> Result<()> {
        self.grow(total.saturating_sub(self.bytes.load(Relaxed)))
    }

    fn refusal(&self, limit: usize) -> Error {
        let limit = grouped(limit / MIB);
        Error::invalid(format!("{} needs more memory than the limit of {limit} MiB", self.what))
            .help("give it fewer rows or columns, or set a higher limit with LANDQL_MEMORY_MB")
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

/// The limit that the user has set, in bytes.
fn chosen_limit() -> Result<Option<usize>> {
    let Some(text) = std::env::var_os("LANDQL_MEMORY_MB").filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    match text.to_str().and_then(|text| text.trim().parse::<usize>().ok()) {
        Some(mebibytes @ 1..) => Ok(Some(mebibytes.saturating_mul(MIB))),
        _ => Err(Error::invalid("LANDQL_MEMORY_MB must be a whole number of MiB, 1 or more")),
    }
}

/// The most that the process may reserve in all, by what the system has available at this moment.
fn system_limit() -> usize {
    let Some(available) = available_bytes() else { return usize::MAX };
    // What is reserved already is in use, and so the system has left it out.
    let reservable = available as f64 + RESERVED.load(Relaxed) as f64;
    (reservable * RESERVABLE_SHARE) as usize
}

/// What the machine has available, or the process's control group if that has less. `None` if the
/// system does not say.
fn available_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    if system.total_memory() == 0 {
        return None;
    }

    let id = sysinfo::get_current_pid().ok()?;
    let only_the_process = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, only_the_process);
    let own_group = system.process(id).and_then(|process| process.cgroup_limits());

    // A group's `free_memory` leaves out the pages of files, though the system would give them up.
    let group = own_group.or_else(|| system.cgroup_limits());
    let in_group = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    Some(system.available_memory().min(in_group))
}
