//! Describes one place: the variables that were named, or all that bear on a subject.

use landql_core::Result;
use landql_core::words::list;

use super::facts::{self, Fact};
use super::site::{name, preposition};
use super::variables::ChosenVariables;
use super::{Finding, Section, axes, hazard, limits, similar};
use crate::ask::form::Statistic;
use crate::ask::intent::PROFILE;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::capitalised;
use crate::ask::source::FactSource;

/// How many values the verdict gives in words, after those in figures.
const TRAITS: usize = 5;

pub(super) fn answer(question: &Question, source: &FactSource) -> Result<Finding> {
    let subject = &question.subjects[0];
    let chosen = ChosenVariables::new(question, source);
    let facts = facts::read(question, subject, &chosen.shown, source)?;
    let (leading, rest) = facts.split_at(chosen.in_figures());

    let mut verdict = vec![chosen.gap(question)];
    let mut details = Vec::new();
    let mut told = 0;
    if !question.filters.all.is_empty() {
        verdict.extend(tests(question, subject, &facts));
    } else if question.topic.is_hazard() && chosen.relevant {
        verdict.extend(hazard::balance(question.topic, &opening(subject), &facts));
        told = chosen.asked;
        verdict.extend(figures(subject, &facts[..told]));
    } else if question.statistic == Statistic::Spread {
        verdict.extend(ranges(subject, leading));
        details.push(Section::paragraph("mean", figures(subject, leading)));
    } else if chosen.relevant {
        told = leading.len();
        verdict.extend(figures(subject, leading));
        verdict.push(traits(rest));
        details.push(Section::paragraph("spread", ranges(subject, leading)));
    }

    if question.is_broad || facts.iter().any(|fact| fact.measured.is_none()) {
        details.extend(facts::sections(subject, &facts, told, source));
    }
    if question.is_broad && facts::needs_embedding(question, &facts) {
        details.push(axes::section(&question.subjects, &chosen.shown, source)?);
    }
    // A table with no variables can still say what the place is like.
    if question.is_broad
        && (question.topic.is(&PROFILE) || facts.is_empty())
        && question.filters.all.is_empty()
    {
        let alike = similar::in_passing(question, source)?;
        match facts.is_empty() {
            true => verdict.push(alike),
            false => details.push(Section::paragraph("similar", [alike])),
        }
    }
    Ok(Finding { verdict, details, limits: limits::of_places(question, &chosen, &[facts]) })
}

/// `At Boise, Idaho`
pub(super) fn opening(subject: &Subject) -> String {
    format!("{} {}", capitalised(preposition(subject)), name(subject))
}

fn figures(subject: &Subject, facts: &[Fact]) -> Vec<String> {
    let sentence = |(index, fact): (usize, &Fact)| match index {
        0 => format!("{}, {} {}.", opening(subject), fact.quantity.label, fact.figure()),
        _ => format!("{} {}.", fact.quantity.heading(), fact.figure()),
    };
    facts.iter().enumerate().map(sentence).collect()
}

/// How the rows of an area differ.
pub(super) fn ranges(subject: &Subject, facts: &[Fact]) -> Vec<String> {
    let sentence = |fact: &Fact| {
        Some(format!("Across {}, {} {}.", subject.short, fact.quantity.noun, fact.range()?))
    };
    facts.iter().filter_map(sentence).collect()
}

/// Whether a place meets each of the question's conditions.
pub(super) fn tests(question: &Question, subject: &Subject, facts: &[Fact]) -> Vec<String> {
    let mut sentences = Vec::new();
    for filter in &question.filters.all {
        let quantity = &filter.quantity;
        let fact = facts.iter().find(|fact| fact.quantity.column == quantity.column);
        let outcome = match fact.and_then(|fact| fact.measured) {
            Some(value) => {
                let not = if filter.passes(value) { "" } else { "not " };
                format!("{}, which is {not}{}", quantity.amount(value), filter.bound())
            }
            None => "not measured".into(),
        };
        sentences.push(format!("{}, {} is {outcome}.", opening(subject), quantity.label));
    }
    sentences
}

/// What else sets a place apart, without figures.
fn traits(facts: &[Fact]) -> String {
    let notable = |fact: &Fact| Some(fact.comparative(fact.notable_offset()? > 0.0));
    let mut traits: Vec<_> = facts.iter().filter_map(notable).collect();
    traits.dedup();
    traits.truncate(TRAITS);
    if traits.is_empty() {
        return String::new();
    }
    format!("It also has {} than most of the table.", list(&traits, "and"))
}
