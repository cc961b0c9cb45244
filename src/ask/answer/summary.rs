//! The opening of an answer about one place: what its values add up to.

use landql_core::words::list;

use super::site::{in_full, preposition};
use super::values::{Reading, Selection, ordinal};
use crate::ask::intent::Intent;
use crate::ask::question::Question;
use crate::ask::roles::capitalised;

/// A value is high or low if its percentile is this far from the middle.
const NOTABLE: f64 = 17.0;

/// How many values the opening gives as figures, and how many as traits.
const FIGURES: usize = 2;
const TRAITS: usize = 5;

pub(super) fn of_place(
    question: &Question,
    selection: &Selection,
    readings: &[Reading],
) -> Vec<String> {
    let subject = &question.subjects[0];
    let place = format!("{} {}", capitalised(preposition(subject)), in_full(subject));
    if question.topic.is_hazard() && selection.relevant {
        return balance(question.topic, &place, readings);
    }
    let count = if selection.asked > 0 { selection.asked.min(FIGURES + 1) } else { FIGURES };
    let known = Vec::from_iter(readings.iter().filter(|reading| reading.value().is_some()));
    let (first, rest) = known.split_at(count.min(known.len()));
    let Some((leading, more)) = first.split_first() else {
        let unknown =
            format!("{place}, the table has no value for any variable that bears on this.");
        return Vec::from_iter((!readings.is_empty()).then_some(unknown));
    };
    let mut sentences = vec![format!("{place}, {} {}.", leading.quantity.label, figure(leading))];
    sentences.extend(more.iter().map(|it| format!("{} {}.", it.quantity.heading(), figure(it))));
    sentences.push(traits("It also", rest.iter().copied()));
    sentences
}

/// What sets a place apart, without figures.
pub(super) fn traits<'a>(who: &str, readings: impl Iterator<Item = &'a Reading<'a>>) -> String {
    let mut traits =
        Vec::from_iter(readings.filter_map(|it| Some(it.comparative(lean(it)? > 0.0))));
    traits.dedup();
    traits.truncate(TRAITS);
    match traits[..] {
        [] => String::new(),
        _ => format!("{} has {} than most of the table.", capitalised(who), list(&traits, "and")),
    }
}

/// `is 1,540 mm, which is high for this table (82nd percentile)`
fn figure(reading: &Reading) -> String {
    let standing = match reading.percentile {
        _ if reading.is_doubtful() => {
            ", which may be far off, as the place is unlike those that the estimate was fitted on"
                .into()
        }
        None => String::new(),
        Some(share) => {
            let level = match lean(reading) {
                Some(..-40.0) => "very low",
                Some(..0.0) => "low",
                Some(40.0..) => "very high",
                Some(_) => "high",
                None => "ordinary",
            };
            format!(", which is {level} for this table ({} percentile)", ordinal(share))
        }
    };
    format!("is {}{standing}", reading.amount().unwrap_or_default())
}

/// How far above the middle a value's percentile is, if it is notably far.
fn lean(reading: &Reading) -> Option<f64> {
    let lean = reading.percentile? - 50.0;
    // Ties share a percentile, so a 0 above the 25th may be what most of the table has.
    let usual_zero = reading.measured == Some(0.0) && (-25.0..0.0).contains(&lean);
    (lean.abs() >= NOTABLE && !usual_zero && !reading.is_doubtful()).then_some(lean)
}

/// 1 if a high value points to the hazard, and -1 if a low one does.
pub(super) fn direction(hazard: &Intent, reading: &Reading) -> Option<f64> {
    hazard.roles().find(|role| reading.quantity.has_role(role.0)).map(|role| role.1)
}

/// Which indicators point to a hazard, and which away. They are counted, and never scored.
fn balance(hazard: &Intent, place: &str, readings: &[Reading]) -> Vec<String> {
    let (mut towards, mut away, mut middling) = (Vec::new(), Vec::new(), Vec::new());
    for reading in readings.iter().filter(|it| it.percentile.is_some() && !it.is_doubtful()) {
        match (direction(hazard, reading), lean(reading)) {
            (Some(sign), Some(lean)) if sign * lean > 0.0 => {
                towards.push(reading.comparative(lean > 0.0))
            }
            (Some(_), Some(lean)) => away.push(reading.comparative(lean > 0.0)),
            (Some(_), None) => middling.push(reading),
            (None, _) => {}
        }
    }
    let count = towards.len() + away.len() + middling.len();
    let what = hazard.subject;
    let verdict = match (towards.len(), away.len()) {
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
    };
    let mut sentences = vec![format!("{place}, {verdict}.")];
    for (traits, effect) in [(towards, "add to"), (away, "lessen")] {
        let also = if sentences.len() > 1 { " also" } else { "" };
        let sentence = || {
            format!(
                "It{also} has {} than most of the table, which can {effect} {what}.",
                list(&traits, "and")
            )
        };
        sentences.extend((!traits.is_empty()).then(sentence));
    }
    let nouns = Vec::from_iter(middling.iter().map(|reading| &reading.quantity.noun));
    sentences.push(match middling[..] {
        [] => String::new(),
        [only] => format!("Its {} {}.", nouns[0], figure(only)),
        _ => format!("Its {} are unremarkable.", list(&nouns, "and")),
    });
    sentences
}

fn point(count: usize) -> &'static str {
    if count == 1 { "points" } else { "point" }
}
