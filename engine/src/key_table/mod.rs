//! A hash table that numbers distinct rows, for grouping, `DISTINCT` and `IN`.
//!
//! `words` packs each value of a key into 64 bits. The table keeps those words in the order of the
//! keys' numbers, a column at a time, and its index holds only the numbers.
//!
//! Rows are stored by year and place, which spares many lookups. A key such as a year or a cell
//! comes in long runs, and each run is looked up once. Sites come in much the same order every
//! year, so the key that follows one is often the key with the next number.

mod direct;
mod numbers;
mod words;

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ahash::RandomState;
use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use hashbrown::HashTable;
use landql_core::value::Type;
use landql_core::{Error, Result};
use landql_storage::kernel::test_pairs;

pub(crate) use self::direct::DirectTable;
pub(crate) use self::numbers::Numbers;
use self::words::{NULL, Packer};

/// What [`KeyTable::find`] gives for a key that the table lacks.
pub(crate) const ABSENT: u32 = u32::MAX;

/// Rows are taken a run at a time if their runs are at least this long on average.
const SHORTEST_RUNS: usize = 4;

/// With fewer keys than this, a lookup costs less than a wrong guess at the next key does.
const FEWEST_TO_GUESS: usize = 4096;

/// After so many rows have been looked for, it pays to copy the keys to a [`DirectTable`] of up to
/// so many slots.
const FINDS_BEFORE_DIRECT: usize = 1 << 16;
const MOST_DIRECT_SLOTS: usize = 1 << 22;

/// So many rows show whether it pays to number a piece of a stream on its own.
pub(crate) const TRIAL_ROWS: usize = 1024;

/// Whether some rows have few enough distinct keys for that.
pub(crate) fn do_keys_repeat(keys: usize, rows: usize) -> bool {
    // Keys in no order pass this if there are under about 4,000 in all.
    8 * keys <= 7 * rows
}

/// Numbers keys from 0, in the order of first sight. Here null equals null.
pub(crate) struct KeyTable {
    /// One for each column of a key. There is at least one.
    packers: Vec<Packer>,
    /// The integer columns that have had a null. An integer has no word to spare for that, so each
    /// of these adds to the key a word that says whether it is present.
    flagged: Vec<usize>,
    /// Each word of the key, for all the keys.
    keys: Vec<Vec<u64>>,
    index: HashTable<u32>,
    hasher: RandomState,
    /// How many rows have been looked for since keys were last added.
    finds: AtomicUsize,
    direct: OnceLock<Option<DirectTable>>,
}

impl KeyTable {
    /// An empty table, for keys whose columns have these types.
    pub fn new(kinds: impl IntoIterator<Item = Type>) -> Self {
        let packers: Vec<_> = kinds.into_iter().map(Packer::new).collect();
        let keys = vec![Vec::new(); packers.len()];
        let hasher = RandomState::new();
        Self {
            packers,
            flagged: Vec::new(),
            keys,
            index: HashTable::new(),
            hasher,
            finds: AtomicUsize::new(0),
            direct: OnceLock::new(),
        }
    }

    /// An empty table with room for so many keys. To grow a large one costs more than to fill it.
    pub fn with_capacity(kinds: impl IntoIterator<Item = Type>, count: usize) -> Self {
        let mut table = Self { index: HashTable::with_capacity(count), ..Self::new(kinds) };
        for words in &mut table.keys {
            words.reserve_exact(count);
        }
        table
    }

    /// How many keys it has.
    pub fn count(&self) -> usize {
        self.index.len()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let dictionaries: usize = self.packers.iter().map(Packer::bytes).sum();
        self.count() * self.keys.len() * 8 + self.index.allocation_size() + dictionaries
    }

    /// The number of each row's key. Keys that are new are added.
    pub fn number(&mut self, columns: &[ArrayRef]) -> Result<Numbers> {
        let rows = columns[0].len();
        if self.count() + rows >= ABSENT as usize {
            return Err(Error::invalid("there can be at most 4 billion distinct keys"));
        }

        self.finds = AtomicUsize::new(0);
        self.direct.take();

        let mut words = Vec::with_capacity(self.keys.len());
        for (index, column) in columns.iter().enumerate() {
            words.push(self.packers[index].pack(column));
            let needs_flag = self.packers[index].kind == Type::Integer && column.null_count() > 0;
            if needs_flag && !self.flagged.contains(&index) {
                self.add_flag(index);
            }
        }
        words.extend(self.flagged.iter().map(|&index| flags(&columns[index])));

        let Some(starts) = run_starts(&words) else {
            return Ok(Numbers::OfRows(self.number_words(&words)));
        };
        let at_starts = |words: &Vec<u64>| starts.iter().map(|&row| words[row]).collect();
        let first_rows: Vec<Vec<u64>> = words.iter().map(at_starts).collect();
        let ends = starts[1..].iter().chain([&rows]);
        let runs = starts.iter().zip(ends).map(|(&start, &end)| start..end);
        Ok(Numbers::OfRuns(self.number_words(&first_rows).into_iter().zip(runs).collect()))
    }

    /// The number of each row's key, or [`ABSENT`]. As with `=`, a key with a null is never found.
    pub fn find(&self, columns: &[ArrayRef]) -> Vec<u32> {
        if self.finds.fetch_add(columns[0].len(), Relaxed) >= FINDS_BEFORE_DIRECT
            && let Some(direct) = self.direct.get_or_init(|| self.to_direct())
        {
            return direct.find(columns);
        }

        let packed = self.packers.iter().zip(columns);
        let mut words: Vec<_> = packed.map(|(packer, column)| packer.pack_known(column)).collect();
        words.extend(self.flagged.iter().map(|&index| flags(&columns[index])));

        let mut numbers = match words.len() {
            1 => self.find_rows::<1>(&words),
            2 => self.find_rows::<2>(&words),
            _ => self.find_rows::<0>(&words),
        };
        for nulls in columns.iter().filter_map(|column| column.logical_nulls()) {
            for row in (!nulls.inner()).set_indices() {
                numbers[row] = ABSENT;
            }
        }
        numbers
    }

    /// The keys with some numbers.
    pub fn columns(&self, numbers: Range<usize>) -> Result<Vec<ArrayRef>> {
        (0..self.packers.len()).map(|index| self.column(index, numbers.clone())).collect()
    }

    /// One column of those keys.
    pub fn column(&self, index: usize, numbers: Range<usize>) -> Result<ArrayRef> {
        let packer = &self.packers[index];
        let words = &self.keys[index][numbers.clone()];
        let present = match self.flagged.iter().position(|&flagged| flagged == index) {
            Some(nth) => {
                let flags = &self.keys[self.packers.len() + nth][numbers];
                Some(test_pairs(flags, flags, |flag, _| flag == 1))
            }
            None if packer.kind == Type::Integer => None,
            None => Some(test_pairs(words, words, |word, _| word != NULL)),
        };
        packer.unpack(words, present.map(NullBuffer::new).filter(|nulls| nulls.null_count() > 0))
    }

    /// The same keys with the same numbers, if they suit a direct table.
    fn to_direct(&self) -> Option<DirectTable> {
        if !self.flagged.is_empty()
            || self.packers.iter().any(|packer| packer.kind != Type::Integer)
        {
            return None;
        }
        let range = |words: &Vec<u64>| {
            let integers = || words.iter().map(|word| word.cast_signed());
            Some([integers().min()?, integers().max()?])
        };
        let ranges: Vec<_> = self.keys.iter().map(range).collect::<Option<_>>()?;

        let mut direct = DirectTable::new(&ranges, MOST_DIRECT_SLOTS)?;
        direct.number(&self.columns(0..self.count()).ok()?);
        Some(direct)
    }

    /// Lengthens the keys so far, in all of which the column is present.
    fn add_flag(&mut self, column: usize) {
        let count = self.count();
        self.flagged.push(column);
        self.keys.push(vec![1; count]);

        self.index.clear();
        let hash_of = |number: &u32| hash(&self.hasher, &self.keys, *number as usize);
        for number in 0..count as u32 {
            self.index.insert_unique(hash_of(&number), number, hash_of);
        }
    }

    fn number_words(&mut self, words: &[Vec<u64>]) -> Vec<u32> {
        match words.len() {
            1 => self.number_rows::<1>(words),
            2 => self.number_rows::<2>(words),
            _ => self.number_rows::<0>(words),
        }
    }

    /// The loops over a key's words unroll if `WIDTH` says how many there are. 0 is for any number.
    fn number_rows<const WIDTH: usize>(&mut self, words: &[Vec<u64>]) -> Vec<u32> {
        let width = if WIDTH == 0 { words.len() } else { WIDTH };
        let words = &words[..width];
        let Self { keys, index, hasher, .. } = self;
        let keys = &mut keys[..width];

        let mut numbers = vec![0; words[0].len()];
        let mut row = 0;
        while row < numbers.len() {
            let row_hash = hash(hasher, words, row);
            let number = match index.find(row_hash, |&key| is_same(words, row, keys, key)) {
                Some(&number) => number,
                None => add_key(words, row, keys, index, hasher),
            };
            numbers[row] = number;
            row += 1;

            if index.len() >= FEWEST_TO_GUESS {
                row += follow_order(words, row, keys, number, &mut numbers[row..]);
            }
        }
        numbers
    }

    fn find_rows<const WIDTH: usize>(&self, words: &[Vec<u64>]) -> Vec<u32> {
        let width = if WIDTH == 0 { words.len() } else { WIDTH };
        let words = &words[..width];
        let keys = &self.keys[..width];

        let mut numbers = vec![ABSENT; words[0].len()];
        let mut row = 0;
        while row < numbers.len() {
            let row_hash = hash(&self.hasher, words, row);
            let found = self.index.find(row_hash, |&key| is_same(words, row, keys, key));
            numbers[row] = found.copied().unwrap_or(ABSENT);
            row += 1;

            if self.count() >= FEWEST_TO_GUESS
                && let Some(&number) = found
            {
                row += follow_order(words, row, keys, number, &mut numbers[row..]);
            }
        }
        numbers
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, words: &[Vec<u64>], row: usize) -> u64 {
    let mut hasher = hasher.build_hasher();
    for words in words {
        hasher.write_u64(words[row]);
    }
    hasher.finish()
}

#[inline(always)]
fn is_same(words: &[Vec<u64>], row: usize, keys: &[Vec<u64>], number: u32) -> bool {
    words.iter().zip(keys).all(|(words, keys)| words[row] == keys[number as usize])
}

/// Adds a row whose key is new, and returns its number.
#[inline(always)]
fn add_key(
    words: &[Vec<u64>],
    row: usize,
    keys: &mut [Vec<u64>],
    index: &mut HashTable<u32>,
    hasher: &RandomState,
) -> u32 {
    for (keys, words) in keys.iter_mut().zip(words) {
        keys.push(words[row]);
    }
    let number = index.len() as u32;
    index.insert_unique(hash(hasher, words, row), number, |&key| hash(hasher, keys, key as usize));
    number
}

/// Numbers the rows from `first_row` on for as long as their keys are those that follow the key
/// `after`. Returns how many are.
#[inline(always)]
fn follow_order(
    words: &[Vec<u64>],
    first_row: usize,
    keys: &[Vec<u64>],
    after: u32,
    numbers: &mut [u32],
) -> usize {
    let mut followed = 0;
    for (number, guess) in numbers.iter_mut().zip(after + 1..keys[0].len() as u32) {
        if !is_same(words, first_row + followed, keys, guess) {
            break;
        }
        *number = guess;
        followed += 1;
    }
    followed
}

/// 1 for each value that is present, and 0 for a null.
fn flags(column: &ArrayRef) -> Vec<u64> {
    match column.nulls() {
        Some(nulls) => nulls.iter().map(u64::from).collect(),
        None => vec![1; column.len()],
    }
}

/// Where each run of equal rows starts, unless the runs are short.
fn run_starts(words: &[Vec<u64>]) -> Option<Vec<usize>> {
    let rows = words[0].len();
    let last = rows.checked_sub(1)?;
    let changes = words.iter().map(|words| test_pairs(&words[..last], &words[1..], |a, b| a != b));
    let changes = changes.reduce(|a, b| &a | &b)?;

    let are_long = (1 + changes.count_set_bits()) * SHORTEST_RUNS <= rows;
    are_long.then(|| [0].into_iter().chain(changes.set_indices().map(|row| row + 1)).collect())
}
