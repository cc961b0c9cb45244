//! What a predictor says of some rows.

use landql_learn::models::{Estimate, TargetKind};

use crate::verbs::sampling::RowArrays;
use crate::verbs::study::Target;

/// What is worked out beside the predicted value, as each takes time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Detail {
    /// The interval, or the probability of the predicted class.
    pub uncertainty: bool,
    /// The probability of each class.
    pub every_class: bool,
    pub applicable: bool,
}

pub(crate) struct Predictions {
    /// For each row in turn, its prediction of each target.
    pub each: Vec<Prediction>,
    /// For each of those, the probabilities of `most_classes` classes.
    probabilities: Vec<f64>,
    /// The most that any target has, or 0 if their probabilities are not wanted.
    most_classes: usize,
}

/// One target at one row.
#[derive(Clone, Copy)]
pub(crate) struct Prediction {
    pub measured: f64,
    pub estimate: Estimate,
    pub applicable: Option<bool>,
    /// `None` for the fit on all.
    pub fold: Option<u8>,
}

impl Predictions {
    /// With only the rows' measurements so far.
    pub(super) fn unmade(rows: &RowArrays, targets: &[Target], detail: Detail) -> Self {
        let mut each = Vec::with_capacity(rows.data.rows * targets.len());
        for row in 0..rows.data.rows {
            for values in &rows.data.columns {
                each.push(Prediction::unmade(values[row]));
            }
        }

        let classes = targets.iter().map(|target| target.labels.len());
        let most_classes = if detail.every_class { classes.max().unwrap_or(0) } else { 0 };
        Self { probabilities: vec![f64::NAN; each.len() * most_classes], each, most_classes }
    }

    /// The probability of each class in one of the predictions.
    pub fn of_classes(&self, index: usize) -> &[f64] {
        &self.probabilities[index * self.most_classes..][..self.most_classes]
    }

    pub(super) fn of_classes_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.probabilities[index * self.most_classes..][..self.most_classes]
    }

    /// Those of the rows taken together, as one row.
    pub fn pooled(self, rows: &RowArrays, targets: &[Target]) -> Self {
        if rows.data.rows == 1 {
            return self;
        }

        let mut each = Vec::new();
        let mut probabilities = Vec::new();
        for (first, target) in targets.iter().enumerate() {
            // The rows may have been measured in classes that the model never saw.
            let kind = if target.kind.is_classes() {
                TargetKind::Classes(rows.labels[first].len() as u32)
            } else {
                target.kind
            };
            let indexes = (first..self.each.len()).step_by(targets.len());
            each.push(Prediction::pooled(indexes.clone().map(|index| &self.each[index]), kind));

            for class in 0..self.most_classes {
                let of_rows = indexes.clone().map(|index| self.of_classes(index)[class]);
                probabilities.push(TargetKind::Amount.mean(of_rows));
            }
        }
        Self { each, probabilities, most_classes: self.most_classes }
    }
}

impl Prediction {
    fn unmade(measured: f64) -> Self {
        Self { measured, estimate: Estimate::NONE, applicable: None, fold: None }
    }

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
