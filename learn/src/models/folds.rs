//! Deals rows into folds, a whole unit (a cluster, a block, a group or a row) at a time.

use ahash::AHashMap;
use landql_core::Context;
use landql_core::Result;
use landql_geo::{Grid, Point};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use crate::stats::{MANY_UNITS, pool};

#[derive(Archive, Serialize, Deserialize)]
pub struct Folds {
    pub count: usize,
    /// Each row's fold. Held-out rows have `count`.
    pub of_row: Vec<u8>,
    /// For each row, a bit for every fold whose fit must not see it. A held-out row has them all.
    pub barred: Vec<u64>,
    /// For each row, what stands for its unit when units are resampled. Empty for random folds.
    pub units: Vec<u64>,
    /// Whether the units are so few that a score needs an interval.
    pub has_few_units: bool,
}

/// Which fold each unit is in, in the order of the units.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub struct FoldAssignment(Vec<(u64, u8)>);

/// Each key once, in order, with the sum of its counts.
pub(super) fn sum_by_key(counts: impl Iterator<Item = (u64, u64)>) -> Vec<(u64, u64)> {
    // Rows are stored by place, so keys come in runs, and adding those up first leaves few to sort.
    let mut sums: Vec<(u64, u64)> = Vec::new();
    for (key, count) in counts {
        match sums.last_mut() {
            Some(last) if last.0 == key => last.1 += count,
            _ => sums.push((key, count)),
        }
    }

    sums.sort_unstable_by_key(|&(key, _)| key);
    let total = |same: &[(u64, u64)]| (same[0].0, same.iter().map(|&(_, count)| count).sum());
    sums.chunk_by(|a, b| a.0 == b.0).map(total).collect()
}

impl FoldAssignment {
    /// Deals units, given with their numbers of rows, in a seeded random order, each to the fold
    /// with the fewest rows so far. Fails with the number of units if some fold would be empty.
    pub fn new(
        units: impl Iterator<Item = (u64, u64)>,
        count: usize,
        seed: u64,
    ) -> std::result::Result<Self, usize> {
        let mut sizes = sum_by_key(units);
        if sizes.len() < count {
            return Err(sizes.len());
        }
        sizes.shuffle(&mut Pcg64Mcg::seed_from_u64(seed));
        let mut filled = vec![0; count];
        let deal = |(unit, size): (u64, u64)| {
            let fold = (0..count).min_by_key(|&fold| filled[fold]).unwrap_or(0);
            filled[fold] += size;
            (unit, fold as u8)
        };
        let mut dealt = Vec::from_iter(sizes.into_iter().map(deal));
        dealt.sort_unstable();
        Ok(Self(dealt))
    }

    /// How many units there are.
    pub fn units(&self) -> usize {
        self.0.len()
    }

    /// How many folds there are.
    pub fn folds(&self) -> usize {
        self.0.iter().map(|&(_, fold)| usize::from(fold) + 1).max().unwrap_or(0)
    }

    pub fn fold(&self, unit: u64) -> Option<u8> {
        self.0.binary_search_by_key(&unit, |pair| pair.0).ok().map(|at| self.0[at].1)
    }
}

impl Folds {
    pub const MOST: usize = 50;

    fn new(count: usize, of_row: Vec<u8>) -> Self {
        let barred = of_row
            .iter()
            .map(|&fold| if usize::from(fold) == count { u64::MAX } else { 1 << fold });
        Self { count, barred: barred.collect(), of_row, units: Vec::new(), has_few_units: false }
    }

    /// Those of some rows, given each one's unit and whether it is held out.
    pub fn dealt(dealing: &FoldAssignment, mut units: Vec<u64>, held_out: &[bool]) -> Self {
        let count = dealing.folds();
        let mut of_row = Vec::with_capacity(units.len());
        for run in units.chunk_by(u64::eq) {
            of_row.extend(std::iter::repeat_n(dealing.fold(run[0]).unwrap_or(0), run.len()));
        }

        // Held-out rows go in an extra fold, which no fit may see.
        for (fold, &is_held_out) in of_row.iter_mut().zip(held_out) {
            if is_held_out {
                *fold = count as u8;
            }
        }

        for unit in &mut units {
            *unit = pool(*unit, dealing.units());
        }
        Self { units, has_few_units: dealing.units() < MANY_UNITS, ..Self::new(count, of_row) }
    }

    /// What stands for a row's unit. In random folds each row is its own.
    pub fn unit(&self, row: usize) -> u64 {
        self.units.get(row).copied().unwrap_or(row as u64)
    }

    /// The same rows dealt one by one, as if nearby rows were not alike. The dealing goes on from
    /// some rows `before` these.
    pub fn shuffled(&self, seed: u64, before: usize) -> Self {
        let in_a_fold = |fold: &u8| usize::from(*fold) < self.count;
        let rows = self.of_row.iter().filter(|fold| in_a_fold(fold)).count();
        let mut dealt =
            Vec::from_iter((0..self.count as u8).cycle().skip(before % self.count).take(rows));
        dealt.shuffle(&mut Pcg64Mcg::seed_from_u64(seed ^ (before as u64) << 32));
        let anew = |fold: &u8| in_a_fold(fold).then(|| dealt.pop()).flatten().unwrap_or(*fold);
        Self::new(self.count, self.of_row.iter().map(anew).collect())
    }

    /// Those of some of the rows.
    pub fn pick(&self, rows: &[usize]) -> Self {
        let (of_row, barred) = rows.iter().map(|&row| (self.of_row[row], self.barred[row])).unzip();
        let units = rows.iter().map(|&row| self.unit(row)).collect();
        Self { of_row, barred, units, ..*self }
    }

    /// Adds the rows of others, of the same dealing.
    pub fn extend(&mut self, more: Self) {
        self.of_row.extend(more.of_row);
        self.barred.extend(more.barred);
        self.units.extend(more.units);
    }

    /// Bars each row from the fit of any fold that has a row within `km` of it.
    pub fn buffer(&mut self, points: &[Point], km: f64, context: &Context) -> Result<()> {
        let mut sites: AHashMap<([u64; 2], u8), Point> = AHashMap::new();
        sites.extend(
            points.iter().zip(&self.of_row).map(|(point, &fold)| ((point.key(), fold), *point)),
        );
        let mut grids: Vec<Grid<()>> = (0..=self.count).map(|_| Grid::new(km)).collect();
        sites.iter().for_each(|(&(_, fold), &point)| grids[usize::from(fold)].insert(point, ()));
        let near = |(&site, &point): (&([u64; 2], u8), &Point)| {
            let folds = grids.iter().enumerate().filter(|&(fold, grid)| {
                fold == usize::from(site.1) || grid.near(point).next().is_some()
            });
            context
                .advance(0)
                .map(|()| (site, folds.fold(0, |barred, (fold, _)| barred | 1_u64 << fold)))
        };
        let barred: AHashMap<_, _> =
            sites.par_iter().map(near).collect::<Result<Vec<_>>>()?.into_iter().collect();
        for ((own, point), &fold) in self.barred.iter_mut().zip(points).zip(&self.of_row) {
            *own |= barred[&(point.key(), fold)];
        }
        Ok(())
    }

    pub fn has_held_out(&self) -> bool {
        self.of_row.contains(&(self.count as u8))
    }
}
