//! Finds the rows that may be within some distance of a vector, without looking at most of the rest.
//!
//! Embeddings vary mostly in a few directions, so a short `sketch` gives a close lower bound on a
//! distance. The sketches are cut into the leaves of a k-d tree. A search bounds its distance to each
//! leaf's box, opens the leaves from the nearest on, and offers the rows whose sketches are near
//! enough. No row within the distance is missed, and the caller measures those that are offered.

mod sketch;

use self::sketch::{SKETCH, Sketcher};
use super::data::Embeddings;
use crate::stats::lanes::{
    Lanes, at_most, squared_distance, squared_distances, squared_distances_to_boxes, tiles,
    with_simd,
};

/// The rows of a leaf.
const LEAF_ROWS: usize = 64;

/// The boxes of a tile.
const BOXES: usize = 32;

/// About how many of a node's rows choose the coordinate that it is split on.
const SPLIT_SAMPLE: usize = 64;

pub(crate) struct NearIndex {
    sketcher: Sketcher,
    /// The rows, leaf by leaf.
    rows: Vec<u32>,
    /// A tile of sketches for each leaf.
    leaves: Vec<Lanes<LEAF_ROWS>>,
    /// The least and the greatest coordinates of each leaf, in tiles.
    corners: [Vec<Lanes<BOXES>>; 2],
}

/// Buffers that are kept from one search to the next.
#[derive(Default)]
pub(crate) struct SearchBuffers {
    centred: Vec<f32>,
    /// For each leaf, the bits of its bound above its number. They sort as the bounds do.
    keys: Vec<u64>,
}

impl NearIndex {
    /// It runs on the calling thread, so other threads of the pool may safely wait for it.
    pub fn new(vectors: Embeddings) -> Self {
        let sketcher = Sketcher::new(vectors);
        let sketches = sketcher.sketches(vectors);
        let mut rows: Vec<u32> = (0..vectors.count() as u32).collect();
        order_by_leaf(&mut rows, &sketches);

        let corner = |pick: fn(f32, f32) -> f32| {
            let of_leaf = |rows: &[u32]| {
                let sketches = rows.iter().map(|&row| sketches[row as usize]);
                sketches.reduce(|a, b| std::array::from_fn(|axis| pick(a[axis], b[axis])))
            };
            let corners: Vec<[f32; SKETCH]> = rows.chunks(LEAF_ROWS).filter_map(of_leaf).collect();
            tiles(corners.iter().map(|corner| &corner[..]), SKETCH, 0.0)
        };
        let corners = [corner(f32::min), corner(f32::max)];

        // NaN fills up the last leaf, as it is within no distance.
        let leaves = tiles(rows.iter().map(|&row| &sketches[row as usize][..]), SKETCH, f32::NAN);
        Self { sketcher, rows, leaves, corners }
    }

    /// Offers, a few at a time, every row whose squared distance from `vector` may be at most
    /// `limit`. `offer` returns the limit to go on with, or `None` to stop.
    pub fn search(
        &self,
        vector: &[f32],
        limit: f32,
        buffers: &mut SearchBuffers,
        offer: impl FnMut(&[u32]) -> Option<f32>,
    ) {
        with_simd(
            #[inline(always)]
            || self.search_inlined(vector, limit, buffers, offer),
        );
    }

    #[inline(always)]
    fn search_inlined(
        &self,
        vector: &[f32],
        limit: f32,
        SearchBuffers { centred, keys }: &mut SearchBuffers,
        mut offer: impl FnMut(&[u32]) -> Option<f32>,
    ) -> Option<()> {
        centred.resize(vector.len(), 0.0);
        let sketch = self.sketcher.sketch(vector, centred);

        // A sketch's round-off grows with the axes, and with its vector's distance from the mean.
        let round_off = 4.0 * (vector.len() + SKETCH) as f32 * f32::EPSILON;
        let margin = 2.0 * round_off * squared_distance(vector, &self.sketcher.mean).sqrt();
        let widened = |limit: f32| (limit.sqrt() * (1.0 + round_off) + margin).powi(2);
        let mut reach = widened(limit);

        // The nearest leaf often settles the search, or rules out most others before they are sorted.
        self.bound_leaves(&sketch, keys);
        let nearest = keys.iter().copied().min()?;
        let mut sorted = 0;
        let mut key = nearest;
        let mut rows = [0; LEAF_ROWS];
        while bound_of(key) <= reach {
            let count = self.near_rows(key as u32 as usize, &sketch, reach, &mut rows);
            if count > 0 {
                reach = widened(offer(&rows[..count])?);
            }

            if sorted == 0 {
                keep_within(keys, reach);
                keys.sort_unstable();
            }
            sorted += 1;
            key = *keys.get(sorted)?;
        }
        Some(())
    }

    /// Makes the key of each leaf.
    #[inline(always)]
    fn bound_leaves(&self, sketch: &[f32; SKETCH], keys: &mut Vec<u64>) {
        let [least, greatest] = &self.corners;
        keys.resize(least.len() / SKETCH * BOXES, 0);

        let boxes = least.chunks_exact(SKETCH).zip(greatest.chunks_exact(SKETCH));
        for (tile, (keys, (least, greatest))) in keys.chunks_exact_mut(BOXES).zip(boxes).enumerate()
        {
            let bounds = squared_distances_to_boxes(least, greatest, sketch);
            for (lane, (key, bound)) in keys.iter_mut().zip(bounds).enumerate() {
                *key = u64::from(bound.to_bits()) << 32 | (tile * BOXES + lane) as u64;
            }
        }
        keys.truncate(self.leaves.len() / SKETCH);
    }

    /// Writes the rows of a leaf whose sketches are within reach, and returns how many they are.
    #[inline(always)]
    fn near_rows(
        &self,
        leaf: usize,
        sketch: &[f32; SKETCH],
        reach: f32,
        rows: &mut [u32; LEAF_ROWS],
    ) -> usize {
        let distances = squared_distances(&self.leaves[leaf * SKETCH..][..SKETCH], sketch);
        let mut is_near = at_most(&distances, reach);
        let count = is_near.count_ones() as usize;
        for row in &mut rows[..count] {
            *row = self.rows[leaf * LEAF_ROWS + is_near.trailing_zeros() as usize];
            is_near &= is_near - 1;
        }
        count
    }
}

#[inline(always)]
fn bound_of(key: u64) -> f32 {
    f32::from_bits((key >> 32) as u32)
}

/// Drops the keys of the leaves that are out of reach, without a branch for each.
#[inline(always)]
fn keep_within(keys: &mut Vec<u64>, reach: f32) {
    let mut kept = 0;
    for index in 0..keys.len() {
        let key = keys[index];
        keys[kept] = key;
        kept += usize::from(bound_of(key) <= reach);
    }
    keys.truncate(kept);
}

/// Halves the rows again and again, on the coordinate that varies most, until they are whole leaves.
fn order_by_leaf(rows: &mut [u32], sketches: &[[f32; SKETCH]]) {
    if rows.len() <= LEAF_ROWS {
        return;
    }

    let mut sums = [0.0; SKETCH];
    let mut squares = [0.0; SKETCH];
    let sample = rows.iter().step_by(rows.len() / SPLIT_SAMPLE);
    let count = sample.len() as f32;
    for &row in sample {
        for (axis, value) in sketches[row as usize].into_iter().enumerate() {
            sums[axis] += value;
            squares[axis] += value * value;
        }
    }
    let variation = |&axis: &usize| squares[axis] - sums[axis] * sums[axis] / count;
    let axis = (0..SKETCH).max_by(|a, b| variation(a).total_cmp(&variation(b))).unwrap_or(0);

    let middle = rows.len().div_ceil(LEAF_ROWS) / 2 * LEAF_ROWS;
    let value = |row: &u32| sketches[*row as usize][axis];
    rows.select_nth_unstable_by(middle, |a, b| value(a).total_cmp(&value(b)));
    let (left, right) = rows.split_at_mut(middle);
    order_by_leaf(left, sketches);
    order_by_leaf(right, sketches);
}
