//! The grid of a raster, which a table remembers of each that it was imported from.

use rkyv::{Archive, Deserialize, Serialize};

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
