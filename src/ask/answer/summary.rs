//! The opening of an answer about one place: what its values add up to.

use super::site::{in_full, preposition};
use super::values::{Reading, Selection};
use crate::ask::intent::Intent;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::capitalised;
use crate::ask::source::Source;
use crate::error::list;

/// A value is high or low if its percentile is this far from the middle.
const NOTABLE: f64 = 17.0;

/// How many values the opening gives as figures, and how many as traits.
const FIGURES: usize = 2;
const TRAITS: usize = 5;

pub(super) fn of_place(
    question: &Question,
    selection: &Selection,
    readings: &[Reading],
    source: &Source,
) -> Vec<String> {
    let subject = &question.subjects[0];
    if question.topic.is_hazard() && selection.relevant {
        return vec![balance(question.topic, subject, readings, source)];
    }
    let count = if selection.asked > 0 { selection.asked.min(FIGURES + 1) } else { FIGURES };
    let known = Vec::from_iter(readings.iter().filter(|reading| reading.value().is_some()));
    let (first, rest) = known.split_at(count.min(known.len()));
    let place = format!("{} {}", capitalised(preposition(subject)), in_full(subject));
    if first.is_empty() {
        let unknown =
            format!("{place}, the table has no value for any variable that bears on this.");
        return Vec::from_iter((!readings.is_empty()).then_some(unknown));
    }
    let figures = Vec::from_iter(first.iter().map(|reading| figure(reading)));
    let also = notable(rest.iter().copied());
    vec![
        format!("{place}, {}.", figures.join("; ")),
        if also.is_empty() {
            String::new()
        } else {
            format!("Against the rest of the table, it also has {}.", list(&also, "and"))
        },
    ]
}

/// What sets a place apart, without figures.
pub(super) fn traits(subject: &Subject, readings: &[Reading], source: &Source) -> String {
    match &notable(readings.iter())[..] {
        [] => String::new(),
        all => format!(
            "Against the rest of {}, {} has {}.",
            source.name(),
            subject.short,
            list(all, "and")
        ),
    }
}

fn figure(reading: &Reading) -> String {
    let standing = match reading.percentile {
        None => String::new(),
        Some(..3.0) => ", among the lowest in the table".into(),
        Some(97.0..) => ", among the highest in the table".into(),
        Some(share @ ..40.0) => {
            format!(", lower than in {:.0}% of the table", 100.0 - share.round())
        }
        Some(share @ 60.0..) => format!(", higher than in {:.0}% of the table", share.round()),
        Some(_) => ", near the middle of the table".into(),
    };
    format!("{} is {}{standing}", reading.quantity.noun, reading.amount().unwrap_or_default())
}

/// How far above the middle a value's percentile is, if it is notably far.
pub(super) fn lean(reading: &Reading) -> Option<f64> {
    reading.percentile.map(|share| share - 50.0).filter(|lean| lean.abs() >= NOTABLE)
}

/// `steep slopes`, or `a high biomass`.
fn trait_of(reading: &Reading, lean: f64) -> String {
    let high = usize::from(lean > 0.0);
    let words =
        reading.quantity.role.map(|role| role.extremes[high]).filter(|words| !words.is_empty());
    let words = words.map_or_else(
        || format!("{} {}", ["low", "high"][high], reading.quantity.noun),
        str::to_owned,
    );
    if reading.measured.is_some() { words } else { format!("{words} (estimated)") }
}

fn notable<'a>(readings: impl Iterator<Item = &'a Reading<'a>>) -> Vec<String> {
    let mut traits =
        Vec::from_iter(readings.filter_map(|reading| Some(trait_of(reading, lean(reading)?))));
    traits.dedup();
    traits.truncate(TRAITS);
    traits
}

/// 1 if a high value points to the hazard, and -1 if a low one does.
pub(super) fn direction(hazard: &Intent, reading: &Reading) -> Option<f64> {
    hazard.roles().find(|role| reading.quantity.has_role(role.0)).map(|role| role.1)
}

/// Which indicators point to a hazard, and which away. They are counted, and never scored.
fn balance(hazard: &Intent, subject: &Subject, readings: &[Reading], source: &Source) -> String {
    let (mut towards, mut away, mut middling) = (Vec::new(), Vec::new(), Vec::new());
    for reading in readings.iter().filter(|reading| reading.percentile.is_some()) {
        match (direction(hazard, reading), lean(reading)) {
            (Some(sign), Some(lean)) if sign * lean > 0.0 => towards.push(trait_of(reading, lean)),
            (Some(_), Some(lean)) => away.push(trait_of(reading, lean)),
            (Some(_), None) => middling.push(reading.quantity.noun.clone()),
            (None, _) => {}
        }
    }
    let (count, what) = (towards.len() + away.len() + middling.len(), hazard.subject);
    let opening = format!("{} {}", capitalised(preposition(subject)), in_full(subject));
    let (indicators, point) =
        if count == 1 { ("the one indicator", "points") } else { ("the indicators", "point") };
    let verdict = match (towards.len(), away.len()) {
        _ if count == 0 => {
            return format!("{opening}, the table has no value for any indicator of {what}.");
        }
        (0, 0) => format!("{} not stand out", if count == 1 { "does" } else { "do" }),
        (_, 0) if 2 * towards.len() >= count => format!("{point} towards it"),
        (0, _) if 2 * away.len() >= count => format!("{point} away from it"),
        (0, _) | (_, 0) => "are mostly unremarkable".into(),
        _ => "are mixed".into(),
    };
    let mut text =
        format!("{opening}, {indicators} of {what} that {} holds {verdict}.", source.name());
    if !towards.is_empty() {
        text += &format!(
            " Against the rest of the table it has {}, which can add to {what}.",
            list(&towards, "and")
        );
    }
    if !away.is_empty() {
        let start =
            if towards.is_empty() { "Against the rest of the table it has" } else { "It also has" };
        text += &format!(
            " {start} {}, which can lessen {}.",
            list(&away, "and"),
            if towards.is_empty() { what } else { "it" }
        );
    }
    if !middling.is_empty() {
        let verb = if middling.len() == 1 { "is" } else { "are" };
        text += &format!(" Its {} {verb} near the middle of the table.", list(&middling, "and"));
    }
    text
}
