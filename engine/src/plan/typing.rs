//! The typing rules: what each operator and function takes, and what it gives.
//!
//! Each rule takes bound arguments, converts them as needed, and builds the node. So evaluation
//! never meets two types where it wants one.

use std::ops::RangeInclusive;

use landql_core::value::Type;
use landql_core::words::counted;
use landql_core::{Error, Result, Value};
use landql_grammar::ast::{Name, Operator};
use landql_storage::MAX_DIMENSION;

use crate::expr::{
    AGGREGATES, AggregateKind, Argument, CONCAT, Expr, FUNCTIONS, Op, Returns, Signature,
    WindowFunction, function_names,
};

/// The types that `CAST` knows, each with its usual name first.
const TYPE_NAMES: [(Type, &[&str]); 4] = [
    (Type::Integer, &["integer", "int", "bigint", "smallint"]),
    (Type::Float, &["float", "double", "real", "numeric", "decimal"]),
    (Type::Text, &["text", "varchar", "string"]),
    (Type::Boolean, &["boolean", "bool"]),
];

fn wrong_type(expr: &Expr, expected: &str) -> Error {
    Error::invalid(format!("expected {expected}, but this is {}", expr.kind)).at(expr.span)
}

/// Converts an expression to an argument of some sort, if that needs no `CAST`.
pub(super) fn coerce(expr: Expr, argument: Argument) -> Result<Expr> {
    match (argument, expr.kind) {
        (Argument::Float, Type::Integer | Type::Float | Type::Null) => expr.to(Type::Float),
        (Argument::Number | Argument::Integer, Type::Integer | Type::Null | Type::Boolean) => {
            expr.to(Type::Integer)
        }
        (Argument::Text, Type::Text | Type::Null) => expr.to(Type::Text),
        (Argument::Boolean, Type::Boolean | Type::Null) => expr.to(Type::Boolean),
        (Argument::Number, Type::Float)
        | (Argument::Vector, Type::Vector(_))
        | (Argument::Alike | Argument::Any, _) => Ok(expr),
        (Argument::Float | Argument::Number, _) => Err(wrong_type(&expr, "a number")),
        (Argument::Integer, _) => Err(wrong_type(&expr, "a whole number")),
        (Argument::Text, _) => {
            Err(wrong_type(&expr, "text").help("convert it with CAST(... AS text)"))
        }
        (Argument::Boolean, _) => Err(wrong_type(&expr, "a condition")),
        (Argument::Vector, _) => Err(wrong_type(&expr, "an embedding")),
    }
}

/// Converts expressions to one type. Quoted text may stand for a value of the others' type.
pub(super) fn unify(mut exprs: Vec<Expr>) -> Result<Vec<Expr>> {
    let is_quoted = |expr: &Expr| matches!(expr.op, Op::Constant(Value::Text(_)));

    let mut common = Type::Null;
    for expr in exprs.iter().filter(|expr| !is_quoted(expr)) {
        common = common.common(expr.kind).ok_or_else(|| mismatch(common, expr))?;
    }

    for expr in exprs.iter_mut().filter(|expr| is_quoted(expr)) {
        let text = expr.as_constant().and_then(Value::as_str).unwrap_or_default();
        let kind = match common {
            Type::Null | Type::Text => Type::Text,
            // Beside an integer, '2.5' is not rounded, but makes them all floats.
            Type::Integer if text.trim().parse::<i64>().is_err() => Type::Float,
            other => other,
        };
        *expr = expr.clone().to(kind)?;
        common = common.common(kind).unwrap_or(common);
    }

    exprs.into_iter().map(|expr| expr.to(common)).collect()
}

fn mismatch(common: Type, expr: &Expr) -> Error {
    let error = Error::invalid(format!("{} does not go with {common}", expr.kind)).at(expr.span);
    match expr.as_constant() {
        Some(value) if common == Type::Text => {
            error.help(format!("the other side is text, so write '{value}'"))
        }
        _ => error.help("convert one of them with CAST(... AS type)"),
    }
}

/// Two expressions that can be compared.
pub(super) fn comparable(left: Expr, right: Expr) -> Result<Vec<Expr>> {
    let both = unify(vec![left, right])?;
    match both[0].kind {
        Type::Vector(_) => Err(Error::invalid("embeddings cannot be compared like this")
            .help("use cosine(a, b) or SIMILAR TO")
            .at(both[0].span)),
        Type::Null => both.into_iter().map(|expr| expr.to(Type::Integer)).collect(),
        _ => Ok(both),
    }
}

/// Arithmetic, `||` or a comparison.
pub(super) fn binary(left: Expr, operator: Operator, right: Expr) -> Result<Expr> {
    let each =
        |left, right, argument| Result::Ok(vec![coerce(left, argument)?, coerce(right, argument)?]);
    let arguments = match operator {
        Operator::Concat if joins_vectors([&left, &right]) => {
            return join_vectors(vec![left, right]);
        }
        Operator::Concat => vec![left.to(Type::Text)?, right.to(Type::Text)?],
        Operator::Divide => each(left, right, Argument::Float)?,
        Operator::Add
        | Operator::Subtract
        | Operator::Multiply
        | Operator::IntegerDivide
        | Operator::Remainder => unify(each(left, right, Argument::Number)?)?,
        _ => return Ok(Expr::test(Op::Binary(operator), comparable(left, right)?)),
    };
    let kind = arguments[0].kind;
    Ok(Expr::new(Op::Binary(operator), arguments, kind))
}

/// Whether `||` or `concat` is of vectors. Beside any text, a vector is written out as text.
fn joins_vectors<'a>(parts: impl IntoIterator<Item = &'a Expr>) -> bool {
    let kinds: Vec<Type> = parts.into_iter().map(|part| part.kind).collect();
    kinds.iter().any(|kind| kind.dimension().is_some()) && !kinds.contains(&Type::Text)
}

/// Vectors end to end.
fn join_vectors(parts: Vec<Expr>) -> Result<Expr> {
    let mut dimension = 0;
    for part in &parts {
        dimension += part.kind.dimension().ok_or_else(|| wrong_type(part, "an embedding"))?;
    }
    if dimension > MAX_DIMENSION {
        let message = format!("an embedding has at most {MAX_DIMENSION} axes, not {dimension}");
        return Err(Error::invalid(message));
    }
    Ok(Expr::new(Op::Call(&CONCAT), parts, Type::Vector(dimension)))
}

/// `CAST(value AS to)`
pub(super) fn cast(value: Expr, to: &Name) -> Result<Expr> {
    for (kind, names) in TYPE_NAMES {
        if names.iter().any(|name| to.is(name)) {
            return value.to(kind);
        }
    }

    let message = format!("there is no type {}", to.text);
    Err(Error::unknown(message, &to.text, TYPE_NAMES.map(|(_, names)| names[0])).at(to.span))
}

/// A call of a scalar function or an aggregate.
pub(super) fn call(name: &Name, distinct: bool, arguments: Vec<Expr>) -> Result<Expr> {
    let is_named = |names: &[&str]| names.iter().any(|known| name.is(known));

    if let Some(function) = FUNCTIONS.iter().find(|function| is_named(function.names)) {
        if distinct {
            return Err(Error::invalid("DISTINCT goes only with aggregates such as count"));
        }
        if *function == CONCAT && joins_vectors(&arguments) {
            return join_vectors(arguments);
        }
        return apply(Op::Call(function), name, &function.signature, arguments);
    }
    if WindowFunction::named(name).is_some() {
        return Err(Error::invalid(format!("{} is a window function, and needs OVER", name.text))
            .help("follow it with OVER (PARTITION BY a ORDER BY b)"));
    }

    let Some(function) = AGGREGATES.iter().find(|function| is_named(function.names)) else {
        let message = format!("there is no function {}", name.text);
        return Err(Error::unknown(message, &name.text, function_names()).at(name.span));
    };
    check_aggregate(function.kind, &arguments)?;
    let op = Op::Aggregate { kind: function.kind, distinct };
    if let [Expr { kind: kind @ Type::Vector(_), .. }] = arguments[..]
        && function.pools()
    {
        return Ok(Expr::new(op, arguments, kind));
    }
    if function.kind == AggregateKind::Mean {
        return mean(op, name, &function.signature, arguments);
    }
    apply(op, name, &function.signature, arguments)
}

/// The rules for an aggregate's arguments that its signature cannot state.
fn check_aggregate(kind: AggregateKind, arguments: &[Expr]) -> Result<()> {
    if let Some(inner) = arguments.iter().find(|argument| argument.has_aggregate()) {
        return Err(Error::invalid("an aggregate cannot hold another").at(inner.span));
    }

    for argument in arguments {
        refuse_window(argument, "an aggregate")?;
    }

    let is_share = |expr: &Expr| {
        let share = expr.as_constant().and_then(Value::as_f64);
        share.is_some_and(|share| (0.0..=1.0).contains(&share))
    };
    match (kind, arguments) {
        (AggregateKind::Extreme(_), [_, key]) | (AggregateKind::Mode, [key])
            if matches!(key.kind, Type::Vector(_)) =>
        {
            Err(wrong_type(key, "something that has an order"))
        }
        (AggregateKind::Quantile, [_, share, ..]) if !is_share(share) => {
            Err(Error::invalid("expected a constant from 0 to 1").at(share.span))
        }
        (AggregateKind::Concat, [_, separator, ..]) if separator.as_constant().is_none() => {
            Err(Error::invalid("expected a constant").at(separator.span))
        }
        _ => Ok(()),
    }
}

/// Fails if an expression holds a window function. `place` is what errors call where it is.
pub(super) fn refuse_window(expr: &Expr, place: &str) -> Result<()> {
    let Some(call) = expr.parts().find(|part| matches!(part.op, Op::Window(_))) else {
        return Ok(());
    };
    Err(Error::invalid(format!("{place} cannot hold a window function"))
        .help("select it in a subquery or in WITH, and use its column")
        .at(call.span))
}

/// Besides numbers, `avg` takes conditions.
fn mean(op: Op, name: &Name, signature: &Signature, arguments: Vec<Expr>) -> Result<Expr> {
    // The mean of a condition is the share of rows that meet it.
    let as_number = |argument: Expr| match argument.kind {
        Type::Boolean => argument.to(Type::Integer),
        _ => Ok(argument),
    };
    apply(op, name, signature, arguments.into_iter().map(as_number).collect::<Result<_>>()?)
}

/// Fails unless a call has as many arguments as its function takes.
pub(super) fn check_count(name: &Name, takes: RangeInclusive<usize>, given: usize) -> Result<()> {
    if takes.contains(&given) {
        return Ok(());
    }

    let mut expected = counted(*takes.end(), "argument");
    if takes.start() != takes.end() {
        expected = format!("{} to {expected}", takes.start());
    }
    Err(Error::invalid(format!("{} takes {expected}, not {given}", name.text)))
}

/// Checks and converts the arguments by a signature, and builds the call.
fn apply(op: Op, name: &Name, signature: &Signature, arguments: Vec<Expr>) -> Result<Expr> {
    let Signature { takes, min_arguments, max_arguments, returns } = *signature;
    check_count(name, min_arguments..=max_arguments, arguments.len())?;

    let arguments = match takes {
        [Argument::Alike] => unify(arguments)?,
        _ => arguments
            .into_iter()
            .enumerate()
            .map(|(index, argument)| coerce(argument, takes[index.min(takes.len() - 1)]))
            .collect::<Result<_>>()?,
    };

    let kind = match returns {
        Returns::Always(kind) => kind,
        Returns::First => arguments[0].kind,
    };
    Ok(Expr::new(op, arguments, kind))
}

impl Expr {
    /// `self = value`, typed as if it were written in a statement.
    pub fn equals(self, value: impl Into<Value>) -> Result<Self> {
        binary(self, Operator::Equal, Self::constant(value))
    }
}
