//! How much each axis matters to a model of each target, judged in regions that it has not seen.

use landql_core::Result;
use rkyv::{Archive, Deserialize, Serialize};

use super::forest::{Binned, Forest};
use super::pace::Pace;
use super::scores::r2;
use super::target::spans;
use super::{Experiment, Method, Transformer, TransformerSettings, draw};
use crate::stats::mean_and_deviation;

/// The most rows that gradients and attention are averaged over.
const EXPLAINED_ROWS: usize = 1000;

#[derive(Archive, Serialize, Deserialize)]
pub struct Importance {
    pub axes: Vec<f64>,
    /// The model's R² in those regions.
    pub r2: f64,
    /// The rows that it was trained on or tested on.
    pub n: u64,
}

/// How to shuffle axes.
#[derive(Clone, Copy)]
pub struct Permutation {
    /// Folds are left out in turn until this many rows have been shuffled.
    pub rows: usize,
    pub repeats: usize,
}

impl Experiment<'_> {
    /// For each target, how far a forest's R² falls when each axis is shuffled.
    pub fn permute(&self, how: Permutation, names: &[&str]) -> Result<Vec<Importance>> {
        let Method::Forest(settings) = self.method else { unreachable!("only forests are asked") };
        settings.require_room(self.folds.of_row.len(), &self.kinds[..1], 1)?;
        let data = self.all_rows()?;
        let all = data.embeddings();
        let kinds = self.kinds;
        let (mut held, mut shuffled) = (Vec::new(), Vec::new());
        let mut found = vec![(vec![0.0; all.dimension], Vec::new()); kinds.len()];
        for fold in 0..self.folds.count {
            let training = self.training(&data, self.folds, fold, false);
            let own = Vec::from_iter(
                (0..data.rows).filter(|&row| usize::from(self.folds.of_row[row]) == fold),
            );
            let some = draw(own.clone(), how.rows - shuffled.len(), training.seed);
            let rows = training.enough_rows()?;
            let (own_axes, some_axes) = (all.pick(&own), all.pick(&some));
            let mut binned = None;
            for (target, (growth, parts)) in found.iter_mut().enumerate() {
                Pace::begin(self.context, &format!("Growing a forest for {}", names[target]), 1);
                let binned = binned.get_or_insert_with(|| Binned::new(all, &rows));
                let pace = Pace::new(self.context, settings.trees);
                let forest = Forest::grow(
                    binned,
                    kinds[target],
                    &data.pick(target, &rows),
                    settings,
                    training.seed,
                    &pace,
                )?;
                Pace::begin(self.context, &format!("Shuffling axes for {}", names[target]), 1);
                let values = data.pick(target, &some);
                let pace = Pace::new(self.context, some.len() * how.repeats);
                let more = forest.importance(
                    kinds[target],
                    all.like(&some_axes),
                    &values,
                    how.repeats,
                    training.seed,
                    &pace,
                )?;
                growth.iter_mut().zip(more).for_each(|(total, more)| *total += more);
                self.context.begin(&format!("Scoring the forest for {}", names[target]), 0);
                parts.extend(forest.predict(all.like(&own_axes)));
            }
            held.extend(own);
            shuffled.extend(some);
            if shuffled.len() >= how.rows {
                break;
            }
        }
        let importance = |(target, (growth, parts)): (usize, (Vec<f64>, Vec<f64>))| {
            let kind = kinds[target];
            let values = data.pick(target, &shuffled);
            let variance = |part| {
                mean_and_deviation(values.iter().map(|&value| kind.part(value, part))).1.powi(2)
            };
            let spread = values.len() as f64 * (0..kind.parts()).map(variance).sum::<f64>();
            Importance {
                axes: growth
                    .iter()
                    .map(|growth| if spread > 0.0 { growth / spread } else { f64::NAN })
                    .collect(),
                r2: r2(kind, parts.chunks(kind.parts()), &data.pick(target, &held)),
                n: data.rows as u64,
            }
        };
        Ok(found.into_iter().enumerate().map(importance).collect())
    }

    /// For each target, each axis's share of one transformer's gradients; and its attention.
    pub fn differentiate(
        &self,
        settings: TransformerSettings,
    ) -> Result<(Vec<Importance>, Vec<f64>)> {
        let data = self.all_rows()?;
        let all = data.embeddings();
        let training = self.training(&data, self.folds, self.folds.count, true);
        Pace::begin(self.context, "Training the transformer", 1);
        let (model, aside) = Transformer::fit(training, settings)?;
        if aside.is_empty() {
            return Err(super::experiment::nothing_left());
        }
        Pace::begin(self.context, "Taking the transformer's gradients", 1);
        let explained = all.pick(&draw(aside.clone(), EXPLAINED_ROWS, self.seed));
        let (shares, attention) = model.explain(self.kinds, all.like(&explained), self.context)?;
        let parts = model.predict(all.like(&all.pick(&aside)))?;
        let importance = |(target, (axes, span)): (usize, (Vec<f64>, std::ops::Range<usize>))| {
            let own = parts.chunks(parts.len() / aside.len()).map(|row| &row[span.clone()]);
            let n = data.columns[target].iter().filter(|value| !value.is_nan()).count() as u64;
            Importance { axes, r2: r2(self.kinds[target], own, &data.pick(target, &aside)), n }
        };
        Ok((
            shares.into_iter().zip(spans(self.kinds)).enumerate().map(importance).collect(),
            attention,
        ))
    }
}
