//! The typing rules: what each operator and function takes, and what it gives.

use landql_core::value::Type;
use landql_core::words::counted;
use landql_core::{Error, Result, Value};
use landql_grammar::ast::{Name, Operator};

use crate::exec::{
    AGGREGATES, AggregateKind, Argument, Expr, FUNCTIONS, Op, Returns, function_names,
};

fn wrong_type(expr: &Expr, expected: &str) -> Error {
    Error::invalid(format!("expected {expected}, but this is {}", expr.kind)).at(expr.span)
}

/// An expression as an argument of some sort.
pub(super) fn take(expr: Expr, argument: Argument) -> Result<Expr> {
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
pub(super) fn alike(mut exprs: Vec<Expr>) -> Result<Vec<Expr>> {
    let quoted = |expr: &Expr| matches!(expr.op, Op::Constant(Value::Text(_)));
    let mut common = Type::Null;
    for expr in exprs.iter().filter(|expr| !quoted(expr)) {
        common = common.common(expr.kind).ok_or_else(|| mismatch(common, expr))?;
    }
    for expr in exprs.iter_mut().filter(|expr| quoted(expr)) {
        let text = expr.as_constant().and_then(Value::as_str).unwrap_or_default();
        let own = match common {
            Type::Null | Type::Text => Type::Text,
            Type::Integer if text.trim().parse::<i64>().is_err() => Type::Float,
            other => other,
        };
        *expr = expr.clone().to(own)?;
        common = common.common(own).unwrap_or(common);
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
    let both = alike(vec![left, right])?;
    match both[0].kind {
        Type::Vector(_) => Err(Error::invalid("embeddings cannot be compared like this")
            .help("use cosine(a, b) or SIMILAR TO")
            .at(both[0].span)),
        Type::Null => both.into_iter().map(|expr| expr.to(Type::Integer)).collect(),
        _ => Ok(both),
    }
}

pub(super) fn binary(left: Expr, operator: Operator, right: Expr) -> Result<Expr> {
    let each =
        |left, right, argument| Result::Ok(vec![take(left, argument)?, take(right, argument)?]);
    let arguments = match operator {
        Operator::Concat => vec![left.to(Type::Text)?, right.to(Type::Text)?],
        Operator::Divide => each(left, right, Argument::Float)?,
        Operator::Add
        | Operator::Subtract
        | Operator::Multiply
        | Operator::IntegerDivide
        | Operator::Remainder => alike(each(left, right, Argument::Number)?)?,
        _ => return Ok(Expr::test(Op::Binary(operator), comparable(left, right)?)),
    };
    let kind = arguments[0].kind;
    Ok(Expr::new(Op::Binary(operator), arguments, kind))
}

pub(super) fn cast(value: Expr, to: &Name) -> Result<Expr> {
    const NAMES: [(Type, &[&str]); 4] = [
        (Type::Integer, &["integer", "int", "bigint", "smallint"]),
        (Type::Float, &["float", "double", "real", "numeric", "decimal"]),
        (Type::Text, &["text", "varchar", "string"]),
        (Type::Boolean, &["boolean", "bool"]),
    ];
    let unknown = || {
        Error::unknown(
            format!("there is no type {}", to.text),
            &to.text,
            NAMES.map(|(_, names)| names[0]),
        )
        .at(to.span)
    };
    let (kind, _) = NAMES
        .into_iter()
        .find(|(_, names)| names.iter().any(|name| to.is(name)))
        .ok_or_else(unknown)?;
    value.to(kind)
}

pub(super) fn call(name: &Name, distinct: bool, arguments: Vec<Expr>) -> Result<Expr> {
    let named = |names: &[&str]| names.iter().any(|known| name.is(known));
    if let Some(function) = FUNCTIONS.iter().find(|function| named(function.names)) {
        if distinct {
            return Err(Error::invalid("DISTINCT goes only with aggregates such as count"));
        }
        return signature(
            Op::Call(function),
            name,
            function.takes,
            function.count,
            function.returns,
            arguments,
        );
    }
    let Some(function) = AGGREGATES.iter().find(|function| named(function.names)) else {
        return Err(Error::unknown(
            format!("there is no function {}", name.text),
            &name.text,
            function_names(),
        )
        .at(name.span));
    };
    if let Some(inner) = arguments.iter().find(|argument| argument.has_aggregate()) {
        return Err(Error::invalid("an aggregate cannot hold another").at(inner.span));
    }
    let op = Op::Aggregate { kind: function.kind, distinct };
    let second = arguments.get(1).map(|second| (second.as_constant(), second.span));
    match (function.kind, &arguments[..], second) {
        (AggregateKind::Mean, [Expr { kind: kind @ Type::Vector(_), .. }], _) => {
            return Ok(Expr::new(op, arguments.clone(), *kind));
        }
        (AggregateKind::Extreme(_), [.., key], _) if matches!(key.kind, Type::Vector(_)) => {
            return Err(wrong_type(key, "something that has an order"));
        }
        (AggregateKind::Quantile, _, Some((share, span)))
            if !share.and_then(Value::as_f64).is_some_and(|share| (0.0..=1.0).contains(&share)) =>
        {
            return Err(Error::invalid("expected a constant from 0 to 1").at(span));
        }
        (AggregateKind::Concat, _, Some((None, span))) => {
            return Err(Error::invalid("expected a constant").at(span));
        }
        _ => {}
    }
    // The mean of a condition is the share of rows that meet it.
    let counted = |argument: Expr| {
        if argument.kind == Type::Boolean && function.kind == AggregateKind::Mean {
            argument.to(Type::Integer)
        } else {
            Ok(argument)
        }
    };
    let arguments = arguments.into_iter().map(counted).collect::<Result<_>>()?;
    signature(
        op,
        name,
        function.takes,
        (function.least, function.takes.len()),
        function.returns,
        arguments,
    )
}

fn signature(
    op: Op,
    name: &Name,
    takes: &[Argument],
    (least, most): (usize, usize),
    returns: Returns,
    arguments: Vec<Expr>,
) -> Result<Expr> {
    if !(least..=most).contains(&arguments.len()) {
        let from = if least == most { String::new() } else { format!("{least} to ") };
        return Err(Error::invalid(format!(
            "{} takes {from}{}, not {}",
            name.text,
            counted(most, "argument"),
            arguments.len()
        )));
    }
    let arguments = match takes {
        [Argument::Alike] => alike(arguments)?,
        _ => arguments
            .into_iter()
            .enumerate()
            .map(|(index, argument)| take(argument, takes[index.min(takes.len() - 1)]))
            .collect::<Result<_>>()?,
    };
    let kind = match returns {
        Returns::Always(kind) => kind,
        Returns::First => arguments[0].kind,
    };
    Ok(Expr::new(op, arguments, kind))
}

impl Expr {
    pub fn equals(self, value: impl Into<Value>) -> Result<Self> {
        binary(self, Operator::Equal, Self::constant(value))
    }
}
