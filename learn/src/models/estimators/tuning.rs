//! Picks a classifier's hyperparameter by its mistakes on the inner folds.
//!
//! Mistakes are counted, and probabilities are not scored. A left-out region often has classes
//! that are rare or absent elsewhere, and a score such as Brier's then rewards whatever hedges
//! most: the largest k or penalty, which gives every row the commonest class.

/// The index of the setting to use, given each one's mistakes in each inner fold.
///
/// A few folds are a noisy judge, so this is a one-standard-error rule. A setting is credited with
/// the mistakes that it saves beside the default, less a standard error of that saving, and the
/// default stays unless that leaves a gain.
pub(crate) fn choose_setting(mistakes: &[Vec<f64>], default: usize) -> usize {
    let mut best = default;
    let mut best_gain = 0.0;
    for (setting, by_fold) in mistakes.iter().enumerate() {
        let saved = || mistakes[default].iter().zip(by_fold).map(|(before, after)| before - after);
        let standard_error = saved().map(|saved| saved * saved).sum::<f64>().sqrt();
        let gain = saved().sum::<f64>() - standard_error;
        if gain > best_gain {
            best = setting;
            best_gain = gain;
        }
    }
    best
}
