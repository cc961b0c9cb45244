//! Packs the values of one column into 64-bit words that are equal only where the values are.
//!
//! A number is its own bits. Text or a vector of up to 7 bytes is those bytes, under its length.
//! A longer one goes in a dictionary, and is its place there.

use std::ops::Range;
use std::sync::Arc;

use ahash::RandomState;
use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, NullArray, StringArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Float64Type, Int64Type, ToByteSlice};
use hashbrown::HashTable;
use landql_core::value::{Type, vector_values, vectors};
use landql_core::{Error, Result};
use landql_storage::kernel::extend_mapped;

/// The word for null. As a float it is a NaN, so only an integer can have the same.
pub(super) const NULL: u64 = 0xfff9 << 48;

/// The word for bytes that a dictionary lacks. No key has it.
const UNKNOWN: u64 = NULL + 1;

/// The least word that is a place in the dictionary. Its top byte is no short value's length.
const IN_DICTIONARY: u64 = 8 << 56;

/// Turns one column's values into words, and back.
pub(super) struct Packer {
    pub kind: Type,
    dictionary: Dictionary,
}

impl Packer {
    pub fn new(kind: Type) -> Self {
        Self { kind, dictionary: Dictionary::default() }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let Dictionary { entries, index, .. } = &self.dictionary;
        entries.bytes.len() + size_of_val(&entries.ranges[..]) + index.allocation_size()
    }

    /// A word for each value.
    pub fn pack(&mut self, column: &ArrayRef) -> Vec<u64> {
        pack(self.kind, column, |bytes| self.dictionary.add(bytes))
    }

    /// The same for values that are only to be looked for, which adds none to the dictionary.
    pub fn pack_known(&self, column: &ArrayRef) -> Vec<u64> {
        pack(self.kind, column, |bytes| self.dictionary.find(bytes).unwrap_or(UNKNOWN))
    }

    /// The values that some words stand for.
    pub fn unpack(&self, words: &[u64], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let each = words.iter().copied();
        Ok(match self.kind {
            Type::Null => Arc::new(NullArray::new(words.len())),
            Type::Boolean => {
                Arc::new(BooleanArray::new(each.map(|word| word == 1).collect(), nulls))
            }
            Type::Integer => Arc::new(Int64Array::new(each.map(u64::cast_signed).collect(), nulls)),
            Type::Float => Arc::new(Float64Array::new(each.map(f64::from_bits).collect(), nulls)),
            Type::Text => {
                let too_long = |_| Error::invalid("a batch of rows holds over 2 GiB of text");
                let mut bytes = Vec::new();
                let mut offsets = vec![0];
                for word in each {
                    self.append_bytes(word, &mut bytes);
                    offsets.push(i32::try_from(bytes.len()).map_err(too_long)?);
                }
                let offsets = OffsetBuffer::new(offsets.into());
                Arc::new(StringArray::try_new(offsets, bytes.into(), nulls)?)
            }
            Type::Vector(dimension) => {
                let mut bytes = Vec::new();
                for (row, word) in each.enumerate() {
                    self.append_bytes(word, &mut bytes);
                    // A null takes up as many axes as a vector does.
                    bytes.resize((row + 1) * dimension * 4, 0);
                }
                let axes = bytes.as_chunks().0.iter().map(|&axis| f32::from_ne_bytes(axis));
                vectors(axes.collect(), dimension, nulls)
            }
        })
    }

    fn append_bytes(&self, word: u64, out: &mut Vec<u8>) {
        match word {
            NULL => {}
            IN_DICTIONARY.. => {
                out.extend_from_slice(self.dictionary.entries.get((word - IN_DICTIONARY) as u32))
            }
            _ => out.extend_from_slice(&word.to_le_bytes()[..(word >> 56) as usize]),
        }
    }
}

/// `look_up` gives the word for a long value.
fn pack(kind: Type, column: &ArrayRef, look_up: impl FnMut(&[u8]) -> u64) -> Vec<u64> {
    let mut words = Vec::with_capacity(column.len());
    match kind {
        Type::Null => words.resize(column.len(), NULL),
        Type::Boolean => words.extend(column.as_boolean().values().iter().map(u64::from)),
        Type::Integer => {
            let integers = column.as_primitive::<Int64Type>().values();
            extend_mapped(&mut words, integers, i64::cast_unsigned);
        }
        Type::Float => {
            // Minus zero equals zero, though its bits differ. Adding zero makes it zero.
            let floats = column.as_primitive::<Float64Type>().values();
            extend_mapped(&mut words, floats, |float| (float + 0.0).to_bits());
        }
        Type::Text => {
            let texts = column.as_string::<i32>();
            let ranges = texts.offsets().windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
            pack_bytes(texts.value_data(), ranges, look_up, &mut words);
        }
        Type::Vector(dimension) => {
            let ranges =
                (0..column.len()).map(|row| row * dimension * 4..(row + 1) * dimension * 4);
            pack_bytes(vector_values(column).0.to_byte_slice(), ranges, look_up, &mut words);
        }
    }

    if let Some(nulls) = column.nulls() {
        for row in (!nulls.inner()).set_indices() {
            words[row] = NULL;
        }
    }
    words
}

/// Appends a word for each of some ranges of `bytes`.
fn pack_bytes(
    bytes: &[u8],
    ranges: impl Iterator<Item = Range<usize>>,
    mut look_up: impl FnMut(&[u8]) -> u64,
    words: &mut Vec<u64>,
) {
    // A long value often repeats the last, and comparing them costs less than a lookup.
    let mut last_long: &[u8] = &[];
    let mut last_word = UNKNOWN;

    words.extend(ranges.map(|range| {
        if range.len() < 8 {
            return short_word(&bytes[range.start..], range.len());
        }
        if bytes[range.clone()] != *last_long {
            last_long = &bytes[range];
            last_word = look_up(last_long);
        }
        last_word
    }));
}

/// The word for the first `length` of some bytes, which is under 8.
#[inline]
fn short_word(bytes: &[u8], length: usize) -> u64 {
    // To read eight bytes and clear some is much quicker than to copy a varying number.
    let eight = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    (u64::from_le_bytes(eight) & ((1 << (8 * length)) - 1)) | ((length as u64) << 56)
}

/// Distinct strings of bytes, in the order of first sight.
#[derive(Default)]
struct Dictionary {
    entries: Entries,
    index: HashTable<u32>,
    hasher: RandomState,
}

#[derive(Default)]
struct Entries {
    bytes: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl Entries {
    #[inline]
    fn get(&self, place: u32) -> &[u8] {
        &self.bytes[self.ranges[place as usize].clone()]
    }
}

impl Dictionary {
    #[inline]
    fn find(&self, bytes: &[u8]) -> Option<u64> {
        let hash = self.hasher.hash_one(bytes);
        let place = self.index.find(hash, |&place| self.entries.get(place) == bytes)?;
        Some(IN_DICTIONARY + u64::from(*place))
    }

    #[inline]
    fn add(&mut self, bytes: &[u8]) -> u64 {
        if let Some(word) = self.find(bytes) {
            return word;
        }

        let Self { entries, index, hasher } = self;
        let place = index.len() as u32;
        entries.ranges.push(entries.bytes.len()..entries.bytes.len() + bytes.len());
        entries.bytes.extend_from_slice(bytes);
        let hash_of = |place: &u32| hasher.hash_one(entries.get(*place));
        index.insert_unique(hash_of(&place), place, hash_of);
        IN_DICTIONARY + u64::from(place)
    }
}
