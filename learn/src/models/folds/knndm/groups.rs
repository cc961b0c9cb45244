//! The ways to cut some places into groups of neighbours, from a few groups to very many.
//!
//! Ward's linkage needs the distance between every pair, so it is run on a sample of the places, and
//! each other place goes with the nearest of those. More groups than that sample has are just the
//! cells round the places of a larger sample.

use rayon::prelude::*;

use super::tree::{KdTree, Xyz, squared_chord};
use crate::models::data::draw;

/// The most places that are linked.
const WARD_PLACES: usize = 2000;

/// How many cuts of Ward's tree are tried.
const WARD_CUTS: usize = 100;

/// The most groups that are tried, short of one for each place.
const MOST_GROUPS: usize = 128_000;

pub(super) struct Groupings<'a> {
    places: &'a [Xyz],
    /// For each place, the nearest of those that were linked.
    leaf_of_place: Vec<u32>,
    dendrogram: kodama::Dendrogram<f64>,
    seed: u64,
}

impl<'a> Groupings<'a> {
    pub fn new(places: &'a [Xyz], seed: u64) -> Self {
        let leaves = sample(places, WARD_PLACES, seed);
        let mut chords = Vec::with_capacity(leaves.len() * leaves.len() / 2);
        for (index, &leaf) in leaves.iter().enumerate() {
            chords
                .extend(leaves[index + 1..].iter().map(|&other| squared_chord(leaf, other).sqrt()));
        }
        let dendrogram = kodama::linkage(&mut chords, leaves.len(), kodama::Method::Ward);
        Self { places, leaf_of_place: cells(places, &leaves), dendrogram, seed }
    }

    /// The numbers of groups that are worth trying, which are evenly spaced in their logarithms.
    pub fn counts(&self, least: usize) -> Vec<usize> {
        let leaves = self.dendrogram.observations();
        let ratio = leaves as f64 / least as f64;
        let cut = |step: usize| least as f64 * ratio.powf(step as f64 / (WARD_CUTS - 1) as f64);
        let mut counts: Vec<usize> =
            (0..WARD_CUTS).map(|step| cut(step).round() as usize).collect();
        counts.dedup();

        let doubled = std::iter::successors(Some(2 * leaves), |count| Some(2 * count));
        counts.extend(doubled.take_while(|&count| count <= MOST_GROUPS));
        counts.retain(|&count| count < self.places.len());
        counts
    }

    /// Each place's group, as a number below `count`.
    pub fn cut(&self, count: usize) -> Vec<u32> {
        let leaves = self.dendrogram.observations();
        if count > leaves {
            return cells(self.places, &sample(self.places, count, self.seed));
        }

        // kodama numbers the leaves first, and then the cluster that each merge makes. Going down
        // from the last merge that is kept, a cluster that has no group yet starts one.
        let merges = &self.dendrogram.steps()[..leaves - count];
        let mut group_of_cluster = vec![None; leaves + merges.len()];
        let mut unused_groups = 0..;
        for cluster in (0..group_of_cluster.len()).rev() {
            let group = group_of_cluster[cluster].or_else(|| unused_groups.next());
            group_of_cluster[cluster] = group;
            if let Some(merge) = cluster.checked_sub(leaves).map(|step| &merges[step]) {
                group_of_cluster[merge.cluster1] = group;
                group_of_cluster[merge.cluster2] = group;
            }
        }
        let group_of_leaf = |&leaf: &u32| group_of_cluster[leaf as usize].unwrap_or(0);
        self.leaf_of_place.iter().map(group_of_leaf).collect()
    }
}

fn sample(places: &[Xyz], most: usize, seed: u64) -> Vec<Xyz> {
    draw((0..places.len()).collect(), most, seed).into_iter().map(|place| places[place]).collect()
}

/// For each place, the index of the nearest of some centres.
fn cells(places: &[Xyz], centres: &[Xyz]) -> Vec<u32> {
    let tree = KdTree::new(centres.iter().copied());
    places.par_iter().map(|&place| tree.nearest(place).index as u32).collect()
}
