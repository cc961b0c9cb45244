//! Ranks, with ties given their average.

/// The rows that have a value, from least to greatest.
pub(super) fn order(values: &[f64]) -> Vec<u32> {
    let present = values.iter().zip(0_u32..).filter(|(value, _)| !value.is_nan());
    // A float's leading bits and its row fit one integer, which sorts far faster than a pair.
    let leading = |value: f64| {
        let bits = (value as f32 + 0.0).to_bits();
        u64::from(bits ^ ((bits as i32 >> 31) as u32 | 1 << 31))
    };
    let mut keyed: Vec<u64> =
        present.map(|(&value, row)| leading(value) << 32 | u64::from(row)).collect();
    keyed.sort_unstable();
    for run in keyed.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|run| run.len() > 1) {
        run.sort_unstable_by(|&a, &b| {
            values[a as u32 as usize].total_cmp(&values[b as u32 as usize])
        });
    }
    keyed.into_iter().map(|key| key as u32).collect()
}

/// The ranks among themselves of the rows that are `used`, in the rows' own order.
pub(super) fn ranks(values: &[f64], order: &[u32], used: &[bool]) -> Vec<f64> {
    let sorted: Vec<(u32, f64)> = order
        .iter()
        .filter(|&&row| used[row as usize])
        .map(|&row| (row, values[row as usize]))
        .collect();
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0.0);
    for ties in sorted.chunk_by(|a, b| a.1 == b.1) {
        ties.iter()
            .for_each(|&(row, _)| ranks[row as usize] = below + (ties.len() + 1) as f64 / 2.0);
        below += ties.len() as f64;
    }
    let mut used = used.iter();
    ranks.retain(|_| used.next() == Some(&true));
    ranks
}
