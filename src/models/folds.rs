//! Deals rows into folds, a whole unit (a block, a group or a row) at a time.

use ahash::AHashMap;
use landql_storage::Watch;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::Result;
use crate::geo::{Grid, Point};

pub(crate) struct Folds {
    pub count: usize,
    /// Each row's fold. Held-out rows have `count`.
    pub of_row: Vec<u8>,
    /// For each row, a bit for every fold whose fit must not see it.
    pub barred: Vec<u64>,
    of_unit: AHashMap<u64, u8>,
}

impl Folds {
    pub const MOST: usize = 50;

    /// Deals units in a seeded random order, each to the fold with the fewest rows so far. A row
    /// without a unit is held out. Fails with the number of units if some fold would be empty.
    pub fn deal(
        units: &[Option<u64>],
        count: usize,
        seed: u64,
    ) -> std::result::Result<Self, usize> {
        let mut sorted: Vec<u64> = units.iter().flatten().copied().collect();
        sorted.sort_unstable();
        let mut sizes: Vec<(u64, usize)> =
            sorted.chunk_by(u64::eq).map(|rows| (rows[0], rows.len())).collect();
        if sizes.len() < count {
            return Err(sizes.len());
        }
        sizes.shuffle(&mut Pcg64Mcg::seed_from_u64(seed));
        let mut filled = vec![0; count];
        let mut deal = |(unit, size): (u64, usize)| {
            let fold = (0..count).min_by_key(|&fold| filled[fold]).unwrap_or(0);
            filled[fold] += size;
            (unit, fold as u8)
        };
        let of_unit: AHashMap<u64, u8> = sizes.into_iter().map(&mut deal).collect();
        let of_row: Vec<u8> =
            units.iter().map(|unit| unit.map_or(count as u8, |unit| of_unit[&unit])).collect();
        Ok(Self { count, barred: of_row.iter().map(|fold| 1 << fold).collect(), of_row, of_unit })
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
        self.barred = points
            .iter()
            .zip(&self.of_row)
            .map(|(point, &fold)| barred[&(point.key(), fold)])
            .collect();
        Ok(())
    }

    pub fn of_unit(&self, unit: u64) -> Option<usize> {
        self.of_unit.get(&unit).map(|&fold| fold.into())
    }

    pub fn has_held_out(&self) -> bool {
        self.of_row.contains(&(self.count as u8))
    }
}
