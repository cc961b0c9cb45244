//! Results as a GeoJSON feature collection, with a feature on each line.

use std::io::Write;

use geo::orient::Direction;
use geo::{Geometry, Orient};
use landql_core::Result;
use serde_json::Value as Json;

use super::coordinates::no_coordinates;
use super::geometry::GeometryColumns;
use super::provenance;
use crate::export::ExportData;
use crate::export::json::{object_keys, write_object};
use crate::import::EXACT;

pub(in crate::export) fn write(data: ExportData, mut out: impl Write) -> Result<()> {
    let ExportData { schema, batches, first_batch, .. } = data;
    let columns = GeometryColumns::of(schema, first_batch.as_ref()).ok_or_else(no_coordinates)?;

    write!(out, "{{\"type\":\"FeatureCollection\",")?;
    for (name, value) in provenance(schema) {
        write!(out, "{}:{},", Json::from(name), Json::from(value))?;
    }
    write!(out, "\"{EXACT}\":true,\"features\":[")?;

    let property_columns: Vec<usize> =
        (0..schema.fields().len()).filter(|&column| Some(column) != columns.wkt).collect();
    let keys = object_keys(&schema.project(&property_columns)?);
    let mut separator = "";
    for batch in batches {
        let batch = batch?;
        let mut shapes = columns.shapes(&batch)?;
        let properties = batch.project(&property_columns)?;

        for (row, point) in columns.points(&batch)?.into_iter().enumerate() {
            // A row whose shape is null is written at its point.
            let shape = shapes.as_mut().and_then(|shapes| shapes[row].take());
            let shape = shape.or(point).map(oriented);
            let geometry = shape.as_ref().map(|shape| geojson::Geometry::new(shape.into()));

            write!(out, "{separator}\n{{\"type\":\"Feature\",\"geometry\":")?;
            serde_json::to_writer(&mut out, &geometry).map_err(std::io::Error::from)?;
            write!(out, ",\"properties\":")?;
            write_object(&keys, &properties, row, &mut out)?;
            write!(out, "}}")?;
            separator = ",";
        }
    }
    Ok(writeln!(out, "\n]}}")?)
}

/// The standard has outer rings run anticlockwise.
fn oriented(shape: Geometry) -> Geometry {
    match shape {
        Geometry::Polygon(polygon) => polygon.orient(Direction::Default).into(),
        Geometry::MultiPolygon(polygons) => polygons.orient(Direction::Default).into(),
        other => other,
    }
}
