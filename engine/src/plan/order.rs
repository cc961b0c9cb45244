//! `ORDER BY`, `OFFSET` and `LIMIT`, which are the same for every kind of query.

use arrow::compute::SortOptions;
use landql_core::value::Type;
use landql_core::{Error, Result};
use landql_grammar::ast::{self, ExprKind, Query};

use super::Planner;
use crate::exec::{Limit, Plan};
use crate::expr::{Expr, SortKey};

/// How many hits a search shows when neither `LIMIT` nor a threshold says.
pub(super) const DEFAULT_LIMIT: usize = 10;

/// Which of a query's rows are wanted.
#[derive(Clone, Copy, Default)]
pub(super) struct Page {
    pub offset: usize,
    /// `None` if no `LIMIT` is written, and `usize::MAX` for `LIMIT ALL`.
    pub limit: Option<usize>,
}

impl Page {
    pub fn of(planner: &Planner, query: &Query) -> Result<Self> {
        let count = |expr: &ast::Expr| {
            let count =
                planner.constant(expr)?.as_i64().and_then(|count| usize::try_from(count).ok());
            count.ok_or_else(|| {
                Error::invalid("expected a whole number of rows, 0 or more").at(expr.span)
            })
        };

        let limit = match &query.limit {
            Some(ast::Limit::Rows(rows)) => Some(count(rows)?),
            Some(ast::Limit::All) => Some(usize::MAX),
            None => None,
        };
        let offset = query.offset.as_ref().map_or(Ok(0), count)?;
        Ok(Self { offset, limit })
    }
}

/// Sorts by `keys`, which are those of `order_by` once bound, and cuts to the page.
pub(super) fn sort_and_limit(
    plan: Plan,
    order_by: &[ast::OrderKey],
    keys: Vec<Expr>,
    page: Page,
) -> Plan {
    let mut sort_keys = Vec::new();
    for (expr, written) in keys.into_iter().zip(order_by) {
        // A bare `NULL` is the same in every row.
        if expr.kind != Type::Null {
            sort_keys.push(SortKey { expr, options: sort_options(written) });
        }
    }

    let offset = page.offset;
    let count = page.limit.unwrap_or(usize::MAX);
    let plan = plan.ordered(sort_keys, offset.saturating_add(count));
    if offset > 0 || count < usize::MAX {
        plan.then(|input| Limit { input, offset, count })
    } else {
        plan
    }
}

pub(super) fn sort_options(key: &ast::OrderKey) -> SortOptions {
    SortOptions { descending: key.descending, nulls_first: key.nulls_first }
}

/// Which of `count` columns a bare number in `ORDER BY` or `GROUP BY` stands for.
pub(super) fn ordinal(expr: &ast::Expr, count: usize) -> Result<Option<usize>> {
    let ExprKind::Integer(number) = expr.kind else { return Ok(None) };
    if !(1..=count as i64).contains(&number) {
        let message = format!("there is no column {number}; the result has {count}");
        return Err(Error::invalid(message).at(expr.span));
    }
    Ok(Some(number as usize - 1))
}

/// Fails if a `consumer` would take a search's default few hits for all that there are.
pub(super) fn require_limit(default_limit: Option<ast::Span>, consumer: &str) -> Result<()> {
    let Some(span) = default_limit else { return Ok(()) };
    let message = format!(
        "this search has no LIMIT, so {consumer} would see only its best {DEFAULT_LIMIT} rows"
    );
    let help = "give the search LIMIT 100 for the best 100, LIMIT ALL for every row, or WHERE \
        similarity > 0.9 for all above that";
    Err(Error::invalid(message).help(help).at(span))
}
