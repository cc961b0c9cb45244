//! Sorts buffered rows and writes them as a segment.

use std::collections::BTreeSet;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{cast, interleave};
use arrow::datatypes::{DataType, Float64Type};
use bytemuck::Pod;
use rayon::prelude::*;

use super::Description;
use super::column::EncodedColumn;
use crate::file::{Extent, FileWriter};
use crate::{Result, Vectors, cast_as_written, curve};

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
    pub(crate) fn bytes(&self) -> usize {
        let columns =
            self.columns.iter().flat_map(|(_, array)| array.to_data().get_slice_memory_size());
        // Sorting needs 32 bytes a row.
        columns.sum::<usize>() + self.vectors.bytes() + 32 * self.rows
    }

    /// The values of the column with this id, if it has any.
    pub fn column(&self, id: u32) -> Option<&ArrayRef> {
        self.columns.iter().find(|column| column.0 == id).map(|column| &column.1)
    }

    fn numbers(&self, id: Option<u32>) -> Result<Vec<f64>> {
        let Some(array) = id.and_then(|id| self.column(id)) else {
            return Ok(vec![0.0; self.rows]);
        };
        Ok(cast(array, &DataType::Float64)?
            .as_primitive::<Float64Type>()
            .iter()
            .map(Option::unwrap_or_default)
            .collect())
    }
}

/// Buffered rows, and the ids of the `year`, `lon` and `lat` columns that order them.
pub(crate) struct Pending {
    pub chunks: Vec<Chunk>,
    pub order_by: [Option<u32>; 3],
    /// The ids of `lon` and `lat`, even if the rows keep their order.
    pub coordinates: [Option<u32>; 2],
}

/// A chunk, and a row of it.
type Source = (usize, usize);

impl Pending {
    /// The rows of each segment in their order: one segment for each encoding that occurs.
    pub fn sorted(&self) -> Result<Vec<Vec<Source>>> {
        let rows = self.chunks.iter().map(|chunk| chunk.rows).sum();
        let mut orders = [Vec::with_capacity(rows), Vec::with_capacity(rows)];
        let mut add = |(chunk, row): Source| {
            orders[usize::from(!self.chunks[chunk].vectors.on_lattice(row))].push((chunk, row));
        };
        if self.order_by == [None; 3] {
            let chunks = self.chunks.iter().enumerate();
            chunks.for_each(|(index, chunk)| (0..chunk.rows).for_each(|row| add((index, row))));
        } else {
            let mut keyed = Vec::with_capacity(rows);
            for (index, chunk) in self.chunks.iter().enumerate() {
                let [year, lon, lat] = self.order_by.map(|id| chunk.numbers(id));
                let (year, lon, lat) = (year?, lon?, lat?);
                keyed.extend((0..chunk.rows).map(|row| {
                    (curve::key(year[row], lon[row], lat[row]), (index as u64) << 32 | row as u64)
                }));
            }
            keyed.par_sort_unstable();
            keyed.into_iter().for_each(|(_, at)| add(((at >> 32) as usize, at as u32 as usize)));
        }
        Ok(orders.into_iter().filter(|rows| !rows.is_empty()).collect())
    }

    /// A column in the given order, or nothing if it is null throughout.
    fn column(&self, id: u32, order: &[Source]) -> Result<Option<EncodedColumn>> {
        let given = |chunk: &Chunk| {
            chunk.column(id).filter(|array| array.logical_null_count() < array.len()).cloned()
        };
        let given: Vec<_> = self.chunks.iter().map(given).collect();
        let widest =
            given.iter().flatten().map(|array| array.data_type().clone()).reduce(|a, b| match () {
                () if a == b => a,
                () if a.is_floating() || b.is_floating() => DataType::Float64,
                () => DataType::Int64,
            });
        let Some(widest) = widest else { return Ok(None) };
        let widened = given.iter().zip(&self.chunks).map(|(array, chunk)| match array {
            Some(array) => cast_as_written(array, &widest),
            None => Ok(new_null_array(&widest, chunk.rows)),
        });
        let widened = widened.collect::<std::result::Result<Vec<_>, _>>()?;
        let sorted = interleave(&widened.iter().map(AsRef::as_ref).collect::<Vec<_>>(), order)?;
        let encode = || EncodedColumn::new(&sorted, self.coordinates.contains(&Some(id)));
        (sorted.null_count() < sorted.len()).then(encode).transpose()
    }

    /// Writes one array made of something from each row's vector.
    fn gather<T: Pod>(
        &self,
        order: &[Source],
        out: &mut FileWriter,
        of: impl Fn(&Vectors, usize, &mut Vec<T>),
    ) -> Result<Extent> {
        let mut extent = out.start()?;
        let mut piece = Vec::new();
        for sources in order.chunks(512) {
            piece.clear();
            sources
                .iter()
                .for_each(|&(chunk, row)| of(&self.chunks[chunk].vectors, row, &mut piece));
            out.extend(&mut extent, &piece)?;
        }
        Ok(extent)
    }
}

/// Writes the rows in `order`, which share an encoding, and returns the file's length.
pub(crate) fn write(pending: &Pending, order: &[Source], mut out: FileWriter) -> Result<u64> {
    let first = &pending.chunks[order[0].0].vectors;
    let row = order[0].1;
    let lattice = first.on_lattice(row);
    let mut description =
        Description { rows: order.len() as u32, lattice, ..Description::default() };
    if first.dimension() > 0 {
        if lattice {
            description.codes = pending.gather(order, &mut out, Vectors::copy_lattice_codes)?;
        } else {
            description.codes =
                pending.gather::<i16>(order, &mut out, |v, row, to| to.extend(v.codes(row)))?;
            description.peaks =
                pending.gather(order, &mut out, |v, row, to| to.push(v.peaks[row]))?;
        }
        description.inverse_lengths =
            pending.gather(order, &mut out, |v, row, to| to.push(v.inverse_lengths[row]))?;
    }
    let ids: BTreeSet<u32> =
        pending.chunks.iter().flat_map(|chunk| &chunk.columns).map(|column| column.0).collect();
    for ids in Vec::from_iter(ids).chunks(8) {
        let columns: Vec<_> =
            ids.par_iter().map(|&id| pending.column(id, order)).collect::<Result<_>>()?;
        for (&id, column) in ids.iter().zip(columns) {
            description
                .columns
                .extend(column.map(|column| column.write(id, &mut out)).transpose()?);
        }
    }
    out.finish(&description)
}
