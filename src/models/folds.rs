//! Deals rows into folds, a whole unit (a block, a group or a row) at a time.

use ahash::AHashMap;
use landql_storage::Watch;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use crate::Result;
use crate::geo::{Grid, Point};
use crate::stats::pool;

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Folds {
    pub count: usize,
    /// Each row's fold. Held-out rows have `count`.
    pub of_row: Vec<u8>,
    /// For each row, a bit for every fold whose fit must not see it. A held-out row has them all.
    pub barred: Vec<u64>,
}

/// Which fold each unit is in, in the order of the units.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct Dealing(Vec<(u64, u8)>);

impl Dealing {
    /// Each unit once, in order, with the sum of its numbers of rows.
    pub fn sizes(units: impl Iterator<Item = (u64, u64)>) -> Vec<(u64, u64)> {
        let mut sizes: Vec<(u64, u64)> = Vec::new();
        for (unit, rows) in units {
            match sizes.last_mut() {
                Some(last) if last.0 == unit => last.1 += rows,
                _ => sizes.push((unit, rows)),
            }
        }
        sizes.sort_unstable();
        sizes.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        sizes
    }

    /// Deals units, given with their numbers of rows, in a seeded random order, each to the fold
    /// with the fewest rows so far. Fails with the number of units if some fold would be empty.
    pub fn new(
        units: impl Iterator<Item = (u64, u64)>,
        count: usize,
        seed: u64,
    ) -> std::result::Result<Self, usize> {
        let mut sizes = Self::sizes(units);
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

    /// Turns units into what stands for them when units are resampled.
    pub fn pool(&self, units: &mut [u64]) {
        units.iter_mut().for_each(|unit| *unit = pool(*unit, self.0.len()));
    }

    pub fn fold(&self, unit: u64) -> Option<u8> {
        self.0.binary_search_by_key(&unit, |pair| pair.0).ok().map(|at| self.0[at].1)
    }
}

impl Folds {
    pub const MOST: usize = 50;

    pub fn new(count: usize, of_row: Vec<u8>) -> Self {
        let barred = of_row
            .iter()
            .map(|&fold| if usize::from(fold) == count { u64::MAX } else { 1 << fold });
        Self { count, barred: barred.collect(), of_row }
    }

    /// Those of some rows, given each one's unit and whether it is held out.
    pub fn dealt(count: usize, dealing: &Dealing, units: &[u64], held_out: &[bool]) -> Self {
        let mut of_row = Vec::with_capacity(units.len());
        for run in units.chunk_by(u64::eq) {
            of_row.extend(std::iter::repeat_n(dealing.fold(run[0]).unwrap_or(0), run.len()));
        }
        of_row.iter_mut().zip(held_out).filter(|row| *row.1).for_each(|row| *row.0 = count as u8);
        Self::new(count, of_row)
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
        Self { count: self.count, of_row, barred }
    }

    /// Bars each row from the fit of any fold that has a row within `km` of it.
    pub fn buffer(&mut self, points: &[Point], km: f64, watch: &dyn Watch) -> Result<()> {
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
            watch
                .advance(0)
                .map(|()| (site, folds.fold(0, |barred, (fold, _)| barred | 1_u64 << fold)))
        };
        let barred: AHashMap<_, _> = sites
            .par_iter()
            .map(near)
            .collect::<landql_storage::Result<Vec<_>>>()?
            .into_iter()
            .collect();
        for ((own, point), &fold) in self.barred.iter_mut().zip(points).zip(&self.of_row) {
            *own |= barred[&(point.key(), fold)];
        }
        Ok(())
    }

    pub fn has_held_out(&self) -> bool {
        self.of_row.contains(&(self.count as u8))
    }
}
