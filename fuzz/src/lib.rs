//! Edits one file of a small database, mends its checksums so that the readers behind them are
//! reached, and reads everything. An error is a right answer; a panic or a hang is not.

mod read;
mod sample;

use std::sync::LazyLock;

use sample::Sample;

/// As in `docs/format.md`: the bytes under one checksum, and those that end a file.
const PAGE: usize = 16 << 10;
const TRAILER: usize = 32;

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| Sample::new().expect("the sample is made"));

/// The first byte picks one of the files with these endings, and the rest edit it.
pub fn read_with(input: &[u8], endings: &[&str]) {
    let Some((&pick, edits)) = input.split_first() else { return };
    let is_wanted = |name: &str| endings.iter().any(|ending| name.ends_with(ending));
    let files: Vec<_> = SAMPLE.files.iter().filter(|(name, _)| is_wanted(name)).collect();
    let (name, bytes) = files[usize::from(pick) % files.len()];

    // Every run shares the sample, so the file is put back afterwards.
    let path = SAMPLE.dir.path().join(name);
    std::fs::write(&path, edited(bytes.clone(), edits)).unwrap();
    let _ = read::everything(SAMPLE.dir.path());
    std::fs::write(&path, bytes).unwrap();
}

/// Each edit is a byte of flags, two bytes of offset, and 1, 2, 4 or 8 bytes to put there. The
/// offset is into the whole body or into the description, which is small and says the most.
fn edited(mut bytes: Vec<u8>, mut edits: &[u8]) -> Vec<u8> {
    let words = bytes[bytes.len() - TRAILER..].as_chunks::<8>().0;
    let [start, length, body] = [0, 1, 2].map(|word| u64::from_le_bytes(words[word]) as usize);

    while let Some((&[flags, low, high], rest)) = edits.split_first_chunk() {
        let width = 1 << (flags & 3);
        let Some((value, rest)) = rest.split_at_checked(width) else { break };
        let offset = usize::from(u16::from_le_bytes([low, high])) * width;
        let target = if flags & 4 == 0 { offset % body } else { start + offset % length };
        bytes[target..target + width].copy_from_slice(value);
        edits = rest;
    }

    // Without new checksums, every edit would be caught before any reader saw it.
    let (pages, sums) = bytes.split_at_mut(body);
    for (page, sum) in pages.chunks(PAGE).zip(sums.as_chunks_mut::<4>().0) {
        *sum = crc32fast::hash(page).to_le_bytes();
    }
    bytes
}
