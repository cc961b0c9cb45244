//! What operators act on: literals, columns, prefixes and bracketed forms.

use std::borrow::Cow;

use super::anchor::{area, at_within};
use super::call::call;
use super::expr::{Precedence, expr, node, operators};
use super::fault::Fault;
use super::input::{Input, Parsed, bracketed, list};
use super::name::{at_name, column_name, name, unquote};
use super::query::{at_subquery, query};
use super::spatial::{at_spatial_test, spatial_test};
use crate::ast::{ColumnName, Expr, ExprKind, Name};
use crate::symbol::Symbol::*;

pub fn operand(i: Input<'_>) -> Parsed<'_, Expr> {
    // The rule is chosen first and called in one place, which keeps this frame small.
    let form = match (i.symbol(), i.peek(1)) {
        (Number, _) | (Minus, Number) => number,
        (Text | Question | NULL | TRUE | FALSE, _) => literal,
        (Open, _) if at_subquery(i) => subquery,
        (Open | Plus, _) => return group(i),
        (NOT | Minus, _) => prefix,
        (OpenSquare, _) => square_list,
        (CASE, _) => case,
        (CAST, Open) => cast,
        (WITHIN, _) if at_within(i) => within,
        (_, WITHIN | NEAREST) if at_spatial_test(i) => spatial_test,
        (_, Open) if at_name(i) => call,
        _ => column,
    };
    form(i).and_then(|(rest, kind)| node(rest.leave(i), i.span(), kind))
}

/// `DOUBLE PRECISION` or one name. Which names are types is for the binder to say.
pub fn type_name(i: Input<'_>) -> Parsed<'_, Name> {
    let (rest, name) = name(i, "a type such as INTEGER, DOUBLE or TEXT")?;
    Ok((if i.symbol() == DOUBLE { rest.skip(PRECISION).0 } else { rest }, name))
}

fn number(start: Input<'_>) -> Parsed<'_, ExprKind> {
    let (i, negative) = start.skip(Minus);
    let text = i.text();
    let digits: Cow<str> =
        if text.contains('_') { text.replace('_', "").into() } else { text.into() };

    // The sign comes before the test of range, as the least integer has no positive twin.
    let whole = digits.parse::<i128>().ok().map(|n| if negative { -n } else { n });
    if let Some(integer) = whole.and_then(|n| i64::try_from(n).ok()) {
        return Ok((i.next(), ExprKind::Integer(integer)));
    }

    match digits.parse::<f64>() {
        Ok(x) if x.is_finite() => Ok((i.next(), ExprKind::Float(if negative { -x } else { x }))),
        _ => {
            Err(Fault::refusal(i.span(), "this number is too large", "the limit is about 1.8e308"))
        }
    }
}

fn literal(mut i: Input<'_>) -> Parsed<'_, ExprKind> {
    let kind = match i.symbol() {
        Text => ExprKind::Text(unquote(i)),
        NULL => ExprKind::Null,
        Question => {
            i.parameters += 1;
            ExprKind::Parameter(i.parameters as usize - 1)
        }
        truth => ExprKind::Boolean(truth == TRUE),
    };
    Ok((i.next(), kind))
}

fn column(i: Input<'_>) -> Parsed<'_, ExprKind> {
    if !at_name(i) {
        return Err(i.expected("a value or a column name"));
    }
    column_name(i).map(|(i, ColumnName { table, name })| (i, ExprKind::Column { table, name }))
}

fn subquery(i: Input<'_>) -> Parsed<'_, ExprKind> {
    bracketed(i, query).map(|(i, query)| (i, ExprKind::Subquery(query)))
}

/// `(x)` and `+x` leave no node, only a wider span.
fn group(i: Input<'_>) -> Parsed<'_, Expr> {
    let inner = match i.symbol() {
        Open => bracketed(i, expr),
        _ => operators(i.nest()?.next(), Precedence::Cast),
    };
    inner.map(|(rest, inner)| (rest.leave(i), Expr { span: rest.since(i.span()), ..inner }))
}

/// `NOT x` or `-x`
fn prefix(i: Input<'_>) -> Parsed<'_, ExprKind> {
    let (level, kind): (_, fn(_) -> _) = match i.symbol() {
        NOT => (Precedence::Is, ExprKind::Not),
        _ => (Precedence::Cast, ExprKind::Negate),
    };
    operators(i.nest()?.next(), level).map(|(i, inner)| (i, kind(Box::new(inner))))
}

fn square_list(i: Input<'_>) -> Parsed<'_, ExprKind> {
    let i = i.nest()?.next();
    let (i, items) = if i.symbol() == CloseSquare { (i, Vec::new()) } else { list(expr)(i)? };
    Ok((i.expect_as(CloseSquare, "a comma or `]`")?, ExprKind::List(items)))
}

/// `CASE [operand] WHEN a THEN b ... [ELSE otherwise] END`
fn case(i: Input<'_>) -> Parsed<'_, ExprKind> {
    let i = i.nest()?.next();
    let (mut i, operand) = boxed_if(i.symbol() != WHEN, i)?;

    // There must be one branch at least.
    let mut branches = Vec::new();
    while i.choose(&[WHEN]) == WHEN || branches.is_empty() {
        let (rest, condition) = expr(i.expect(WHEN)?)?;
        let (rest, result) = expr(rest.expect(THEN)?)?;
        branches.push((condition, result));
        i = rest;
    }

    let (i, has_else) = i.skip(ELSE);
    let (i, otherwise) = boxed_if(has_else, i)?;
    let i = i.expect_as(END, if has_else { "END" } else { "WHEN, ELSE or END" })?;
    Ok((i, ExprKind::Case { operand, branches, otherwise }))
}

/// An expression if one is `present`, and otherwise nothing.
fn boxed_if(present: bool, i: Input<'_>) -> Parsed<'_, Option<Box<Expr>>> {
    if present { expr(i).map(|(i, value)| (i, Some(Box::new(value)))) } else { Ok((i, None)) }
}

/// `CAST(value AS type)`
fn cast(i: Input<'_>) -> Parsed<'_, ExprKind> {
    let (i, value) = expr(i.next().nest()?.next())?;
    let (i, to) = type_name(i.expect(AS)?)?;
    Ok((i.expect(Close)?, ExprKind::Cast { value: Box::new(value), to }))
}

fn within(i: Input<'_>) -> Parsed<'_, ExprKind> {
    area(i.nest()?.next()).map(|(i, area)| (i, ExprKind::Within(area)))
}
