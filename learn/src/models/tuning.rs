//! Picks a classifier's setting by its mistakes on the inner folds.
//!
//! Mistakes are counted, and probabilities are not scored. A left-out region often has classes
//! that are rare or absent elsewhere, and a score such as Brier's then rewards whatever hedges
//! most: the largest k or penalty, which gives every row the commonest class.

/// The index of the setting to use, given each one's mistakes in each inner fold.
///
/// A few folds are a noisy judge. So a setting is credited with the mistakes that it saves beside
/// the usual one, less a standard error, and the usual one stays unless that leaves a gain.
pub(super) fn choose_setting(mistakes: &[Vec<f64>], usual: usize) -> usize {
    let mut best = usual;
    let mut best_gain = 0.0;
    for (setting, own) in mistakes.iter().enumerate() {
        let saved = || mistakes[usual].iter().zip(own).map(|(usual, own)| usual - own);
        let standard_error = saved().map(|saved| saved * saved).sum::<f64>().sqrt();
        let gain = saved().sum::<f64>() - standard_error;
        if gain > best_gain {
            best = setting;
            best_gain = gain;
        }
    }
    best
}
