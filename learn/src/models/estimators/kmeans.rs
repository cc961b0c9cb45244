//! k-means on the axes as they are, by linfa.
//!
//! The nearest centre c to x has the highest x · c − |c|² / 2, so assigning rows is a linear model.

use ahash::AHashSet;
use landql_core::words::counted;
use landql_core::{Context, Error, Result};
use linfa::DatasetBase;
use linfa::traits::Fit;
use linfa_clustering::KMeans;
use ndarray::Array2;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::linear::{Coefficients, Linear};
use crate::models::data::{Embeddings, argmax};
use crate::models::progress::TaskProgress;
use crate::stats::dot;

/// Of this many starts, the one with the least inertia is kept.
const STARTS: usize = 6;

/// The centres that k-means found.
pub struct Clusters {
    /// For each centre, a score that is highest for the rows nearest to it.
    scores: Linear,
}

impl Clusters {
    /// Clusters are numbered from the one with the most of these rows.
    pub fn fit(rows: Embeddings, k: usize, seed: u64, context: &Context) -> Result<Self> {
        require_distinct_rows(rows, k)?;
        TaskProgress::begin_stage(context, "Clustering", 1);
        let progress = TaskProgress::new(context, STARTS);

        // The tolerance is relative to the length of a vector.
        let first: Vec<f64> = rows.row(0).iter().copied().map(f64::from).collect();
        let tolerance = 1e-4 * dot(&first, &first).sqrt() as f32;

        let mut order: Vec<usize> = (0..rows.count()).collect();
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let mut best: Option<KMeans<f32, _>> = None;
        for _ in 0..STARTS {
            // linfa picks its first centres by position, so a new order is a new start.
            order.shuffle(&mut rng);
            let axes = Array2::from_shape_vec((order.len(), rows.dimension), rows.pick(&order))
                .expect("the rows are whole");
            let found = KMeans::params(k)
                .n_runs(1)
                .max_n_iterations(100)
                .tolerance(tolerance)
                .fit(&DatasetBase::from(axes))
                .map_err(|why| Error::invalid(format!("k-means failed: {why}")))?;
            best = match best {
                Some(best) if best.inertia() <= found.inertia() => Some(best),
                _ => Some(found),
            };
            progress.advance(1)?;
        }
        let best = best.expect("there is a start");

        let mut by_size: Vec<usize> = (0..k).collect();
        by_size.sort_by(|&a, &b| best.cluster_count()[b].total_cmp(&best.cluster_count()[a]));
        let mut scores = Linear::default();
        for cluster in by_size {
            let centre: Vec<f64> =
                best.centroids().row(cluster).iter().copied().map(f64::from).collect();
            scores.push(Coefficients { intercept: -dot(&centre, &centre) / 2.0, weights: centre });
        }
        Ok(Self { scores })
    }

    /// Each row's nearest centre.
    pub fn assign(&self, rows: Embeddings) -> Vec<i64> {
        let scores = self.scores.predict(rows);
        let k = (scores.len() / rows.count().max(1)).max(1);
        scores.chunks(k).map(|row| argmax(row) as i64).collect()
    }
}

fn require_distinct_rows(rows: Embeddings, k: usize) -> Result<()> {
    let mut distinct: AHashSet<Vec<u32>> = AHashSet::new();
    for row in 0..rows.count() {
        if distinct.len() == k {
            break;
        }
        distinct.insert(rows.row(row).iter().map(|axis| axis.to_bits()).collect());
    }

    if distinct.len() < k {
        let found = counted(distinct.len(), "distinct vector");
        return Err(Error::invalid(format!("there are {found}, too few for {k} clusters")));
    }
    Ok(())
}
