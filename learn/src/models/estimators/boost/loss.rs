//! What the trees so far predict for some rows, and the derivatives of the loss there.
//!
//! An amount or an angle has squared error, on standardised outputs. Classes have the log loss of a
//! softmax. It is their probabilities that are held: a tree multiplies one class's by the
//! exponential of a leaf's value, so no row needs an exponential of its own.

use super::sample::Derivatives;
use super::tree::Tree;
use crate::models::data::TargetKind;
use crate::models::estimators::bins::BinnedColumns;

/// No probability falls below this, which keeps out subnormal numbers, as those are slow.
const MIN_PROBABILITY: f32 = 1e-20;

/// What some rows should be predicted as.
pub(super) struct Labels {
    /// For each output of an amount or an angle, its standardised value in each row. Classes have
    /// one column, of their indexes.
    pub columns: Vec<Vec<f32>>,
    /// That of each row. Only classes have them.
    pub weights: Vec<f32>,
}

/// Some rows, and what is predicted for them so far.
pub(super) struct Predictions {
    kind: TargetKind,
    rows: BinnedColumns,
    /// For each output, its value or its probability in each row.
    columns: Vec<Vec<f32>>,
}

impl Predictions {
    /// Before any tree, when every row has the same outputs.
    pub fn new(kind: TargetKind, rows: BinnedColumns, start: &[f32]) -> Self {
        let columns = start.iter().map(|&output| vec![output; rows.count()]).collect();
        Self { kind, rows, columns }
    }

    pub fn add(&mut self, tree: &Tree) {
        let column = &mut self.columns[tree.output as usize];
        if self.kind.is_classes() {
            let factors: Vec<f32> = tree.values.iter().map(|value| value.exp()).collect();
            tree.apply(&self.rows, &factors, column, |probability, factor| probability * factor);
        } else {
            tree.apply(&self.rows, &tree.values, column, |output, value| output + value);
        }
    }

    /// Once each class has had its tree, makes the probabilities add up to 1 again.
    pub fn end_round(&mut self) {
        if !self.kind.is_classes() {
            return;
        }

        let mut scales = vec![0.0_f32; self.rows.count()];
        for column in &self.columns {
            for (total, probability) in scales.iter_mut().zip(column) {
                *total += probability;
            }
        }
        for scale in &mut scales {
            *scale = scale.recip();
        }
        for column in &mut self.columns {
            for (probability, scale) in column.iter_mut().zip(&scales) {
                *probability = (*probability * scale).max(MIN_PROBABILITY);
            }
        }
    }

    /// For each row in turn, its outputs.
    pub fn by_row(&self) -> Vec<f64> {
        by_row(&self.columns)
    }

    /// Writes the derivatives of each row's loss by one output.
    pub fn differentiate(&self, labels: &Labels, output: usize, derivatives: &mut Derivatives) {
        let Derivatives { gradients, hessians } = derivatives;
        let predicted = &self.columns[output];
        gradients.clear();
        hessians.clear();

        if self.kind.is_classes() {
            let class = output as f32;
            let weighted = || predicted.iter().zip(&labels.weights);
            let labelled = weighted().zip(&labels.columns[0]);
            gradients.extend(
                labelled.map(|((p, weight), &label)| weight * (p - f32::from(label == class))),
            );
            hessians.extend(weighted().map(|(p, weight)| weight * p * (1.0 - p).abs()));
        } else {
            let labelled = predicted.iter().zip(&labels.columns[output]);
            gradients.extend(labelled.map(|(predicted, label)| predicted - label));
            hessians.resize(predicted.len(), 1.0);
        }
    }
}

/// For each row in turn, its entry in each column.
pub(super) fn by_row(columns: &[Vec<f32>]) -> Vec<f64> {
    let rows = columns[0].len();
    let mut entries = Vec::with_capacity(rows * columns.len());
    for row in 0..rows {
        entries.extend(columns.iter().map(|column| f64::from(column[row])));
    }
    entries
}
