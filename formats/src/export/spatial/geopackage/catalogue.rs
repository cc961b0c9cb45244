//! The tables of a GeoPackage, and the rows in them that describe its layer.

use arrow::datatypes::DataType;
use rusqlite::{Connection, Result, params};

use super::features::{ANY_GEOMETRY, Summary};
use super::{Names, quoted, systems};
use crate::export::spatial::layer::{Layer, WGS84};
use crate::export::spatial::provenance;
use crate::raster::escape_xml;

/// Makes every table, and records what is known before the features have been seen.
pub(super) fn begin(database: &Connection, names: &Names, layer: &Layer) -> Result<()> {
    database.execute_batch(include_str!("tables.sql"))?;
    for code in [WGS84, layer.epsg_code] {
        let Some((name, wkt)) = systems::definition(code) else { continue };
        database.execute(
            "INSERT OR IGNORE INTO gpkg_spatial_ref_sys VALUES (?1, ?2, 'EPSG', ?2, ?3, NULL)",
            params![name, code, wkt],
        )?;
    }

    let mut definition = start_of_definition(names, ANY_GEOMETRY);
    for (name, field) in names.properties.iter().zip(layer.schema.fields()) {
        definition += &format!(", {} {}", quoted(name), column_type(field.data_type()));
    }
    database.execute(&format!("{definition})"), [])?;
    database.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
        VALUES (?1, 'features', ?1, ?2)",
        params![names.table, layer.epsg_code],
    )?;
    database.execute(
        "INSERT INTO gpkg_geometry_columns VALUES (?, ?, ?, ?, 0, 0)",
        params![names.table, names.geometry, ANY_GEOMETRY, layer.epsg_code],
    )?;

    let index = quoted(&names.index());
    database.execute(
        &format!("CREATE VIRTUAL TABLE {index} USING rtree(id, minx, maxx, miny, maxy)"),
        [],
    )?;
    database.execute(
        "INSERT INTO gpkg_extensions VALUES (?, ?, 'gpkg_rtree_index',
        'http://www.geopackage.org/spec120/#extension_rtree', 'write-only')",
        params![names.table, names.geometry],
    )?;
    add_metadata(database, names, &provenance(&layer.schema))
}

/// The layer's `CREATE TABLE`, as far as its properties.
fn start_of_definition(names: &Names, geometry_type: &str) -> String {
    let [table, id, geometry] = [&names.table, &names.id, &names.geometry].map(|name| quoted(name));
    format!(
        "CREATE TABLE {table} ({id} INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, \
        {geometry} {geometry_type}"
    )
}

fn column_type(kind: &DataType) -> &'static str {
    match kind {
        DataType::Boolean => "BOOLEAN",
        DataType::Int64 => "INTEGER",
        DataType::Float32 => "FLOAT",
        DataType::Float64 => "REAL",
        _ => "TEXT",
    }
}

/// Gives the layer some names and values, in the XML that GDAL reads as a layer's metadata.
fn add_metadata(database: &Connection, names: &Names, items: &[(String, String)]) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    let mut xml = String::from("<GDALMultiDomainMetadata><Metadata>");
    for (name, value) in items {
        xml += &format!("<MDI key=\"{name}\">{}</MDI>", escape_xml(value));
    }
    xml += "</Metadata></GDALMultiDomainMetadata>";

    database.execute(
        "INSERT INTO gpkg_metadata VALUES (1, 'dataset', 'http://gdal.org', 'text/xml', ?)",
        [xml],
    )?;
    database.execute(
        "INSERT INTO gpkg_metadata_reference (reference_scope, table_name, md_file_id)
        VALUES ('table', ?, 1)",
        [&names.table],
    )?;
    Ok(())
}

/// Records what the features have shown.
pub(super) fn finish(database: &Connection, names: &Names, summary: &Summary) -> Result<()> {
    if let Some(extent) = summary.extent {
        database.execute(
            "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ?",
            [extent.min().x, extent.min().y, extent.max().x, extent.max().y],
        )?;
    }
    add_index_triggers(database, names)?;

    // The column must be declared with the type that the catalogue gives. SQLite has no statement
    // to change that, but allows an edit of a definition that does not affect what is stored.
    let geometry_type = summary.geometry_type.unwrap_or(ANY_GEOMETRY);
    database.execute("UPDATE gpkg_geometry_columns SET geometry_type_name = ?", [geometry_type])?;
    database.pragma_update(None, "writable_schema", true)?;
    let [old, new] = [ANY_GEOMETRY, geometry_type].map(|kind| start_of_definition(names, kind));
    database.execute(
        "UPDATE sqlite_schema SET sql = ?2 || substr(sql, length(?1) + 1)
        WHERE type = 'table' AND name = ?3",
        [&old, &new, &names.table],
    )?;
    Ok(())
}

/// These keep the index true when a GIS edits the layer. They call functions that only a GIS has,
/// so they are added last.
fn add_index_triggers(database: &Connection, names: &Names) -> Result<()> {
    let [table, id, geometry, index] =
        [&names.table, &names.id, &names.geometry, &names.index()].map(|name| quoted(name));
    let has_shape =
        |row| format!("({row}.{geometry} NOT NULL AND NOT ST_IsEmpty({row}.{geometry}))");
    let [has, had] = ["NEW", "OLD"].map(has_shape);
    let [west, east, south, north] =
        ["MinX", "MaxX", "MinY", "MaxY"].map(|side| format!("ST_{side}(NEW.{geometry})"));

    let insert = format!(
        "INSERT OR REPLACE INTO {index} VALUES (NEW.{id}, {west}, {east}, {south}, {north});"
    );
    let delete = format!("DELETE FROM {index} WHERE id = OLD.{id};");
    let delete_both = format!("DELETE FROM {index} WHERE id IN (OLD.{id}, NEW.{id});");
    let replace = format!("{delete_both} {insert}");
    let reshaped = format!("UPDATE OF {geometry} ON {table} WHEN OLD.{id} = NEW.{id}");
    let renumbered = format!("UPDATE ON {table} WHEN OLD.{id} != NEW.{id}");

    // The standard fixes their names.
    for (suffix, event, action) in [
        ("insert", format!("INSERT ON {table} WHEN {has}"), &insert),
        ("update2", format!("{reshaped} AND NOT {has}"), &delete),
        ("update4", format!("{renumbered} AND NOT {has}"), &delete_both),
        ("update5", format!("{renumbered} AND {has}"), &replace),
        ("update6", format!("{reshaped} AND {has} AND {had}"), &replace),
        ("update7", format!("{reshaped} AND {has} AND NOT {had}"), &insert),
        ("delete", format!("DELETE ON {table} WHEN OLD.{geometry} NOT NULL"), &delete),
    ] {
        let name = quoted(&format!("{}_{suffix}", names.index()));
        database.execute(&format!("CREATE TRIGGER {name} AFTER {event} BEGIN {action} END"), [])?;
    }
    Ok(())
}
