//! Positions on the sphere, areas, reference systems, nearest sites and named places.

#![allow(missing_docs, reason = "only the other crates of LandQL use this one")]

mod area;
mod crs;
mod grid;
mod nearest;
pub mod places;
mod point;
mod shape;
mod sites;
mod stored;

pub use self::area::{Area, Cover};
pub use self::crs::{Crs, epsg_code};
pub use self::grid::Grid;
pub use self::nearest::{Nearest, Site};
pub use self::point::{EARTH_RADIUS_KM, Point, Rect};
pub use self::shape::{StatedShape, centre_of, is_plain_text, parse_shape, parse_shape_in};
pub use self::sites::{Listing, SiteIndex, Sites, distinct_years};
pub use self::stored::StoredArea;
