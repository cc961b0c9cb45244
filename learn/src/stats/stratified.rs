//! Stratified random samples: how to share one among the strata, and what it says of the whole.
//!
//! The estimators are those of Olofsson and others (2014), in the general form that allows strata
//! other than the map's classes (Stehman 2014). Each is made from totals over the map of some value
//! per hectare, such as 1 where the ground is forest and 0 elsewhere.
//!
//! A stratum's rows are equally likely to be drawn, but may differ in area. So its mean is a ratio,
//! Σ a y / Σ a, with the variance n / (n − 1) × Σ a² (y − mean)² / (Σ a)². For equal areas and a
//! share p, that is the familiar p (1 − p) / (n − 1). As in the paper, there is no correction for a
//! finite population, so an interval errs on the wide side if much of a stratum is labelled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::jackknife::student_t;

/// The 97.5% quantile of the normal distribution, as published tables round it.
const Z: f64 = 1.96;

/// With fewer degrees of freedom than this, an amount's interval is by Student's t.
const FEW_DEGREES: usize = 30;

/// Areas that differ by less than this share of the map are the same.
const ROUNDING: f64 = 1e-9;

/// Shares a sample among strata of these sizes. Each first gets `minimum` rows, as far as there are
/// enough, and the rest bring the larger strata as near as they can to their proportions.
///
/// Rows are dealt one at a time (Sainte-Laguë's method), so a larger sample takes none away from
/// any stratum.
pub fn allocate(rows: usize, sizes: &[usize], minimum: usize) -> Vec<usize> {
    // The greatest claim wins: first by the rows short of the minimum, then by the size for each
    // row had. Positive floats are in the order of their bits.
    let claim = |stratum: usize, quota: usize| {
        let size_per_row = sizes[stratum] as f64 / (quota as f64 + 0.5);
        (minimum.saturating_sub(quota), size_per_row.to_bits(), Reverse(stratum))
    };

    let mut quotas = vec![0; sizes.len()];
    let mut claims: BinaryHeap<_> = (0..sizes.len())
        .filter(|&stratum| sizes[stratum] > 0)
        .map(|stratum| claim(stratum, 0))
        .collect();
    for _ in 0..rows {
        let Some((_, _, Reverse(stratum))) = claims.pop() else { break };
        quotas[stratum] += 1;
        if quotas[stratum] < sizes[stratum] {
            claims.push(claim(stratum, quotas[stratum]));
        }
    }
    quotas
}

/// A part of the map, and the rows that were drawn from it. There must be at least one.
pub struct Stratum<T> {
    pub area: f64,
    pub sample: Vec<Observation<T>>,
}

/// A labelled row.
#[derive(Clone, Copy)]
pub struct Observation<T> {
    pub area: f64,
    pub mapped: T,
    pub truth: T,
}

/// An estimate with its 95% interval. All are NaN if the sample says nothing of it.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    fn around(estimate: f64, margin: f64) -> Self {
        Self { estimate, low: estimate - margin, high: estimate + margin }
    }

    /// Cut off at 0 and at the most that is possible.
    fn within(self, most: f64) -> Self {
        Self { low: self.low.clamp(0.0, most), high: self.high.clamp(0.0, most), ..self }
    }

    pub fn divided_by(self, divisor: f64) -> Self {
        Self {
            estimate: self.estimate / divisor,
            low: self.low / divisor,
            high: self.high / divisor,
        }
    }
}

/// An estimate of a sum over the map.
struct Total {
    sum: f64,
    variance: f64,
}

/// The total of a value per hectare.
///
/// One row shows no spread. Classes' values lie in a range of 1, so a stratum with one row of many
/// is given the greatest variance that such values can have, which is a quarter.
fn total<T>(strata: &[Stratum<T>], value: impl Fn(&Observation<T>) -> f64) -> Total {
    let mut total = Total { sum: 0.0, variance: 0.0 };
    for stratum in strata {
        let rows = stratum.sample.len() as f64;
        let sampled_area: f64 = stratum.sample.iter().map(|row| row.area).sum();
        let sampled_sum: f64 = stratum.sample.iter().map(|row| row.area * value(row)).sum();
        let mean = sampled_sum / sampled_area;

        let variance_of_mean = if rows > 1.0 {
            let residual = |row: &Observation<T>| row.area * (value(row) - mean) / sampled_area;
            let squares: f64 = stratum.sample.iter().map(|row| residual(row).powi(2)).sum();
            squares * rows / (rows - 1.0)
        } else if sampled_area < stratum.area {
            0.25
        } else {
            0.0
        };
        total.sum += stratum.area * mean;
        total.variance += stratum.area.powi(2) * variance_of_mean;
    }
    total
}

/// The greatest share of rows that may be of some kind, if a sample of so many has none: the exact
/// binomial bound.
fn unseen_share(rows: usize) -> f64 {
    1.0 - 0.025_f64.powf(1.0 / rows as f64)
}

/// The area that may have an error of which the sample has no case, among the rows that are
/// `at_risk` of it. It is 0 if there is a case, as the variance then allows for the error.
///
/// It is the greatest of the strata's bounds and not their sum, as the sample would hardly miss so
/// much in each of them at once.
fn unseen_area<T>(
    strata: &[Stratum<T>],
    at_risk: impl Fn(&Observation<T>) -> bool,
    is_error: impl Fn(&Observation<T>) -> bool,
) -> f64 {
    let mut greatest: f64 = 0.0;
    for stratum in strata.iter().filter(|stratum| stratum.sample.iter().any(&at_risk)) {
        if stratum.sample.iter().any(|row| at_risk(row) && is_error(row)) {
            return 0.0;
        }
        let labelled: f64 = stratum.sample.iter().map(|row| row.area).sum();
        greatest = greatest.max((stratum.area - labelled) * unseen_share(stratum.sample.len()));
    }
    greatest
}

/// What a sample says of one class.
pub struct ClassEstimate {
    pub area: Interval,
    pub users_accuracy: Interval,
    pub producers_accuracy: Interval,
    /// Whether the area's interval is wider than its variance alone would make it.
    pub is_widened: bool,
}

/// A class's area and accuracies.
///
/// A sample often has none of a rare class in the large strata, where much of it may lie. Their
/// variance is then 0, and the usual interval misses the truth one time in three. So where the
/// sample has no omission of the class, or no commission, that end allows for unseen ones.
pub fn estimate_class<T: PartialEq>(strata: &[Stratum<T>], class: T) -> ClassEstimate {
    let is_mapped = |row: &Observation<T>| row.mapped == class;
    let is_true = |row: &Observation<T>| row.truth == class;
    let omitted = unseen_area(strata, |row| !is_mapped(row), is_true);
    let committed = unseen_area(strata, is_mapped, |row| !is_true(row));

    let Total { sum, variance } = total(strata, |row| f64::from(is_true(row)));
    let margin = Z * variance.sqrt();
    let whole = strata.iter().map(|stratum| stratum.area).sum();
    let usual = Interval::around(sum, margin).within(whole);
    let low = sum - margin.max(committed);
    let high = sum + margin.max(omitted);
    let area = Interval { estimate: sum, low, high }.within(whole);

    let mut producers_accuracy = accuracy(strata, is_true);
    if sum > 0.0 {
        producers_accuracy.low = producers_accuracy.low.min(sum / (sum + omitted));
    }

    ClassEstimate {
        area,
        users_accuracy: accuracy(strata, is_mapped),
        producers_accuracy,
        is_widened: area.high - area.low > usual.high - usual.low + ROUNDING * whole,
    }
}

/// The share of some ground on which the map is right. Among the ground that is mapped as a class
/// that is the user's accuracy, and among the ground that truly is, the producer's.
pub fn accuracy<T: PartialEq>(
    strata: &[Stratum<T>],
    is_among: impl Fn(&Observation<T>) -> bool,
) -> Interval {
    let among = |row: &Observation<T>| f64::from(is_among(row));
    let right = |row: &Observation<T>| f64::from(is_among(row) && row.mapped == row.truth);
    let whole = total(strata, among).sum;
    let share = total(strata, right).sum / whole;

    // A ratio's variance is that of the total of its residuals, over its denominator squared.
    let is_concerned = |stratum: &&Stratum<T>| stratum.sample.iter().any(&is_among);
    let variance: f64 = strata
        .iter()
        .filter(is_concerned)
        .map(std::slice::from_ref)
        .map(|stratum| total(stratum, |row| right(row) - share * among(row)).variance)
        .sum();
    let mut interval = Interval::around(share, Z * variance.sqrt() / whole).within(1.0);

    // Rows that all agree show no variance, yet prove little if they are few. They get the exact
    // binomial bound.
    let rows = strata.iter().flat_map(|stratum| &stratum.sample).filter(|row| is_among(row));
    let unseen = unseen_share(rows.count());
    if share == 1.0 {
        interval.low = interval.low.min(1.0 - unseen);
    } else if share == 0.0 {
        interval.high = interval.high.max(unseen);
    }
    interval
}

/// The total of an amount per hectare, by the difference estimator: the map's own total, plus that
/// of its errors. Each stratum needs two rows, and with under two to spare the interval is NaN.
pub fn corrected_total(strata: &[Stratum<f64>], mapped_total: f64) -> Interval {
    let errors = total(strata, |row| row.truth - row.mapped);
    let degrees: usize = strata.iter().map(|stratum| stratum.sample.len() - 1).sum();
    let quantile = if degrees < FEW_DEGREES { student_t(degrees + 1) } else { Z };
    Interval::around(mapped_total + errors.sum, quantile * errors.variance.sqrt())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::{Interval, Observation, Stratum, allocate, corrected_total, estimate_class};

    #[test]
    fn rare_strata_get_their_minimum_and_the_rest_their_proportions() {
        let sizes = [200_000, 150_000, 3_200_000, 6_400_000, 7];
        assert_eq!(allocate(707, &sizes, 50), [50, 50, 200, 400, 7]);
        assert_eq!(allocate(47, &sizes, 50), [10, 10, 10, 10, 7]);
        assert_eq!(allocate(995, &sizes, 0), [20, 15, 320, 640, 0]);
        assert_eq!(allocate(99, &[3, 0, 4], 50), [3, 0, 4]);
    }

    /// The share of 1,000 samples, of 100 rows a stratum, whose interval holds the truth.
    fn coverage<T: Copy>(
        map: &[Vec<Observation<T>>],
        truth: f64,
        estimate: impl Fn(&[Stratum<T>]) -> Interval,
    ) -> f64 {
        let mut rng = Pcg64Mcg::seed_from_u64(1);
        let mut covered = 0;
        for _ in 0..1000 {
            let draw = |rows: &Vec<Observation<T>>| Stratum {
                area: rows.iter().map(|row| row.area).sum(),
                sample: (0..100).map(|_| rows[rng.random_range(0..rows.len())]).collect(),
            };
            let strata: Vec<_> = map.iter().map(draw).collect();
            let Interval { low, high, .. } = estimate(&strata);
            covered += i32::from((low..=high).contains(&truth));
        }
        f64::from(covered) / 1000.0
    }

    /// Strata of unequal sizes, with rows from 1 to 10 hectares.
    fn uneven_map<T>(
        mut classes: impl FnMut(usize, f64, &mut Pcg64Mcg) -> (T, T),
    ) -> Vec<Vec<Observation<T>>> {
        let mut rng = Pcg64Mcg::seed_from_u64(2);
        let mut map = Vec::new();
        for (stratum, size) in [2000, 5000, 9000].into_iter().enumerate() {
            let row = |_| {
                let area = rng.random_range(1.0..10.0);
                let (mapped, truth) = classes(stratum, area, &mut rng);
                Observation { area, mapped, truth }
            };
            map.push((0..size).map(row).collect());
        }
        map
    }

    #[test]
    fn intervals_of_classes_cover_when_small_rows_are_mapped_worse() {
        let map = uneven_map(|stratum, area, rng| {
            let is_right = rng.random_bool(0.3 + 0.06 * area);
            (stratum, if is_right { stratum } else { rng.random_range(0..3) })
        });
        let true_area = |passes: &dyn Fn(&Observation<usize>) -> bool| -> f64 {
            map.iter().flatten().filter(|row| passes(row)).map(|row| row.area).sum()
        };

        for class in 0..3 {
            let is_true = |row: &Observation<usize>| row.truth == class;
            let is_mapped = |row: &Observation<usize>| row.mapped == class;
            let right = true_area(&|row| is_true(row) && is_mapped(row));
            let estimate = |strata: &[Stratum<usize>]| estimate_class(strata, class);
            for share in [
                coverage(&map, true_area(&is_true), |strata| estimate(strata).area),
                coverage(&map, right / true_area(&is_true), |strata| {
                    estimate(strata).producers_accuracy
                }),
                coverage(&map, right / true_area(&is_mapped), |strata| {
                    estimate(strata).users_accuracy
                }),
            ] {
                assert!((0.915..0.975).contains(&share), "{class}: {share}");
            }
        }
    }

    #[test]
    fn intervals_cover_when_a_rare_class_hides_in_a_large_stratum() {
        let rows = |count, mapped, truth| vec![Observation { area: 1.0, mapped, truth }; count];
        let rare = [rows(990, 0, 0), rows(10, 0, 1)].concat();
        let large = [rows(500, 1, 0), rows(49_500, 1, 1)].concat();
        let map = [rare, large];

        for share in [
            coverage(&map, 1490.0, |strata| estimate_class(strata, 0).area),
            coverage(&map, 49_510.0, |strata| estimate_class(strata, 1).area),
            coverage(&map, 990.0 / 1490.0, |strata| estimate_class(strata, 0).producers_accuracy),
        ] {
            assert!(share > 0.95, "{share}");
        }
    }

    #[test]
    fn the_interval_of_a_total_covers_when_errors_go_with_area_and_stratum() {
        let map = uneven_map(|stratum, area, rng| {
            let mapped = rng.random_range(0.0..100.0);
            (mapped, mapped + 2.0 * area - 9.0 * stratum as f64 + rng.random_range(-20.0..20.0))
        });
        let mapped: f64 = map.iter().flatten().map(|row| row.area * row.mapped).sum();
        let truth: f64 = map.iter().flatten().map(|row| row.area * row.truth).sum();

        let share = coverage(&map, truth, |strata| corrected_total(strata, mapped));
        assert!((0.93..0.97).contains(&share), "{share}");
    }
}
