//! `IMPORT`: works out what each file's columns are, then streams its rows into a table.

pub mod alphaearth;
mod axes;
mod cell;
mod cells;
mod columns;
mod convert;
mod coordinates;
mod delimited;
mod delta;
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
pub mod nodata;
mod options;
mod partition;
mod places;
mod portion;
mod printed;
pub mod quoting;
mod raster;
pub mod sentinel;
mod sidecars;
mod source;
mod systems;
mod tally;
mod totals;
mod typed;
mod upsert;
mod vectors;
mod yearly;

use arrow::array::RecordBatchReader;
use landql_core::{Context, Error, Options, Result};
use landql_storage::Transaction;

pub use self::input::{CREDIT_ENDING, Input};
pub use self::json::EXACT;
pub use self::keys::Matching;
use self::loader::Loader;
use self::nodata::Surveys;
pub use self::portion::Portion;
pub use self::raster::import_scene;
use self::source::Source;
use self::tally::Tally;
use self::typed::Stream;
pub use self::typed::{CREDIT, DERIVED, SYNTHETIC, WRITER};

pub const OPTIONS: [&str; 16] = [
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
pub const TYPED_OPTIONS: usize = 10;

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
pub struct Destination<'a, 't> {
    pub transaction: &'a mut Transaction<'t>,
    pub table: &'a str,
    pub replace: bool,
    pub options: &'a Options,
    pub context: &'a Context,
}

impl Destination<'_, '_> {
    /// Runs an import, and fails if it would replace a table's rows with none.
    pub fn fill(self, import: impl FnOnce(Self) -> Result<Imported>) -> Result<Imported> {
        let Self { table, replace, context, .. } = self;
        let had_rows = self.transaction.info(table).is_some_and(|info| info.rows() > 0);
        let counts = import(self)?;
        if replace && had_rows {
            counts.check_replaces(table, context)?;
        }
        Ok(counts)
    }
}

impl Imported {
    /// Fails unless there are rows to take the place of a table's.
    pub fn check_replaces(self, table: &str, context: &Context) -> Result<()> {
        if self.imported > 0 {
            return Ok(());
        }

        // A failed statement shows no notes, and they have the reasons.
        let mut reasons = context.notes();
        reasons.retain(|note| note.contains("skipped "));
        reasons.truncate(3);
        let why =
            if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) };
        let message = format!("there is no row to import{why}, so REPLACE would empty {table}");
        Err(Error::data(message).help(format!("{table} keeps its rows; DROP TABLE removes them")))
    }
}

pub fn import_files(
    pattern: &str,
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    import_inputs(&Input::all(pattern, to.context)?, matching, to)
}

/// Imports one of a statement's files into a new table. Unlike all of them, it may be empty. Any
/// sentinels are left in, as only all the files' surveys together can tell them.
pub fn import_alone(input: Input, mut to: Destination) -> Result<(Imported, Surveys)> {
    let inputs = [input];
    if inputs[0].is(&raster::ENDINGS) {
        return import_scene(&raster::RasterFile::all(&inputs)?, to);
    }

    refuse_raster_options(to.options)?;
    to.transaction.create_table(to.table, 0)?;
    let mut loader = Loader::new(open_tables(&inputs, &to)?, None, &mut to)?;
    let mut tally = append(&mut loader, &mut to)?;
    let surveys = std::mem::take(&mut tally.surveys);
    Ok((conclude(&loader, tally, &mut to)?, surveys))
}

fn import_inputs(
    inputs: &[Input],
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    if inputs.iter().all(|input| input.is(&raster::ENDINGS)) {
        return raster::import(inputs, matching, to);
    }
    refuse_raster_options(to.options)?;
    import_tables(inputs, matching, to)
}

fn refuse_raster_options(options: &Options) -> Result<()> {
    raster::refuse(options, &raster::OPTIONS, "applies only to a GeoTIFF")
}

fn import_tables(
    inputs: &[Input],
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    import(open_tables(inputs, &to)?, matching, to)
}

fn open_tables(inputs: &[Input], to: &Destination) -> Result<Vec<Box<dyn Source>>> {
    let mut sources = Vec::new();
    for input in inputs {
        let source = source::open(input, to.options, to.context);
        sources.extend(source.map_err(|error| error.in_file(&input.name))?);
    }
    if sources.is_empty() && (to.replace || to.transaction.info(to.table).is_none()) {
        return Err(Error::data("it is empty").in_file(&inputs[0].name));
    }
    Ok(sources)
}

pub fn import_batches<'a>(
    batches: impl RecordBatchReader + 'a,
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    let mut stream = Stream::new(batches)?;
    if let Some(Matching::Key(_)) = matching {
        // The keys are read first, and then the rows.
        stream.hold(to.context)?;
    }
    import(vec![Box::new(stream)], matching, to)
}

/// Says that the "older" or the "new" rows lack some columns, if there are any.
pub fn note_lacking(which: &str, mut names: Vec<&String>, context: &Context) {
    if !names.is_empty() {
        names.sort();
        let names = landql_core::words::excerpt(&landql_core::words::list(&names, "or"), 100);
        context.note(format!("the {which} rows have no {names}"));
    }
}

pub fn note_repeat(what: &dyn std::fmt::Display, table: &str, context: &Context) {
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
            let before = to.transaction.table(to.table)?;
            let first_rowid = to.transaction.next_rowid(to.table);
            let mut tally = append(&mut loader, &mut to)?;
            let sentinels = std::mem::take(&mut tally.surveys).judge_for(&before, to.context)?;
            sentinels.blank_stored(to.transaction, to.table, first_rowid, to.context)?;
            tally
        }
        Some(Matching::Key(_)) if loader.has_whole_rows() => upsert::upsert(&mut loader, &mut to)?,
        Some(matching) => join::join(&mut loader, matching, &mut to)?,
    };
    conclude(&loader, tally, &mut to)
}

fn append(loader: &mut Loader, to: &mut Destination) -> Result<Tally> {
    let mut appender = to.transaction.append(to.table)?;
    let task = format!("Importing into {}", to.table);
    let tally = loader.load(&task, |rows| Ok(appender.push(rows.chunk)?))?;
    for name in loader.record(&mut appender)? {
        note_repeat(&name.display(), to.table, to.context);
    }
    appender.finish()?;
    Ok(tally)
}

/// Gives the table the files' credits, and says what became of their rows.
fn conclude(loader: &Loader, tally: Tally, to: &mut Destination) -> Result<Imported> {
    let provenance = to.transaction.provenance_mut(to.table)?;
    loader.credits().for_each(|credit| provenance.add_credit(credit));
    Ok(tally.report(to.context))
}
