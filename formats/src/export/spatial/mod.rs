//! The formats that place rows on a map: GeoParquet, GeoJSON and GeoTIFF. Each is entered only by
//! its `write`, from [`Format`](super::Format).

mod coordinates;
pub(super) mod geojson;
mod geometry;
pub(super) mod geoparquet;
pub(super) mod geotiff;
mod grid;

use arrow::datatypes::Schema;

use crate::import::{CREDIT, SYNTHETIC};

fn column_named(schema: &Schema, name: &str) -> Option<usize> {
    schema.fields().iter().position(|field| field.name().eq_ignore_ascii_case(name))
}

/// What a file should say of its rows, as names and values: their credit, and that they are
/// synthetic.
fn provenance(schema: &Schema) -> Vec<(String, String)> {
    let item = |key: &str| Some((key.to_owned(), schema.metadata().get(key)?.to_string()));
    [CREDIT, SYNTHETIC].into_iter().filter_map(item).collect()
}
