//! Pools pixels into larger cells, as AlphaEarth's own overviews do: the mean of the decoded
//! vectors, brought back to length 1.
//!
//! A cell that lies within one window is finished with that window. One that reaches into others,
//! or into other files, is *pending* until all its pixels have been seen or no more can come.

use std::collections::BTreeMap;

use landql_core::Result;
use landql_storage::codes;
use rayon::prelude::*;

use super::EmbeddingImage;
use super::duplicates::{Duplicate, DuplicateMask};
use super::rows::CellRows;
use crate::import::tally::Tally;
use crate::raster::{PixelBuffer, Window};

/// Pixels that are decoded at a time.
const RUN_PIXELS: usize = 256;

/// What is known so far of one cell.
#[derive(Clone, Default)]
pub(in crate::import) struct CellSum {
    /// The sum of its pixels' vectors. It is empty until one has data.
    axes: Vec<f64>,
    pixels_with_data: usize,
    pixels_seen: usize,
    /// Whether the cell is larger than a pixel.
    is_pooled: bool,
    /// Where its row is, if it has one already.
    duplicate: Option<Duplicate>,
}

impl CellSum {
    /// Of a window's pixels in the cell at some column and row. Only faults are tallied.
    pub fn read(
        image: &EmbeddingImage,
        window: &Window,
        buffer: &PixelBuffer,
        cell: [i64; 2],
        tally: &mut Tally,
    ) -> Result<Self> {
        let EmbeddingImage { raster, bands, .. } = image;
        let pixels = image.pixels_of_cell(cell, window);
        let is_pooled = raster.pool_factor > 1;
        let mut sum = Self { pixels_seen: pixels.pixel_count(), is_pooled, ..Self::default() };

        let without_vector = tally.without_vector;
        for row in pixels.rows {
            for start in pixels.columns.clone().step_by(RUN_PIXELS) {
                let run = start..pixels.columns.end.min(start + RUN_PIXELS);
                let mut vectors = bands.read(raster, buffer, row, &run);
                for (vector, column) in vectors.chunks_mut(bands.axes.len()).zip(start..) {
                    if bands.decode(raster, vector, [column, row], tally)? {
                        sum.add(vector.iter().map(|&axis| axis.into()), 1);
                    }
                }
            }
        }
        // It is cells with no data that are counted, and not their pixels.
        tally.without_vector = without_vector;
        Ok(sum)
    }

    /// Whether all of the cell's pixels are in it.
    pub fn is_complete(&self, image: &EmbeddingImage) -> bool {
        self.pixels_seen == image.raster.pool_factor.pow(2)
    }

    #[inline]
    fn add(&mut self, axes: impl ExactSizeIterator<Item = f64>, pixels: usize) {
        self.axes.resize(axes.len().max(self.axes.len()), 0.0);
        for (sum, axis) in self.axes.iter_mut().zip(axes) {
            *sum += axis;
        }
        self.pixels_with_data += pixels;
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.axes.into_iter(), other.pixels_with_data);
        self.pixels_seen += other.pixels_seen;
        self.is_pooled = other.is_pooled;
        self.duplicate = self.duplicate.or(other.duplicate);
    }

    /// The cell's vector, if any pixel has one.
    pub fn vector(&self) -> Option<Vec<f32>> {
        let length = self.axes.iter().map(|axis| axis * axis).sum::<f64>().sqrt();
        let is_normalised = self.axes.len() == codes::AXES && self.is_pooled;
        let divisor = if is_normalised { length } else { self.pixels_with_data as f64 };
        (length > 1e-30).then(|| self.axes.iter().map(|axis| (axis / divisor) as f32).collect())
    }
}

/// A cell's place in its grid, ordered by row and then column.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CellIndex {
    row: i64,
    column: i64,
}

/// Some cells, in order, each with its sum so far.
pub(super) type CellSums = Vec<(CellIndex, CellSum)>;

/// For each row of cells that a window meets: those that it holds whole, and its parts of the rest.
pub(super) fn rows(
    image: &EmbeddingImage,
    window: &Window,
    buffer: &PixelBuffer,
    duplicates: &DuplicateMask,
) -> Result<Vec<(CellRows, CellSums)>> {
    let [columns, rows] = image.cells(window);
    let pool_row = |row: i64| {
        let mut sums = CellSums::new();
        let mut tally = Tally::default();
        for column in columns.clone() {
            let cell = [column, row];
            let sum = match duplicates.get(cell) {
                None => CellSum::read(image, window, buffer, cell, &mut tally)?,
                // A duplicate is not read, but its pixels are counted, so that it is reported once.
                duplicate => {
                    let pixels_seen = image.pixels_of_cell(cell, window).pixel_count();
                    CellSum { pixels_seen, duplicate, ..CellSum::default() }
                }
            };
            sums.push((CellIndex { row, column }, sum));
        }

        let complete = sums.extract_if(.., |(_, sum)| sum.is_complete(image)).collect();
        let mut finished = finish(image, complete)?;
        finished.tally.add(tally);
        sums.shrink_to_fit();
        Ok((finished, sums))
    };
    // All the results are collected first, so that the error is always that of the first row.
    rows.into_par_iter().map(pool_row).collect::<Vec<_>>().into_iter().collect()
}

/// Makes a row of each cell that the clip keeps, that is no duplicate, and that has data.
fn finish(image: &EmbeddingImage, sums: CellSums) -> Result<CellRows> {
    let mut out = CellRows::new(image.bands.axes.len(), sums.len());
    for of_row in sums.chunk_by(|(a, _), (b, _)| a.row == b.row) {
        let (first, _) = of_row[0];
        let mut centres = image.centres(first.row);

        for (cell, sum) in of_row {
            let point = centres.at(cell.column)?;
            if !image.clip.contains(point) {
                continue;
            }
            if let Some(duplicate) = sum.duplicate {
                out.duplicates.count(duplicate);
                continue;
            }
            let Some(vector) = sum.vector() else {
                out.tally.without_vector += 1;
                continue;
            };
            if out.push_vector(&vector) {
                out.lon.push(point.lon);
                out.lat.push(point.lat);
            }
        }
    }
    Ok(out)
}

/// The cells that wait for pixels from other windows.
#[derive(Default)]
pub(super) struct PendingCells(BTreeMap<CellIndex, CellSum>);

impl PendingCells {
    /// Adds parts of cells, and returns the rows of those that are then complete.
    pub fn add(&mut self, image: &EmbeddingImage, parts: CellSums) -> Result<CellRows> {
        let mut complete = CellSums::new();
        for (cell, mut sum) in parts {
            if let Some(earlier) = self.0.remove(&cell) {
                sum.merge(earlier);
            }
            if sum.is_complete(image) {
                complete.push((cell, sum));
            } else {
                self.0.insert(cell, sum);
            }
        }
        finish(image, complete)
    }

    /// The rows of the cells at the edge, which have all the pixels that they will get.
    pub fn flush(&mut self, image: &EmbeddingImage) -> Result<CellRows> {
        finish(image, std::mem::take(&mut self.0).into_iter().collect())
    }
}
