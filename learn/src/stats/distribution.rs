//! An empirical distribution function, thinned until it is small enough to store.

use rkyv::{Archive, Deserialize, Serialize};

/// A variable with more distinct values than this keeps about as many, evenly spread.
const MAX_STEPS: usize = 4096;

/// The distribution of a variable, which gives the percentile of any value.
#[derive(Default, Archive, Serialize, Deserialize)]
pub struct Distribution {
    /// In ascending order: a value x, the share of values < x, and the share of values ≤ x.
    steps: Vec<[f64; 3]>,
}

impl Distribution {
    /// That of the values that are present.
    pub fn new(mut values: Vec<f64>) -> Self {
        values.retain(|value| !value.is_nan());
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len();
        let share = |rows: usize| rows as f64 / count as f64;

        let runs = || values.chunk_by(f64::eq);
        let rows_between_steps = if runs().count() > MAX_STEPS { count / MAX_STEPS } else { 0 };

        let mut steps = Vec::new();
        let mut below = 0;
        let mut through_last_step = 0;
        for run in runs() {
            let through = below + run.len();
            // The least value and the greatest are always kept.
            if below == 0 || through == count || through - through_last_step > rows_between_steps {
                steps.push([run[0], share(below), share(through)]);
                through_last_step = through;
            }
            below = through;
        }
        Self { steps }
    }

    /// The percentage of the values that are below this one, counting half of those equal to it.
    pub fn percentile(&self, value: f64) -> f64 {
        if value.is_nan() || self.steps.is_empty() {
            return f64::NAN;
        }

        let next = self.steps.partition_point(|step| step[0] < value);
        let previous = next.checked_sub(1).map(|index| self.steps[index]);
        let share = match (previous, self.steps.get(next)) {
            (_, Some(&[step, below, through])) if step == value => (below + through) / 2.0,
            // Between two steps, interpolate.
            (Some([from, _, start]), Some(&[to, end, _])) => {
                start + (end - start) * (value - from) / (to - from)
            }
            (None, _) => 0.0,
            (_, None) => 1.0,
        };
        100.0 * share
    }
}
