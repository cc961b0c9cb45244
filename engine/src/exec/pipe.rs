//! The simple operators, which pass each batch on as it comes.

use std::sync::Arc;

use landql_core::value::Type;
use landql_core::words::excerpt;
use landql_core::{Context, Result, Value};

use super::{Batch, Batches, Expr, Field, Needed, Operator, Plan, once};

pub(super) struct Filter {
    pub input: Plan,
    pub conditions: Vec<Expr>,
}

impl Operator for Filter {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Filter {}", Expr::show_all(&self.conditions, &self.input.fields, " AND ")))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let batches = self.input.run(&Expr::need(&self.conditions, needed.clone()), context)?;
        Ok(Box::new(batches.map(move |batch| Expr::keep(&self.conditions, batch?))))
    }
}

pub struct Project {
    pub input: Plan,
    pub exprs: Vec<Expr>,
}

impl Operator for Project {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!(
            "Project {}",
            excerpt(&Expr::show_all(&self.exprs, &self.input.fields, ", "), 120)
        ))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let wanted = self.exprs.iter().zip(needed).filter(|pair| *pair.1).map(|pair| pair.0);
        let batches = self.input.run(&Expr::need(wanted, self.input.needing([])), context)?;
        let needed = needed.clone();
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let columns = self
                .exprs
                .iter()
                .zip(&needed)
                .map(|(expr, needed)| needed.then(|| expr.evaluate(&batch)).transpose());
            Ok(Batch { rows: batch.rows, columns: columns.collect::<Result<_>>()? })
        })))
    }
}

pub struct Limit {
    pub input: Plan,
    pub offset: usize,
    pub count: usize,
}

impl Operator for Limit {
    fn explain(&self, _: &Context) -> Result<String> {
        let count = if self.count == usize::MAX { "all".into() } else { self.count.to_string() };
        Ok(format!(
            "Limit {count}{}",
            if self.offset > 0 { format!(" after {}", self.offset) } else { String::new() }
        ))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let mut batches = self.input.run(needed, context)?;
        let mut skip = self.offset;
        let mut left = self.count;
        Ok(Box::new(std::iter::from_fn(move || {
            Some((left > 0).then(|| batches.next())??.map(|batch| {
                let start = skip.min(batch.rows);
                let rows = left.min(batch.rows - start);
                (skip, left) = (skip - start, left - rows);
                batch.slice(start, rows)
            }))
        })))
    }
}

type Compute = dyn Fn(&Arc<Context>) -> Result<Vec<Vec<Value>>> + Send + Sync;

/// A small result that is worked out whole, row by row, when the plan first runs.
pub struct Computed {
    label: String,
    input: Option<Plan>,
    kinds: Vec<Type>,
    compute: Box<Compute>,
    result: std::sync::OnceLock<Batch>,
}

impl Computed {
    pub fn plan(
        label: String,
        input: Option<Plan>,
        columns: &[(&str, Type)],
        compute: impl Fn(&Arc<Context>) -> Result<Vec<Vec<Value>>> + Send + Sync + 'static,
    ) -> Plan {
        let fields = columns.iter().map(|&(name, kind)| Field::new(name, kind)).collect();
        let kinds = columns.iter().map(|column| column.1).collect();
        Plan::new(
            fields,
            Self { label, input, kinds, compute: Box::new(compute), result: Default::default() },
        )
    }

    /// Rows that are already known.
    pub fn rows(label: &str, columns: &[(&str, Type)], rows: Vec<Vec<Value>>) -> Plan {
        Self::plan(label.into(), None, columns, move |_| Ok(rows.clone()))
    }
}

impl Operator for Computed {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(self.label.clone())
    }

    fn inputs(&self) -> Vec<&Plan> {
        self.input.iter().collect()
    }

    fn run(self: Arc<Self>, _: &Needed, context: &Arc<Context>) -> Result<Batches> {
        if let Some(batch) = self.result.get() {
            return Ok(once(batch.clone()));
        }
        let rows = (self.compute)(context)?;
        let columns = self
            .kinds
            .iter()
            .enumerate()
            .map(|(column, kind)| kind.array(rows.iter().map(|row| &row[column])));
        Ok(once(self.result.get_or_init(|| Batch::new(rows.len(), columns)).clone()))
    }
}
