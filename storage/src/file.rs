//! The frame that every file shares: header, aligned arrays, description, page checksums.
//!
//! A [`FileWriter`] appends arrays and returns where each one lies. The caller collects those
//! locations in a description, which ends the file. A [`MappedFile`] reads the description back,
//! and turns locations into slices of the map. It checks a page the first time that a slice touches
//! it, so opening a large file reads little of it.

use std::any::Any;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use bytemuck::Pod;
use memmap2::Mmap;
use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};

use crate::error::At;
use crate::{Disk, DiskFile, Error, Result, kernel, mapping};

const MAGIC: &[u8; 8] = b"LANDQL\r\n";

/// Arrays start on a cache line, which suits the alignment of every type that they hold.
const ALIGN: usize = 64;

/// The bytes that one checksum covers.
const PAGE: usize = 16 << 10;

/// The bytes at a file's end that locate its description and checksums.
const TRAILER: usize = 32;

/// Where an array lies in its file, in bytes.
#[derive(Debug, Clone, Copy, Default, Archive, Serialize, Deserialize)]
pub(crate) struct ArrayLocation {
    offset: u64,
    len: u64,
}

impl ArrayLocation {
    /// How many values of `T` it holds.
    pub fn count<T>(self) -> usize {
        self.len as usize / size_of::<T>()
    }
}

/// Writes a new file from start to end, checksumming it on the way.
pub(crate) struct FileWriter {
    path: PathBuf,
    out: BufWriter<Box<dyn DiskFile>>,
    written: usize,
    /// Of the page that is being filled.
    hasher: crc32fast::Hasher,
    /// Of the pages that are full.
    checksums: Vec<u32>,
}

impl FileWriter {
    /// Makes the file, and writes its header.
    pub fn create(disk: &dyn Disk, path: PathBuf, id: u64, version: u32) -> Result<Self> {
        // Large aligned writes let the page cache use huge pages, which readers then map.
        let out = BufWriter::with_capacity(4 << 20, disk.create(&path).at(&path)?);
        let hasher = crc32fast::Hasher::new();
        let mut writer = Self { path, out, written: 0, hasher, checksums: Vec::new() };
        writer.array(&[u64::from_le_bytes(*MAGIC), version.into(), id])?;
        Ok(writer)
    }

    /// Writes a whole array.
    pub fn array<T: Pod>(&mut self, values: &[T]) -> Result<ArrayLocation> {
        let mut location = self.start()?;
        self.extend(&mut location, values)?;
        Ok(location)
    }

    /// Writes an array of another file, once it has passed its checksums.
    pub fn copy(&mut self, from: &MappedFile, location: ArrayLocation) -> Result<ArrayLocation> {
        self.array::<u8>(from.array(location)?)
    }

    /// Starts an array that is written in pieces.
    pub fn start(&mut self) -> Result<ArrayLocation> {
        let padding = self.written.next_multiple_of(ALIGN) - self.written;
        self.write(&[0; ALIGN][..padding])?;
        Ok(ArrayLocation { offset: self.written as u64, len: 0 })
    }

    /// Adds to the array that was started last.
    pub fn extend<T: Pod>(&mut self, location: &mut ArrayLocation, values: &[T]) -> Result<()> {
        location.len += size_of_val(values) as u64;
        self.write(bytemuck::cast_slice(values))
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let room_in_page = PAGE - self.written % PAGE;
            let (piece, rest) = bytes.split_at(bytes.len().min(room_in_page));
            self.hasher.update(piece);
            self.out.write_all(piece).at(&self.path)?;
            self.written += piece.len();
            if self.written.is_multiple_of(PAGE) {
                self.checksums.push(std::mem::take(&mut self.hasher).finalize());
            }
            bytes = rest;
        }
        Ok(())
    }

    /// Ends the file with its description, makes it durable, and returns its length.
    pub fn finish<D>(mut self, description: &D) -> Result<u64>
    where
        D: for<'a> Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>>,
    {
        let archive = rkyv::to_bytes(description)
            .map_err(|_| Error::Invalid("the database's description is too large".into()))?;
        let ArrayLocation { offset, len } = self.array(&archive)?;

        let checksums_offset = self.start()?.offset;
        if !self.written.is_multiple_of(PAGE) {
            self.checksums.push(self.hasher.finalize());
        }
        let mut trailer = [offset, len, checksums_offset, 0];
        trailer[3] = crc32fast::hash(bytemuck::cast_slice(&trailer[..3])).into();

        // The checksums and the trailer belong to no page, so they do not go through `write`.
        let tail = [bytemuck::cast_slice(&self.checksums), bytemuck::bytes_of(&trailer)].concat();
        self.out.write_all(&tail).at(&self.path)?;
        self.out.flush().at(&self.path)?;
        self.out.get_mut().sync().at(&self.path)?;
        Ok((self.written + tail.len()) as u64)
    }
}

/// A mapped file that checks each page when it is first read.
pub(crate) struct MappedFile {
    path: PathBuf,
    map: Mmap,
    pub id: u64,
    /// The format that it was written in.
    pub version: u32,
    modified: Option<SystemTime>,
    description: ArrayLocation,
    /// The length of the checksummed part.
    body_len: usize,
    /// A bit for each page, set once it has passed. Two threads may check a page twice, harmlessly.
    checked: Box<[AtomicU64]>,
    /// Every page before this one has passed.
    first_unchecked: AtomicUsize,
    /// The description of a stored result, once it has been read.
    pub decoded: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl MappedFile {
    /// `newest` is the last format version that is known for its kind.
    pub fn open(file: &File, path: &Path, id: u64, newest: u32) -> Result<Self> {
        let damaged = |why: &str| Error::Damaged(path.to_owned(), why.into());
        let map = mapping::map(file).at(path)?;
        if map.len() < ALIGN + TRAILER || !map.starts_with(MAGIC) {
            return Err(damaged("it does not start as a LandQL file does"));
        }

        // The version is read first, as a newer format may have another trailer.
        let [_, version, stored_id]: [u64; 3] = bytemuck::pod_read_unaligned(&map[..24]);
        let version = version as u32;
        if version == 0 {
            return Err(damaged("it has no format version"));
        }
        if version > newest {
            return Err(Error::Version(path.to_owned(), version));
        }

        // Once the lengths add up, every page and its checksum are known to lie within the map.
        let trailer = &map[map.len() - TRAILER..];
        let [offset, len, body_len, checksum]: [u64; 4] = bytemuck::pod_read_unaligned(trailer);
        let body_len = body_len as usize;
        let pages = body_len.div_ceil(PAGE);
        if checksum != u64::from(crc32fast::hash(&trailer[..24]))
            || body_len.checked_add(4 * pages + TRAILER) != Some(map.len())
        {
            return Err(damaged("it is cut short, or its end has changed"));
        }
        if stored_id != id {
            return Err(damaged("it is not the file that the manifest names"));
        }

        let checked = (0..pages.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Ok(Self {
            path: path.to_owned(),
            map,
            id,
            version,
            modified: file.metadata().and_then(|metadata| metadata.modified()).ok(),
            description: ArrayLocation { offset, len },
            body_len,
            checked,
            first_unchecked: AtomicUsize::new(0),
            decoded: OnceLock::new(),
        })
    }

    /// Whether something has written to it since it was mapped. Removing it does no harm.
    pub fn has_changed(&self) -> bool {
        let Ok(metadata) = self.path.metadata() else { return false };
        metadata.len() != self.map.len() as u64 || metadata.modified().ok() != self.modified
    }

    pub fn damaged(&self, why: impl Into<String>) -> Error {
        Error::Damaged(self.path.clone(), why.into())
    }

    /// Validates and decodes the description that the file was finished with.
    pub fn description<D>(&self) -> Result<D>
    where
        D: Archive,
        D::Archived: for<'a> CheckBytes<HighValidator<'a, Failure>>
            + Deserialize<D, HighDeserializer<Failure>>,
    {
        rkyv::from_bytes(self.array(self.description)?)
            .map_err(|_| self.damaged("its description cannot be read"))
    }

    /// Whether an array lies within the file, so that its length can be relied on.
    pub fn holds(&self, location: ArrayLocation) -> bool {
        self.locate::<u8>(location, 0..0).is_some()
    }

    pub fn array<T: Pod>(&self, location: ArrayLocation) -> Result<&[T]> {
        self.slice(location, 0..location.count::<T>())
    }

    /// Some of an array's values, with their pages checked.
    #[inline]
    pub fn slice<T: Pod>(&self, location: ArrayLocation, range: Range<usize>) -> Result<&[T]> {
        let bytes = self.locate::<T>(location, range).ok_or_else(|| self.out_of_bounds())?;
        self.check_once(bytes.clone())?;
        bytemuck::try_cast_slice(&self.map[bytes]).map_err(|_| self.out_of_bounds())
    }

    /// A whole array, none of which may be read before [`check_values`](Self::check_values).
    #[inline]
    pub fn unchecked_array<T: Pod>(&self, location: ArrayLocation) -> Result<&[T]> {
        let bytes = self.locate::<T>(location, 0..location.count::<T>());
        let values = bytes.and_then(|bytes| bytemuck::try_cast_slice(&self.map[bytes]).ok());
        values.ok_or_else(|| self.out_of_bounds())
    }

    /// Checks the pages under some values of an [`unchecked_array`](Self::unchecked_array).
    #[inline]
    pub fn check_values<T>(&self, values: &[T]) -> Result<()> {
        let start = values.as_ptr().addr() - self.map.as_ptr().addr();
        self.check_once(start..start + size_of_val(values))
    }

    /// Whether every page up to an array's end has passed, so that reading it needs no checks.
    #[inline]
    pub fn has_passed(&self, location: ArrayLocation) -> bool {
        let end = location.offset.saturating_add(location.len) as usize;
        end <= self.first_unchecked.load(Relaxed) * PAGE
    }

    /// Checks one more page towards [`has_passed`](Self::has_passed), for a reader whose own reads
    /// may never touch a few. A page that fails is an error only for those who need it.
    #[inline]
    pub fn check_ahead(&self, location: ArrayLocation) {
        let page = self.first_unchecked.load(Relaxed);
        if !self.has_passed(location) && page * PAGE < self.body_len {
            let _ = self.check_page(page);
        }
    }

    /// Checks those pages under some bytes that have not yet passed.
    #[inline]
    fn check_once(&self, bytes: Range<usize>) -> Result<()> {
        let mut page = bytes.start / PAGE;
        while page * PAGE < bytes.end {
            if self.checked[page / 64].load(Relaxed) >> (page % 64) & 1 == 0 {
                self.check_page(page)?;
            }
            page += 1;
        }
        Ok(())
    }

    /// Starts bringing values into the cache, ahead of a [`slice`](Self::slice) of them.
    #[inline]
    pub fn prefetch<T>(&self, location: ArrayLocation, range: Range<usize>) {
        if let Some(bytes) = self.locate::<T>(location, range) {
            kernel::prefetch(&self.map[bytes]);
        }
    }

    /// The bytes of some of an array's values. A location comes from the file, so it is not
    /// trusted.
    #[inline]
    fn locate<T>(&self, location: ArrayLocation, range: Range<usize>) -> Option<Range<usize>> {
        let offset = location.offset as usize;
        let inside = range.start <= range.end
            && range.end <= location.count::<T>()
            && offset.checked_add(location.len as usize)? <= self.body_len;
        inside.then(|| offset + range.start * size_of::<T>()..offset + range.end * size_of::<T>())
    }

    #[cold]
    pub fn out_of_bounds(&self) -> Error {
        self.damaged("it refers to data that it does not hold")
    }

    #[cold]
    fn check_page(&self, page: usize) -> Result<()> {
        let start = page * PAGE;
        let bytes = &self.map[start..self.body_len.min(start + PAGE)];
        let checksum = &self.map[self.body_len + 4 * page..][..4];
        if crc32fast::hash(bytes).to_le_bytes() != *checksum {
            return Err(self.damaged(format!("the page at byte {start} fails its checksum")));
        }
        self.checked[page / 64].fetch_or(1 << (page % 64), SeqCst);

        // With one order for all these steps, the last of several threads sees every other's bit.
        let mut next = self.first_unchecked.load(SeqCst);
        while self
            .checked
            .get(next / 64)
            .is_some_and(|bits| bits.load(SeqCst) >> (next % 64) & 1 == 1)
        {
            next += 1;
        }
        self.first_unchecked.fetch_max(next, SeqCst);
        Ok(())
    }

    /// Checks every page, whether or not it has been read before.
    pub fn check(&self) -> Result<()> {
        (0..self.body_len.div_ceil(PAGE)).try_for_each(|page| self.check_page(page))
    }
}
