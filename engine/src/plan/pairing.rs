//! Decides which of a query's columns goes under which of another's, for `UNION` and `INSERT`.
//!
//! SQL pairs columns by position. But the order behind a `*` is that of some file, which nobody
//! chose, and a `lat` beneath a `lon` is a wrong map that no type check catches. So a column is
//! never put under another name while its own is there.

use std::collections::HashMap;

use landql_core::{Error, Result};
use landql_grammar::ast::{Body, ExprKind, Query, SelectItem};

/// Whether the statement spells out a query's columns, and so has chosen their order.
pub fn lists_its_columns(query: &Query) -> bool {
    match &query.body {
        Body::Select(select) => {
            select.items.iter().all(|item| matches!(item, SelectItem::Expr { .. }))
        }
        Body::Union(union) => lists_its_columns(&union.members[0]),
        Body::Values(_) => true,
        _ => false,
    }
}

/// The positions of the columns that are called only by their own text, such as `NULL` or `0`, in
/// a query that [lists its columns](lists_its_columns).
pub(super) fn unnamed_columns(query: &Query) -> Vec<usize> {
    let is_unnamed = |item: &SelectItem| match item {
        SelectItem::Expr { expr, alias: None } => !matches!(expr.kind, ExprKind::Column { .. }),
        _ => false,
    };
    match &query.body {
        Body::Select(select) => {
            (0..select.items.len()).filter(|&index| is_unnamed(&select.items[index])).collect()
        }
        Body::Union(union) => unnamed_columns(&union.members[0]),
        _ => Vec::new(),
    }
}

/// For each `wanted` name, the index of the `given` column that goes under it. There are as many
/// of each. They pair `by_name` only if that is allowed, and all the names agree.
pub fn pair_columns(wanted: &[&str], given: &[&str], by_name: bool) -> Result<Vec<usize>> {
    let index_of_name: HashMap<String, usize> =
        given.iter().enumerate().map(|(index, name)| (name.to_lowercase(), index)).collect();
    let namesakes: Vec<Option<usize>> =
        wanted.iter().map(|name| index_of_name.get(&name.to_lowercase()).copied()).collect();

    if by_name && let Some(indexes) = namesakes.iter().copied().collect() {
        return Ok(indexes);
    }

    for (position, namesake) in namesakes.into_iter().enumerate() {
        if let Some(index) = namesake.filter(|&index| index != position) {
            let message = format!(
                "by its position, {} would go under {} and not under {}",
                given[index], wanted[index], wanted[position]
            );
            return Err(Error::invalid(message).help(format!(
                "select the columns in the same order; if this is meant, write {} AS {}",
                given[index], wanted[index]
            )));
        }
    }
    Ok((0..wanted.len()).collect())
}
