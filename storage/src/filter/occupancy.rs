//! What searches of an IVF index remember about some rows: which nodes hold any of them.
//!
//! Finding that out costs a pass over the rows, so it is put off until searches have read as
//! many rows as that pass would. It saves time and never changes a result.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use crate::lock::locked;

/// What is known of some rows in one part of an index.
#[derive(Default)]
pub(crate) struct Occupancy {
    /// By searches that went without `nodes`.
    pub rows_read: AtomicUsize,
    /// For each node, whether any of the rows lies under it.
    pub nodes: OnceLock<Vec<bool>>,
}

/// Some rows' [`Occupancy`] for each part, by the id of the part's file.
#[derive(Default)]
pub(crate) struct OccupancyCache(Mutex<Vec<(u64, Arc<Occupancy>)>>);

impl OccupancyCache {
    pub fn of_part(&self, file_id: u64) -> Arc<Occupancy> {
        let mut parts = locked(&self.0);
        if let Some((_, occupancy)) = parts.iter().find(|(id, _)| *id == file_id) {
            return occupancy.clone();
        }

        let occupancy = Arc::<Occupancy>::default();
        parts.push((file_id, occupancy.clone()));
        occupancy
    }
}
