//! The table that turns a wanted recall into search effort, for one part of an index.
//!
//! It is measured when the part is built, by `index/calibrate.rs`, and kept in the manifest. The
//! lengths of [`RECALLS`] and [`KS`] are therefore part of the file format.

use rkyv::{Archive, Deserialize, Serialize};

use crate::MAX_RECALL;

/// The recalls that are calibrated. Any other is rounded up to one of these.
pub(crate) const RECALLS: [f64; 10] =
    [0.5, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, MAX_RECALL];

/// The numbers of rows wanted that are calibrated. Any other is rounded down to one of these.
pub(crate) const KS: [usize; 3] = [1, 10, 100];

/// How far a search looks past its k-th best row. Infinite if no effort is enough.
///
/// | Index | First | Second |
/// |---|---|---|
/// | IVF | A share of a list's radius | A share of a group's radius |
/// | HNSW | Slack: a share of the distance to that row | How many more nodes the walk starts from |
pub(crate) type SearchEffort = [f32; 2];

/// An effort for each of [`RECALLS`].
pub(crate) type EffortByRecall = [SearchEffort; RECALLS.len()];

#[derive(Debug, Clone, Default, Archive, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// For each of [`KS`].
    pub efforts: [EffortByRecall; KS.len()],
    /// Codes read for the top 10 at each of [`RECALLS`].
    pub top_ten_reads: [f32; RECALLS.len()],
}

impl Calibration {
    /// The effort that finds the best `k` rows with this recall.
    pub fn effort(&self, k: usize, recall: f64) -> SearchEffort {
        // A larger k needs less effort, as its k-th row is further out already. So it is safe to
        // round k down.
        let k_index = KS.iter().rposition(|&calibrated| calibrated <= k).unwrap_or(0);
        self.efforts[k_index][recall_index(recall)]
    }

    /// About how many codes a search for the best `k` of all rows reads.
    pub fn rows_read(&self, k: f64, recall: f64) -> f64 {
        f64::from(self.top_ten_reads[recall_index(recall)]) * (k / 10.0).max(1.0).sqrt()
    }
}

fn recall_index(recall: f64) -> usize {
    RECALLS.iter().position(|&calibrated| calibrated >= recall).unwrap_or(RECALLS.len() - 1)
}
