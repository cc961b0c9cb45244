//! Operators, by precedence climbing with PostgreSQL's levels.

use super::fault::Fault;
use super::input::{Input, Parsed, bracketed, bracketed_list};
use super::operand::{operand, type_name};
use super::query::{at_subquery, query};
use crate::ast::{Expr, ExprKind, Operator, Span};
use crate::symbol::Symbol::{self, *};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Or,
    And,
    Is,
    Comparison,
    Membership,
    Concat,
    Sum,
    Product,
    Cast,
}

pub fn expr(i: Input<'_>) -> Parsed<'_, Expr> {
    operators(i, Level::Or)
}

/// An expression with no logic or comparison, so that it leaves a following `IN` or `AND` alone.
pub fn quantity(i: Input<'_>) -> Parsed<'_, Expr> {
    operators(i, Level::Concat)
}

/// An operand and the operators after it that bind at least as tightly as `loosest`.
pub fn operators(start: Input<'_>, loosest: Level) -> Parsed<'_, Expr> {
    let mut state = operand(start.enter())?;
    while let Some(level) = level(state.0).filter(|&level| level >= loosest) {
        // One call for all levels keeps this frame small, which matters in unoptimised builds.
        let extend = match level {
            Level::Or | Level::And => chain,
            Level::Is => is,
            Level::Membership => membership,
            Level::Cast => cast,
            _ => binary,
        };
        state = extend(state.0, state.1)?;
    }
    Ok((state.0.leave(start), state.1))
}

/// Finishes an expression that began at `start`.
pub fn node(i: Input<'_>, start: Span, kind: ExprKind) -> Parsed<'_, Expr> {
    Ok((i.raise()?, Expr { kind, span: i.since(start) }))
}

fn level(i: Input<'_>) -> Option<Level> {
    match i.choose(&[AND, OR, IS, NOT, IN, BETWEEN, LIKE, ILIKE]) {
        OR => Some(Level::Or),
        AND => Some(Level::And),
        IS => Some(Level::Is),
        NOT | IN | BETWEEN | LIKE | ILIKE => Some(Level::Membership),
        Colons => Some(Level::Cast),
        symbol => binary_operator(symbol).map(|(_, level, _)| level),
    }
}

/// The operator, its level, and the level of its right side.
fn binary_operator(symbol: Symbol) -> Option<(Operator, Level, Level)> {
    let comparison = |operator| (operator, Level::Comparison, Level::Membership);
    let sum = |operator| (operator, Level::Sum, Level::Product);
    let product = |operator| (operator, Level::Product, Level::Cast);
    Some(match symbol {
        Equal => comparison(Operator::Equal),
        NotEqual => comparison(Operator::NotEqual),
        Less => comparison(Operator::Less),
        LessOrEqual => comparison(Operator::LessOrEqual),
        Greater => comparison(Operator::Greater),
        GreaterOrEqual => comparison(Operator::GreaterOrEqual),
        Bars => (Operator::Concat, Level::Concat, Level::Sum),
        Plus => sum(Operator::Add),
        Minus => sum(Operator::Subtract),
        Star => product(Operator::Multiply),
        Slash => product(Operator::Divide),
        Slashes => product(Operator::IntegerDivide),
        Percent => product(Operator::Remainder),
        _ => return None,
    })
}

fn right_side(i: Input<'_>, loosest: Level) -> Parsed<'_, Box<Expr>> {
    operators(i.descend()?, loosest).map(|(rest, right)| (rest.leave(i), Box::new(right)))
}

fn binary(i: Input<'_>, left: Expr) -> Parsed<'_, Expr> {
    let (operator, own, tighter) = binary_operator(i.symbol()).ok_or(i.expected("an operator"))?;
    let (i, right) = right_side(i.next(), tighter)?;
    if own == Level::Comparison && level(i) == Some(own) {
        let help = "write a < b AND b < c, or b BETWEEN a AND c";
        return Err(Fault::refusal(i.span(), "comparisons cannot be chained", help));
    }
    node(i, left.span, ExprKind::Binary(Box::new(left), operator, right))
}

fn chain(mut i: Input<'_>, first: Expr) -> Parsed<'_, Expr> {
    let (word, start) = (i.symbol(), first.span);
    let mut terms = vec![first];
    while i.symbol() == word {
        let (rest, term) = right_side(i.next(), if word == OR { Level::And } else { Level::Is })?;
        terms.push(*term);
        i = rest;
    }
    node(i, start, if word == OR { ExprKind::Or(terms) } else { ExprKind::And(terms) })
}

fn cast(i: Input<'_>, value: Expr) -> Parsed<'_, Expr> {
    let (i, to) = type_name(i.next())?;
    node(i, value.span, ExprKind::Cast { value: Box::new(value), to })
}

fn is(i: Input<'_>, value: Expr) -> Parsed<'_, Expr> {
    let (start, value) = (value.span, Box::new(value));
    let (i, not) = i.next().skip(NOT);
    match i.choose(&[NULL, TRUE, FALSE, DISTINCT]) {
        NULL => negated_if(not, i.next(), start, ExprKind::IsNull(value)),
        truth @ (TRUE | FALSE) => {
            let truth = Expr { kind: ExprKind::Boolean(truth == TRUE), span: i.span() };
            negated_if(not, i.next(), start, ExprKind::Same(value, Box::new(truth)))
        }
        DISTINCT => {
            let (i, other) = right_side(i.next().expect(FROM)?, Level::Comparison)?;
            negated_if(!not, i, start, ExprKind::Same(value, other))
        }
        _ => Err(i.expected("NULL, TRUE, FALSE or DISTINCT FROM")),
    }
}

fn membership(i: Input<'_>, value: Expr) -> Parsed<'_, Expr> {
    let (i, not) = i.skip(NOT);
    let test = match i.choose(&[IN, BETWEEN, LIKE, ILIKE]) {
        IN => among,
        BETWEEN => between,
        LIKE | ILIKE => like,
        NULL => return Err(i.expected_with("IN, BETWEEN or LIKE", "write IS NOT NULL")),
        _ => return Err(i.expected("IN, BETWEEN or LIKE")),
    };
    let start = value.span;
    test(i, Box::new(value)).and_then(|(i, kind)| negated_if(not, i, start, kind))
}

fn among(i: Input<'_>, value: Box<Expr>) -> Parsed<'_, ExprKind> {
    let i = i.next();
    if at_subquery(i) {
        bracketed(i, query).map(|(i, query)| (i, ExprKind::InQuery { value, query }))
    } else if i.symbol() == Open {
        bracketed_list(i, expr).map(|(i, list)| (i, ExprKind::In { value, list }))
    } else {
        Err(i.expected_with("`(`", "IN takes a list in round brackets: IN (2022, 2023)"))
    }
}

fn between(i: Input<'_>, value: Box<Expr>) -> Parsed<'_, ExprKind> {
    let (i, low) = right_side(i.next(), Level::Concat)?;
    let (i, high) = right_side(i.expect(AND)?, Level::Concat)?;
    Ok((i, ExprKind::Between { value, low, high }))
}

fn like(i: Input<'_>, value: Box<Expr>) -> Parsed<'_, ExprKind> {
    let any_case = i.symbol() == ILIKE;
    let (i, pattern) = right_side(i.next(), Level::Concat)?;
    Ok((i, ExprKind::Like { value, pattern, any_case }))
}

fn negated_if(not: bool, i: Input<'_>, start: Span, kind: ExprKind) -> Parsed<'_, Expr> {
    let (i, plain) = node(i, start, kind)?;
    if not { node(i, start, ExprKind::Not(Box::new(plain))) } else { Ok((i, plain)) }
}
