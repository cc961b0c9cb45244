//! Reads a table. Its columns come in their own order, then `rowid`, then the embedding.

use std::sync::{Arc, LazyLock};

use landql_core::value::{Type, vectors};
use landql_core::words::{counted, grouped};
use landql_core::{Context, Result};
use landql_geo::{Rect, Sites};
use landql_storage::{BLOCK, Block, Column, Rows, Table};
use rayon::prelude::*;

use super::{
    BATCH_ROWS, Batch, Batches, Expr, Field, Needed, Operator, Pieces, Plan, Search, TableFilter,
    TableProvider, table_sites,
};

/// The operator that reads a table of this database, and that table's provider.
#[derive(Clone)]
pub struct Scan(pub TableFilter);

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

pub fn read_rows(table: &Table, rows: &Rows, needed: &[bool]) -> Result<Batch> {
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
        Self::of(table).scan()
    }

    pub fn of(table: Arc<Table>) -> Self {
        Self(TableFilter { table, conditions: Vec::new() })
    }
}

impl TableProvider for Scan {
    fn filter(&self) -> &TableFilter {
        &self.0
    }

    fn local(&self) -> Option<&TableFilter> {
        Some(&self.0)
    }

    fn extent(&self) -> Result<Option<Rect>> {
        let table = &self.0.table;
        let Some((lon, lat)) = table.info().column("lon").zip(table.info().column("lat")) else {
            return Ok(None);
        };
        Ok(Rect::of(table.overall_bounds(lon)?.range(), table.overall_bounds(lat)?.range()))
    }

    fn encodings(&self) -> (usize, usize) {
        self.0.table.encodings()
    }

    fn scan(&self) -> Plan {
        Plan::new(self.0.fields(), self.clone())
    }

    fn search(&self, search: Search, fields: Vec<Field>, sorted: bool) -> Plan {
        search.plan(fields, sorted)
    }

    fn sites<'a>(&'a self, _: &'a Arc<Context>) -> Option<Sites<'a>> {
        table_sites(&self.0.table)
    }

    fn sample(
        &self,
        _: &Needed,
        most: usize,
        seed: u64,
        context: &Arc<Context>,
    ) -> Result<(Pieces, usize)> {
        Pieces::sample_stored(&self.0, most, seed, context)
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

    /// A scan takes conditions on, to skip blocks by them.
    fn push_filter(&self, conditions: &[Expr]) -> Option<Arc<dyn Operator>> {
        let mut filter = self.0.clone();
        filter.conditions.extend_from_slice(conditions);
        Some(Arc::new(Self(filter)))
    }

    fn provider(&self) -> Option<&dyn TableProvider> {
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
