//! Puts numbers into sentences.

use landql_core::variables::Variable;
use landql_core::words::rounded;
use landql_learn::models::{Estimate, Kind};

use crate::verbs::analysis::Link;

/// An axis is read only where its rank correlation with a variable is stronger than this.
pub(super) const STRONG: f64 = 0.5;

/// Estimates that explain less than this of a variable in unseen regions are not worth reading.
const USEFUL_R2: f64 = 0.3;

const UNFAMILIAR: &str =
    "this place is unlike any that the model was fitted on, so that may be far off";

impl Link {
    /// One of which only rho is known.
    pub fn published(rho: f64) -> Self {
        Self { rho, partial: f64::NAN }
    }

    fn mostly_latitude(self) -> bool {
        self.partial.abs() < self.rho.abs() / 2.0 || self.partial * self.rho < 0.0
    }

    /// `A50 high (rho -0.77)`
    pub fn brief(self, axis: &str, z: f64) -> String {
        format!(
            "{axis} {} (rho {:+.2}{})",
            level(z),
            self.rho,
            if self.mostly_latitude() { ", mostly latitude" } else { "" }
        )
    }

    /// What an axis at this z-score says of the variable.
    pub fn reading(self, axis: &str, variable: &Variable, z: f64) -> String {
        let name = mid_sentence(variable);
        let caveat = if self.mostly_latitude() { ", though mostly through latitude" } else { "" };
        match level(z) {
            _ if self.rho.is_nan() || self.rho.abs() <= STRONG => {
                format!("{axis} is {}; no variable follows it closely.", level(z))
            }
            "typical" => format!("{axis} is typical, so it says little of {name}."),
            level => format!(
                "{axis} is {level}, which goes with {} {name}{caveat}.",
                if z * self.rho > 0.0 { "higher" } else { "lower" }
            ),
        }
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
    match letters
        .next()
        .filter(|_| variable.known && letters.clone().next().is_some_and(char::is_lowercase))
    {
        Some(first) => first.to_lowercase().chain(letters).collect(),
        None => variable.label.into(),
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
pub(super) struct Finding {
    pub measured: f64,
    pub estimate: Estimate,
    /// Whether the place is unlike all those that the model was trained on.
    pub unfamiliar: bool,
    pub percentile: f64,
}

impl Finding {
    /// The measurement, or else the estimate.
    pub fn value(self) -> f64 {
        if self.measured.is_nan() { self.estimate.value } else { self.measured }
    }

    pub fn reading(self, variable: &Variable, r2: f64) -> String {
        let label = variable.label;
        let Estimate { value, radius, .. } = self.estimate;
        let standing = match self.percentile {
            _ if variable.circular => String::new(),
            ..10.0 => ", among the lowest in the table".into(),
            90.0.. => ", among the highest in the table".into(),
            share @ ..35.0 => format!(", lower than in {:.0}% of the table", 100.0 - share),
            share @ 65.0.. => format!(", higher than in {share:.0}% of the table"),
            _ => ", about typical of the table".into(),
        };
        let useful = r2 >= USEFUL_R2;
        let estimated = amount(variable, value);
        if self.measured.is_nan() {
            let range = if radius.is_nan() {
                String::new()
            } else {
                format!(" (give or take {})", rounded(radius))
            };
            return match useful {
                true if self.unfamiliar => format!(
                    "{label} is not measured here. The embedding suggests {estimated}, but \
                     {UNFAMILIAR}."
                ),
                true => format!(
                    "{label} is not measured here. \
                     The embedding suggests {estimated}{range}{standing}."
                ),
                false => {
                    format!("{label} is not measured here, and the embedding says little about it.")
                }
            };
        }
        let kind = if variable.circular { Kind::Angle } else { Kind::Amount };
        let opinion = match kind.apart(value, self.measured) {
            _ if value.is_nan() => "There is no model to compare that with.".into(),
            _ if !useful => "The embedding says little about it.".into(),
            _ if self.unfamiliar => {
                format!("The embedding suggests {estimated}, but {UNFAMILIAR}.")
            }
            error if error > radius => {
                format!("The embedding suggests {estimated}, further off than it usually is.")
            }
            _ => format!("The embedding suggests {estimated}, within its usual error."),
        };
        format!("{label} is {}{standing}. {opinion}", amount(variable, self.measured))
    }

    pub fn comparison(self, other: Self, names: [&str; 2], variable: &Variable, r2: f64) -> String {
        let label = variable.label;
        let estimated = [self, other].map(|finding| finding.measured.is_nan());
        if estimated.contains(&true) && (r2.is_nan() || r2 < USEFUL_R2) {
            return format!(
                "{label} is not measured at both, and the embedding says little about it."
            );
        }
        if [self, other].iter().any(|finding| finding.unfamiliar && finding.measured.is_nan()) {
            return format!(
                "{label} is not measured at both, and one is unlike any place that the model was \
                 fitted on."
            );
        }
        let [first, second] = [self, other].map(|finding| {
            format!(
                "{}{}",
                if finding.measured.is_nan() { "an estimated " } else { "" },
                amount(variable, finding.value())
            )
        });
        let doubt: f64 = [self, other]
            .iter()
            .filter(|finding| finding.measured.is_nan())
            .map(|finding| finding.estimate.radius.powi(2))
            .sum();
        let verdict = match self.value() - other.value() {
            _ if variable.circular => "",
            0.0 => " the same:",
            gap if gap.abs() < doubt.sqrt() => " too close to tell apart:",
            gap if gap > 0.0 => " higher at the first:",
            _ => " lower at the first:",
        };
        format!("{label} is{verdict} {first} at {}, and {second} at {}.", names[0], names[1])
    }
}
