//! Some centres, laid out so that a row is compared with many at once.

use crate::models::data::Embeddings;
use crate::stats::lanes::{Lanes, squared_distances, stay_as_written, tiles, with_simd};

/// The centres of a tile.
const TILE: usize = 16;

pub(super) struct Centres {
    /// The vectors, end to end.
    pub axes: Vec<f32>,
    /// The same in tiles, which are filled up with centres at infinity.
    tiles: Vec<Lanes<TILE>>,
    dimension: usize,
}

/// A row's nearest centre, of equals the first.
#[derive(Clone, Copy)]
pub(super) struct Nearest {
    pub centre: usize,
    pub squared_distance: f32,
    /// The same to the centre that is next nearest.
    pub runner_up: f32,
}

impl Centres {
    pub fn new(axes: Vec<f32>, dimension: usize) -> Self {
        Self { tiles: tiles(axes.chunks(dimension), dimension, f32::INFINITY), axes, dimension }
    }

    pub fn vectors(&self) -> Embeddings<'_> {
        Embeddings { axes: &self.axes, dimension: self.dimension }
    }

    /// That of each of some vectors.
    pub fn nearest<'a>(&self, vectors: impl ExactSizeIterator<Item = &'a [f32]>) -> Vec<Nearest> {
        let mut found = Vec::with_capacity(vectors.len());
        with_simd(
            #[inline(always)]
            || {
                for vector in vectors {
                    found.push(self.nearest_to(vector));
                }
            },
        );
        found
    }

    #[inline(always)]
    fn nearest_to(&self, vector: &[f32]) -> Nearest {
        // A key is a distance's bits above its centre's number. Keys are in the distances' order,
        // and the least two are kept without a branch.
        let mut least = u64::MAX;
        let mut next = u64::MAX;
        for (first, tile) in (0..).step_by(TILE).zip(self.tiles.chunks(self.dimension)) {
            for (centre, distance) in (first..).zip(squared_distances(tile, vector)) {
                let key = u64::from(distance.to_bits()) << 32 | centre;
                next = next.min(key.max(least));
                least = least.min(key);
                stay_as_written();
            }
        }

        let distance = |key: u64| f32::from_bits((key >> 32) as u32);
        Nearest {
            centre: least as u32 as usize,
            squared_distance: distance(least),
            runner_up: distance(next),
        }
    }
}
