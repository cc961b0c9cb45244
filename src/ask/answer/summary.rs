//! The opening of an answer about one place: what its values add up to.

use landql_core::words::list;

use super::facts::{Fact, ordinal};
use super::site::{in_full, preposition};
use super::variables::ChosenVariables;
use crate::ask::intent::Intent;
use crate::ask::question::Question;
use crate::ask::roles::capitalised;

/// A value is high or low if its percentile is this far from the middle.
const NOTABLE: f64 = 17.0;

/// How many values the opening gives as figures, and how many as traits.
const FIGURES: usize = 2;
const TRAITS: usize = 5;

/// There must be at least one fact.
pub(super) fn of_place(
    question: &Question,
    chosen: &ChosenVariables,
    facts: &[Fact],
) -> Vec<String> {
    let subject = &question.subjects[0];
    let place = format!("{} {}", capitalised(preposition(subject)), in_full(subject));
    if question.topic.is_hazard() && chosen.relevant {
        return balance(question.topic, &place, facts);
    }

    // What was asked for by name is given in figures, up to one more than usual.
    let count = if chosen.asked > 0 { chosen.asked.min(FIGURES + 1) } else { FIGURES };
    let known: Vec<_> = facts.iter().filter(|fact| fact.value().is_some()).collect();
    let (first, rest) = known.split_at(count.min(known.len()));
    let Some((leading, more)) = first.split_first() else {
        return vec![format!(
            "{place}, the table has no value for any variable that bears on this."
        )];
    };

    let mut sentences = vec![format!("{place}, {} {}.", leading.quantity.label, figure(leading))];
    for fact in more {
        sentences.push(format!("{} {}.", fact.quantity.heading(), figure(fact)));
    }
    sentences.push(traits("It also", rest.iter().copied()));
    sentences
}

/// What sets a place apart, without figures.
pub(super) fn traits<'a>(who: &str, facts: impl Iterator<Item = &'a Fact<'a>>) -> String {
    let mut traits: Vec<_> =
        facts.filter_map(|fact| Some(fact.comparative(notable_offset(fact)? > 0.0))).collect();
    traits.dedup();
    traits.truncate(TRAITS);
    if traits.is_empty() {
        return String::new();
    }
    format!("{} has {} than most of the table.", capitalised(who), list(&traits, "and"))
}

/// `is 1,540 mm, which is high for this table (82nd percentile)`
fn figure(fact: &Fact) -> String {
    let standing = match fact.percentile {
        _ if fact.is_doubtful() => {
            ", which may be far off, as the place is unlike those that the estimate was fitted on"
                .into()
        }
        None => String::new(),
        Some(share) => {
            let level = match notable_offset(fact) {
                Some(..-40.0) => "very low",
                Some(..0.0) => "low",
                Some(40.0..) => "very high",
                Some(_) => "high",
                None => "ordinary",
            };
            format!(", which is {level} for this table ({} percentile)", ordinal(share))
        }
    };
    format!("is {}{standing}", fact.amount().unwrap_or_default())
}

/// How far above the middle a value's percentile is, if it is notably far.
fn notable_offset(fact: &Fact) -> Option<f64> {
    let offset = fact.percentile? - 50.0;
    // Ties share a percentile, so a 0 above the 25th may be what most of the table has.
    let usual_zero = fact.measured == Some(0.0) && (-25.0..0.0).contains(&offset);
    (offset.abs() >= NOTABLE && !usual_zero && !fact.is_doubtful()).then_some(offset)
}

/// 1 if a high value points to the hazard, and -1 if a low one does.
pub(super) fn direction(hazard: &Intent, fact: &Fact) -> Option<f64> {
    hazard.roles().find(|(role, _)| fact.quantity.has_role(role)).map(|(_, sign)| sign)
}

/// Which indicators point to a hazard, and which away. They are counted, and never scored.
fn balance(hazard: &Intent, place: &str, facts: &[Fact]) -> Vec<String> {
    let mut towards = Vec::new();
    let mut away = Vec::new();
    let mut middling = Vec::new();
    for fact in facts.iter().filter(|fact| fact.percentile.is_some() && !fact.is_doubtful()) {
        match (direction(hazard, fact), notable_offset(fact)) {
            (Some(sign), Some(offset)) if sign * offset > 0.0 => {
                towards.push(fact.comparative(offset > 0.0))
            }
            (Some(_), Some(offset)) => away.push(fact.comparative(offset > 0.0)),
            (Some(_), None) => middling.push(fact),
            (None, _) => {}
        }
    }

    let what = hazard.about;
    let verdict = verdict(what, towards.len(), away.len(), middling.len());
    let mut sentences = vec![format!("{place}, {verdict}.")];
    for (traits, effect) in [(towards, "add to"), (away, "lessen")] {
        if traits.is_empty() {
            continue;
        }
        let also = if sentences.len() > 1 { " also" } else { "" };
        let traits = list(&traits, "and");
        sentences.push(format!(
            "It{also} has {traits} than most of the table, which can {effect} {what}."
        ));
    }

    let nouns: Vec<_> = middling.iter().map(|fact| &fact.quantity.noun).collect();
    sentences.push(match middling[..] {
        [] => String::new(),
        [only] => format!("Its {} {}.", nouns[0], figure(only)),
        _ => format!("Its {} are unremarkable.", list(&nouns, "and")),
    });
    sentences
}

/// Says how many indicators point each way.
fn verdict(what: &str, towards: usize, away: usize, middling: usize) -> String {
    let count = towards + away + middling;
    let point = |indicators: usize| if indicators == 1 { "points" } else { "point" };
    match (towards, away) {
        _ if count == 0 => format!("the table has no dependable value for any indicator of {what}"),
        _ if count == 1 => {
            format!("the table has only one indicator of {what}, which is too little to judge by")
        }
        (0, 0) => format!("none of the table's {count} indicators of {what} stands out"),
        (raised, 0) => format!(
            "{raised} of the table's {count} indicators {} towards {what}, and none away",
            point(raised)
        ),
        (0, lowered) => format!(
            "{lowered} of the table's {count} indicators {} away from {what}, and none towards it",
            point(lowered)
        ),
        (raised, lowered) => format!(
            "the table's {count} indicators are mixed: {raised} {} towards {what}, and \
             {lowered} away",
            point(raised)
        ),
    }
}
