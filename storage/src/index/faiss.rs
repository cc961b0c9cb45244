//! An index of the FAISS library's, for repeating a set-up that uses one. FAISS reads and writes
//! only files of its own, so its bytes pass through a temporary file, and are held on the heap.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use faiss::index::IndexImpl;
use faiss::index::autotune::ParameterSpace;
use faiss::{Index, MetricType};
use rkyv::{Archive, Deserialize, Serialize};

use super::candidate::Candidate;
use super::coverage::{Coverage, live_offsets};
use super::request::SearchStatus;
use crate::error::At;
use crate::file::{ArrayLocation, FileWriter, MappedFile};
use crate::lock::locked;
use crate::search::TopK;
use crate::table_data::TableData;
use crate::vectors::stride;
use crate::{Error, Result, Watch};

/// The most rows that FAISS is trained on.
const TRAINING_ROWS: usize = 1_000_000;

#[derive(Debug, Archive, Serialize, Deserialize)]
struct FaissDescription {
    /// Empty if there are no rows.
    index: ArrayLocation,
    /// The row of each of FAISS's labels.
    offsets: ArrayLocation,
}

pub(super) struct Faiss {
    file: Arc<MappedFile>,
    description: FaissDescription,
    /// Loaded by the first search. Searches take turns, as the binding needs.
    loaded: Mutex<Option<IndexImpl>>,
}

fn failed(error: faiss::error::Error) -> Error {
    Error::Invalid(format!("FAISS: {error}"))
}

fn temporary_file() -> Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new().at(&std::env::temp_dir())
}

impl Faiss {
    pub fn open(file: Arc<MappedFile>) -> Result<Self> {
        Ok(Self { description: file.description()?, file, loaded: Mutex::default() })
    }

    fn load(&self) -> Result<IndexImpl> {
        let mut copy = temporary_file()?;
        copy.write_all(self.file.array(self.description.index)?).at(copy.path())?;
        faiss::read_index(copy.path().to_string_lossy()).map_err(failed)
    }

    pub fn search(
        &self,
        coverage: &Coverage,
        best: &mut TopK,
        allows: impl Fn(usize) -> bool,
    ) -> Result<SearchStatus> {
        let offsets: &[u32] = self.file.array(self.description.offsets)?;
        if best.k == 0 || best.k >= offsets.len() {
            return Ok(SearchStatus::NeedsScan);
        }

        let mut loaded = locked(&self.loaded);
        let index = match &mut *loaded {
            Some(index) => index,
            empty => empty.insert(self.load()?),
        };
        let query: Vec<f32> = best.direction.axes().iter().map(|&axis| axis as f32).collect();
        let labels = index.search(&query, best.k).map_err(failed)?.labels;

        // FAISS's distances come with no bound on their error, so at 0 every row is scored.
        let mut candidates: Vec<Candidate> = labels
            .iter()
            .filter_map(|label| offsets.get(label.get()? as usize))
            .filter(|&&offset| allows(coverage.positions.start + offset as usize))
            .map(|&offset| Candidate::new(0.0, offset))
            .collect();
        if candidates.len() < best.k {
            return Ok(SearchStatus::NeedsScan);
        }

        best.rows_read += candidates.len();
        coverage.rescore(&mut candidates, best)?;
        Ok(SearchStatus::Done)
    }
}

pub(super) struct BuildParams<'a> {
    /// A description for FAISS's index factory.
    pub factory: &'a str,
    /// How many lists it probes, if it has lists.
    pub probes: u32,
}

/// Writes an index over the live rows among some positions, and returns the file's length.
pub(super) fn build(
    table: &TableData,
    positions: Range<usize>,
    BuildParams { factory, probes }: BuildParams,
    mut out: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let dimension = table.dimension();
    let offsets = live_offsets(table, &positions);
    let unpadded_vectors = |offsets: &[u32]| -> Result<Vec<f32>> {
        let padded =
            table.directions(offsets.iter().map(|&offset| positions.start + offset as usize))?;
        Ok(padded.chunks(stride(dimension)).flat_map(|row| &row[..dimension]).copied().collect())
    };

    // The inner product of unit vectors is their cosine.
    watch.begin(&format!("Indexing {}", table.info.name), offsets.len() as u64);
    let mut index = faiss::index_factory(dimension as u32, factory, MetricType::InnerProduct)
        .map_err(failed)?;

    let mut location = out.start()?;
    if !offsets.is_empty() {
        let step = offsets.len().div_ceil(TRAINING_ROWS);
        let sample: Vec<u32> = offsets.iter().copied().step_by(step).collect();
        index.train(&unpadded_vectors(&sample)?).map_err(failed)?;

        // FAISS labels rows in the order that they are added in, which is that of `offsets`.
        for batch in offsets.chunks(65_536) {
            index.add(&unpadded_vectors(batch)?).map_err(failed)?;
            watch.advance(batch.len() as u64)?;
        }

        if factory.contains("IVF") || factory.contains("IMI") {
            let space = ParameterSpace::new().map_err(failed)?;
            space.set_index_parameter(&index, "nprobe", probes).map_err(failed)?;
        }

        let mut copy = temporary_file()?;
        faiss::write_index(&index, copy.path().to_string_lossy()).map_err(failed)?;
        let mut buffer = vec![0; 1 << 20];
        while let read @ 1.. = copy.read(&mut buffer).at(copy.path())? {
            out.extend(&mut location, &buffer[..read])?;
        }
    }

    let offsets = out.array(&offsets)?;
    out.finish(&FaissDescription { index: location, offsets })
}
