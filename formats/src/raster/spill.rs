//! Bytes that are put aside while a raster is made, so that its size does not set the memory used.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use landql_core::locked;
use tempfile::SpooledTempFile;

/// Beyond this, the bytes move from memory to a temporary file.
const MAX_MEMORY_BYTES: usize = 32 << 20;

/// Any thread may add to it, or read what was added.
pub(crate) struct Spill(Mutex<SpooledTempFile>);

impl Default for Spill {
    fn default() -> Self {
        Self(Mutex::new(SpooledTempFile::new(MAX_MEMORY_BYTES)))
    }
}

impl Spill {
    /// Returns where the bytes are.
    pub fn append(&self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let mut file = locked(&self.0);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    pub fn read(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let mut file = locked(&self.0);
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
