//! Numbers distinct strings of 8 bytes or more, in the order of first sight.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use ahash::RandomState;

use super::index::{Index, Vacancy};

/// With fewer strings than this, a search costs less than a wrong guess does.
const FEWEST_TO_GUESS: usize = 4096;

/// The most bytes that [`sample`] covers in full.
const SAMPLED_BYTES: usize = 32;

#[derive(Default)]
pub(super) struct Dictionary {
    entries: Entries,
    index: Index,
    hasher: RandomState,
}

#[derive(Default)]
struct Entries {
    bytes: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl Entries {
    #[inline(always)]
    fn get(&self, number: usize) -> &[u8] {
        &self.bytes[self.ranges[number].clone()]
    }
}

impl Dictionary {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.entries.bytes.len() + size_of_val(&self.entries.ranges[..]) + self.index.bytes()
    }

    pub fn get(&self, number: u32) -> &[u8] {
        self.entries.get(number as usize)
    }

    /// A string's number. `last` is that of the string before it, or any other.
    #[inline(always)]
    pub fn find(&self, bytes: &[u8], last: u32) -> Option<u32> {
        if let Some(number) = self.guess(bytes, last) {
            return Some(number);
        }
        self.search(bytes, hash(&self.hasher, bytes)).ok()
    }

    /// The same, adding the string if it is new.
    #[inline(always)]
    pub fn add(&mut self, bytes: &[u8], last: u32) -> u32 {
        self.find(bytes, last).unwrap_or_else(|| self.add_new(bytes))
    }

    fn add_new(&mut self, bytes: &[u8]) -> u32 {
        self.index.make_room(1, |number| hash(&self.hasher, self.entries.get(number)));
        let hash = hash(&self.hasher, bytes);
        self.search(bytes, hash).unwrap_or_else(|vacancy| {
            let start = self.entries.bytes.len();
            self.entries.ranges.push(start..start + bytes.len());
            self.entries.bytes.extend_from_slice(bytes);
            self.index.insert(vacancy, hash)
        })
    }

    /// Where a search is dear, it first tries the last string again, or the one that followed it.
    #[inline(always)]
    fn guess(&self, bytes: &[u8], last: u32) -> Option<u32> {
        let count = self.index.count();
        let is = |number: u32| (number as usize) < count && are_equal(self.get(number), bytes);
        if count >= FEWEST_TO_GUESS && is(last + 1) {
            Some(last + 1)
        } else {
            (bytes.len() > SAMPLED_BYTES && is(last)).then_some(last)
        }
    }

    #[inline(always)]
    fn search(&self, bytes: &[u8], hash: u64) -> Result<u32, Vacancy> {
        self.index.find(
            hash,
            #[inline(always)]
            |number| are_equal(self.entries.get(number), bytes),
        )
    }
}

/// Four words of a string, which may overlap. With them, names of mixed lengths are hashed and
/// compared with no branch to mispredict.
#[inline(always)]
fn sample(bytes: &[u8]) -> [u64; 4] {
    let last = bytes.len() - 8;
    let word = |start: usize| u64::from_le_bytes(bytes[start..].as_chunks::<8>().0[0]);
    [word(0), word(last.min(8)), word(last.min(16)), word(last)]
}

#[inline(always)]
fn hash(hasher: &RandomState, bytes: &[u8]) -> u64 {
    if bytes.len() > SAMPLED_BYTES {
        return hasher.hash_one(bytes);
    }
    let [a, b, c, d] = sample(bytes);
    let mut hasher = hasher.build_hasher();
    hasher.write_u128((u128::from(a) << 64) | u128::from(b));
    hasher.write_u128((u128::from(c) << 64) | u128::from(d));
    hasher.finish()
}

#[inline(always)]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() || a.len() > SAMPLED_BYTES {
        return a == b;
    }
    // `==` on the arrays would pass them through memory.
    let a = sample(a);
    let b = sample(b);
    (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) == 0
}
