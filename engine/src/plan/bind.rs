//! Binds an expression of the syntax tree within a scope.

use std::sync::Arc;

use landql_core::{Error, Result, Value};
use landql_grammar::ast::{self, ExprKind, Operator, Query};

use super::Scope;
use super::operands::{alike, binary, call, cast, comparable, take};
use super::similar::require_limit;
use crate::exec::{Argument, Expr, KeySet, Op, Plan, Shared, convert};

/// A list up to this long becomes comparisons, by which a scan can skip blocks.
const SHORT_LIST: usize = 8;

impl Scope<'_> {
    pub fn bind(&self, expr: &ast::Expr) -> Result<Expr> {
        let bound = self.build(expr).map_err(|error| error.at(expr.span))?;
        Expr { span: expr.span, ..bound }.folded()
    }

    /// An expression on single rows, in a clause that allows no aggregate.
    pub fn row_value(&self, expr: &ast::Expr, clause: &str) -> Result<Expr> {
        let bound = self.bind(expr)?;
        if let Some(aggregate) = bound.parts().find(|part| matches!(part.op, Op::Aggregate { .. }))
        {
            let error =
                Error::invalid(format!("{clause} cannot hold an aggregate")).at(aggregate.span);
            return Err(if clause == "WHERE" {
                error.help("conditions on groups go in HAVING")
            } else {
                error
            });
        }
        Ok(bound)
    }

    pub fn condition(&self, expr: &ast::Expr, clause: &str) -> Result<Expr> {
        take(self.row_value(expr, clause)?, Argument::Boolean)
    }

    fn all(&self, exprs: &[ast::Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.bind(expr)).collect()
    }

    fn as_(&self, expr: &ast::Expr, argument: Argument) -> Result<Expr> {
        take(self.bind(expr)?, argument)
    }

    // Each arm is one call, which keeps this frame small, as deep expressions need.
    fn build(&self, expr: &ast::Expr) -> Result<Expr> {
        match &expr.kind {
            ExprKind::Null => Ok(Expr::constant(Value::Null)),
            ExprKind::Boolean(value) => Ok(Expr::constant(*value)),
            ExprKind::Integer(value) => Ok(Expr::constant(*value)),
            ExprKind::Float(value) => Ok(Expr::constant(*value)),
            ExprKind::Text(value) => Ok(Expr::constant(value.as_str())),
            ExprKind::Parameter(index) => self.parameter(*index),
            ExprKind::List(axes) => self.vector(axes),
            ExprKind::Column { table, name } => self.resolve(table.as_ref(), name),
            ExprKind::Not(condition) => self.logic(Op::Not, std::slice::from_ref(condition)),
            ExprKind::Negate(value) => {
                binary(Expr::constant(0), Operator::Subtract, self.bind(value)?)
            }
            ExprKind::And(conditions) => self.logic(Op::And, conditions),
            ExprKind::Or(conditions) => self.logic(Op::Or, conditions),
            ExprKind::Binary(left, operator, right) => {
                binary(self.bind(left)?, *operator, self.bind(right)?)
            }
            ExprKind::IsNull(value) => Ok(Expr::test(Op::IsNull, [self.bind(value)?])),
            ExprKind::Same(left, right) => {
                Ok(Expr::test(Op::Same, comparable(self.bind(left)?, self.bind(right)?)?))
            }
            ExprKind::In { value, list } => self.in_list(self.bind(value)?, self.all(list)?),
            ExprKind::InQuery { value, query } => self.in_query(self.bind(value)?, query),
            ExprKind::Subquery(query) => self.scalar(query),
            ExprKind::Between { value, low, high } => self.between(value, low, high),
            ExprKind::Like { value, pattern, any_case } => Ok(Expr::test(
                Op::Like { any_case: *any_case },
                [self.as_(value, Argument::Text)?, self.as_(pattern, Argument::Text)?],
            )),
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref())
            }
            ExprKind::Cast { value, to } => cast(self.bind(value)?, to),
            ExprKind::Call { name, distinct, arguments } => {
                call(name, *distinct, self.all(arguments)?)
            }
            ExprKind::Within(area) => {
                Ok(Expr::test(Op::Within(Arc::new(self.area(area)?)), self.lon_lat("WITHIN")?))
            }
        }
    }

    fn parameter(&self, index: usize) -> Result<Expr> {
        match self.planner.parameters.get(index) {
            Some(&Value::Float(number)) => Ok(Expr::constant(number)),
            Some(Value::Vector(axes)) if axes.is_empty() => {
                Err(Error::invalid("the vector given for this ? is empty"))
            }
            Some(value) => Ok(Expr::constant(value.clone())),
            None => Err(Error::invalid("no value was given for this ?")),
        }
    }

    fn vector(&self, axes: &[ast::Expr]) -> Result<Expr> {
        let axes = axes
            .iter()
            .map(|axis| Ok(self.planner.number(axis)? as f32))
            .collect::<Result<Vec<_>>>()?;
        if axes.is_empty() {
            Err(Error::invalid("a vector needs at least one axis"))
        } else {
            Ok(Expr::constant(axes))
        }
    }

    fn logic(&self, op: Op, conditions: &[ast::Expr]) -> Result<Expr> {
        Ok(Expr::test(
            op,
            conditions
                .iter()
                .map(|condition| self.as_(condition, Argument::Boolean))
                .collect::<Result<Vec<_>>>()?,
        ))
    }

    fn compare(&self, value: &Expr, operator: Operator, other: Expr) -> Result<Expr> {
        binary(self.copy(value)?, operator, other)?.folded()
    }

    fn between(&self, value: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Result<Expr> {
        let value = self.bind(value)?.reusable();
        let low = self.compare(&value, Operator::GreaterOrEqual, self.bind(low)?)?;
        Ok(Expr::test(
            Op::And,
            [low, self.compare(&value, Operator::LessOrEqual, self.bind(high)?)?],
        ))
    }

    fn in_list(&self, value: Expr, list: Vec<Expr>) -> Result<Expr> {
        if list.len() <= SHORT_LIST || list.iter().any(|item| item.as_constant().is_none()) {
            let value = value.reusable();
            let tests = list.into_iter().map(|item| self.compare(&value, Operator::Equal, item));
            return Ok(Expr::test(Op::Or, tests.collect::<Result<Vec<_>>>()?));
        }
        let all = alike([value].into_iter().chain(list).collect())?;
        let value = comparable(all[0].clone(), all[0].clone())?.remove(0);
        let mut set = KeySet::new([value.kind])?;
        set.insert(&[value.kind.array(all[1..].iter().filter_map(Expr::as_constant))])?;
        Ok(Expr::test(Op::In(Shared(set.into())), [value]))
    }

    /// A subquery that stands for values, and its one column.
    fn one_column(&self, query: &Query) -> Result<(Plan, usize)> {
        let plan = self.planner.query(query)?;
        match plan.visible()[..] {
            [column] => Ok((plan, column)),
            ref columns => Err(Error::invalid(format!(
                "this subquery must have one column, not {}",
                columns.len()
            ))
            .at(query.span)),
        }
    }

    fn in_query(&self, value: Expr, query: &Query) -> Result<Expr> {
        let (plan, column) = self.one_column(query)?;
        require_limit(plan.default_limit, "IN")?;
        let value =
            comparable(value, Expr { span: query.span, ..Expr::column(&plan.fields, column) })?
                .remove(0);
        let mut set = KeySet::new([value.kind])?;
        for batch in plan.run(&plan.needing([column]), self.planner.context)? {
            set.insert(&[convert(batch?.column(column), value.kind)?])?;
        }
        Ok(Expr::test(Op::In(Shared(set.into())), [value]))
    }

    fn scalar(&self, query: &Query) -> Result<Expr> {
        let (plan, column) = self.one_column(query)?;
        let mut value = None;
        for batch in plan.run(&plan.needing([column]), self.planner.context)? {
            let batch = batch?;
            if batch.rows + usize::from(value.is_some()) > 1 {
                return Err(Error::invalid(
                    "this subquery gives more than one row, where one value is needed",
                ));
            }
            value = value.or((batch.rows == 1).then(|| Value::of(batch.column(column), 0)));
        }
        Ok(Expr { kind: plan.fields[column].kind, ..Expr::constant(value) })
    }

    fn case(
        &self,
        operand: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?.map(Expr::reusable);
        let values =
            branches.iter().map(|branch| &branch.1).chain(otherwise).map(|value| self.bind(value));
        let null = otherwise.is_none().then(|| Ok(Expr::constant(Value::Null)));
        let values = alike(values.chain(null).collect::<Result<_>>()?)?;
        let kind = values[0].kind;
        let mut arguments = Vec::new();
        for (index, value) in values.into_iter().enumerate() {
            arguments.extend(match (branches.get(index), &operand) {
                (Some((when, _)), Some(operand)) => {
                    Some(self.compare(operand, Operator::Equal, self.bind(when)?)?)
                }
                (Some((when, _)), None) => Some(self.as_(when, Argument::Boolean)?),
                (None, _) => None,
            });
            arguments.push(value);
        }
        Ok(Expr::new(Op::Case, arguments, kind))
    }
}
