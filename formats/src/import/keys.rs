//! The keys of an import's rows, by which a table's rows are matched to them.

use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Float64Type;
use arrow::row::{RowConverter, SortField};
use landql_core::Name;
use landql_core::words::excerpt;
use landql_core::{Context, Error, Result, Value};
use landql_storage::{Block, Chunk, Column, Rows, Table, TableInfo, cast_as_written};
use rayon::prelude::*;

use super::layout::Layout;
use super::loader::{Loaded, Loader};
use super::source::Source;

/// How an import's rows are matched to a table's, and on which columns.
#[derive(Clone, Copy)]
pub enum Matching<'a> {
    Key(&'a [Name]),
    Join(&'a [Name]),
}

impl<'a> Matching<'a> {
    fn names(self) -> &'a [Name] {
        let (Self::Key(names) | Self::Join(names)) = self;
        names
    }

    pub(super) fn is_by(self, column: &str) -> bool {
        self.names().iter().any(|name| name.is(column))
    }

    /// The key's columns by their names in the table, in lower case. Every file must have them.
    pub(super) fn resolve(
        self,
        files: &[(Box<dyn Source + '_>, Layout)],
        table: &TableInfo,
    ) -> Result<Vec<String>> {
        let mut key = Vec::new();
        for name in self.names() {
            let stored = files.iter().find_map(|(_, layout)| layout.stored_name(&name.text));
            let stored = stored.unwrap_or(&name.text).to_lowercase();
            let missing = |owner: &dyn std::fmt::Display, known: Vec<&str>| {
                let message = format!("{owner} has no column {} for the key", name.text);
                Error::unknown(message, &name.text, known).at(name.span)
            };
            let may_be_new = matches!(self, Self::Key(_)) && table.rows() == 0;
            if table.column(&stored).is_none() && stored != "rowid" && !may_be_new {
                let known = table.columns.iter().map(|column| &column.name[..]);
                return Err(missing(&table.name, known.collect()));
            }
            for (source, layout) in files {
                let known = Vec::from_iter(layout.columns.iter().map(|column| &column.0[..]));
                if !known.iter().any(|column| column.to_lowercase() == stored) {
                    let file = source.input().map(|input| input.name.clone()).unwrap_or_default();
                    let error = missing(&file.display(), known);
                    return Err(match &stored[..] {
                        "year" => error.help("give its year with OPTIONS (year = 2020)"),
                        _ => error,
                    });
                }
            }
            key.push(stored);
        }
        Ok(key)
    }
}

/// Numbers an import's rows from 0, and finds one by its key. No two may have the same.
pub(super) struct Keys {
    columns: Vec<Column>,
    converter: RowConverter,
    rows: AHashMap<Box<[u8]>, usize>,
    /// Each row's file, and its number there.
    origins: Vec<(usize, u64)>,
    /// Each file's name, and what its numbers count.
    files: Vec<(PathBuf, &'static str)>,
}

impl Keys {
    pub fn new(loader: &Loader) -> Result<Self> {
        let fields = loader.key.iter().map(|column| SortField::new(column.kind.data_type()));
        Ok(Self {
            columns: loader.key.clone(),
            converter: RowConverter::new(fields.collect())?,
            rows: AHashMap::new(),
            origins: Vec::new(),
            files: loader.names().into_iter().map(|name| (name, "row")).collect(),
        })
    }

    pub fn count(&self) -> usize {
        self.origins.len()
    }

    pub fn has(&self, column: u32) -> bool {
        self.columns.iter().any(|key| key.id == column)
    }

    /// The key's columns, of the types that the table gives them.
    fn of_chunk(&self, chunk: &Chunk) -> Result<Vec<ArrayRef>> {
        let values = |column: &Column| {
            let values = chunk.column(column.id).expect("every file has the key");
            Ok(cast_as_written(values, &column.kind.data_type())?)
        };
        self.columns.iter().map(values).collect()
    }

    fn encode(&self, columns: &[ArrayRef]) -> Result<arrow::row::Rows> {
        // Minus zero equals zero, though its bits differ.
        let plain = |values: &ArrayRef| match values.as_primitive_opt::<Float64Type>() {
            Some(floats) => Arc::new(floats.unary::<_, Float64Type>(|value| value + 0.0)),
            None => values.clone(),
        };
        Ok(self.converter.convert_columns(&Vec::from_iter(columns.iter().map(plain)))?)
    }

    /// Adds rows. One with a null in its key matches nothing.
    pub fn add(&mut self, rows: &Loaded) -> Result<()> {
        let columns = self.of_chunk(&rows.chunk)?;
        let nulls = columns.iter().fold(None, |all, values| {
            NullBuffer::union(all.as_ref(), values.logical_nulls().as_ref())
        });
        self.files[rows.file].1 = rows.unit;
        for (row, key) in self.encode(&columns)?.iter().enumerate() {
            self.origins.push((rows.file, rows.numbers[row]));
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                continue;
            }
            let first = match self.rows.entry(key.data().into()) {
                Entry::Occupied(first) => *first.get(),
                Entry::Vacant(free) => {
                    free.insert(self.origins.len() - 1);
                    continue;
                }
            };
            let error = Error::data(format!(
                "{} {}: the duplicate key {} is also at {}",
                rows.unit,
                rows.numbers[row],
                self.spelled(&columns, row),
                self.origin(first)
            ));
            return Err(error.help("nothing was imported; add a column to the key, such as year"));
        }
        Ok(())
    }

    fn find(&self, columns: &[ArrayRef]) -> Result<Vec<Option<usize>>> {
        Ok(self.encode(columns)?.iter().map(|key| self.rows.get(key.data()).copied()).collect())
    }

    /// For each of a chunk's rows, the one that has its key.
    pub fn find_chunk(&self, chunk: &Chunk) -> Result<Vec<Option<usize>>> {
        self.find(&self.of_chunk(chunk)?)
    }

    fn read(&self, table: &Table, rows: &Rows) -> Result<Vec<ArrayRef>> {
        self.columns.iter().map(|column| Ok(table.read(column, rows)?)).collect()
    }

    /// For each of a table's rows in these blocks, the one that has its key.
    pub fn find_blocks(
        &self,
        table: &Table,
        blocks: &[Block],
        context: &Context,
    ) -> Result<Vec<Option<usize>>> {
        let find = |blocks: &[Block]| {
            context.advance(blocks.len() as u64)?;
            self.find(&self.read(table, &Rows::of(blocks))?)
        };
        Ok(blocks.par_chunks(32).map(find).collect::<Result<Vec<_>>>()?.concat())
    }

    /// For each row, the position of the table's row with its key. There may be only one.
    pub fn positions(&self, table: &Table, context: &Context) -> Result<Vec<Option<usize>>> {
        let mut positions = vec![None; self.count()];
        let blocks = table.all().blocks();
        context.begin("Matching keys", blocks.len() as u64);
        for blocks in blocks.chunks(1024) {
            let rows = Rows::of(blocks);
            let found = self.find_blocks(table, blocks, context)?;
            for (position, row) in rows.positions().zip(found) {
                if let Some(row) = row.filter(|&row| positions[row].replace(position).is_some()) {
                    let key = self.spelled(&self.read(table, &Rows::at([position]))?, 0);
                    let at = self.origin(row);
                    let table = &table.info().name;
                    let error = format!("{at}: {table} has duplicate rows with the key {key}");
                    return Err(Error::data(error).help(
                        "add a column to the key, such as year, or use JOIN ON to fill them all",
                    ));
                }
            }
        }
        Ok(positions)
    }

    /// Such as `plots.csv, line 7`.
    pub fn origin(&self, row: usize) -> String {
        let (file, number) = self.origins[row];
        format!("{}, {} {number}", self.files[file].0.display(), self.files[file].1)
    }

    /// Such as `plot_id = 'A7', year = 2020`.
    fn spelled(&self, columns: &[ArrayRef], row: usize) -> String {
        let part = |(column, values): (&Column, &ArrayRef)| {
            format!("{} = {}", column.name, excerpt(&Value::of(values, row).literal(), 40))
        };
        Vec::from_iter(self.columns.iter().zip(columns).map(part)).join(", ")
    }

    pub fn spelled_in(&self, chunk: &Chunk, row: usize) -> Result<String> {
        Ok(self.spelled(&self.of_chunk(chunk)?, row))
    }
}
