//! Operators, by precedence climbing with PostgreSQL's levels.
//!
//! [`operators`] reads an operand, and extends it for as long as the next operator binds tightly
//! enough. Each right side is read the same way, but takes only operators that bind more tightly
//! than its own. So `a - b - c` groups to the left, and `a + b * c` to the right.

use super::fault::Fault;
use super::input::{Input, Parsed, bracketed, bracketed_list};
use super::operand::{operand, type_name};
use super::query::{at_subquery, query};
use crate::ast::{Expr, ExprKind, Operator, Span};
use crate::symbol::Symbol::{self, *};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precedence {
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
    operators(i, Precedence::Or)
}

/// An expression with no logic or comparison, so that it leaves a following `IN` or `AND` alone.
pub fn quantity(i: Input<'_>) -> Parsed<'_, Expr> {
    operators(i, Precedence::Concat)
}

/// An operand and the operators after it that bind at least as tightly as `loosest`.
pub fn operators(start: Input<'_>, loosest: Precedence) -> Parsed<'_, Expr> {
    // The input that is left, and the expression so far.
    let mut state = operand(start.enter())?;
    while let Some(level) = level(state.0).filter(|&level| level >= loosest) {
        // One call for all levels keeps this frame small, which matters in unoptimised builds.
        let extend = match level {
            Precedence::Or | Precedence::And => chain,
            Precedence::Is => is,
            Precedence::Membership => membership,
            Precedence::Cast => cast,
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

/// The precedence of the operator here, if there is one.
fn level(i: Input<'_>) -> Option<Precedence> {
    match i.choose(&[AND, OR, IS, NOT, IN, BETWEEN, LIKE, ILIKE]) {
        OR => Some(Precedence::Or),
        AND => Some(Precedence::And),
        IS => Some(Precedence::Is),
        NOT | IN | BETWEEN | LIKE | ILIKE => Some(Precedence::Membership),
        Colons => Some(Precedence::Cast),
        symbol => binary_operator(symbol).map(|binary| binary.level),
    }
}

struct BinaryOperator {
    operator: Operator,
    level: Precedence,
    /// The loosest operator that its right side takes in.
    right_level: Precedence,
}

fn binary_operator(symbol: Symbol) -> Option<BinaryOperator> {
    let new = |operator, level, right_level| BinaryOperator { operator, level, right_level };
    let comparison = |operator| new(operator, Precedence::Comparison, Precedence::Membership);
    let sum = |operator| new(operator, Precedence::Sum, Precedence::Product);
    let product = |operator| new(operator, Precedence::Product, Precedence::Cast);

    Some(match symbol {
        Equal => comparison(Operator::Equal),
        NotEqual => comparison(Operator::NotEqual),
        Less => comparison(Operator::Less),
        LessOrEqual => comparison(Operator::LessOrEqual),
        Greater => comparison(Operator::Greater),
        GreaterOrEqual => comparison(Operator::GreaterOrEqual),
        Bars => new(Operator::Concat, Precedence::Concat, Precedence::Sum),
        Plus => sum(Operator::Add),
        Minus => sum(Operator::Subtract),
        Star => product(Operator::Multiply),
        Slash => product(Operator::Divide),
        Slashes => product(Operator::IntegerDivide),
        Percent => product(Operator::Remainder),
        _ => return None,
    })
}

fn right_side(i: Input<'_>, loosest: Precedence) -> Parsed<'_, Box<Expr>> {
    operators(i.descend()?, loosest).map(|(rest, right)| (rest.leave(i), Box::new(right)))
}

fn binary(i: Input<'_>, left: Expr) -> Parsed<'_, Expr> {
    let binary = binary_operator(i.symbol()).ok_or(i.expected("an operator"))?;
    let (i, right) = right_side(i.next(), binary.right_level)?;
    if binary.level == Precedence::Comparison && level(i) == Some(Precedence::Comparison) {
        let help = "write a < b AND b < c, or b BETWEEN a AND c";
        return Err(Fault::refusal(i.span(), "comparisons cannot be chained", help));
    }
    node(i, left.span, ExprKind::Binary(Box::new(left), binary.operator, right))
}

/// `a AND b AND ...` or `a OR b OR ...`, as one node.
fn chain(mut i: Input<'_>, first: Expr) -> Parsed<'_, Expr> {
    let word = i.symbol();
    let term_level = if word == OR { Precedence::And } else { Precedence::Is };
    let start = first.span;

    let mut terms = vec![first];
    while i.symbol() == word {
        let (rest, term) = right_side(i.next(), term_level)?;
        terms.push(*term);
        i = rest;
    }
    node(i, start, if word == OR { ExprKind::Or(terms) } else { ExprKind::And(terms) })
}

/// `value::type`
fn cast(i: Input<'_>, value: Expr) -> Parsed<'_, Expr> {
    let (i, to) = type_name(i.next())?;
    node(i, value.span, ExprKind::Cast { value: Box::new(value), to })
}

/// `value IS [NOT] NULL | TRUE | FALSE | DISTINCT FROM other`
fn is(i: Input<'_>, value: Expr) -> Parsed<'_, Expr> {
    let start = value.span;
    let value = Box::new(value);

    let (i, not) = i.next().skip(NOT);
    match i.choose(&[NULL, TRUE, FALSE, DISTINCT]) {
        NULL => negated_if(not, i.next(), start, ExprKind::IsNull(value)),
        truth @ (TRUE | FALSE) => {
            let truth = Expr { kind: ExprKind::Boolean(truth == TRUE), span: i.span() };
            negated_if(not, i.next(), start, ExprKind::Same(value, Box::new(truth)))
        }
        DISTINCT => {
            let (i, other) = right_side(i.next().expect(FROM)?, Precedence::Comparison)?;
            // To be distinct is not to be the same.
            negated_if(!not, i, start, ExprKind::Same(value, other))
        }
        _ => Err(i.expected("NULL, TRUE, FALSE or DISTINCT FROM")),
    }
}

/// `value [NOT] IN | BETWEEN | LIKE | ILIKE ...`
fn membership(i: Input<'_>, value: Expr) -> Parsed<'_, Expr> {
    let (i, not) = i.skip(NOT);
    let test = match i.choose(&[IN, BETWEEN, LIKE, ILIKE]) {
        IN => in_list_or_query,
        BETWEEN => between,
        LIKE | ILIKE => like,
        NULL => return Err(i.expected_with("IN, BETWEEN or LIKE", "write IS NOT NULL")),
        _ => return Err(i.expected("IN, BETWEEN or LIKE")),
    };

    let start = value.span;
    test(i, Box::new(value)).and_then(|(i, kind)| negated_if(not, i, start, kind))
}

fn in_list_or_query(i: Input<'_>, value: Box<Expr>) -> Parsed<'_, ExprKind> {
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
    let (i, low) = right_side(i.next(), Precedence::Concat)?;
    let (i, high) = right_side(i.expect(AND)?, Precedence::Concat)?;
    Ok((i, ExprKind::Between { value, low, high }))
}

fn like(i: Input<'_>, value: Box<Expr>) -> Parsed<'_, ExprKind> {
    let any_case = i.symbol() == ILIKE;
    let (i, pattern) = right_side(i.next(), Precedence::Concat)?;
    Ok((i, ExprKind::Like { value, pattern, any_case }))
}

fn negated_if(not: bool, i: Input<'_>, start: Span, kind: ExprKind) -> Parsed<'_, Expr> {
    let (i, plain) = node(i, start, kind)?;
    if not { node(i, start, ExprKind::Not(Box::new(plain))) } else { Ok((i, plain)) }
}
