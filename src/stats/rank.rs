//! Ranks, with ties given their average. They are doubled, which makes them whole, and a missing
//! value has rank 0.

const DIGIT: u32 = 11;

/// Room for ranking one column after another.
#[derive(Default)]
pub(super) struct Ranker {
    /// A float's leading bits and its row fit one integer, which sorts far faster than a pair.
    keys: Vec<u64>,
    spare: Vec<u64>,
}

impl Ranker {
    pub fn ranks(&mut self, values: &[f64]) -> Vec<u32> {
        let key = |(&value, row): (&f64, u32)| {
            let bits = (value as f32 + 0.0).to_bits();
            u64::from(bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)) << 32 | u64::from(row)
        };
        self.keys.clear();
        self.keys.extend(values.iter().zip(0..values.len() as u32).map(key));
        let keys_are_exact =
            values.iter().fold(true, |all, &value| all & (f64::from(value as f32) == value));
        if !keys_are_exact {
            self.keys.retain(|&key| !values[key as u32 as usize].is_nan());
        }
        self.sort();

        let (mut ranks, mut below) = (vec![0; values.len()], 0);
        let mut rank = |ties: &[u64]| {
            ties.iter()
                .for_each(|&key| ranks[key as u32 as usize] = 2 * below + ties.len() as u32 + 1);
            below += ties.len() as u32;
        };
        let value = |key: &u64| values[*key as u32 as usize];
        for run in self.keys.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            if keys_are_exact || run.len() == 1 {
                rank(run);
            } else {
                run.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
                run.chunk_by(|a, b| value(a) == value(b)).for_each(&mut rank);
            }
        }
        ranks
    }

    /// A radix sort by the upper halves of the keys.
    fn sort(&mut self) {
        if self.keys.len() < 1 << DIGIT {
            return self.keys.sort_unstable();
        }
        let digit =
            |key: u64, place: usize| (key >> (32 + DIGIT * place as u32)) as usize % (1 << DIGIT);
        let mut counts = [[0_u32; 1 << DIGIT]; 3];
        for &key in &self.keys {
            (0..3).for_each(|place| counts[place][digit(key, place)] += 1);
        }
        self.spare.resize(self.keys.len(), 0);
        for (place, next) in counts.iter_mut().enumerate() {
            let mut start = 0;
            next.iter_mut().for_each(|count| (*count, start) = (start, start + *count));
            for &key in &self.keys {
                let slot = &mut next[digit(key, place)];
                self.spare[*slot as usize] = key;
                *slot += 1;
            }
            std::mem::swap(&mut self.keys, &mut self.spare);
        }
    }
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
