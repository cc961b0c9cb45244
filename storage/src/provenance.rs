//! What a table remembers of where its rows came from.

use rkyv::{Archive, Deserialize, Serialize};

/// What exports of a table need to know of its sources.
#[derive(Debug, Clone, Default, Archive, Serialize, Deserialize)]
pub struct Provenance {
    /// The credit that each source's licence asks for.
    pub credits: Vec<String>,
    /// The grids of the rasters that rows were made from.
    pub grids: Vec<PixelGrid>,
}

/// The pixels of a raster, continued without end.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub struct PixelGrid {
    /// An EPSG code or a PROJ string.
    pub crs: String,
    /// The outer corner of pixel (0, 0).
    pub origin: [f64; 2],
    /// From one column to the next, and from one row to the next.
    pub step: [f64; 2],
}

impl Provenance {
    /// Adds a credit, once.
    pub fn add_credit(&mut self, credit: &str) {
        if !self.credits.iter().any(|known| known == credit) {
            self.credits.push(credit.into());
        }
    }

    /// Adds a grid, unless one has the same pixels.
    pub fn add_grid(&mut self, grid: &PixelGrid) {
        // Two grids have the same pixels if their origins are a whole number of pixels apart.
        let is_whole = |pixels: f64| (pixels - pixels.round()).abs() < 1e-6;
        let is_same = |known: &PixelGrid| {
            known.crs == grid.crs
                && known.step.map(f64::abs) == grid.step.map(f64::abs)
                && known.position(grid.origin).into_iter().all(is_whole)
        };
        if !self.grids.iter().any(is_same) {
            self.grids.push(grid.clone());
        }
    }

    /// Adds all of another's.
    pub fn extend(&mut self, other: &Self) {
        for credit in &other.credits {
            self.add_credit(credit);
        }
        for grid in &other.grids {
            self.add_grid(grid);
        }
    }
}

impl PixelGrid {
    /// The coordinates of the centre of a column and row.
    #[inline]
    pub fn centre(&self, pixel: [i64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + (pixel[axis] as f64 + 0.5) * self.step[axis])
    }

    /// Coordinates as a column and a row, with fractions.
    #[inline]
    pub fn position(&self, point: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (point[axis] - self.origin[axis]) / self.step[axis])
    }
}
