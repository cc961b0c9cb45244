//! Sets places side by side.
//!
//! For a hazard, the verdict says what each of two places has that can add to it. Otherwise it gives
//! the leading variables in figures, and the rest in words.

use landql_core::Result;
use landql_core::words::{list, rounded};

use super::facts::{self, ESTIMATED, Fact, measured_heading, ordinal};
use super::hazard::{self, direction};
use super::site::preposition;
use super::variables::ChosenVariables;
use super::{Finding, Section, axes, describe, likeness, limits};
use crate::ask::form::{Direction, Statistic};
use crate::ask::intent::{COMPARISON, Intent, PROFILE};
use crate::ask::question::{Question, Subject};
use crate::ask::roles::capitalised;
use crate::ask::source::FactSource;
use crate::ask::units::Unit;

/// Two values differ notably if their percentiles are this far apart.
const NOTABLE: f64 = 15.0;

/// How many more differences the verdict names, after the first.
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

pub(super) fn answer(question: &Question, source: &FactSource) -> Result<Finding> {
    let subjects = &question.subjects[..];
    let chosen = ChosenVariables::new(question, source);
    let read = |subject| facts::read(question, subject, &chosen.shown, source);
    let facts = subjects.iter().map(read).collect::<Result<Vec<_>>>()?;

    let mut verdict = vec![chosen.gap(question), same_rows(subjects)];
    let mut details = Vec::new();
    if question.asks_likeness || (facts[0].is_empty() && question.topic.is(&PROFILE)) {
        verdict.extend(likeness::of_first(subjects, source)?);
    } else if question.topic.is(&PROFILE) && question.is_broad {
        details.push(Section::paragraph("likeness", likeness::of_first(subjects, source)?));
    }
    for (subject, facts) in subjects.iter().zip(&facts) {
        verdict.extend(describe::tests(question, subject, facts));
    }
    if chosen.relevant
        && question.filters.all.is_empty()
        && (chosen.asked > 0 || !question.asks_likeness)
    {
        verdict.extend(contrasts(question, &chosen, &facts));
    }

    details.extend(sections(subjects, &facts, source));
    let needs_embedding = facts.iter().any(|own| facts::needs_embedding(question, own));
    if question.is_broad && needs_embedding && subjects.len() == 2 {
        details.push(axes::section(subjects, &chosen.shown, source)?);
    }
    let mut limits = limits::of_places(question, &chosen, &facts);
    limits.extend(question.asks_likeness.then(|| COMPARISON.caveat.into()));
    Ok(Finding { verdict, details, limits })
}

/// Says so if one site answers for two of the places.
fn same_rows(subjects: &[Subject]) -> String {
    for (index, first) in subjects.iter().enumerate() {
        let is_same = |other: &&Subject| other.condition_in_year() == first.condition_in_year();
        if let Some(second) = subjects[index + 1..].iter().find(is_same) {
            return format!(
                "The same rows answer for both {} and {}, so this table cannot tell them apart.",
                first.short, second.short
            );
        }
    }
    String::new()
}

/// How the places differ in what was asked about.
fn contrasts(question: &Question, chosen: &ChosenVariables, facts: &[Vec<Fact>]) -> Vec<String> {
    let subjects = &question.subjects[..];
    let leading = 0..chosen.in_figures();
    if question.statistic == Statistic::Spread {
        let ranges = subjects.iter().zip(facts);
        return ranges
            .flat_map(|(subject, own)| describe::ranges(subject, &own[leading.clone()]))
            .collect();
    }
    if question.topic.is_hazard() && subjects.len() > 2 {
        let weighed = |(subject, own): (&Subject, &Vec<Fact>)| {
            hazard::balance(question.topic, &describe::opening(subject), own).swap_remove(0)
        };
        return subjects.iter().zip(facts).map(weighed).collect();
    }
    let ([first, second], [here, there]) = (subjects, facts) else {
        return leading.map(|index| in_order(question, facts, index)).collect();
    };

    let pairs: Vec<_> = FactPair::all([here, there]).collect();
    if question.topic.is_hazard() {
        let swapped: Vec<_> = pairs.iter().map(|pair| pair.swapped()).collect();
        let mut sentences = Vec::from_iter(added_hazard(question.topic, &pairs, first, second));
        sentences.extend(added_hazard(question.topic, &swapped, second, first));
        if !sentences.is_empty() {
            return sentences;
        }
    }

    let (leading, rest) = pairs.split_at(leading.end);
    let mut sentences: Vec<_> = leading.iter().map(|&pair| figures(pair, first, second)).collect();
    if let Some(traits) = differences(rest.iter().copied()) {
        let place = capitalised(&first.short);
        sentences.push(format!("{place} also has {traits} than {}.", second.short));
    }
    sentences
}

/// Three or more places in the order of one variable.
fn in_order(question: &Question, facts: &[Vec<Fact>], variable: usize) -> String {
    let all = question.subjects.iter().zip(facts.iter().map(|own| &own[variable]));
    let mut known: Vec<_> =
        all.filter_map(|(subject, fact)| Some((fact.value()?, subject, fact))).collect();
    let is_lowest = question.direction == Direction::Lowest && variable == 0;
    known.sort_by(|a, b| if is_lowest { a.0.total_cmp(&b.0) } else { b.0.total_cmp(&a.0) });

    let heading = facts[0][variable].quantity.heading();
    let named = |&(_, subject, fact): &(f64, &Subject, &Fact)| {
        format!("{} ({})", subject.short, fact.amount().unwrap_or_default())
    };
    let names: Vec<_> = known.iter().map(named).collect();
    match &names[..] {
        [] | [_] => format!("{heading} is known for too few of these places to compare them."),
        [first, rest @ ..] => format!(
            "{heading} is {} {} {first}, then {}.",
            if is_lowest { "lowest" } else { "highest" },
            preposition(known[0].1),
            list(rest, "and")
        ),
    }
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

    let Some((value, other_value)) = pair.here.value().zip(pair.there.value()) else {
        let lacking = if pair.here.value().is_none() { here } else { there };
        return format!("{heading} is not measured {lacking}, so the two cannot be compared.");
    };
    if value == other_value {
        format!("{heading} is the same {here} and {there}: {amount}.")
    } else if pair.is_distinct() {
        let quantity = pair.here.quantity;
        let way = if value > other_value { "higher" } else { "lower" };
        let gap = quantity.difference((value - other_value).abs());
        // A temperature's zero is arbitrary, so it has no ratio.
        let has_ratio = value > 0.0
            && other_value > 0.0
            && quantity.role.is_some()
            && !quantity.likely_unit().is_some_and(Unit::is_temperature);
        let ratio =
            has_ratio.then(|| format!(", or {} times as much", rounded(value / other_value)));
        format!(
            "{heading} is {gap} {way} {here} than {there}: {amount} against {other}{}.",
            ratio.unwrap_or_default()
        )
    } else {
        format!(
            "{heading} cannot be told apart by this table: {amount} {here}, and {other} {there}."
        )
    }
}

/// The lists of measured and of estimated values, with every place on each line.
fn sections(subjects: &[Subject], facts: &[Vec<Fact>], source: &FactSource) -> Vec<Section> {
    let lines = |describe: &dyn Fn(&Fact) -> Option<String>| {
        let mut lines = Vec::new();
        for (index, here) in facts[0].iter().enumerate() {
            let places = subjects.iter().zip(facts.iter().map(|own| &own[index]));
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

    let year =
        subjects[0].year.filter(|_| subjects.iter().all(|other| other.year == subjects[0].year));
    vec![
        Section::list("measured", measured_heading(year, source), lines(&measured)),
        Section::list("estimated", ESTIMATED.into(), lines(&|fact| fact.estimated())),
    ]
}
