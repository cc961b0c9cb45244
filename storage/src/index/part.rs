//! One part of an index. It passes each request on to the code for its kind.

use std::ops::Range;
use std::sync::Arc;

use super::coverage::Coverage;
#[cfg(feature = "faiss-system")]
use super::faiss::Faiss;
use super::hnsw::Hnsw;
use super::ivf::Ivf;
use super::request::{SearchParams, SearchStatus, TrialQuery};
use crate::calibration::SearchEffort;
use crate::file::MappedFile;
use crate::filter::RowTester;
use crate::search::TopK;
use crate::table_data::TableData;
use crate::vectors::stride;
use crate::{IndexKind, Result, Watch};

/// An index over some consecutive segments.
pub(super) struct IndexPart {
    pub coverage: Coverage,
    structure: Structure,
}

enum Structure {
    Ivf(Ivf),
    Hnsw(Hnsw),
    #[cfg(feature = "faiss-system")]
    Faiss(Faiss),
}

impl IndexPart {
    pub fn open(
        kind: IndexKind,
        table: &TableData,
        segments: Range<usize>,
        file: Arc<MappedFile>,
    ) -> Result<Self> {
        let Some(covered) = table.segments.get(segments.clone()) else {
            return Err(file.out_of_bounds());
        };
        let rows = covered.iter().map(|segment| segment.rows()).sum();

        // In a build without FAISS, this keeps its kind from the last arm below.
        kind.require()?;
        let stride = stride(table.dimension());
        let structure = match kind {
            #[cfg(feature = "faiss-system")]
            IndexKind::Faiss => Structure::Faiss(Faiss::open(file.clone())?),
            IndexKind::Hnsw => Structure::Hnsw(Hnsw::open(file.clone(), stride)?),
            _ => Structure::Ivf(Ivf::open(file.clone(), stride)?),
        };

        let coverage = Coverage { positions: table.positions(segments), rows, file };
        Ok(Self { coverage, structure })
    }

    /// Offers the rows that may be among the best, if it can vouch for them.
    pub fn search(&self, params: SearchParams, best: &mut TopK) -> Result<SearchStatus> {
        if params.effort.contains(&f32::INFINITY) {
            return Ok(SearchStatus::NeedsScan);
        }

        let allows = |position| params.among.is_none_or(|among| among.allows(position));
        match &self.structure {
            Structure::Ivf(ivf) => {
                ivf.search(&self.coverage, params, best)?;
                Ok(SearchStatus::Done)
            }
            // The walk is compiled twice, so that without a filter it tests no row.
            Structure::Hnsw(hnsw) if params.among.is_none() => {
                hnsw.search(&self.coverage, params, best, |_| true)
            }
            Structure::Hnsw(hnsw) => hnsw.search(&self.coverage, params, best, allows),
            #[cfg(feature = "faiss-system")]
            Structure::Faiss(faiss) => faiss.search(&self.coverage, best, allows),
        }
    }

    /// Makes the sketches that searches with this filter have earned.
    pub fn sketch_for(&self, among: &RowTester, watch: &dyn Watch) -> Result<()> {
        match &self.structure {
            Structure::Ivf(ivf) => ivf.sketch_for(&self.coverage, among, watch),
            _ => Ok(()),
        }
    }

    /// The effort at which trials look for the truth.
    pub fn max_effort(&self) -> SearchEffort {
        match self.structure {
            Structure::Hnsw(_) => Hnsw::MAX_EFFORT,
            _ => Ivf::MAX_EFFORT,
        }
    }

    /// The least effort at which a trial finds each of its true neighbours.
    pub fn efforts_needed(&self, trial: &TrialQuery) -> Result<Vec<SearchEffort>> {
        match &self.structure {
            Structure::Ivf(ivf) => ivf.efforts_needed(trial),
            Structure::Hnsw(hnsw) => hnsw.efforts_needed(trial),
            #[cfg(feature = "faiss-system")]
            Structure::Faiss(_) => Ok(Vec::new()),
        }
    }
}
