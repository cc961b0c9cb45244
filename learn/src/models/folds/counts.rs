//! Counts of rows by key.

/// Each key once, in order, with the sum of its counts.
pub(super) fn sum_by_key(counts: impl Iterator<Item = (u64, u64)>) -> Vec<(u64, u64)> {
    // Rows are stored by place, so keys come in runs, and adding those up first leaves few to sort.
    let mut sums: Vec<(u64, u64)> = Vec::new();
    for (key, count) in counts {
        match sums.last_mut() {
            Some((last_key, sum)) if *last_key == key => *sum += count,
            _ => sums.push((key, count)),
        }
    }

    sums.sort_unstable_by_key(|&(key, _)| key);
    let total = |same: &[(u64, u64)]| (same[0].0, same.iter().map(|&(_, count)| count).sum());
    sums.chunk_by(|a, b| a.0 == b.0).map(total).collect()
}
