//! Sorts buffered rows and writes them as a segment.
//!
//! Sorting moves no values. It gives a list of references to the rows of the chunks, and each array
//! is gathered in that order as it is written.

use std::collections::BTreeSet;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{cast, interleave};
use arrow::datatypes::{DataType, Float64Type};
use bytemuck::Pod;
use rayon::prelude::*;

use super::SegmentDescription;
use super::column::EncodedColumn;
use crate::file::{ArrayLocation, FileWriter};
use crate::{Result, Vectors, cast_as_written, curve, run_in_order};

/// Rows on their way into a table.
pub struct Chunk {
    /// How many.
    pub rows: usize,
    /// Values by column id; any other column is null. An array has its column's type or a narrower
    /// number, and no NaN. A float32 stands for its [shortest decimal](crate::as_written).
    pub columns: Vec<(u32, ArrayRef)>,
    /// One for each row, or none if the table has no embedding.
    pub vectors: Vectors,
}

impl Chunk {
    /// The memory that it takes until it is written.
    pub(crate) fn bytes(&self) -> usize {
        let columns =
            self.columns.iter().flat_map(|(_, array)| array.to_data().get_slice_memory_size());
        // Sorting needs 32 bytes a row.
        columns.sum::<usize>() + self.vectors.bytes() + 32 * self.rows
    }

    /// The values of the column with this id, if it has any.
    pub fn column(&self, id: u32) -> Option<&ArrayRef> {
        self.columns.iter().find(|(column, _)| *column == id).map(|(_, values)| values)
    }

    /// A column to sort by, with 0 where it is null or missing.
    fn sort_values(&self, id: Option<u32>) -> Result<Vec<f64>> {
        let Some(array) = id.and_then(|id| self.column(id)) else {
            return Ok(vec![0.0; self.rows]);
        };
        let floats = cast(array, &DataType::Float64)?;
        Ok(floats.as_primitive::<Float64Type>().iter().map(Option::unwrap_or_default).collect())
    }
}

/// Rows that wait to be written.
pub(crate) struct BufferedRows {
    pub chunks: Vec<Chunk>,
    /// Whether they are to be sorted, rather than keep their order.
    pub sorts: bool,
    /// The ids of the columns that order rows, where the table has them.
    pub year: Option<u32>,
    pub lon: Option<u32>,
    pub lat: Option<u32>,
}

/// A chunk, and a row of it, in the form that Arrow's `interleave` takes.
type ChunkRow = (usize, usize);

impl BufferedRows {
    /// The rows of each segment in their order: one segment for each encoding that occurs.
    pub fn segments(&self) -> Result<Vec<Vec<ChunkRow>>> {
        let rows = self.chunks.iter().map(|chunk| chunk.rows).sum();
        let mut lattice = Vec::with_capacity(rows);
        let mut scaled = Vec::with_capacity(rows);
        let mut add = |chunk: usize, row: usize| {
            let on_lattice = self.chunks[chunk].vectors.on_lattice(row);
            let segment = if on_lattice { &mut lattice } else { &mut scaled };
            segment.push((chunk, row));
        };

        if self.sorts && [self.year, self.lon, self.lat] != [None; 3] {
            for (_, place) in self.sorted_keys(rows)? {
                add((place >> 32) as usize, place as u32 as usize);
            }
        } else {
            for (index, chunk) in self.chunks.iter().enumerate() {
                for row in 0..chunk.rows {
                    add(index, row);
                }
            }
        }
        Ok([lattice, scaled].into_iter().filter(|rows| !rows.is_empty()).collect())
    }

    /// In order, each row's key, and its chunk and row in one word. That word breaks ties, so equal
    /// rows stay in the order of their arrival.
    fn sorted_keys(&self, rows: usize) -> Result<Vec<(u64, u64)>> {
        let mut keys = vec![(0, 0); rows];
        let mut rest = &mut keys[..];
        let keys_by_chunk: Vec<_> =
            self.chunks.iter().filter_map(|chunk| rest.split_off_mut(..chunk.rows)).collect();

        keys_by_chunk.into_par_iter().enumerate().try_for_each(|(index, keys)| -> Result<()> {
            let chunk = &self.chunks[index];
            let year = chunk.sort_values(self.year)?;
            let lon = chunk.sort_values(self.lon)?;
            let lat = chunk.sort_values(self.lat)?;
            for (row, key) in keys.iter_mut().enumerate() {
                *key =
                    (curve::key(year[row], lon[row], lat[row]), (index as u64) << 32 | row as u64);
            }
            Ok(())
        })?;
        keys.par_sort_unstable();
        Ok(keys)
    }

    /// A column in the given order, or nothing if it is null throughout.
    fn encode_column(&self, id: u32, order: &[ChunkRow]) -> Result<Option<EncodedColumn>> {
        // An array of nulls has no say in the type.
        let has_values = |array: &&ArrayRef| array.logical_null_count() < array.len();
        let arrays: Vec<Option<&ArrayRef>> =
            self.chunks.iter().map(|chunk| chunk.column(id).filter(has_values)).collect();
        let types = arrays.iter().flatten().map(|array| array.data_type().clone());
        let Some(data_type) = types.reduce(common_type) else { return Ok(None) };

        let mut widened = Vec::with_capacity(arrays.len());
        for (array, chunk) in arrays.into_iter().zip(&self.chunks) {
            widened.push(match array {
                Some(array) => cast_as_written(array, &data_type)?,
                None => new_null_array(&data_type, chunk.rows),
            });
        }
        let widened: Vec<&dyn Array> = widened.iter().map(AsRef::as_ref).collect();
        let sorted = interleave(&widened, order)?;

        // The values may all belong to the segment of the other encoding.
        if sorted.null_count() == sorted.len() {
            return Ok(None);
        }
        let is_coordinate = [self.lon, self.lat].contains(&Some(id));
        EncodedColumn::new(&sorted, is_coordinate).map(Some)
    }

    /// Writes one array, of what `append` adds for each row's vector.
    fn write_from_vectors<T: Pod>(
        &self,
        order: &[ChunkRow],
        out: &mut FileWriter,
        append: impl Fn(&Vectors, usize, &mut Vec<T>),
    ) -> Result<ArrayLocation> {
        let mut location = out.start()?;
        let mut piece = Vec::new();
        for rows in order.chunks(512) {
            piece.clear();
            for &(chunk, row) in rows {
                append(&self.chunks[chunk].vectors, row, &mut piece);
            }
            out.extend(&mut location, &piece)?;
        }
        Ok(location)
    }

    /// Writes one of its [`segments`](Self::segments), and returns the file's length.
    pub fn write(&self, order: &[ChunkRow], mut out: FileWriter) -> Result<u64> {
        // The rows share an encoding, so the first speaks for them all.
        let (first_chunk, first_row) = order[0];
        let vectors = &self.chunks[first_chunk].vectors;
        let lattice = vectors.on_lattice(first_row);
        let mut description =
            SegmentDescription { rows: order.len() as u32, lattice, ..Default::default() };

        if vectors.dimension() > 0 {
            let out = &mut out;
            if lattice {
                description.codes =
                    self.write_from_vectors(order, out, Vectors::copy_lattice_codes)?;
            } else {
                description.codes =
                    self.write_from_vectors::<i16>(order, out, |vectors, row, codes| {
                        codes.extend(vectors.codes(row));
                    })?;
                description.peaks =
                    self.write_from_vectors(order, out, |vectors, row, peaks| {
                        peaks.push(vectors.peaks[row]);
                    })?;
            }
            description.inverse_lengths =
                self.write_from_vectors(order, out, |vectors, row, inverse_lengths| {
                    inverse_lengths.push(vectors.inverse_lengths[row]);
                })?;
        }

        // Columns are encoded on all the cores, while this thread writes those that are done.
        let columns = self.chunks.iter().flat_map(|chunk| &chunk.columns);
        let ids: BTreeSet<u32> = columns.map(|(id, _)| *id).collect();
        run_in_order(
            |jobs| -> Result<()> {
                for id in ids {
                    jobs.start(move || Ok((id, self.encode_column(id, order)?)))?;
                }
                Ok(())
            },
            |(id, column): (u32, Option<EncodedColumn>)| {
                if let Some(column) = column {
                    description.columns.push(column.write(id, &mut out)?);
                }
                Ok(())
            },
        )?;
        out.finish(&description)
    }
}

/// The type that two chunks' arrays of one column are widened to. Only numbers can differ.
fn common_type(a: DataType, b: DataType) -> DataType {
    if a == b {
        a
    } else if a.is_floating() || b.is_floating() {
        DataType::Float64
    } else {
        DataType::Int64
    }
}
