//! What one part of an index is asked, whatever its kind, and how it replies.

use std::ops::Range;

use crate::Direction;
use crate::calibration::SearchEffort;
use crate::filter::RowTester;

/// How hard one part is searched, and among which rows.
#[derive(Clone, Copy)]
pub(super) struct SearchParams<'a> {
    pub among: Option<&'a RowTester<'a>>,
    pub effort: SearchEffort,
    pub recall: f64,
    /// About how many codes a search for ten rows reads at that recall; 0 if that is not known.
    pub usual_reads: usize,
}

impl SearchParams<'_> {
    /// How many standard errors a distance from codes is taken to be within: about 2 at a recall of
    /// 0.95, and more at a higher one.
    pub fn z_score(self) -> f32 {
        (0.9 - 0.4 * (1.0 - self.recall).ln()).min(6.0) as f32
    }
}

/// How a search of one part ended. Unless it is `Done`, no row was offered.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SearchStatus {
    Done,
    /// The index cannot vouch for an answer.
    NeedsScan,
    /// This query needs another search, at this greater effort.
    NeedsEffort(SearchEffort),
}

/// A query whose answer is known, for calibration. Rows are offsets within the part.
pub(super) struct TrialQuery<'a> {
    pub direction: &'a Direction,
    pub k: usize,
    pub truth: Vec<TrueNeighbour>,
    pub among: Range<u32>,
    /// The rows of the query's own site, which would make it too easy.
    pub excluded: &'a [u32],
}

/// A row that a trial should find.
pub(super) struct TrueNeighbour {
    pub offset: u32,
    /// The distance from the query at which a search for it would end.
    pub search_radius: f32,
}
