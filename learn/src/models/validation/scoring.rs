//! Predicts each row by the fit that left it out, and sums the errors, a piece of the rows at a
//! time.

use std::borrow::Cow;
use std::ops::Range;

use landql_core::Result;

use super::experiment::CrossValidation;
use super::score_sums::TargetSums;
use super::scores::{Score, ScoreSums};
use crate::models::calibration::Fit;
use crate::models::data::{Dataset, TargetKind, output_ranges, total_outputs};
use crate::parallel::map_reduce;
use crate::stats::{Moments, sum};

/// The most rows that are predicted at a time.
const BATCH_ROWS: usize = 512;

impl CrossValidation<'_> {
    /// Each target's scores over the folds, and over any held-out rows, with each row predicted by
    /// its own fold's fit. `in_full` adds the correlations and the intervals.
    pub fn scores(&self, fits: &[Fit], in_full: bool) -> Result<[Vec<Score>; 2]> {
        Ok(self.score_sums(fits, in_full)?.scores(self.seed))
    }

    /// The sums that those are made from.
    pub fn score_sums(&self, fits: &[Fit], in_full: bool) -> Result<ScoreSums> {
        let first = self.rows.gather(&[0], None)?;
        let origin = |values: &Vec<f64>| if values[0].is_nan() { 0.0 } else { values[0] };
        let origins = first.columns.iter().map(origin).collect();
        let scorer = Scorer { experiment: self, fits, in_full, origins };

        let mut totals = ScoreSums::new(self.kinds);
        let merge = |sums| {
            totals.merge(sums);
            Ok(())
        };
        let pieces = self.piece_count();
        self.context.begin("Scoring", pieces as u64);
        map_reduce(pieces, usize::MAX, self.context, |piece| scorer.score_piece(piece), merge)?;
        Ok(totals)
    }
}

struct Scorer<'a> {
    experiment: &'a CrossValidation<'a>,
    fits: &'a [Fit],
    in_full: bool,
    /// A typical value of each target and control, as the origin of Gram matrices.
    origins: Vec<f64>,
}

/// Some rows of a piece that one fit predicts, and that are all held out or all not.
struct Batch<'a> {
    data: &'a Dataset,
    fit: usize,
    is_held_out: bool,
    rows: &'a [usize],
    /// Each unit, and its range of `rows`. Empty unless the scores are wanted in full.
    units: Vec<(u64, Range<usize>)>,
}

impl Scorer<'_> {
    fn score_piece(&self, piece: usize) -> Result<ScoreSums> {
        let CrossValidation { rows: reader, kinds, folds, context, .. } = *self.experiment;
        let data = reader.read(piece)?;
        let start = reader.starts()[piece];
        let fit_of = |row: usize| usize::from(folds.tested_by(start + row));
        let batch_of = |row: usize| (fit_of(row), folds.is_held_out(start + row));
        let unit_of = |row: usize| self.in_full.then(|| folds.unit(start + row));

        // Sorting brings together the rows that one fit predicts, and among them those of one unit.
        let mut rows: Vec<usize> =
            (0..data.rows).filter(|&row| fit_of(row) < self.fits.len()).collect();
        rows.sort_by_key(|&row| (batch_of(row), unit_of(row)));

        let mut sums = ScoreSums::new(kinds);
        for fit_rows in rows.chunk_by(|&a, &b| batch_of(a) == batch_of(b)) {
            let (fit, is_held_out) = batch_of(fit_rows[0]);
            for rows in fit_rows.chunks(BATCH_ROWS) {
                context.advance(0)?;
                let units: Vec<u64> = rows.iter().filter_map(|&row| unit_of(row)).collect();
                let batch = Batch { data: &data, fit, is_held_out, rows, units: runs(&units) };
                self.score_batch(&batch, &mut sums)?;
            }
        }
        Ok(sums)
    }

    fn score_batch(&self, batch: &Batch, sums: &mut ScoreSums) -> Result<()> {
        let CrossValidation { kinds, folds, .. } = *self.experiment;
        let Batch { data, fit, is_held_out, rows, .. } = *batch;
        let fit = &self.fits[fit];
        let by_target = if is_held_out { &mut sums.held_out } else { &mut sums.in_folds };

        let predictions = fit.model.predict_rows(kinds, data.embeddings(), rows)?;
        let controls: Vec<Vec<f64>> =
            (kinds.len()..data.columns.len()).map(|column| data.pick(column, rows)).collect();

        for (target, range) in output_ranges(kinds).into_iter().enumerate() {
            let kind = kinds[target];
            let radius = fit.radius(target);
            let measured = data.pick(target, rows);
            let outputs: Vec<&[f64]> =
                predictions.chunks(total_outputs(kinds)).map(|row| &row[range.clone()]).collect();
            let predicted = by_target[target].add(kind, &outputs, &measured, radius);

            if folds.has_few_units && !is_held_out {
                for (unit, run) in &batch.units {
                    let unit_sums = sums.by_unit.entry((target, *unit));
                    let unit_sums = unit_sums.or_insert_with(|| TargetSums::new(kind));
                    unit_sums.add(kind, &outputs[run.clone()], &measured[run.clone()], radius);
                }
            }

            // Only amounts have a correlation.
            if kind == TargetKind::Amount {
                let columns: Vec<&Vec<f64>> =
                    [&predicted, &measured].into_iter().chain(&controls).collect();
                let origin = [&[self.origins[target]; 2], &self.origins[kinds.len()..]].concat();
                add_moments(&mut by_target[target], &batch.units, &columns, &origin);
            }
        }
        Ok(())
    }
}

/// Each run of equal units, and where it lies.
fn runs(units: &[u64]) -> Vec<(u64, Range<usize>)> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in units.chunk_by(u64::eq) {
        runs.push((run[0], start..start + run.len()));
        start += run.len();
    }
    runs
}

/// Adds each unit's rows to its Gram matrix. The columns are the predictions, the measurements and
/// the controls, and a row that lacks any but the first is dropped.
fn add_moments(
    sums: &mut TargetSums,
    units: &[(u64, Range<usize>)],
    columns: &[&Vec<f64>],
    origin: &[f64],
) {
    let has_missing = columns[1..].iter().any(|column| sum(column, |value| value).is_nan());
    let is_complete = |&row: &usize| columns[1..].iter().all(|column| !column[row].is_nan());

    for (unit, run) in units {
        let unit_columns: Vec<Cow<[f64]>> = if has_missing {
            let rows: Vec<usize> = run.clone().filter(is_complete).collect();
            columns.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect()
        } else {
            columns.iter().map(|column| Cow::from(&column[run.clone()])).collect()
        };
        if unit_columns[0].is_empty() {
            continue;
        }

        let moments = sums.moments_by_unit.entry(*unit);
        let moments = moments.or_insert_with(|| Moments::new(origin.to_vec()));
        moments.add_columns(unit_columns[0].len(), |column, rows, out| {
            out.copy_from_slice(&unit_columns[column][rows]);
        });
    }
}
