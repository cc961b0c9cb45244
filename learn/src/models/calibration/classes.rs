//! The probability of every class, once that of the predicted one has been calibrated.
//!
//! The other classes share what is left, in the model's own proportions. Where calibration takes
//! much from the predicted class, that could lift the runner-up above it. Their shares are then
//! drawn towards being equal, just enough to keep the model's order. A class that is level with the
//! predicted one is put just below it, so that the greatest probability names that class.

use crate::models::data::argmax;

/// Appends each class's probability, given the model's outputs and the probability of the greatest.
pub(super) fn push_probabilities(outputs: &[f64], of_predicted: f64, probabilities: &mut Vec<f64>) {
    let predicted = argmax(outputs);
    let mut others_total = 0.0;
    let mut runner_up = 0.0_f64;
    for (class, &output) in outputs.iter().enumerate() {
        if class != predicted {
            // The transformer's outputs may be negative.
            others_total += output.max(0.0);
            runner_up = runner_up.max(output);
        }
    }

    let remainder = 1.0 - of_predicted;
    let equal_share = remainder / (outputs.len() - 1).max(1) as f64;
    let own_share = |output: f64| {
        if others_total > 0.0 { remainder * output.max(0.0) / others_total } else { equal_share }
    };

    // The runner-up reaches the predicted class only if the model has them level.
    let ceiling = equal_share + (of_predicted - equal_share) * runner_up / outputs[predicted];
    let spread = own_share(runner_up) - equal_share;
    let spread_kept = ((ceiling - equal_share) / spread).abs().min(1.0);

    // The others stay below it even in single precision, which a raster has.
    let greatest = of_predicted as f32;
    for (class, &output) in outputs.iter().enumerate() {
        let of_other = (1.0 - spread_kept) * equal_share + spread_kept * own_share(output);
        let of_other = (of_other as f32).min(greatest.next_down());
        probabilities.push(if class == predicted { of_predicted } else { of_other.into() });
    }
}
