//! k-fold nearest neighbour distance matching (kNNDM; Linnenbrink and others 2024): folds in which a
//! tested row is as far from the training rows as a row of some map is from the labels.
//!
//! What is dealt is *places*: a polygon or else a site, with all its years. Distances are always
//! between the rows' own sites.
//!
//! 1. Measure from a sample of the map to the nearest label, and from a sample of the labels to the
//!    nearest label of another place.
//! 2. Unless a Kolmogorov-Smirnov test finds the second shorter, deal the places at random.
//! 3. Otherwise cut them into q groups, for many q (`groups`), and deal each time along the first
//!    principal axis. Keep the folds whose distances are most like the map's (`distances`).

mod distances;
mod groups;
mod tree;

use ahash::AHashMap;
use landql_core::{Context, Result};
use landql_geo::Point;
use rayon::prelude::*;

use self::distances::Distances;
use self::groups::Groupings;
use self::tree::{KdTree, Xyz};
use super::assignment::FoldAssignment;
use super::placed::PlacedRows;
use crate::models::data::draw;
use crate::stats::{dot, eigendecomposition};

/// Folds that were picked for a map.
pub struct MatchedFolds {
    /// Each row's group. A held-out row has that of the nearest site to train on.
    pub units: Vec<u64>,
    pub assignment: FoldAssignment,
    /// How many polygons and other sites there are. With as many groups, the folds are random.
    pub places: usize,
    /// Whether the labels are more clustered than the map.
    pub is_clustered: bool,
    /// From the map to the labels.
    pub map_km: TypicalKm,
    /// From tested rows to training rows.
    pub tested_km: TypicalKm,
    /// The Wasserstein distance between those two, and what it is with random folds.
    pub mismatch_km: f64,
    pub random_mismatch_km: f64,
}

/// The middle of some distances.
pub struct TypicalKm {
    pub median: f64,
    pub mean: f64,
}

/// The rows to train on, by their sites and their places.
struct Labels {
    sites: Vec<Site>,
    /// `None` for a row that is held out.
    site_of_row: Vec<Option<usize>>,
    /// The centre of each place.
    places: Vec<Xyz>,
    rows_in_place: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Site {
    xyz: Xyz,
    place: usize,
}

/// What every way of dealing is measured with.
struct Matcher<'a> {
    labels: &'a Labels,
    /// Of the labels' sites.
    tree: KdTree,
    /// The sites of a sample of the rows.
    tested: Vec<Site>,
    map_distances: Distances,
}

/// One way of dealing, and how well it does.
struct Candidate {
    group_of_place: Vec<u32>,
    assignment: FoldAssignment,
    /// The rows in the largest fold.
    largest_fold: u64,
    distances: Distances,
    mismatch_km: f64,
}

impl MatchedFolds {
    /// The most rows of the labels, and of the map, that distances are measured from.
    pub const SAMPLE: usize = 5000;

    /// `map` is a sample of the map's points, and is not empty. `deal_at_random` assigns places that
    /// are given with their numbers of rows, which settles how many folds there are. Its error is
    /// the inner one.
    pub fn new(
        rows: &PlacedRows,
        map: &[Point],
        deal_at_random: impl FnOnce(&[(u64, u64)]) -> Result<FoldAssignment>,
        seed: u64,
        context: &Context,
    ) -> Result<Result<Self>> {
        context.begin("Matching the folds to the map", 0);
        let labels = Labels::new(rows);
        let sizes: Vec<(u64, u64)> = (0..).zip(labels.rows_in_place.iter().copied()).collect();
        let at_random = match deal_at_random(&sizes) {
            Ok(assignment) => assignment,
            Err(reason) => return Ok(Err(reason)),
        };

        let places = labels.places.len();
        let matcher = Matcher::new(&labels, map, seed);
        let random = matcher.candidate((0..places as u32).collect(), at_random);
        let random_mismatch_km = random.mismatch_km;

        // The pixels of one polygon are no independent evidence of clustering.
        let to_other_places = matcher.distances_to_other_parts(|place| place as u32);
        let is_clustered = to_other_places.are_shorter_than(&matcher.map_distances, places);
        let best = if is_clustered { matcher.best(random, seed, context)? } else { random };

        let unit_of_row = |(site, point): (&Option<usize>, &Point)| {
            let site = site.unwrap_or_else(|| matcher.tree.nearest(point.xyz()).index);
            u64::from(best.group_of_place[labels.sites[site].place])
        };
        let typical = |distances: &Distances| TypicalKm {
            median: distances.median(),
            mean: distances.mean(),
        };
        Ok(Ok(Self {
            units: labels.site_of_row.par_iter().zip(rows.sites).map(unit_of_row).collect(),
            places,
            is_clustered,
            map_km: typical(&matcher.map_distances),
            tested_km: typical(&best.distances),
            mismatch_km: best.mismatch_km,
            random_mismatch_km,
            assignment: best.assignment,
        }))
    }
}

impl Labels {
    fn new(rows: &PlacedRows) -> Self {
        let mut sites = Vec::new();
        let mut places = Vec::new();
        let mut site_of_row = vec![None; rows.sites.len()];
        let parcels = rows.parcels();

        // Overlapping polygons share sites, so a site is known by its place too.
        let mut known_places = AHashMap::new();
        let mut known_sites = AHashMap::new();
        for row in (0..rows.sites.len()).filter(|&row| !rows.is_held_out[row]) {
            let centre = parcels[row];
            let place = *known_places.entry(centre.key()).or_insert_with(|| {
                places.push(centre.xyz());
                places.len() - 1
            });
            let point = rows.sites[row];
            site_of_row[row] =
                Some(*known_sites.entry((point.key(), place)).or_insert_with(|| {
                    sites.push(Site { xyz: point.xyz(), place });
                    sites.len() - 1
                }));
        }

        let mut rows_in_place = vec![0; places.len()];
        for &site in site_of_row.iter().flatten() {
            rows_in_place[sites[site].place] += 1;
        }
        Self { sites, site_of_row, places, rows_in_place }
    }

    /// Where each place lies along the direction in which they spread most.
    fn along_first_axis(&self) -> Vec<f64> {
        let count = self.places.len() as f64;
        let mean =
            [0, 1, 2].map(|axis| self.places.iter().map(|xyz| xyz[axis]).sum::<f64>() / count);
        let scatter = |a: usize, b: usize| {
            self.places.iter().map(|xyz| (xyz[a] - mean[a]) * (xyz[b] - mean[b])).sum()
        };
        let axes = eigendecomposition(3, &scatter).unwrap_or_default();
        let position = |xyz: &Xyz| axes.first().map_or(0.0, |axis| dot(xyz, &axis.vector));
        self.places.iter().map(position).collect()
    }

    /// Each group with its number of rows, in the order of their rows' mean positions.
    fn groups_in_order(&self, group_of_place: &[u32], positions: &[f64]) -> Vec<(u64, u64)> {
        let count = group_of_place.iter().max().map_or(0, |&last| last as usize + 1);
        let mut rows = vec![0; count];
        let mut position_sums = vec![0.0; count];
        for (place, &group) in group_of_place.iter().enumerate() {
            rows[group as usize] += self.rows_in_place[place];
            position_sums[group as usize] += self.rows_in_place[place] as f64 * positions[place];
        }

        let mut groups: Vec<usize> = (0..count).filter(|&group| rows[group] > 0).collect();
        let position = |&group: &usize| position_sums[group] / rows[group] as f64;
        groups.sort_by(|a, b| position(a).total_cmp(&position(b)));
        groups.into_iter().map(|group| (group as u64, rows[group])).collect()
    }
}

impl<'a> Matcher<'a> {
    fn new(labels: &'a Labels, map: &[Point], seed: u64) -> Self {
        let tree = KdTree::new(labels.sites.iter().map(|site| site.xyz));
        let to_labels = map.par_iter().map(|point| tree.nearest(point.xyz()).km());
        let map_distances = Distances::new(to_labels.collect());

        let sites_of_rows = labels.site_of_row.iter().flatten().copied().collect();
        let sampled = draw(sites_of_rows, MatchedFolds::SAMPLE, seed);
        let tested = sampled.into_iter().map(|site| labels.sites[site]).collect();
        Self { labels, tree, tested, map_distances }
    }

    /// From each tested row to the nearest site in another part, given the part of each place.
    fn distances_to_other_parts(&self, part_of: impl Fn(usize) -> u32 + Sync) -> Distances {
        let parted = self.tree.parted(|site| part_of(self.labels.sites[site].place));
        let km = |site: &Site| parted.nearest_outside(site.xyz, part_of(site.place)).km();
        Distances::new(self.tested.par_iter().map(km).collect())
    }

    fn candidate(&self, group_of_place: Vec<u32>, assignment: FoldAssignment) -> Candidate {
        let fold_of = |&group: &u32| assignment.fold(group.into()).unwrap_or(0);
        let fold_of_place: Vec<u8> = group_of_place.par_iter().map(fold_of).collect();

        let mut rows_in_fold = vec![0; assignment.folds()];
        for (&fold, rows) in fold_of_place.iter().zip(&self.labels.rows_in_place) {
            rows_in_fold[usize::from(fold)] += rows;
        }
        let largest_fold = rows_in_fold.into_iter().max().unwrap_or(0);

        let distances = self.distances_to_other_parts(|place| fold_of_place[place].into());
        let mismatch_km = distances.wasserstein(&self.map_distances);
        Candidate { group_of_place, assignment, largest_fold, distances, mismatch_km }
    }

    /// The grouping that matches the map best, or the random folds if none beats those.
    fn best(&self, random: Candidate, seed: u64, context: &Context) -> Result<Candidate> {
        let labels = self.labels;
        let folds = random.assignment.folds();
        let positions = labels.along_first_axis();
        let groupings = Groupings::new(&labels.places, seed);

        // A fit on a small part of the rows says little of the fit on all, so a fold may hold only
        // half of them. Where even random folds come near that, it may take a quarter of the rest.
        let rows: u64 = labels.rows_in_place.iter().sum();
        let most_in_fold = (rows / 2).max(random.largest_fold + (rows - random.largest_fold) / 4);

        let cuts = groupings.cuts(folds);
        context.begin("Matching the folds to the map", cuts.len() as u64);
        let mut best = random;
        for cut in cuts {
            context.advance(1)?;
            let group_of_place = groupings.groups(cut);
            let groups = labels.groups_in_order(&group_of_place, &positions);
            let Ok(assignment) = FoldAssignment::in_order(groups, folds) else { continue };

            let candidate = self.candidate(group_of_place, assignment);
            if candidate.largest_fold <= most_in_fold && candidate.mismatch_km < best.mismatch_km {
                best = candidate;
            }
        }
        Ok(best)
    }
}
