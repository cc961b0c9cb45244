//! The ground that each site covers, which figures, pages and the explorer's tiles all go by.
//!
//! `runs` finds a site's neighbours, and from those each site gets a `footprint`. A county, or a
//! row with a polygon, also has one of the `outlines`. `fill` turns those into pixels.

mod fill;
mod footprint;
mod outlines;
mod runs;

pub(crate) use self::fill::{centres_between, fill_rings};
pub(crate) use self::footprint::{Footprints, stretch};
pub(crate) use self::outlines::{Outline, ShapeSource, read_outlines};
pub(crate) use self::runs::{Runs, arrange};
