//! Reads variables at a place from its rows and with `INTERPRET`, and words what is found.

use landql_core::Result;
use landql_core::words::{grouped, rounded};

use super::Section;
use crate::ask::form::Statistic;
use crate::ask::intent::PROFILE;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, Record};

/// How many measured variables also have their estimate shown.
const CROSS_CHECKS: usize = 2;

/// An estimate that explains less than this of a variable in unseen regions is not given.
const USEFUL_R2: f64 = 0.3;

/// A value is high or low if its percentile is this far from the middle.
const NOTABLE: f64 = 17.0;

/// One variable at one place.
pub(super) struct Fact<'a> {
    pub quantity: &'a Quantity,
    pub measured: Option<f64>,
    pub spread: Option<Spread>,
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

/// How the rows of an area differ.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    least: f64,
    greatest: f64,
    deviation: f64,
}

pub(super) fn read<'a>(
    question: &Question,
    subject: &Subject,
    shown: &[&'a Quantity],
    source: &FactSource,
) -> Result<Vec<Fact<'a>>> {
    let mut facts = measure(subject, shown, question.statistic, source)?;
    if facts.is_empty() || !needs_embedding(question, &facts) {
        return Ok(facts);
    }

    let rows = source.run(&format!("INTERPRET {} FROM {}", subject.anchor, source.quoted()))?;
    for fact in &mut facts {
        let row = rows.iter().find(|row| row.text("variable") == fact.quantity.column);
        fact.estimate = row.and_then(Estimate::of);
        if fact.quantity.circular {
            fact.measured = row.and_then(|row| row.number("measured"));
        } else if fact.measured.is_none() && fact.estimate.is_some() {
            fact.percentile = row.and_then(|row| row.number("percentile"));
        }
    }
    Ok(facts)
}

/// Whether estimates and axes bear on a question. Measurements alone answer one that names its
/// subject.
pub(super) fn needs_embedding(question: &Question, facts: &[Fact]) -> bool {
    question.asks_axes
        || (question.is_broad && (question.topic.is(&PROFILE) || facts.is_empty()))
        || facts.iter().any(|fact| fact.measured.is_none())
}

/// Sums up a place's rows, and ranks the result among the table's. An angle such as aspect has no
/// plain mean, and is left for `INTERPRET`.
fn measure<'a>(
    subject: &Subject,
    shown: &[&'a Quantity],
    statistic: Statistic,
    source: &FactSource,
) -> Result<Vec<Fact<'a>>> {
    let unread = |&quantity: &&'a Quantity| Fact {
        quantity,
        measured: None,
        spread: None,
        estimate: None,
        percentile: None,
    };
    let mut facts: Vec<_> = shown.iter().map(unread).collect();
    let mut plain: Vec<_> = facts.iter_mut().filter(|fact| !fact.quantity.circular).collect();
    if plain.is_empty() {
        return Ok(facts);
    }

    let mut aggregates = vec![statistic.aggregate()];
    if subject.is_pooled() {
        aggregates.extend(["min", "max", "stddev"]);
    }
    let calls = plain.iter().flat_map(|fact| {
        aggregates.iter().map(|aggregate| format!("{aggregate}({})", fact.quantity.quoted()))
    });
    let calls = calls.collect::<Vec<_>>().join(", ");
    let rows = source.run(&format!("SELECT {calls} {}", subject.rows(source)))?;
    for (index, fact) in plain.iter_mut().enumerate() {
        let value = |offset| rows[0].at(index * aggregates.len() + offset).as_f64();
        let spread =
            || Some(Spread { least: value(1)?, greatest: value(2)?, deviation: value(3)? });
        fact.measured = value(0);
        fact.spread = subject.is_pooled().then(spread).flatten();
    }

    // The mean sign gives a percentile in which ties count half.
    plain.retain(|fact| fact.measured.is_some());
    let percentile = |fact: &&mut Fact| {
        Some(format!("50 + 50 * avg(sign({:?} - {}))", fact.measured?, fact.quantity.quoted()))
    };
    let calls: Vec<_> = plain.iter().filter_map(percentile).collect();
    if !calls.is_empty() {
        let rows = source.run(&format!("SELECT {} FROM {}", calls.join(", "), source.quoted()))?;
        for (index, fact) in plain.iter_mut().enumerate() {
            fact.percentile = rows[0].at(index).as_f64();
        }
    }
    Ok(facts)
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

    /// `is 1,540 mm, which is high for this table (82nd percentile)`
    pub fn figure(&self) -> String {
        let standing = match self.percentile {
        _ if self.is_doubtful() => {
            ", which may be far off, as the place is unlike those that the estimate was fitted on"
                .into()
        }
        None => String::new(),
        Some(share) => {
            let level = match self.notable_offset() {
                Some(..-40.0) => "very low",
                Some(..0.0) => "low",
                Some(40.0..) => "very high",
                Some(_) => "high",
                None => "ordinary",
            };
            format!(", which is {level} for this table ({} percentile)", ordinal(share))
        }
    };
        match (self.measured, self.amount()) {
            (Some(_), Some(amount)) => format!("is {amount}{standing}"),
            (None, Some(amount)) => {
                format!("is not measured, but the embedding gives {amount}{standing}")
            }
            (_, None) => "is not measured".into(),
        }
    }

    /// How far above the middle a value's percentile is, if it is notably far.
    pub fn notable_offset(&self) -> Option<f64> {
        let offset = self.percentile? - 50.0;
        // Ties share a percentile, so a 0 above the 25th may be what most of the table has.
        let usual_zero = self.measured == Some(0.0) && (-25.0..0.0).contains(&offset);
        let is_trace =
            self.quantity.unit.as_deref() == Some("%") && self.value()? < 1.0 && offset > 0.0;
        (offset.abs() >= NOTABLE && !usual_zero && !is_trace && !self.is_doubtful())
            .then_some(offset)
    }

    /// `ranges from 200 mm to 900 mm, with a standard deviation of 150 mm`
    pub fn range(&self) -> Option<String> {
        let (quantity, Spread { least, greatest, deviation }) = (self.quantity, self.spread?);
        Some(format!(
            "ranges from {} to {}, with a standard deviation of {}",
            quantity.amount(least),
            quantity.amount(greatest),
            quantity.difference(deviation)
        ))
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
    nth(share.round().clamp(1.0, 99.0) as usize)
}

pub(super) fn nth(number: usize) -> String {
    let ending = match (number / 10 % 10, number % 10) {
        (1, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        _ => "rd",
    };
    format!("{}{ending}", grouped(number))
}

pub(super) const ESTIMATED: &str =
    "Estimated from the embedding (R² is for regions left out of the fit):";

pub(super) fn measured_heading(year: Option<i64>, source: &FactSource) -> String {
    // A column such as `precip_2019_mm` is not of its row's year.
    let year =
        year.filter(|_| !source.layout.quantities.iter().all(|own| own.year_in_name().is_some()));
    let rows = year.map(|year| format!(" in the rows for {year}")).unwrap_or_default();
    format!("Measured{rows}, with percentiles among all rows of {}:", source.name())
}

/// The verdict has given the first `told` of the facts in figures.
pub(super) fn sections(
    subject: &Subject,
    facts: &[Fact],
    told: usize,
    source: &FactSource,
) -> Vec<Section> {
    let mut measured = Vec::new();
    let mut estimated = Vec::new();
    for (index, fact) in facts.iter().enumerate() {
        let heading = fact.quantity.heading();
        if let Some(value) = fact.measured.filter(|_| index >= told) {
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
