//! Reads a file's tags a page at a time, so that their many small reads are few requests.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Read, Seek, SeekFrom};

use landql_core::{Context, Error};

use super::Location;

const PAGE_BYTES: u64 = 32 << 10;

pub(super) struct HeaderReader<'a> {
    location: &'a Location,
    context: &'a Context,
    /// By their offsets.
    pages: HashMap<u64, Vec<u8>>,
    position: u64,
    /// Why a page could not be had, which the reader of tags would only garble.
    pub failure: Option<Error>,
}

impl<'a> HeaderReader<'a> {
    pub fn new(location: &'a Location, context: &'a Context) -> Self {
        Self { location, context, pages: HashMap::new(), position: 0, failure: None }
    }
}

impl Read for HeaderReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_some() {
            return Err(io::ErrorKind::Other.into());
        }

        let start = self.position / PAGE_BYTES * PAGE_BYTES;
        let page = match self.pages.entry(start) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(slot) => {
                match self.location.read(start..start.saturating_add(PAGE_BYTES), self.context) {
                    Ok((page, _)) => slot.insert(page),
                    Err(error) => {
                        self.failure = Some(error);
                        return Err(io::ErrorKind::Other.into());
                    }
                }
            }
        };

        let mut rest_of_page = page.get((self.position - start) as usize..).unwrap_or_default();
        let count = rest_of_page.read(out)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for HeaderReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(self.position)
    }
}
