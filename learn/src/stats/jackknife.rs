//! 95% intervals from few units, by leaving out each in turn.
//!
//! A bootstrap of few or uneven units gives intervals that are too narrow. The jackknife errs the
//! other way, and Student's t allows for how little a few units say of their own spread.

/// With fewer units than this, an interval means nothing, and no fold has others to be tuned on.
pub const LEAST_UNITS: usize = 3;

/// Fewer units than this are few.
pub const MANY_UNITS: usize = 50;

/// The interval of an estimate, given what it is without each unit.
pub fn interval(estimate: f64, without_each: &[f64]) -> [f64; 2] {
    let margin = student_t(without_each.len()) * variance(without_each).sqrt();
    [estimate - margin, estimate + margin]
}

/// The same for a share of some rows, by Wilson's formula for as many independent rows as would
/// vary so much (Korn and Graubard 1998). It has a width even where every unit agrees.
pub fn interval_of_share(share: f64, without_each: &[f64], rows: f64) -> [f64; 2] {
    let units = without_each.len() as f64;
    let independent = match variance(without_each) {
        variance if variance > 1e-20 => (share * (1.0 - share) / variance).min(rows),
        _ => units,
    };
    let spread = student_t(without_each.len()).powi(2) / independent;
    let centre = share + spread / 2.0;
    let margin = (spread * (share * (1.0 - share) + spread / 4.0)).sqrt();
    [centre - margin, centre + margin].map(|end| (end / (1.0 + spread)).clamp(0.0, 1.0))
}

fn variance(without_each: &[f64]) -> f64 {
    let units = without_each.len() as f64;
    let mean = without_each.iter().sum::<f64>() / units;
    let squares: f64 = without_each.iter().map(|value| (value - mean).powi(2)).sum();
    squares * (units - 1.0) / units
}

/// The 97.5% quantile of Student's t for the mean of some units, by its expansion round the normal
/// one (Abramowitz and Stegun 26.7.5). That is within 1% for 3 units. NaN for fewer.
fn student_t(units: usize) -> f64 {
    const TERMS: [f64; 5] = [1.959_964, 2.372_271, 2.822_499, 2.555_850, 1.589_534];
    if units < LEAST_UNITS {
        return f64::NAN;
    }
    let freedom = units as f64 - 1.0;
    TERMS.iter().rev().fold(0.0, |sum, term| sum / freedom + term)
}
