//! Approximate indexes. An index is a few parts, each built over a run of segments.

mod calibration;
#[cfg(feature = "faiss-system")]
mod faiss;
mod hnsw;
mod ivf;
mod kmeans;
mod part;
mod queue;
mod spec;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::calibration::Calibration;
pub use self::calibration::MAX_RECALL;
use self::hnsw::Hnsw;
use self::ivf::Ivf;
pub(crate) use self::ivf::Learned;
use self::part::{Outcome, Part, Probe};
pub use self::spec::{IndexKind, IndexSpec};
use crate::file::{FileWriter, MappedFile};
use crate::manifest::{FileInfo, IndexInfo};
use crate::search::{Best, scan, scan_cost};
use crate::{Error, Result, Rows, Search, Table, Watch};

/// A search among at least this share of the rows is as good as unfiltered.
const NEARLY_ALL: f64 = 0.99;

pub(crate) struct Index {
    kind: IndexKind,
    parts: Vec<(Part, Calibration)>,
}

impl Index {
    pub fn open(
        info: &IndexInfo,
        table: &Table,
        map: impl Fn(FileInfo) -> Result<Arc<MappedFile>>,
    ) -> Result<Self> {
        let kind = info.spec.kind();
        let mut parts = Vec::new();
        let mut first = 0;
        for part in &info.parts {
            let segments = first..first + part.segments as usize;
            first = segments.end;
            parts.push((
                Part::open(kind, table, segments, part.file.id, map(part.file)?)?,
                part.calibration.clone(),
            ));
        }
        Ok(Self { kind, parts })
    }

    /// The expected nanoseconds to find the best `k` of `candidates` rows of 64 axes.
    pub fn cost(&self, table: &Table, k: usize, candidates: usize, recall: f64) -> f64 {
        let share = candidates as f64 / table.info().rows().max(1) as f64;
        let of_part = |(part, calibration): &(Part, Calibration)| match self.kind {
            // A walk cannot skip the nearer rows that the filter rules out.
            IndexKind::Hnsw if share < NEARLY_ALL => {
                Hnsw::cost(4.0 * calibration.rows_read(k as f64, recall) / share, k)
            }
            IndexKind::Hnsw => Hnsw::cost(calibration.rows_read(k as f64, recall), k),
            _ => {
                Ivf::cost(calibration.rows_read(k as f64 / share, recall).min(part.rows as f64), k)
            }
        };
        self.parts.iter().map(of_part).sum()
    }

    /// Searches every part, and returns the first position that none covers.
    pub fn search(
        &self,
        table: &Table,
        search: Search,
        best: &mut Best,
        watch: &dyn Watch,
    ) -> Result<usize> {
        let stored: usize = table.segments.iter().map(|segment| segment.rows()).sum();
        let among = search.among.or_else(|| (table.info().rows() < stored).then(|| &**table.all()));
        let unfiltered =
            among.is_none_or(|among| among.count() as f64 >= NEARLY_ALL * stored as f64);
        // FAISS looks where it looks, whatever the filter, so it is trusted only without one.
        let usable = if self.kind == IndexKind::Faiss {
            unfiltered
        } else {
            search.recall <= self.kind.most_recall()
        };
        for (part, calibration) in &self.parts {
            watch.advance(0)?;
            let probe = Probe {
                among,
                effort: calibration.effort(search.k, search.recall),
                recall: search.recall,
                usual_reads: calibration.rows_read(10.0, search.recall) as usize,
            };
            if !usable || !self.search_part(table, search, part, probe, best)? {
                let blocks = among.unwrap_or_else(|| table.all()).within(part.positions.clone());
                scan(table, blocks, best, watch)?;
            }
        }
        Ok(self.parts.last().map_or(0, |(part, _)| part.positions.end))
    }

    /// Says whether an index could answer for a part. If not, it must be scanned.
    fn search_part(
        &self,
        table: &Table,
        search: Search,
        part: &Part,
        probe: Probe,
        best: &mut Best,
    ) -> Result<bool> {
        let mut outcome = part.search(probe, best)?;
        if outcome != Outcome::Searched
            && let Some((lists, calibration)) = self.stand_in(table, search, part)
        {
            let effort = calibration.effort(search.k, search.recall);
            outcome = lists.search(Probe { effort, ..probe }, best)?;
        }
        while let Outcome::Widen(effort) = outcome {
            outcome = part.search(Probe { effort, ..probe }, best)?;
        }
        Ok(outcome == Outcome::Searched)
    }

    /// For a graph that cannot vouch for its walk: the part of an IVF index over the same rows, if
    /// there is one and it is quicker than a scan.
    fn stand_in<'t>(
        &self,
        table: &'t Table,
        search: Search,
        part: &Part,
    ) -> Option<&'t (Part, Calibration)> {
        let (_, ivf) = table.indexes.iter().find(|(kind, _)| *kind == IndexKind::Ivf)?;
        let ivf = ivf.as_ref().ok().filter(|_| self.kind == IndexKind::Hnsw)?;
        let candidates = search.among.map_or(table.info().rows(), |among| among.count());
        if ivf.cost(table, search.k, candidates, search.recall) > scan_cost(candidates, search.k) {
            return None;
        }
        ivf.parts.iter().find(|(lists, _)| lists.positions == part.positions)
    }
}

/// Writes an index over the live rows of some segments, and returns the file's length.
pub(crate) fn build(
    spec: &IndexSpec,
    table: &Table,
    segments: Range<usize>,
    out: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let positions = table.positions(segments);
    if positions.len() >= u32::MAX as usize {
        return Err(Error::Invalid("an index holds at most 4 billion rows".into()));
    }
    match *spec {
        IndexSpec::Ivf { list_rows } => {
            ivf::build(table, positions, list_rows.max(1) as usize, out, watch)
        }
        IndexSpec::Hnsw { links, beam } => {
            hnsw::build(table, positions, links, beam.max(1) as usize, out, watch)
        }
        #[cfg(feature = "faiss-system")]
        IndexSpec::Faiss { ref factory, probes } => {
            faiss::build(table, positions, factory, probes, out, watch)
        }
        #[cfg(not(feature = "faiss-system"))]
        IndexSpec::Faiss { .. } => spec.kind().require().map(|()| 0),
    }
}

/// The live rows among some positions, as offsets from the first of those.
fn live_offsets(table: &Table, positions: &Range<usize>) -> Vec<u32> {
    let rows = Rows::of(table.all().within(positions.clone()));
    rows.positions().map(|at| (at - positions.start) as u32).collect()
}

/// Measures how hard a new part must be searched to reach each recall.
pub(crate) fn calibrate(
    kind: IndexKind,
    table: &Table,
    segments: Range<usize>,
    id: u64,
    file: Arc<MappedFile>,
    watch: &dyn Watch,
) -> Result<Calibration> {
    match IndexKind::OWN.contains(&kind) {
        true => Calibration::measure(table, &Part::open(kind, table, segments, id, file)?, watch),
        false => Ok(Calibration::default()),
    }
}
