//! Edits one file of a small database, mends its checksums so that the readers behind them are
//! reached, and reads everything. An error is a right answer; a panic or a hang is not.

mod read;
mod sample;

use std::sync::LazyLock;

use sample::Sample;

const PAGE: usize = 16 << 10;
const TRAILER: usize = 32;

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| Sample::new().expect("the sample is made"));

/// The first byte picks one of the files with these endings, and the rest edit it.
pub fn read_with(input: &[u8], endings: &[&str]) {
    let Some((&pick, edits)) = input.split_first() else { return };
    let files = SAMPLE.files.iter();
    let files =
        Vec::from_iter(files.filter(|file| endings.iter().any(|end| file.0.ends_with(end))));
    let (name, bytes) = files[usize::from(pick) % files.len()];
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
        let at = if flags & 4 == 0 { offset % body } else { start + offset % length };
        bytes[at..at + width].copy_from_slice(value);
        edits = rest;
    }
    let (pages, sums) = bytes.split_at_mut(body);
    for (page, sum) in pages.chunks(PAGE).zip(sums.as_chunks_mut::<4>().0) {
        *sum = crc32fast::hash(page).to_le_bytes();
    }
    bytes
}
