//! Features on their way to a file: each row with its geometry, or the polygons of a raster.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use geo::Geometry;
use landql_core::Result;

use super::coordinates::no_coordinates;
use super::geometry::GeometryColumns;
use crate::export::ExportData;

/// The EPSG code of longitude and latitude.
pub(super) const WGS84: u16 = 4326;

pub(super) struct Layer<'a> {
    /// Of the properties.
    pub schema: SchemaRef,
    /// The reference system of the geometries.
    pub epsg_code: u16,
    /// The type of every geometry, as WKT spells it, if that is known before any is seen.
    pub geometry_type: Option<&'static str>,
    pub batches: Box<dyn Iterator<Item = Result<Features>> + 'a>,
}

pub(super) struct Features {
    pub properties: RecordBatch,
    /// One for each row.
    pub geometries: Vec<Option<Geometry>>,
}

impl<'a> Layer<'a> {
    /// A feature for each row, in degrees.
    pub fn of_rows(data: ExportData<'a>) -> Result<Self> {
        let ExportData { schema, batches, first_batch, .. } = data;
        let columns =
            GeometryColumns::of(schema, first_batch.as_ref()).ok_or_else(no_coordinates)?;
        let geometry_type = columns.wkt.is_none().then_some("POINT");
        let property_columns: Vec<usize> =
            (0..schema.fields().len()).filter(|&column| Some(column) != columns.wkt).collect();
        let schema = Arc::new(schema.project(&property_columns)?);

        let batches = batches.map(move |batch| {
            let batch = batch?;
            let shapes = columns.shapes(&batch)?.unwrap_or_default();

            // A row whose shape is null is written at its point.
            let mut geometries = columns.points(&batch)?;
            for (geometry, shape) in geometries.iter_mut().zip(shapes) {
                *geometry = shape.or(geometry.take());
            }
            Ok(Features { properties: batch.project(&property_columns)?, geometries })
        });
        Ok(Self { schema, epsg_code: WGS84, geometry_type, batches: Box::new(batches) })
    }
}
