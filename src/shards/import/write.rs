//! The second step of an import: one shard, from its rows in other databases.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, new_null_array};
use arrow::datatypes::Int64Type;
use landql_core::{Context, Error, ErrorKind, Result};
use landql_engine::exec::{Expr, Op, Scan, convert};
use landql_formats::import::nodata::Sentinels;
use landql_geo::{Area, Rect};
use landql_storage::{Appender, Block, Chunk, Column, IndexSpec, Rows, Store, Table};
use rayon::prelude::*;
use rkyv::with::AsString;
use rkyv::{Archive, Deserialize, Serialize};

use super::columns::Schema;
use super::stage::cells;
use crate::shards::catalog::Cell;
use crate::shards::upkeep::fresh_name;
use crate::shards::worker::table_in;
use crate::shards::{Address, Catalog, Shard, Task, Worker};

/// Blocks that one thread copies at a time, and that all do.
const SHARE: usize = 16;
const WAVE: usize = 512;

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct WriteShard {
    #[rkyv(with = AsString)]
    folder: PathBuf,
    schema: Schema,
    region_deg: f64,
    indexes: Vec<IndexSpec>,
    index_declined: bool,
    /// Those of the new rows.
    sentinels: Sentinels,
}

/// What one shard is made from.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Order {
    cell: Cell,
    pub(super) rows: u64,
    pub(super) feeds: Vec<Feed>,
}

/// A database with some of a shard's rows.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Feed {
    pub from: Address,
    /// What is added to its `rowid`s.
    pub first_rowid: i64,
    /// Where those rows are, if that is known.
    pub within: Option<Rect>,
    /// Whether they are from a file, and not from the shard that is to be replaced.
    pub is_new: bool,
}

impl Order {
    pub(super) fn new(cell: Cell) -> Self {
        Self { cell, rows: 0, feeds: Vec::new() }
    }
}

impl WriteShard {
    pub(super) fn new(
        folder: &Path,
        schema: &Schema,
        catalog: &Catalog,
        sentinels: Sentinels,
    ) -> Self {
        Self {
            folder: folder.into(),
            schema: schema.for_shards(),
            region_deg: catalog.region_deg,
            indexes: catalog.indexes.clone(),
            index_declined: catalog.index_declined,
            sentinels,
        }
    }

    /// `2023_w74_n42`, after the year and the region's south-west corner.
    fn stem(&self, (year, region): Cell) -> String {
        let edge = |index: i32, [minus, plus]: [char; 2]| {
            let degrees = (f64::from(index) * self.region_deg * 1e6).round() / 1e6;
            format!("{}{}", if degrees < 0.0 { minus } else { plus }, degrees.abs())
        };
        let corner = |[x, y]: [i32; 2]| format!("{}_{}", edge(x, ['w', 'e']), edge(y, ['s', 'n']));
        let year = year.map_or("undated".into(), |year| year.to_string());
        format!("{year}_{}", region.map_or("unplaced".into(), corner))
    }

    /// Copies a feed's rows of a cell, and returns how many there are.
    fn copy(
        &self,
        feed: &Feed,
        cell: Cell,
        ids: &[u32],
        appender: &mut Appender,
        context: &Context,
    ) -> Result<u64> {
        let table = table_in(&Store::new(&feed.from.path)?, &feed.from)?;
        let plan = Scan::plan(table.clone());
        let column = |name| plan.position(name).map(|at| Expr::column(&plan.fields, at));
        let in_year = cell.0.zip(column("year")).map(|(year, column)| column.equals(year));
        let within = feed.within.map(|rect| {
            let coordinates = ["lon", "lat"].into_iter().filter_map(column);
            Ok(Expr::test(Op::Within(Arc::new(Area::Box(vec![rect]))), coordinates))
        });
        let plan = plan.clone().filtered(in_year.into_iter().chain(within).collect::<Result<_>>()?);
        let near = plan.local_rows().expect("a filtered scan is a scan").select(context)?;
        let mut copied = 0;
        for wave in near.blocks().chunks(WAVE) {
            context.check()?;
            let chunks = wave
                .par_chunks(SHARE)
                .map(|blocks| self.read(&table, blocks, cell, ids, feed.is_new));
            for (chunk, rowids) in chunks.collect::<Result<Vec<_>>>()? {
                copied += chunk.rows as u64;
                let rowids = rowids.values().iter().map(|own| Some(feed.first_rowid + own));
                appender.push_successors(chunk, rowids)?;
            }
        }
        Ok(copied)
    }

    /// Those of some rows that are in a cell, with the shard's columns, and their `rowid`s.
    fn read(
        &self,
        table: &Table,
        blocks: &[Block],
        cell: Cell,
        ids: &[u32],
        is_new: bool,
    ) -> Result<(Chunk, Int64Array)> {
        let keep = cells(table, blocks, self.region_deg)?.into_iter().map(|row| row.0 == cell);
        let mut blocks = blocks.to_vec();
        Block::retain_all(&mut blocks, &keep.collect());
        let rows = Rows::of(&blocks);
        let column = |(column, &id): (&Column, &u32)| {
            let values = match table.info().column(&column.name) {
                Some(own) => convert(&table.read(own, &rows)?, column.kind.into())?,
                None => new_null_array(&column.kind.data_type(), rows.count()),
            };
            Ok((id, if is_new { self.sentinels.blank(column, values)? } else { values }))
        };
        let columns = self.schema.columns.iter().zip(ids).map(column).collect::<Result<_>>()?;
        let rowids = table.read(&Column::rowid(), &rows)?.as_primitive::<Int64Type>().clone();
        Ok((Chunk { rows: rows.count(), columns, vectors: table.read_vectors(&rows)? }, rowids))
    }
}

impl Task for WriteShard {
    const NAME: &'static str = "write";
    const DOING: &'static str = "Writing the shards";
    type Part = Order;
    type Reply = Shard;

    fn run(self, order: Order, _: &Worker, context: &Arc<Context>) -> Result<Shard> {
        let (name, table) = (fresh_name(&self.stem(order.cell)), &self.schema.name);
        let store = Store::new(&self.folder.join(&name))?;
        let mut transaction = store.begin(&**context)?;
        let ids = self.schema.create(&mut transaction)?;
        for spec in &self.indexes {
            transaction.create_index(table, spec.clone())?;
        }
        let (mut appender, mut rows) = (transaction.append(table)?, 0);
        if self.index_declined {
            appender.decline_index();
        }
        for feed in &order.feeds {
            rows += self.copy(feed, order.cell, &ids, &mut appender, context)?;
        }
        if rows != order.rows {
            let message = format!("{name} was to get {} rows, but {rows} were found", order.rows);
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        appender.finish()?;
        let shard = Shard::of(&transaction.table(table)?, name, order.cell)?;
        transaction.commit()?;
        Ok(shard)
    }
}
