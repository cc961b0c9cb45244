//! Sorts a study's targets into sets that share their rows, and deals those rows into folds.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use landql_core::{Context, Result};
use landql_learn::models::{Experiment, Folds, Kind, Method};
use landql_learn::stats::by_gaps;

use super::layout::Layout;
use super::sample::{Reader, Wanted, Whereabouts};
use super::sampler::Round;
use super::study::{Failed, Study, note_unplaced};
use super::survey::Survey;
use super::target::Target;

/// Targets that share their rows, with those rows dealt into folds.
pub(super) struct Set {
    /// Indexes among the study's targets.
    pub indexes: Vec<usize>,
    pub targets: Vec<Target>,
    pub layout: Layout,
    pub folds: Folds,
    pub years: Vec<i32>,
    pub is_sample: bool,
    kinds: Vec<Kind>,
    rows: Reader,
}

impl Study {
    /// Calls `work` for each set of targets that share their rows.
    pub fn each(
        &self,
        context: &Arc<Context>,
        mut work: impl FnMut(Set) -> Result<()>,
    ) -> Result<Failed> {
        let mut failed = Vec::new();
        self.sampler.each(&self.targets, &self.controls, context, |round| {
            failed.extend(self.each_in(&round, context, &mut work)?);
            Ok(())
        })?;
        Ok(failed)
    }

    /// The same for one round of the sampler.
    pub fn each_in(
        &self,
        round: &Round,
        context: &Context,
        mut work: impl FnMut(Set) -> Result<()>,
    ) -> Result<Failed> {
        let (mut failed, mut usable) = (Vec::new(), Vec::new());
        for (index, present) in &round.targets {
            let survey = Survey { study: self, index: *index, pieces: &round.pieces, present };
            match self.target(*index, present.count_set_bits(), &survey)? {
                Ok(target) => usable.push((*index, target, present)),
                Err(why) => failed.push((*index, why)),
            }
        }
        let mut sets = Vec::from_iter(
            by_gaps(usable.iter().map(|one| one.2)).into_iter().map(|set| (set.0.clone(), set.1)),
        );
        // The transformer learns its targets together, from whichever each row has.
        if let Method::Transformer(_) = self.method {
            sets =
                Vec::from_iter(sets.into_iter().reduce(|a, b| (&a.0 | &b.0, [a.1, b.1].concat())));
        }
        let everywhere = Wanted { embedding: None, ..self.sampler.wanted.clone() }
            .gather(&round.pieces, context)?
            .at;
        let placed = everywhere.placed(round.pieces.rows());
        for (present, members) in sets {
            let (indexes, targets): (Vec<usize>, Vec<Target>) =
                members.iter().map(|&one| (usable[one].0, usable[one].1.clone())).unzip();
            let used = self.rows_to_use(present, &placed, &targets[0].name, context);
            let narrowed = (used.count_set_bits() < used.len()).then(|| everywhere.only(&used));
            let at: &Whereabouts = narrowed.as_ref().unwrap_or(&everywhere);
            let bare =
                Wanted { embedding: self.sampler.wanted.embedding.clone(), ..Wanted::default() };
            let exprs = indexes.iter().map(|&index| &self.targets[index].expr);
            let rows = Reader {
                pieces: round.pieces.only(&used)?,
                wanted: bare.with_columns(exprs.zip(&targets), &self.controls),
            };
            match self.design.layout(&rows, at, context)? {
                Ok((layout, folds)) => {
                    let kinds = targets.iter().map(|target| target.kind).collect();
                    let years = at.distinct_years();
                    drop(narrowed);
                    let is_sample = round.is_sample;
                    work(Set { indexes, targets, layout, folds, years, is_sample, kinds, rows })?
                }
                Err(why) => failed.extend(
                    indexes.iter().map(|&index| (index, self.cannot(index, why.message()))),
                ),
            }
        }
        Ok(failed)
    }

    /// The measured rows, less any without coordinates if the folds or the buffer need those.
    fn rows_to_use(
        &self,
        measured: BooleanBuffer,
        placed: &BooleanBuffer,
        name: &str,
        context: &Context,
    ) -> BooleanBuffer {
        let both = &measured & placed;
        if self.design.buffer_km == 0.0 && (self.design.grouped || both.count_set_bits() == 0) {
            return measured;
        }
        note_unplaced(measured.count_set_bits() - both.count_set_bits(), name, context);
        both
    }
}

impl Set {
    /// Calls `work` with each target alone, on the same folds.
    pub fn one_by_one(mut self, mut work: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        let indexes = std::mem::take(&mut self.indexes);
        let targets = std::mem::take(&mut self.targets);
        let columns = std::mem::take(&mut self.rows.wanted.columns);
        let (own, controls) = columns.split_at(targets.len());
        for ((index, target), column) in indexes.into_iter().zip(targets).zip(own) {
            (self.indexes, self.kinds, self.targets) =
                (vec![index], vec![target.kind], vec![target]);
            self.rows.wanted.columns = [std::slice::from_ref(column), controls].concat();
            work(&self)?;
        }
        Ok(())
    }

    pub fn experiment<'a>(&'a self, study: &Study, context: &'a Context) -> Experiment<'a> {
        let (method, seed) = (study.method, study.sampler.seed);
        Experiment {
            rows: &self.rows,
            kinds: &self.kinds,
            folds: &self.folds,
            method,
            seed,
            context,
        }
    }
}
