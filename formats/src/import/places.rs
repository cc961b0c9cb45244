//! Reads where each row is, in WGS 84 degrees: its coordinates, and any shape.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Scalar, StringArray};
use arrow::compute::cast;
use arrow::compute::kernels::zip::zip;
use landql_core::value::floats;
use landql_core::{Error, Result};
use landql_geo::{Point, StatedShape, centre_of, is_plain_text};
use wkt::ToWkt;

use super::columns::{Faults, Reader, texts};
use super::layout::Place;
use super::sentinel::is_fill;
use super::source::Raw;
use super::systems::System;

pub(super) const PROJECTED: &str = "if these are projected coordinates, name their system with \
    OPTIONS (crs = 'EPSG:32610'); (lon = NULL) keeps them as plain columns";

impl Reader<'_> {
    /// The columns `lon` and `lat`.
    pub fn coordinates(&self, raw: &Raw, faults: &mut Faults) -> Result<[ArrayRef; 2]> {
        let points = match self.layout.place {
            Place::None => Vec::new(),
            Place::Columns(lon, lat) => self.points(raw, lon, lat, faults)?,
            Place::Geometry(column) => self.centres(raw, column, faults)?,
        };
        let degrees =
            |point: Option<Point>| point.map_or((f64::NAN, f64::NAN), |at| (at.lon, at.lat));
        let (lons, lats) = points.into_iter().map(degrees).unzip();
        Ok([floats(lons, None), floats(lats, None)])
    }

    fn points(
        &self,
        raw: &Raw,
        lon: usize,
        lat: usize,
        faults: &mut Faults,
    ) -> Result<Vec<Option<Point>>> {
        let xs = self.numbers(raw, lon, faults)?;
        let ys = self.numbers(raw, lat, faults)?;
        let mut systems = self.layout.systems.of_rows(raw)?;
        let shapes = if self.layout.has_foreign_shapes { self.shapes(raw)? } else { Vec::new() };

        let mut points = vec![None; raw.rows()];
        for (row, (x, y)) in xs.into_iter().zip(ys).enumerate() {
            if (x.is_nan() && y.is_nan()) || (x == y && is_fill(x)) {
                continue;
            }
            if x.is_nan() || y.is_nan() {
                let error = Error::data("it has only one of its two coordinates");
                faults.add(row, if x.is_nan() { lon } else { lat }, error);
                continue;
            }

            let shape = shapes.get(row).and_then(|shape| shape.as_ref().ok()?.as_ref());
            let point = match systems.of_point(row, x, y, shape) {
                Ok(Some(crs)) => crs.point(x, y),
                Ok(None) => Point::new(x, y).map_err(|error| {
                    if x.abs().max(y.abs()) > 360.0 { error.help(PROJECTED) } else { error }
                }),
                Err(error) => Err(error),
            };
            match point {
                Ok(point) => points[row] = Some(point),
                Err(error) => {
                    faults.add(row, if x.abs() > 360.0 { lon } else { lat }, error.into_data());
                }
            }
        }
        Ok(points)
    }

    fn centres(&self, raw: &Raw, column: usize, faults: &mut Faults) -> Result<Vec<Option<Point>>> {
        let mut systems = self.layout.systems.of_rows(raw)?;
        let mut centre = |row: usize, shape: Result<Option<StatedShape>>| {
            let Some(shape) = shape? else { return Ok(None) };
            match systems.of_shape(row, &shape, true)? {
                Some(crs) => crs.centre(&shape.shape),
                None => centre_of(&shape.shape),
            }
        };

        let mut points = vec![None; raw.rows()];
        for (row, shape) in self.shapes(raw)?.into_iter().enumerate() {
            match centre(row, shape) {
                Ok(point) => points[row] = point,
                Err(error) => faults.add(row, column, error.into_data()),
            }
        }
        Ok(points)
    }

    fn shapes(&self, raw: &Raw) -> Result<Vec<Result<Option<StatedShape>>>> {
        let geometry = self.layout.geometry.as_ref();
        geometry.map_or(Ok(Vec::new()), |geometry| geometry.shapes(&raw.columns[geometry.column]))
    }

    /// The geometry's column as WKT in degrees. Plain text in degrees stays as it is written.
    pub fn shapes_as_text(&self, raw: &Raw, column: usize) -> Result<ArrayRef> {
        let layout = self.layout;
        let values = &raw.columns[column];
        let has_encoding = layout.geometry.as_ref().is_some_and(|own| !own.encoding.is_empty());
        let written = values.data_type().is_string().then(|| texts(values)).transpose()?;
        let written = written.filter(|_| !has_encoding);
        if let Some(written) = &written
            && !layout.systems.is_stated()
            && written.as_string::<i32>().iter().flatten().all(is_plain_text)
        {
            return Ok(written.clone());
        }

        let places = layout.place == Place::Geometry(column);
        let mut systems = layout.systems.of_rows(raw)?;
        let mut respelled = Vec::with_capacity(raw.rows());
        for (row, shape) in self.shapes(raw)?.into_iter().enumerate() {
            let cells = written.as_ref().filter(|cells| cells.is_valid(row));
            let cell = cells.map(|cells| cells.as_string::<i32>().value(row));
            let text = shape.ok().flatten().and_then(|shape| {
                let system = systems.of_shape(row, &shape, places);
                as_wkt(&shape, system, cell)
            });
            respelled.push(text.or(cell.map(String::from)));
        }
        Ok(Arc::new(StringArray::from(respelled)))
    }

    /// The column of systems, with WGS 84 in place of any other datum. The stored coordinates have
    /// been shifted from that, and must not be again when they are exported and imported.
    pub fn systems_as_stored(&self, raw: &Raw, values: ArrayRef) -> Result<ArrayRef> {
        let mut systems = self.layout.systems.of_rows(raw)?;
        let shifted: Vec<bool> =
            (0..raw.rows()).map(|row| systems.names_other_datum(row)).collect();
        if self.layout.place == Place::None || !shifted.contains(&true) {
            return Ok(values);
        }

        let name = if values.data_type().is_numeric() { "4326" } else { "EPSG:4326" };
        let wgs84 = cast(&StringArray::from(vec![name]), values.data_type())?;
        Ok(zip(&BooleanArray::from(shifted), &Scalar::new(wgs84), &values)?)
    }
}

/// A shape as WKT in degrees. `None` if its `cell` is better left as it is written.
fn as_wkt(shape: &StatedShape, system: Result<System>, cell: Option<&str>) -> Option<String> {
    match system {
        Ok(Some(crs)) => Some(crs.shape(&shape.shape).ok()?.wkt_string()),
        Ok(None) if cell.is_some_and(is_plain_text) => None,
        Ok(None) => Some(shape.shape.wkt_string()),
        // Shapes that place no row can stay in a system that is not known.
        Err(_) => cell.is_none().then(|| shape.shape.wkt_string()),
    }
}
