//! What a predictor says of some rows, in columns.

use landql_learn::models::{Estimate, Estimates, TargetKind, Uncertainty};

use crate::verbs::sampling::RowArrays;
use crate::verbs::study::Target;

/// What is worked out beside the predicted value, as each takes time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Detail {
    pub uncertainty: Uncertainty,
    pub applicable: bool,
}

/// Those of one target, with an entry for each row. A list that was not asked for is empty.
pub(crate) struct Predictions {
    pub measured: Vec<f64>,
    pub values: Vec<f64>,
    /// Half the width of each interval.
    pub radii: Vec<f64>,
    /// That of the predicted class.
    pub probabilities: Vec<f64>,
    /// For each class, its probability in each row.
    pub of_classes: Vec<Vec<f64>>,
    pub applicable: Vec<Option<bool>>,
    /// `None` for the fit on all.
    pub folds: Vec<Option<u8>>,
}

/// One target at one row.
#[derive(Clone, Copy)]
pub(crate) struct Prediction {
    pub measured: f64,
    pub estimate: Estimate,
    pub applicable: Option<bool>,
    pub fold: Option<u8>,
}

impl Predictions {
    /// With only the rows' measurements so far.
    pub(super) fn unmade(measured: &[f64], target: &Target, detail: Detail) -> Self {
        let rows = measured.len();
        let column = |needs| vec![f64::NAN; if detail.uncertainty >= needs { rows } else { 0 }];
        let has_classes = detail.uncertainty == Uncertainty::OfEveryClass;
        let classes = if has_classes { target.labels.len() } else { 0 };
        Self {
            measured: measured.to_vec(),
            values: column(Uncertainty::None),
            radii: column(Uncertainty::OfValue),
            probabilities: column(Uncertainty::OfValue),
            of_classes: vec![column(Uncertainty::OfEveryClass); classes],
            applicable: vec![None; if detail.applicable { rows } else { 0 }],
            folds: vec![None; rows],
        }
    }

    /// Takes what the fit without a `fold` says of some `rows`, where it is the one to predict them.
    /// `applicable` is of the same rows.
    pub(super) fn record(
        &mut self,
        fold: Option<u8>,
        rows: &[usize],
        estimates: &Estimates,
        applicable: &[bool],
    ) {
        // Most often one fit predicts every row.
        let is_whole = rows.len() == self.values.len()
            && self.folds.iter().fold(true, |all, &own| all & (own == fold));
        if is_whole && applicable.is_empty() && self.of_classes.is_empty() {
            self.values.copy_from_slice(&estimates.values);
            self.radii.fill(estimates.radius);
            if !estimates.probabilities.is_empty() {
                self.probabilities.copy_from_slice(&estimates.probabilities);
            }
            return;
        }

        // A row that has only some of a set's targets is run through two fits.
        let folds = &self.folds[..];
        let own = || rows.iter().copied().enumerate().filter(|&(_, row)| folds[row] == fold);

        own().for_each(|(nth, row)| self.values[row] = estimates.values[nth]);
        if !self.radii.is_empty() {
            own().for_each(|(_, row)| self.radii[row] = estimates.radius);
        }
        if !estimates.probabilities.is_empty() {
            own().for_each(|(nth, row)| self.probabilities[row] = estimates.probabilities[nth]);
        }
        if !applicable.is_empty() {
            own().for_each(|(nth, row)| self.applicable[row] = Some(applicable[nth]));
        }

        let classes = self.of_classes.len();
        for (class, column) in self.of_classes.iter_mut().enumerate() {
            own().for_each(|(nth, row)| column[row] = estimates.of_classes[nth * classes + class]);
        }
    }

    /// That of one row.
    pub fn row(&self, row: usize) -> Prediction {
        let number = |column: &[f64]| column.get(row).copied().unwrap_or(f64::NAN);
        Prediction {
            measured: self.measured[row],
            estimate: Estimate {
                value: self.values[row],
                radius: number(&self.radii),
                probability: number(&self.probabilities),
            },
            applicable: self.applicable.get(row).copied().flatten(),
            fold: self.folds[row],
        }
    }

    /// Replaces each target's by those of the rows taken together, as one row.
    pub fn pool(by_target: &mut [Self], rows: &RowArrays, targets: &[Target]) {
        if rows.data.rows == 1 {
            return;
        }
        for ((predictions, target), labels) in by_target.iter_mut().zip(targets).zip(&rows.labels) {
            // The rows may have been measured in classes that the model never saw.
            let kind = match target.kind {
                TargetKind::Classes(_) => TargetKind::Classes(labels.len() as u32),
                kind => kind,
            };
            *predictions = predictions.pooled(kind);
        }
    }

    fn pooled(&self, kind: TargetKind) -> Self {
        let rows: Vec<Prediction> = (0..self.values.len()).map(|row| self.row(row)).collect();
        let pooled = Prediction::pooled(rows.iter(), kind);
        let mean = |column: &Vec<f64>| vec![TargetKind::Amount.mean(column.iter().copied())];
        Self {
            measured: vec![pooled.measured],
            values: vec![pooled.estimate.value],
            radii: vec![pooled.estimate.radius],
            probabilities: vec![pooled.estimate.probability],
            of_classes: self.of_classes.iter().map(mean).collect(),
            applicable: vec![pooled.applicable],
            folds: vec![pooled.fold],
        }
    }
}

impl Prediction {
    /// The mean of some rows' predictions. For classes it is the commonest, whose probability is
    /// at least the mean of what the rows gave it where they chose it.
    fn pooled<'a>(rows: impl Iterator<Item = &'a Self> + Clone, kind: TargetKind) -> Self {
        let mean =
            |kind: TargetKind, part: &dyn Fn(&Self) -> f64| kind.mean(rows.clone().map(part));
        let value = mean(kind, &|row| row.estimate.value);
        let radius = mean(TargetKind::Amount, &|row| row.estimate.radius);
        let probability = mean(TargetKind::Amount, &|row| {
            row.estimate.probability * f64::from(row.estimate.value == value)
        });
        let applicable_share =
            mean(TargetKind::Amount, &|row| row.applicable.map_or(f64::NAN, f64::from));
        let first_fold = rows.clone().next().and_then(|row| row.fold);

        Self {
            measured: mean(kind, &|row| row.measured),
            estimate: Estimate { value, radius, probability },
            applicable: (!applicable_share.is_nan()).then_some(applicable_share >= 0.5),
            fold: first_fold.filter(|_| rows.clone().all(|row| row.fold == first_fold)),
        }
    }
}
