//! `IMPORT` into a sharded table, in two steps. Each file is first imported by itself into a
//! database of its own. Then each shard that gains rows is written afresh, from its old rows and
//! those databases. Nothing is seen until the list of shards is committed.

mod schema;
mod stage;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use landql_core::words::{counted, grouped};
use landql_core::{Context, Error, ErrorKind, Options, Result};
use landql_formats::import::nodata::{Sentinels, Surveys};
use landql_formats::import::{Imported, Input, Portion, note_lacking, note_repeat};
use landql_storage::{Snapshot, TableInfo, Transaction};

use self::schema::Schema;
pub(super) use self::stage::StageFile;
use self::stage::{ShardShare, StagedFile};
pub(super) use self::write::WriteShard;
use self::write::{ShardContents, ShardInput};
use super::catalog::FOLDER;
use super::{Catalog, Cluster, Leftovers, Shard, ShardAddress, ShardKey};

pub(crate) const REGION_OPTION: &str = "region_deg";

/// Unless the user says, a region's side is this many degrees, doubled up to so many times while
/// no shard would have more than so many bytes, which a worker has to map.
const FINEST_DEG: f64 = 0.125;
const MOST_DOUBLINGS: u32 = 7;
const USUAL_BYTES: u64 = 1 << 30;

const MOST_SHARDS: usize = 100_000;
const MOST_NOTES: usize = 20;

/// The table that files are imported into.
pub(crate) struct ImportTarget<'a> {
    pub snapshot: &'a Snapshot,
    pub table: &'a str,
    pub replace: bool,
    pub cluster: &'a Cluster,
}

/// Imports files, and commits.
pub(crate) fn import(
    mut transaction: Transaction,
    ImportTarget { snapshot, table, replace, cluster }: ImportTarget,
    inputs: Vec<Input>,
    options: &Options,
    context: &Arc<Context>,
) -> Result<Imported> {
    let info = transaction.info(table).cloned();
    let before = info.as_ref().map(|info| Catalog::of(snapshot, info)).transpose()?.flatten();
    let before = before.unwrap_or_default();
    let name = info.as_ref().map_or(table, |info| &info.name).to_owned();

    // An import that failed may have left directories, and so may this one.
    let clear_unlisted = || Leftovers::find(snapshot, &name, &before.shards).map(Leftovers::remove);
    clear_unlisted()?;

    // A table that was an ordinary one goes on from its rowids too.
    let next_rowid = transaction.next_rowid(table).max(before.next_rowid);
    let mut catalog = Catalog { next_rowid, ..(*before).clone() };
    if replace {
        catalog.shards.clear();
    }
    let mut import = ShardedImport {
        folder: snapshot.path().join(FOLDER),
        name: &name,
        replaces_rows: replace && info.is_some(),
        old: info.filter(|_| !replace),
        catalog,
        cluster,
        context,
    };

    let prepared = import.run(inputs, options).and_then(|(schema, counts)| {
        schema.create(&mut transaction)?;
        import.catalog.store(&name, &mut transaction)?;
        context.check()?;
        Ok((Leftovers::find(snapshot, &name, &import.catalog.shards)?, counts))
    });
    let (leftovers, counts) = prepared.inspect_err(|_| drop(clear_unlisted()))?;
    transaction.commit()?;
    leftovers.remove();
    Ok(counts)
}

struct ShardedImport<'a> {
    folder: PathBuf,
    name: &'a str,
    /// The table that is added to, if there is one.
    old: Option<TableInfo>,
    /// Whether there is a table that is started over.
    replaces_rows: bool,
    catalog: Catalog,
    cluster: &'a Cluster,
    context: &'a Arc<Context>,
}

type ContentsByShard = BTreeMap<ShardKey, ShardContents>;

/// A note, with the files that it is about.
struct FileNote<'a> {
    text: &'a str,
    first_file: &'a str,
    other_files: usize,
}

impl ShardedImport<'_> {
    fn run(&mut self, inputs: Vec<Input>, options: &Options) -> Result<(Schema, Imported)> {
        let stated_deg = self.stated_region_deg(options)?;
        self.catalog.index_declined |= options.flag("index")? == Some(false);

        let portions = Portion::all(inputs, options, self.context)?;
        let names: Vec<String> = portions.iter().map(Portion::name).collect();
        let task = StageFile::new(&self.folder, options, stated_deg.unwrap_or(FINEST_DEG));
        let replies =
            self.cluster.dispatch(&task, portions.into_iter().enumerate(), self.context)?;
        let files: Vec<StagedFile> = replies.collect::<Result<_>>()?;
        self.pass_on_notes(&files, &names);

        let total = |count: fn(&StagedFile) -> u64| files.iter().map(count).sum::<u64>() as usize;
        let counts = Imported {
            imported: total(|file| file.address.rows),
            skipped: total(|file| file.skipped),
        };
        if self.replaces_rows {
            counts.check_replaces(self.name, self.context)?;
        }

        let schema = Schema::settle(self.name, self.old.as_ref(), &self.catalog, &files, &names)?;
        self.note_missing_columns(&schema, &files);
        let sentinels = self.sentinels(&schema, &files);

        let doublings = if stated_deg.is_some() { 0 } else { usual_doublings(&files) };
        self.catalog.region_deg = stated_deg.unwrap_or(FINEST_DEG * f64::from(1 << doublings));
        let contents = self.shard_contents(&schema, &files, doublings);
        self.write_shards(contents, &schema, sentinels)?;
        Ok((schema, counts))
    }

    /// Has some shards written, and lists them in place of any that had their keys.
    fn write_shards(
        &mut self,
        contents: ContentsByShard,
        schema: &Schema,
        sentinels: Sentinels,
    ) -> Result<()> {
        self.catalog.shards.retain(|shard| !contents.contains_key(&shard.key()));
        let count = self.catalog.shards.len() + contents.len();
        if count > MOST_SHARDS {
            return Err(Error::invalid(format!(
                "that makes {} shards, and a table has at most {}",
                grouped(count),
                grouped(MOST_SHARDS)
            ))
            .help("use a larger region_deg"));
        }

        let task = WriteShard {
            folder: self.folder.clone(),
            schema: schema.for_shards(),
            region_deg: self.catalog.region_deg,
            indexes: self.catalog.indexes.clone(),
            index_declined: self.catalog.index_declined,
            sentinels,
        };
        let parts = contents.into_iter().enumerate();
        for shard in self.cluster.dispatch(&task, parts, self.context)? {
            let shard = shard?;
            if !self.folder.join(&shard.name).is_dir() {
                let message = "a worker wrote a shard that its client cannot see";
                return Err(Error::new(ErrorKind::Io, message)
                    .help("every worker must see the database at the same path"));
            }
            self.catalog.shards.push(shard);
        }
        self.catalog.shards.sort_by_key(Shard::key);

        self.context.note(format!(
            "{} has {}, by year and by regions of {} degrees",
            self.name,
            counted(count, "shard"),
            self.catalog.region_deg
        ));
        Ok(())
    }

    /// Judges the files' values together, and beside those that the table has.
    fn sentinels(&self, schema: &Schema, files: &[StagedFile]) -> Sentinels {
        let mut surveys = Surveys::default();
        for file in files {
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
    fn stated_region_deg(&self, options: &Options) -> Result<Option<f64>> {
        let fixed = (!self.catalog.shards.is_empty()).then_some(self.catalog.region_deg);
        match (options.number(REGION_OPTION, 0.01..=360.0)?, fixed) {
            (Some(asked), Some(fixed)) if asked != fixed => {
                Err(Error::invalid(format!("the regions of {} are {fixed} degrees", self.name))
                    .help("IMPORT ... REPLACE starts over with others"))
            }
            (asked, fixed) => Ok(asked.or(fixed)),
        }
    }

    /// What each shard that is to be written is made from. It hands out the files' `rowid`s.
    fn shard_contents(
        &mut self,
        schema: &Schema,
        files: &[StagedFile],
        doublings: u32,
    ) -> ContentsByShard {
        let mut by_shard = ContentsByShard::new();
        for file in files {
            for (key, share) in coarsened(&file.shares, doublings) {
                let contents = by_shard.entry(key).or_default();
                contents.rows += share.rows;
                contents.inputs.push(ShardInput {
                    database: file.address.clone(),
                    first_rowid: self.catalog.next_rowid,
                    within: share.extent,
                    is_new: true,
                });
            }
            self.catalog.next_rowid += file.address.rows as i64;
        }

        // Every shard has every column, so a new or a wider one means writing them all.
        let columns_changed = self.old.as_ref().is_some_and(|old| !schema.has_columns_of(old));
        for shard in &self.catalog.shards {
            let key = shard.key();
            if columns_changed || by_shard.contains_key(&key) {
                let contents = by_shard.entry(key).or_default();
                contents.rows += shard.rows;

                let database =
                    ShardAddress { path: self.folder.join(&shard.name), rows: shard.rows };
                let old_rows = ShardInput { database, first_rowid: 0, within: None, is_new: false };
                contents.inputs.insert(0, old_rows);
            }
        }
        by_shard
    }

    /// Says which columns only the table has, or only the files.
    fn note_missing_columns(&self, schema: &Schema, files: &[StagedFile]) {
        let Some(old) = &self.old else { return };
        let lacking = |tables: &[&TableInfo]| -> Vec<&String> {
            let names = schema.columns.iter().map(|column| &column.name);
            names.filter(|name| tables.iter().all(|table| table.column(name).is_none())).collect()
        };
        let staged_tables: Vec<&TableInfo> = files.iter().map(|file| &file.info).collect();
        note_lacking("older", lacking(&[old]), self.context);
        note_lacking("new", lacking(&staged_tables), self.context);
    }

    /// Gives each of the files' notes once, with the files that it is about.
    fn pass_on_notes(&self, files: &[StagedFile], names: &[String]) {
        let mut imported = self.old.as_ref().map(|old| old.sources.clone()).unwrap_or_default();
        let mut notes: Vec<FileNote> = Vec::new();
        for (file, name) in files.iter().zip(names) {
            if file.info.sources.iter().any(|source| imported.contains(source)) {
                note_repeat(name, self.name, self.context);
            }
            imported.extend(&file.info.sources);

            for text in &file.notes {
                match notes.iter_mut().find(|note| note.text == text) {
                    Some(note) => note.other_files += 1,
                    None => notes.push(FileNote { text, first_file: name, other_files: 0 }),
                }
            }
        }

        for &FileNote { text, first_file, other_files } in notes.iter().take(MOST_NOTES) {
            self.context.note(if names.len() == 1 {
                text.to_owned()
            } else if other_files == 0 {
                format!("{first_file}: {text}")
            } else {
                format!("{first_file} and {}, each: {text}", counted(other_files, "more file"))
            });
        }
        if notes.len() > MOST_NOTES {
            let more = counted(notes.len() - MOST_NOTES, "more note");
            self.context.note(format!("the files have {more}"));
        }
    }
}

/// The shares of regions that are doubled some times, from those of the finest.
fn coarsened<'a>(
    shares: impl IntoIterator<Item = &'a (ShardKey, ShardShare)>,
    doublings: u32,
) -> BTreeMap<ShardKey, ShardShare> {
    let mut coarse = BTreeMap::<ShardKey, ShardShare>::new();
    for (key, share) in shares {
        let region = key.region.map(|region| region.map(|index| index >> doublings));
        coarse.entry(ShardKey { year: key.year, region }).or_default().add(share);
    }
    coarse
}

/// How often regions can be doubled before a shard is too large.
fn usual_doublings(files: &[StagedFile]) -> u32 {
    let rows: u64 = files.iter().map(|file| file.address.rows).sum();
    let bytes: u64 = files.iter().map(|file| file.info.bytes()).sum();
    let most_rows = USUAL_BYTES / (bytes / rows.max(1)).max(1);

    // No size of region divides the rows that have no coordinates.
    let fits = |&doublings: &u32| {
        let shares = coarsened(files.iter().flat_map(|file| &file.shares), doublings);
        shares.iter().all(|(key, share)| key.region.is_none() || share.rows <= most_rows)
    };
    (0..=MOST_DOUBLINGS).rfind(fits).unwrap_or(0)
}
