//! What a table remembers of where its rows came from.

pub use landql_core::PixelGrid;
use rkyv::{Archive, Deserialize, Serialize};

/// What exports of a table need to know of its sources.
#[derive(Debug, Clone, Default, Archive, Serialize, Deserialize)]
pub struct Provenance {
    /// The credit that each source's licence asks for.
    pub credits: Vec<String>,
    /// The grids of the rasters that rows were made from.
    pub grids: Vec<PixelGrid>,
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
