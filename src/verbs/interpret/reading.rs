//! Puts numbers into sentences.

use landql_core::variables::Variable;
use landql_core::words::rounded;
use landql_learn::models::{Estimate, TargetKind};

use crate::verbs::study::analysis::Link;

/// An axis is read only where its rank correlation with a variable is stronger than this.
pub(super) const STRONG: f64 = 0.5;

/// Estimates that explain less than this of a variable in unseen regions are not worth reading.
const USEFUL_R2: f64 = 0.3;

const UNFAMILIAR: &str =
    "this place is unlike any that the model was fitted on, so that may be far off";

impl Link {
    fn mostly_latitude(self) -> bool {
        self.partial.abs() < self.rho.abs() / 2.0 || self.partial * self.rho < 0.0
    }

    /// `A50 high (rho -0.77)`
    pub fn brief(self, axis: &str, z: f64) -> String {
        let caveat = if self.mostly_latitude() { ", mostly latitude" } else { "" };
        format!("{axis} {} (rho {:+.2}{caveat})", level(z), self.rho)
    }

    /// What an axis at this z-score says of the variable.
    pub fn reading(self, axis: &str, variable: &Variable, z: f64) -> String {
        let name = mid_sentence(variable);
        let level = level(z);
        if self.rho.is_nan() || self.rho.abs() <= STRONG {
            return format!("{axis} is {level}; no variable follows it closely.");
        }
        if level == "typical" {
            return format!("{axis} is typical, so it says little of {name}.");
        }

        let direction = if z * self.rho > 0.0 { "higher" } else { "lower" };
        let caveat = if self.mostly_latitude() { ", though mostly through latitude" } else { "" };
        format!("{axis} is {level}, which goes with {direction} {name}{caveat}.")
    }
}

/// A z-score in words.
fn level(z: f64) -> &'static str {
    match z {
        2.0.. => "very high",
        0.5.. => "high",
        ..=-2.0 => "very low",
        ..=-0.5 => "low",
        _ => "typical",
    }
}

/// The label without a capital, unless it is a column's name or starts with an abbreviation.
fn mid_sentence(variable: &Variable) -> String {
    let mut letters = variable.label.chars();
    let first = letters.next();
    let starts_with_word = letters.clone().next().is_some_and(char::is_lowercase);
    match first {
        Some(first) if variable.known && starts_with_word => {
            first.to_lowercase().chain(letters).collect()
        }
        _ => variable.label.into(),
    }
}

fn amount(variable: &Variable, value: f64) -> String {
    match variable.unit {
        Some("%") => format!("{}%", rounded(value)),
        Some(unit) => format!("{} {unit}", rounded(value)),
        None => rounded(value),
    }
}

/// What is known of one variable at one place.
#[derive(Clone, Copy)]
pub(super) struct VariableAtPlace {
    pub measured: f64,
    pub estimate: Estimate,
    /// Whether the place is unlike all those that the model was trained on.
    pub unfamiliar: bool,
    pub percentile: f64,
}

impl VariableAtPlace {
    /// The measurement, or else the estimate.
    pub fn value(self) -> f64 {
        if self.is_estimated() { self.estimate.value } else { self.measured }
    }

    fn is_estimated(self) -> bool {
        self.measured.is_nan()
    }

    /// Where its value stands in the table, as the end of a sentence.
    fn standing(self, variable: &Variable) -> String {
        if variable.circular {
            return String::new();
        }
        match self.percentile {
            ..10.0 => ", among the lowest in the table".into(),
            90.0.. => ", among the highest in the table".into(),
            share @ ..35.0 => format!(", lower than in {:.0}% of the table", 100.0 - share),
            share @ 65.0.. => format!(", higher than in {share:.0}% of the table"),
            _ => ", about typical of the table".into(),
        }
    }

    /// A sentence or two on one place, given the model's R² in unseen regions.
    pub fn reading(self, variable: &Variable, r2: f64) -> String {
        let label = variable.label;
        let Estimate { value, radius, .. } = self.estimate;
        let standing = self.standing(variable);
        let is_useful = r2 >= USEFUL_R2;
        let suggestion = format!("The embedding suggests {}", amount(variable, value));

        if self.is_estimated() {
            let unmeasured = format!("{label} is not measured here");
            return if !is_useful {
                format!("{unmeasured}, and the embedding says little about it.")
            } else if self.unfamiliar {
                format!("{unmeasured}. {suggestion}, but {UNFAMILIAR}.")
            } else if radius.is_nan() {
                format!("{unmeasured}. {suggestion}{standing}.")
            } else {
                format!("{unmeasured}. {suggestion} (give or take {}){standing}.", rounded(radius))
            };
        }

        let kind = if variable.circular { TargetKind::Angle } else { TargetKind::Amount };
        let opinion = if value.is_nan() {
            "There is no model to compare that with.".into()
        } else if !is_useful {
            "The embedding says little about it.".into()
        } else if self.unfamiliar {
            format!("{suggestion}, but {UNFAMILIAR}.")
        } else if kind.apart(value, self.measured) > radius {
            format!("{suggestion}, further off than it usually is.")
        } else {
            format!("{suggestion}, within its usual error.")
        };
        format!("{label} is {}{standing}. {opinion}", amount(variable, self.measured))
    }

    /// A sentence on this place against another.
    pub fn comparison(self, other: Self, names: [&str; 2], variable: &Variable, r2: f64) -> String {
        let label = variable.label;
        let estimated = || [self, other].into_iter().filter(|finding| finding.is_estimated());
        if estimated().count() > 0 && (r2.is_nan() || r2 < USEFUL_R2) {
            return format!(
                "{label} is not measured at both, and the embedding says little about it."
            );
        }
        if estimated().any(|finding| finding.unfamiliar) {
            return format!(
                "{label} is not measured at both, and one is unlike any place that the model was \
                 fitted on."
            );
        }

        // The errors of two estimates add in quadrature.
        let squared_radius: f64 = estimated().map(|finding| finding.estimate.radius.powi(2)).sum();
        let gap = self.value() - other.value();
        let verdict = if variable.circular {
            ""
        } else if gap == 0.0 {
            " the same:"
        } else if gap.abs() < squared_radius.sqrt() {
            " too close to tell apart:"
        } else if gap > 0.0 {
            " higher at the first:"
        } else {
            " lower at the first:"
        };

        let [first, second] = [self, other].map(|finding| {
            let hedge = if finding.is_estimated() { "an estimated " } else { "" };
            format!("{hedge}{}", amount(variable, finding.value()))
        });
        format!("{label} is{verdict} {first} at {}, and {second} at {}.", names[0], names[1])
    }
}
