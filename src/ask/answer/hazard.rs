//! Weighs the indicators of flooding or drought at a place.

use landql_core::words::list;

use super::facts::Fact;
use crate::ask::intent::Intent;

/// Indicators are not mixed if this many times as many point one way.
const CLEARLY: usize = 3;

/// 1 if a high value points to the hazard, and -1 if a low one does.
pub(super) fn direction(hazard: &Intent, fact: &Fact) -> Option<f64> {
    hazard.roles().find(|(role, _)| fact.quantity.has_role(role)).map(|(_, sign)| sign)
}

/// Which indicators point to a hazard, and which away. They are counted, and never scored.
pub(super) fn balance(hazard: &Intent, place: &str, facts: &[Fact]) -> Vec<String> {
    let mut towards = Vec::new();
    let mut away = Vec::new();
    let mut middling = Vec::new();
    for fact in facts.iter().filter(|fact| fact.percentile.is_some() && !fact.is_doubtful()) {
        match (direction(hazard, fact), fact.notable_offset()) {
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
        [only] => format!("Its {} {}.", nouns[0], only.figure()),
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
        (raised, lowered) if raised >= CLEARLY * lowered => format!(
            "{raised} of the table's {count} indicators point towards {what}, and only {lowered} away"
        ),
        (raised, lowered) if lowered >= CLEARLY * raised => format!(
            "{lowered} of the table's {count} indicators point away from {what}, and only {raised} towards it"
        ),
        (raised, lowered) => format!(
            "the table's {count} indicators are mixed: {raised} {} towards {what}, and \
             {lowered} away",
            point(raised)
        ),
    }
}
