//! What an Arrow schema says of its table, in Parquet files and streams of batches alike.

use arrow::datatypes::Schema;
use landql_core::{Error, Result};
use serde_json::Value as Json;

use super::GeometryColumn;

/// How many of a typed table's first rows are looked at to tell its columns' roles.
pub(super) const FIRST_ROWS: usize = 256;

pub(super) const MOST_BATCH_ROWS: usize = 32_768;

pub(super) fn column_names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

/// Refuses pandas's periods, which are stored as counts from 1970 and would pass for numbers.
pub(super) fn check_types(schema: &Schema) -> Result<()> {
    for field in schema.fields() {
        if field.extension_type_name() == Some("pandas.period") {
            return Err(Error::data(format!("{} holds pandas periods", field.name()))
                .help("make them text first, with astype(str)"));
        }
    }
    Ok(())
}

/// The geometry that GeoParquet's metadata names, if it is among `names`.
pub(super) fn geoparquet_geometry(schema: &Schema, names: &[String]) -> Option<GeometryColumn> {
    let metadata: Json = serde_json::from_str(schema.metadata().get("geo")?).ok()?;
    let primary = metadata["primary_column"].as_str()?;
    let description = &metadata["columns"][primary];
    Some(GeometryColumn {
        column: names.iter().position(|name| name == primary)?,
        crs: description["crs"].clone(),
        encoding: description["encoding"].as_str().unwrap_or_default().into(),
    })
}

/// The first column of one of GeoArrow's types.
pub(super) fn geoarrow_geometry(schema: &Schema) -> Option<GeometryColumn> {
    schema.fields().iter().enumerate().find_map(|(column, field)| {
        // GDAL's streams give WKB an older name.
        let type_name = field.extension_type_name()?;
        let encoding = type_name.strip_prefix("geoarrow.").or(type_name.strip_prefix("ogc."))?;

        let metadata = field.extension_type_metadata().unwrap_or_default();
        let metadata: Json = serde_json::from_str(metadata).unwrap_or_default();
        Some(GeometryColumn { column, crs: metadata["crs"].clone(), encoding: encoding.into() })
    })
}
