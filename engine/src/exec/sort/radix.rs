//! Sorts as many rows as fit in the processor's cache, stably, on one thread.
//!
//! The rows are sorted by the first word of their first key. Each group that ties is then sorted by
//! its next word, and so on, so a later key costs nothing unless it is needed. A word is cut down
//! to the 32 highest bits that vary in the group, and joined to its row's number in one `u64`.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::{concat, take};
use landql_core::Result;

use super::keys::{Key, Order, compare};
use crate::batch::Batch;

/// Up to this many rows are sorted by comparing their keys, without any words.
const FEW_ROWS: usize = 8;

/// For fewer entries than this, a radix sort's tables cost more than they save.
const FEWEST_FOR_RADIX: usize = 1024;

/// The most bits that one pass of the radix sort takes.
const PASS_BITS: u32 = 11;

/// The rows of some batches in order, in batches of these `sizes`. Rows beyond them are dropped.
/// Every column must be present.
pub(super) fn sort_batches(
    order: &Order,
    batches: &[Batch],
    sizes: impl Iterator<Item = usize>,
) -> Result<Vec<Batch>> {
    let rows = batches.iter().map(|batch| batch.rows).sum();
    let width = batches[0].columns.len();
    let whole = |column: usize| -> Result<ArrayRef> {
        let parts: Vec<_> = batches.iter().map(|batch| batch.column(column).as_ref()).collect();
        Ok(concat(&parts)?)
    };

    let mut keys = Batch { rows, columns: vec![None; width] };
    for &(column, _) in &order.0 {
        keys.columns[column] = Some(whole(column)?);
    }
    let sorted_rows = UInt32Array::from(sorted_rows(&order.keys(&keys), rows));

    let mut picks = Vec::new();
    let mut start = 0;
    for size in sizes {
        if start == rows {
            break;
        }
        picks.push(sorted_rows.slice(start, size.min(rows - start)));
        start = rows.min(start + size);
    }

    // One column is moved at a time, so that it stays in the cache.
    let empty = |picks: &UInt32Array| Batch { rows: picks.len(), columns: vec![None; width] };
    let mut sorted: Vec<Batch> = picks.iter().map(empty).collect();
    for column in 0..width {
        let values = keys.columns[column].take().map_or_else(|| whole(column), Ok)?;
        for (batch, picks) in sorted.iter_mut().zip(&picks) {
            batch.columns[column] = Some(take(&values, picks, None)?);
        }
    }
    Ok(sorted)
}

/// Some places in the order, whose rows are equal before one word of one key.
struct Tie {
    places: Range<usize>,
    key: usize,
    depth: usize,
}

/// The numbers of so many rows, in the order of their keys.
fn sorted_rows(keys: &[Key], count: usize) -> Vec<u32> {
    let at_key =
        |places, key: usize| Some(Tie { places, key, depth: keys.get(key)?.first_depth() });
    let mut order: Vec<u32> = (0..count as u32).collect();
    let mut ties: Vec<Tie> = at_key(0..count, 0).into_iter().collect();
    let mut entries = Vec::new();
    let mut spare = Vec::new();

    while let Some(tie) = ties.pop() {
        let key = &keys[tie.key];
        let rows = &mut order[tie.places.clone()];
        entries.clear();
        key.words(rows, tie.depth, &mut entries);

        let varying_bits = pack(&mut entries, rows);
        sort_entries(&mut entries, &mut spare, varying_bits.min(32));
        for (row, &entry) in rows.iter_mut().zip(&entries) {
            *row = entry as u32;
        }

        let mut end = tie.places.start;
        for group in entries.chunk_by(|a, b| a >> 32 == b >> 32) {
            let places = end..end + group.len();
            end = places.end;
            if group.len() == 1 {
                continue;
            }

            let next = if varying_bits > 32 {
                Some(Tie { places, ..tie })
            } else if key.goes_deeper(group[0] as u32 as usize, tie.depth) {
                Some(Tie { places, depth: tie.depth + 1, ..tie })
            } else {
                at_key(places, tie.key + 1)
            };
            match next {
                Some(Tie { places, key, .. }) if places.len() <= FEW_ROWS => {
                    let keys = &keys[key..];
                    order[places].sort_by(|&a, &b| compare(keys, a as usize, keys, b as usize));
                }
                next => ties.extend(next),
            }
        }
    }
    order
}

/// Turns each row's word into an entry: the highest 32 of the bits that vary, and then the row.
/// It returns how many bits vary.
fn pack(words: &mut [u64], rows: &[u32]) -> u32 {
    let first = words[0];
    let mut least = first;
    let mut greatest = first;
    let mut differences = 0;
    for &word in words.iter() {
        least = least.min(word);
        greatest = greatest.max(word);
        differences |= word ^ first;
    }

    let high_bit = u64::BITS - (greatest - least).leading_zeros();
    let low_bit = differences.trailing_zeros().min(high_bit);
    let dropped_bits = low_bit.max(high_bit.saturating_sub(32));
    for (word, &row) in words.iter_mut().zip(rows) {
        *word = ((*word - least) >> dropped_bits << 32) | u64::from(row);
    }
    high_bit - low_bit
}

/// Sorts entries that are in the order of their rows, and have so many bits above those.
fn sort_entries(entries: &mut Vec<u64>, spare: &mut Vec<u64>, bits: u32) {
    if entries.is_sorted() {
        return;
    }
    if entries.len() < FEWEST_FOR_RADIX {
        return entries.sort_unstable();
    }

    // Least significant digit first. Each pass keeps the order of those before it.
    let pass_bits = bits.div_ceil(bits.div_ceil(PASS_BITS));
    let mask = ((1 << pass_bits) - 1) & ((1 << PASS_BITS) - 1);
    spare.resize(entries.len(), 0);
    for shift in (32..32 + bits).step_by(pass_bits as usize) {
        let digit = |entry: u64| (entry >> shift) as usize & mask;
        let mut places = [0_u32; 1 << PASS_BITS];
        for &entry in entries.iter() {
            places[digit(entry)] += 1;
        }

        let mut start = 0;
        for place in &mut places[..=mask] {
            start += std::mem::replace(place, start);
        }

        let moved = spare.as_mut_slice();
        for &entry in entries.iter() {
            let place = &mut places[digit(entry)];
            moved[*place as usize] = entry;
            *place += 1;
        }
        std::mem::swap(entries, spare);
    }
}
