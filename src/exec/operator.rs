//! A plan: a tree of operators, with the columns that each one gives.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use landql_grammar::ast::{Name, Span, same_name};
use landql_storage::{Comment, Table};

use super::pipe::Filter;
use super::{Batches, Expr, Needed, Project, Scan};
use crate::Result;
use crate::context::{Context, locked};
use crate::shards::{Gather, Sharded};
use crate::value::Type;
use crate::words::counted;

/// A column of a plan.
#[derive(Clone)]
pub(crate) struct Field {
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

pub(crate) trait Operator: Send + Sync {
    /// Its line in `EXPLAIN`.
    fn explain(&self, context: &Context) -> Result<String>;

    fn inputs(&self) -> Vec<&Plan> {
        Vec::new()
    }

    /// Starts it. An operator that must see all its input does so before it returns.
    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches>;

    fn as_scan(&self) -> Option<&Scan> {
        None
    }

    fn as_gather(&self) -> Option<&Gather> {
        None
    }

    fn as_project(&self) -> Option<&Project> {
        None
    }
}

#[derive(Clone)]
pub(crate) struct Plan {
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

    pub fn as_scan(&self) -> Option<&Scan> {
        self.operator.as_scan()
    }

    /// The table, if this is all the rows of one.
    pub fn whole_table(&self) -> Option<&Table> {
        self.as_scan().filter(|scan| scan.0.conditions.is_empty()).map(|scan| &*scan.0.table)
    }

    pub fn as_gather(&self) -> Option<&Gather> {
        self.operator.as_gather()
    }

    pub fn as_project(&self) -> Option<&Project> {
        self.operator.as_project()
    }

    /// What a scan is to a table, for one that is sharded.
    pub fn as_sharded(&self) -> Option<&Sharded> {
        self.as_gather()?.as_sharded()
    }

    pub fn whole_sharded(&self) -> Option<&Sharded> {
        self.as_sharded().filter(|rows| rows.filter.conditions.is_empty())
    }

    /// Only the rows that meet every condition. A scan takes them on, to skip blocks by them, and
    /// so do shards.
    pub fn filtered(self, conditions: Vec<Expr>) -> Self {
        match (self.as_scan(), self.as_gather()) {
            _ if conditions.is_empty() => self,
            (Some(scan), _) => Self::new(self.fields.clone(), scan.filtered(conditions)),
            (_, Some(gather)) => Self::new(self.fields.clone(), gather.filtered(conditions)),
            _ => self.then(|input| Filter { input, conditions }),
        }
    }

    /// Only the rows that have an embedding, as all do that are stored.
    pub fn embedded(self, embedding: Option<&Expr>) -> Self {
        let is_stored = self.as_scan().is_some() || self.as_sharded().is_some();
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
