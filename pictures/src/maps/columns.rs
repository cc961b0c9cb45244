//! Which columns of a result are mapped, and whether as amounts or as classes.

use landql_core::value::Type;
use landql_core::variables::{is_identifier, is_role_of_classes, is_variable};
use landql_engine::exec::Field;
use landql_geo::SHAPE_NAMES;

/// The columns that a verb's result ends with, and which of its columns are then mapped.
const VERB_COLUMNS: [(&[&str], &[&str]); 5] = [
    (&["applicable", "fold"], &["predicted", "measured", "probability", "applicable"]),
    (&["change", "percentile"], &["change"]),
    (&["change", "percentile", "previous_year"], &["change", "year"]),
    (&["similarity", "distance_km"], &["similarity"]),
    (&["cluster"], &["cluster"]),
];

/// Of a result with these columns, the verb's own, unless the query has picked a few.
pub(crate) fn verb_columns(names: &[&str]) -> Option<&'static [&'static str]> {
    VERB_COLUMNS.iter().find(|(ending, _)| names.ends_with(ending)).map(|(_, mapped)| *mapped)
}

/// Whether a column holds values, as far as its name and type tell.
pub(crate) fn may_be_mapped(field: &Field, has_change: bool) -> bool {
    // Verbs add these beside their values.
    let is_incidental = field.is("distance_km")
        || field.is("variable")
        || field.is("fold")
        || (field.is("percentile") && has_change);

    match field.kind {
        _ if is_incidental => false,
        Type::Text => !is_identifier(&field.name) && !SHAPE_NAMES.iter().any(|name| field.is(name)),
        Type::Boolean => true,
        kind => is_variable(&field.name, kind, field.comment.as_deref()),
    }
}

pub(crate) fn is_categorical(field: &Field) -> bool {
    let role = field.comment.as_ref().and_then(|comment| comment.role.as_deref());
    let is_prediction = field.is("predicted") || field.is("measured");
    matches!(field.kind, Type::Text | Type::Boolean)
        || field.is("cluster")
        || (field.kind == Type::Integer && (is_prediction || role.is_some_and(is_role_of_classes)))
}
