//! Results as a GeoPackage of one layer, which is named after the file.
//!
//! SQLite builds the database in a temporary file, in one transaction, and that is then copied
//! out. [`features`] fills the layer's table and its spatial index, and [`catalogue`] describes it.

mod catalogue;
mod features;
mod systems;

use std::io::{self, Write};
use std::path::Path;

use landql_core::words::{UniqueNames, excerpt, list};
use landql_core::{Error, Result};
use rusqlite::{Connection, ErrorCode};

use super::layer::Layer;
use super::layer_of;
use crate::export::ExportData;

/// How the names start of the tables that are SQLite's own, or the format's.
const RESERVED_PREFIXES: [&str; 3] = ["sqlite_", "gpkg", "rtree_"];

/// A draft that fails is thrown away, so it needs no journal. The cache is 64 MiB.
const DRAFT_SETTINGS: &str =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536";

/// What the layer's table and its columns are called.
struct Names {
    table: String,
    id: String,
    geometry: String,
    properties: Vec<String>,
}

impl Names {
    fn new(table: String, layer: &Layer) -> Self {
        // The result's columns keep their names, and the format's own two make way.
        let mut names = UniqueNames::default();
        let fields = layer.schema.fields().iter();
        let properties =
            fields.map(|field| names.claim(&field.name().replace('\0', " "))).collect();
        Self { table, id: names.claim("fid"), geometry: names.claim("geom"), properties }
    }

    /// The table of the spatial index.
    fn index(&self) -> String {
        format!("rtree_{}_{}", self.table, self.geometry)
    }
}

pub(in crate::export) fn write(data: ExportData, out: &mut dyn Write) -> Result<()> {
    let table = layer_name(data.export.path);
    check_loses_nothing(data.export.path, &table)?;
    let layer = layer_of(data, systems::is_defined)?;
    let names = Names::new(table, &layer);

    let mut draft = tempfile::NamedTempFile::new()?;
    let mut database = Connection::open(draft.path()).map_err(io_error)?;
    database.execute_batch(DRAFT_SETTINGS).map_err(io_error)?;

    let transaction = database.transaction().map_err(io_error)?;
    catalogue::begin(&transaction, &names, &layer).map_err(io_error)?;
    let summary = features::insert(&transaction, &names, layer)?;
    catalogue::finish(&transaction, &names, &summary).map_err(io_error)?;
    transaction.commit().map_err(io_error)?;
    database.close().map_err(|(_, error)| io_error(error))?;

    io::copy(&mut draft, out)?;
    Ok(())
}

fn is_reserved(table: &str) -> bool {
    RESERVED_PREFIXES.iter().any(|prefix| table.to_lowercase().starts_with(prefix))
}

fn layer_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    if is_reserved(&stem) { format!("layer_{stem}") } else { stem.into() }
}

/// Fails if there is a GeoPackage at `path` that has other layers than this, or that is in use.
fn check_loses_nothing(path: &Path, layer: &str) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let real_path = path.canonicalize()?;
    let in_use = || {
        Error::invalid(format!("{} is open in another program", path.display()))
            .help("close it there, or choose another name")
    };

    let mut others = match tables_in(&real_path) {
        Ok(tables) => tables,
        Err(error) => match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Vec::new(),
            Some(ErrorCode::DatabaseBusy) => return Err(in_use()),
            _ => return Err(io_error(error)),
        },
    };
    others.retain(|table| !is_reserved(table) && !table.eq_ignore_ascii_case(layer));
    if !others.is_empty() {
        let others = excerpt(&list(&others, "and"), 100);
        let message = format!("{} has other layers, which would be lost: {others}", path.display());
        return Err(Error::invalid(message).help("choose another name, or remove the file first"));
    }

    // The last program to close a database removes its log, which would else be applied to ours.
    let mut log = real_path.into_os_string();
    log.push("-wal");
    if Path::new(&log).exists() { Err(in_use()) } else { Ok(()) }
}

fn tables_in(path: &Path) -> rusqlite::Result<Vec<String>> {
    let database = Connection::open(path)?;
    let query = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') ORDER BY name";
    database.prepare(query)?.query_map([], |row| row.get(0))?.collect()
}

/// A name as SQL writes it.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn io_error(error: rusqlite::Error) -> Error {
    io::Error::other(error).into()
}
