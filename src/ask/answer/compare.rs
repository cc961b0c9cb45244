//! Sets two places side by side.
//!
//! For a hazard, the opening says what each place has that can add to it. Otherwise it compares
//! the leading variable in figures and the rest in words. Last comes how alike the embeddings are.

use landql_core::Result;
use landql_core::words::list;

use super::Section;
use super::facts::{ESTIMATED, Fact, measured_heading, ordinal};
use super::site::{in_full, preposition};
use super::summary::direction;
use crate::ask::intent::Intent;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::capitalised;
use crate::ask::source::FactSource;

/// Two values differ notably if their percentiles are this far apart.
const NOTABLE: f64 = 15.0;

/// How many more differences the opening names, after the first.
const DIFFERENCES: usize = 5;

/// One variable at both places.
#[derive(Clone, Copy)]
struct FactPair<'a> {
    here: &'a Fact<'a>,
    there: &'a Fact<'a>,
}

impl<'a> FactPair<'a> {
    fn all([here, there]: [&'a [Fact<'a>]; 2]) -> impl Iterator<Item = Self> {
        here.iter().zip(there).map(|(here, there)| Self { here, there })
    }

    fn swapped(self) -> Self {
        Self { here: self.there, there: self.here }
    }

    /// Whether the intervals of estimates leave no doubt of which is higher.
    fn is_distinct(self) -> bool {
        let range = |fact: &Fact| match fact.measured {
            Some(value) => Some((value, value)),
            None => fact.estimate.filter(|_| !fact.is_doubtful())?.interval,
        };
        let ranges = range(self.here).zip(range(self.there));
        ranges.is_some_and(|((low, high), (other_low, other_high))| {
            high < other_low || other_high < low
        })
    }

    /// The first's percentile less the second's, if that is notable.
    fn gap(self) -> Option<f64> {
        let gap = self.here.percentile? - self.there.percentile?;
        (gap.abs() >= NOTABLE && self.is_distinct()).then_some(gap)
    }
}

pub(super) fn summary(
    question: &Question,
    facts: [&[Fact]; 2],
    source: &FactSource,
) -> Result<Vec<String>> {
    let first = &question.subjects[0];
    let second = &question.subjects[1];
    let is_ranked =
        |pair: &FactPair| pair.here.percentile.is_some() && pair.there.percentile.is_some();
    let pairs: Vec<_> = FactPair::all(facts).filter(is_ranked).collect();

    let mut sentences = Vec::new();
    if question.topic.is_hazard() {
        let swapped: Vec<_> = pairs.iter().map(|pair| pair.swapped()).collect();
        sentences.extend(added_hazard(question.topic, &pairs, first, second));
        sentences.extend(added_hazard(question.topic, &swapped, second, first));
    }
    if sentences.is_empty()
        && let Some((&leading, rest)) = pairs.split_first()
    {
        sentences.push(figures(leading, first, second));
        if let Some(traits) = differences(rest.iter().copied()) {
            let place = capitalised(&first.short);
            sentences.push(format!("{place} also has {traits} than {}.", second.short));
        }
    }
    sentences.push(likeness(first, second, source)?);
    Ok(sentences)
}

/// The first few notable differences: `steeper slopes and less clay`.
fn differences<'a>(pairs: impl Iterator<Item = FactPair<'a>>) -> Option<String> {
    let traits = pairs.filter_map(|pair| Some(pair.here.comparative(pair.gap()? > 0.0)));
    let traits: Vec<_> = traits.take(DIFFERENCES).collect();
    (!traits.is_empty()).then(|| list(&traits, "and"))
}

/// What a place has, more than the other, that points to a hazard.
fn added_hazard(
    hazard: &Intent,
    pairs: &[FactPair],
    place: &Subject,
    other: &Subject,
) -> Option<String> {
    let adds = |pair: &FactPair| {
        pair.gap().zip(direction(hazard, pair.here)).is_some_and(|(gap, sign)| gap * sign > 0.0)
    };
    let traits = differences(pairs.iter().copied().filter(adds))?;
    let place = capitalised(&place.short);
    Some(format!("{place} has {traits} than {}, which can add to {}.", other.short, hazard.about))
}

/// Compares one variable, with both of its values.
fn figures(pair: FactPair, first: &Subject, second: &Subject) -> String {
    let [amount, other] = [pair.here, pair.there].map(|fact| fact.amount().unwrap_or_default());
    let [here, there] =
        [first, second].map(|subject| format!("{} {}", preposition(subject), subject.short));
    let heading = pair.here.quantity.heading();

    if amount == other {
        format!("{heading} is the same {here} and {there}: {amount}.")
    } else if pair.is_distinct() {
        let way = if pair.here.value() > pair.there.value() { "higher" } else { "lower" };
        format!("{heading} is {way} {here} than {there}: {amount} against {other}.")
    } else {
        format!(
            "{heading} cannot be told apart by this table: {amount} {here}, and {other} {there}."
        )
    }
}

/// The similarity of the two, against that of the first to every other row.
fn likeness(first: &Subject, second: &Subject, source: &FactSource) -> Result<String> {
    if first.condition_in_year() == second.condition_in_year() {
        return Ok(format!(
            "The same site answers for both {} and {}, so this table cannot tell them apart.",
            first.short, second.short
        ));
    }

    let table = source.quoted();
    let [a, b] = [first, second].map(|subject| {
        format!("(SELECT avg(embedding) FROM {table} WHERE {})", subject.condition_in_year())
    });
    let rows = source.run(&format!("SELECT cosine({a}, {b}) AS similarity"))?;
    let Some(similarity) = rows[0].number("similarity") else { return Ok(String::new()) };

    // The margin keeps the second place from counting as closer than itself.
    let year = second.year.map(|year| format!(" WHERE year = {year}")).unwrap_or_default();
    let rows = source.run(&format!(
        "SELECT avg(CASE WHEN cosine(embedding, {a}) > {:.6} THEN 100 ELSE 0 END) AS closer \
         FROM {table}{year}",
        similarity + 1e-6
    ))?;
    let closer = rows[0].number("closer").unwrap_or(50.0);

    let (verdict, share) = match closer {
        ..1.0 => ("very alike", "under 1%".into()),
        ..5.0 => ("very alike", format!("only {closer:.0}%")),
        ..25.0 => ("somewhat alike", format!("{closer:.0}%")),
        _ => ("unalike", format!("{closer:.0}%")),
    };
    let [a, b] = [first, second].map(|subject| {
        if first.year == second.year { subject.short.clone() } else { in_full(subject) }
    });
    Ok(format!(
        "For this table the two look {verdict}: their similarity is {similarity:.3}, and \
         {share} of the table is more like {a} than {b} is."
    ))
}

/// The lists of measured and of estimated values, with both places on each line.
pub(super) fn sections(
    subjects: &[Subject],
    facts: [&[Fact]; 2],
    source: &FactSource,
) -> Vec<Section> {
    let lines = |describe: &dyn Fn(&Fact) -> Option<String>| {
        let mut lines = Vec::new();
        for FactPair { here, there } in FactPair::all(facts) {
            let places = subjects.iter().zip([here, there]);
            let parts: Vec<_> = places
                .filter_map(|(subject, fact)| {
                    Some(format!("{} {}", subject.short, describe(fact)?))
                })
                .collect();
            if !parts.is_empty() {
                lines.push(format!("{}: {}", here.quantity.heading(), parts.join("; ")));
            }
        }
        lines
    };
    let measured = |fact: &Fact| {
        let rank = fact.percentile.map(|share| format!(" ({} percentile)", ordinal(share)));
        Some(fact.quantity.amount(fact.measured?) + &rank.unwrap_or_default())
    };

    let year = subjects[0].year.filter(|_| subjects[0].year == subjects[1].year);
    vec![
        Section::list("measured", measured_heading(year, source), lines(&measured)),
        Section::list("estimated", ESTIMATED.into(), lines(&|fact| fact.estimated())),
    ]
}
