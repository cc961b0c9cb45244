//! The rows that one part of an index covers. The index names each by its **offset**: its position
//! less the part's first.

use std::ops::Range;
use std::sync::Arc;

use super::candidate::Candidate;
use crate::file::MappedFile;
use crate::search::TopK;
use crate::table_data::TableData;
use crate::{Result, RowList};

/// The error of single precision in a squared distance.
pub(super) const ROUND_OFF: f32 = 1e-6;

/// How many candidates ahead of the one being scored are prefetched.
const PREFETCH_AHEAD: usize = 16;

/// Some consecutive segments, and the index file over them.
pub(super) struct Coverage {
    pub positions: Range<usize>,
    /// How many rows those segments hold, deleted ones included.
    pub rows: usize,
    pub file: Arc<MappedFile>,
}

impl Coverage {
    /// Scores candidates from their stored vectors, most promising first, and clears them. Each
    /// is an offset with the least squared distance that its codes allow.
    pub fn rescore(&self, candidates: &mut Vec<Candidate>, best: &mut TopK) -> Result<()> {
        // Offsets come from the file, so they are not trusted.
        let position_of = |candidate: &Candidate| {
            let position = self.positions.start + candidate.id() as usize;
            self.positions.contains(&position).then_some(position)
        };

        candidates.sort_unstable();
        for position in candidates.iter().take(PREFETCH_AHEAD).filter_map(position_of) {
            best.prefetch(position);
        }

        for (index, candidate) in candidates.iter().enumerate() {
            // The rest are further still.
            if candidate.distance() > best.max_squared_distance() + ROUND_OFF {
                break;
            }
            if let Some(later) = candidates.get(index + PREFETCH_AHEAD).and_then(position_of) {
                best.prefetch(later);
            }
            best.offer(position_of(candidate).ok_or_else(|| self.file.out_of_bounds())?)?;
        }
        candidates.clear();
        Ok(())
    }
}

/// The offsets of the live rows among some positions.
pub(super) fn live_offsets(table: &TableData, positions: &Range<usize>) -> Vec<u32> {
    let rows = RowList::of(table.live_blocks(positions.clone()));
    rows.positions().map(|position| (position - positions.start) as u32).collect()
}
