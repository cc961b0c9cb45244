//! Packs the values of one column into 64-bit words that are equal only where the values are.
//!
//! A number is its own bits. Text or a vector of up to 7 bytes is those bytes, under its length.
//! A longer one goes in a dictionary, and is its place there.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, NullArray, StringArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Float64Type, Int64Type, ToByteSlice};
use landql_core::value::{Type, vector_values, vectors};
use landql_core::{Error, Result};
use landql_storage::kernel::extend_mapped;

use super::dictionary::Dictionary;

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
        self.dictionary.bytes()
    }

    /// A word for each value.
    pub fn pack(&mut self, column: &ArrayRef) -> Vec<u64> {
        pack(
            self.kind,
            column,
            #[inline(always)]
            |bytes, last| Some(self.dictionary.add(bytes, last)),
        )
    }

    /// The same for values that are only to be looked for, which adds none to the dictionary.
    pub fn pack_known(&self, column: &ArrayRef) -> Vec<u64> {
        pack(
            self.kind,
            column,
            #[inline(always)]
            |bytes, last| self.dictionary.find(bytes, last),
        )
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
                out.extend_from_slice(self.dictionary.get((word - IN_DICTIONARY) as u32))
            }
            _ => out.extend_from_slice(&word.to_le_bytes()[..(word >> 56) as usize]),
        }
    }
}

/// `look_up` gives a long value's place in the dictionary, given that of the one before.
fn pack(kind: Type, column: &ArrayRef, look_up: impl FnMut(&[u8], u32) -> Option<u32>) -> Vec<u64> {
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

    fill_nulls(&mut words, column.nulls(), NULL);
    words
}

/// Puts `filler` in the rows that are null.
pub(super) fn fill_nulls<T: Copy>(values: &mut [T], nulls: Option<&NullBuffer>, filler: T) {
    if let Some(nulls) = nulls {
        for row in (!nulls.inner()).set_indices() {
            values[row] = filler;
        }
    }
}

/// Appends a word for each of some ranges of `bytes`.
fn pack_bytes(
    bytes: &[u8],
    ranges: impl Iterator<Item = Range<usize>>,
    mut look_up: impl FnMut(&[u8], u32) -> Option<u32>,
    words: &mut Vec<u64>,
) {
    let mut last = 0;
    for range in ranges {
        words.push(if range.len() < 8 {
            short_word(&bytes[range.start..], range.len())
        } else if let Some(place) = look_up(&bytes[range], last) {
            last = place;
            IN_DICTIONARY + u64::from(place)
        } else {
            UNKNOWN
        });
    }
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
