//! Pools pixels into larger cells, as AlphaEarth's own overviews do: the mean of the decoded
//! vectors, brought back to length 1.

use std::collections::BTreeMap;

use landql_core::Result;
use rayon::prelude::*;

use super::Layer;
use super::repeats::{Holder, Repeats};
use super::store::{Cells, Job};
use crate::import::tally::Tally;
use crate::raster::{Block, Window};

/// Pixels that are decoded at a time.
const RUN: usize = 256;

/// What is known so far of one cell.
#[derive(Clone, Default)]
pub(in crate::import) struct Sum {
    /// Empty until a pixel has data.
    axes: Vec<f64>,
    with_data: usize,
    seen: usize,
    /// Whether the cell is larger than a pixel.
    is_pooled: bool,
    /// Where its row is, if it has one already.
    holder: Option<Holder>,
}

impl Sum {
    /// Of a window's pixels in the cell at some column and row. Only faults are tallied.
    pub fn of_cell(
        layer: &Layer,
        window: &Window,
        block: &Block,
        [across, down]: [i64; 2],
        tally: &mut Tally,
    ) -> Result<Self> {
        let (raster, bands) = (layer.raster, &layer.bands);
        let columns = layer.pixels(0, across, &window.columns);
        let rows = layer.pixels(1, down, &window.rows);
        let seen = columns.len() * rows.len();
        let mut sum = Self { seen, is_pooled: raster.pooling > 1, ..Self::default() };
        let absent = tally.without_vector;
        for row in rows {
            for start in columns.clone().step_by(RUN) {
                let mut vectors =
                    bands.read(raster, block, row, &(start..columns.end.min(start + RUN)));
                for (vector, column) in vectors.chunks_mut(bands.axes.len()).zip(start..) {
                    if bands.judge(raster, vector, [column, row], tally)? {
                        sum.add(vector.iter().map(|&axis| axis.into()), 1);
                    }
                }
            }
        }
        tally.without_vector = absent;
        Ok(sum)
    }

    /// The same for a cell that has a row already, and so is not read.
    fn of_repeat(layer: &Layer, window: &Window, [across, down]: [i64; 2], holder: Holder) -> Self {
        let columns = layer.pixels(0, across, &window.columns);
        let rows = layer.pixels(1, down, &window.rows);
        Self { seen: columns.len() * rows.len(), holder: Some(holder), ..Self::default() }
    }

    /// Whether all of the cell's pixels are in it.
    pub fn is_whole(&self, layer: &Layer) -> bool {
        self.seen == layer.raster.pooling.pow(2)
    }

    #[inline]
    fn add(&mut self, axes: impl ExactSizeIterator<Item = f64>, pixels: usize) {
        self.axes.resize(axes.len().max(self.axes.len()), 0.0);
        self.axes.iter_mut().zip(axes).for_each(|(sum, axis)| *sum += axis);
        self.with_data += pixels;
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.axes.into_iter(), other.with_data);
        self.seen += other.seen;
        self.is_pooled = other.is_pooled;
        self.holder = self.holder.or(other.holder);
    }

    /// The cell's vector, if any pixel has one.
    pub fn vector(&self) -> Option<Vec<f32>> {
        let length = self.axes.iter().map(|axis| axis * axis).sum::<f64>().sqrt();
        let is_alphaearth = self.axes.len() == 64 && self.is_pooled;
        let divisor = if is_alphaearth { length } else { self.with_data as f64 };
        (length > 1e-30).then(|| self.axes.iter().map(|axis| (axis / divisor) as f32).collect())
    }
}

/// Cells by row and column.
pub(super) type Sums = Vec<([i64; 2], Sum)>;

fn finished(layer: &Layer, sums: impl IntoIterator<Item = ([i64; 2], Sum)>) -> Result<Cells> {
    let sums = Vec::from_iter(sums);
    let mut cells = Cells::new(layer.bands.axes.len(), sums.len());
    for row in sums.chunk_by(|a, b| a.0[0] == b.0[0]) {
        let mut centres = layer.centres(row[0].0[0]);
        for ([_, column], sum) in row {
            let point = centres.at(*column)?;
            if !layer.keep.contains(point) {
                continue;
            }
            if let Some(holder) = sum.holder {
                cells.skipped.count(holder);
                continue;
            }
            match sum.vector() {
                Some(vector) if cells.add_vector(&vector) => {
                    cells.lon.push(point.lon);
                    cells.lat.push(point.lat);
                }
                Some(_) => {}
                None => cells.tally.without_vector += 1,
            }
        }
    }
    Ok(cells)
}

/// For each row of cells that a window meets: those that it holds whole, and the rest.
pub(super) fn rows(
    Job { layer, window, .. }: &Job,
    block: &Block,
    repeats: &Repeats,
) -> Result<Vec<(Cells, Sums)>> {
    let [columns, rows] = layer.cells(window);
    let pool_row = |row: i64| {
        let mut sums = Sums::new();
        let mut tally = Tally::default();
        for column in columns.clone() {
            let sum = match repeats.holder([column, row]) {
                Some(holder) => Sum::of_repeat(layer, window, [column, row], holder),
                None => Sum::of_cell(layer, window, block, [column, row], &mut tally)?,
            };
            sums.push(([row, column], sum));
        }
        let is_whole = |cell: &mut ([i64; 2], Sum)| cell.1.is_whole(layer);
        let mut cells = finished(layer, sums.extract_if(.., is_whole))?;
        cells.tally.add(tally);
        sums.shrink_to_fit();
        Ok((cells, sums))
    };
    rows.into_par_iter().map(pool_row).collect::<Vec<_>>().into_iter().collect()
}

/// The cells that wait for pixels from other windows.
#[derive(Default)]
pub(super) struct Waiting(BTreeMap<[i64; 2], Sum>);

impl Waiting {
    /// Adds parts of cells, and returns the cells that are then whole.
    pub fn add(&mut self, layer: &Layer, parts: Sums) -> Result<Cells> {
        let mut whole = Sums::new();
        for (cell, mut sum) in parts {
            self.0.remove(&cell).into_iter().for_each(|earlier| sum.merge(earlier));
            match sum.is_whole(layer) {
                true => whole.push((cell, sum)),
                false => drop(self.0.insert(cell, sum)),
            }
        }
        finished(layer, whole)
    }

    /// The cells at the edge, which have all the pixels that they will get.
    pub fn flush(&mut self, layer: &Layer) -> Result<Cells> {
        finished(layer, std::mem::take(&mut self.0))
    }
}
