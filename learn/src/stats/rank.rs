//! Ranks, with ties given their average. They are doubled, which makes them whole, and a missing
//! value has rank 0.
//!
//! Each row becomes one 64-bit key: above, its value as an `f32` whose bits sort as integers;
//! below, its row number. Such keys sort far faster than pairs. A long column is first partitioned
//! into buckets by its leading bits, and each bucket is then radix sorted within the cache. Doubles
//! that round to the same `f32` are put in order afterwards, by comparison.

use super::values::FloatColumn;

/// The most buckets that a column is partitioned into.
const BUCKETS: usize = 256;

/// The leading bits of a key that settle its bucket.
const PREFIX_BITS: u32 = 16;

/// The bits that one pass of the radix sort orders by.
const DIGIT_BITS: u32 = 10;

/// Buffers for ranking one column after another.
#[derive(Default)]
pub(super) struct Ranker {
    keys: Vec<u64>,
    scratch: Vec<u64>,
}

/// An integer that is in the same order as the values are, and 0 for NaN.
#[inline]
fn sortable_bits(value: f32) -> u32 {
    // Adding 0 turns -0 into 0. Then a negative number has all its bits flipped, and a positive one
    // only its sign.
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { 0 } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) }
}

#[inline]
fn row_of(key: u64) -> usize {
    key as u32 as usize
}

impl Ranker {
    pub fn ranks(&mut self, values: FloatColumn) -> Vec<u32> {
        // Each row's bits wait where its rank will go, in the values' own memory if it can. The
        // doubles are kept only if single precision loses some of their digits.
        let is_inexact = |value: &f64| (f64::from(*value as f32) - value).abs() > 0.0;
        let (mut ranks, doubles): (Vec<u32>, _) = match values {
            FloatColumn::Single(values) => (values.into_iter().map(sortable_bits).collect(), None),
            FloatColumn::Double(values) if !values.iter().any(is_inexact) => {
                (values.into_iter().map(|value| sortable_bits(value as f32)).collect(), None)
            }
            FloatColumn::Double(values) => {
                (values.iter().map(|&value| sortable_bits(value as f32)).collect(), Some(values))
            }
        };
        let bucket_bounds = self.partition(&ranks);

        // The average of the ranks from below + 1 to below + ties, doubled, is 2 below + ties + 1.
        let mut below = 0;
        let mut assign_rank = |ties: &[u64]| {
            for &key in ties {
                ranks[row_of(key)] = 2 * below + ties.len() as u32 + 1;
            }
            below += ties.len() as u32;
        };

        for bounds in bucket_bounds.windows(2) {
            let bucket = &mut self.keys[bounds[0] as usize..bounds[1] as usize];
            let sorted = radix_sort(bucket, &mut self.scratch);
            for run in sorted.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                match &doubles {
                    _ if run.len() == 1 => assign_rank(&run[..1]),
                    None => assign_rank(run),
                    Some(doubles) => {
                        let value = |key: &u64| doubles[row_of(*key)];
                        run.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
                        for ties in run.chunk_by(|a, b| value(a) == value(b)) {
                            assign_rank(ties);
                        }
                    }
                }
            }
        }
        ranks
    }

    /// Makes the rows' keys, bucket by bucket, and returns the buckets' bounds. Missing values are
    /// in none of them.
    fn partition(&mut self, bits: &[u32]) -> Vec<u32> {
        let new_keys = bits.iter().zip(0..).map(|(&bits, row)| u64::from(bits) << 32 | row);
        if bits.len() < 1 << PREFIX_BITS {
            self.keys.clear();
            self.keys.extend(new_keys.filter(|key| key >> 32 > 0));
            return vec![0, self.keys.len() as u32];
        }

        let mut prefix_counts = vec![0_u32; 1 << PREFIX_BITS];
        for bits in bits {
            prefix_counts[(bits >> (32 - PREFIX_BITS)) as usize] += 1;
        }

        // Give consecutive prefixes to a bucket until it has its share of the rows. Only missing
        // values have prefix 0, and they go to bucket 0.
        let mut bucket_of_prefix = vec![0_u8; 1 << PREFIX_BITS];
        let mut next_slot = [0; BUCKETS];
        let mut bucket = 0;
        let mut total = prefix_counts[0];
        for (entry, count) in bucket_of_prefix.iter_mut().zip(prefix_counts).skip(1) {
            if bucket == 0 || (total - next_slot[bucket]) as usize > bits.len() / (BUCKETS - 2) {
                bucket += 1;
                next_slot[bucket] = total;
            }
            *entry = bucket as u8;
            total += count;
        }

        // Scatter the keys, after which each bucket's next slot is its end.
        self.keys.resize(bits.len(), 0);
        let keys = &mut self.keys[..];
        let bucket_of_prefix = &bucket_of_prefix[..1 << PREFIX_BITS];
        for key in new_keys {
            let prefix = (key >> (64 - PREFIX_BITS)) as usize;
            let slot = &mut next_slot[usize::from(bucket_of_prefix[prefix])];
            keys[*slot as usize] = key;
            *slot += 1;
        }
        next_slot[..=bucket].to_vec()
    }
}

/// Sorts by the upper halves of the keys, least significant digit first, in as few passes as their
/// range needs.
fn radix_sort<'a>(mut keys: &'a mut [u64], scratch: &'a mut Vec<u64>) -> &'a mut [u64] {
    // So few keys would not repay the counters.
    if keys.len() < 1 << (DIGIT_BITS - 2) {
        keys.sort_unstable();
        return keys;
    }

    // Digits are taken from the difference to the least value, which has fewer of them.
    let (min, max) =
        keys.iter().fold((u64::MAX, 0), |(min, max), &key| (min.min(key), max.max(key)));
    let base = min >> 32 << 32;
    let used_bits = u64::BITS - (max - base).leading_zeros();

    scratch.resize(scratch.len().max(keys.len()), 0);
    let mut output = &mut scratch[..keys.len()];

    // Two digits are counted at once, and most buckets have no more.
    for shift in (32..used_bits).step_by(2 * DIGIT_BITS as usize) {
        let digit = |key: u64, pass: usize| {
            ((key - base) >> shift >> (DIGIT_BITS * pass as u32)) as usize % (1 << DIGIT_BITS)
        };
        let mut counts = [[0_u32; 1 << DIGIT_BITS]; 2];
        for &key in &*keys {
            counts[0][digit(key, 0)] += 1;
            counts[1][digit(key, 1)] += 1;
        }

        for (pass, next_slot) in counts.iter_mut().enumerate() {
            // Turn each digit's count into its first slot.
            let mut start = 0;
            for slot in next_slot.iter_mut() {
                let count = *slot;
                *slot = start;
                start += count;
            }

            for &key in &*keys {
                let slot = &mut next_slot[digit(key, pass)];
                output[*slot as usize] = key;
                *slot += 1;
            }
            std::mem::swap(&mut keys, &mut output);
        }
    }
    keys
}

/// The ranks that the other rows have once some are dropped, which needs no sorting.
pub(super) fn ranks_without(ranks: &[u32], dropped: &[u32]) -> Vec<u32> {
    // A dropped row lowers its ties by a half, and every higher rank by one. Doubled, that is one
    // step at its own rank and another just above.
    let mut decrease = vec![0_u32; 2 * ranks.len() + 2];
    for &row in dropped {
        let rank = ranks[row as usize] as usize;
        if rank > 0 {
            decrease[rank] += 1;
            decrease[rank + 1] += 1;
        }
    }

    let mut total = 0;
    for step in &mut decrease {
        total += *step;
        *step = total;
    }
    ranks.iter().map(|&rank| rank - decrease[rank as usize]).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    fn ranks_by_counting(values: &[f64]) -> Vec<u32> {
        let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let doubled = |&value: &f64| {
            sorted.partition_point(|&other| other < value)
                + sorted.partition_point(|&other| other <= value)
                + 1
        };
        values.iter().map(|value| if value.is_nan() { 0 } else { doubled(value) as u32 }).collect()
    }

    #[test]
    fn ranks_are_those_of_a_plain_sort() {
        let mut rng = Pcg64Mcg::seed_from_u64(1);
        let mut ranker = Ranker::default();
        let shapes: [fn(f64) -> f64; 5] = [
            |x| x,
            |x| f64::from(x as f32),
            |x| (9.0 * x).round(),
            |x| 1e9 + x,
            |x| (600.0 * x).sinh().max(0.0),
        ];
        for rows in [70_000, 700, 7] {
            for shape in shapes {
                let value = |row| {
                    if row % 11 == 3 { f64::NAN } else { shape(rng.random_range(-1.0..1.0)) }
                };
                let mut values: Vec<f64> = (0..rows).map(value).collect();
                let ranks = ranker.ranks(FloatColumn::Double(values.clone()));
                assert!(ranks == ranks_by_counting(&values));

                let dropped: Vec<u32> = (0..rows).step_by(3).collect();
                let mut remaining = ranks_without(&ranks, &dropped);
                for row in dropped {
                    values[row as usize] = f64::NAN;
                    remaining[row as usize] = 0;
                }
                assert!(remaining == ranks_by_counting(&values));
            }
        }
    }
}
