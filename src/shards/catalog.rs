//! The list of a table's shards, and the choice of those that a filter may find rows in.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use landql_core::Result;
use landql_engine::exec::{TableFilter, may_hold};
use landql_geo::Rect;
use landql_learn::stats::mix;
use landql_storage::{
    Bounds, Column, IndexSpec, Snapshot, Storable, Table, TableInfo, Transaction,
};
use rkyv::{Archive, Deserialize, Serialize};

use super::{Address, Cluster, Selected};

/// The folder in a database that holds its tables' shards.
pub(super) const FOLDER: &str = "shards";

#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub(crate) struct Catalog {
    /// The side of a region.
    pub region_deg: f64,
    pub next_rowid: i64,
    /// The indexes that the user has asked every shard to have.
    pub indexes: Vec<IndexSpec>,
    /// Whether a large shard goes without the index that it would get unasked.
    pub index_declined: bool,
    /// In the order of their cells.
    pub shards: Vec<Shard>,
}

impl Storable for Catalog {}

/// A year and a region's column and row. Rows that lack either are together in a cell that does.
pub(super) type Cell = (Option<i64>, Option<[i32; 2]>);

#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// Of its directory.
    pub name: String,
    pub year: Option<i64>,
    pub region: Option<[i32; 2]>,
    pub rows: u64,
    /// How many of those are AlphaEarth's own codes.
    pub on_lattice: u64,
    pub bytes: u64,
    pub indexes: Vec<String>,
    /// For each column and then `rowid`: its least and greatest value, and whether it has nulls.
    bounds: Vec<(f64, f64, bool)>,
}

impl Shard {
    pub(super) fn of(table: &Table, name: String, (year, region): Cell) -> Result<Self> {
        let (info, rowid) = (table.info(), Column::rowid());
        let bounds = |column| {
            let Bounds { min, max, nulls, .. } = table.overall_bounds(column)?;
            Ok((min, max, nulls > 0))
        };
        Ok(Self {
            name,
            year,
            region,
            rows: info.rows() as u64,
            on_lattice: table.encodings().0 as u64,
            bytes: info.bytes(),
            indexes: info.indexes().map(|(spec, _)| spec.kind().name().into()).collect(),
            bounds: info.columns.iter().chain([&rowid]).map(bounds).collect::<Result<_>>()?,
        })
    }

    pub(super) fn cell(&self) -> Cell {
        (self.year, self.region)
    }

    pub(super) fn bounds(&self, column: usize) -> Option<Bounds> {
        let &(min, max, nulls) = self.bounds.get(column)?;
        Some(Bounds { min, max, nulls: nulls.into(), rows: 1 })
    }

    /// The rectangle round its sites, given its table.
    pub fn extent(&self, table: &TableInfo) -> Option<Rect> {
        let bounds = |name| self.bounds(table.columns.iter().position(|one| one.name == name)?);
        Rect::of(bounds("lon")?.range(), bounds("lat")?.range())
    }
}

impl Catalog {
    /// `None` for an ordinary table.
    pub fn of(snapshot: &Snapshot, table: &TableInfo) -> Result<Option<Arc<Self>>> {
        Ok(snapshot.shards(table)?.map(|file| file.read()).transpose()?)
    }

    /// The names of every table's shards, but for any one table's.
    pub(super) fn names(snapshot: &Snapshot, but: Option<&str>) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for table in snapshot.tables().iter().filter(|table| Some(&table.name[..]) != but) {
            let catalog = Self::of(snapshot, table)?.unwrap_or_default();
            names.extend(catalog.shards.iter().map(|shard| shard.name.clone()));
        }
        Ok(names)
    }

    /// Makes it a table's list.
    pub fn store(&self, table: &str, transaction: &mut Transaction) -> Result<()> {
        // A shard gets a new name whenever it is written.
        let names = self.shards.iter().flat_map(|shard| shard.name.bytes());
        let version = names.fold(0, |version, byte| mix(version ^ u64::from(byte)));
        Ok(transaction.store_shards(table, version, self)?)
    }

    /// The sum of some count over the shards.
    pub fn total(&self, count: impl Fn(&Shard) -> u64) -> usize {
        self.shards.iter().map(count).sum::<u64>() as usize
    }
}

/// The rows of a sharded table that meet some conditions.
#[derive(Clone)]
pub(crate) struct Sharded {
    /// On the main database's table, which has no rows.
    pub filter: TableFilter,
    pub catalog: Arc<Catalog>,
    pub cluster: Cluster,
    folder: PathBuf,
}

impl Sharded {
    /// All of a table's rows; `None` for an ordinary table.
    pub fn open(
        snapshot: &Snapshot,
        table: &Arc<Table>,
        cluster: &Cluster,
    ) -> Result<Option<Self>> {
        Ok(Catalog::of(snapshot, table.info())?.map(|catalog| Self {
            filter: TableFilter { table: table.clone(), conditions: Vec::new() },
            catalog,
            cluster: cluster.clone(),
            folder: snapshot.path().join(FOLDER),
        }))
    }

    pub fn info(&self) -> &TableInfo {
        self.filter.table.info()
    }

    pub fn selected(&self) -> Result<Selected> {
        Selected::new(&self.filter.conditions)
    }

    pub fn address(&self, shard: &Shard) -> Address {
        Address { path: self.folder.join(&shard.name), rows: shard.rows }
    }

    /// The shards that may have some of the rows, each after its place in the list.
    pub fn candidates(&self) -> Result<Vec<(usize, &Shard)>> {
        let mut kept = Vec::new();
        for (index, shard) in self.catalog.shards.iter().enumerate() {
            if may_hold(&self.filter.conditions, &|column| Ok(shard.bounds(column)))? {
                kept.push((index, shard));
            }
        }
        Ok(kept)
    }

    /// The same, as the parts of a job.
    pub fn parts(&self) -> Result<Vec<(usize, Address)>> {
        let part = |(index, shard)| (index, self.address(shard));
        Ok(self.candidates()?.into_iter().map(part).collect())
    }
}
