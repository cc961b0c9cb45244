//! Reads variables at a place with `INTERPRET`, and lists what is measured and what is estimated.

use landql_core::Result;
use landql_core::words::rounded;

use super::Section;
use crate::ask::question::Subject;
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, Record};

/// How many measured variables also have their estimate shown.
const CROSS_CHECKS: usize = 2;

/// An estimate that explains less than this of a variable in unseen regions is not given.
const USEFUL_R2: f64 = 0.3;

/// One variable at one place.
pub(super) struct Fact<'a> {
    pub quantity: &'a Quantity,
    pub measured: Option<f64>,
    /// Only one that is good enough to give.
    pub estimate: Option<Estimate>,
    pub percentile: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
    r2: f64,
    /// Whether the place is unlike those that the model was fitted on.
    unfamiliar: bool,
}

pub(super) fn read<'a>(
    subject: &Subject,
    shown: &[&'a Quantity],
    source: &FactSource,
) -> Result<Vec<Fact<'a>>> {
    if shown.is_empty() {
        return Ok(Vec::new());
    }

    let rows = source.run(&format!("INTERPRET {} FROM {}", subject.anchor, source.quoted()))?;
    let fact = |&quantity: &&'a Quantity| {
        let row = rows.iter().find(|row| row.text("variable") == quantity.column);
        let measured = row.and_then(|row| row.number("measured"));
        let estimate = row.and_then(Estimate::of);
        let ranked = !quantity.circular && (measured.is_some() || estimate.is_some());
        let percentile = row.and_then(|row| row.number("percentile")).filter(|_| ranked);
        Fact { quantity, measured, estimate, percentile }
    };
    Ok(shown.iter().map(fact).collect())
}

impl Estimate {
    fn of(row: &Record) -> Option<Self> {
        Some(Self {
            value: row.number("estimated")?,
            interval: row.number("low").zip(row.number("high")),
            r2: row.number("r2").filter(|r2| *r2 >= USEFUL_R2)?,
            unfamiliar: row.text("reading").contains("unlike any"),
        })
    }

    /// `90% interval 10.2 to 14.0 °C; R² 0.83`
    fn quality(&self, quantity: &Quantity) -> String {
        let interval = self.interval.map(|(low, high)| {
            format!("90% interval {} to {}; ", rounded(low), quantity.amount(high))
        });
        let doubt = if self.unfamiliar {
            "; may be far off, as the place is unlike those in the fit"
        } else {
            ""
        };
        format!("{}R² {:.2}{doubt}", interval.unwrap_or_default(), self.r2)
    }
}

impl Fact<'_> {
    /// The measurement, or else the estimate.
    pub fn value(&self) -> Option<f64> {
        self.measured.or(self.estimate.map(|estimate| estimate.value))
    }

    /// `1,240 mm`, or `an estimated 1,240 mm`.
    pub fn amount(&self) -> Option<String> {
        let amount = self.quantity.amount(self.value()?);
        Some(if self.measured.is_some() { amount } else { format!("an estimated {amount}") })
    }

    /// Whether all that it has is an estimate for a place unlike those that it was fitted on.
    pub fn is_doubtful(&self) -> bool {
        self.measured.is_none() && self.estimate.is_some_and(|estimate| estimate.unfamiliar)
    }

    /// `steeper slopes`, marked if it is not measured.
    pub fn comparative(&self, higher: bool) -> String {
        let mark = if self.measured.is_some() { "" } else { " (estimated)" };
        self.quantity.comparative(higher) + mark
    }

    /// `, 62nd percentile`
    pub fn rank(&self) -> String {
        self.percentile.map(|share| format!(", {} percentile", ordinal(share))).unwrap_or_default()
    }

    /// `about 12.1 °C, 40th percentile (90% interval ...)`, if it is not measured.
    pub fn estimated(&self) -> Option<String> {
        let estimate = self.estimate.filter(|_| self.measured.is_none())?;
        let amount = self.quantity.amount(estimate.value);
        Some(format!("about {amount}{} ({})", self.rank(), estimate.quality(self.quantity)))
    }

    /// A line that sets the estimate against the measurement, if it has both.
    fn cross_check(&self) -> Option<String> {
        let quantity = self.quantity;
        let measured = self.measured.filter(|_| !quantity.circular)?;
        let estimate = self.estimate?;
        let (low, high) = estimate.interval?;
        let verdict = if (low..=high).contains(&measured) {
            "in line with the measurement"
        } else {
            "which the measurement does not bear out"
        };
        Some(format!(
            "{}: about {}, {verdict} ({})",
            quantity.heading(),
            quantity.amount(estimate.value),
            estimate.quality(quantity)
        ))
    }
}

/// A percentile from 1st to 99th.
pub(super) fn ordinal(share: f64) -> String {
    let number = share.round().clamp(1.0, 99.0) as u32;
    let ending = match (number / 10, number % 10) {
        (1, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        _ => "rd",
    };
    format!("{number}{ending}")
}

pub(super) const ESTIMATED: &str =
    "Estimated from the embedding (R² is for regions left out of the fit):";

pub(super) fn measured_heading(year: Option<i64>, source: &FactSource) -> String {
    let rows = year.map(|year| format!(" in the rows for {year}")).unwrap_or_default();
    format!("Measured{rows}, with percentiles among all rows of {}:", source.name())
}

pub(super) fn sections(subject: &Subject, facts: &[Fact], source: &FactSource) -> Vec<Section> {
    let mut measured = Vec::new();
    let mut estimated = Vec::new();
    for fact in facts {
        let heading = fact.quantity.heading();
        if let Some(value) = fact.measured {
            measured.push(format!("{heading}: {}{}", fact.quantity.amount(value), fact.rank()));
        } else if let Some(estimate) = fact.estimated() {
            estimated.push(format!("{heading}, which is not measured here: {estimate}"));
        }
    }
    estimated.extend(facts.iter().filter_map(Fact::cross_check).take(CROSS_CHECKS));

    vec![
        Section::list("measured", measured_heading(subject.year, source), measured),
        Section::list("estimated", ESTIMATED.into(), estimated),
    ]
}
