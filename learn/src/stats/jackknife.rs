//! 95% intervals by the jackknife, which leaves out each unit in turn.
//!
//! A bootstrap of few or uneven units gives intervals that are too narrow. The jackknife errs the
//! other way, and Student's t allows for how little a few units say of their own spread.

/// With fewer units than this, an interval means nothing, and no fold has others to be tuned on.
pub const LEAST_UNITS: usize = 3;

/// With fewer units than this, intervals are by the jackknife and not the bootstrap.
pub const MANY_UNITS: usize = 50;

/// An estimate ± t standard errors, given what it is without each unit.
pub(crate) fn interval(estimate: f64, leave_one_out: &[f64]) -> [f64; 2] {
    let margin = student_t(leave_one_out.len()) * variance(leave_one_out).sqrt();
    [estimate - margin, estimate + margin]
}

/// Wilson's interval for a share of some rows, at the effective sample size (Korn and Graubard
/// 1998). It has a width even where every unit agrees.
pub(crate) fn wilson_interval(share: f64, leave_one_out: &[f64], rows: f64) -> [f64; 2] {
    let units = leave_one_out.len() as f64;

    // How many independent rows would vary as much as these do.
    let effective_rows = match variance(leave_one_out) {
        variance if variance > 1e-20 => (share * (1.0 - share) / variance).min(rows),
        _ => units,
    };

    // With a = t² / n, the ends are (p + a/2 ± √(a (p (1 − p) + a/4))) / (1 + a).
    let a = student_t(leave_one_out.len()).powi(2) / effective_rows;
    let centre = share + a / 2.0;
    let margin = (a * (share * (1.0 - share) + a / 4.0)).sqrt();
    [centre - margin, centre + margin].map(|end| (end / (1.0 + a)).clamp(0.0, 1.0))
}

/// The jackknife variance of G estimates: (G − 1) / G times their sum of squared deviations.
fn variance(leave_one_out: &[f64]) -> f64 {
    let units = leave_one_out.len() as f64;
    let mean = leave_one_out.iter().sum::<f64>() / units;
    let squares: f64 = leave_one_out.iter().map(|value| (value - mean).powi(2)).sum();
    squares * (units - 1.0) / units
}

/// The 97.5% quantile of Student's t for the mean of some units, by its expansion round the normal
/// one (Abramowitz and Stegun 26.7.5). That is within 1% for 3 units. NaN for fewer.
pub(crate) fn student_t(units: usize) -> f64 {
    const TERMS: [f64; 5] = [1.959_964, 2.372_271, 2.822_499, 2.555_850, 1.589_534];
    if units < LEAST_UNITS {
        return f64::NAN;
    }
    let degrees_of_freedom = units as f64 - 1.0;
    TERMS.iter().rev().fold(0.0, |sum, term| sum / degrees_of_freedom + term)
}
