//! Positions on the sphere, areas, reference systems, nearest sites and named places.
//!
//! Everything is in WGS 84 degrees, and distances are great circles on a sphere. A [`Point`] is a
//! position, a [`Rect`] bounds some rows, and an [`Area`] is what `WITHIN` tests them against.
//! [`Sites`] finds the rows nearest to a point, and [`places`] turns a name into a point.
//!
//! The feature `geometry` adds shapes, polygons, reference systems and rasters' pixels. The feature `gazetteer` adds
//! the built-in towns and outlines.

#![allow(missing_docs, reason = "only the other crates of LandQL use this one")]

mod area;
#[cfg(feature = "geometry")]
mod ellipsoid;
#[cfg(feature = "geometry")]
mod geometry;
mod grid;
#[cfg(feature = "geometry")]
pub mod join;
mod nearest;
pub mod places;
mod point;
#[cfg(feature = "geometry")]
pub mod raster;
mod rect;
mod sites;

#[cfg(feature = "geometry")]
pub use geo::Geometry;

pub use self::area::{Area, Cover, StoredArea};
#[cfg(feature = "geometry")]
pub use self::area::{Polygons, area_ha, is_simple_polygon, shape_holds};
#[cfg(feature = "geometry")]
pub use self::geometry::{
    Crs, StatedShape, centre_of, epsg_code, is_plain_text, parse_shape, parse_shape_in, rings_of,
};
pub use self::grid::Grid;
pub use self::nearest::{Nearest, Site};
pub use self::point::{EARTH_RADIUS_KM, Point};
pub use self::rect::Rect;
pub use self::sites::{SiteColumns, SiteIndex, Sites, distinct_years};

/// The names under which a table may have a column of shapes as WKT, best first.
pub const SHAPE_NAMES: [&str; 5] = ["geometry", "geom", "the_geom", "wkb_geometry", "wkt"];
