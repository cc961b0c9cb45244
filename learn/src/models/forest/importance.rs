//! Permutation importance, without predicting every row afresh for every axis.
//!
//! Shuffling an axis moves a row to another leaf only if a node on the row's path tests that axis,
//! and now sends it the other way. Only those few detours are followed.

use landql_core::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::{BLOCK, Forest, Tree};
use crate::models::{Embeddings, Kind, Pace};

/// A row on its way down a tree with one axis replaced.
#[derive(Clone, Copy, Default)]
struct Detour {
    /// Where the row's axes start in its block.
    start: u32,
    axis: u32,
    at: u32,
}

/// A block of rows, with the rows that lend them axes.
struct Shuffle<'a> {
    rows: Embeddings<'a>,
    lent: Vec<f32>,
    at: Vec<u32>,
    detours: Vec<Detour>,
    /// For each row and axis, whether it has left its path in this tree.
    strayed: Vec<bool>,
    /// For each row and axis, the sum over the trees of the change in each part.
    changes: Vec<f32>,
    /// For each row, the sum over the trees of each part.
    sums: Vec<f64>,
}

impl Forest {
    /// For each axis, how much the sum of some rows' squared errors grows when it is shuffled among
    /// them: the mean of `repeats` shuffles. It advances the pace once a row and repeat.
    pub fn importance(
        &self,
        kind: Kind,
        rows: Embeddings,
        values: &[f64],
        repeats: usize,
        seed: u64,
        pace: &Pace,
    ) -> Result<Vec<f64>> {
        let mut lenders = Vec::from_iter(0..values.len());
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let mut growth = vec![0.0; rows.dimension];
        for _ in 0..repeats {
            lenders.shuffle(&mut rng);
            let blocks = rows
                .axes
                .par_chunks(BLOCK * rows.dimension)
                .zip(values.par_chunks(BLOCK))
                .zip(lenders.par_chunks(BLOCK));
            let of_block = |((axes, values), lenders): ((&[f32], &[f64]), &[usize])| {
                pace.advance(values.len() as u64)?;
                Ok(self.growth(kind, rows.like(axes), rows.pick(lenders), values))
            };
            for more in blocks.map(of_block).collect::<Result<Vec<_>>>()? {
                growth
                    .iter_mut()
                    .zip(more)
                    .for_each(|(total, more)| *total += more / repeats as f64);
            }
        }
        Ok(growth)
    }

    /// For each axis, how much the squared errors grow when that axis alone is taken from `lent`.
    fn growth(&self, kind: Kind, rows: Embeddings, lent: Vec<f32>, values: &[f64]) -> Vec<f64> {
        let parts = self.centres.len();
        let mut shuffle = Shuffle {
            rows,
            lent,
            at: vec![0; values.len()],
            detours: Vec::new(),
            strayed: vec![false; rows.axes.len()],
            changes: vec![0.0; rows.axes.len() * parts],
            sums: vec![0.0; values.len() * parts],
        };
        self.trees.iter().for_each(|tree| shuffle.follow(tree, parts));
        let scale = self.scale / self.trees.len() as f64;
        let mut growth = vec![0.0; rows.dimension];
        for (row, &value) in values.iter().enumerate() {
            for part in 0..parts {
                let error = self.centres[part] + scale * shuffle.sums[row * parts + part]
                    - kind.part(value, part);
                let changes =
                    shuffle.changes[row * rows.dimension * parts + part..].iter().step_by(parts);
                for (growth, change) in
                    growth.iter_mut().zip(changes.map(|&change| scale * f64::from(change)))
                {
                    *growth += change * (2.0 * error + change);
                }
            }
        }
        growth
    }
}

impl Shuffle<'_> {
    fn follow(&mut self, tree: &Tree, parts: usize) {
        let Self { rows, lent, at, detours, strayed, changes, sums } = self;
        let (dimension, own, lent) = (rows.dimension, rows.axes, &lent[..rows.axes.len()]);
        detours.resize(detours.len().max(at.len() * tree.depth as usize + 1), Detour::default());
        at.fill(0);
        let mut count = 0;
        for _ in 0..tree.depth {
            for detour in &mut detours[..count] {
                let node = tree.nodes[detour.at as usize];
                let from = std::hint::select_unpredictable(node.axis == detour.axis, lent, own);
                detour.at = node.step(from[(detour.start + node.axis) as usize]);
            }
            for (start, at) in (0..).step_by(dimension).zip(at.iter_mut()) {
                let node = tree.nodes[*at as usize];
                let index = (start + node.axis) as usize;
                let other = node.step(lent[index]);
                *at = node.step(own[index]);
                let strays = (other != *at) & !strayed[index];
                strayed[index] |= strays;
                detours[count] = Detour { start, axis: node.axis, at: other };
                count += usize::from(strays);
            }
        }
        let value = |node: u32, part: usize| tree.values[node as usize * parts + part];
        for part in 0..parts {
            for (row, &leaf) in at.iter().enumerate() {
                sums[row * parts + part] += f64::from(value(leaf, part));
            }
            for detour in &detours[..count] {
                let (index, leaf) = (
                    (detour.start + detour.axis) as usize,
                    at[(detour.start / dimension as u32) as usize],
                );
                changes[index * parts + part] += value(detour.at, part) - value(leaf, part);
                strayed[index] = false;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use landql_core::Context;
    use rand::RngExt;

    use super::*;
    use crate::models::ForestSettings;
    use crate::models::forest::Binned;

    #[test]
    fn detours_give_what_predicting_every_shuffled_row_does() {
        let rng = &mut Pcg64Mcg::seed_from_u64(1);
        let [axes, lent] =
            [(); 2].map(|()| Vec::from_iter((0..5 * 400).map(|_| rng.random::<f32>())));
        let rows = Embeddings { axes: &axes, dimension: 5 };
        let values = Vec::from_iter(
            axes.chunks(5).map(|row| f64::from(300.0 * row[0] * row[3] + 40.0 * row[1])),
        );
        let settings = ForestSettings { trees: 7, depth: 9, leaf: None, axes: Some(2) };
        for kind in [Kind::Amount, Kind::Angle] {
            let binned = Binned::new(rows, &Vec::from_iter(0..400));
            let forest = Forest::grow(
                &binned,
                kind,
                &values,
                settings,
                0,
                &Pace::new(&Context::default(), 7),
            )
            .unwrap();
            let error = |axes: &[f32]| -> f64 {
                let parts = forest.predict(rows.like(axes));
                parts
                    .chunks(kind.parts())
                    .zip(&values)
                    .map(|(parts, &value)| kind.squared_error(parts, value))
                    .sum()
            };
            for (axis, found) in
                forest.growth(kind, rows, lent.clone(), &values).into_iter().enumerate()
            {
                let shuffled = Vec::from_iter(
                    (0..axes.len()).map(|at| if at % 5 == axis { lent[at] } else { axes[at] }),
                );
                let expected = error(&shuffled) - error(&axes);
                assert!(
                    expected > 0.0 && (found / expected - 1.0).abs() < 1e-5,
                    "{found} {expected}"
                );
            }
        }
    }
}
