//! Where a file's bytes are: on disk, or behind a URL.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use landql_core::{Context, Error, Result};

use super::damaged;
#[cfg(feature = "remote")]
use super::remote::RemoteFile;

#[derive(Clone)]
pub(crate) enum Location {
    /// A file, and what messages call it.
    Disk { path: PathBuf, name: PathBuf },
    #[cfg(feature = "remote")]
    Remote(RemoteFile),
}

impl Location {
    /// A URL or a folder.
    pub fn parse(written: &str) -> Result<Self> {
        match written.split_once("://") {
            None => Ok(Self::on_disk(landql_core::paths::expand_home(written))),
            #[cfg(feature = "remote")]
            Some(_) => RemoteFile::new(written).map(Self::Remote),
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
            Self::Remote(file) => Self::Remote(file.join(relative)),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &Path {
        match self {
            Self::Disk { name, .. } => name,
            #[cfg(feature = "remote")]
            Self::Remote(file) => Path::new(&file.name),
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
            Self::Remote(file) => file.read(range, context),
        }
    }

    pub(super) fn block_source<'a>(&self, downloaded: &'a Downloaded) -> Result<BlockSource<'a>> {
        let file = match self {
            Self::Disk { path, .. } => Some(File::open(path)?),
            #[cfg(feature = "remote")]
            Self::Remote(_) => None,
        };
        Ok(BlockSource { file, downloaded })
    }
}

fn read_from(file: &mut File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.take(range.end - range.start).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Parts of a remote file, in order, each with its offset.
#[derive(Clone, Default)]
pub(super) struct Downloaded(Vec<(u64, Vec<u8>)>);

impl Downloaded {
    pub fn push(&mut self, offset: u64, bytes: Vec<u8>) {
        self.0.push((offset, bytes));
    }

    fn get(&self, start: u64, length: usize) -> Option<&[u8]> {
        // Blocks may overlap in a file, so the nearest part may not be the one that has it all.
        let candidates = &self.0[..self.0.partition_point(|(offset, _)| *offset <= start)];
        let mut nearest_first = candidates.iter().rev();
        nearest_first
            .find_map(|(offset, part)| part.get((start - offset) as usize..)?.get(..length))
    }
}

/// Reads blocks from a file on disk, or else from what has been downloaded.
pub(super) struct BlockSource<'a> {
    file: Option<File>,
    downloaded: &'a Downloaded,
}

impl BlockSource<'_> {
    pub fn read(&mut self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let length = (range.end - range.start) as usize;
        let bytes = match &mut self.file {
            Some(file) => Some(Cow::from(read_from(file, range)?)),
            None => self.downloaded.get(range.start, length).map(Cow::from),
        };
        let whole = bytes.filter(|bytes| bytes.len() == length);
        whole.ok_or_else(|| damaged("it ends before its last tile or strip"))
    }
}
