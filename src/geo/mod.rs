//! Positions on the sphere, areas, and a table's sites.

mod area;
mod grid;
mod point;
mod shape;
mod sites;
mod stored;

pub(crate) use self::area::{Area, Cover};
pub(crate) use self::grid::Grid;
pub(crate) use self::point::{EARTH_RADIUS_KM, Point, Rect};
pub(crate) use self::shape::{centre_of, parse_shape, shape_of_wkb};
pub(crate) use self::sites::{Elsewhere, Listing, Site, Sites};
pub(crate) use self::stored::StoredArea;
