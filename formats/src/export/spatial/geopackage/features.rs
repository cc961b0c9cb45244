//! Fills a GeoPackage's layer, and its spatial index.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Float32Type;
use geo::{BoundingRect, Geometry, Rect};
use landql_core::{Result, Value};
use rusqlite::types::Null;
use rusqlite::{Connection, Statement, params};
use wkb::writer::{WriteOptions, write_geometry};

use super::{Names, io_error, quoted};
use crate::export::spatial::layer::{Features, Layer};

/// The type of a column that may hold any shape.
pub(super) const ANY_GEOMETRY: &str = "GEOMETRY";

// The flags in the header of a geometry.
const LITTLE_ENDIAN: u8 = 1;
const HAS_ENVELOPE: u8 = 1 << 1;
const IS_EMPTY: u8 = 1 << 4;

/// What a layer's geometries have in common.
pub(super) struct Summary {
    pub geometry_type: Option<&'static str>,
    pub extent: Option<Rect>,
}

struct Inserter<'a> {
    into_table: Statement<'a>,
    into_index: Statement<'a>,
    epsg_code: u16,
    last_id: i64,
    summary: Summary,
}

pub(super) fn insert(database: &Connection, names: &Names, layer: Layer) -> Result<Summary> {
    let prepare = |table: &str, columns: usize| {
        let values = vec!["?"; columns].join(", ");
        let text = format!("INSERT INTO {} VALUES ({values})", quoted(table));
        database.prepare(&text).map_err(io_error)
    };
    let mut inserter = Inserter {
        into_table: prepare(&names.table, 2 + names.properties.len())?,
        into_index: prepare(&names.index(), 5)?,
        epsg_code: layer.epsg_code,
        last_id: 0,
        summary: Summary { geometry_type: layer.geometry_type, extent: None },
    };

    for features in layer.batches {
        let Features { properties, geometries } = features?;
        for (row, geometry) in geometries.into_iter().enumerate() {
            inserter.add(geometry, properties.columns(), row)?;
        }
    }
    Ok(inserter.summary)
}

impl Inserter<'_> {
    fn add(&mut self, geometry: Option<Geometry>, columns: &[ArrayRef], row: usize) -> Result<()> {
        self.last_id += 1;
        let mut blob = None;
        if let Some(geometry) = geometry {
            let bounds = geometry.bounding_rect();
            self.summary.add(&geometry, bounds);
            blob = Some(encode(&geometry, bounds, self.epsg_code)?);
            if let Some([west, east, south, north]) = bounds.map(envelope) {
                let entry = params![self.last_id, west, east, south, north];
                self.into_index.execute(entry).map_err(io_error)?;
            }
        }

        self.insert_row(blob, columns, row).map_err(io_error)
    }

    fn insert_row(
        &mut self,
        geometry: Option<Vec<u8>>,
        columns: &[ArrayRef],
        row: usize,
    ) -> rusqlite::Result<()> {
        self.into_table.raw_bind_parameter(1, self.last_id)?;
        self.into_table.raw_bind_parameter(2, geometry)?;
        for (index, column) in (3..).zip(columns) {
            bind_cell(&mut self.into_table, index, column, row)?;
        }
        self.into_table.raw_execute().map(drop)
    }
}

impl Summary {
    fn add(&mut self, geometry: &Geometry, bounds: Option<Rect>) {
        let name = type_name(geometry);
        let is_shared = self.geometry_type.is_none_or(|so_far| so_far == name);
        self.geometry_type = Some(if is_shared { name } else { ANY_GEOMETRY });

        let Some(bounds) = bounds else { return };
        let so_far = self.extent.unwrap_or(bounds);
        self.extent = Some(Rect::new(
            (so_far.min().x.min(bounds.min().x), so_far.min().y.min(bounds.min().y)),
            (so_far.max().x.max(bounds.max().x), so_far.max().y.max(bounds.max().y)),
        ));
    }
}

fn type_name(geometry: &Geometry) -> &'static str {
    match geometry {
        Geometry::Point(_) => "POINT",
        Geometry::Line(_) | Geometry::LineString(_) => "LINESTRING",
        Geometry::Polygon(_) | Geometry::Rect(_) | Geometry::Triangle(_) => "POLYGON",
        Geometry::MultiPoint(_) => "MULTIPOINT",
        Geometry::MultiLineString(_) => "MULTILINESTRING",
        Geometry::MultiPolygon(_) => "MULTIPOLYGON",
        Geometry::GeometryCollection(_) => "GEOMETRYCOLLECTION",
    }
}

/// West, east, south and north.
fn envelope(bounds: Rect) -> [f64; 4] {
    [bounds.min().x, bounds.max().x, bounds.min().y, bounds.max().y]
}

/// The format's own header, and then WKB. A geometry without `bounds` is empty.
fn encode(geometry: &Geometry, bounds: Option<Rect>, epsg_code: u16) -> Result<Vec<u8>> {
    // A point is its own envelope.
    let envelope = bounds.filter(|_| !matches!(geometry, Geometry::Point(_))).map(envelope);
    let flags = match (bounds, envelope) {
        (None, _) => LITTLE_ENDIAN | IS_EMPTY,
        (_, None) => LITTLE_ENDIAN,
        _ => LITTLE_ENDIAN | HAS_ENVELOPE,
    };

    let mut bytes = vec![b'G', b'P', 0, flags];
    bytes.extend(i32::from(epsg_code).to_le_bytes());
    bytes.extend(envelope.into_iter().flatten().flat_map(f64::to_le_bytes));
    write_geometry(&mut bytes, geometry, &WriteOptions::default())
        .map_err(std::io::Error::other)?;
    Ok(bytes)
}

/// Gives one of a statement's parameters, counted from 1, the value in a row of a column.
fn bind_cell(
    statement: &mut Statement,
    index: usize,
    column: &ArrayRef,
    row: usize,
) -> rusqlite::Result<()> {
    if let Some(axis) = column.as_primitive_opt::<Float32Type>() {
        return statement.raw_bind_parameter(index, axis.is_valid(row).then(|| axis.value(row)));
    }
    match Value::of(column, row) {
        Value::Null | Value::List(_) => statement.raw_bind_parameter(index, Null),
        Value::Boolean(flag) => statement.raw_bind_parameter(index, flag),
        Value::Integer(number) => statement.raw_bind_parameter(index, number),
        Value::Float(number) => statement.raw_bind_parameter(index, number),
        Value::Text(text) => statement.raw_bind_parameter(index, text),
        vector @ Value::Vector(_) => statement.raw_bind_parameter(index, vector.to_string()),
    }
}
