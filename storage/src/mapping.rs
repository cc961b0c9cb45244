//! Memory mapping. The rest of the crate sees plain byte slices.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use memmap2::Mmap;

pub(crate) fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: a map is sound while nothing changes the file. Database files are written once,
    // before any reader can learn their names, and are afterwards only unlinked.
    let map = unsafe { Mmap::map(file) }?;
    // Searches jump about, so fewer and larger pages save address translations. It is only advice.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}
