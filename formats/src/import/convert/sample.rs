//! Finds how a file's vectors are encoded, from the first rows that have any.
//!
//! A batch may have too few vectors to tell. It is then held back until later ones make up the
//! sample, so that a file of small batches is not judged by its first few vectors.

use std::mem::take;
use std::sync::Arc;

use landql_core::{Context, Result};

use super::Converter;
use crate::import::readers::RawBatch;
use crate::import::scaling::{Scaling, StatedScaling};
use crate::import::vectors::encoding::{Encoding, SAMPLE};
use crate::import::vectors::has_data;

/// Where vectors are rare, those that come with this many cells and axes must do.
const MOST_HELD_VALUES: usize = 4 << 20;

pub(in crate::import) struct EncodingSampler<'a> {
    converter: &'a Converter,
    stated: StatedScaling,
    context: &'a Context,
    /// For the batches that were last released. It is the default until the file shows a vector.
    pub encoding: Arc<Encoding>,
    is_settled: bool,
    sample: Vec<Vec<f32>>,
    held: Vec<RawBatch>,
    /// How many cells and axes those have.
    held_values: usize,
}

impl<'a> EncodingSampler<'a> {
    pub fn new(converter: &'a Converter, stated: StatedScaling, context: &'a Context) -> Self {
        Self {
            converter,
            stated,
            context,
            encoding: Arc::default(),
            is_settled: converter.dimension == 0,
            sample: Vec::new(),
            held: Vec::new(),
            held_values: 0,
        }
    }

    /// Takes the next batch, and releases any that can be converted.
    pub fn add(&mut self, batch: RawBatch) -> Result<Vec<RawBatch>> {
        if self.is_settled {
            return Ok(vec![batch]);
        }

        let dimension = self.converter.dimension;
        for start in (0..batch.rows()).step_by(SAMPLE) {
            for set in self.converter.gather(&batch.slice(start, SAMPLE))? {
                let vectors = set.axes.chunks(dimension).filter(|vector| has_data(vector, &[]));
                self.sample.extend(vectors.map(<[f32]>::to_vec));
            }
            if self.sample.len() >= SAMPLE {
                break;
            }
        }

        self.held_values += batch.rows() * (batch.columns.len() + dimension);
        self.held.push(batch);
        if (1..SAMPLE).contains(&self.sample.len()) && self.held_values < MOST_HELD_VALUES {
            return Ok(Vec::new());
        }
        self.release()
    }

    /// Judges by whatever sample there is, and gives up the batches that are held.
    pub fn release(&mut self) -> Result<Vec<RawBatch>> {
        let sample = take(&mut self.sample);
        if !sample.is_empty() {
            let dimension = self.converter.dimension;
            let encoding = Encoding::infer(&sample, &vec![Scaling::NONE; dimension], self.stated)?;
            encoding.note_guess(dimension, self.context);
            self.encoding = Arc::new(encoding);
            self.is_settled = true;
        }
        self.held_values = 0;
        Ok(take(&mut self.held))
    }
}
