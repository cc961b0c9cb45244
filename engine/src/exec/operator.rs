//! A plan: a tree of operators, with the columns that each one gives.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use landql_core::value::Type;
use landql_core::words::counted;
use landql_core::{Context, Result, locked};
use landql_grammar::ast::{Name, Span, same_name};
use landql_storage::{Comment, Table};

use super::pipe::Filter;
use super::{Batches, Expr, Needed, Sort, SortKey, TableFilter, TableProvider};

/// A column of a plan.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Type,
    /// The table or alias that may stand before its name.
    pub qualifier: Option<Arc<str>>,
    /// Whether `*` and the final result leave it out.
    pub hidden: bool,
    /// For an embedding, the table that it was read from.
    pub origin: Option<Arc<Table>>,
    pub comment: Option<Box<Comment>>,
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self {
            name: name.into(),
            kind,
            qualifier: None,
            hidden: false,
            origin: None,
            comment: None,
        }
    }

    pub fn is(&self, name: &str) -> bool {
        match self.name.is_ascii() && name.is_ascii() {
            true => self.name.eq_ignore_ascii_case(name),
            false => same_name(&self.name, name),
        }
    }

    /// Whether `table.` may stand before its name.
    pub fn is_of(&self, table: &Name) -> bool {
        self.qualifier.as_ref().is_some_and(|qualifier| table.is(qualifier))
    }

    /// Makes way for a result column of the same name, by becoming `table.name`.
    pub fn yield_to(&mut self, results: &[&str]) {
        if results.iter().any(|name| self.is(name)) {
            self.name = format!("{}.{}", self.qualifier.as_deref().unwrap_or("source"), self.name);
        }
    }
}

/// One step of a plan. The planner offers it the steps that would follow, and knows nothing else of it.
pub trait Operator: Any + Send + Sync {
    /// Its line in `EXPLAIN`.
    fn explain(&self, context: &Context) -> Result<String>;

    fn inputs(&self) -> Vec<&Plan> {
        Vec::new()
    }

    /// Starts it. An operator that must see all its input does so before it returns.
    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches>;

    /// The same operator giving only the rows that meet some conditions, if it can do so for less
    /// than a filter after it would cost.
    fn push_filter(&self, _conditions: &[Expr]) -> Option<Arc<dyn Operator>> {
        None
    }

    /// The same operator giving its rows in order, if it can do so for less than a sort after it
    /// would cost. Only the first `limit` are wanted, though it may give more. No keys leave the
    /// order as it is.
    fn push_order(&self, _keys: &[SortKey], _limit: usize) -> Option<Arc<dyn Operator>> {
        None
    }

    /// The table, if it gives a table's rows as they are stored, at most filtered.
    fn provider(&self) -> Option<&dyn TableProvider> {
        None
    }
}

#[derive(Clone)]
pub struct Plan {
    pub fields: Vec<Field>,
    /// For a whole query: the search that its rows come from, if that was given no `LIMIT` and so
    /// has only a first few.
    pub default_limit: Option<Span>,
    operator: Arc<dyn Operator>,
    meter: Arc<Mutex<Option<Meter>>>,
}

#[derive(Default)]
struct Meter {
    rows: usize,
    time: Duration,
}

impl Plan {
    pub fn new(fields: Vec<Field>, operator: impl Operator + 'static) -> Self {
        Self { fields, default_limit: None, operator: Arc::new(operator), meter: Arc::default() }
    }

    /// A plan with the same columns as this one, which is its input.
    pub fn then<O: Operator + 'static>(self, operator: impl FnOnce(Self) -> O) -> Self {
        Self::new(self.fields.clone(), operator(self))
    }

    /// The same columns from another operator.
    fn replaced(self, operator: Arc<dyn Operator>) -> Self {
        Self { fields: self.fields, default_limit: None, operator, meter: Arc::default() }
    }

    /// Its operator, if that is of this type. It lets an extension know its own operators again.
    pub fn operator<O: Operator>(&self) -> Option<&O> {
        let operator: &dyn Any = &*self.operator;
        operator.downcast_ref()
    }

    /// The table, if these are a table's rows, at most filtered.
    pub fn provider(&self) -> Option<&dyn TableProvider> {
        self.operator.provider()
    }

    /// The same, if they are all of its rows.
    pub fn whole_provider(&self) -> Option<&dyn TableProvider> {
        self.provider().filter(|provider| provider.filter().conditions.is_empty())
    }

    /// The table and the conditions, if these are rows of a table in this database.
    pub fn local_rows(&self) -> Option<&TableFilter> {
        self.provider()?.local()
    }

    /// The table, if these are all the rows of one in this database.
    pub fn whole_table(&self) -> Option<&Table> {
        Some(&self.whole_provider()?.local()?.table)
    }

    /// Only the rows that meet every condition.
    pub fn filtered(self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() {
            return self;
        }
        match self.operator.push_filter(&conditions) {
            Some(operator) => self.replaced(operator),
            None => self.then(|input| Filter { input, conditions }),
        }
    }

    /// The rows in the order of some keys. Only the first `limit` are sure to be given, and a
    /// `Limit` must follow to drop any others.
    pub fn ordered(self, keys: Vec<SortKey>, limit: usize) -> Self {
        match self.operator.push_order(&keys, limit) {
            Some(operator) => self.replaced(operator),
            None if keys.is_empty() => self,
            None => self.then(|input| Sort { input, keys, limit }),
        }
    }

    /// Only the rows that have an embedding, as all do that are stored.
    pub fn embedded(self, embedding: Option<&Expr>) -> Self {
        let is_stored = self.provider().is_some();
        let present = embedding.filter(|_| !is_stored).cloned().map(Expr::not_null);
        self.filtered(present.into_iter().collect())
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.is(name))
    }

    /// Just these columns.
    pub fn needing(&self, columns: impl IntoIterator<Item = usize>) -> Needed {
        let mut needed = vec![false; self.fields.len()];
        columns.into_iter().for_each(|column| needed[column] = true);
        needed
    }

    /// The columns that a result shows.
    pub fn visible(&self) -> Vec<usize> {
        (0..self.fields.len()).filter(|&column| !self.fields[column].hidden).collect()
    }

    pub fn run(&self, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let meter = self.meter.clone();
        let started = Instant::now();
        let mut batches = self.operator.clone().run(needed, context)?;
        locked(&meter).get_or_insert_default().time += started.elapsed();
        Ok(Box::new(std::iter::from_fn(move || {
            let started = Instant::now();
            let batch = batches.next();
            let mut meter = locked(&meter);
            let meter = meter.get_or_insert_default();
            meter.time += started.elapsed();
            meter.rows += batch.iter().flatten().map(|batch| batch.rows).sum::<usize>();
            batch
        })))
    }

    /// A line for each operator, with its rows and time if it has run.
    pub fn explain(&self, context: &Context) -> Result<Vec<String>> {
        let mut lines = vec![self.operator.explain(context)?];
        if let Some(Meter { rows, time }) = *locked(&self.meter) {
            lines[0] += &format!(" [{}, {:.3} ms]", counted(rows, "row"), time.as_secs_f64() * 1e3);
        }
        for input in self.operator.inputs() {
            lines.extend(input.explain(context)?.into_iter().map(|line| format!("  {line}")));
        }
        Ok(lines)
    }
}
