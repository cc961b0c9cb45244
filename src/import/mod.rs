//! `IMPORT`: works out what each file's columns are, then streams its rows into a table.

mod axes;
mod cell;
mod columns;
mod convert;
mod delimited;
mod dialect;
mod kinds;
mod layout;
mod partition;
mod source;
mod typed;
mod vectors;

use std::path::Path;

use arrow::array::RecordBatchReader;
use landql_storage::{Appender, Transaction, Watch};
use rayon::prelude::*;

use self::convert::Converter;
use self::delimited::Delimited;
use self::kinds::Kinds;
use self::layout::Layout;
use self::partition::Partitioned;
use self::source::Source;
pub(crate) use self::typed::SYNTHETIC;
use self::typed::{ParquetFile, Stream};
use crate::context::Context;
use crate::plan::Options;
use crate::words::{counted, grouped};
use crate::{Error, ErrorKind, Result, paths};

pub(crate) const OPTIONS: [&str; 9] =
    ["embedding", "lon", "lat", "year", "on_error", "delimiter", "decimal", "skip", "index"];

/// Rows that one thread converts at a time.
const SHARE: usize = 4096;

/// Rows read are rows imported plus rows skipped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Imported {
    /// Rows added to the table.
    pub imported: usize,
    /// Rows left out, for having no vector or under `on_error = 'skip'`.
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

pub(crate) fn import_files(pattern: &str, to: Destination) -> Result<Imported> {
    let is_table = |path: &Path| {
        source::has_ending(
            path,
            &[
                ".parquet",
                ".pq",
                ".gpq",
                ".geoparquet",
                ".csv",
                ".tsv",
                ".csv.gz",
                ".tsv.gz",
                ".csv.zip",
                ".tsv.zip",
            ],
        )
    };
    let open = |path: &Path| -> Result<Box<dyn Source>> {
        to.context.check()?;
        if source::has_ending(
            path,
            &[
                ".xlsx", ".xls", ".ods", ".tif", ".tiff", ".shp", ".gpkg", ".json", ".geojson",
                ".jsonl", ".npy", ".nc", ".feather",
            ],
        ) {
            return Err(Error::data("files of this kind cannot be imported")
                .help("save the table as CSV or Parquet"));
        }
        let file: Box<dyn Source> = match ParquetFile::recognises(path)? {
            true => Box::new(ParquetFile::open(path)?),
            false => Box::new(Delimited::open(path, to.options, to.context)?),
        };
        Ok(Partitioned::wrap(file))
    };
    let files = paths::files(pattern, is_table)?;
    let sources = files
        .iter()
        .map(|path| open(path).map_err(|error| error.in_file(path)))
        .collect::<Result<_>>()?;
    import(sources, to)
}

pub(crate) fn import_batches<'a>(
    batches: impl RecordBatchReader + 'a,
    to: Destination,
) -> Result<Imported> {
    import(vec![Box::new(Stream::new(batches)?)], to)
}

/// Names the file that an error is about, unless it is the database that failed.
fn about(source: &dyn Source) -> impl Fn(Error) -> Error + use<> {
    let path = source.path().map(Path::to_owned);
    move |error| match &path {
        Some(path) if error.kind() == ErrorKind::Data => error.in_file(path),
        _ => error,
    }
}

fn import(mut sources: Vec<Box<dyn Source + '_>>, to: Destination) -> Result<Imported> {
    let Destination { transaction, table, replace, options, context } = to;
    let skip_faults = options.choice("on_error", &["stop", "skip"])? == Some("skip");
    let layouts = sources
        .iter_mut()
        .map(|source| Layout::new(&mut **source, options, context).map_err(about(&**source)));
    let layouts = layouts.collect::<Result<Vec<_>>>()?;

    let existing = transaction.info(table).filter(|_| !replace).map(|info| info.dimension as usize);
    let dimension = existing.or_else(|| layouts.iter().find_map(Layout::dimension)).unwrap_or(0);
    for (source, layout) in sources.iter().zip(&layouts) {
        layout.check_dimension(dimension, table).map_err(about(&**source))?;
    }
    if existing.is_none() {
        transaction.create_table(table, dimension)?;
    }
    if dimension == 0 {
        context.note(format!(
            "{table} has no embedding, so it serves for SELECT and joins only; \
            if the file has one, name it with OPTIONS (embedding = 'prefix*')"
        ));
    }

    let mut kinds = Kinds::default();
    for (source, layout) in sources.iter_mut().zip(&layouts) {
        kinds.survey(&mut **source, layout, options, context).map_err(about(&**source))?;
    }
    let kinds = kinds.settle(&transaction.table(table)?, context)?;
    let mut appender = transaction.append(table)?;
    if options.flag("index")? == Some(false) {
        appender.decline_index();
    }
    let mut tally = Tally::default();
    context.begin(
        &format!("Importing into {table}"),
        sources.iter().map(|source| source.steps()).sum(),
    );
    for (source, layout) in sources.iter_mut().zip(&layouts) {
        let converter = Converter::new(
            layout,
            &kinds,
            dimension,
            source.notation(),
            skip_faults,
            &mut appender,
        );
        tally.load(&mut **source, &converter, &mut appender, context).map_err(about(&**source))?;
        if let Some(path) = source.path()
            && appender.record_source(source::fingerprint(path, layout.fixed_year())?)
        {
            context.note(format!(
                "{} was imported into {table} before, so its rows are there \
                twice; IMPORT ... REPLACE starts over",
                path.display()
            ));
        }
        if source.is_synthetic() {
            appender.mark_synthetic();
        }
    }
    appender.finish()?;
    Ok(tally.report(context))
}

#[derive(Default)]
struct Tally {
    imported: usize,
    without_vector: usize,
    faulty: usize,
    first_fault: Option<Error>,
    decoded: usize,
    too_long: usize,
}

impl Tally {
    fn load(
        &mut self,
        source: &mut dyn Source,
        converter: &Converter,
        appender: &mut Appender,
        context: &Context,
    ) -> Result<()> {
        let name_file = about(source);
        source.read(&|_| true, context, &mut |raw| {
            let shares = Vec::from_iter(
                (0..raw.rows())
                    .step_by(SHARE)
                    .map(|start| raw.slice(start, SHARE.min(raw.rows() - start))),
            );
            for converted in
                shares.par_iter().map(|share| converter.convert(share)).collect::<Vec<_>>()
            {
                let converted = converted?;
                self.imported += converted.chunk.rows;
                self.without_vector += converted.without_vector;
                self.faulty += converted.faulty;
                self.decoded += converted.decoded;
                self.too_long += converted.too_long;
                self.first_fault =
                    self.first_fault.take().or(converted.first_fault.map(&name_file));
                appender.push(converted.chunk)?;
            }
            Ok(())
        })
    }

    fn report(self, context: &Context) -> Imported {
        if self.without_vector > 0 {
            context.note(format!("skipped {} with no vector", counted(self.without_vector, "row")));
        }
        if let Some(first) = self.first_fault {
            context.note(format!(
                "skipped {}; the first was {}",
                counted(self.faulty, "faulty row"),
                first.message()
            ));
        }
        if self.decoded > 0 {
            context.note(format!(
                "decoded {} from AlphaEarth's 8-bit codes",
                counted(self.decoded, "vector")
            ));
        }
        if self.too_long > 0 {
            context.note(format!(
                "AlphaEarth's vectors have a length of at most 1, but {} of \
                these are far longer; check how they were scaled",
                grouped(self.too_long)
            ));
        }
        Imported { imported: self.imported, skipped: self.without_vector + self.faulty }
    }
}
