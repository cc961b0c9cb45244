//! Finds a key's number from its hash, by open addressing.
//!
//! A large table's time goes in waiting for memory. So a slot is just 32 bits, and one can be
//! fetched ahead of its use, which the standard library's tables do not offer. A slot's low bits
//! are a number. The bits that numbers do not yet need hold part of the hash, so that the wrong key
//! is seldom read.

use landql_storage::kernel::prefetch;

/// How many keys are hashed, and their slots fetched, before the first of them is looked up.
pub(super) const LOOKAHEAD: usize = 64;

/// The most keys, as slots are counted in 32 bits and at least half are empty.
pub(super) const MOST_KEYS: usize = 1 << 31;

const EMPTY: u32 = u32::MAX;

/// An index of up to this many slots fits the nearest caches, and so is kept sparser.
const SMALL_SLOTS: usize = 1 << 15;

/// The numbers from 0 up, each filed under the hash of its key. The keys are the caller's to keep.
pub(super) struct Index {
    /// Their count is a power of two.
    slots: Vec<u32>,
    count: usize,
}

/// The empty slot at which a search has ended.
pub(super) struct Vacancy(usize);

impl Default for Index {
    fn default() -> Self {
        Self { slots: vec![EMPTY], count: 0 }
    }
}

impl Index {
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// The bits of a slot that are its number.
    #[inline(always)]
    fn mask(&self) -> u32 {
        (self.slots.len() - 1) as u32
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(&self.slots[(hash as u32 & self.mask()) as usize..][..1]);
    }

    /// The number with this hash whose key `is_wanted`.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_wanted: impl Fn(usize) -> bool) -> Result<u32, Vacancy> {
        let mask = self.mask();
        let mut place = hash as u32 & mask;
        loop {
            let slot = self.slots[place as usize];
            if slot == EMPTY {
                return Err(Vacancy(place as usize));
            }
            if (slot ^ (hash >> 32) as u32) & !mask == 0 && is_wanted((slot & mask) as usize) {
                return Ok(slot & mask);
            }
            place = place.wrapping_add(1) & mask;
        }
    }

    /// Files the next number where a search for its hash has ended, and returns it. There must be
    /// room.
    #[inline(always)]
    pub fn insert(&mut self, Vacancy(place): Vacancy, hash: u64) -> u32 {
        let number = self.count as u32;
        self.slots[place] = ((hash >> 32) as u32 & !self.mask()) | number;
        self.count += 1;
        number
    }

    /// Makes room for `more` keys. `hash_of` gives the hash of a number's key.
    #[inline(always)]
    pub fn make_room(&mut self, more: usize, hash_of: impl Fn(usize) -> u64) {
        // A collision is a mispredicted branch, which is most of the cost of a small index.
        let sparse = (8 * self.count).min(SMALL_SLOTS);
        let slots = sparse.max(2 * (self.count + more));
        if slots > self.slots.len() {
            self.slots.resize(slots.next_power_of_two(), EMPTY);
            self.refile(hash_of);
        }
    }

    /// Files all the numbers again, by what their hashes have become.
    #[inline(never)]
    pub fn refile(&mut self, hash_of: impl Fn(usize) -> u64) {
        self.slots.fill(EMPTY);
        let count = std::mem::take(&mut self.count);

        let mut hashes = [0; LOOKAHEAD];
        while self.count < count {
            let hashes = &mut hashes[..LOOKAHEAD.min(count - self.count)];
            for (hash, number) in hashes.iter_mut().zip(self.count..) {
                *hash = hash_of(number);
                self.prefetch(*hash);
            }
            for &hash in &*hashes {
                if let Err(vacancy) = self.find(hash, |_| false) {
                    self.insert(vacancy, hash);
                }
            }
        }
    }
}
