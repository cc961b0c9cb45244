//! Places sites on the several grids that one table may have, such as those of two UTM zones.

use super::locator::{Locator, RasterGrid};
use crate::Point;

/// A pixel of one of some grids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GridPixel {
    pub grid: usize,
    /// Column and row.
    pub pixel: [i64; 2],
}

/// A [`Locator`] for each of some grids.
pub struct GridLocator<'a> {
    locators: Vec<Locator<'a>>,
    /// The grid of the site before, which is usually that of the next.
    latest: usize,
}

impl<'a> GridLocator<'a> {
    pub fn new(grids: &'a [RasterGrid]) -> Self {
        Self { locators: grids.iter().map(RasterGrid::locator).collect(), latest: 0 }
    }

    /// The pixel whose centre a site is, if it is a centre.
    #[inline]
    pub fn pixel_centred_on(&mut self, site: Point) -> Option<GridPixel> {
        if site.lon.is_nan() || site.lat.is_nan() {
            return None;
        }
        for grid in (self.latest..self.locators.len()).chain(0..self.latest) {
            if let Some(pixel) = self.locators[grid].pixel_centred_on(site) {
                self.latest = grid;
                return Some(GridPixel { grid, pixel });
            }
        }
        None
    }

    /// The ground area of that pixel.
    pub fn area_ha(&mut self, site: Point) -> Option<f64> {
        let grid = self.pixel_centred_on(site)?.grid;
        Some(self.locators[grid].square_metres(site)? / 10_000.0)
    }
}
