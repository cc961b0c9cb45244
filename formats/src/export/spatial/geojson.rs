//! Results as a GeoJSON feature collection, with a feature on each line.

use std::io::Write;

use geo::orient::Direction;
use geo::{Geometry, Orient};
use landql_core::Result;
use serde_json::Value as Json;

use super::layer::Features;
use super::{layer_of, provenance};
use crate::export::ExportData;
use crate::export::json::{object_keys, write_object};
use crate::import::EXACT;

pub(in crate::export) fn write(data: ExportData, mut out: impl Write) -> Result<()> {
    let layer = layer_of(data, |_| false)?;

    write!(out, "{{\"type\":\"FeatureCollection\",")?;
    for (name, value) in provenance(&layer.schema) {
        write!(out, "{}:{},", Json::from(name), Json::from(value))?;
    }
    write!(out, "\"{EXACT}\":true,\"features\":[")?;

    let keys = object_keys(&layer.schema);
    let mut separator = "";
    for features in layer.batches {
        let Features { properties, geometries } = features?;
        for (row, shape) in geometries.into_iter().enumerate() {
            let geometry = shape.map(|shape| geojson::Geometry::new((&oriented(shape)).into()));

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
