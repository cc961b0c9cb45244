//! The geometry of spatial joins: which shapes a pixel is in, and which pixel a plot takes.
//!
//! The shapes or the plots are few, and are indexed by their bounding boxes. The pixels are many,
//! and are put to that index a batch at a time, from any thread.

mod boxes;
mod outline;
mod parts;
mod plots;
mod shapes;

pub use self::plots::{NearSite, PlotIndex, Reach};
pub use self::shapes::ShapeIndex;

use crate::{Point, Rect};

/// The rectangle round those of some sites that have coordinates.
fn bounds(sites: &[Point]) -> Option<Rect> {
    // A NaN, which stands for no coordinate, never wins a minimum or a maximum.
    let rect = Rect::round(sites);
    (rect.west <= rect.east && rect.south <= rect.north).then_some(rect)
}
