//! The area of applicability (Meyer and Pebesma 2021), without their weights for each axis.
//!
//! On standardised axes, take the distance from each training row to the nearest one in another
//! fold. Those are the distances at which the model was tested. A new row is inside the area if its
//! own distance to a training row is no outlier among them: at most Q3 + 1.5 IQR, and the maximum.
//!
//! It is enough that some training row is that near. Rows that follow each other are alike, so those
//! that served the last few are tried before the index is searched.

use std::sync::OnceLock;

use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::experiment::CrossValidation;
use crate::models::data::{Embeddings, draw, z_score};
use crate::models::folds::Folds;
use crate::models::nearest::{NearIndex, SearchBuffers};
use crate::stats::lanes::{squared_distance, with_simd};
use crate::stats::quantile;

/// Vectors are padded with zeros to a multiple of this many axes. Stored models depend on it.
const PADDING: usize = 16;

/// How many of the training rows that were last found to be near are tried first.
const RECENT: usize = 12;

/// Tells whether a row is like those that a model was trained on.
#[derive(Default, Archive, Serialize, Deserialize)]
pub struct Applicability {
    /// One over each axis's standard deviation.
    scales: Vec<f32>,
    /// A sample of the training rows, scaled and padded, end to end.
    rows: Vec<f32>,
    /// The fold of each of those.
    folds: Vec<u8>,
    squared_threshold: f32,
    /// It is not stored, as it takes little time to make.
    #[rkyv(with = rkyv::with::Skip)]
    index: OnceLock<NearIndex>,
}

/// A training row, and its squared distance from some vector.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Near {
    squared_distance: f32,
    row: usize,
}

impl Applicability {
    /// The most training rows that are compared.
    pub const SAMPLE: usize = 5000;

    /// That of an experiment's training rows.
    pub fn of(experiment: &CrossValidation) -> Result<Self> {
        let rows = Self::sample_rows(experiment.folds, experiment.seed);
        let data = experiment.rows.gather(&rows, None)?;
        Ok(Self::new(data.embeddings(), experiment.folds.pick(&rows).of_row))
    }

    /// The training rows to compare.
    pub(super) fn sample_rows(folds: &Folds, seed: u64) -> Vec<usize> {
        let training_rows = (0..folds.rows()).filter(|&row| !folds.is_held_out(row)).collect();
        draw(training_rows, Self::SAMPLE, seed)
    }

    /// From those rows, and the fold of each.
    pub(super) fn new(rows: Embeddings, folds: Vec<u8>) -> Self {
        // Distances do not depend on the means, so the axes are only scaled.
        let scale = |[_, deviation]: [f64; 2]| z_score(1.0, [0.0, deviation]) as f32;
        let scales = rows.spreads().into_iter().map(scale).collect();
        let index = OnceLock::new();
        let mut area = Self { scales, rows: Vec::new(), folds, squared_threshold: 0.0, index };
        area.rows = rows.axes.chunks(rows.dimension).flat_map(|row| area.scaled(row)).collect();

        let distance_to_other_folds = |buffers: &mut SearchBuffers, row: usize| {
            let nearest = area.nearest(area.row(row), area.folds[row].into(), buffers);
            nearest.map_or(f64::INFINITY, |near| f64::from(near.squared_distance).sqrt())
        };
        let mut distances: Vec<f64> = (0..area.folds.len())
            .into_par_iter()
            .map_init(SearchBuffers::default, distance_to_other_folds)
            .collect();
        let [q1, q3, max] = [0.25, 0.75, 1.0].map(|share| quantile(&mut distances, share));
        let threshold = (q3 + 1.5 * (q3 - q1)).min(max);

        // The margin keeps a row at the threshold inside, whatever the round-off.
        area.squared_threshold = (threshold.powi(2) * (1.0 + 1e-6)) as f32;
        area
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[f32] {
        &self.rows[row * self.padded_width()..][..self.padded_width()]
    }

    #[inline(always)]
    fn padded_width(&self) -> usize {
        self.scales.len().next_multiple_of(PADDING)
    }

    fn index(&self) -> &NearIndex {
        let rows = Embeddings { axes: &self.rows, dimension: self.padded_width() };
        self.index.get_or_init(|| NearIndex::new(rows))
    }

    /// A vector in the form that the training rows are kept in.
    fn scaled(&self, vector: &[f32]) -> Vec<f32> {
        let mut scaled = vec![0.0; self.padded_width()];
        self.scale_into(vector, &mut scaled);
        scaled
    }

    #[inline(always)]
    fn scale_into(&self, vector: &[f32], scaled: &mut [f32]) {
        for ((scaled, axis), scale) in scaled.iter_mut().zip(vector).zip(&self.scales) {
            *scaled = axis * scale;
        }
    }

    /// The nearest of some training rows that are outside a fold, and of equals the first.
    fn nearest_of(&self, scaled: &[f32], rows: &[u32], fold: usize) -> Option<Near> {
        with_simd(
            #[inline(always)]
            || {
                let mut nearest = None;
                for row in rows.iter().map(|&row| row as usize) {
                    if usize::from(self.folds[row]) != fold {
                        let squared_distance = squared_distance(scaled, self.row(row));
                        nearest = Near::nearer(nearest, Some(Near { squared_distance, row }));
                    }
                }
                nearest
            },
        )
    }

    /// The same of them all.
    fn nearest(&self, scaled: &[f32], fold: usize, buffers: &mut SearchBuffers) -> Option<Near> {
        let mut nearest = None;
        self.index().search(scaled, f32::INFINITY, buffers, |rows| {
            nearest = Near::nearer(nearest, self.nearest_of(scaled, rows, fold));
            Some(nearest.map_or(f32::INFINITY, |near| near.squared_distance))
        });
        nearest
    }

    /// Any training row outside a fold that is within the threshold.
    fn any_near(&self, scaled: &[f32], fold: usize, buffers: &mut SearchBuffers) -> Option<usize> {
        let limit = self.squared_threshold;
        let mut found = None;
        self.index().search(scaled, limit, buffers, |rows| {
            found =
                self.nearest_of(scaled, rows, fold).filter(|near| near.squared_distance <= limit);
            found.is_none().then_some(limit)
        });
        found.map(|near| near.row)
    }

    /// The fold of the training row that is nearest.
    pub fn nearest_fold(&self, vector: &[f32]) -> Option<u8> {
        let nearest = self.nearest(&self.scaled(vector), usize::MAX, &mut SearchBuffers::default());
        nearest.map(|near| self.folds[near.row])
    }

    /// For each of some rows, whether a training row outside `fold` is near.
    pub fn applies(&self, rows: Embeddings, fold: usize) -> Vec<bool> {
        let mut applies = Vec::with_capacity(rows.count());
        let mut scaled = vec![0.0; self.padded_width()];
        let mut buffers = SearchBuffers::default();

        // The latest is first.
        let mut recent: Vec<usize> = Vec::with_capacity(RECENT);
        with_simd(
            #[inline(always)]
            || {
                'rows: for vector in rows.axes.chunks(rows.dimension) {
                    self.scale_into(vector, &mut scaled);
                    for nth in 0..recent.len() {
                        // Each that is tried moves to the front, so the one that serves stays there.
                        recent.swap(0, nth);
                        if squared_distance(&scaled, self.row(recent[0])) <= self.squared_threshold
                        {
                            applies.push(true);
                            continue 'rows;
                        }
                    }

                    let found = self.any_near(&scaled, fold, &mut buffers);
                    applies.push(found.is_some());
                    // The oldest was tried last, and so is the one to make way.
                    match found {
                        Some(row) if recent.len() == RECENT => recent[0] = row,
                        Some(row) => recent.insert(0, row),
                        None => {}
                    }
                }
            },
        );
        applies
    }
}

impl Near {
    #[inline(always)]
    fn nearer(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) => Some(if b < a { b } else { a }),
            _ => a.or(b),
        }
    }
}
