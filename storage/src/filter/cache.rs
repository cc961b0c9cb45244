//! Remembers the filters of recent searches, with all that they have learnt.

use std::sync::{Arc, Mutex};

use super::Filter;
use crate::lock::locked;

/// How many filters are kept.
const CAPACITY: usize = 8;

/// The filters on one snapshot's tables, newest first.
#[derive(Default)]
pub struct FilterCache(Mutex<Vec<Entry>>);

struct Entry {
    table: String,
    condition: String,
    filter: Arc<Filter>,
}

impl FilterCache {
    /// The filter that was last made of this text.
    pub fn get(&self, table: &str, condition: &str) -> Option<Arc<Filter>> {
        let entries = locked(&self.0);
        let found =
            entries.iter().find(|entry| entry.table == table && entry.condition == condition);
        found.map(|entry| entry.filter.clone())
    }

    /// Remembers a filter, and forgets the oldest if there are many.
    pub fn insert(&self, table: &str, condition: &str, filter: Arc<Filter>) {
        let mut entries = locked(&self.0);
        entries.truncate(CAPACITY - 1);
        entries.insert(0, Entry { table: table.into(), condition: condition.into(), filter });
    }
}
