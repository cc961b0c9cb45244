//! Logistic regression of each class against the rest, on standardised axes, by linfa.
//!
//! linfa's multinomial loss is cut off for rows whose scores lie far below another row's, which
//! well-separated classes bring about. Its two-class loss is exact.

use linfa::DatasetBase;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::data::standard;
use super::linear::Linear;
use super::{Kind, Pace, Training};
use crate::{Error, Result};

/// The log-odds of a class that every training row has.
const CERTAIN: f64 = 700.0;

pub(super) fn probability(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// `penalty` is on half the squared weights, beside the sum of the rows' losses.
pub(super) fn fit(training: Training, penalty: f64) -> Result<Linear> {
    let rows = training.rows();
    let all = training.data.embeddings();
    let axes = all.pick(&rows);
    let own = all.like(&axes);
    let spreads = own.spreads();
    let axes = Array2::from_shape_fn((rows.len(), all.dimension), |(row, axis)| {
        standard(own.row(row)[axis].into(), spreads[axis])
    });
    // Of two classes, one is the other's rest.
    let fitted = |kind: Kind| if kind.parts() == 2 { 1 } else { kind.parts() };
    let pace = Pace::new(training.watch, training.kinds.iter().copied().map(fitted).sum());
    let mut linear = Linear::default();
    for (&kind, values) in training.kinds.iter().zip(&training.data.columns) {
        let against_the_rest = |class: usize| {
            pace.advance(1)?;
            let labels = Array1::from_iter(rows.iter().map(|&row| values[row] == class as f64));
            if labels.iter().all(|&label| label == labels[0]) {
                return Ok((if labels[0] { CERTAIN } else { -CERTAIN }, vec![0.0; all.dimension]));
            }
            let settings = LogisticRegression::default().alpha(penalty).max_iterations(300);
            let model = settings
                .gradient_tolerance(1e-4 * rows.len() as f64)
                .fit(&DatasetBase::new(axes.view(), labels));
            let model = model.map_err(|why| {
                Error::invalid(format!("logistic regression failed: {why}"))
                    .help("try a larger penalty, or USING forest")
            })?;
            let sign = if model.labels().pos.class { 1.0 } else { -1.0 };
            let weights = model
                .params()
                .iter()
                .zip(&spreads)
                .map(|(weight, spread)| standard(sign * weight, [0.0, spread[1]]));
            let weights = Vec::from_iter(weights);
            let centre: f64 =
                weights.iter().zip(&spreads).map(|(weight, spread)| weight * spread[0]).sum();
            Ok((sign * model.intercept() - centre, weights))
        };
        let mut outputs: Vec<_> =
            (0..fitted(kind)).into_par_iter().map(against_the_rest).collect::<Result<_>>()?;
        if outputs.len() < kind.parts() {
            outputs.push((-outputs[0].0, outputs[0].1.iter().map(|weight| -weight).collect()));
        }
        outputs.into_iter().for_each(|output| linear.push(output));
    }
    Ok(linear)
}
