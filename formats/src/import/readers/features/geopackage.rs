//! Reads one layer of a GeoPackage, which is a database of SQLite's.
//!
//! The table `gpkg_contents` lists the layers, and `gpkg_geometry_columns` gives each one's column
//! of shapes and their reference system. A shape is WKB behind a short header.

use std::fmt::Display;
use std::path::Path;

use landql_core::value::Type;
use landql_core::{Context, Error, Options, Result, Value, same_name};
use landql_storage::as_written;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};
use serde_json::Value as Json;

use super::{
    CURVED, Contents, Feature, FeatureReader, Field, Layer, OnFeature, Parsed, Source, hexadecimal,
    misfit, reference_system,
};
use crate::import::input::{Input, LocalFile};
use crate::import::readers::{Opened, layers};

/// The layers of features and of plain rows. QGIS lists its own tables among them.
const LIST_LAYERS: &str = "SELECT table_name FROM gpkg_contents \
    WHERE lower(data_type) IN ('features', 'attributes', 'aspatial') \
    AND lower(table_name) NOT IN ('layer_styles', 'qgis_projects') ORDER BY rowid";

/// A layer's column of shapes, and all that is said of their system.
const FIND_SHAPES: &str = "SELECT column_name, system.* FROM gpkg_geometry_columns \
    LEFT JOIN gpkg_spatial_ref_sys AS system USING (srs_id) WHERE lower(table_name) = lower(?)";

/// The last of WKB's types that has straight edges: a collection.
const LAST_SIMPLE_TYPE: u32 = 7;

struct GeoPackage {
    /// It is opened for each reading, as an import may have more files than can be open at once.
    file: LocalFile,
    /// The query for the attributes, and then any shape.
    select: String,
    columns: Vec<Column>,
    has_shapes: bool,
    /// The layer's metadata, as names and values.
    items: Vec<(String, String)>,
}

struct Column {
    field: Field,
    /// Whether it is declared as floats of 32 bits, which SQLite stores as doubles.
    is_single: bool,
}

struct ShapeColumn {
    name: String,
    crs: Json,
}

fn damaged(error: impl Display) -> Error {
    Error::data(format!(
        "it cannot be read as a GeoPackage, and may be cut short or damaged ({error})"
    ))
}

/// A name as SQL spells it, whatever it holds.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn open(input: &Input, options: &Options, _: &Context) -> Result<Opened> {
    let file = input.local()?;
    let connection = connect(&file.path)?;

    let names = layer_names(&connection).map_err(damaged)?;
    if names.is_empty() {
        return Err(Error::data("it has no layer of features or attributes")
            .help("save a raster as GeoTIFF"));
    }
    let table = &names[layers::choose(&names, "layer", options)?];
    let shapes = shape_column(&connection, table).map_err(damaged)?;
    let items = metadata(&connection, table).map_err(damaged)?;
    let shape_name = shapes.as_ref().map(|shapes| &shapes.name);
    let columns = attributes(&connection, table, shape_name).map_err(damaged)?;

    let selected = columns.iter().map(|column| &column.field.name).chain(shape_name);
    // With its table's name before it, a name that is no column's is an error, and not a string.
    let selected: Vec<String> = selected.map(|name| format!("layer.{}", quoted(name))).collect();
    let select = format!("SELECT {} FROM {} AS layer", selected.join(", "), quoted(table));
    let count = format!("SELECT count(*) FROM {}", quoted(table));
    let count: i64 = connection.query_row(&count, [], |row| row.get(0)).map_err(damaged)?;

    // A temporary copy cannot be removed on Windows while it is open.
    drop(connection);

    let has_shapes = shapes.is_some();
    let layer = Layer {
        fields: columns.iter().map(|column| column.field.clone()).collect(),
        crs: shapes.map(|shapes| shapes.crs),
        count: count as u64,
    };
    let source = GeoPackage { file, select, columns, has_shapes, items };
    FeatureReader::open(input, layer, source, options)
}

/// Opens the file so that neither it nor its folder is changed.
fn connect(path: &Path) -> Result<Connection> {
    let path = std::path::absolute(path)?;

    // Even to read, SQLite makes files beside a database, unless it is told that nobody writes to
    // that. If those files are there already, a GIS has it open, and they hold the latest edits.
    let has_beside = |suffix: &str| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        Path::new(&name).exists()
    };
    let is_in_use = has_beside("-wal") || has_beside("-journal");

    let escaped = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{escaped}?immutable={}", !is_in_use);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags).map_err(damaged)?;

    // SQLite's advice for a file that someone else made.
    connection
        .execute_batch("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")
        .map_err(damaged)?;
    Ok(connection)
}

fn layer_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    connection.prepare(LIST_LAYERS)?.query_map([], |row| row.get(0))?.collect()
}

/// The names and values that GDAL, or `EXPORT`, keeps as a layer's metadata.
fn metadata(connection: &Connection, table: &str) -> rusqlite::Result<Vec<(String, String)>> {
    if !connection.table_exists(None, "gpkg_metadata_reference")? {
        return Ok(Vec::new());
    }
    let mut statement = connection.prepare(
        "SELECT metadata FROM gpkg_metadata AS document \
        JOIN gpkg_metadata_reference ON md_file_id = document.id \
        WHERE md_standard_uri = 'http://gdal.org' AND lower(table_name) = lower(?)",
    )?;

    let mut items = Vec::new();
    for xml in statement.query_map([table], |row| row.get::<_, String>(0))? {
        let xml = xml?;
        let Ok(document) = roxmltree::Document::parse(&xml) else { continue };
        for item in document.descendants().filter(|node| node.has_tag_name("MDI")) {
            if let Some((name, value)) = item.attribute("key").zip(item.text()) {
                items.push((name.into(), value.into()));
            }
        }
    }
    Ok(items)
}

/// `None` for a layer of plain rows.
fn shape_column(connection: &Connection, table: &str) -> rusqlite::Result<Option<ShapeColumn>> {
    if !connection.table_exists(None, "gpkg_geometry_columns")? {
        return Ok(None);
    }

    let describe = |row: &Row| {
        let authority: Option<String> = row.get("organization")?;
        let number: Option<i64> = row.get("organization_coordsys_id")?;
        let definition: Option<String> = row.get("definition")?;
        let title: Option<String> = row.get("srs_name")?;

        // A system that WKT 1 cannot describe is in WKT 2, in a column that most files lack.
        let wkt2: Option<String> = row.get("definition_12_063").unwrap_or_default();

        // The standard and GDAL have entries that stand for a system that is not known.
        let is_undefined = |text: &String| text.to_lowercase().starts_with("undefined");
        let code = authority.zip(number).filter(|(authority, _)| !same_name(authority, "NONE"));
        let code = code.map(|(authority, number)| format!("{authority}:{number}"));
        let definition = definition.into_iter().chain(wkt2).find(|text| !is_undefined(text));
        let crs = match title.filter(is_undefined) {
            Some(_) => Json::Null,
            None => reference_system(code, definition.as_deref()),
        };
        Ok(ShapeColumn { name: row.get(0)?, crs })
    };
    connection.query_row(FIND_SHAPES, [table], describe).optional()
}

/// A table's columns, but for that of its shapes.
fn attributes(
    connection: &Connection,
    table: &str,
    shape_name: Option<&String>,
) -> rusqlite::Result<Vec<Column>> {
    let mut statement = connection.prepare("SELECT name, type FROM pragma_table_xinfo(?)")?;
    let mut rows = statement.query([table])?;

    let mut columns = Vec::new();
    while let Some(row) = rows.next()? {
        let name: String = row.get(0)?;
        if shape_name.is_some_and(|shape_name| shape_name.eq_ignore_ascii_case(&name)) {
            continue;
        }

        // A type may have a size after it, as `TEXT(80)` has.
        let declared = row.get::<_, String>(1)?.to_uppercase();
        let kind = match declared.split('(').next().unwrap_or_default().trim() {
            "BOOLEAN" => Type::Boolean,
            "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "INTEGER" => Type::Integer,
            "FLOAT" | "DOUBLE" | "REAL" => Type::Float,
            "TEXT" | "DATE" | "DATETIME" | "BLOB" => Type::Text,
            _ => type_of_values(connection, table, &name)?,
        };
        columns.push(Column { field: Field { name, kind }, is_single: declared == "FLOAT" });
    }
    Ok(columns)
}

/// The type that holds all of a column that declares none of the standard's, as in a view.
fn type_of_values(connection: &Connection, table: &str, column: &str) -> rusqlite::Result<Type> {
    let query = format!("SELECT DISTINCT typeof({}) FROM {}", quoted(column), quoted(table));
    let mut statement = connection.prepare(&query)?;

    let mut common = Type::Null;
    for stored in statement.query_map([], |row| row.get::<_, String>(0))? {
        let kind = match stored?.as_str() {
            "null" => Type::Null,
            "integer" => Type::Integer,
            "real" => Type::Float,
            _ => Type::Text,
        };
        common = common.common(kind).unwrap_or(Type::Text);
    }
    Ok(common)
}

impl Column {
    /// SQLite lets any column hold a value of any type.
    fn value(&self, stored: ValueRef) -> Parsed<Value> {
        let value = match stored {
            ValueRef::Null => return Ok(Value::Null),
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) if self.is_single && f64::from(number as f32) == number => {
                as_written(number as f32).into()
            }
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(bytes) => str::from_utf8(bytes)
                .map_err(|_| format!("{} is not UTF-8", self.field.name))?
                .into(),
            ValueRef::Blob(bytes) => hexadecimal(bytes),
        };

        match (self.field.kind, value) {
            (kind, value) if value.kind() == kind => Ok(value),
            (Type::Text, value) => Ok(value.to_string().into()),
            (Type::Float, Value::Integer(number)) => Ok((number as f64).into()),
            (Type::Boolean, Value::Integer(flag @ (0 | 1))) => Ok((flag == 1).into()),
            (_, Value::Text(text)) if text.is_empty() => Ok(Value::Null),
            (_, value) => Err(misfit(&self.field, &value.to_string())),
        }
    }
}

/// The WKB in a stored shape, or `None` if that is null or empty.
fn wkb_in(stored: ValueRef) -> Parsed<Option<Vec<u8>>> {
    const NOT_A_SHAPE: &str = "its shape is not stored as a GeoPackage's are";
    const IS_EMPTY: u8 = 0b1_0000;

    // The header is "GP", a version, flags, the system's number, and perhaps some bounds.
    let (flags, rest) = match stored {
        ValueRef::Null => return Ok(None),
        ValueRef::Blob([b'G', b'P', _, flags, _, _, _, _, rest @ ..]) => (*flags, rest),
        _ => return Err(NOT_A_SHAPE.into()),
    };
    if flags & IS_EMPTY != 0 {
        return Ok(None);
    }
    let bounds_bytes = [0, 32, 48, 48, 64].get(usize::from((flags >> 1) & 0b111));
    let wkb = bounds_bytes.and_then(|&length| rest.get(length..)).ok_or(NOT_A_SHAPE)?;

    // WKB starts with its byte order and its type, to which thousands add heights and measures.
    let kind = match *wkb {
        [0, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]),
        [1, a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        _ => return Err(NOT_A_SHAPE.into()),
    };
    if (kind & 0xffff) % 1000 > LAST_SIMPLE_TYPE {
        return Err(CURVED.into());
    }
    Ok(Some(wkb.to_vec()))
}

impl GeoPackage {
    fn contents(&self, row: &Row) -> Parsed<Contents> {
        let stored = |index: usize| row.get_ref(index).map_err(|error| error.to_string());
        let mut values = Vec::with_capacity(self.columns.len());
        for (index, column) in self.columns.iter().enumerate() {
            values.push(column.value(stored(index)?)?);
        }

        let wkb = if self.has_shapes { wkb_in(stored(self.columns.len())?)? } else { None };
        Ok(Contents { values, wkb })
    }
}

impl Source for GeoPackage {
    fn item(&self, name: &str) -> Option<String> {
        let (_, value) = self.items.iter().find(|(key, _)| key == name)?;
        Some(value.clone())
    }

    fn read(&self, limit: usize, on_feature: &mut OnFeature) -> Result<()> {
        let connection = connect(&self.file.path)?;
        let mut statement = connection.prepare(&self.select).map_err(damaged)?;
        let mut rows = statement.query([]).map_err(damaged)?;
        for number in (1..).take(limit) {
            let Some(row) = rows.next().map_err(damaged)? else { break };
            on_feature(Feature { number, contents: self.contents(row) })?;
        }
        Ok(())
    }
}
