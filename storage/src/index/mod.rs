//! Approximate indexes. An index is a few parts, each built over a run of segments.

mod calibration;
mod ivf;
mod kmeans;
mod queue;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rkyv::{Archive, Deserialize, Serialize};

pub(crate) use self::calibration::Calibration;
pub use self::calibration::MAX_RECALL;
use self::ivf::{Ivf, Occupancy};
use crate::file::{FileWriter, MappedFile};
use crate::manifest::{FileInfo, IndexInfo};
use crate::search::{Best, scan};
use crate::{Error, Result, Search, Selection, Table, Watch};

/// A kind of index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexKind {
    /// Inverted lists: rows grouped round their nearest centres.
    Ivf,
}

/// An index's kind and the choices made for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub enum IndexSpec {
    /// An IVF index.
    Ivf {
        /// The average number of rows in a list.
        list_rows: u32,
    },
}

impl IndexKind {
    /// Every kind.
    pub const ALL: [Self; 1] = [Self::Ivf];

    /// Its name in the language.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ivf => "ivf",
        }
    }
}

impl IndexSpec {
    /// An index of this kind with the usual choices.
    pub fn new(kind: IndexKind) -> Self {
        match kind {
            IndexKind::Ivf => Self::Ivf { list_rows: 96 },
        }
    }

    /// Its kind.
    pub fn kind(self) -> IndexKind {
        match self {
            Self::Ivf { .. } => IndexKind::Ivf,
        }
    }
}

/// What searches have found out about a selection, for each IVF part by its file's id.
#[derive(Default)]
pub(crate) struct Learned(Mutex<Vec<(u64, Arc<Occupancy>)>>);

impl Learned {
    fn of(&self, part: u64) -> Arc<Occupancy> {
        let mut parts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let at = parts.iter().position(|known| known.0 == part).unwrap_or_else(|| {
            parts.push((part, Arc::default()));
            parts.len() - 1
        });
        parts[at].1.clone()
    }
}

pub(crate) struct Index {
    parts: Vec<(Part, Calibration)>,
}

/// An index over some consecutive segments.
struct Part {
    id: u64,
    positions: Range<usize>,
    /// How many rows it holds, some perhaps deleted since.
    rows: usize,
    structure: Ivf,
}

/// How hard one part is searched, and among which rows.
#[derive(Clone, Copy)]
struct Probe<'a> {
    among: Option<&'a Selection>,
    effort: calibration::Effort,
    recall: f64,
}

impl Part {
    fn open(table: &Table, segments: Range<usize>, id: u64, file: Arc<MappedFile>) -> Result<Self> {
        let Some(covered) = table.segments.get(segments.clone()) else {
            return Err(file.out_of_bounds());
        };
        let rows = covered.iter().map(|segment| segment.rows()).sum();
        Ok(Self {
            id,
            positions: table.positions(segments),
            rows,
            structure: Ivf::open(file, table.dimension())?,
        })
    }

    fn search(&self, probe: Probe, best: &mut Best) -> Result<()> {
        self.structure.search(self, probe, best)
    }
}

impl Index {
    pub fn open(
        info: &IndexInfo,
        table: &Table,
        map: impl Fn(FileInfo) -> Result<Arc<MappedFile>>,
    ) -> Result<Self> {
        let (mut parts, mut first) = (Vec::new(), 0);
        for part in &info.parts {
            let segments = first..first + part.segments as usize;
            first = segments.end;
            parts.push((
                Part::open(table, segments, part.file.id, map(part.file)?)?,
                part.calibration.clone(),
            ));
        }
        Ok(Self { parts })
    }

    /// The expected nanoseconds to find the best `k` of `candidates` rows of 64 axes.
    pub fn cost(&self, table: &Table, k: usize, candidates: usize, recall: f64) -> f64 {
        let share = candidates as f64 / table.info().rows().max(1) as f64;
        self.parts
            .iter()
            .map(|(part, calibration)| {
                part.structure
                    .cost(calibration.rows_read(k as f64 / share, recall).min(part.rows as f64), k)
            })
            .sum()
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
        for (part, calibration) in &self.parts {
            watch.advance(0)?;
            if search.recall > MAX_RECALL {
                scan(
                    table,
                    among.unwrap_or_else(|| table.all()).within(part.positions.clone()),
                    best,
                    watch,
                )?;
                continue;
            }
            let efforts = calibration.efforts(search.k, search.recall);
            let probe = |effort| Probe { among, effort, recall: search.recall };
            if among.is_none_or(|among| among.count() >= stored - stored / 100) {
                let mut near = best.fork();
                part.search(probe(efforts.near), &mut near)?;
                if near.reach() <= efforts.near_reach {
                    best.merge(near);
                    continue;
                }
            }
            part.search(probe(efforts.far), best)?;
        }
        Ok(self.parts.last().map_or(0, |(part, _)| part.positions.end))
    }
}

/// Writes an index over the live rows of some segments, and returns the file's length.
pub(crate) fn build(
    spec: IndexSpec,
    table: &Table,
    segments: Range<usize>,
    out: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let positions = table.positions(segments);
    if u32::try_from(positions.len()).is_err() {
        return Err(Error::Invalid("an index holds at most 4 billion rows".into()));
    }
    match spec {
        IndexSpec::Ivf { list_rows } => {
            ivf::build(table, positions, list_rows.max(1) as usize, out, watch)
        }
    }
}

/// Measures how hard a new part must be searched to reach each recall.
pub(crate) fn calibrate(
    table: &Table,
    segments: Range<usize>,
    id: u64,
    file: Arc<MappedFile>,
    watch: &dyn Watch,
) -> Result<Calibration> {
    Calibration::measure(table, &Part::open(table, segments, id, file)?, watch)
}
