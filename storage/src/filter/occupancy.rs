//! What searches of an IVF index remember about some rows: which nodes hold any of them.
//!
//! Finding that out costs a pass over the rows, so it is put off until searches have spent about
//! as long as that pass would take. It saves time and never changes a result.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

/// What is known of some rows in one part of an index.
#[derive(Default)]
pub(crate) struct Occupancy {
    /// By searches that went without `nodes`.
    pub rows_read: AtomicUsize,
    /// For each node, whether any of the rows lies under it.
    pub nodes: OnceLock<Vec<bool>>,
}
