//! One atomic change to a database, made under the writer lock.

mod append;
mod columns;
mod results;
mod upkeep;

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

pub use self::append::Appender;
use crate::error::At;
use crate::file::FileWriter;
use crate::lock::{self, LOCK};
use crate::manifest::{FileInfo, FileKind, MANIFEST, Manifest, NEW_MANIFEST};
use crate::{
    Disk, Error, MAX_DIMENSION, Place, Provenance, Result, Selection, Store, Table, TableInfo,
    Watch,
};

/// A change that nobody sees until [`commit`](Self::commit). Dropping it undoes it.
pub struct Transaction<'a> {
    store: &'a Store,
    watch: &'a dyn Watch,
    manifest: Manifest,
    /// The files to keep when this ends; unknown after a commit that may or may not have happened.
    keep: Option<HashSet<u64>>,
    /// What to take away again if this is the database's first write and it fails.
    founded: Vec<PathBuf>,
    _lock: File,
}

/// Makes new files in a database's directory, from any thread.
#[derive(Clone)]
pub(crate) struct NewFiles {
    dir: PathBuf,
    disk: Arc<dyn Disk>,
}

impl NewFiles {
    /// Has `write` fill a new file and return its length.
    pub fn write<E: From<Error>>(
        &self,
        kind: FileKind,
        write: impl FnOnce(FileWriter) -> std::result::Result<u64, E>,
    ) -> std::result::Result<FileInfo, E> {
        let id = FileKind::new_id(&self.dir);
        let path = kind.path(&self.dir, id);
        let bytes = write(FileWriter::create(&*self.disk, path, id, kind.format_version())?)?;
        Ok(FileInfo { id, kind, bytes })
    }
}

fn file_names(store: &Store) -> Result<Vec<String>> {
    let entries = store.path().read_dir().at(store.path())?;
    entries
        .map(|entry| Ok(entry.at(store.path())?.file_name().to_string_lossy().into_owned()))
        .collect()
}

impl<'a> Transaction<'a> {
    pub(crate) fn begin(store: &'a Store, watch: &'a dyn Watch) -> Result<Self> {
        let (dir, existed) = (store.path(), store.path().exists());
        // Listed first, since another writer may be founding the database right now.
        let names = if dir.is_dir() { file_names(store)? } else { Vec::new() };
        if store.snapshot()?.is_none()
            && names.iter().any(|name| name != LOCK && name != NEW_MANIFEST)
        {
            return Err(Error::NotADatabase(dir.to_owned()));
        }
        let lock = lock::acquire(&*store.disk, dir, watch)?;
        let base = store.snapshot()?;
        let manifest = base.as_ref().map(|base| base.manifest.clone()).unwrap_or_default();
        let mut this =
            Self { store, watch, manifest, keep: None, founded: Vec::new(), _lock: lock };
        if base.is_none() {
            // With a manifest from the start, data files without one are never ours to remove.
            this.founded = [NEW_MANIFEST, MANIFEST, LOCK].map(|name| dir.join(name)).into();
            this.founded.extend((!existed).then(|| dir.to_owned()));
            this.publish()?;
            dir.parent().map_or(Ok(()), |parent| store.disk.sync_dir(parent).at(parent))?;
        } else {
            // The last writer may have stopped before its manifest was durable.
            store.disk.sync_dir(dir).at(dir)?;
            this.keep = Some(this.files());
        }
        this.sweep();
        Ok(this)
    }

    /// Makes the change durable and visible.
    pub fn commit(mut self) -> Result<()> {
        self.watch.advance(0)?;
        self.publish()?;
        self.founded.clear();
        // Lets go of the maps of files that are about to be removed.
        let _ = self.store.snapshot();
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        let (disk, dir) = (&*self.store.disk, self.store.path());
        let new = dir.join(NEW_MANIFEST);
        FileWriter::create(disk, new.clone(), 0, Manifest::FORMAT_VERSION)?
            .finish(&self.manifest)?;
        disk.sync_dir(dir).at(dir)?;
        self.keep = None;
        disk.rename(&new, &self.store.files.manifest).at(&new)?;
        disk.sync_dir(dir).at(dir)?;
        self.keep = Some(self.files());
        Ok(())
    }

    fn files(&self) -> HashSet<u64> {
        self.manifest.files().map(|file| file.id).collect()
    }

    /// Removes our files that the durable manifest does not name, and says if none is left.
    /// The next writer tries again for any that stay.
    fn sweep(&self) -> bool {
        let Ok(names) = file_names(self.store) else { return false };
        let ours = names.iter().filter_map(|name| Some((name, FileKind::id_in(name)?)));
        let left = ours.filter(|(name, id)| {
            self.keep.as_ref().is_none_or(|keep| keep.contains(id))
                || self.store.disk.remove(&self.store.path().join(name)).is_err()
        });
        left.count() == 0
    }

    fn new_files(&self) -> NewFiles {
        NewFiles { dir: self.store.path().to_owned(), disk: self.store.disk.clone() }
    }

    fn position(&self, table: &str) -> Result<usize> {
        self.manifest
            .position(table)
            .ok_or_else(|| Error::Invalid(format!("there is no table {table}")))
    }

    fn info_mut(&mut self, table: &str) -> Result<&mut TableInfo> {
        self.position(table).map(|at| &mut self.manifest.tables[at])
    }

    /// What is known of a table, with this change's effects so far.
    pub fn info(&self, table: &str) -> Option<&TableInfo> {
        self.manifest.position(table).map(|at| &self.manifest.tables[at])
    }

    /// The `rowid` that a table's next row will get.
    pub fn next_rowid(&self, table: &str) -> i64 {
        self.info(table).map_or(0, |info| info.next_rowid)
    }

    /// Opens a table, with this change's effects so far.
    pub fn table(&self, table: &str) -> Result<Table> {
        Table::open(&self.manifest.tables[self.position(table)?], |file| self.store.files.map(file))
    }

    /// Makes an empty table without columns. If one of that name exists, this takes its place,
    /// keeps its kinds of index, and goes on from its `rowid`s.
    pub fn create_table(&mut self, name: &str, dimension: usize) -> Result<()> {
        if dimension > MAX_DIMENSION {
            return Err(Error::Invalid(format!(
                "an embedding has at most {MAX_DIMENSION} axes, not {dimension}"
            )));
        }
        let mut info =
            TableInfo { name: name.into(), dimension: dimension as u32, ..TableInfo::default() };
        let Some(at) = self.manifest.position(name) else {
            self.manifest.tables.push(info);
            return Ok(());
        };
        let old = &mut self.manifest.tables[at];
        (info.next_rowid, info.index_declined) = (old.next_rowid, old.index_declined);
        info.analysis = old.analysis.filter(|_| !old.is_sharded());
        info.indexes = old.indexes.drain(..).filter(|_| dimension > 0).collect();
        info.indexes.iter_mut().for_each(|index| index.parts.clear());
        *old = info;
        Ok(())
    }

    /// Removes a table.
    pub fn drop_table(&mut self, table: &str) -> Result<()> {
        self.manifest.tables.remove(self.position(table)?);
        Ok(())
    }

    /// Starts adding rows to a table.
    pub fn append<'t>(&'t mut self, table: &str) -> Result<Appender<'t, 'a>> {
        Appender::new(self, table)
    }

    /// Deletes rows that were selected from the table as it is now.
    pub fn delete(&mut self, table: &str, rows: &Selection) -> Result<()> {
        self.mark_deleted(table, rows)?;
        self.info_mut(table)?.sources.clear();
        self.tidy(table)
    }

    fn mark_deleted(&mut self, table: &str, rows: &Selection) -> Result<()> {
        let (at, open, files) = (self.position(table)?, self.table(table)?, self.new_files());
        let info = &mut self.manifest.tables[at];
        for (index, (segment, info)) in open.segments.iter().zip(&mut info.segments).enumerate() {
            let blocks = rows.within(open.positions(index..index + 1));
            if blocks.is_empty() {
                continue;
            }
            let mut masks: Vec<_> =
                (0..segment.blocks()).map(|block| segment.deleted(block)).collect();
            for block in blocks {
                masks[block.index - segment.first_block]
                    .iter_mut()
                    .zip(block.mask)
                    .for_each(|(old, new)| *old |= new);
            }
            info.deleted = masks.as_flattened().iter().map(|word| word.count_ones()).sum();
            info.deletions = Some(files.write(FileKind::Deletions, |mut out| {
                let extent = out.array(&masks)?;
                out.finish(&extent)
            })?);
        }
        Ok(())
    }

    /// What a table remembers of its sources.
    pub fn provenance_mut(&mut self, table: &str) -> Result<&mut Provenance> {
        Ok(&mut self.info_mut(table)?.provenance)
    }

    /// The places that users have named.
    pub fn places_mut(&mut self) -> &mut Vec<Place> {
        &mut self.manifest.places
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.sweep() {
            for path in &self.founded {
                let _ = self.store.disk.remove(path);
            }
        }
    }
}
