//! Results as a GeoJSON feature collection, with a feature on each line.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use geo::Orient;
use geo::orient::Direction;
use landql_core::Result;
use serde_json::Value as Json;

use super::shapes::Shapes;
use super::text::{json_keys, write_object};
use crate::import::EXACT;

/// The standard has outer rings run anticlockwise.
fn oriented(shape: geo::Geometry) -> geo::Geometry {
    match shape {
        geo::Geometry::Polygon(one) => one.orient(Direction::Default).into(),
        geo::Geometry::MultiPolygon(many) => many.orient(Direction::Default).into(),
        other => other,
    }
}

pub(super) fn write_geojson(
    schema: &Schema,
    shapes: &Shapes,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut out: impl Write,
) -> Result<()> {
    write!(out, "{{\"type\":\"FeatureCollection\",")?;
    for (name, value) in super::remarks(schema) {
        write!(out, "{}:{},", Json::from(name), Json::from(value))?;
    }
    write!(out, "\"{EXACT}\":true,\"features\":[")?;
    let properties =
        Vec::from_iter((0..schema.fields().len()).filter(|&at| Some(at) != shapes.column));
    let keys = json_keys(&schema.project(&properties)?);
    let mut before = "";
    for batch in batches {
        let batch = batch?;
        let mut own = shapes.own(&batch)?;
        let values = batch.project(&properties)?;
        for (row, point) in shapes.points(&batch)?.into_iter().enumerate() {
            let shape = own.as_mut().and_then(|own| own[row].take()).or(point).map(oriented);
            let geometry = shape.as_ref().map(|shape| geojson::Geometry::new(shape.into()));
            write!(
                out,
                "{}\n{{\"type\":\"Feature\",\"geometry\":",
                std::mem::replace(&mut before, ",")
            )?;
            serde_json::to_writer(&mut out, &geometry).map_err(std::io::Error::from)?;
            write!(out, ",\"properties\":")?;
            write_object(&keys, &values, row, &mut out)?;
            write!(out, "}}")?;
        }
    }
    Ok(writeln!(out, "\n]}}")?)
}
