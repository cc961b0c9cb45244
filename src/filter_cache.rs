//! Remembers which rows passed the filters of recent searches, until the database changes.

use std::sync::{Arc, Mutex, Weak};

use landql_core::locked;
use landql_storage::{Selection, Snapshot, Table};

/// How many filters' rows are kept.
const CAPACITY: usize = 8;

/// The newest entry is first.
#[derive(Default)]
pub(crate) struct FilterCache(Mutex<Vec<Entry>>);

/// The pointers are weak, so that an entry keeps no replaced file on the disk.
struct Entry {
    snapshot: Weak<Snapshot>,
    table: Weak<Table>,
    condition: String,
    rows: Arc<Selection>,
}

impl Entry {
    fn is_of(&self, snapshot: &Arc<Snapshot>) -> bool {
        self.snapshot.as_ptr() == Arc::as_ptr(snapshot)
    }
}

impl FilterCache {
    pub fn get(
        &self,
        snapshot: &Arc<Snapshot>,
        table: &Arc<Table>,
        condition: &str,
    ) -> Option<Arc<Selection>> {
        let entries = locked(&self.0);
        let found = entries.iter().find(|entry| {
            entry.is_of(snapshot)
                && entry.table.as_ptr() == Arc::as_ptr(table)
                && entry.condition == condition
        });
        found.map(|entry| entry.rows.clone())
    }

    pub fn insert(
        &self,
        snapshot: &Arc<Snapshot>,
        table: &Arc<Table>,
        condition: &str,
        rows: Arc<Selection>,
    ) {
        let entry = Entry {
            snapshot: Arc::downgrade(snapshot),
            table: Arc::downgrade(table),
            condition: condition.into(),
            rows,
        };
        let mut entries = locked(&self.0);
        entries.retain(|entry| entry.is_of(snapshot));
        entries.truncate(CAPACITY - 1);
        entries.insert(0, entry);
    }
}
