//! Turns a syntax tree into a plan: resolves names, checks types, and picks operators.

mod anchor;
mod area;
mod bind;
mod extensions;
mod from;
mod group;
mod operands;
mod scope;
mod select;
mod similar;
mod site;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::compute::SortOptions;
use landql_core::Options;
use landql_core::value::Type;
use landql_core::{Context, Error, Result, Value};
use landql_grammar::ast::{self, Body, Name, Query, Setting, Source};
use landql_storage::{Provenance, Selection, Snapshot, Table};

pub use self::anchor::{NO_DIRECTION, SearchOrigin, no_rows};
pub use self::extensions::Extensions;
pub use self::scope::Scope;
pub use self::similar::index_kind;
pub use self::site::{in_year, site_for};
use crate::exec::{Expr, Limit, Op, Plan, Scan, SortKey, TableProvider};

/// Plans the queries of one statement against one snapshot.
pub struct Planner<'a> {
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
    extensions: &'a dyn Extensions,
    /// What parts of the statement leave for each other, such as how a fit was made, for a picture.
    attachments: RefCell<Vec<Box<dyn Any>>>,
    /// The parts of expressions copied for aliases and the like, which could grow without bound.
    copied: Cell<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(
        snapshot: Option<Arc<Snapshot>>,
        context: &'a Arc<Context>,
        text: &'a str,
        parameters: &'a [Value],
        extensions: &'a dyn Extensions,
    ) -> Self {
        Self {
            snapshot,
            context,
            text,
            parameters,
            synthetic: false.into(),
            tables: RefCell::default(),
            read_files: false.into(),
            extensions,
            attachments: RefCell::default(),
            copied: 0.into(),
        }
    }

    /// A planner with no database and no text, for plans that are put together by hand.
    pub fn detached(context: &'a Arc<Context>) -> Self {
        Self::new(None, context, "", &[], &extensions::NoExtensions)
    }

    /// Leaves something for whoever runs the statement, or for a part that is planned later.
    pub fn attach(&self, attachment: impl Any) {
        self.attachments.borrow_mut().push(Box::new(attachment));
    }

    /// Removes the attachments of one type, and gives them in order.
    pub fn detach<T: Any>(&self) -> Vec<T> {
        let mut attachments = self.attachments.borrow_mut();
        let of_type = attachments.extract_if(.., |attachment| attachment.is::<T>());
        of_type.filter_map(|attachment| Some(*attachment.downcast().ok()?)).collect()
    }

    /// Whether this very thing is attached.
    pub fn has_attached<T: Any + PartialEq>(&self, wanted: &T) -> bool {
        self.attachments.borrow().iter().any(|attachment| attachment.downcast_ref() == Some(wanted))
    }

    /// An ordinary table that the statement answers from.
    pub fn table(&self, name: &Name) -> Result<Arc<Table>> {
        Ok(self.used(self.table_quietly(&name.text).map_err(|error| error.at(name.span))?))
    }

    /// All the rows of a table, wherever they are.
    pub fn scan(&self, name: &Name) -> Result<Plan> {
        Ok(self.provider(name)?.scan())
    }

    /// A table of any kind that the statement answers from.
    pub fn provider(&self, name: &Name) -> Result<Box<dyn TableProvider>> {
        let table = self.used(self.any_table(&name.text).map_err(|error| error.at(name.span))?);
        self.provider_of(table)
    }

    /// The provider of a table that is open already.
    pub fn provider_of(&self, table: Arc<Table>) -> Result<Box<dyn TableProvider>> {
        if let Some(snapshot) = &self.snapshot
            && let Some(provider) = self.extensions.provider(snapshot, &table)?
        {
            return Ok(provider);
        }
        Ok(Box::new(Scan::of(table)))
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

    /// An ordinary table that the statement will not answer from.
    pub fn table_quietly(&self, name: &str) -> Result<Arc<Table>> {
        let table = self.any_table(name)?;
        self.extensions.require_local(table.info(), name)?;
        Ok(table)
    }

    /// A table's entry in this database, which need not have its rows.
    pub fn any_table(&self, name: &str) -> Result<Arc<Table>> {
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
        self.extensions.check(self, query)?;
        if let Body::Select(select) = &query.body {
            return self.select(select, query);
        }

        // A verb gives its rows, and ORDER BY and LIMIT are then the same for all of them.
        let plan = self.extensions.plan_verb(self, query)?;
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

    /// Finds the rows of an ordinary table that meet a condition.
    pub fn select_rows(
        &self,
        table: Arc<Table>,
        condition: Option<&ast::Expr>,
    ) -> Result<Arc<Selection>> {
        let plan = self.filter(Scan::plan(table), condition)?;
        plan.local_rows().expect("a scan takes its conditions on").select(self.context)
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

    /// Evaluates the settings of an `OPTIONS` clause, each of which must be among the known.
    pub fn options(&self, settings: &[Setting], known: &[&str]) -> Result<Options> {
        for setting in settings {
            Options::check_name(&setting.name, known)?;
        }
        let mut options = Vec::new();
        for Setting { name, value } in settings {
            options.push((name.clone(), self.constant(value)?, value.span));
        }
        Ok(Options::new(options))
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

pub fn no_table(snapshot: Option<&Snapshot>, name: &str) -> Error {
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
    plan = plan.ordered(keys, offset.saturating_add(count));
    if offset > 0 || count < usize::MAX {
        plan.then(|input| Limit { input, offset, count })
    } else {
        plan
    }
}
