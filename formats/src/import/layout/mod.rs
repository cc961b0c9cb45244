//! The third stage: recognises what each of a file's columns is.
//!
//! From the names and the first rows it finds, in turn, the embedding (`axes`), the coordinates
//! (`coordinates`), the year (`year`), and any variables that have a column for each year
//! (`yearly`). The rest are plain columns, which get names that a table can have (`naming`). That
//! makes a file's [`Layout`]. The columns' `types` are then settled from all the files together.

pub(super) mod axes;
mod coordinates;
mod naming;
mod pairs;
pub(super) mod types;
mod year;
pub(super) mod yearly;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use landql_core::value::{MOST_COLUMNS, Type};
use landql_core::words::grouped;
use landql_core::{Context, Error, Options, Result, same_name};

use self::axes::Embedding;
use self::coordinates::Clues;
pub(super) use self::year::Year;
use self::yearly::YearlyVariable;
use super::Matching;
use super::input::ENCODING_HELP;
use super::places::{Georeference, Place, find_georeference};
use super::readers::TableReader;

/// Names that mean something to a table, so that no plain column may have them.
pub(crate) const RESERVED: [&str; 5] = ["lon", "lat", "year", "rowid", "embedding"];

/// The numbers that a table's `year` may hold.
pub const YEAR_RANGE: RangeInclusive<i64> = 1..=9999;

/// The role of each of a file's columns, and the table's columns that it fills.
pub(crate) struct Layout {
    /// The file's own names.
    pub names: Vec<String>,
    pub embedding: Embedding,
    pub place: Place,
    /// `None` if the file has no shapes, and any coordinates are degrees.
    pub georeference: Option<Box<dyn Georeference>>,
    pub year: Year,
    /// The variables that have a column for each year.
    pub yearly: Vec<YearlyVariable>,
    /// The table's columns that the file fills, in order.
    pub columns: Vec<OutputColumn>,
}

/// One of the table's columns that a file fills.
pub(crate) struct OutputColumn {
    pub name: String,
    pub origin: Origin,
    /// Its type by the file's schema, which is null for a variable in a format of text.
    pub declared_type: Type,
}

/// Where the values of one of the table's columns come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Lon,
    Lat,
    Year,
    /// A column of the file.
    Column(usize),
    /// One of the layout's `yearly` variables.
    Yearly(usize),
}

impl Layout {
    pub fn new(
        reader: &mut dyn TableReader,
        matching: Option<Matching>,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let head = reader.first_rows(coordinates::candidate_columns)?;
        let header = reader.header();
        let names = &header.names;
        if let Some(name) = names.iter().find(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(
                Error::data(format!("the column name {name} is not UTF-8")).help(ENCODING_HELP)
            );
        }

        let stated_embedding = options.name("embedding")?.map(|name| name.text);
        let embedding = if options.is_null("embedding") || names.is_empty() {
            Embedding::None
        } else {
            Embedding::find(names, &head, stated_embedding.as_deref())?
        };

        let georeference = find_georeference(header, &head, options)?;
        let clues = Clues {
            names,
            head: &head,
            notation: header.notation.unwrap_or_default(),
            has_embedding: !matches!(embedding, Embedding::None),
            has_crs: georeference.as_ref().is_some_and(|found| found.has_crs()),
            shape_column: georeference.as_ref().and_then(|found| found.shape_column()),
            is_placed_by_shapes: header.is_placed_by_shapes,
        };
        let place = clues.find_place(options, context)?;
        if let Some(georeference) = &georeference {
            georeference.check(place, names, context)?;
        }

        let mut layout = Self {
            names: names.clone(),
            year: Year::find(header, &embedding, options, context)?,
            embedding,
            place,
            georeference,
            yearly: Vec::new(),
            columns: Vec::new(),
        };
        layout.find_yearly(matching);

        let typed_head = header.notation.is_none().then_some(head.as_slice());
        let is_by_rowid = matching.is_some_and(|matching| matching.is_by("rowid"));
        layout.columns = naming::output_columns(&layout, typed_head, is_by_rowid, context)?;

        if stated_embedding.is_none() {
            layout.embedding.note_guess(names, context);
        }
        if clues.has_embedding && place == Place::None {
            coordinates::note_none_found(names, options, context);
        }
        Ok(layout)
    }

    /// Finds the variables to spread over a row's years: those of its vectors, or in a join on
    /// `year` those of the variables themselves.
    fn find_yearly(&mut self, matching: Option<Matching>) {
        let mut taken: BTreeSet<usize> = self.embedding.columns().into_iter().collect();
        taken.extend(self.georeference.as_ref().and_then(|found| found.shape_column()));
        taken.extend(self.column_of(Origin::Lon));
        taken.extend(self.column_of(Origin::Lat));
        let others = (0..self.names.len()).filter(|column| !taken.contains(column));

        if let Some(join @ Matching::Join(_)) = matching {
            if join.is_by("year") && matches!(self.year, Year::None | Year::OfAxes) {
                self.yearly = yearly::find(&self.names, others, |_| true);
            }
            if !self.yearly.is_empty() {
                self.year = Year::OfVariables;
            }
        } else if let Embedding::Axes(years) = &self.embedding {
            let has_rows = |wanted| years.iter().any(|(year, _)| *year == Some(wanted));
            self.yearly = yearly::find(&self.names, others, has_rows);
        }
    }

    /// The number of axes, or 0 without an embedding. `None` where no row shows it.
    pub fn dimension(&self) -> Option<usize> {
        match &self.embedding {
            Embedding::None => Some(0),
            Embedding::Axes(years) => years.first().map(|(_, axes)| axes.len()),
            Embedding::List { length, .. } => *length,
        }
    }

    pub fn check_dimension(&self, expected: usize, table: &str) -> Result<()> {
        match self.dimension() {
            Some(found) => check_dimension(found, expected, table),
            None if expected == 0 => Err(Error::data(
                "none of its first rows has a vector, so their dimension is unknown",
            )),
            None => Ok(()),
        }
    }

    /// Leaves out an embedding like the table's own, which is no variable to join.
    pub fn leave_out_embedding(
        &mut self,
        table_dimension: usize,
        table: &str,
        context: &Context,
    ) -> Result<()> {
        self.check_dimension(table_dimension, table).map_err(|error| {
            error.help(
                "JOIN ON adds no embedding, so import the vectors first and join the rest to \
                them; if these columns are variables, say OPTIONS (embedding = NULL)",
            )
        })?;
        context.note(format!("{table} keeps its own vectors; KEY replaces them with a file's"));

        self.embedding = Embedding::None;
        if self.year == Year::OfAxes {
            self.year = Year::None;
            self.columns.retain(|column| column.origin != Origin::Year);
        }
        Ok(())
    }

    /// The file's column that one of the table's is read from, if there is one.
    pub fn column_of(&self, origin: Origin) -> Option<usize> {
        match (origin, self.place, self.year) {
            (Origin::Column(column), ..)
            | (Origin::Lon, Place::Columns { lon: column, .. }, _)
            | (Origin::Lat, Place::Columns { lat: column, .. }, _)
            | (Origin::Lon | Origin::Lat, Place::Geometry(column), _)
            | (Origin::Year, _, Year::Column(column)) => Some(column),
            _ => None,
        }
    }

    /// The file's columns that hold a variable: one, or one for each year.
    pub fn variable_columns(&self, origin: Origin) -> Vec<usize> {
        match origin {
            Origin::Column(column) => vec![column],
            Origin::Yearly(index) => self.yearly[index].columns.values().copied().collect(),
            Origin::Lon | Origin::Lat | Origin::Year => Vec::new(),
        }
    }

    /// The table's name for a column, given that or the file's.
    pub fn stored_name(&self, name: &str) -> Option<&str> {
        let has_name_in_file = |output: &&OutputColumn| {
            let column = self.column_of(output.origin);
            column.is_some_and(|column| same_name(self.names[column].trim(), name))
        };
        let found = self.columns.iter().find(|output| same_name(&output.name, name));
        let found = found.or_else(|| self.columns.iter().find(has_name_in_file))?;
        Some(&found.name)
    }
}

/// Fails unless a file's vectors have as many axes as its table's. 0 stands for no embedding.
pub(crate) fn check_dimension(found: usize, expected: usize, table: &str) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(match (found, expected) {
        (0, _) => Error::data(format!("no embedding was found in it, and {table} has one"))
            .help("name it with OPTIONS (embedding = 'prefix*'), or use JOIN ON to add columns"),
        (_, 0) => Error::data(format!("it has an embedding, and {table} has none")),
        _ => Error::data(format!(
            "its vectors have {found} axes, but those of {table} have {expected}"
        )),
    })
}

pub(crate) fn too_many_columns() -> Error {
    let limit = grouped(MOST_COLUMNS);
    Error::data(format!("there are too many columns: a table has at most {limit} beside its axes"))
}
