//! Fits an import's files and its table to each other, then reads the files as rows of that table.

use std::path::PathBuf;

use landql_core::{Context, Error, ErrorKind, Options, Result};
use landql_storage::{Appender, Chunk, Column};
use rayon::prelude::*;

use super::convert::Converter;
use super::encoding::StatedScaling;
use super::keys::Matching;
use super::kinds::Kinds;
use super::layout::Layout;
use super::nodata::NoData;
use super::options::skips_faults;
use super::source::Source;
use super::tally::Tally;
use super::{Destination, NO_EMBEDDING};

/// Rows that one thread converts at a time.
const SHARE: usize = 4096;

pub(super) struct Loader<'a> {
    files: Vec<(Box<dyn Source + 'a>, Converter)>,
    /// The table's columns that make the key, if rows are matched.
    pub key: Vec<Column>,
    has_whole_rows: bool,
    options: &'a Options,
    context: &'a Context,
}

/// Rows that are ready to be stored, and where they come from.
pub(super) struct Loaded {
    pub chunk: Chunk,
    pub file: usize,
    /// Each row's number in its file, and what that counts.
    pub numbers: Vec<u64>,
    pub unit: &'static str,
}

/// Names the file that an error is about, unless it is the database that failed.
fn about(source: &dyn Source) -> impl Fn(Error) -> Error + use<> {
    let name = source.input().map(|input| input.name.clone());
    move |error| match &name {
        Some(name) if error.kind() == ErrorKind::Data => error.in_file(name),
        _ => error,
    }
}

type File<'a> = (Box<dyn Source + 'a>, Layout);

impl<'a> Loader<'a> {
    /// Makes the table if need be, and gives it the files' columns.
    pub fn new<'d: 'a>(
        sources: Vec<Box<dyn Source + 'a>>,
        matching: Option<Matching>,
        to: &mut Destination<'d, '_>,
    ) -> Result<Self> {
        let Destination { table, options, context, .. } = *to;
        let skip_faults = skips_faults(options)?;
        let nodata = NoData::of(options)?;
        let mut files = Vec::new();
        for mut source in sources {
            let layout = Layout::new(&mut *source, matching, options, context);
            let layout = layout.map_err(about(&*source))?;
            files.push((source, layout));
        }
        let (dimension, has_whole_rows) = settle_dimension(&mut files, matching, to)?;
        if dimension == 0 && files.iter().any(|(source, _)| !source.is_empty()) {
            let why = "applies only to the axes of an embedding";
            super::raster::refuse(options, &StatedScaling::OPTIONS, why)?;
        }
        let before = to.transaction.table(table)?;
        let key = match matching {
            Some(matching) => matching.resolve(&files, before.info())?,
            None => Vec::new(),
        };

        let mut kinds = Kinds::default();
        for (source, layout) in &mut files {
            kinds.survey(&mut **source, layout, options, context).map_err(about(&**source))?;
        }
        let kinds = kinds.settle(&before, &key, matching.is_none(), context)?;
        let mut this = Self { files: Vec::new(), key: vec![], has_whole_rows, options, context };
        for (source, layout) in files {
            let mut columns = Vec::new();
            for (name, _) in &layout.columns {
                let kind = kinds[&name.to_lowercase()];
                columns.push(match name.eq_ignore_ascii_case("rowid") {
                    true => (Column::rowid().id, kind),
                    false => (to.transaction.column(table, name, kind)?, kind),
                });
            }
            let is_key = layout.columns.iter().map(|(name, _)| key.contains(&name.to_lowercase()));
            let converter = Converter {
                key: is_key.collect(),
                joining: matches!(matching, Some(Matching::Join(_))),
                notation: source.notation().unwrap_or_default(),
                is_exact: source.is_exact(),
                nodata,
                layout,
                columns,
                dimension,
                encoding: None,
                skip_faults,
            };
            this.files.push((source, converter));
        }
        let column = |name: &String| to.transaction.info(table)?.column(name).cloned();
        this.key = key.iter().map(|name| column(name).unwrap_or_else(Column::rowid)).collect();
        Ok(this)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Whether the rows come with any embedding that the table has, so that they can be added.
    pub fn has_whole_rows(&self) -> bool {
        self.has_whole_rows
    }

    pub fn is_synthetic(&self) -> bool {
        self.files.iter().any(|(source, _)| source.is_synthetic())
    }

    pub fn credits(&self) -> impl Iterator<Item = &str> {
        self.files.iter().flat_map(|(source, _)| source.credit()).flat_map(str::lines)
    }

    /// Each file's name.
    pub fn names(&self) -> Vec<PathBuf> {
        let name = |source: &dyn Source| source.input().map(|input| input.name.clone());
        self.files.iter().map(|(source, _)| name(&**source).unwrap_or_default()).collect()
    }

    /// Reads every file from its start.
    pub fn load(
        &mut self,
        task: &str,
        mut each: impl FnMut(Loaded) -> Result<()>,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        let scaling = StatedScaling::of(self.options)?;
        self.context.begin(task, self.files.iter().map(|(source, _)| source.steps()).sum());
        for (file, (source, converter)) in self.files.iter_mut().enumerate() {
            let name_file = about(&**source);
            let read = source.read(&|_| true, self.context, &mut |raw| {
                converter.settle_encoding(&raw, scaling, self.context)?;
                let starts = (0..raw.rows()).into_par_iter().step_by(SHARE);
                let shares = starts.map(|start| raw.slice(start, SHARE.min(raw.rows() - start)));
                for converted in shares.map(|share| converter.convert(&share)).collect::<Vec<_>>() {
                    let (chunk, numbers, mut counts) = converted?;
                    counts.first_fault = counts.first_fault.map(&name_file);
                    tally.add(counts);
                    each(Loaded { chunk, file, numbers, unit: raw.unit })?;
                }
                Ok(())
            });
            read.map_err(&name_file)?;
        }
        Ok(tally)
    }

    /// Tells the table what it should remember of the files, and returns those it has had before.
    pub fn record(&self, appender: &mut Appender) -> Result<Vec<PathBuf>> {
        if self.options.flag("index")? == Some(false) {
            appender.decline_index();
        }
        let mut repeated = Vec::new();
        for (source, converter) in &self.files {
            if let Some(input) = source.input().filter(|_| !source.is_empty())
                && appender.record_source(input.fingerprint(converter.layout.fixed_year())?)
            {
                repeated.push(input.name.clone());
            }
        }
        if self.is_synthetic() {
            appender.mark_synthetic();
        }
        Ok(repeated)
    }
}

/// Makes the table if need be. Returns the number of axes to read, and whether that is the table's.
fn settle_dimension(
    files: &mut Vec<File>,
    matching: Option<Matching>,
    to: &mut Destination,
) -> Result<(usize, bool)> {
    let joining = matches!(matching, Some(Matching::Join(_)));
    // A table made from a file of no rows may not know yet that it has an embedding.
    let info = to.transaction.info(to.table).filter(|_| !to.replace);
    let exists = info.is_some();
    let fixed = info.filter(|info| info.dimension > 0 || info.rows() > 0 || joining);
    let fixed = fixed.map(|info| info.dimension as usize);
    let first = |empty: bool| {
        let some = files.iter().filter(|(source, _)| source.is_empty() == empty);
        some.filter_map(|(_, layout)| layout.dimension()).find(|&axes| !empty || axes > 0)
    };
    let dimension = fixed.or(first(false)).or(first(true)).unwrap_or(0);
    if !exists || (fixed.is_none() && dimension > 0) {
        to.transaction.create_table(to.table, dimension)?;
    }
    files.retain(|(source, layout)| {
        !source.is_empty()
            || (!layout.names.is_empty() && layout.dimension().is_none_or(|axes| axes == dimension))
    });

    let bare = files.iter().all(|(_, layout)| layout.dimension() == Some(0));
    let whole = !joining && (matching.is_none() || dimension == 0 || !bare);
    for (source, layout) in files.iter_mut() {
        let checked = match layout.dimension() {
            Some(0) if !whole => Ok(()),
            None if source.is_empty() => Ok(()),
            _ if joining => layout.leave_out_embedding(dimension, to.table, to.context),
            _ => layout.check_dimension(dimension, to.table),
        };
        checked.map_err(about(&**source))?;
    }
    if dimension == 0 && !exists && files.iter().any(|(source, _)| !source.is_empty()) {
        to.context.note(format!(
            "{} {NO_EMBEDDING}; \
            if the file has one, name it with OPTIONS (embedding = 'prefix*')",
            to.table
        ));
    }
    Ok((if whole { dimension } else { 0 }, whole))
}
