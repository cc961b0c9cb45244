//! Where sites lie among each other, which figures, pages and the explorer's tiles all go by.
//!
//! `runs` finds a site's neighbours, and from those each site gets a `footprint`.

mod footprint;
mod runs;

pub(crate) use self::footprint::{Footprints, stretch};
pub(crate) use self::runs::{Runs, arrange};
