//! The ways to cut some places into groups of neighbours, from a few groups to very many.
//!
//! Ward's linkage needs the distance between every pair, so it is run on a sample of the places, and
//! each other place goes with the nearest of those. Groups that are smaller than that sample can
//! make are the cells round centres that keep some distance apart. As with Ward's linkage, a tight
//! cluster then stays whole.

use std::iter::successors;

use landql_geo::{Grid, Point};
use rayon::prelude::*;

use super::tree::{KdTree, Xyz, squared_chord};
use crate::models::data::draw;

/// The most places that are linked.
const WARD_PLACES: usize = 2000;

/// How many cuts of Ward's tree are tried.
const WARD_CUTS: usize = 100;

/// How many distances between centres are tried, and the ratio of each to the one before.
const SPACINGS: usize = 10;
const SPACING_RATIO: f64 = 0.6;

/// The most places that centres are picked from.
const CENTRE_PLACES: usize = 100_000;

/// One way to make groups.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    /// So many, by Ward's linkage.
    Ward(usize),
    /// Round centres that are at least so many kilometres apart.
    Spaced(f64),
}

pub(super) struct Groupings<'a> {
    places: &'a [Xyz],
    /// For each place, the nearest of those that were linked.
    leaf_of_place: Vec<u32>,
    /// How far that is, on average; 0 if all the places were linked.
    mean_km_to_leaf: f64,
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

        let leaf_of_place = cells(places, &leaves);
        let km_to_leaf =
            |(&place, &leaf): (&Xyz, &u32)| squared_chord(place, leaves[leaf as usize]).sqrt();
        let mean_km_to_leaf =
            places.iter().zip(&leaf_of_place).map(km_to_leaf).sum::<f64>() / places.len() as f64;
        Self { places, leaf_of_place, mean_km_to_leaf, dendrogram, seed }
    }

    /// The cuts that are worth trying, from one into `least` groups. Their sizes are evenly spaced
    /// in their logarithms.
    pub fn cuts(&self, least: usize) -> Vec<Cut> {
        let ratio = self.dendrogram.observations() as f64 / least as f64;
        let count = |step: usize| least as f64 * ratio.powf(step as f64 / (WARD_CUTS - 1) as f64);
        let mut counts: Vec<usize> =
            (0..WARD_CUTS).map(|step| count(step).round() as usize).collect();
        counts.dedup();
        counts.retain(|&count| count < self.places.len());

        let mut cuts: Vec<Cut> = counts.into_iter().map(Cut::Ward).collect();
        if self.places.len() > WARD_PLACES {
            let spacings =
                successors(Some(2.0 * self.mean_km_to_leaf), |km| Some(km * SPACING_RATIO));
            cuts.extend(spacings.take(SPACINGS).map(Cut::Spaced));
        }
        cuts
    }

    /// Each place's group. Groups are numbered from 0.
    pub fn groups(&self, cut: Cut) -> Vec<u32> {
        match cut {
            Cut::Ward(count) => self.ward_groups(count),
            Cut::Spaced(km) => cells(self.places, &self.spaced_centres(km)),
        }
    }

    /// A place is a centre unless one before it that is a centre lies within the distance.
    fn spaced_centres(&self, km: f64) -> Vec<Xyz> {
        let mut taken = Grid::new(km);
        let mut centres = Vec::new();
        for place in sample(self.places, CENTRE_PLACES, self.seed) {
            let Some(point) = Point::above(place) else { continue };
            if taken.near(point).next().is_none() {
                taken.insert(point, ());
                centres.push(place);
            }
        }
        centres
    }

    fn ward_groups(&self, count: usize) -> Vec<u32> {
        let leaves = self.dendrogram.observations();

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
