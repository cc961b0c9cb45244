//! Ranks, with ties given their average. They are doubled, which makes them whole, and a missing
//! value has rank 0.

use super::Values;

/// A column is first cut into at most this many ranges, each of which is then sorted in the cache.
const RANGES: usize = 256;

/// The leading bits of a key that settle its range, and the most that one pass of a sort takes.
const LEADING: u32 = 16;
const DIGIT: u32 = 10;

/// Room for ranking one column after another.
#[derive(Default)]
pub(super) struct Ranker {
    /// A float's leading bits and its row fit one integer, which sorts far faster than a pair.
    keys: Vec<u64>,
    spare: Vec<u64>,
}

/// A number that is in the same order as the values are, and 0 for NaN.
#[inline]
fn leading(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { 0 } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) }
}

impl Ranker {
    pub fn ranks(&mut self, values: Values) -> Vec<u32> {
        // Each row's leading bits wait where its rank will go, in the values' own memory if it can.
        let inexact = |value: &f64| (f64::from(*value as f32) - value).abs() > 0.0;
        let (mut ranks, finer): (Vec<u32>, _) = match values {
            Values::Single(values) => (values.into_iter().map(leading).collect(), None),
            Values::Double(values) if !values.iter().any(inexact) => {
                (values.into_iter().map(|value| leading(value as f32)).collect(), None)
            }
            Values::Double(values) => {
                (values.iter().map(|&value| leading(value as f32)).collect(), Some(values))
            }
        };
        let (ends, mut below) = (self.cut(&ranks), 0);
        let mut rank = |ties: &[u64]| {
            ties.iter()
                .for_each(|&key| ranks[key as u32 as usize] = 2 * below + ties.len() as u32 + 1);
            below += ties.len() as u32;
        };
        for range in ends.windows(2) {
            let sorted =
                sort(&mut self.keys[range[0] as usize..range[1] as usize], &mut self.spare);
            for run in sorted.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                match &finer {
                    _ if run.len() == 1 => rank(&run[..1]),
                    None => rank(run),
                    Some(values) => {
                        let value = |key: &u64| values[*key as u32 as usize];
                        run.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
                        run.chunk_by(|a, b| value(a) == value(b)).for_each(&mut rank);
                    }
                }
            }
        }
        ranks
    }

    /// Puts the rows' keys into ranges, and returns where each ends. The first has the missing.
    fn cut(&mut self, leading: &[u32]) -> Vec<u32> {
        let keyed = leading.iter().zip(0..).map(|(&bits, row)| u64::from(bits) << 32 | row);
        if leading.len() < 1 << LEADING {
            self.keys.clear();
            self.keys.extend(keyed.filter(|key| key >> 32 > 0));
            return vec![0, self.keys.len() as u32];
        }
        let mut counts = vec![0_u32; 1 << LEADING];
        leading.iter().for_each(|bits| counts[(bits >> (32 - LEADING)) as usize] += 1);
        let (mut range_of, mut next) = (vec![0_u8; 1 << LEADING], [0; RANGES]);
        let (mut range, mut total) = (0, counts[0]);
        for (entry, count) in range_of.iter_mut().zip(counts).skip(1) {
            if range == 0 || (total - next[range]) as usize > leading.len() / (RANGES - 2) {
                range += 1;
                next[range] = total;
            }
            (*entry, total) = (range as u8, total + count);
        }
        self.keys.resize(leading.len(), 0);
        let (keys, range_of) = (&mut self.keys[..], &range_of[..1 << LEADING]);
        for key in keyed {
            let slot = &mut next[usize::from(range_of[(key >> (64 - LEADING)) as usize])];
            keys[*slot as usize] = key;
            *slot += 1;
        }
        next[..=range].to_vec()
    }
}

/// A radix sort by the upper halves of the keys, in as few passes as their range needs.
fn sort<'a>(mut keys: &'a mut [u64], spare: &'a mut Vec<u64>) -> &'a mut [u64] {
    if keys.len() < 1 << (DIGIT - 2) {
        keys.sort_unstable();
        return keys;
    }
    let (least, most) =
        keys.iter().fold((u64::MAX, 0), |(least, most), &key| (least.min(key), most.max(key)));
    let least = least >> 32 << 32;
    spare.resize(spare.len().max(keys.len()), 0);
    let mut other = &mut spare[..keys.len()];
    // Two digits are counted at once, and most ranges have no more.
    for shift in (32..u64::BITS - (most - least).leading_zeros()).step_by(2 * DIGIT as usize) {
        let digit = |key: u64, which: usize| {
            ((key - least) >> shift >> (DIGIT * which as u32)) as usize % (1 << DIGIT)
        };
        let mut counts = [[0_u32; 1 << DIGIT]; 2];
        for &key in &*keys {
            (0..2).for_each(|which| counts[which][digit(key, which)] += 1);
        }
        for (which, next) in counts.iter_mut().enumerate() {
            let mut start = 0;
            next.iter_mut().for_each(|count| (*count, start) = (start, start + *count));
            for &key in &*keys {
                let slot = &mut next[digit(key, which)];
                other[*slot as usize] = key;
                *slot += 1;
            }
            std::mem::swap(&mut keys, &mut other);
        }
    }
    keys
}

/// The ranks that the other rows have once these are left out, which needs no sorting.
pub(super) fn without(ranks: &[u32], left_out: &[u32]) -> Vec<u32> {
    // A row that goes lowers its ties by a half, and every higher rank by one.
    let mut falls = vec![0_u32; 2 * ranks.len() + 2];
    for rank in left_out.iter().map(|&row| ranks[row as usize] as usize).filter(|&rank| rank > 0) {
        falls[rank] += 1;
        falls[rank + 1] += 1;
    }
    let mut total = 0;
    for fall in &mut falls {
        total += *fall;
        *fall = total;
    }
    ranks.iter().map(|&rank| rank - falls[rank as usize]).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    fn by_counting(values: &[f64]) -> Vec<u32> {
        let mut sorted = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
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
        let (rng, mut ranker) = (&mut Pcg64Mcg::seed_from_u64(1), Ranker::default());
        let shapes: [fn(f64) -> f64; 5] = [
            |x| x,
            |x| f64::from(x as f32),
            |x| (9.0 * x).round(),
            |x| 1e9 + x,
            |x| (600.0 * x).sinh().max(0.0),
        ];
        for (rows, shape) in
            [70_000, 700, 7].into_iter().flat_map(|rows| shapes.map(|shape| (rows, shape)))
        {
            let mut values = Vec::from_iter((0..rows).map(|row| {
                if row % 11 == 3 { f64::NAN } else { shape(rng.random_range(-1.0..1.0)) }
            }));
            let ranks = ranker.ranks(Values::Double(values.clone()));
            assert!(ranks == by_counting(&values));
            values.iter_mut().step_by(3).for_each(|value| *value = f64::NAN);
            let mut narrowed = without(&ranks, &Vec::from_iter((0..rows).step_by(3)));
            narrowed.iter_mut().step_by(3).for_each(|rank| *rank = 0);
            assert!(narrowed == by_counting(&values));
        }
    }
}
