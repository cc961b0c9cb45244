//! k-means on the axes as they are, by linfa.

use landql_core::Context;
use landql_core::words::counted;
use landql_core::{Error, Result};
use linfa::DatasetBase;
use linfa::traits::Fit;
use linfa_clustering::KMeans;
use ndarray::Array2;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::linear::Linear;
use super::{Embeddings, Pace};
use crate::stats::dot;

/// The best of this many starts is kept.
const STARTS: usize = 6;

/// For each centre, a score that is highest for the rows nearest to it.
pub struct Clusters(Linear);

impl Clusters {
    /// Clusters are numbered from the one with the most of these rows.
    pub fn fit(rows: Embeddings, k: usize, seed: u64, context: &Context) -> Result<Self> {
        let bits = |row: usize| Vec::from_iter(rows.row(row).iter().map(|axis| axis.to_bits()));
        let mut seen = ahash::AHashSet::new();
        let distinct = (0..rows.count()).filter(|&row| seen.insert(bits(row))).take(k).count();
        if distinct < k {
            return Err(Error::invalid(format!(
                "there are {}, too few for {k} clusters",
                counted(distinct, "distinct vector")
            )));
        }
        Pace::begin(context, "Clustering", 1);
        let pace = Pace::new(context, STARTS);
        let mut order = Vec::from_iter(0..rows.count());
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let first = Vec::from_iter(rows.row(0).iter().copied().map(f64::from));
        let tolerance = 1e-4 * dot(&first, &first).sqrt() as f32;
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
                .fit(&DatasetBase::from(axes));
            let found = found.map_err(|why| Error::invalid(format!("k-means failed: {why}")))?;
            best = best.filter(|best| best.inertia() <= found.inertia()).or(Some(found));
            pace.advance(1)?;
        }
        let best = best.expect("there is a start");
        let mut by_size = Vec::from_iter(0..k);
        let mut scores = Linear::default();
        by_size.sort_by(|&a, &b| best.cluster_count()[b].total_cmp(&best.cluster_count()[a]));
        for cluster in by_size {
            let centre =
                Vec::from_iter(best.centroids().row(cluster).iter().copied().map(f64::from));
            scores.push((-dot(&centre, &centre) / 2.0, centre));
        }
        Ok(Self(scores))
    }

    /// Each row's nearest centre.
    pub fn assign(&self, rows: Embeddings) -> Vec<i64> {
        let scores = self.0.predict(rows);
        let best = |own: &[f64]| {
            (0..own.len()).rev().max_by(|&a, &b| own[a].total_cmp(&own[b])).unwrap_or(0) as i64
        };
        scores.chunks((scores.len() / rows.count().max(1)).max(1)).map(best).collect()
    }
}
