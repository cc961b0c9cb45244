//! Ranks, with ties given their average. They are doubled, which makes them whole, and a missing
//! value has rank 0.
//!
//! A long column is partitioned into buckets by its values' leading bits. Each bucket is radix sorted
//! within the cache, and its values are replaced by their ranks where they lie. Going through the
//! rows again then takes the ranks out of the buckets in the order that the values went in, so no
//! step reads or writes at random in memory. The sort sees only single precision. Doubles that round
//! to the same `f32` are put in order afterwards, by comparison.

use std::hint::select_unpredictable;

use super::lanes::with_simd;
use super::values::FloatColumn;

/// The most buckets that a column is partitioned into.
const BUCKETS: usize = 256;

/// The leading bits of a key that settle its bucket.
const PREFIX_BITS: u32 = 16;

/// The most bits that one pass of the radix sort orders by.
const DIGIT_BITS: u32 = 11;

/// Fewer values than this would not repay the counters of a radix sort.
const FEW_VALUES: usize = 256;

/// Buffers for ranking one column after another.
#[derive(Default)]
pub(super) struct Ranker {
    singles: Vec<f32>,
    doubles: Vec<f64>,
    sorter: Sorter,
}

#[derive(Default)]
struct Sorter {
    bucket_of_row: Vec<u8>,
    /// Those of one bucket's values.
    keys: Vec<u32>,
    /// The indexes of the same values, from the least to the greatest.
    order: Vec<u32>,
    scratch: Vec<u32>,
}

/// A float, whose place can also hold a rank.
trait Float: Copy + Default + PartialOrd + Into<f64> {
    fn single(self) -> f32;
    fn from_rank(rank: u32) -> Self;
    fn to_rank(self) -> u32;

    /// An integer that is in the same order as the values are in single precision, and 0 for NaN.
    #[inline]
    fn key(self) -> u32 {
        // Adding 0 turns -0 into 0. Then a negative number has all its bits flipped, and a positive
        // one only its sign.
        let bits = (self.single() + 0.0).to_bits();
        if self.single().is_nan() { 0 } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) }
    }
}

impl Float for f32 {
    fn single(self) -> f32 {
        self
    }

    fn from_rank(rank: u32) -> Self {
        Self::from_bits(rank)
    }

    fn to_rank(self) -> u32 {
        self.to_bits()
    }
}

impl Float for f64 {
    fn single(self) -> f32 {
        self as f32
    }

    fn from_rank(rank: u32) -> Self {
        Self::from_bits(rank.into())
    }

    fn to_rank(self) -> u32 {
        self.to_bits() as u32
    }
}

impl Ranker {
    pub fn ranks(&mut self, values: FloatColumn) -> Vec<u32> {
        match values {
            FloatColumn::Single(values) => self.sorter.ranks(values, &mut self.singles),
            FloatColumn::Double(values) => self.sorter.ranks(values, &mut self.doubles),
        }
    }
}

impl Sorter {
    fn ranks<T: Float>(&mut self, values: Vec<T>, buckets: &mut Vec<T>) -> Vec<u32> {
        let starts = self.choose_buckets(&values);

        // Scatter the values, after which each bucket's next slot is its end.
        buckets.resize(values.len(), T::default());
        let buckets = &mut buckets[..];
        let mut ends = starts;
        for (&value, &bucket) in values.iter().zip(&self.bucket_of_row) {
            let slot = &mut ends[usize::from(bucket)];
            buckets[*slot as usize] = value;
            *slot += 1;
        }

        let missing = ends[0];
        buckets[..missing as usize].fill(T::from_rank(0));
        for (&start, &end) in starts.iter().zip(&ends).skip(1).filter(|(start, end)| start < end) {
            self.replace_by_ranks(&mut buckets[start as usize..end as usize], start - missing);
        }

        // Collecting from the values lets the ranks take over their memory.
        let mut next_slot = starts;
        let rank = |(_, &bucket): (T, &u8)| {
            let slot = &mut next_slot[usize::from(bucket)];
            *slot += 1;
            buckets[*slot as usize - 1].to_rank()
        };
        values.into_iter().zip(&self.bucket_of_row).map(rank).collect()
    }

    /// Gives each row a bucket, and returns where each bucket starts. The first is of missing values.
    fn choose_buckets<T: Float>(&mut self, values: &[T]) -> [u32; BUCKETS] {
        let mut starts = [0; BUCKETS];
        self.bucket_of_row.clear();
        if values.len() < 1 << PREFIX_BITS {
            self.bucket_of_row.extend(values.iter().map(|value| u8::from(value.key() > 0)));
            starts[1] = self.bucket_of_row.iter().filter(|&&bucket| bucket == 0).count() as u32;
            return starts;
        }

        // In a loop of their own, the prefixes are worked out several at a time.
        let prefix = |value: &T| (value.key() >> (32 - PREFIX_BITS)) as u16;
        let mut prefixes = Vec::new();
        let mut prefix_counts = vec![0_u32; 1 << PREFIX_BITS];
        for chunk in values.chunks(1024) {
            prefixes.clear();
            prefixes.extend(chunk.iter().map(prefix));
            for &prefix in &prefixes {
                prefix_counts[usize::from(prefix)] += 1;
            }
        }

        // Give consecutive prefixes to a bucket until it has its share of the rows. Only missing
        // values have prefix 0.
        let mut bucket_of_prefix = vec![0_u8; 1 << PREFIX_BITS];
        let mut bucket = 0;
        let mut total = prefix_counts[0];
        for (entry, count) in bucket_of_prefix.iter_mut().zip(prefix_counts).skip(1) {
            if bucket == 0 || (total - starts[bucket]) as usize > values.len() / (BUCKETS - 2) {
                bucket += 1;
                starts[bucket] = total;
            }
            *entry = bucket as u8;
            total += count;
        }

        let bucket_of_prefix = &bucket_of_prefix[..1 << PREFIX_BITS];
        for chunk in values.chunks(1024) {
            prefixes.clear();
            prefixes.extend(chunk.iter().map(prefix));
            let buckets = prefixes.iter().map(|&prefix| bucket_of_prefix[usize::from(prefix)]);
            self.bucket_of_row.extend(buckets);
        }
        starts
    }

    /// Ranks the values of a bucket, which has so many others `below` it.
    fn replace_by_ranks<T: Float>(&mut self, values: &mut [T], below: u32) {
        self.keys.clear();
        self.keys.extend(values.iter().map(|value| value.key()));
        self.sort_keys();

        let Self { keys, order, scratch, .. } = self;
        if !find_ties(values, order, scratch) {
            let value = |index: &u32| -> f64 { values[*index as usize].into() };
            for run in order.chunk_by_mut(|a, b| keys[*a as usize] == keys[*b as usize]) {
                run.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
            }
            find_ties(values, order, scratch);
        }

        // The ties at the places from `first` to `last` have a mean rank of (first + last) / 2 + 1.
        let mut last = 0;
        let mut first_of_next = u32::MAX;
        for (place, (&index, &first)) in order.iter().zip(&*scratch).enumerate().rev() {
            last = select_unpredictable(first == first_of_next, last, place as u32);
            first_of_next = first;
            values[index as usize] = T::from_rank(2 * below + first + last + 2);
        }
    }

    /// Finds the order of the keys, in as few passes as their range needs.
    fn sort_keys(&mut self) {
        self.order.clear();
        self.order.extend(0..self.keys.len() as u32);
        self.scratch.resize(self.keys.len(), 0);
        if self.keys.len() < FEW_VALUES {
            return self.order.sort_unstable_by_key(|&index| self.keys[index as usize]);
        }

        // Digits are taken from the difference to the least key, which has fewer of them.
        let least = self.keys.iter().copied().min().unwrap_or(0);
        let mut used = 0;
        for key in &mut self.keys {
            *key -= least;
            used |= *key;
        }
        let bits = u32::BITS - used.leading_zeros();
        match bits.div_ceil(DIGIT_BITS) {
            0 => {}
            1 => self.radix_sort::<1>(bits),
            2 => self.radix_sort::<2>(bits),
            _ => self.radix_sort::<3>(bits),
        }
    }

    /// Sorts by the low `bits` of the keys, least significant digit first.
    fn radix_sort<const PASSES: usize>(&mut self, bits: u32) {
        let width = bits.div_ceil(PASSES as u32);
        // The remainder changes nothing, but spares a bounds check.
        let mask = ((1 << width) - 1) % (1 << DIGIT_BITS);
        let digit = |key: u32, pass: usize| (key >> (width * pass as u32)) as usize & mask;

        let keys = &self.keys[..];
        let mut counts = [[0_u32; 1 << DIGIT_BITS]; PASSES];
        for &key in keys {
            for (pass, counts) in counts.iter_mut().enumerate() {
                counts[digit(key, pass)] += 1;
            }
        }

        for (pass, next_slot) in counts.iter_mut().enumerate() {
            // Turn each digit's count into its first slot.
            let mut start = 0;
            for slot in &mut next_slot[..=mask] {
                start += std::mem::replace(slot, start);
            }

            let sorted = &mut self.scratch[..];
            for &index in &self.order {
                let slot = &mut next_slot[digit(keys[index as usize], pass)];
                sorted[*slot as usize] = index;
                *slot += 1;
            }
            std::mem::swap(&mut self.order, &mut self.scratch);
        }
    }
}

/// For each place in an `order` of some values, writes the first place that has the same value.
/// Returns whether the values are indeed in order.
fn find_ties<T: Float>(values: &[T], order: &[u32], firsts: &mut [u32]) -> bool {
    let mut is_sorted = true;
    let mut previous = values[order[0] as usize];
    let mut first = 0;
    for (place, (&index, out)) in (0..).zip(order.iter().zip(firsts)) {
        let value = values[index as usize];
        is_sorted &= previous <= value;
        first = select_unpredictable(previous < value, place, first);
        *out = first;
        previous = value;
    }
    is_sorted
}

/// Writes the ranks that the other rows have once some are dropped, which needs no sorting.
pub(super) fn ranks_without(ranks: &[u32], dropped: &[u32], out: &mut Vec<u32>) {
    out.resize(ranks.len(), 0);
    let dropped = dropped.iter().map(|&row| ranks[row as usize]).filter(|&rank| rank > 0);
    let dropped: Vec<u32> = dropped.collect();
    let distinct = RankSet::new(&dropped, ranks.len());

    with_simd(
        #[inline(always)]
        || {
            // For each distinct rank that is dropped, the number of dropped rows that are lower.
            let mut lower = vec![0_u32; dropped.len() + 1];
            for &rank in &dropped {
                lower[distinct.places(rank).1] += 1;
            }
            let mut total = 0;
            for count in &mut lower {
                total += *count;
                *count = total;
            }

            // A dropped row takes a half from its ties, and one from every higher rank.
            for (out, &rank) in out.iter_mut().zip(ranks) {
                let (before, after) = distinct.places(rank);
                *out = rank - lower[before] - lower[after];
            }
        },
    );
}

/// Some ranks as a bitmap, which is small enough to stay in the cache. Doubled ranks that differ do
/// so by 2 or more, so a bit stands for half of one.
struct RankSet {
    /// Each has 32 bits, and the number that are set in the words before.
    words: Vec<(u32, u32)>,
}

impl RankSet {
    fn new(ranks: &[u32], rows: usize) -> Self {
        let mut words = vec![(0_u32, 0); rows / 32 + 1];
        for &rank in ranks {
            words[rank as usize / 64].0 |= 1 << (rank / 2 % 32);
        }
        let mut total = 0;
        for (bits, before) in &mut words {
            *before = total;
            total += bits.count_ones();
        }
        Self { words }
    }

    /// How many of its ranks are below one, and how many are not above it.
    #[inline(always)]
    fn places(&self, rank: u32) -> (usize, usize) {
        let (bits, before) = self.words[rank as usize / 64];
        let up_to_rank = bits << (31 - rank / 2 % 32);
        let not_above = before + up_to_rank.count_ones();
        ((not_above - (up_to_rank >> 31)) as usize, not_above as usize)
    }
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
                let mut remaining = Vec::new();
                ranks_without(&ranks, &dropped, &mut remaining);
                for row in dropped {
                    values[row as usize] = f64::NAN;
                    remaining[row as usize] = 0;
                }
                assert!(remaining == ranks_by_counting(&values));
            }
        }
    }
}
