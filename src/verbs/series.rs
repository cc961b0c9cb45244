//! The columns, axes and components that a verb names.

use landql_core::value::Type;
use landql_core::variables::{Variable, is_variable};
use landql_core::words::{axis_name, excerpt};
use landql_core::{Error, Result};
use landql_engine::exec::{Expr, Op};
use landql_engine::plan::Scope;
use landql_grammar::ast::{Columns, Name};
use landql_storage::Comment;

#[derive(Clone)]
pub(super) struct Series {
    pub name: String,
    pub expr: Expr,
    comment: Option<Box<Comment>>,
}

impl Series {
    pub fn of(scope: &Scope, expr: Expr) -> Self {
        match expr.op {
            Op::Column(index) => Self {
                name: scope.fields[index].name.clone(),
                comment: scope.fields[index].comment.clone(),
                expr,
            },
            _ => Self { name: expr.show(scope.fields), comment: None, expr },
        }
    }

    pub fn unnamed(expr: Expr) -> Self {
        Self { name: String::new(), expr, comment: None }
    }

    /// One of any type.
    pub fn named(scope: &Scope, name: &Name) -> Result<Self> {
        Ok(Self::of(scope, scope.resolve(None, name)?))
    }

    pub fn numeric(scope: &Scope, name: &Name) -> Result<Self> {
        let series = Self::named(scope, name)?;
        match series.expr.kind {
            kind if kind.is_number() || kind == Type::Boolean => Ok(series),
            kind => {
                Err(Error::invalid(format!("{} is {kind}, and a number is needed here", name.text))
                    .at(name.span))
            }
        }
    }

    pub fn all_numeric(scope: &Scope, names: &[Name]) -> Result<Vec<Self>> {
        names.iter().map(|name| Self::numeric(scope, name)).collect()
    }

    pub fn axes(scope: &Scope) -> Result<Vec<Self>> {
        let (embedding, dimension) = scope.embedding("DIMENSIONS")?;
        let axis = |axis| Self {
            name: axis_name(axis),
            expr: Expr::new(
                Op::Axis(axis),
                vec![Expr::column(scope.fields, embedding)],
                Type::Float,
            ),
            comment: None,
        };
        Ok((0..dimension).map(axis).collect())
    }

    pub fn variables(scope: &Scope) -> Vec<Self> {
        let fields = scope.fields.iter().enumerate();
        let variables = fields.filter(|(_, field)| {
            !field.hidden && is_variable(&field.name, field.kind, field.comment.as_deref())
        });
        variables.map(|(index, _)| Self::of(scope, Expr::column(scope.fields, index))).collect()
    }

    /// The variables, of which there must be some.
    pub fn some_variables(scope: &Scope) -> Result<Vec<Self>> {
        Some(Self::variables(scope)).filter(|all| !all.is_empty()).ok_or_else(|| {
            Error::invalid(
                "there are no variables here: no numeric columns but \
                identifiers, coordinates and the year",
            )
        })
    }

    /// What a verb's list stands for, each once.
    pub fn listed(
        scope: &Scope,
        list: &[Columns],
        named: fn(&Scope, &Name) -> Result<Self>,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in list {
            match entry {
                Columns::Named(name) => all.push(named(scope, name)?),
                Columns::Dimensions(span) => {
                    all.extend(Self::axes(scope).map_err(|error| error.at(*span))?)
                }
                Columns::Variables(span) => {
                    all.extend(Self::some_variables(scope).map_err(|error| error.at(*span))?)
                }
            }
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|series| seen.insert(series.name.clone()));
        Ok(all)
    }

    /// Whether it is an axis or a component.
    pub fn is_of_embedding(&self) -> bool {
        !matches!(self.expr.op, Op::Column(_))
    }

    pub fn variable(&self) -> Variable<'_> {
        Variable::new(&self.name, self.comment.as_deref())
    }

    /// Some names for `EXPLAIN`.
    pub fn summary(all: &[Self]) -> String {
        excerpt(&Vec::from_iter(all.iter().map(|series| &series.name[..])).join(", "), 60)
    }
}
