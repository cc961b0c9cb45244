//! One part of an index, whatever its kind.

use std::ops::Range;
use std::sync::Arc;

use super::calibration::{Effort, Trial};
#[cfg(feature = "faiss-system")]
use super::faiss::Faiss;
use super::hnsw::Hnsw;
use super::ivf::Ivf;
use super::queue::Keyed;
use crate::file::MappedFile;
use crate::search::Best;
use crate::vectors::stride;
use crate::{IndexKind, Result, Selection, Table};

/// The error of single precision in a squared distance.
pub(super) const ROUND_OFF: f32 = 1e-6;

/// An index over some consecutive segments.
pub(super) struct Part {
    pub id: u64,
    pub positions: Range<usize>,
    /// How many rows those segments hold, deleted ones included.
    pub rows: usize,
    file: Arc<MappedFile>,
    structure: Structure,
}

enum Structure {
    Ivf(Ivf),
    Hnsw(Hnsw),
    #[cfg(feature = "faiss-system")]
    Faiss(Faiss),
}

/// How hard one part is searched, and among which rows.
#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    pub among: Option<&'a Selection>,
    pub effort: Effort,
    pub recall: f64,
    /// About how many codes a search for ten rows reads at that recall; 0 if that is not known.
    pub usual_reads: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Searched,
    /// Nothing was offered, and the part must be scanned instead.
    Undecided,
    /// Nothing was offered, as this query needs a greater effort.
    Widen(Effort),
}

impl Probe<'_> {
    /// How many standard errors a distance from codes is taken to be within.
    pub fn errors(self) -> f32 {
        (0.9 - 0.4 * (1.0 - self.recall).ln()).min(6.0) as f32
    }
}

impl Part {
    pub fn open(
        kind: IndexKind,
        table: &Table,
        segments: Range<usize>,
        id: u64,
        file: Arc<MappedFile>,
    ) -> Result<Self> {
        let Some(covered) = table.segments.get(segments.clone()) else {
            return Err(file.out_of_bounds());
        };
        let rows = covered.iter().map(|segment| segment.rows()).sum();
        let stride = stride(table.dimension());
        kind.require()?;
        let structure = match kind {
            #[cfg(feature = "faiss-system")]
            IndexKind::Faiss => Structure::Faiss(Faiss::open(file.clone())?),
            IndexKind::Hnsw => Structure::Hnsw(Hnsw::open(file.clone(), stride)?),
            _ => Structure::Ivf(Ivf::open(file.clone(), stride)?),
        };
        Ok(Self { id, positions: table.positions(segments), rows, file, structure })
    }

    pub fn search(&self, probe: Probe, best: &mut Best) -> Result<Outcome> {
        match probe.among {
            _ if probe.effort.contains(&f32::INFINITY) => Ok(Outcome::Undecided),
            Some(among) => self.search_where(probe, best, among.membership()),
            None => self.search_where(probe, best, |_| true),
        }
    }

    fn search_where(
        &self,
        probe: Probe,
        best: &mut Best,
        allows: impl Fn(usize) -> bool,
    ) -> Result<Outcome> {
        match &self.structure {
            Structure::Ivf(ivf) => {
                ivf.search(self, probe, best, allows).map(|()| Outcome::Searched)
            }
            Structure::Hnsw(hnsw) => hnsw.search(self, probe, best, allows),
            #[cfg(feature = "faiss-system")]
            Structure::Faiss(faiss) => faiss.search(self, best, allows),
        }
    }

    /// The effort at which trials look for the truth.
    pub fn utmost(&self) -> Effort {
        if let Structure::Hnsw(_) = self.structure { Hnsw::UTMOST } else { Ivf::UTMOST }
    }

    pub fn efforts(&self, trial: &Trial) -> Result<Vec<Effort>> {
        match &self.structure {
            Structure::Ivf(ivf) => ivf.efforts(trial),
            Structure::Hnsw(hnsw) => hnsw.efforts(trial),
            #[cfg(feature = "faiss-system")]
            Structure::Faiss(_) => Ok(Vec::new()),
        }
    }

    /// Scores candidates from their stored vectors, most promising first, and clears them. Each
    /// is an offset with the least squared distance that its codes allow.
    pub fn rescore(&self, candidates: &mut Vec<Keyed>, best: &mut Best) -> Result<()> {
        const AHEAD: usize = 16;
        let position = |candidate: &Keyed| {
            Some(self.positions.start + candidate.id() as usize)
                .filter(|at| self.positions.contains(at))
        };
        candidates.sort_unstable();
        candidates.iter().take(AHEAD).filter_map(position).for_each(|at| best.expect(at));
        for (index, candidate) in candidates.iter().enumerate() {
            if candidate.distance() > best.reach() + ROUND_OFF {
                break;
            }
            candidates.get(index + AHEAD).and_then(position).inspect(|&at| best.expect(at));
            best.offer(position(candidate).ok_or_else(|| self.file.out_of_bounds())?)?;
        }
        candidates.clear();
        Ok(())
    }
}
