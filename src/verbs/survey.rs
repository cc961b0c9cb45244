//! Looks at the values of a would-be target, so that it can be told whether they are classes.

use std::collections::BTreeSet;

use arrow::buffer::BooleanBuffer;
use landql_core::{Result, Value};
use landql_engine::exec::{Expr, Pieces};
use landql_learn::models::draw;

use super::sample::{Sample, Wanted};
use super::study::Study;
use super::target::{Label, Values};

/// The rows of a [`Values::sample`].
pub(super) const SAMPLE_ROWS: usize = 1000;

/// One of a study's targets, in rows that are at hand.
pub(super) struct Survey<'a> {
    pub study: &'a Study,
    pub index: usize,
    pub pieces: &'a Pieces,
    /// The rows that have it.
    pub present: &'a BooleanBuffer,
}

impl Values for Survey<'_> {
    fn labels(&self, most: usize) -> Result<Option<Vec<Label>>> {
        labels(&self.study.targets[self.index].expr, self.pieces, most)
    }

    fn sample(&self) -> Result<Sample> {
        let mut is_picked = vec![false; self.present.len()];
        for row in draw(self.present.set_indices().collect(), SAMPLE_ROWS, 0) {
            is_picked[row] = true;
        }
        let picked = self.pieces.only(&is_picked.into())?;
        sampled_columns(self.study, self.index).gather(&picked, &landql_core::Context::default())
    }
}

/// What a [`Values::sample`] of a target reads.
pub(super) fn sampled_columns(study: &Study, index: usize) -> Wanted {
    let columns = vec![(study.targets[index].expr.clone(), Vec::new())];
    Wanted { columns, group: None, ..study.sampler.wanted.clone() }
}

/// A column's values in order, stopping once there are more than `most`; `None` if any is a
/// fraction.
pub(super) fn labels(expr: &Expr, pieces: &Pieces, most: usize) -> Result<Option<Vec<Label>>> {
    let mut labels = BTreeSet::new();
    for piece in 0..pieces.count() {
        let values = expr.evaluate(&pieces.read(piece, [expr])?)?;
        for row in 0..values.len() {
            let value = Value::of(&values, row);
            if value == Value::Null {
                continue;
            }
            let Some(label) = Label::of(value) else { return Ok(None) };
            labels.insert(label);
        }
        if labels.len() > most {
            break;
        }
    }
    Ok(Some(labels.into_iter().collect()))
}
