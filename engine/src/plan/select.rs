//! Plans `SELECT`: rows, search, groups, order, window, and last the columns.

use landql_core::value::{MOST_COLUMNS, Type};
use landql_core::words::UniqueNames;
use landql_core::{Error, Result};
use landql_grammar::ast::{self, ExprKind, Query, Select, SelectItem};

use super::from::From;
use super::group::group;
use super::operands::take;
use super::similar::{DEFAULT_LIMIT, RESULTS, Similar, require_limit};
use super::{Planner, Scope, arrange};
use crate::exec::{AggregateKind, Argument, Distinct, Expr, Field, Op, Plan, Project};

/// A column of the result.
struct Output {
    field: Field,
    expr: Expr,
}

impl Planner<'_> {
    pub(super) fn select(&self, select: &Select, query: &Query) -> Result<Plan> {
        let from = From::new(self, select, if select.similar.is_some() { &RESULTS } else { &[] })?;
        let inherited = from.default_limit();
        require_limit(inherited.filter(|_| select.similar.is_some()), "the enclosing search")?;
        let similar = select
            .similar
            .as_ref()
            .map(|similar| {
                Similar::new(self, similar, &from).map_err(|error| error.at(similar.span))
            })
            .transpose()?;
        let mut scope =
            Scope::new(self, similar.as_ref().map_or(&from.fields, |similar| &similar.fields));
        scope.aliases.extend(similar.iter().flat_map(|similar| similar.computed.clone()));

        let mut outputs = self.outputs(&mut scope, &select.items, query)?;
        let conditions =
            query.filter.as_ref().map(|filter| scope.condition(filter, "WHERE")).transpose()?;
        let conditions = conditions.map(Expr::conjuncts).unwrap_or_default();
        let keys = select
            .group_by
            .iter()
            .map(|key| group_key(&scope, &outputs, key))
            .collect::<Result<Vec<_>>>()?;
        let mut having = select
            .having
            .as_ref()
            .map(|having| take(scope.bind(having)?, Argument::Boolean))
            .transpose()?;
        let mut order = query
            .order_by
            .iter()
            .map(|key| order_key(&scope, &outputs, &key.expr))
            .collect::<Result<Vec<_>>>()?;

        let mut window = self.window(query)?;
        let results = || outputs.iter().map(|output| &output.expr).chain(&order).chain(&having);
        let is_grouped = !keys.is_empty() || having.is_some() || results().any(Expr::has_aggregate);

        // A search's default few hits are for looking at. Nothing may take them for all the rows.
        let own = similar.as_ref().and_then(|search| search.default_limit(&conditions, window.1));
        let default_limit = own.or(inherited);
        if is_grouped {
            require_limit(
                default_limit,
                if keys.is_empty() { "the aggregate" } else { "GROUP BY" },
            )?;
        }
        require_limit(default_limit.filter(|_| select.distinct), "DISTINCT")?;
        require_limit(inherited.filter(|_| results().any(Expr::has_component)), "a component")?;
        if let Some(clause) = picking_clause(query, window) {
            require_limit(inherited, clause)?;
        }

        // A threshold suggests that all the rows above it are wanted, but LIMIT comes first.
        let counts_hits = matches!(query.limit, Some(ast::Limit::Rows(_)));
        let has_threshold = similar
            .as_ref()
            .is_some_and(|search| search.default_limit(&conditions, None).is_none());
        if counts_hits && has_threshold && !is_grouped && !order.is_empty() {
            self.context.note(
                "with SIMILAR TO, LIMIT picks the most similar rows, which ORDER BY then sorts; to \
                sort all that pass, put the search in FROM (...)",
            );
        }

        let mut plan = match &similar {
            Some(similar) => {
                // Groups come in the order of their first rows, unless ORDER BY settles it.
                let order_matters = !is_grouped
                    || keys.iter().any(|key| !order.contains(key))
                    || results().any(depends_on_order);
                similar.plan(
                    &from,
                    &scope,
                    conditions,
                    std::mem::take(&mut window),
                    order_matters,
                )?
            }
            None => from.plan(&scope, conditions)?,
        };
        if is_grouped {
            if similar.is_some() && counts_hits && !keys.is_empty() {
                self.context.note(
                    "with SIMILAR TO, LIMIT counts the hits that are grouped; to \
                    limit the groups, put this query in FROM (...)",
                );
            }
            plan = group(
                plan,
                keys,
                outputs
                    .iter_mut()
                    .map(|output| &mut output.expr)
                    .chain(&mut having)
                    .chain(&mut order),
            )?;
            plan = plan.filtered(having.into_iter().collect());
        } else if !select.distinct
            && select.items.iter().any(|item| matches!(item, SelectItem::Star { .. }))
        {
            carry_hidden(&scope, &select.items, &mut outputs);
        }
        let (fields, exprs): (Vec<_>, Vec<_>) =
            outputs.into_iter().map(|output| (output.field, output.expr)).unzip();
        if !select.distinct {
            let input = arrange(plan, &query.order_by, order, window);
            let mut plan = Plan::new(fields, Project { input, exprs });
            plan.default_limit = default_limit;
            return Ok(plan);
        }
        for key in &mut order {
            let missing = || {
                Error::invalid("with DISTINCT, ORDER BY can use only the columns selected")
                    .at(key.span)
            };
            *key = Expr::column(
                &fields,
                exprs.iter().position(|expr| expr == key).ok_or_else(missing)?,
            );
        }
        Ok(arrange(
            Plan::new(fields, Project { input: plan, exprs }).then(Distinct),
            &query.order_by,
            order,
            window,
        ))
    }

    /// The select list, whose aliases join the scope one by one.
    fn outputs(
        &self,
        scope: &mut Scope,
        items: &[SelectItem],
        query: &Query,
    ) -> Result<Vec<Output>> {
        let computed = scope.aliases.clone();
        let mut outputs = Vec::new();
        for item in items {
            match item {
                SelectItem::Star { table, span } => {
                    table.iter().try_for_each(|table| scope.check_qualifier(table))?;
                    if scope.fields.is_empty() {
                        return Err(Error::invalid("* needs a FROM").at(*span));
                    }
                    outputs.extend(star(scope, table.as_ref(), *span));
                    for (name, expr) in computed.iter().filter(|_| table.is_none()) {
                        outputs.push(Output::of(scope, expr.clone(), Some(name.clone())));
                    }
                }
                SelectItem::Expr { expr, alias } => {
                    let bound = scope.bind(expr)?;
                    let name = match alias {
                        Some(alias) => Some(alias.text.clone()),
                        None => self.implied_name(scope, expr, &bound),
                    };
                    if let Some(alias) = alias {
                        scope.aliases.push((alias.text.clone(), bound.clone().reusable()));
                    }
                    outputs.push(Output::of(scope, bound, name));
                }
            }
            if outputs.len() > MOST_COLUMNS {
                return Err(Error::invalid(format!("a result has at most {MOST_COLUMNS} columns"))
                    .at(query.span));
            }
        }
        // JSON keys and a table's columns must differ.
        let mut names = UniqueNames::default();
        for Output { field, .. } in &mut outputs {
            let qualifier = field.qualifier.take().filter(|_| names.is_taken(&field.name));
            field.name = names.claim(
                &qualifier.map_or(field.name.clone(), |table| format!("{table}.{}", field.name)),
            );
        }
        Ok(outputs)
    }

    /// What an expression without an alias is called, unless it is a column or an axis.
    fn implied_name(&self, scope: &Scope, expr: &ast::Expr, bound: &Expr) -> Option<String> {
        match (&expr.kind, &bound.op) {
            (ExprKind::Column { .. }, Op::Column(_) | Op::Axis(_) | Op::Component(..)) => None,
            (ExprKind::Column { name, .. }, _) => {
                scope.aliases.iter().map(|alias| &alias.0).rfind(|alias| name.is(alias)).cloned()
            }
            _ => Some(Vec::from_iter(self.written(expr.span).split_whitespace()).join(" ")),
        }
    }
}

/// The clause by which a query picks among its input's rows, if it would pick differently were
/// there more than a search's default few.
fn picking_clause(query: &Query, (offset, limit): (usize, Option<usize>)) -> Option<&'static str> {
    if query.filter.is_some() {
        Some("the enclosing WHERE")
    } else if offset > 0 {
        Some("the enclosing OFFSET")
    } else if limit.is_some_and(|limit| limit > DEFAULT_LIMIT || !query.order_by.is_empty()) {
        Some("the enclosing LIMIT")
    } else {
        None
    }
}

/// Whether it has an aggregate whose value depends on the order of the rows.
fn depends_on_order(expr: &Expr) -> bool {
    expr.parts().any(|part| match part.op {
        Op::Aggregate { kind: AggregateKind::First | AggregateKind::Concat, .. } => true,
        // Among equal keys, arg_min and arg_max take the first.
        Op::Aggregate { kind: AggregateKind::Extreme(_), .. } => part.arguments.len() > 1,
        _ => false,
    })
}

/// The columns in scope that `*` or `table.*` shows.
fn star(scope: &Scope, table: Option<&ast::Name>, span: ast::Span) -> impl Iterator<Item = Output> {
    let is_shown = move |field: &Field| match table {
        Some(table) => field.is_of(table) && !is_carried(field),
        None => !field.hidden,
    };
    let shown = (0..scope.fields.len()).filter(move |&index| is_shown(&scope.fields[index]));
    shown.map(move |index| {
        Output::of(scope, Expr { span, ..Expr::column(scope.fields, index) }, None)
    })
}

impl Output {
    /// Without a name, it takes that of the column or axis that it is.
    fn of(scope: &Scope, expr: Expr, name: Option<String>) -> Self {
        let mut field = match expr.op {
            Op::Column(index) => Field { hidden: false, ..scope.fields[index].clone() },
            _ => Field {
                origin: expr.columns().find_map(|index| scope.fields[index].origin.clone()),
                ..Field::new("", expr.kind)
            },
        };
        if name.is_some() || field.name.is_empty() {
            (field.name, field.qualifier) = (name.unwrap_or_else(|| expr.show(scope.fields)), None);
        }
        Self { field, expr }
    }
}

fn is_carried(field: &Field) -> bool {
    field.hidden && (field.is("rowid") || matches!(field.kind, Type::Vector(_)))
}

/// `*` does not show the embedding and `rowid`, but hands them on to an enclosing statement.
fn carry_hidden(scope: &Scope, items: &[SelectItem], outputs: &mut Vec<Output>) {
    for (index, field) in scope.fields.iter().enumerate().filter(|(_, field)| is_carried(field)) {
        let starred = items.iter().any(|item| match item {
            SelectItem::Star { table, .. } => table.as_ref().is_none_or(|table| field.is_of(table)),
            SelectItem::Expr { .. } => false,
        });
        if starred && !outputs.iter().any(|output| output.field.is(&field.name)) {
            outputs.push(Output {
                field: Field { qualifier: None, ..field.clone() },
                expr: Expr::column(scope.fields, index),
            });
        }
    }
}

fn group_key(scope: &Scope, outputs: &[Output], key: &ast::Expr) -> Result<Expr> {
    match Planner::ordinal(key, outputs.len())?.map(|index| &outputs[index].expr) {
        Some(output) if output.has_aggregate() => {
            Err(Error::invalid("GROUP BY cannot hold an aggregate").at(key.span))
        }
        Some(output) => scope.copy(output),
        None => scope.row_value(key, "GROUP BY"),
    }
}

/// A bare name here means a column of the result before one of the input.
fn order_key(scope: &Scope, outputs: &[Output], key: &ast::Expr) -> Result<Expr> {
    let named = match &key.kind {
        ExprKind::Column { table: None, name } => {
            outputs.iter().position(|output| output.field.is(&name.text))
        }
        _ => Planner::ordinal(key, outputs.len())?,
    };
    named.map_or_else(|| scope.bind(key), |index| scope.copy(&outputs[index].expr))
}
