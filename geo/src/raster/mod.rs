//! The pixels of rasters: where each is on the ground, which one a point is in, and how large it is.

mod grids;
mod locator;
mod projection;
mod regular;

pub use self::grids::{GridLocator, GridPixel};
pub use self::locator::{Locator, RasterGrid};
pub use self::projection::{GridRange, Projection, round_degrees};
pub use self::regular::regular_grid;
