//! An index of the FAISS library's, for repeating a set-up that uses one. FAISS reads and writes
//! only files of its own, so its bytes pass through a temporary file, and are held on the heap.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use faiss::index::IndexImpl;
use faiss::index::autotune::ParameterSpace;
use faiss::{Index, MetricType};
use rkyv::{Archive, Deserialize, Serialize};

use super::queue::Keyed;
use super::{Outcome, Part};
use crate::error::At;
use crate::file::{Extent, FileWriter, MappedFile};
use crate::lock::locked;
use crate::search::Best;
use crate::vectors::stride;
use crate::{Error, Result, Rows, Table, Watch};

/// The most rows that FAISS is trained on.
const TRAINING_ROWS: usize = 1_000_000;

#[derive(Debug, Archive, Serialize, Deserialize)]
struct Description {
    /// Empty if there are no rows.
    index: Extent,
    /// The row of each of FAISS's labels.
    offsets: Extent,
}

pub(super) struct Faiss {
    file: Arc<MappedFile>,
    description: Description,
    /// Loaded by the first search. Searches take turns, as the binding needs.
    loaded: Mutex<Option<IndexImpl>>,
}

fn failed(error: faiss::error::Error) -> Error {
    Error::Invalid(format!("FAISS: {error}"))
}

fn scratch_file() -> Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new().at(&std::env::temp_dir())
}

impl Faiss {
    pub fn open(file: Arc<MappedFile>) -> Result<Self> {
        Ok(Self { description: file.description()?, file, loaded: Mutex::default() })
    }

    fn load(&self) -> Result<IndexImpl> {
        let mut copy = scratch_file()?;
        copy.write_all(self.file.array(self.description.index)?).at(copy.path())?;
        faiss::read_index(copy.path().to_string_lossy()).map_err(failed)
    }

    pub fn search(
        &self,
        part: &Part,
        best: &mut Best,
        allows: impl Fn(usize) -> bool,
    ) -> Result<Outcome> {
        let offsets: &[u32] = self.file.array(self.description.offsets)?;
        if best.k == 0 || best.k >= offsets.len() {
            return Ok(Outcome::Undecided);
        }
        let mut loaded = locked(&self.loaded);
        let index = match &mut *loaded {
            Some(index) => index,
            empty => empty.insert(self.load()?),
        };
        let query = Vec::from_iter(best.direction.axes().iter().map(|&axis| axis as f32));
        let labels = index.search(&query, best.k).map_err(failed)?.labels;
        let rows = labels.iter().filter_map(|label| offsets.get(label.get()? as usize));
        let mut candidates = Vec::from_iter(
            rows.filter(|&&row| allows(part.positions.start + row as usize))
                .map(|&row| Keyed::new(0.0, row)),
        );
        if candidates.len() < best.k {
            return Ok(Outcome::Undecided);
        }
        best.rows_read += candidates.len();
        part.rescore(&mut candidates, best).map(|()| Outcome::Searched)
    }
}

pub(super) fn build(
    table: &Table,
    positions: Range<usize>,
    factory: &str,
    probes: u32,
    mut out: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let (dimension, rows) = (
        table.dimension(),
        Vec::from_iter(Rows::of(table.all().within(positions.clone())).positions()),
    );
    let unpadded = |rows: &[usize]| -> Result<Vec<f32>> {
        Ok(table
            .directions(rows.iter().copied())?
            .chunks(stride(dimension))
            .flat_map(|row| &row[..dimension])
            .copied()
            .collect())
    };
    watch.begin(&format!("Indexing {}", table.info().name), rows.len() as u64);
    let mut index = faiss::index_factory(dimension as u32, factory, MetricType::InnerProduct)
        .map_err(failed)?;
    let mut bytes = out.start()?;
    if !rows.is_empty() {
        index
            .train(&unpadded(&Vec::from_iter(
                rows.iter().copied().step_by(rows.len().div_ceil(TRAINING_ROWS)),
            ))?)
            .map_err(failed)?;
        for rows in rows.chunks(65_536) {
            index.add(&unpadded(rows)?).map_err(failed)?;
            watch.advance(rows.len() as u64)?;
        }
        if factory.contains("IVF") || factory.contains("IMI") {
            ParameterSpace::new()
                .and_then(|space| space.set_index_parameter(&index, "nprobe", probes))
                .map_err(failed)?;
        }
        let (mut copy, mut piece) = (scratch_file()?, vec![0; 1 << 20]);
        faiss::write_index(&index, copy.path().to_string_lossy()).map_err(failed)?;
        while let read @ 1.. = copy.read(&mut piece).at(copy.path())? {
            out.extend(&mut bytes, &piece[..read])?;
        }
    }
    let offsets =
        out.array(&Vec::from_iter(rows.iter().map(|row| (row - positions.start) as u32)))?;
    out.finish(&Description { index: bytes, offsets })
}
