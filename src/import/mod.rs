//! `IMPORT`: works out what each file's columns are, then streams its rows into a table.

pub(crate) mod alphaearth;
mod axes;
mod cell;
mod cells;
mod codes;
mod columns;
mod convert;
mod delimited;
mod dialect;
mod encoding;
mod geometry;
mod input;
mod join;
mod json;
mod keys;
mod kinds;
mod layout;
mod loader;
mod named_year;
mod options;
mod partition;
mod portion;
pub(crate) mod quoting;
mod raster;
pub(crate) mod sentinel;
mod source;
mod tally;
mod typed;
mod upsert;
mod vectors;

use arrow::array::RecordBatchReader;
use landql_storage::Transaction;

pub(crate) use self::codes::decoded_query;
pub(crate) use self::input::{CREDIT_ENDING, Input};
pub(crate) use self::keys::Matching;
use self::loader::Loader;
pub(crate) use self::portion::Portion;
pub(crate) use self::raster::import_scene;
use self::source::Source;
use self::typed::Stream;
pub(crate) use self::typed::{CREDIT, DERIVED, SYNTHETIC};
use crate::context::Context;
use crate::plan::Options;
use crate::{Error, Result};

pub(crate) const OPTIONS: [&str; 16] = [
    "embedding",
    "scale",
    "offset",
    "lon",
    "lat",
    "crs",
    "year",
    "on_error",
    "index",
    "nodata",
    "delimiter",
    "decimal",
    "skip",
    "resolution",
    "column",
    "band",
];

/// How many of the first options apply to Arrow batches.
pub(crate) const TYPED_OPTIONS: usize = 10;

/// The part of a note by which it is known.
const NO_EMBEDDING: &str = "has no embedding, so it serves for SELECT and joins only";

/// Rows read are rows imported plus rows skipped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Imported {
    /// Rows added to the table.
    pub imported: usize,
    /// Rows left out, for having no vector or no data, or under `on_error = 'skip'`.
    pub skipped: usize,
}

/// Where rows go.
pub(crate) struct Destination<'a, 't> {
    pub transaction: &'a mut Transaction<'t>,
    pub table: &'a str,
    pub replace: bool,
    pub options: &'a Options,
    pub context: &'a Context,
}

pub(crate) fn import_files(
    pattern: &str,
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    import_inputs(&Input::all(pattern, to.context)?, matching, to)
}

/// Imports one of a statement's files into a new table. Unlike all of them, it may be empty.
pub(crate) fn import_alone(input: Input, to: Destination) -> Result<Imported> {
    if !input.is(&raster::ENDINGS) {
        to.transaction.create_table(to.table, 0)?;
    }
    import_inputs(&[input], None, to)
}

fn import_inputs(
    inputs: &[Input],
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    if inputs.iter().all(|input| input.is(&raster::ENDINGS)) {
        return raster::import(inputs, matching, to);
    }
    raster::refuse(to.options, &raster::OPTIONS, "applies only to a GeoTIFF")?;
    import_tables(inputs, matching, to)
}

fn import_tables(
    inputs: &[Input],
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    let mut sources = Vec::new();
    for input in inputs {
        let source = source::open(input, to.options, to.context);
        sources.extend(source.map_err(|error| error.in_file(&input.name))?);
    }
    if sources.is_empty() && (to.replace || to.transaction.info(to.table).is_none()) {
        return Err(Error::data("it is empty").in_file(&inputs[0].name));
    }
    import(sources, matching, to)
}

pub(crate) fn import_batches<'a>(
    batches: impl RecordBatchReader + 'a,
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    import(vec![Box::new(Stream::new(batches)?)], matching, to)
}

/// Says that the "older" or the "new" rows lack some columns, if there are any.
pub(crate) fn note_lacking(which: &str, mut names: Vec<&String>, context: &Context) {
    if !names.is_empty() {
        names.sort();
        let names = crate::words::excerpt(&crate::error::list(&names, "or"), 100);
        context.note(format!("the {which} rows have no {names}"));
    }
}

pub(crate) fn note_repeat(what: &dyn std::fmt::Display, table: &str, context: &Context) {
    context.note(format!(
        "{what} was imported into {table} before, so its rows are there twice; \
        IMPORT ... REPLACE starts over"
    ));
}

fn import(
    sources: Vec<Box<dyn Source + '_>>,
    matching: Option<Matching>,
    mut to: Destination,
) -> Result<Imported> {
    let mut loader = Loader::new(sources, matching, &mut to)?;
    let tally = match matching {
        _ if loader.is_empty() => return Ok(Imported::default()),
        None => {
            let mut appender = to.transaction.append(to.table)?;
            let task = format!("Importing into {}", to.table);
            let tally = loader.load(&task, |rows| Ok(appender.push(rows.chunk)?))?;
            for name in loader.record(&mut appender)? {
                note_repeat(&name.display(), to.table, to.context);
            }
            appender.finish()?;
            tally
        }
        Some(Matching::Key(_)) if loader.has_whole_rows() => upsert::upsert(&mut loader, &mut to)?,
        Some(matching) => join::join(&mut loader, matching, &mut to)?,
    };
    let provenance = to.transaction.provenance_mut(to.table)?;
    loader.credits().for_each(|credit| provenance.add_credit(credit));
    Ok(tally.report(to.context))
}
