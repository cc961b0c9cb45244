//! k-means on the axes as they are.
//!
//! Each start is linfa's k-means of a few hundred rows, seeded by k-means++. `lloyd` then refines it
//! on all the rows. So few rows could miss a small cluster that lies apart, so half of them are drawn
//! by their squared distance from the centres of a pilot fit.

mod centres;
mod lloyd;

use std::cmp::Reverse;

use ahash::AHashSet;
use landql_core::words::counted;
use landql_core::{Context, Error, Result};
use linfa::DatasetBase;
use linfa::traits::Fit;
use linfa_clustering::KMeans;
use ndarray::Array2;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use self::centres::Centres;
use self::lloyd::{Solution, nearest_of_all, refine};
use crate::models::data::{Embeddings, draw};
use crate::stats::mix;

/// Of this many starts, the one with the least inertia is kept.
const STARTS: u64 = 6;

/// A start is fitted to twice this many rows, and two more for each cluster.
const START_ROWS: usize = 128;

/// The iterations on those.
const START_ITERATIONS: u64 = 3;

/// The centres that k-means found.
pub struct Clusters {
    centres: Centres,
}

impl Clusters {
    /// Clusters are numbered from the one with the most of these rows.
    pub fn fit(rows: Embeddings, k: usize, seed: u64, context: &Context) -> Result<Self> {
        require_distinct_rows(rows, k)?;
        context.begin("Clustering", STARTS);

        // The tolerance is relative to the length of a vector.
        let tolerance = 1e-4 * rows.row(0).iter().map(|axis| axis * axis).sum::<f32>().sqrt();

        let uniform_rows = |seed| draw((0..rows.count()).collect(), START_ROWS + k, seed);
        let pilot = fit_to_few(rows, &uniform_rows(seed), k)?;
        let mut cumulative_distances = Vec::with_capacity(rows.count());
        let mut total = 0.0;
        for nearest in nearest_of_all(rows, &pilot) {
            total += f64::from(nearest.squared_distance);
            cumulative_distances.push(total);
        }

        let solve = |start: u64| {
            let mut rng = Pcg64Mcg::seed_from_u64(mix(seed) ^ start);
            let mut few = uniform_rows(rng.random());
            for _ in 0..few.len() {
                let drawn = total * rng.random::<f64>();
                few.push(cumulative_distances.partition_point(|&sum| sum < drawn));
            }
            // linfa picks its first centres by position, so a new order is a new start.
            few.shuffle(&mut rng);

            let solution = refine(rows, fit_to_few(rows, &few, k)?, tolerance, context)?;
            context.advance(1)?;
            Ok(solution)
        };
        let solutions: Vec<Solution> =
            (0..STARTS).into_par_iter().map(solve).collect::<Result<_>>()?;
        let best = solutions.iter().min_by(|a, b| a.inertia.total_cmp(&b.inertia));
        let best = best.expect("there is a start");

        let mut by_size: Vec<usize> = (0..k).collect();
        by_size.sort_by_key(|&cluster| Reverse(best.sizes[cluster]));
        Ok(Self { centres: Centres::new(best.centres.vectors().pick(&by_size), rows.dimension) })
    }

    /// Each row's nearest centre.
    pub fn assign(&self, rows: Embeddings) -> Vec<i64> {
        let found = self.centres.nearest(rows.axes.chunks(rows.dimension));
        found.into_iter().map(|nearest| nearest.centre as i64).collect()
    }
}

/// The centres that linfa finds for a few of the rows.
fn fit_to_few(rows: Embeddings, few: &[usize], k: usize) -> Result<Centres> {
    let axes = Array2::from_shape_vec((few.len(), rows.dimension), rows.pick(few))
        .expect("the rows are whole");
    let found = KMeans::params(k)
        .n_runs(1)
        .max_n_iterations(START_ITERATIONS)
        .fit(&DatasetBase::from(axes))
        .map_err(|why| Error::invalid(format!("k-means failed: {why}")))?;
    Ok(Centres::new(found.centroids().iter().copied().collect(), rows.dimension))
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
