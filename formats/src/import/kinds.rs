//! Settles each column's type from all the files of an import and from the table, before any row
//! is stored, so that a late decimal or a late letter changes nothing that came before it.

use std::collections::BTreeMap;

use ahash::AHashMap;
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use landql_core::value::MOST_COLUMNS;
use landql_core::value::Type;
use landql_core::words::excerpt;
use landql_core::{Context, Error, Options, Result};
use landql_storage::{ColumnType, Table};
use rayon::prelude::*;

use super::cell::{Cell, Notation, is_ambiguous};
use super::dialect::undecided;
use super::layout::{Layout, Origin, too_many_columns};
use super::source::{Raw, Source};

/// How a column of some Arrow type is stored. Dates, and all that has no type here, become text.
pub(super) fn native_kind(kind: &DataType) -> Type {
    match kind {
        DataType::Null => Type::Null,
        DataType::Boolean => Type::Boolean,
        DataType::Dictionary(_, values) => native_kind(values),
        DataType::Decimal32(_, 0)
        | DataType::Decimal64(_, 0)
        | DataType::Decimal128(_, 0)
        | DataType::Decimal256(_, 0) => Type::Integer,
        kind if kind.is_integer() => Type::Integer,
        kind if kind.is_numeric() => Type::Float,
        _ => Type::Text,
    }
}

/// How a column with these first rows is stored. Whole numbers too large for an integer are ids.
pub(super) fn kind_of(head: &ArrayRef) -> Type {
    let whole = head.data_type().is_integer()
        || matches!(head.data_type(), DataType::Decimal128(_, 0) | DataType::Decimal256(_, 0));
    match whole.then(|| arrow::compute::cast(head, &DataType::Int64)) {
        Some(Ok(fitted)) if fitted.null_count() == head.null_count() => Type::Integer,
        Some(_) => Type::Text,
        None => native_kind(head.data_type()),
    }
}

/// What the cells of one column have been.
#[derive(Default)]
struct Evidence {
    kind: Option<Type>,
    /// The same for the cells that are marked as text, were they not. A column with nothing else
    /// is text; in one with bare numbers, they are numbers too.
    marked: Option<Type>,
    numbers: usize,
    words: usize,
    /// The first cell that is no number, and the first that could be two numbers, with their lines.
    first_word: Option<(u64, String)>,
    first_ambiguous: Option<(u64, String)>,
    has_decimal_comma: bool,
    /// Whether the column is named as an id, in which `1E5` is no number.
    identifier: bool,
}

fn allowing(known: Option<Type>, kind: Type) -> Option<Type> {
    Some(known.map_or(kind, |known| known.common(kind).unwrap_or(Type::Text)))
}

impl Evidence {
    /// The type that holds every cell, marked or not.
    fn lenient(&self) -> Option<Type> {
        self.marked.map_or(self.kind, |marked| allowing(self.kind, marked))
    }

    fn found(&self) -> ColumnType {
        match (self.kind, self.marked) {
            (None | Some(Type::Null), Some(_)) => ColumnType::Text,
            _ => self.lenient().and_then(ColumnType::of).unwrap_or(ColumnType::Float),
        }
    }

    /// Sees a column's cells, in the rows that count.
    fn see_column(&mut self, raw: &Raw, column: usize, counts: &[bool], notation: Notation) {
        let mut literals = raw.literals.get(column).into_iter().flatten().peekable();
        for (row, text) in raw.columns[column].as_string::<i32>().iter().enumerate() {
            let marked = literals.next_if_eq(&&row).is_some();
            if let Some(text) = text.filter(|_| counts[row]) {
                self.see(text, marked, raw.numbers[row], notation);
            }
        }
    }

    fn see(&mut self, text: &str, marked: bool, line: u64, notation: Notation) {
        let cell = notation.read(text);
        self.numbers += usize::from(cell.number().is_some() && !marked);
        if notation == Notation::Comma && cell.number().is_some() {
            self.has_decimal_comma |= text.contains(',') || text.matches('.').count() > 1;
            if self.first_ambiguous.is_none() && text.contains('.') && is_ambiguous(text) {
                self.first_ambiguous = Some((line, text.into()));
            }
        }
        if cell == Cell::Text {
            self.words += 1;
            self.first_word.get_or_insert_with(|| (line, text.into()));
        }
        let kind = match cell {
            Cell::Missing => Type::Null,
            Cell::Boolean(_) => Type::Boolean,
            Cell::Integer(_) => Type::Integer,
            Cell::Float(_) if self.identifier && !text.contains(['.', ',', '+']) => Type::Text,
            Cell::Float(_) => Type::Float,
            Cell::Code(_) | Cell::Text => Type::Text,
        };
        let known = if marked { &mut self.marked } else { &mut self.kind };
        *known = allowing(*known, kind);
    }
}

/// Reads a file of text for evidence. Each of `columns` has its name, and its columns in the file.
fn read_cells(
    source: &mut dyn Source,
    layout: &Layout,
    notation: Notation,
    columns: &mut [(&String, Vec<usize>, Evidence)],
    context: &Context,
) -> Result<()> {
    if columns.iter().all(|(_, in_file, _)| in_file.is_empty()) {
        return Ok(());
    }
    // Rows without a vector are skipped, so a row of totals or units has no say in the types.
    let first_axes = layout.embedding.firsts();
    let mut wanted = vec![false; layout.names.len()];
    for &column in columns.iter().flat_map(|(_, in_file, _)| in_file).chain(&first_axes) {
        wanted[column] = true;
    }
    context.begin("Reading the columns' types", source.steps());
    source.read(&|column| wanted[column], context, &mut |raw: Raw| {
        let is_kept = |row: usize| {
            first_axes.is_empty() || first_axes.iter().any(|&axis| raw.columns[axis].is_valid(row))
        };
        let mut counts = Vec::from_iter((0..raw.rows()).map(is_kept));
        raw.faults.iter().for_each(|fault| counts[fault.0] = false);
        columns.par_iter_mut().for_each(|(_, in_file, evidence)| {
            for &column in in_file.iter() {
                evidence.see_column(&raw, column, &counts, notation);
            }
        });
        Ok(())
    })
}

/// The columns seen so far, by their names in lower case.
#[derive(Default)]
pub(super) struct Kinds(BTreeMap<String, Evidence>);

/// Each column's type, by its name in lower case.
pub(super) type Settled = AHashMap<String, ColumnType>;

impl Kinds {
    pub fn survey(
        &mut self,
        source: &mut dyn Source,
        layout: &Layout,
        options: &Options,
        context: &Context,
    ) -> Result<()> {
        let mut columns = Vec::new();
        for (name, origin) in &layout.columns {
            let mut evidence = self.0.remove(&name.to_lowercase()).unwrap_or_default();
            let kind = match *origin {
                Origin::Column(_, kind) | Origin::Yearly(_, kind) => kind,
                Origin::Year => Type::Integer,
                Origin::Lon | Origin::Lat => Type::Float,
            };
            evidence.kind = allowing(evidence.kind, kind);
            evidence.identifier = landql_core::variables::is_identifier(name);
            columns.push((name, layout.variable_columns(*origin), evidence));
        }
        if let Some(notation) = source.notation() {
            read_cells(source, layout, notation, &mut columns, context)?;
        }
        let decided = options.choice("decimal", &[".", ","])?.is_some();
        for (name, _, mut evidence) in columns {
            if let Some((line, text)) = evidence.first_ambiguous.take()
                && !decided
                && !evidence.has_decimal_comma
                && evidence.found() != ColumnType::Text
            {
                return Err(undecided(&text).in_cell(format_args!("line {line}"), name));
            }
            if let Some((line, text)) = evidence.first_word.take()
                && evidence.numbers >= 2 * evidence.words
                && !evidence.identifier
            {
                context.note(format!(
                    "{name} is mostly numbers, but is read as text because line {line} has '{}'",
                    excerpt(&text, 30)
                ));
            }
            self.0.insert(name.to_lowercase(), evidence);
        }
        Ok(())
    }

    /// A column that the table already fills keeps its type, except that integers may widen to
    /// floats if they are not part of the `key`.
    pub fn settle(
        self,
        table: &Table,
        key: &[String],
        appending: bool,
        context: &Context,
    ) -> Result<Settled> {
        let columns = table.info().columns.iter();
        let stored =
            AHashMap::from_iter(columns.map(|column| (column.name.to_lowercase(), column)));
        let added = Vec::from_iter(self.0.keys().filter(|name| !stored.contains_key(*name)));
        let lacking = Vec::from_iter(stored.keys().filter(|name| !self.0.contains_key(*name)));
        if stored.len() + added.len() > MOST_COLUMNS {
            return Err(too_many_columns());
        }
        if appending && table.info().rows() > 0 && !self.0.is_empty() {
            super::note_lacking("older", added, context);
            super::note_lacking("new", lacking, context);
        }
        let settle = |(name, evidence): (String, Evidence)| {
            let Some(column) = stored.get(&name) else {
                let kind = if name == "rowid" { ColumnType::Integer } else { evidence.found() };
                return Ok((name, kind));
            };
            let bounds = table.overall_bounds(column)?;
            let kind = match (column.kind, evidence.lenient()) {
                (kind, None | Some(Type::Null)) => kind,
                _ if bounds.min > bounds.max => evidence.found(),
                (ColumnType::Integer, Some(Type::Float))
                    if bounds.max.max(-bounds.min) <= 2_f64.powi(53) && !key.contains(&name) =>
                {
                    context.note(format!(
                        "{} now holds floats, as some new values are not whole",
                        column.name
                    ));
                    ColumnType::Float
                }
                (kind, _) => kind,
            };
            Ok::<_, Error>((name, kind))
        };
        self.0.into_iter().map(settle).collect()
    }
}
