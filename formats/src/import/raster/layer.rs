//! One file, and the cells that its pixels fall in. A cell is a row of the table.

use std::ops::Range;

use landql_geo::{Cover, Rect};
use landql_storage::PixelGrid;

use super::{Bands, Keep};
use crate::raster::{Centres, Raster, Span, Window};

/// Spans of at most this many cells are tested cell by cell.
const FEW: i64 = 256;

pub(in crate::import) struct Layer<'a> {
    pub raster: &'a Raster,
    pub bands: Bands,
    pub year: Option<i64>,
    pub keep: Keep<'a>,
    /// Of the cells.
    pub grid: PixelGrid,
    /// How many pixels lie between the grid's origin and the file's.
    offset: [i64; 2],
    /// Whether a cell may have pixels in other files too.
    is_shared: bool,
}

impl<'a> Layer<'a> {
    /// With cells that start at the file's first pixel, as those of its overviews do.
    pub fn new(raster: &'a Raster, bands: Bands, year: Option<i64>, keep: Keep<'a>) -> Self {
        let step = raster.grid.step.map(|step| step * raster.pooling as f64);
        let grid = PixelGrid { step, ..raster.grid.clone() };
        Self { raster, bands, year, keep, grid, offset: [0; 2], is_shared: false }
    }

    /// With cells that start at the projection's origin, and so run on from file to file.
    pub fn shared(mut self) -> Self {
        let PixelGrid { origin, step, .. } = self.raster.grid;
        self.offset = [0, 1].map(|axis| (origin[axis] / step[axis]).round() as i64);
        self.grid.origin = [0, 1].map(|axis| origin[axis] - self.offset[axis] as f64 * step[axis]);
        Self { is_shared: true, ..self }
    }

    pub fn shares_cells_with(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.is_shared && (self.year, &self.grid) == (other.year, &other.grid)
    }

    /// The cells that a window's pixels fall in.
    pub fn cells(&self, window: &Window) -> Span {
        let cell = |axis: usize, pixel: usize| {
            (pixel as i64 + self.offset[axis]).div_euclid(self.raster.pooling as i64)
        };
        [(0, &window.columns), (1, &window.rows)]
            .map(|(axis, pixels)| cell(axis, pixels.start)..cell(axis, pixels.end - 1) + 1)
    }

    /// All of the file's pixels.
    pub fn whole(&self) -> Window {
        let [width, height] = self.raster.level.size;
        Window { columns: 0..width, rows: 0..height }
    }

    /// A rectangle round the cells that a window's pixels fall in, out to their edges.
    pub fn rect(&self, window: &Window) -> Rect {
        let with_neighbours = self.cells(window).map(|cells| cells.start - 1..cells.end + 1);
        self.raster.projection.bounds(&self.grid, &with_neighbours)
    }

    /// Those of some columns (axis 0) or rows (1) of pixels that fall in a cell.
    pub fn pixels(&self, axis: usize, cell: i64, among: &Range<usize>) -> Range<usize> {
        let pixel = |cell: i64| {
            let pixel =
                cell.saturating_mul(self.raster.pooling as i64).saturating_sub(self.offset[axis]);
            pixel.clamp(among.start as i64, among.end as i64) as usize
        };
        pixel(cell)..pixel(cell.saturating_add(1))
    }

    pub fn centres(&self, row: i64) -> Centres<'_> {
        Centres::new(&self.grid, &self.raster.projection, row)
    }

    /// How many of some cells are kept, if they have data.
    pub fn count(&self, span: Span) -> u64 {
        let [width, height] = span.each_ref().map(|cells| cells.end - cells.start);
        match self.keep.covers(|| self.raster.projection.bounds(&self.grid, &span)) {
            Cover::None => 0,
            Cover::All => (width * height) as u64,
            Cover::Some if width * height <= FEW => {
                let in_row = |row| {
                    let mut centres = self.centres(row);
                    let points = span[0].clone().filter_map(move |column| centres.at(column).ok());
                    points.filter(|&point| self.keep.contains(point)).count() as u64
                };
                span[1].clone().map(in_row).sum()
            }
            Cover::Some => {
                let axis = usize::from(height > width);
                let mut halves = [span.clone(), span.clone()];
                let middle = span[axis].start.midpoint(span[axis].end);
                (halves[0][axis].end, halves[1][axis].start) = (middle, middle);
                halves.into_iter().map(|half| self.count(half)).sum()
            }
        }
    }
}
