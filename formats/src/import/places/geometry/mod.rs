//! The [`Georeference`] of a file that has shapes, or states a reference system.
//!
//! `shapes` decodes each row's shape, and `systems` says which system it is in.

mod shapes;
mod systems;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Scalar, StringArray};
use arrow::compute::cast;
use arrow::compute::kernels::zip::zip;
use geo::{CoordsIter, Geometry};
use landql_core::{Context, Error, Options, Result};
use landql_geo::{Point, StatedShape, centre_of, is_plain_text};
use rayon::prelude::*;
use wkt::ToWkt;

use self::shapes::DecodedShape;
use self::systems::{FileSystems, System};
use super::{Coordinates, GEOMETRY_NAMES, Georeference, Place, point_in_degrees};
use crate::import::cells::arrays::to_text;
use crate::import::cells::names::find_known;
use crate::import::readers::{CellFaults, GeometryColumn, Header, RawBatch};

struct FileGeoreference {
    geometry: Option<GeometryColumn>,
    systems: FileSystems,
    /// Whether the shapes are known to be in another system than WGS 84.
    has_foreign_shapes: bool,
}

/// `None` if a file with these first rows has no shapes, and nothing states a system for it.
pub(crate) fn find_georeference(
    header: &Header,
    head: &[ArrayRef],
    options: &Options,
) -> Result<Option<Box<dyn Georeference>>> {
    let geometry = header.geometry.clone().or_else(|| {
        let column = find_known(&header.names, &GEOMETRY_NAMES)?;
        let crs = serde_json::Value::Null;
        shapes::has_any(&head[column]).then(|| GeometryColumn {
            column,
            crs,
            encoding: String::new(),
        })
    });
    let systems = FileSystems::find(header, head, options)?;
    if geometry.is_none() && !systems.is_stated() {
        return Ok(None);
    }

    let has_foreign_shapes = systems.has_foreign_shapes()
        || geometry.as_ref().is_some_and(|geometry| {
            shapes::any_names_other_system(&head[geometry.column], &geometry.encoding)
        });
    Ok(Some(Box::new(FileGeoreference { geometry, systems, has_foreign_shapes })))
}

impl FileGeoreference {
    fn geometry(&self) -> &GeometryColumn {
        self.geometry.as_ref().expect("shapes are read only from a file that has them")
    }

    fn shapes(&self, batch: &RawBatch) -> Result<Vec<DecodedShape>> {
        let geometry = self.geometry();
        shapes::decode(&batch.columns[geometry.column], &geometry.encoding)
    }
}

impl Georeference for FileGeoreference {
    fn shape_column(&self) -> Option<usize> {
        self.geometry.as_ref().map(|geometry| geometry.column)
    }

    fn crs_column(&self) -> Option<usize> {
        self.systems.column
    }

    fn has_crs(&self) -> bool {
        self.systems.is_stated()
    }

    fn check(&self, place: Place, names: &[String], context: &Context) -> Result<()> {
        self.systems.check(place, names, context)
    }

    fn reproject(
        &self,
        batch: &RawBatch,
        coordinates: &Coordinates,
        faults: &mut CellFaults,
    ) -> Result<Vec<Option<Point>>> {
        // Coordinates that repeat a shape share its system, which matters only if that is foreign.
        let mut systems = self.systems.of_batch(batch)?;
        let shapes = if self.has_foreign_shapes { self.shapes(batch)? } else { Vec::new() };

        Ok(coordinates.points(faults, |row, x, y| {
            let shape = shapes.get(row).and_then(|shape| shape.as_ref().ok()?.as_ref());
            match systems.of_point(row, x, y, shape)? {
                Some(crs) => crs.point(x, y),
                None => point_in_degrees(x, y),
            }
        }))
    }

    fn centroids(&self, batch: &RawBatch, faults: &mut CellFaults) -> Result<Vec<Option<Point>>> {
        let mut systems = self.systems.of_batch(batch)?;
        let mut centroid = |row: usize, shape: DecodedShape| {
            let Some(shape) = shape? else { return Ok(None) };
            if shape.shape.coords_iter().any(|vertex| !(vertex.x + vertex.y).is_finite()) {
                return Err(Error::data("the shape has a coordinate that is not a number"));
            }
            match systems.of_placing_shape(row, &shape)? {
                Some(crs) => crs.centre(&shape.shape),
                None => centre_in_degrees(&shape.shape),
            }
        };

        let mut points = vec![None; batch.rows()];
        for (row, shape) in self.shapes(batch)?.into_iter().enumerate() {
            match centroid(row, shape) {
                Ok(point) => points[row] = point,
                Err(error) => faults.add(row, self.geometry().column, error.into_data()),
            }
        }
        Ok(points)
    }

    fn shapes_as_text(&self, batch: &RawBatch, place: Place) -> Result<ArrayRef> {
        // Only a column of ordinary text has cells to keep. GeoJSON's features become WKT.
        let geometry = self.geometry();
        let values = &batch.columns[geometry.column];
        let cells = values.data_type().is_string().then(|| to_text(values)).transpose()?;
        let cells = cells.filter(|_| geometry.encoding.is_empty());
        if let Some(cells) = &cells
            && !self.systems.is_stated()
            && cells.iter().flatten().all(is_plain_text)
        {
            return Ok(Arc::new(cells.clone()));
        }

        let mut systems = self.systems.of_batch(batch)?;
        let mut rows = Vec::with_capacity(batch.rows());
        for (row, shape) in self.shapes(batch)?.into_iter().enumerate() {
            rows.push(shape.ok().flatten().map(|shape| {
                let system = match place {
                    Place::Geometry(_) => systems.of_placing_shape(row, &shape),
                    _ => systems.of_shape(row, &shape),
                };
                (shape, system)
            }));
        }

        // Converting and printing the vertices is most of the work on a file of polygons.
        let to_text = |(row, located): (usize, Option<(StatedShape, Result<System>)>)| {
            let cell = cells.as_ref().filter(|cells| cells.is_valid(row));
            let cell = cell.map(|cells| cells.value(row));
            let wkt = located.and_then(|(shape, system)| to_wkt(&shape, system, cell));
            wkt.or_else(|| cell.map(String::from))
        };
        let texts: Vec<Option<String>> = rows.into_par_iter().enumerate().map(to_text).collect();
        Ok(Arc::new(StringArray::from(texts)))
    }

    fn crs_as_stored(&self, batch: &RawBatch, values: ArrayRef, place: Place) -> Result<ArrayRef> {
        let mut systems = self.systems.of_batch(batch)?;
        let is_shifted: Vec<bool> =
            (0..batch.rows()).map(|row| systems.names_other_datum(row)).collect();
        if place == Place::None || !is_shifted.contains(&true) {
            return Ok(values);
        }

        let name = if values.data_type().is_numeric() { "4326" } else { "EPSG:4326" };
        let wgs84 = cast(&StringArray::from(vec![name]), values.data_type())?;
        Ok(zip(&BooleanArray::from(is_shifted), &Scalar::new(wgs84), &values)?)
    }
}

/// The centroid of a shape that should be in degrees already.
fn centre_in_degrees(shape: &Geometry) -> Result<Option<Point>> {
    centre_of(shape).map_err(|error| {
        if shape.coords_iter().all(|vertex| vertex.x.abs().max(vertex.y.abs()) <= 360.0) {
            return error;
        }
        error.help(
            "if the shapes are projected, name their system with OPTIONS (crs = 'EPSG:32610')",
        )
    })
}

/// A shape as WKT in degrees. `None` if its `cell` is better left as it is written.
fn to_wkt(shape: &StatedShape, system: Result<System>, cell: Option<&str>) -> Option<String> {
    match system {
        Ok(Some(crs)) => Some(crs.shape(&shape.shape).ok()?.wkt_string()),
        Ok(None) if cell.is_some_and(is_plain_text) => None,
        Ok(None) => Some(shape.shape.wkt_string()),
        // Shapes that place no row can stay in a system that is not known.
        Err(_) => cell.is_none().then(|| shape.shape.wkt_string()),
    }
}
