//! Stored models, analyses and lists of shards, whose contents are their makers' business.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};

use crate::file::MappedFile;
use crate::manifest::{FileKind, same_name};
use crate::{Result, Snapshot, TableInfo};

/// A value that can be stored as a result: any that derives rkyv's three traits.
pub trait Storable:
    Any
    + Send
    + Sync
    + Sized
    + Archive<
        Archived: for<'a> CheckBytes<HighValidator<'a, Failure>>
                      + Deserialize<Self, HighDeserializer<Failure>>,
    > + for<'a> Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>>
{
    /// Reads one from a file of format 1. A type whose layout has changed since converts it here.
    fn from_format_1(file: &StoredResult) -> Result<Self> {
        file.decode()
    }
}

/// The file of a stored result.
pub struct StoredResult {
    file: Arc<MappedFile>,
    /// The size of the file.
    pub bytes: u64,
}

impl StoredResult {
    /// What it holds. It is read once, and shared for as long as the file is mapped.
    pub fn read<T: Storable>(&self) -> Result<Arc<T>> {
        if let Some(known) = self.file.decoded.get().and_then(|known| known.clone().downcast().ok())
        {
            return Ok(known);
        }
        let value = Arc::new(match self.file.version {
            1 => T::from_format_1(self)?,
            _ => self.decode()?,
        });
        let _ = self.file.decoded.set(value.clone());
        Ok(value)
    }

    /// What it holds, taken to have the layout of `T` whatever its format.
    pub fn decode<T: Storable>(&self) -> Result<T> {
        self.file.description()
    }
}

impl TableInfo {
    /// Whether its stored analysis is of its present rows and columns; `None` if it has none.
    pub fn analysis_is_current(&self) -> Option<bool> {
        self.analysis.map(|analysis| analysis.version == self.version())
    }

    /// Whether its rows are in other databases.
    pub fn is_sharded(&self) -> bool {
        self.analysis.is_some_and(|stored| stored.file.kind == FileKind::Shards)
    }
}

impl Snapshot {
    /// The names of the stored models, in the order of their making.
    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.manifest.models.iter().map(|model| model.name.as_str())
    }

    /// The model of that name, in any case.
    pub fn model(&self, name: &str) -> Result<Option<StoredResult>> {
        let found = self.manifest.models.iter().find(|model| same_name(&model.name, name));
        found.map(|model| self.result(model.file)).transpose()
    }

    /// A table's analysis, unless the table has changed since.
    pub fn analysis(&self, table: &TableInfo) -> Result<Option<StoredResult>> {
        let current = table.analysis.filter(|analysis| analysis.version == table.version());
        current.map(|analysis| self.result(analysis.file)).transpose()
    }

    /// The list of a table's shards, if it has any.
    pub fn shards(&self, table: &TableInfo) -> Result<Option<StoredResult>> {
        let stored = table.analysis.filter(|_| table.is_sharded());
        stored.map(|stored| self.result(stored.file)).transpose()
    }

    /// The database's directory.
    pub fn path(&self) -> &Path {
        &self.files.dir
    }

    /// Reads a model's file afresh against its checksums, and returns its size.
    pub fn check_model(&self, name: &str) -> Result<u64> {
        let named = self.manifest.models.iter().filter(|model| same_name(&model.name, name));
        named.map(|model| self.files.open(model.file)?.check().map(|()| model.file.bytes)).sum()
    }

    fn result(&self, file: crate::manifest::FileInfo) -> Result<StoredResult> {
        Ok(StoredResult { file: self.files.map(file)?, bytes: file.bytes })
    }
}
