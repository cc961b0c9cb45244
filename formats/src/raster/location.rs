//! Where a file's bytes are: on disk, or behind a URL.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use landql_core::{Context, Error, Result};

use super::damaged;

/// Requests that are under way at once.
const CONNECTIONS: usize = 8;

/// How much of a header is asked for at a time.
const PAGE: u64 = 32 << 10;

#[derive(Clone)]
pub enum Location {
    /// A file, and what messages call it.
    Disk { path: PathBuf, name: PathBuf },
    #[cfg(feature = "remote")]
    Remote(super::remote::Address),
}

/// Parts of a file, in order, each with its offset.
pub(super) type Downloaded = Vec<(u64, Vec<u8>)>;

impl Location {
    /// A URL or a folder.
    pub fn base(written: &str) -> Result<Self> {
        match written.split_once("://") {
            None => Ok(Self::on_disk(landql_core::paths::expand_home(written))),
            #[cfg(feature = "remote")]
            Some(_) => super::remote::Address::new(written).map(Self::Remote),
            #[cfg(not(feature = "remote"))]
            Some(_) => {
                Err(Error::invalid("this build lacks the feature remote, so it reads no URL")
                    .help("name a folder with OPTIONS (source = ...)"))
            }
        }
    }

    pub fn on_disk(path: PathBuf) -> Self {
        Self::Disk { name: path.clone(), path }
    }

    pub fn join(&self, relative: &str) -> Self {
        match self {
            Self::Disk { path, .. } => Self::on_disk(path.join(relative)),
            #[cfg(feature = "remote")]
            Self::Remote(address) => Self::Remote(address.join(relative)),
        }
    }

    pub fn name(&self) -> &Path {
        match self {
            Self::Disk { name, .. } => name,
            #[cfg(feature = "remote")]
            Self::Remote(address) => Path::new(&address.name),
        }
    }

    pub fn is_remote(&self) -> bool {
        !matches!(self, Self::Disk { .. })
    }

    /// Says that an error concerns this file.
    pub fn about(&self, error: Error) -> Error {
        error.in_file(self.name())
    }

    /// As much of a range as the file has, and the file's length.
    pub fn read(&self, range: Range<u64>, context: &Context) -> Result<(Vec<u8>, u64)> {
        context.check()?;
        match self {
            Self::Disk { path, .. } => {
                let mut file = File::open(path)?;
                Ok((read_from(&mut file, range)?, file.metadata()?.len()))
            }
            #[cfg(feature = "remote")]
            Self::Remote(address) => address.read(range, context),
        }
    }

    pub(super) fn reader<'a>(&self, downloaded: &'a Downloaded) -> Result<Reader<'a>> {
        Ok(match self {
            Self::Disk { path, .. } => Reader { file: Some(File::open(path)?), downloaded },
            #[cfg(feature = "remote")]
            Self::Remote(_) => Reader { file: None, downloaded },
        })
    }

    pub(super) fn header<'a>(&'a self, context: &'a Context) -> Header<'a> {
        Header { location: self, context, pages: HashMap::new(), position: 0, failure: None }
    }
}

fn read_from(file: &mut File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.take(range.end - range.start).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads chunks from a file on disk, or else from what has been downloaded.
pub(super) struct Reader<'a> {
    file: Option<File>,
    downloaded: &'a Downloaded,
}

impl Reader<'_> {
    pub fn read(&mut self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let length = (range.end - range.start) as usize;
        let bytes = match &mut self.file {
            Some(file) => Some(Cow::from(read_from(file, range)?)),
            None => {
                let before = self.downloaded.partition_point(|part| part.0 <= range.start);
                self.downloaded[..before].iter().rev().find_map(|(start, part)| {
                    part.get((range.start - start) as usize..)?.get(..length).map(Cow::from)
                })
            }
        };
        let whole = bytes.filter(|bytes| bytes.len() == length);
        whole.ok_or_else(|| damaged("it ends before its last tile or strip"))
    }
}

/// Reads a file's tags, a page at a time.
pub(super) struct Header<'a> {
    location: &'a Location,
    context: &'a Context,
    pages: HashMap<u64, Vec<u8>>,
    position: u64,
    /// Why a page could not be had, which the reader of tags would only garble.
    pub failure: Option<Error>,
}

impl Read for Header<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let start = self.position / PAGE * PAGE;
        let page = match self.pages.entry(start) {
            _ if self.failure.is_some() => return Err(io::ErrorKind::Other.into()),
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let page = self.location.read(start..start.saturating_add(PAGE), self.context);
                let page = page.map_err(|error| self.failure = Some(error));
                new.insert(page.map_err(|()| io::ErrorKind::Other)?.0)
            }
        };
        let count = page.get((self.position - start) as usize..).unwrap_or_default().read(out)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Header<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(self.position)
    }
}

/// Does something that mostly waits to several items at a time. A failure stops the rest.
pub fn concurrently<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        Vec::from_iter(indexes.map_while(|index| {
            let result = work(items.get(index)?).inspect_err(|_| next.store(items.len(), Relaxed));
            Some((index, result))
        }))
    };
    let mut done = std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.iter().take(CONNECTIONS).map(|_| scope.spawn(worker)));
        let ended = threads.into_iter().map(|thread| thread.join());
        Vec::from_iter(ended.flat_map(|end| end.unwrap_or_else(|p| std::panic::resume_unwind(p))))
    });
    done.sort_by_key(|result| result.0);
    done.into_iter().map(|result| result.1).collect()
}
