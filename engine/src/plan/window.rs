//! Binds and plans the window functions.
//!
//! A call is first bound like any expression, so that grouping can rewrite its arguments. After
//! any grouping, the rows are sorted for each call in turn, and a `Window` adds its values as a
//! column, which then takes the call's place.

use arrow::compute::SortOptions;
use landql_core::value::Type;
use landql_core::words::{grouped, list};
use landql_core::{Error, Result, Value};
use landql_grammar::ast::{self, ExprKind, Name, Over};

use super::Scope;
use super::order::sort_options;
use super::typing::{check_count, refuse_window, unify};
use crate::exec::{DEEPEST_PLAN, Plan, Window};
use crate::expr::{Expr, Op, SortKey, WINDOW_FUNCTIONS, WindowCall, WindowFunction};
use crate::field::Field;

/// The most rows that `lag` looks back, all of which it holds.
const LONGEST_LAG: usize = 1_000_000;

impl Scope<'_> {
    /// `call OVER (...)`
    pub(super) fn window(&self, call: &ast::Expr, over: &Over) -> Result<Expr> {
        let ExprKind::Call { name, distinct: false, arguments } = &call.kind else {
            return Err(no_window_function().at(call.span));
        };
        let (function, mut arguments) = self.window_function(name, arguments)?;
        let kind = arguments.first().map_or(Type::Integer, |value| value.kind);

        // A key that is the same in every row neither parts the rows nor orders them.
        let varies = |key: &Expr| key.as_constant().is_none() && key.kind != Type::Null;
        let mut window = WindowCall { function, partition_keys: 0, order: Vec::new() };
        for key in self.bind_all(&over.partition_by)?.into_iter().filter(varies) {
            window.partition_keys += 1;
            arguments.push(key);
        }
        for written in &over.order_by {
            let key = self.bind(&written.expr)?;
            if varies(&key) {
                window.order.push(sort_options(written).into());
                arguments.push(key);
            }
        }

        for argument in &arguments {
            refuse_window(argument, "a window function")?;
        }
        Ok(Expr::new(Op::Window(Box::new(window)), arguments, kind))
    }

    /// The function that a call names, and those of its arguments that are evaluated.
    fn window_function(
        &self,
        name: &Name,
        arguments: &[ast::Expr],
    ) -> Result<(WindowFunction, Vec<Expr>)> {
        let function =
            WindowFunction::named(name).ok_or_else(|| no_window_function().at(name.span))?;
        let WindowFunction::Lag(usual_rows) = function else {
            check_count(name, 0..=0, arguments.len())?;
            return Ok((function, Vec::new()));
        };

        check_count(name, 1..=3, arguments.len())?;
        let mut arguments = self.bind_all(arguments)?.into_iter();
        let value = arguments.next().expect("the count is checked");
        let rows = arguments.next().map_or(Ok(usual_rows), |rows| lag_rows(&rows))?;
        let default = arguments.next().unwrap_or(Expr::constant(Value::Null));
        Ok((WindowFunction::Lag(rows), unify(vec![value, default])?))
    }
}

fn lag_rows(rows: &Expr) -> Result<usize> {
    let count = rows.as_constant().and_then(Value::as_i64).and_then(|rows| rows.try_into().ok());
    count.filter(|&count| count <= LONGEST_LAG).ok_or_else(|| {
        Error::invalid(format!("expected a constant from 0 to {}", grouped(LONGEST_LAG)))
            .help("for a later row, reverse the order with DESC")
            .at(rows.span)
    })
}

fn no_window_function() -> Error {
    let names = list(&WINDOW_FUNCTIONS.map(WindowFunction::name), "and");
    Error::invalid(format!("OVER goes only with {names}"))
        .help("for an aggregate beside each row, use GROUP BY in a subquery and JOIN it")
}

/// `row_number() OVER ()`
pub(super) fn row_number() -> Expr {
    let function = WindowFunction::RowNumber;
    let call = WindowCall { function, partition_keys: 0, order: Vec::new() };
    Expr::new(Op::Window(Box::new(call)), Vec::new(), Type::Integer)
}

/// Adds a column for each window function in `exprs`, and rewrites them to read those.
pub(super) fn add_windows<'a>(
    mut plan: Plan,
    exprs: impl Iterator<Item = &'a mut Expr>,
) -> Result<Plan> {
    let mut calls: Vec<Expr> = Vec::new();
    for expr in exprs {
        expr.rewrite(|part| {
            let is_call = matches!(part.op, Op::Window(_));
            if is_call {
                let index = calls.iter().position(|call| call == part).unwrap_or_else(|| {
                    calls.push(part.clone());
                    calls.len() - 1
                });
                // Each call may add a sort as well as itself.
                if plan.depth() + 2 * calls.len() > DEEPEST_PLAN {
                    return Err(too_many_calls().at(part.span));
                }
                part.op = Op::Column(plan.fields.len() + index);
                part.arguments = Vec::new();
            }
            Ok(!is_call)
        })?;
    }

    let mut sorted_by = Vec::new();
    for call in calls {
        let Op::Window(window) = &call.op else { unreachable!("only calls are listed") };
        let (_, partition_keys, order_keys) = window.split(&call.arguments);
        let options = partition_keys.iter().map(|_| SortOptions::default());
        let options = options.chain(window.order.iter().map(|&order| order.into()));
        let keys: Vec<SortKey> = (partition_keys.iter().chain(order_keys).zip(options))
            .map(|(key, options)| SortKey { expr: key.clone(), options })
            .collect();

        // Calls that follow each other often have one order, and then share a sort.
        if !sorted_by.starts_with(&keys) {
            plan = plan.ordered(keys.clone(), usize::MAX);
            sorted_by = keys;
        }

        let mut fields = plan.fields.to_vec();
        fields.push(Field::new(window.function.name(), call.kind));
        plan = Plan::new(fields, Window { input: plan, call });
    }
    Ok(plan)
}

fn too_many_calls() -> Error {
    Error::invalid(format!("these window functions make a chain of over {DEEPEST_PLAN} steps"))
        .help("store some of them with CREATE TABLE ... AS")
}
