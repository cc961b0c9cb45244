//! Picks the variables that bear on a question, and reads them at a place.

use landql_core::Result;
use landql_core::words::{list, rounded};

use super::Section;
use crate::ask::intent::PROFILE;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::{Quantity, Role};
use crate::ask::source::{Record, Source};

/// The most variables in an answer, and the most when none of them is to the point.
const MOST: usize = 8;
const MOST_BESIDE_THE_POINT: usize = 4;

/// How many measured variables also have their estimate shown.
const CROSS_CHECKS: usize = 2;

/// An estimate that explains less than this of a variable in unseen regions is not given.
const USEFUL_R2: f64 = 0.3;

pub(super) struct Selection<'a> {
    pub shown: Vec<&'a Quantity>,
    /// How many of the first were asked for in so many words.
    pub asked: usize,
    /// Whether they bear on the question. If not, they are just what the table has.
    pub relevant: bool,
    /// The roles that the table lacks: those asked for, and the intent's others.
    pub lacking: [Vec<&'static Role>; 2],
}

impl<'a> Selection<'a> {
    pub fn new(question: &Question, all: &'a [Quantity]) -> Self {
        let with_role =
            |name: &'static str| all.iter().filter(move |quantity| quantity.has_role(name));
        let of_topic =
            Vec::from_iter(question.topic.roles().filter_map(|role| Role::named(role.0)));
        let mut asked_roles = question.roles.clone();
        asked_roles.sort_by_key(|role| {
            of_topic.iter().position(|other| other.name == role.name).unwrap_or(usize::MAX)
        });
        let mut shown: Vec<&Quantity> = Vec::new();
        let mut add = |more: &mut dyn Iterator<Item = &'a Quantity>, most: usize| {
            for quantity in more {
                if shown.len() < most && !shown.iter().any(|it| it.column == quantity.column) {
                    shown.push(quantity);
                }
            }
            shown.len()
        };
        add(&mut all.iter().filter(|quantity| question.columns.contains(&quantity.column)), MOST);
        let asked =
            add(&mut asked_roles.iter().filter_map(|role| with_role(role.name).next()), MOST);
        // Every role gets one variable before any gets a second.
        add(&mut of_topic.iter().filter_map(|role| with_role(role.name).next()), MOST);
        let found = add(&mut of_topic.iter().flat_map(|role| with_role(role.name)), MOST);
        let general = question.topic.is(&PROFILE);
        if general || found == 0 {
            let mut rest = PROFILE.roles().flat_map(|role| with_role(role.0)).chain(all);
            add(&mut rest, if general { MOST } else { MOST_BESIDE_THE_POINT });
        }
        let lacks = |role: &&Role| with_role(role.name).next().is_none();
        let is_asked = |role: &&Role| asked_roles.iter().any(|asked| asked.name == role.name);
        let others =
            of_topic.iter().copied().filter(|role| lacks(role) && !is_asked(role)).collect();
        let lacking = [asked_roles.iter().copied().filter(lacks).collect(), others];
        Self { relevant: found > 0 || (general && !shown.is_empty()), shown, asked, lacking }
    }

    /// What must be said first, if the table does not hold what was asked for.
    pub fn gap(&self, question: &Question) -> String {
        match &self.lacking[0][..] {
            _ if self.shown.is_empty() => format!(
                "This table has embeddings but no variables, so it holds no measurement of {}.",
                question.topic.subject
            ),
            _ if !self.relevant => format!(
                "This table has no variable about {}, so it cannot answer that directly.",
                question.topic.subject
            ),
            [] => String::new(),
            roles => format!(
                "This table has no measure of {}.",
                list(&Vec::from_iter(roles.iter().map(|role| role.noun)), "or")
            ),
        }
    }
}

/// One variable at one place.
pub(super) struct Reading<'a> {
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
    source: &Source,
) -> Result<Vec<Reading<'a>>> {
    if shown.is_empty() {
        return Ok(Vec::new());
    }
    let rows = source.run(&format!("INTERPRET {} FROM {}", subject.anchor, source.quoted()))?;
    let reading = |&quantity: &&'a Quantity| {
        let row = rows.iter().find(|row| row.text("variable") == quantity.column);
        let measured = row.and_then(|row| row.number("measured"));
        let estimate = row.and_then(Estimate::of);
        let ranked = !quantity.circular && (measured.is_some() || estimate.is_some());
        Reading {
            quantity,
            measured,
            estimate,
            percentile: row.and_then(|row| row.number("percentile")).filter(|_| ranked),
        }
    };
    Ok(shown.iter().map(reading).collect())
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

impl Reading<'_> {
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
        self.quantity.comparative(higher)
            + if self.measured.is_some() { "" } else { " (estimated)" }
    }

    /// `, 62nd percentile`
    pub fn rank(&self) -> String {
        self.percentile.map(|share| format!(", {} percentile", ordinal(share))).unwrap_or_default()
    }

    /// `about 12.1 °C, 40th percentile (90% interval ...)`, if it is not measured.
    pub fn estimated(&self) -> Option<String> {
        let estimate = self.estimate.filter(|_| self.measured.is_none())?;
        Some(format!(
            "about {}{} ({})",
            self.quantity.amount(estimate.value),
            self.rank(),
            estimate.quality(self.quantity)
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

pub(super) fn measured_heading(year: Option<i64>, source: &Source) -> String {
    let rows = year.map(|year| format!(" in the rows for {year}")).unwrap_or_default();
    format!("Measured{rows}, with percentiles among all rows of {}:", source.name())
}

pub(super) fn sections(subject: &Subject, readings: &[Reading], source: &Source) -> Vec<Section> {
    let measured = readings.iter().filter_map(|it| {
        Some(format!(
            "{}: {}{}",
            it.quantity.heading(),
            it.quantity.amount(it.measured?),
            it.rank()
        ))
    });
    let estimated = readings.iter().filter_map(|it| {
        Some(format!("{}, which is not measured here: {}", it.quantity.heading(), it.estimated()?))
    });
    let checks = readings.iter().filter_map(|Reading { quantity, measured, estimate, .. }| {
        let measured = measured.filter(|_| !quantity.circular)?;
        let estimate = estimate.as_ref()?;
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
    });
    vec![
        Section::list("measured", measured_heading(subject.year, source), measured.collect()),
        Section::list(
            "estimated",
            ESTIMATED.into(),
            estimated.chain(checks.take(CROSS_CHECKS)).collect(),
        ),
    ]
}
