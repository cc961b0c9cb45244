//! The weights of `OPTIONS (balanced = true)`, by which every class counts for as much as any other.

use crate::models::data::TargetKind;

/// The weight of a row of each class. It is empty where all rows weigh 1.
#[derive(Default)]
pub(crate) struct ClassWeights(Vec<f64>);

impl ClassWeights {
    /// As scikit-learn's `class_weight='balanced'`: each class that is among the values gets an
    /// equal share of their number.
    pub fn balanced(kind: TargetKind, values: &[f64]) -> Self {
        if !kind.is_classes() {
            return Self::default();
        }

        let shares = Self::default().shares(kind, values);
        let classes = shares.iter().filter(|&&share| share > 0.0).count() as f64;
        let weight = |share: f64| if share > 0.0 { (classes * share).recip() } else { 0.0 };
        Self(shares.into_iter().map(weight).collect())
    }

    /// The weight of a row that has this value.
    #[inline]
    pub fn of(&self, value: f64) -> f64 {
        self.0.get(value as usize).copied().unwrap_or(1.0)
    }

    /// Each class's share of the weight of the values that are present.
    pub fn shares(&self, kind: TargetKind, values: &[f64]) -> Vec<f64> {
        let mut totals = vec![0.0; kind.outputs()];
        for &class in values.iter().filter(|value| !value.is_nan()) {
            totals[class as usize] += self.of(class);
        }

        let total: f64 = totals.iter().sum();
        totals.into_iter().map(|weight| weight / total).collect()
    }
}
