//! A variable's values in a form that is small enough to store, and that gives percentiles.

use rkyv::{Archive, Deserialize, Serialize};

/// A variable with more distinct values than this keeps about as many, evenly spread.
const MOST_STEPS: usize = 4096;

#[derive(Default, Archive, Serialize, Deserialize)]
pub struct Distribution {
    /// Some values in order, each with the shares of all that are below it, and not above it.
    steps: Vec<[f64; 3]>,
}

impl Distribution {
    /// Of the values that are present.
    pub fn new(mut values: Vec<f64>) -> Self {
        values.retain(|value| !value.is_nan());
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len();
        let mut steps = Vec::new();
        let mut below = 0;
        let mut kept = 0;
        let runs = || values.chunk_by(f64::eq);
        let apart = if runs().count() > MOST_STEPS { count / MOST_STEPS } else { 0 };
        for run in runs() {
            let through = below + run.len();
            if below == 0 || through == count || through - kept > apart {
                steps.push([run[0], below as f64 / count as f64, through as f64 / count as f64]);
                kept = through;
            }
            below = through;
        }
        Self { steps }
    }

    /// The percentage of the values that are below one, counting half of those equal to it.
    pub fn percentile(&self, of: f64) -> f64 {
        let next = self.steps.partition_point(|step| step[0] < of);
        let before = next.checked_sub(1).map(|last| self.steps[last]);
        let share = match (before, self.steps.get(next)) {
            _ if of.is_nan() || self.steps.is_empty() => f64::NAN,
            (_, Some(&[value, below, through])) if value == of => (below + through) / 2.0,
            (Some([from, _, start]), Some(&[to, end, _])) => {
                start + (end - start) * (of - from) / (to - from)
            }
            (None, _) => 0.0,
            (_, None) => 1.0,
        };
        100.0 * share
    }
}
