//! Assigns whole units to folds, as scikit-learn's `GroupKFold` does groups, but in a random order.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use rkyv::{Archive, Deserialize, Serialize};

use super::counts::sum_by_key;

/// Each unit's key and fold, in the order of the keys.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub struct FoldAssignment(Vec<(u64, u8)>);

impl FoldAssignment {
    /// Takes units, given with their numbers of rows, in a seeded random order, and puts each in
    /// the fold with the fewest rows so far. Fails with the number of units if some fold would be
    /// empty.
    pub fn new(
        units: impl Iterator<Item = (u64, u64)>,
        fold_count: usize,
        seed: u64,
    ) -> Result<Self, usize> {
        let mut sizes = sum_by_key(units);
        sizes.shuffle(&mut Pcg64Mcg::seed_from_u64(seed));
        Self::in_order(sizes, fold_count)
    }

    /// The same in the order given, in which each unit comes once.
    pub(super) fn in_order(sizes: Vec<(u64, u64)>, fold_count: usize) -> Result<Self, usize> {
        if sizes.len() < fold_count {
            return Err(sizes.len());
        }

        let mut rows_in_fold = vec![0; fold_count];
        let mut assigned = Vec::with_capacity(sizes.len());
        for (unit, rows) in sizes {
            let smallest = (0..fold_count).min_by_key(|&fold| rows_in_fold[fold]).unwrap_or(0);
            rows_in_fold[smallest] += rows;
            assigned.push((unit, smallest as u8));
        }

        assigned.sort_unstable();
        Ok(Self(assigned))
    }

    /// How many units there are.
    pub fn units(&self) -> usize {
        self.0.len()
    }

    /// How many folds there are.
    pub fn folds(&self) -> usize {
        self.0.iter().map(|&(_, fold)| usize::from(fold) + 1).max().unwrap_or(0)
    }

    /// A unit's fold, if it has one.
    #[inline]
    pub fn fold(&self, unit: u64) -> Option<u8> {
        let index = self.0.binary_search_by_key(&unit, |&(key, _)| key).ok()?;
        Some(self.0[index].1)
    }
}
