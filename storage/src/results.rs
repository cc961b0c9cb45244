//! Stored models, analyses and lists of shards, whose contents are their makers' business.

use std::any::Any;
use std::sync::Arc;

use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};

use crate::Result;
use crate::file::MappedFile;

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
    pub(crate) file: Arc<MappedFile>,
    /// The size of the file.
    pub bytes: u64,
}

impl StoredResult {
    /// What it holds. It is read once, and shared for as long as the file is mapped.
    pub fn read<T: Storable>(&self) -> Result<Arc<T>> {
        if let Some(decoded) = self.file.decoded.get()
            && let Ok(value) = decoded.clone().downcast()
        {
            return Ok(value);
        }

        let value = Arc::new(match self.file.version {
            1 => T::from_format_1(self)?,
            _ => self.decode()?,
        });
        // Another thread may have got there first.
        let _ = self.file.decoded.set(value.clone());
        Ok(value)
    }

    /// What it holds, taken to have the layout of `T` whatever its format.
    pub fn decode<T: Storable>(&self) -> Result<T> {
        self.file.description()
    }
}
