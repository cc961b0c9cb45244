//! The verbs beside `SELECT`. Each reads its clauses, gathers arrays, and calls on `stats` and `models`.

mod correlate;
mod fitted;
mod interpret;
mod predict;
mod sample;
mod study;
mod validate;

use landql_grammar::ast::{self, Columns, Name};

pub(crate) use self::correlate::correlate;
pub(crate) use self::interpret::interpret;
pub(crate) use self::predict::predict;
pub(crate) use self::validate::validate;
use crate::exec::{Expr, Op, Plan};
use crate::plan::{Planner, Scope};
use crate::value::Type;
use crate::variables::is_variable;
use crate::words::axis_name;
use crate::{Error, Result};

/// The rows of a verb's source that its `WHERE` picks.
fn input(
    planner: &Planner,
    source: Plan,
    filter: Option<&ast::Expr>,
    results: &[(&str, Type)],
) -> Result<Plan> {
    planner.filter(source, filter).map_err(|error| {
        match error.message().strip_prefix(
            "there is \
        no column ",
        ) {
            Some(name) if results.iter().any(|result| result.0.eq_ignore_ascii_case(name)) => error
                .help(
                    "WHERE picks the rows that go in; to pick among the results, write SELECT \
                * FROM (...) WHERE",
                ),
            _ => error,
        }
    })
}

/// A numeric column, axis or component that a verb works on.
#[derive(Clone)]
struct Series {
    name: String,
    expr: Expr,
}

impl Series {
    fn named(scope: &Scope, name: &Name) -> Result<Self> {
        let expr = scope.resolve(None, name)?;
        if !expr.kind.is_number() && expr.kind != Type::Boolean {
            return Err(Error::invalid(format!(
                "{} is {}, and a number is needed here",
                name.text, expr.kind
            ))
            .at(name.span));
        }
        Ok(Self::of(scope, expr))
    }

    fn of(scope: &Scope, expr: Expr) -> Self {
        let name = if let Op::Column(index) = expr.op {
            scope.fields[index].name.clone()
        } else {
            expr.show(scope.fields)
        };
        Self { name, expr }
    }

    fn all_named(scope: &Scope, names: &[Name]) -> Result<Vec<Self>> {
        names.iter().map(|name| Self::named(scope, name)).collect()
    }

    fn axes(scope: &Scope) -> Result<Vec<Self>> {
        let (embedding, dimension) = scope.embedding("DIMENSIONS")?;
        let axis = |axis| Self {
            name: axis_name(axis),
            expr: Expr::new(
                Op::Axis(axis),
                vec![Expr::column(scope.fields, embedding)],
                Type::Float,
            ),
        };
        Ok((0..dimension).map(axis).collect())
    }

    fn variables(scope: &Scope) -> Vec<Self> {
        let fields = scope.fields.iter().enumerate().filter(|(_, field)| {
            !field.hidden && is_variable(&field.name, field.kind, field.comment.as_deref())
        });
        fields
            .map(|(index, field)| Self {
                name: field.name.clone(),
                expr: Expr::column(scope.fields, index),
            })
            .collect()
    }

    /// What a verb's list stands for, each once.
    fn listed(scope: &Scope, list: &[Columns]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in list {
            match entry {
                Columns::Named(name) => all.push(Self::named(scope, name)?),
                Columns::Dimensions(span) => {
                    all.extend(Self::axes(scope).map_err(|error| error.at(*span))?)
                }
                Columns::Variables(span) => match Self::variables(scope) {
                    none if none.is_empty() => {
                        return Err(Error::invalid(
                            "there are no variables \
                        here: no numeric columns but identifiers, coordinates and the year",
                        )
                        .at(*span));
                    }
                    variables => all.extend(variables),
                },
            }
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|series| seen.insert(series.name.clone()));
        Ok(all)
    }

    /// Some names for `EXPLAIN`.
    fn summary(all: &[Self]) -> String {
        crate::words::excerpt(
            &Vec::from_iter(all.iter().map(|series| &series.name[..])).join(", "),
            60,
        )
    }
}

pub(crate) fn apply(_: &Planner, _: &ast::Apply, _: Option<&ast::Expr>) -> Result<Plan> {
    Err(Error::invalid("not built"))
}

pub(crate) fn show_finding(_: &Planner, _: ast::Finding, _: &Name) -> Result<Plan> {
    Err(Error::invalid("not built"))
}

pub(crate) fn show_models(_: &Planner) -> Result<Plan> {
    Err(Error::invalid("not built"))
}
