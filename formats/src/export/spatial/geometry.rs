//! The geometry of each row of a result: the shape in a column of WKT, or else a point.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Schema;
use geo::{CoordsIter, Geometry};
use landql_core::Result;
use landql_geo::{Point, parse_shape};
use rayon::prelude::*;

use super::column_named;
use super::coordinates::CoordinateColumns;
use crate::export::SHAPE_NAMES;

/// The columns that give rows a geometry. There is at least one of the two kinds.
pub(super) struct GeometryColumns {
    /// A column of WKT in degrees.
    pub wkt: Option<usize>,
    coordinates: Option<CoordinateColumns>,
}

impl GeometryColumns {
    /// `None` if the rows have no geometry. The first batch shows whether a column holds shapes.
    pub fn of(schema: &Schema, first_batch: Option<&RecordBatch>) -> Option<Self> {
        let mut candidates = SHAPE_NAMES.iter().filter_map(|name| column_named(schema, name));
        let wkt = first_batch
            .and_then(|batch| candidates.find(|&column| holds_wkt(batch.column(column))));
        let coordinates = CoordinateColumns::of(schema);
        (wkt.is_some() || coordinates.is_some()).then_some(Self { wkt, coordinates })
    }

    /// Each row's shape, if there is a column of them.
    pub fn shapes(&self, batch: &RecordBatch) -> Result<Option<Vec<Option<Geometry>>>> {
        let Some(column) = self.wkt else { return Ok(None) };
        let texts: Vec<Option<&str>> = batch.column(column).as_string::<i32>().iter().collect();

        // Gathered in order, so that the error is the first shape's on any number of threads.
        let shapes: Vec<Result<Option<Geometry>>> =
            texts.into_par_iter().map(|text| text.map(parse_shape).transpose()).collect();
        Ok(Some(shapes.into_iter().collect::<Result<_>>()?))
    }

    /// Each row's point.
    pub fn points(&self, batch: &RecordBatch) -> Result<Vec<Option<Geometry>>> {
        let Some(coordinates) = self.coordinates else { return Ok(vec![None; batch.num_rows()]) };
        let to_geometry = |point: Point| geo::Point::new(point.lon, point.lat).into();
        coordinates.points(batch).map(|point| Ok(point?.map(to_geometry))).collect()
    }
}

/// Whether a column's first value is WKT in degrees.
fn holds_wkt(column: &ArrayRef) -> bool {
    let Some(texts) = column.as_string_opt::<i32>() else { return false };
    let Some(text) = texts.iter().flatten().next() else { return false };

    // `parse_shape` would take GeoJSON too.
    if text.starts_with('{') {
        return false;
    }
    let Ok(shape) = parse_shape(text) else { return false };
    shape.coords_iter().all(|vertex| Point::new(vertex.x, vertex.y).is_ok())
}
