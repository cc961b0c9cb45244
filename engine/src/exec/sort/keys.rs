//! The order of rows: how two compare, and the normalised words that a radix sort takes.
//!
//! A key's value is a series of 64-bit **words**, which compare as the values do. The word at depth
//! 0 says whether the value is null. After it a number has one word, a text has one for every
//! seven bytes, and a vector has one for each axis.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray, BooleanBufferBuilder, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use landql_core::value::vector_values;
use landql_storage::kernel::test_pairs;

use crate::batch::Batch;

const SIGN_BIT: u64 = 1 << 63;

/// How many bytes of a text a word holds. Its last byte says how many of them the text has.
const TEXT_BYTES: usize = 7;

/// The columns that rows are ordered by, and which way.
#[derive(Clone)]
pub(super) struct Order(pub Vec<(usize, SortOptions)>);

impl Order {
    /// The keys of a batch's rows.
    pub fn keys<'a>(&self, batch: &'a Batch) -> Vec<Key<'a>> {
        self.0.iter().map(|&(column, options)| Key::new(batch.column(column), options)).collect()
    }

    /// The rows of a batch that compare with the one row of `cutoff` as `latest` at most, which is
    /// less or equal.
    pub fn rows_up_to(&self, batch: &Batch, cutoff: &Batch, latest: Ordering) -> BooleanBuffer {
        let keys = self.keys(batch);
        let cutoff = self.keys(cutoff);

        let mut wanted = BooleanBufferBuilder::new(batch.rows);
        wanted.append_n(batch.rows, false);
        for row in keys[0].may_be_up_to(&cutoff[0], batch.rows).set_indices() {
            if compare(&keys, row, &cutoff, 0) <= latest {
                wanted.set_bit(row, true);
            }
        }
        wanted.finish()
    }
}

/// How a row of one batch compares with a row of another, given the keys of each.
#[inline(always)]
pub(in crate::exec) fn compare(
    keys: &[Key],
    row: usize,
    other_keys: &[Key],
    other_row: usize,
) -> Ordering {
    for (key, other) in keys.iter().zip(other_keys) {
        let ordering = key.compare(row, other, other_row);
        if ordering.is_ne() {
            return ordering;
        }
    }
    Ordering::Equal
}

/// One key of some rows.
pub(in crate::exec) struct Key<'a> {
    values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
    options: SortOptions,
}

#[derive(Clone, Copy)]
enum Values<'a> {
    /// A bare `NULL`, which is the same in every row.
    Null,
    Booleans(&'a BooleanBuffer),
    Integers(&'a [i64]),
    Floats(&'a [f64]),
    Texts(&'a StringArray),
    /// The axes end to end, and the dimension.
    Vectors(&'a [f32], usize),
}

impl<'a> Key<'a> {
    pub fn new(array: &'a dyn Array, options: SortOptions) -> Self {
        let values = match array.data_type() {
            DataType::Null => Values::Null,
            DataType::Boolean => Values::Booleans(array.as_boolean().values()),
            DataType::Int64 => Values::Integers(array.as_primitive::<Int64Type>().values()),
            DataType::Float64 => Values::Floats(array.as_primitive::<Float64Type>().values()),
            DataType::Utf8 => Values::Texts(array.as_string()),
            _ => {
                let (axes, dimension) = vector_values(array);
                Values::Vectors(axes, dimension)
            }
        };
        Self { values, nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), options }
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let is_null = self.is_null(row);
        let other_is_null = other.is_null(other_row);
        if is_null || other_is_null {
            let nulls_last = is_null.cmp(&other_is_null);
            return if self.options.nulls_first { nulls_last.reverse() } else { nulls_last };
        }

        let ascending = match (self.values, other.values) {
            (Values::Integers(a), Values::Integers(b)) => a[row].cmp(&b[other_row]),
            (Values::Floats(a), Values::Floats(b)) => {
                float_word(a[row]).cmp(&float_word(b[other_row]))
            }
            _ => self.compare_other_types(row, other, other_row),
        };
        if self.options.descending { ascending.reverse() } else { ascending }
    }

    /// It is apart so that the comparison of numbers is small enough to inline.
    fn compare_other_types(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        match (self.values, other.values) {
            (Values::Booleans(a), Values::Booleans(b)) => a.value(row).cmp(&b.value(other_row)),
            (Values::Texts(a), Values::Texts(b)) => a.value(row).cmp(b.value(other_row)),
            (Values::Vectors(a, dimension), Values::Vectors(b, _)) => {
                let word = |&axis: &f32| float_word(axis.into());
                let a = a[row * dimension..][..dimension].iter().map(word);
                a.cmp(b[other_row * dimension..][..dimension].iter().map(word))
            }
            _ => Ordering::Equal,
        }
    }

    /// Of so many rows, at least those that are not after the first of `other`. It rules out most
    /// numbers many at a time.
    fn may_be_up_to(&self, other: &Self, rows: usize) -> BooleanBuffer {
        let numbers = match (self.values, other.values) {
            _ if other.is_null(0) => return BooleanBuffer::new_set(rows),
            (Values::Integers(values), Values::Integers(ends)) => self.up_to(values, ends[0]),
            (Values::Floats(values), Values::Floats(ends)) => self.up_to(values, ends[0]),
            _ => return BooleanBuffer::new_set(rows),
        };
        match self.nulls {
            Some(nulls) => &numbers | &!nulls.inner(),
            None => numbers,
        }
    }

    fn up_to<T: Copy + PartialOrd>(&self, values: &[T], end: T) -> BooleanBuffer {
        if self.options.descending {
            test_pairs(values, values, |value, _| value >= end)
        } else {
            test_pairs(values, values, |value, _| value <= end)
        }
    }

    /// The depth of the first word that can tell rows apart.
    pub(super) fn first_depth(&self) -> usize {
        usize::from(self.nulls.is_none())
    }

    /// Whether a row has a word after the one at `depth`.
    pub(super) fn goes_deeper(&self, row: usize, depth: usize) -> bool {
        match self.values {
            _ if depth == 0 => !self.is_null(row),
            Values::Texts(texts) => texts.value_length(row) as usize > depth * TEXT_BYTES,
            Values::Vectors(_, dimension) => dimension > depth,
            _ => false,
        }
    }

    /// Appends the words at `depth` of some rows, all of which have one.
    pub(super) fn words(&self, rows: &[u32], depth: usize, words: &mut Vec<u64>) {
        let rows = rows.iter().map(|&row| row as usize);
        if depth == 0 {
            let is_late = |row| self.is_null(row) != self.options.nulls_first;
            return words.extend(rows.map(|row| u64::from(is_late(row))));
        }

        let flip = if self.options.descending { u64::MAX } else { 0 };
        match self.values {
            Values::Null => words.extend(rows.map(|_| 0)),
            Values::Booleans(values) => {
                words.extend(rows.map(|row| u64::from(values.value(row)) ^ flip))
            }
            Values::Integers(values) => {
                words.extend(rows.map(|row| values[row] as u64 ^ SIGN_BIT ^ flip))
            }
            Values::Floats(values) => words.extend(rows.map(|row| float_word(values[row]) ^ flip)),
            Values::Texts(texts) => {
                words.extend(rows.map(|row| text_word(texts, row, (depth - 1) * TEXT_BYTES) ^ flip))
            }
            Values::Vectors(axes, dimension) => {
                let axis = |row: usize| f64::from(axes[row * dimension + depth - 1]);
                words.extend(rows.map(|row| float_word(axis(row)) ^ flip))
            }
        }
    }
}

#[inline]
fn float_word(value: f64) -> u64 {
    // Minus zero equals zero, though its bits differ. Adding zero makes it zero.
    let bits = (value + 0.0).to_bits();
    // The bits of a negative number rise as it falls, so they are all flipped.
    let if_negative = (bits as i64 >> 63) as u64;
    bits ^ (if_negative | SIGN_BIT)
}

/// The word of a text that follows its first `skipped` bytes.
#[inline]
fn text_word(texts: &StringArray, row: usize, skipped: usize) -> u64 {
    let offsets = texts.value_offsets();
    let start = offsets[row] as usize + skipped;
    let length = offsets[row + 1] as usize - start;

    // One load of eight bytes is quicker than a copy of fewer, though it takes in the next text.
    let onward = &texts.value_data()[start..];
    let bytes = onward.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..onward.len()].copy_from_slice(onward);
        padded
    });
    let own_bytes = !(u64::MAX >> (8 * length.min(TEXT_BYTES)));
    (u64::from_be_bytes(bytes) & own_bytes) | length.min(TEXT_BYTES + 1) as u64
}
