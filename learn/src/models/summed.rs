//! All that ridge needs of its rows: their sums, and a few of them to size intervals by. Those of
//! the shards of a table add up to the table's.

use landql_core::Context;
use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::cells::Cells;
use super::experiment::CALIBRATION_ROWS;
use super::{Applicability, Data, Experiment, Fit, Folds, Kind, Training};

#[derive(Archive, Serialize, Deserialize)]
pub struct RidgeSums {
    cells: Cells,
    random: Option<Cells>,
    /// Evenly spaced rows: their axes end to end, their columns, and their folds.
    axes: Vec<f32>,
    columns: Vec<Vec<f64>>,
    folds: Folds,
}

/// Where an experiment's rows lie among all that are fitted together.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub struct Share {
    pub before: u64,
    pub of: u64,
}

impl RidgeSums {
    pub fn new(
        experiment: &Experiment,
        random: bool,
        penalty: Option<f64>,
        share: Share,
    ) -> Result<Self> {
        let Experiment { rows, folds, seed, .. } = *experiment;
        let before = share.before as usize;
        let random = random.then(|| folds.shuffled(seed, before));
        let (cells, random) = Cells::sum(experiment, random.as_ref(), penalty)?;
        let stride = (share.of as usize).div_ceil(CALIBRATION_ROWS);
        let first = before.next_multiple_of(stride) - before;
        let picks = Vec::from_iter((first..folds.of_row.len()).step_by(stride));
        let Data { axes, columns, .. } = rows.gather(&picks, None)?;
        Ok(Self { cells, random, axes: axes.into(), columns, folds: folds.pick(&picks) })
    }

    pub fn merge(&mut self, other: Self) {
        self.cells.merge(&other.cells);
        self.random.iter_mut().zip(&other.random).for_each(|(all, more)| all.merge(more));
        self.axes.extend(other.axes);
        self.columns.iter_mut().zip(other.columns).for_each(|(all, more)| all.extend(more));
        self.folds.extend(other.folds);
    }

    fn data(&self) -> Data {
        let rows = self.folds.of_row.len();
        let (axes, columns) = (self.axes.clone().into(), self.columns.clone());
        Data { rows, axes, dimension: self.axes.len() / rows, columns }
    }

    /// The first fits, and each target's score on any random folds.
    pub fn fits(
        &self,
        kinds: &[Kind],
        wanted: usize,
        seed: u64,
        context: &Context,
    ) -> Result<(Vec<Fit>, Vec<f64>)> {
        let data = self.data();
        let fit =
            |fold| self.cells.fit(Training::new(&data, kinds, &self.folds, fold, seed, context));
        let (fits, random) = rayon::join(
            || (0..wanted).into_par_iter().map(fit).collect::<Result<_>>(),
            || self.random.as_ref().map_or(Ok(Vec::new()), |cells| cells.r2(context)),
        );
        Ok((fits?, random?))
    }

    /// The area of applicability, from the rows that are kept.
    pub fn area(&self, seed: u64) -> Applicability {
        let (data, picks) = (self.data(), Applicability::picks(&self.folds, seed));
        let all = data.embeddings();
        Applicability::new(all.like(&all.pick(&picks)), self.folds.pick(&picks).of_row)
    }
}
