//! `IMPORT` into a sharded table, in two steps. Each file is first imported by itself into a
//! database of its own. Then each shard that gains rows is written afresh, from its old rows and
//! those databases. Nothing is seen until the list of shards is committed.

mod columns;
mod stage;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use landql_core::words::{counted, grouped};
use landql_core::{Context, Error, ErrorKind, Options, Result};
use landql_formats::import::nodata::{Sentinels, Surveys};
use landql_formats::import::{Imported, Input, Portion, note_lacking, note_repeat};
use landql_storage::{Snapshot, TableInfo, Transaction};

use self::columns::Schema;
pub(super) use self::stage::StageFile;
use self::stage::{Census, Staged};
pub(super) use self::write::WriteShard;
use self::write::{Feed, Order};
use super::catalog::{Cell, FOLDER};
use super::{Address, Catalog, Cluster, Leftovers, Shard};

pub(crate) const REGION_OPTION: &str = "region_deg";

/// Unless the user says, a region's side is this many degrees, doubled up to so many times while
/// no shard would have more than so many bytes, which a worker has to map.
const FINEST_DEG: f64 = 0.125;
const DOUBLINGS: u32 = 7;
const USUAL_BYTES: u64 = 1 << 30;

const MOST_SHARDS: usize = 100_000;
const MOST_NOTES: usize = 20;

/// Imports files, and commits.
pub(crate) fn import(
    mut transaction: Transaction,
    snapshot: &Snapshot,
    (table, replace): (&str, bool),
    inputs: Vec<Input>,
    options: &Options,
    cluster: &Cluster,
    context: &Arc<Context>,
) -> Result<Imported> {
    let info = transaction.info(table).cloned();
    let before = info.as_ref().map(|info| Catalog::of(snapshot, info)).transpose()?.flatten();
    let before = before.unwrap_or_default();
    let name = info.as_ref().map_or(table, |info| &info.name).to_owned();
    let clear = || Leftovers::find(snapshot, &name, &before.shards).map(Leftovers::remove);
    clear()?;
    // A table that was an ordinary one goes on from its rowids too.
    let next_rowid = transaction.next_rowid(table).max(before.next_rowid);
    let catalog = Catalog { next_rowid, ..(*before).clone() };
    let replaces_rows = replace && info.is_some();
    let old = info.filter(|_| !replace);
    let mut job = Import { snapshot, name: &name, old, replaces_rows, catalog, cluster, context };
    job.catalog.shards.retain(|_| !replace);
    let done = job.run(inputs, options).and_then(|(schema, counts)| {
        schema.create(&mut transaction)?;
        job.catalog.store(&name, &mut transaction)?;
        context.check()?;
        Ok((Leftovers::find(snapshot, &name, &job.catalog.shards)?, counts))
    });
    let (leftovers, counts) = done.inspect_err(|_| drop(clear()))?;
    transaction.commit()?;
    leftovers.remove();
    Ok(counts)
}

struct Import<'a> {
    snapshot: &'a Snapshot,
    name: &'a str,
    /// The table that is added to, if there is one.
    old: Option<TableInfo>,
    /// Whether there is a table that is started over.
    replaces_rows: bool,
    catalog: Catalog,
    cluster: &'a Cluster,
    context: &'a Arc<Context>,
}

impl Import<'_> {
    fn run(&mut self, inputs: Vec<Input>, options: &Options) -> Result<(Schema, Imported)> {
        let folder = self.snapshot.path().join(FOLDER);
        let side = self.stated_side(options)?;
        self.catalog.index_declined |= options.flag("index")? == Some(false);
        let portions = Portion::all(inputs, options, self.context)?;
        let names: Vec<String> = portions.iter().map(Portion::name).collect();
        let task = StageFile::new(&folder, options, side.unwrap_or(FINEST_DEG));
        let staged =
            self.cluster.dispatch(&task, portions.into_iter().enumerate(), self.context)?;
        let staged = staged.collect::<Result<Vec<_>>>()?;
        self.pass_on_notes(&staged, &names);
        let total = |count: fn(&Staged) -> u64| staged.iter().map(count).sum::<u64>() as usize;
        let counts = Imported {
            imported: total(|file| file.address.rows),
            skipped: total(|file| file.skipped),
        };
        if self.replaces_rows {
            counts.check_replaces(self.name, self.context)?;
        }

        let schema = Schema::settle(self.name, self.old.as_ref(), &self.catalog, &staged, &names)?;
        self.note_gaps(&schema, &staged);
        let sentinels = self.sentinels(&schema, &staged);
        let doublings = if side.is_some() { 0 } else { usual_doublings(&staged) };
        self.catalog.region_deg = side.unwrap_or(FINEST_DEG * f64::from(1 << doublings));
        let orders = self.orders(&schema, &staged, doublings)?;
        self.catalog.shards.retain(|shard| !orders.contains_key(&shard.cell()));
        let count = self.catalog.shards.len() + orders.len();
        if count > MOST_SHARDS {
            let (count, most) = (grouped(count), grouped(MOST_SHARDS));
            return Err(Error::invalid(format!(
                "that makes {count} shards, and a table has at most {most}"
            ))
            .help("use a larger region_deg"));
        }
        let task = WriteShard::new(&folder, &schema, &self.catalog, sentinels);
        for shard in self.cluster.dispatch(&task, orders.into_values().enumerate(), self.context)? {
            let shard = shard?;
            if !folder.join(&shard.name).is_dir() {
                return Err(Error::new(
                    ErrorKind::Io,
                    "a worker wrote a shard that its client cannot see",
                )
                .help("every worker must see the database at the same path"));
            }
            self.catalog.shards.push(shard);
        }
        self.catalog.shards.sort_by_key(Shard::cell);
        self.context.note(format!(
            "{} has {}, by year and by regions of {} degrees",
            self.name,
            counted(count, "shard"),
            self.catalog.region_deg
        ));
        Ok((schema, counts))
    }

    /// Judges the files' values together, and beside those that the table has.
    fn sentinels(&self, schema: &Schema, staged: &[Staged]) -> Sentinels {
        let mut surveys = Surveys::default();
        for file in staged {
            surveys.merge(&file.surveys);
        }
        // The table's own columns come first in the schema.
        for (index, column) in schema.columns.iter().enumerate() {
            for bounds in self.catalog.shards.iter().filter_map(|shard| shard.bounds(index)) {
                surveys.add_stored(&column.name, bounds);
            }
        }
        surveys.judge(self.context)
    }

    /// The side of a region, if the user or the table's earlier rows have settled it.
    fn stated_side(&self, options: &Options) -> Result<Option<f64>> {
        let fixed = (!self.catalog.shards.is_empty()).then_some(self.catalog.region_deg);
        match (options.number(REGION_OPTION, 0.01..=360.0)?, fixed) {
            (Some(asked), Some(fixed)) if asked != fixed => {
                Err(Error::invalid(format!("the regions of {} are {fixed} degrees", self.name))
                    .help("IMPORT ... REPLACE starts over with others"))
            }
            (asked, fixed) => Ok(asked.or(fixed)),
        }
    }

    /// What each shard that is to be written is made from.
    fn orders(
        &mut self,
        schema: &Schema,
        staged: &[Staged],
        doublings: u32,
    ) -> Result<BTreeMap<Cell, Order>> {
        let mut orders = BTreeMap::<Cell, Order>::new();
        for file in staged {
            for (cell, count) in coarsened(&file.census, doublings) {
                let order = orders.entry(cell).or_insert_with(|| Order::new(cell));
                order.rows += count.rows;
                let (first_rowid, within) = (self.catalog.next_rowid, count.extent);
                order.feeds.push(Feed {
                    from: file.address.clone(),
                    first_rowid,
                    within,
                    is_new: true,
                });
            }
            self.catalog.next_rowid += file.address.rows as i64;
        }
        // Every shard has every column, so a new or a wider one means writing them all.
        let changed = self.old.as_ref().is_some_and(|old| !schema.has_columns_of(old));
        let folder = self.snapshot.path().join(FOLDER);
        for shard in &self.catalog.shards {
            if changed || orders.contains_key(&shard.cell()) {
                let order = orders.entry(shard.cell()).or_insert_with(|| Order::new(shard.cell()));
                order.rows += shard.rows;
                let from = Address { path: folder.join(&shard.name), rows: shard.rows };
                order.feeds.insert(0, Feed { from, first_rowid: 0, within: None, is_new: false });
            }
        }
        Ok(orders)
    }

    /// Says which columns only the table has, or only the files.
    fn note_gaps(&self, schema: &Schema, staged: &[Staged]) {
        let Some(old) = &self.old else { return };
        let lacking = |tables: &[&TableInfo]| {
            let names = schema.columns.iter().map(|column| &column.name);
            Vec::from_iter(names.filter(|name| tables.iter().all(|one| one.column(name).is_none())))
        };
        let files = Vec::from_iter(staged.iter().map(|file| &file.info));
        note_lacking("older", lacking(&[old]), self.context);
        note_lacking("new", lacking(&files), self.context);
    }

    /// Gives each of the files' notes once, with the files that it is about.
    fn pass_on_notes(&self, staged: &[Staged], names: &[String]) {
        let mut seen = self.old.as_ref().map(|old| old.sources.clone()).unwrap_or_default();
        let mut notes: Vec<(&String, &String, usize)> = Vec::new();
        for (file, name) in staged.iter().zip(names) {
            if file.info.sources.iter().any(|source| seen.contains(source)) {
                note_repeat(name, self.name, self.context);
            }
            seen.extend(&file.info.sources);
            for note in &file.notes {
                match notes.iter_mut().find(|known| known.0 == note) {
                    Some(known) => known.2 += 1,
                    None => notes.push((note, name, 0)),
                }
            }
        }
        for &(note, name, more) in notes.iter().take(MOST_NOTES) {
            self.context.note(match more {
                _ if names.len() == 1 => note.clone(),
                0 => format!("{name}: {note}"),
                _ => format!("{name} and {}, each: {note}", counted(more, "more file")),
            });
        }
        if notes.len() > MOST_NOTES {
            self.context
                .note(format!("the files have {}", counted(notes.len() - MOST_NOTES, "more note")));
        }
    }
}

/// A census again, for regions that are doubled some times.
fn coarsened<'a>(
    census: impl IntoIterator<Item = &'a (Cell, Census)>,
    doublings: u32,
) -> BTreeMap<Cell, Census> {
    let mut cells = BTreeMap::<Cell, Census>::new();
    for ((year, region), count) in census {
        let region = region.map(|region| region.map(|index| index >> doublings));
        cells.entry((*year, region)).or_default().add(count);
    }
    cells
}

fn usual_doublings(staged: &[Staged]) -> u32 {
    let rows: u64 = staged.iter().map(|file| file.address.rows).sum();
    let bytes: u64 = staged.iter().map(|file| file.info.bytes()).sum();
    let most = USUAL_BYTES / (bytes / rows.max(1)).max(1);
    let fits = |&doublings: &u32| {
        let cells = coarsened(staged.iter().flat_map(|file| &file.census), doublings);
        cells.iter().all(|(cell, count)| cell.1.is_none() || count.rows <= most)
    };
    (0..=DOUBLINGS).rfind(fits).unwrap_or(0)
}
