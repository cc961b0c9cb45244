//! Turns a row's coordinates or its shape into a point in WGS 84 degrees.
//!
//! Most files have plain columns of degrees, which need only be checked. A file that has shapes, or
//! that states a reference system, gets a [`Georeference`]. All that reads shapes or reprojects is
//! behind that trait, in `geometry`, whose only entrance is [`find_georeference`].

#[cfg_attr(not(feature = "formats"), path = "geometry/absent.rs")]
mod geometry;

use arrow::array::ArrayRef;
use landql_core::{Context, Error, Result};
use landql_geo::Point;

pub(super) use self::geometry::find_georeference;
use super::nodata::sentinel::is_fill;
use super::readers::{CellFaults, RawBatch};

pub(super) const PROJECTED_HELP: &str = "if these are projected coordinates, name their system \
    with OPTIONS (crs = 'EPSG:32610'); (lon = NULL) keeps them as plain columns";

/// Names of a column of shapes, without case or punctuation, best first.
const GEOMETRY_NAMES: [&str; 6] = ["geometry", "geo", "geom", "wkt", "thegeom", "wkbgeometry"];

/// Names of a column of reference systems, without case or punctuation, best first.
pub(super) const CRS_NAMES: [&str; 12] = [
    "crs",
    "epsg",
    "srid",
    "epsgcode",
    "crscode",
    "crsepsg",
    "srs",
    "projepsg",
    "projcode",
    "utmcrs",
    "geodeticdatum",
    "datum",
];

/// The columns of a file that say where its rows are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    None,
    Columns {
        lon: usize,
        lat: usize,
    },
    /// At the centroids of a column of shapes.
    Geometry(usize),
}

/// A file's column of shapes, and all that the file and its user say of its reference systems.
pub(crate) trait Georeference: Sync {
    /// The column of shapes, whether or not they place the rows.
    fn shape_column(&self) -> Option<usize>;

    /// The column that has each row's system.
    fn crs_column(&self) -> Option<usize>;

    /// Whether there is a system for plain columns of coordinates.
    fn has_crs(&self) -> bool;

    /// Fails if rows are to be placed in a system that is not known, and notes any hint.
    fn check(&self, place: Place, names: &[String], context: &Context) -> Result<()>;

    /// Each row's point, from its coordinates in whatever system they are in.
    fn reproject(
        &self,
        batch: &RawBatch,
        coordinates: &Coordinates,
        faults: &mut CellFaults,
    ) -> Result<Vec<Option<Point>>>;

    /// Each row's point, at the centroid of its shape.
    fn centroids(&self, batch: &RawBatch, faults: &mut CellFaults) -> Result<Vec<Option<Point>>>;

    /// The column of shapes as WKT in degrees. Plain text in degrees stays as it is written.
    fn shapes_as_text(&self, batch: &RawBatch, place: Place) -> Result<ArrayRef>;

    /// The `values` of the column of systems, with WGS 84 in place of any other datum. The stored
    /// coordinates have been shifted from that, and must not be again when they are exported and
    /// imported.
    fn crs_as_stored(&self, batch: &RawBatch, values: ArrayRef, place: Place) -> Result<ArrayRef>;
}

/// A batch's two columns of coordinates, as written. NaN is a missing one.
pub(crate) struct Coordinates {
    pub xs: Vec<f64>,
    pub ys: Vec<f64>,
    pub x_column: usize,
    pub y_column: usize,
}

impl Coordinates {
    /// Each row's point, which `locate` makes from the row's index, its x and its y. `None` for a
    /// row that has no place, or is at fault.
    pub fn points(
        &self,
        faults: &mut CellFaults,
        mut locate: impl FnMut(usize, f64, f64) -> Result<Point>,
    ) -> Vec<Option<Point>> {
        let mut points = vec![None; self.xs.len()];
        for (row, (&x, &y)) in self.xs.iter().zip(&self.ys).enumerate() {
            // A row without a place has two blanks, or a fill such as -9999 twice.
            if (x.is_nan() && y.is_nan()) || (x == y && is_fill(x)) {
                continue;
            }
            if x.is_nan() || y.is_nan() {
                let column = if x.is_nan() { self.x_column } else { self.y_column };
                faults.add(row, column, Error::data("it has only one of its two coordinates"));
                continue;
            }

            match locate(row, x, y) {
                Ok(point) => points[row] = Some(point),
                Err(error) => {
                    let column = if x.abs() > 360.0 { self.x_column } else { self.y_column };
                    faults.add(row, column, error.into_data());
                }
            }
        }
        points
    }
}

/// The point at coordinates that should be degrees already.
pub(super) fn point_in_degrees(x: f64, y: f64) -> Result<Point> {
    Point::new(x, y).map_err(|error| {
        if x.abs().max(y.abs()) > 360.0 { error.help(PROJECTED_HELP) } else { error }
    })
}

pub(super) fn could_be_degrees(x: f64, y: f64) -> bool {
    x.abs() <= 360.0 && y.abs() <= 90.0
}
