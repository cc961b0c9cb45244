//! The frame that every file shares: header, aligned arrays, description, page checksums.

use std::any::Any;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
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
const ALIGN: usize = 64;
const PAGE: usize = 16 << 10;
const TRAILER: usize = 32;

/// Where an array lies in its file, in bytes.
#[derive(Debug, Clone, Copy, Default, Archive, Serialize, Deserialize)]
pub(crate) struct Extent {
    offset: u64,
    len: u64,
}

impl Extent {
    /// How many values of `T` it holds.
    pub fn count<T>(self) -> usize {
        self.len as usize / size_of::<T>()
    }
}

pub(crate) struct FileWriter {
    path: PathBuf,
    out: BufWriter<Box<dyn DiskFile>>,
    written: usize,
    page: crc32fast::Hasher,
    sums: Vec<u32>,
}

impl FileWriter {
    pub fn create(disk: &dyn Disk, path: PathBuf, id: u64, version: u32) -> Result<Self> {
        // Large aligned writes let the page cache use huge pages, which readers then map.
        let out = BufWriter::with_capacity(4 << 20, disk.create(&path).at(&path)?);
        let mut writer = Self { path, out, written: 0, page: Default::default(), sums: Vec::new() };
        writer.array(&[u64::from_le_bytes(*MAGIC), version.into(), id])?;
        Ok(writer)
    }

    /// Writes a whole array.
    pub fn array<T: Pod>(&mut self, values: &[T]) -> Result<Extent> {
        let mut extent = self.start()?;
        self.extend(&mut extent, values)?;
        Ok(extent)
    }

    /// Writes an array of another file, once it has passed its checksums.
    pub fn copy(&mut self, from: &MappedFile, extent: Extent) -> Result<Extent> {
        self.array::<u8>(from.array(extent)?)
    }

    /// Starts an array that is written in pieces.
    pub fn start(&mut self) -> Result<Extent> {
        self.write(&[0; ALIGN][..self.written.next_multiple_of(ALIGN) - self.written])?;
        Ok(Extent { offset: self.written as u64, len: 0 })
    }

    /// Adds to the array that was started last.
    pub fn extend<T: Pod>(&mut self, extent: &mut Extent, values: &[T]) -> Result<()> {
        extent.len += size_of_val(values) as u64;
        self.write(bytemuck::cast_slice(values))
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min(PAGE - self.written % PAGE));
            self.page.update(piece);
            self.out.write_all(piece).at(&self.path)?;
            self.written += piece.len();
            if self.written.is_multiple_of(PAGE) {
                self.sums.push(std::mem::take(&mut self.page).finalize());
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
        let Extent { offset, len } = self.array(&archive)?;
        let mut trailer = [offset, len, self.start()?.offset, 0];
        trailer[3] = crc32fast::hash(bytemuck::cast_slice(&trailer[..3])).into();
        if !self.written.is_multiple_of(PAGE) {
            self.sums.push(self.page.finalize());
        }
        let tail = [bytemuck::cast_slice(&self.sums), bytemuck::bytes_of(&trailer)].concat();
        self.out.write_all(&tail).and_then(|()| self.out.flush()).at(&self.path)?;
        self.out.get_mut().sync().at(&self.path)?;
        Ok((self.written + tail.len()) as u64)
    }
}

/// A mapped file that checks each page when it is first read.
pub(crate) struct MappedFile {
    path: PathBuf,
    map: Mmap,
    /// The format that it was written in.
    pub version: u32,
    modified: Option<SystemTime>,
    description: Extent,
    /// The length of the checksummed part.
    body: usize,
    checked: Box<[AtomicU64]>,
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
        let [_, version, stored_id]: [u64; 3] = bytemuck::pod_read_unaligned(&map[..24]);
        let version = version as u32;
        if version == 0 {
            return Err(damaged("it has no format version"));
        }
        if version > newest {
            return Err(Error::Version(path.to_owned(), version));
        }
        let trailer = &map[map.len() - TRAILER..];
        let [offset, len, body, sum]: [u64; 4] = bytemuck::pod_read_unaligned(trailer);
        let body = body as usize;
        let pages = body.div_ceil(PAGE);
        if sum != u64::from(crc32fast::hash(&trailer[..24]))
            || body.checked_add(4 * pages + TRAILER) != Some(map.len())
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
            version,
            modified: file.metadata().and_then(|metadata| metadata.modified()).ok(),
            description: Extent { offset, len },
            body,
            checked,
            decoded: OnceLock::new(),
        })
    }

    /// Whether something has written to it since it was mapped. Removing it does no harm.
    pub fn has_changed(&self) -> bool {
        let now = self.path.metadata();
        now.is_ok_and(|now| {
            now.len() != self.map.len() as u64 || now.modified().ok() != self.modified
        })
    }

    pub fn damaged(&self, why: impl Into<String>) -> Error {
        Error::Damaged(self.path.clone(), why.into())
    }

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
    pub fn holds(&self, extent: Extent) -> bool {
        self.locate::<u8>(extent, 0..0).is_some()
    }

    pub fn array<T: Pod>(&self, extent: Extent) -> Result<&[T]> {
        self.slice(extent, 0..extent.count::<T>())
    }

    /// Some of an array's values, with their pages checked.
    #[inline]
    pub fn slice<T: Pod>(&self, extent: Extent, range: Range<usize>) -> Result<&[T]> {
        let bytes = self.locate::<T>(extent, range).ok_or_else(|| self.out_of_bounds())?;
        self.touch(bytes.clone())?;
        bytemuck::try_cast_slice(&self.map[bytes]).map_err(|_| self.out_of_bounds())
    }

    /// A whole array of rows of codes, of which only the picked are checked, and may be read.
    /// They are on their way into the cache.
    #[inline]
    pub fn picked(&self, extent: Extent, stride: usize, picks: &[u32]) -> Result<&[i8]> {
        let whole = self
            .locate::<i8>(extent, 0..extent.count::<i8>())
            .ok_or_else(|| self.out_of_bounds())?;
        let codes: &[i8] = bytemuck::cast_slice(&self.map[whole.clone()]);
        for start in picks.iter().map(|&pick| pick as usize * stride) {
            kernel::prefetch(codes.get(start..start + stride).ok_or_else(|| self.out_of_bounds())?);
            self.touch(whole.start + start..whole.start + start + stride)?;
        }
        Ok(codes)
    }

    #[inline]
    fn touch(&self, bytes: Range<usize>) -> Result<()> {
        for page in bytes.start / PAGE..bytes.end.div_ceil(PAGE) {
            if self.checked[page / 64].load(Relaxed) >> (page % 64) & 1 == 0 {
                self.check_page(page)?;
            }
        }
        Ok(())
    }

    /// Starts bringing values into the cache, ahead of a [`slice`](Self::slice) of them.
    #[inline]
    pub fn prefetch<T>(&self, extent: Extent, range: Range<usize>) {
        if let Some(bytes) = self.locate::<T>(extent, range) {
            kernel::prefetch(&self.map[bytes]);
        }
    }

    #[inline]
    fn locate<T>(&self, extent: Extent, range: Range<usize>) -> Option<Range<usize>> {
        let offset = extent.offset as usize;
        let inside = range.start <= range.end
            && range.end <= extent.count::<T>()
            && offset.checked_add(extent.len as usize)? <= self.body;
        inside.then(|| offset + range.start * size_of::<T>()..offset + range.end * size_of::<T>())
    }

    #[cold]
    pub fn out_of_bounds(&self) -> Error {
        self.damaged("it refers to data that it does not hold")
    }

    #[cold]
    fn check_page(&self, page: usize) -> Result<()> {
        let bytes = &self.map[page * PAGE..self.body.min((page + 1) * PAGE)];
        if crc32fast::hash(bytes).to_le_bytes() != self.map[self.body + 4 * page..][..4] {
            return Err(
                self.damaged(format!("the page at byte {} fails its checksum", page * PAGE))
            );
        }
        self.checked[page / 64].fetch_or(1 << (page % 64), Relaxed);
        Ok(())
    }

    /// Checks every page, whether or not it has been read before.
    pub fn check(&self) -> Result<()> {
        (0..self.body.div_ceil(PAGE)).try_for_each(|page| self.check_page(page))
    }
}
