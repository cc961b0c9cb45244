//! Tells the codes of classes from whole amounts, by what the embeddings of their rows are like.
//!
//! Rows with the next amount up are about as alike as rows with the same amount. Rows with the next
//! code are not, as the order of codes means nothing.

use landql_geo::Point;

use super::embeddings::Embeddings;
use crate::stats::quantile;

/// The pairs that are nearest on the ground are alike whatever their values, and take no part.
const NEAR_SHARE: f64 = 0.1;

/// The fewest values that must recur in different places.
const MIN_RECURRING: usize = 10;

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1.0;
    }

    fn get(self) -> f64 {
        self.sum / self.count
    }
}

/// Whether some rows' values behave as codes. It compares all their pairs, so they should be few.
/// `points` is empty for rows without coordinates.
pub fn behave_as_codes(values: &[f64], embeddings: Embeddings, points: &[Point]) -> bool {
    let mut distinct = values.to_vec();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    let ranks: Vec<usize> =
        values.iter().map(|value| distinct.partition_point(|other| other < value)).collect();

    let places: Vec<[f64; 3]> = points.iter().map(|point| point.xyz()).collect();
    // Both distances are squared. Without coordinates, no pair is near.
    let ground_distance = |a: usize, b: usize| {
        if places.is_empty() {
            return f64::NAN;
        }
        (0..3).map(|axis| (places[a][axis] - places[b][axis]).powi(2)).sum()
    };
    let embedding_distance = |a: usize, b: usize| {
        let pairs = embeddings.row(a).iter().zip(embeddings.row(b));
        f64::from(pairs.map(|(a, b)| (a - b).powi(2)).sum::<f32>())
    };

    let pairs = || (0..values.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    // A prime step picks evenly among the pairs.
    let sampled_pairs = || pairs().step_by(if values.len() > 200 { 31 } else { 1 });
    let mut distances: Vec<f64> = sampled_pairs().map(|(a, b)| ground_distance(a, b)).collect();
    distances.retain(|distance| !distance.is_nan());
    let near = quantile(&mut distances, NEAR_SHARE);
    let is_near = |a: usize, b: usize| ground_distance(a, b) <= near;

    // The mean distance between embeddings: of any two rows, and for each value, of two rows that
    // have it and of a row that has it and one that has the next value up.
    let mut any = Mean::default();
    for (a, b) in sampled_pairs().filter(|&(a, b)| !is_near(a, b)) {
        any.add(embedding_distance(a, b));
    }
    let mut same = vec![Mean::default(); distinct.len()];
    let mut next = vec![Mean::default(); distinct.len()];
    for (a, b) in pairs().filter(|&(a, b)| ranks[a].abs_diff(ranks[b]) <= 1 && !is_near(a, b)) {
        let means = if ranks[a] == ranks[b] { &mut same } else { &mut next };
        means[ranks[a].min(ranks[b])].add(embedding_distance(a, b));
    }

    // Each value counts once, so that a very common one, such as 0, does not decide.
    let mut same_value = Mean::default();
    let mut next_value = Mean::default();
    for (same, next) in same.iter().zip(&next) {
        if same.count > 0.0 && next.count > 0.0 {
            same_value.add(same.get());
            next_value.add(next.get());
        }
    }

    // Codes: sharing a value makes rows clearly more alike, and much of that is lost one value up.
    let explained = any.get() - same_value.get();
    let lost_by_next = next_value.get() - same_value.get();
    same_value.count >= MIN_RECURRING as f64
        && explained > 0.15 * any.get()
        && lost_by_next > 0.4 * explained
}
