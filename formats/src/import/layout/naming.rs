//! Lists the table's columns that a file fills, each with a name that no other has.
//!
//! The file's plain columns come first, in its order. Then come its yearly variables, and any
//! coordinates or year that are not columns of the file.

use arrow::array::ArrayRef;
use landql_core::value::{MOST_COLUMNS, Type};
use landql_core::words::{UniqueNames, excerpt, list};
use landql_core::{Context, Result};

use super::types::{common_type, type_of_typed};
use super::{Layout, Origin, OutputColumn, RESERVED, Year, too_many_columns};
use crate::import::places::Place;

impl OutputColumn {
    fn lon() -> Self {
        Self { name: "lon".into(), origin: Origin::Lon, declared_type: Type::Float }
    }

    fn lat() -> Self {
        Self { name: "lat".into(), origin: Origin::Lat, declared_type: Type::Float }
    }

    fn year() -> Self {
        Self { name: "year".into(), origin: Origin::Year, declared_type: Type::Integer }
    }
}

/// `typed_head` is the file's first rows, if its columns have types.
pub(super) fn output_columns(
    layout: &Layout,
    typed_head: Option<&[ArrayRef]>,
    is_by_rowid: bool,
    context: &Context,
) -> Result<Vec<OutputColumn>> {
    let type_of =
        |column: usize| typed_head.map_or(Type::Null, |head| type_of_typed(&head[column]));
    let plain_columns = plain_columns(layout);
    if plain_columns.len() > MOST_COLUMNS {
        return Err(too_many_columns());
    }

    // A file's `rowid` keeps that name only if it is the key.
    let mut taken = UniqueNames::default();
    for name in RESERVED.into_iter().filter(|&name| name != "rowid" || !is_by_rowid) {
        taken.claim(name);
    }

    let mut outputs = Vec::new();
    for column in plain_columns {
        outputs.push(match (layout.place, layout.year) {
            (Place::Columns { lon, .. }, _) if lon == column => OutputColumn::lon(),
            (Place::Columns { lat, .. }, _) if lat == column => OutputColumn::lat(),
            (_, Year::Column(year)) if year == column => OutputColumn::year(),
            _ => OutputColumn {
                name: claim_name(&layout.names[column], column, &mut taken, context),
                origin: Origin::Column(column),
                declared_type: type_of(column),
            },
        });
    }

    let mut yearly_names = Vec::new();
    for (index, variable) in layout.yearly.iter().enumerate() {
        let suffix = if taken.is_taken(&variable.name) { "_by_year" } else { "" };
        let name = taken.claim(&format!("{}{suffix}", variable.name));
        yearly_names.push(name.clone());

        let types = variable.columns.values().map(|&column| type_of(column));
        let declared_type = types.fold(Type::Null, common_type);
        outputs.push(OutputColumn { name, origin: Origin::Yearly(index), declared_type });
    }
    if !yearly_names.is_empty() {
        context.note(format!(
            "the file has a column for each year of {}; each row gets its own year's value",
            excerpt(&list(&yearly_names, "and"), 100)
        ));
    }

    if let Place::Geometry(_) = layout.place {
        outputs.extend([OutputColumn::lon(), OutputColumn::lat()]);
    }
    if let Year::Fixed(_) | Year::OfAxes | Year::OfVariables = layout.year {
        outputs.push(OutputColumn::year());
    }
    Ok(outputs)
}

/// The file's columns that are neither part of the embedding nor of a yearly variable.
fn plain_columns(layout: &Layout) -> Vec<usize> {
    let mut is_plain = vec![true; layout.names.len()];
    let yearly = layout.yearly.iter().flat_map(|variable| variable.columns.values().copied());
    for column in layout.embedding.columns().into_iter().chain(yearly) {
        is_plain[column] = false;
    }
    (0..is_plain.len()).filter(|&column| is_plain[column]).collect()
}

/// The table's name for a plain column. If that is not the file's, a note says so.
fn claim_name(written: &str, column: usize, taken: &mut UniqueNames, context: &Context) -> String {
    let written = written.split_whitespace().collect::<Vec<_>>().join(" ");
    let name = taken.claim(match written.as_str() {
        "" => "unnamed",
        year if year.eq_ignore_ascii_case("year") => "year_in_file",
        name => name,
    });

    if name != written {
        let label = if written.is_empty() { (column + 1).to_string() } else { written };
        context.note(format!("the file's column {label} is named {name}"));
    }
    name
}
