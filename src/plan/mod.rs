//! Turns a syntax tree into a plan: resolves names, checks types, and picks operators.

mod anchor;
mod area;
mod bind;
mod catalog;
mod from;
mod group;
mod operands;
mod options;
mod scope;
mod select;
mod sharded;
mod similar;
mod site;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::compute::SortOptions;
use landql_grammar::ast::{self, Body, Name, Query, Source};
use landql_storage::{Provenance, Snapshot, Table};

pub(crate) use self::anchor::{NO_DIRECTION, no_rows};
pub(crate) use self::options::Options;
pub(crate) use self::scope::Scope;
pub(crate) use self::select::MOST_COLUMNS;
pub(crate) use self::similar::index_kind;
pub(crate) use self::site::{identifier, in_year, site_for};
use crate::context::Context;
use crate::exec::{Expr, Limit, Op, Plan, Scan, Sort, SortKey};
use crate::shards::{Gather, refusal};
use crate::value::Type;
use crate::{Error, Result, Results, Value, ask, verbs};

/// Plans the queries of one statement against one snapshot.
pub(crate) struct Planner<'a> {
    /// `None` until the database's first write.
    pub snapshot: Option<Arc<Snapshot>>,
    pub context: &'a Arc<Context>,
    text: &'a str,
    parameters: &'a [Value],
    /// Whether any table read so far is made up.
    pub synthetic: Cell<bool>,
    /// The tables that the answer comes from.
    pub tables: RefCell<Vec<Arc<Table>>>,
    /// Whether anything outside the database has been read.
    pub read_files: Cell<bool>,
    /// How each `PREDICT` is fitted, in case it is drawn.
    #[cfg(feature = "pictures")]
    pub fits: RefCell<Vec<verbs::FitSummary>>,
    /// The points and places that searches start from, for the same reason.
    #[cfg(feature = "pictures")]
    pub anchors: RefCell<Vec<(crate::geo::Point, String)>>,
    /// A query that each shard is to write its own part of.
    pub per_shard: Cell<Option<ast::Span>>,
    /// The parts of expressions copied for aliases and the like, which could grow without bound.
    copied: Cell<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(
        snapshot: Option<Arc<Snapshot>>,
        context: &'a Arc<Context>,
        text: &'a str,
        parameters: &'a [Value],
    ) -> Self {
        Self {
            snapshot,
            context,
            text,
            parameters,
            synthetic: false.into(),
            tables: RefCell::default(),
            read_files: false.into(),
            #[cfg(feature = "pictures")]
            fits: RefCell::default(),
            #[cfg(feature = "pictures")]
            anchors: RefCell::default(),
            per_shard: None.into(),
            copied: 0.into(),
        }
    }

    /// An ordinary table that the statement answers from.
    pub fn table(&self, name: &Name) -> Result<Arc<Table>> {
        Ok(self.used(self.table_quietly(&name.text).map_err(|error| error.at(name.span))?))
    }

    /// All the rows of a table, wherever they are.
    pub fn scan(&self, name: &Name) -> Result<Plan> {
        let table = self.used(self.any_table(&name.text).map_err(|error| error.at(name.span))?);
        Ok(self.shards_of(&table)?.map_or_else(|| Scan::plan(table), Gather::scan))
    }

    fn used(&self, table: Arc<Table>) -> Arc<Table> {
        if table.info().synthetic {
            self.synthetic.set(true);
            self.context.note(format!(
                "{} is synthetic: its values are made up, and say nothing of the real Earth",
                table.info().name
            ));
        }
        self.tables.borrow_mut().push(table.clone());
        table
    }

    /// What the tables read so far remember of their sources.
    pub fn provenance(&self) -> Provenance {
        let mut all = Provenance::default();
        self.tables.borrow().iter().for_each(|table| all.extend(&table.info().provenance));
        all
    }

    /// The credits that the answer owes, one on each line.
    pub fn credit(&self) -> Option<String> {
        let tables = self.tables.borrow();
        let credits = BTreeSet::from_iter(tables.iter().flat_map(|t| &t.info().provenance.credits));
        credits.into_iter().cloned().reduce(|all, next| all + "\n" + &next)
    }

    /// Runs a plan for some of its columns, marked as its tables are.
    pub fn results(&self, plan: &Plan, columns: Vec<usize>) -> Result<Results> {
        Results::run(plan, columns, self.synthetic.get(), self.context)?.crediting(self.credit())
    }

    /// The same for the columns that a result shows.
    pub fn shown(&self, plan: &Plan) -> Result<Results> {
        self.results(plan, plan.visible())
    }

    /// An ordinary table that the statement will not answer from.
    pub fn table_quietly(&self, name: &str) -> Result<Arc<Table>> {
        let table = self.any_table(name)?;
        if table.info().is_sharded() { Err(refusal("this", name)) } else { Ok(table) }
    }

    /// A sharded one has no rows of its own.
    fn any_table(&self, name: &str) -> Result<Arc<Table>> {
        let table =
            self.snapshot.as_ref().map(|snapshot| snapshot.table(name)).transpose()?.flatten();
        table.ok_or_else(|| self.no_table(name))
    }

    pub fn no_table(&self, name: &str) -> Error {
        no_table(self.snapshot.as_deref(), name)
    }

    /// The rows that a verb works on.
    pub fn source(&self, source: &Source) -> Result<Plan> {
        let plan = self.source_to_show(source)?;
        similar::require_limit(plan.default_limit, "the enclosing query")?;
        Ok(plan)
    }

    /// Rows that may be just the default few of a search, as they are passed on one for one.
    pub fn source_to_show(&self, source: &Source) -> Result<Plan> {
        match source {
            Source::Table(name) => self.scan(name),
            Source::Query(query) => self.query(query),
        }
    }

    pub fn query(&self, query: &Query) -> Result<Plan> {
        self.check_runs_on_shards(query)?;
        let filter = query.filter.as_ref();
        let plan = match &query.body {
            Body::Select(select) => return self.select(select, query),
            Body::Correlate(correlate) => verbs::correlate(self, correlate, filter)?,
            Body::Predict(predict) => verbs::predict(self, predict, filter)?,
            Body::Validate(validate) => verbs::validate(self, validate, filter)?,
            Body::Interpret(interpret) => verbs::interpret(self, interpret, filter)?,
            Body::Apply(apply) => verbs::apply(self, apply, filter)?,
            Body::Ask(clause) => ask::plan(self, clause, filter)?,
            Body::ShowFinding(finding, table) => {
                self.filter(verbs::show_finding(self, *finding, table)?, filter)?
            }
            Body::Change(change) => verbs::change(self, change, filter)?,
            Body::Cluster(cluster) => verbs::cluster(self, cluster, filter)?,
            Body::ShowModels => self.filter(verbs::show_models(self)?, filter)?,
            Body::ShowTables => self.filter(self.show_tables()?, filter)?,
            Body::ShowPlaces => self.filter(self.show_places(), filter)?,
            Body::ShowShards(table) => self.filter(self.show_shards(table)?, filter)?,
            Body::Describe(table) => self.filter(self.describe(table)?, filter)?,
        };
        let (scope, visible) = (Scope::new(self, &plan.fields), plan.visible());
        let key = |key: &ast::OrderKey| match Self::ordinal(&key.expr, visible.len())? {
            Some(index) => Ok(Expr::column(&plan.fields, visible[index])),
            None => scope.row_value(&key.expr, "ORDER BY"),
        };
        let keys = query.order_by.iter().map(key).collect::<Result<_>>()?;
        drop(scope);
        Ok(arrange(plan, &query.order_by, keys, self.window(query)?))
    }

    /// The rows of a plan that meet a condition.
    pub fn filter(&self, plan: Plan, condition: Option<&ast::Expr>) -> Result<Plan> {
        let Some(condition) = condition else { return Ok(plan) };
        let scope = Scope::new(self, &plan.fields);
        let conditions = scope.condition(condition, "WHERE")?.conjuncts();
        let (on_components, plain) = conditions.into_iter().partition(Expr::has_component);
        let narrowed = plan.clone().filtered(plain);
        scope.fit_components(&narrowed, 0)?;
        Ok(narrowed.filtered(on_components))
    }

    /// Which of `count` columns a bare number in `ORDER BY` or `GROUP BY` stands for.
    fn ordinal(expr: &ast::Expr, count: usize) -> Result<Option<usize>> {
        match expr.kind {
            ast::ExprKind::Integer(number) if (1..=count as i64).contains(&number) => {
                Ok(Some(number as usize - 1))
            }
            ast::ExprKind::Integer(number) => {
                Err(Error::invalid(format!("there is no column {number}; the result has {count}"))
                    .at(expr.span))
            }
            _ => Ok(None),
        }
    }

    /// `OFFSET`, and `LIMIT` if there is one. `ALL` is `usize::MAX`.
    fn window(&self, query: &Query) -> Result<(usize, Option<usize>)> {
        let count = |expr: &ast::Expr| {
            let count = self.constant(expr)?.as_i64().and_then(|count| usize::try_from(count).ok());
            count.ok_or_else(|| {
                Error::invalid("expected a whole number of rows, 0 or more").at(expr.span)
            })
        };
        let limit = match &query.limit {
            Some(ast::Limit::Rows(rows)) => Some(count(rows)?),
            Some(ast::Limit::All) => Some(usize::MAX),
            None => None,
        };
        Ok((query.offset.as_ref().map_or(Ok(0), count)?, limit))
    }

    /// Part of the statement, as it was written.
    pub fn written(&self, span: ast::Span) -> &str {
        &self.text[span.start..span.end]
    }

    pub fn constant(&self, expr: &ast::Expr) -> Result<Value> {
        match Scope::new(self, &[]).bind(expr)?.op {
            Op::Constant(value) => Ok(value),
            _ => Err(Error::invalid("expected a constant").at(expr.span)),
        }
    }

    pub fn number(&self, expr: &ast::Expr) -> Result<f64> {
        let value = self.constant(expr)?;
        let number = value.as_f64().filter(|number| number.is_finite());
        number.ok_or_else(|| {
            Error::invalid(format!("expected a number, found {}", value.literal())).at(expr.span)
        })
    }

    pub fn year(&self, expr: &ast::Expr) -> Result<i64> {
        self.constant(expr)?.as_i64().ok_or_else(|| Error::invalid("expected a year").at(expr.span))
    }

    pub fn distance(&self, expr: &ast::Expr) -> Result<f64> {
        Some(self.number(expr)?)
            .filter(|km| *km >= 0.0)
            .ok_or_else(|| Error::invalid("a distance cannot be negative").at(expr.span))
    }

    pub fn string(&self, expr: &ast::Expr) -> Result<String> {
        match self.constant(expr)? {
            Value::Text(text) => Ok(text),
            other => Err(Error::invalid(format!("expected text in single quotes, found {other}"))
                .at(expr.span)),
        }
    }
}

pub(crate) fn no_table(snapshot: Option<&Snapshot>, name: &str) -> Error {
    let message = format!("there is no table {name}");
    match snapshot.map_or(&[][..], Snapshot::tables) {
        [] => Error::invalid(message)
            .help(format!("the database is empty; start with IMPORT 'file.parquet' INTO {name}")),
        known => Error::unknown(message, name, known.iter().map(|table| table.name.as_str())),
    }
}

/// Sorts by the keys, which stand for those of `ORDER BY`, and cuts to the window.
fn arrange(
    mut plan: Plan,
    order: &[ast::OrderKey],
    keys: Vec<Expr>,
    (offset, limit): (usize, Option<usize>),
) -> Plan {
    let count = limit.unwrap_or(usize::MAX);
    let key = |(expr, key): (Expr, &ast::OrderKey)| SortKey {
        expr,
        options: SortOptions { descending: key.descending, nulls_first: key.nulls_first },
    };
    let keys: Vec<_> =
        keys.into_iter().zip(order).filter(|(expr, _)| expr.kind != Type::Null).map(key).collect();
    let last = offset.saturating_add(count);
    if let Some(gather) = plan.as_gather() {
        plan = gather.arranged(keys, last).plan_as(plan.fields.clone());
    } else if !keys.is_empty() {
        plan = plan.then(|input| Sort { input, keys, limit: last });
    }
    if offset > 0 || count < usize::MAX {
        plan.then(|input| Limit { input, offset, count })
    } else {
        plan
    }
}
