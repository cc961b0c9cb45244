//! The confusion matrix of a target's classes, and the scores of each class that follow from it.

use std::collections::BTreeMap;

use rkyv::{Archive, Deserialize, Serialize};

/// How many rows have each pair of a measured and a predicted class. It holds only the pairs that
/// occur, as there is one of these for every unit and a target may have hundreds of classes.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub struct Confusion(BTreeMap<(usize, usize), u64>);

/// One class's margins and diagonal entry in the confusion matrix.
#[derive(Clone, Copy, Default)]
pub struct ClassCounts {
    /// The rows that were measured as it.
    pub measured: u64,
    predicted: u64,
    correct: u64,
}

impl Confusion {
    pub(super) fn add(&mut self, measured: usize, predicted: usize, rows: u64) {
        *self.0.entry((measured, predicted)).or_default() += rows;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (measured, predicted, rows) in other.pairs() {
            self.add(measured, predicted, rows);
        }
    }

    /// The measured class, the predicted class and the rows of each pair that occurs, in order.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize, u64)> {
        self.0.iter().map(|(&(measured, predicted), &rows)| (measured, predicted, rows))
    }

    /// Each class that was measured or predicted at all.
    pub fn classes(&self) -> BTreeMap<usize, ClassCounts> {
        let mut classes: BTreeMap<usize, ClassCounts> = BTreeMap::new();
        for (measured, predicted, rows) in self.pairs() {
            classes.entry(predicted).or_default().predicted += rows;
            let class = classes.entry(measured).or_default();
            class.measured += rows;
            if measured == predicted {
                class.correct += rows;
            }
        }
        classes
    }
}

impl ClassCounts {
    /// The share of its predictions that are right; NaN if it was never predicted.
    pub fn precision(self) -> f64 {
        self.correct as f64 / self.predicted as f64
    }

    /// The share of its rows that were found; NaN if it has none.
    pub fn recall(self) -> f64 {
        self.correct as f64 / self.measured as f64
    }

    /// 2 TP / (2 TP + FP + FN).
    pub fn f1(self) -> f64 {
        2.0 * self.correct as f64 / (self.measured + self.predicted) as f64
    }
}
