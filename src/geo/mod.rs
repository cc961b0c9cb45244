//! Positions on the sphere, areas, reference systems, and a table's sites.

mod area;
mod crs;
mod grid;
mod nearest;
mod point;
mod shape;
mod sites;
mod stored;

pub(crate) use self::area::{Area, Cover};
pub(crate) use self::crs::{Crs, epsg_code};
pub(crate) use self::grid::Grid;
pub(crate) use self::point::{EARTH_RADIUS_KM, Point, Rect};
pub(crate) use self::shape::{StatedShape, centre_of, is_plain_text, parse_shape, parse_shape_in};
pub(crate) use self::sites::{Elsewhere, Listing, Site, Sites};
pub(crate) use self::stored::StoredArea;
