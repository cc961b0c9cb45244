//! Calls of functions, with the `FILTER` of an aggregate and the `OVER` of a window function.
//!
//! Neither word is reserved. One that a bracket follows cannot be an alias.

use super::clause::order_key;
use super::expr::{expr, node};
use super::fault::Fault;
use super::input::{Input, Parsed, list};
use super::name::any_name;
use super::query::at_subquery;
use crate::ast::{Expr, ExprKind, Over};
use crate::symbol::Symbol::*;

/// `name(...) [FILTER (WHERE condition)] [OVER (...)]`
pub fn call(start: Input<'_>) -> Parsed<'_, ExprKind> {
    // The input that is left, and the call so far.
    let mut state = plain_call(start)?;
    for keyword in [FILTER, OVER] {
        if (state.0.symbol(), state.0.peek(1)) == (keyword, Open) {
            state = suffix(state.0.leave(start), state.1, start)?;
        }
    }
    Ok(state)
}

/// `name([DISTINCT] argument, ...)` or `count(*)`
fn plain_call(i: Input<'_>) -> Parsed<'_, ExprKind> {
    let (i, name) = any_name(i)?;
    if i.previous().symbol() == EXISTS && at_subquery(i) {
        return Err(Fault::refusal(name.span, "EXISTS is not supported", "use IN (SELECT ...)"));
    }

    let (i, distinct) = i.nest()?.next().skip(DISTINCT);
    let (i, arguments) = match i.symbol() {
        Close if !distinct => (i, Vec::new()),
        Star if !distinct && name.is("count") => (i.next(), Vec::new()),
        _ => list(expr)(i)?,
    };
    let what = if arguments.is_empty() { "`)`" } else { "a comma or `)`" };
    Ok((i.expect_as(Close, what)?, ExprKind::Call { name, distinct, arguments }))
}

/// The `FILTER` or `OVER` here, round a call that began at `start`.
fn suffix<'a>(i: Input<'a>, call: ExprKind, start: Input<'a>) -> Parsed<'a, ExprKind> {
    let rule = if i.symbol() == FILTER { filter } else { over };
    let (i, call) = node(i, start.span(), call)?;
    rule(i.next().nest()?.next(), Box::new(call))
}

/// `WHERE condition)`
fn filter(i: Input<'_>, aggregate: Box<Expr>) -> Parsed<'_, ExprKind> {
    let (i, condition) = expr(i.expect(WHERE)?)?;
    Ok((i.expect(Close)?, ExprKind::Filtered { aggregate, condition: Box::new(condition) }))
}

/// `[PARTITION BY key, ...] [ORDER BY key, ...])`
fn over(mut i: Input<'_>, call: Box<Expr>) -> Parsed<'_, ExprKind> {
    let mut over = Box::<Over>::default();
    if let (rest, true) = i.skip(PARTITION) {
        (i, over.partition_by) = list(expr)(rest.expect(BY)?)?;
    }
    if let (rest, true) = i.skip(ORDER) {
        (i, over.order_by) = list(order_key)(rest.expect(BY)?)?;
    }

    if i.spells(&["ROWS", "RANGE", "GROUPS"]) {
        let help = "the window functions are row_number, rank and lag, and none takes a frame";
        return Err(Fault::refusal(i.span(), "window frames are not supported", help));
    }
    Ok((i.expect(Close)?, ExprKind::Window { call, over }))
}
