//! Reads a table. Its columns come in their own order, then `rowid`, then the embedding.

use std::sync::{Arc, LazyLock};

use landql_storage::{BLOCK, Block, Column, Rows, Table, Watch};
use rayon::prelude::*;

use super::{BATCH_ROWS, Batch, Batches, Expr, Field, Needed, Operator, Plan, TableFilter};
use crate::Result;
use crate::context::Context;
use crate::value::{Type, vectors};
use crate::words::{counted, grouped};

pub(crate) struct Scan(pub TableFilter);

pub(super) fn table_fields(table: &Arc<Table>) -> Vec<Field> {
    let qualifier = Some(Arc::from(table.info().name.as_str()));
    let field = |name: &str, kind, hidden| Field {
        qualifier: qualifier.clone(),
        hidden,
        ..Field::new(name, kind)
    };
    let mut fields: Vec<_> = table
        .info()
        .columns
        .iter()
        .map(|column| Field {
            comment: column.comment.clone(),
            ..field(&column.name, column.kind.into(), false)
        })
        .collect();
    fields.push(field("rowid", Type::Integer, true));
    if table.dimension() > 0 {
        fields.push(Field {
            origin: Some(table.clone()),
            ..field("embedding", Type::Vector(table.dimension()), true)
        });
    }
    fields
}

/// The stored column that is a scan's column `index`; the embedding is none.
pub(super) fn stored_column(table: &Table, index: usize) -> Option<&Column> {
    static ROWID: LazyLock<Column> = LazyLock::new(Column::rowid);
    let columns = &table.info().columns;
    columns.get(index).or_else(|| (index == columns.len()).then(|| &*ROWID))
}

/// Fewer for a wide table, so that a batch stays small.
pub(super) fn blocks_per_batch(table: &Table) -> usize {
    (BATCH_ROWS / BLOCK * 128 / (table.dimension() + table.info().columns.len()).max(128)).max(1)
}

pub(crate) fn read_rows(table: &Table, rows: &Rows, needed: &[bool]) -> Result<Batch> {
    if rows.count() <= 32 {
        table.prefetch(
            (0..needed.len())
                .filter(|&index| needed[index])
                .filter_map(|index| stored_column(table, index)),
            rows,
        );
    }
    let read = |index| match stored_column(table, index) {
        Some(column) => table.read(column, rows),
        None => Ok(vectors(table.read_axes(0..table.dimension(), rows)?, table.dimension(), None)),
    };
    let columns =
        needed.iter().enumerate().map(|(index, needed)| needed.then(|| read(index)).transpose());
    Ok(Batch { rows: rows.count(), columns: columns.collect::<landql_storage::Result<_>>()? })
}

impl Scan {
    pub fn plan(table: Arc<Table>) -> Plan {
        Plan::new(table_fields(&table), Self(TableFilter { table, conditions: Vec::new() }))
    }

    pub fn filtered(&self, conditions: Vec<Expr>) -> Self {
        let mut filter = self.0.clone();
        filter.conditions.extend(conditions);
        Self(filter)
    }
}

impl Operator for Scan {
    fn explain(&self, _: &Context) -> Result<String> {
        let read: usize = self.0.candidates()?.iter().map(|run| run.blocks.len()).sum();
        let (name, all) = (&self.0.table.info().name, self.0.table.all().blocks().len());
        Ok(format!(
            "Scan {name}{}, reading {} of {}",
            self.0.explain(),
            grouped(read),
            counted(all, "block")
        ))
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let needed = needed.clone();
        read_runs(self.0.clone(), context.clone(), move |blocks: &[Block]| {
            read_rows(&self.0.table, &Rows::of(blocks), &needed)
        })
    }

    fn as_scan(&self) -> Option<&Scan> {
        Some(self)
    }
}

/// Makes a batch of each run of the rows that pass. It makes a few at a time in parallel, starting
/// with one in case a `LIMIT` wants no more.
pub(super) fn read_runs(
    filter: TableFilter,
    context: Arc<Context>,
    batch_of: impl Fn(&[Block]) -> Result<Batch> + Send + Sync + 'static,
) -> Result<Batches> {
    let runs = filter.candidates()?;
    context.begin(&format!("Reading {}", filter.table.info().name), runs.len() as u64);
    let mut done = 0;
    let waves = std::iter::from_fn(move || {
        let wave =
            &runs[done..runs.len().min(done + (done + 1).min(4 * rayon::current_num_threads()))];
        done += wave.len();
        let read = |run| {
            context.advance(1)?;
            batch_of(&filter.refine(run)?)
        };
        (!wave.is_empty()).then(|| wave.par_iter().map(read).collect::<Vec<_>>())
    });
    Ok(Box::new(waves.flatten().filter(|batch| !matches!(batch, Ok(Batch { rows: 0, .. })))))
}
