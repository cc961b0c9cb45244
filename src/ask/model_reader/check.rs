//! Checks that a model's form is a reading of the question, and of no other.
//!
//! It must keep what the rules did read. What it adds must come from the question's words. And of
//! the words that the rules left, it may pass over only those that show no sign of meaning anything.

use landql_core::words::list;
use landql_geo::places::fold;
use serde_json::Value;

use super::fields::{Entry, entries, extends, filled};
use super::{Fault, Reply};
use crate::ask::form::{Form, Want};
use crate::ask::leftover::{Leftover, Leftovers};
use crate::ask::units::Unit;
use crate::ask::vocabulary::Tag;
use crate::ask::words;

/// A word that the rules left, with what stands for it in the form, unless it is passed over.
type Meaning<'a> = (&'a Leftover, Option<&'a str>);

/// The reply's form, with a remark that says who read what.
pub(super) fn form(
    reply: Reply,
    question: &str,
    draft: &Form,
    leftovers: &Leftovers,
    reader: &str,
) -> Result<Form, Fault> {
    let Reply { form, words } = reply;
    let drafted = entries(&filled(draft), &[]);
    let mut added = entries(&filled(&form), &[]);
    added.retain(|entry| !drafted.contains(entry));

    let mut meanings = Vec::new();
    for word in &leftovers.words {
        let claim = words.get(&word.text).ok_or(format!("'{}' is not accounted for", word.text))?;
        // To take a word for what the draft had already is to pass over it.
        let is_added = !claim.is_empty() && added.iter().any(|entry| entry.goes_by(claim));
        meanings.push((word, is_added.then_some(&claim[..])));
    }

    keeps_draft(&form, draft, &meanings)?;
    for entry in &added {
        comes_from_question(entry, question, leftovers, &meanings)?;
    }
    for &meaning in &meanings {
        is_used(meaning, &added)?;
    }
    let is_missing = |&&number: &&f64| !added.iter().any(|entry| entry.value.as_f64() == Some(number));
    if let Some(number) = leftovers.numbers.iter().find(is_missing) {
        return Err(format!("the number {number} is left out"));
    }
    if added.is_empty() && !asks_something(draft) {
        return Err("without those words nothing is asked".into());
    }

    let mut remarks = draft.remarks.clone();
    remarks.push(remark(reader, &meanings));
    Ok(Form { remarks, ..form })
}

/// Whether a form wants more than a place's profile, or all of its rows.
fn asks_something(form: &Form) -> bool {
    has_subject(form) || matches!(form.want, Want::Similar | Want::Change)
}

fn has_subject(form: &Form) -> bool {
    form.topic.is_some() || !form.variables.is_empty() || !form.conditions.is_empty()
}

fn keeps_draft(form: &Form, draft: &Form, meanings: &[Meaning]) -> Result<(), Fault> {
    // What is wanted, and which end, are only the rules' guess until they know of what.
    let mut kept = draft.clone();
    if draft.want == Want::Describe || !asks_something(draft) {
        kept.want = form.want;
    }
    if draft.variables.is_empty() && form.direction.is_some() {
        kept.direction = meanings
            .iter()
            .find_map(|(_, meaning)| meaning.and(form.direction))
            .or(draft.direction);
    }

    // A place may then move to another field, as it may for a word such as "barring".
    let moves = meanings.iter().any(|(_, meaning)| matches!(meaning, Some("except" | "than")));
    if moves || kept.want != draft.want {
        let benchmarks = form.conditions.iter().flat_map(|condition| &condition.than);
        let all = form.places.iter().chain(&form.within).chain(&form.except).chain(benchmarks);
        let all = filled(&Form { places: all.cloned().collect(), ..Form::default() });
        let all = all["places"].as_array().map_or(&[][..], Vec::as_slice);
        for place in kept.places.drain(..).chain(kept.within.drain(..)) {
            let name = place.name.clone();
            let drafted = filled(&Form { places: vec![place], ..Form::default() });
            if !all.iter().any(|found| extends(found, &drafted["places"][0])) {
                return Err(format!("the place '{name}' is left out or altered"));
            }
        }
    }

    if draft.conditions.len() > 1 && form.any_condition != draft.any_condition {
        return Err("the draft's any_condition is not kept".into());
    }
    let (kept, found) = (filled(&kept), filled(form));
    let mut fields = kept.as_object().into_iter().flatten();
    match fields.find(|&(name, field)| !extends(&found[name], field)) {
        Some((name, field)) => Err(format!("the draft's {name}, {field}, is not kept")),
        None => Ok(()),
    }
}

fn comes_from_question(
    entry: &Entry,
    question: &str,
    leftovers: &Leftovers,
    meanings: &[Meaning],
) -> Result<(), Fault> {
    let meant: Vec<_> = meanings.iter().filter_map(|(_, meaning)| *meaning).collect();
    let is_own = match (entry.field(), &entry.value) {
        ("limit", limit) if limit == 1 && !meant.is_empty() => true,
        (_, Value::Number(number)) => number.as_f64().is_some_and(|n| leftovers.numbers.contains(&n)),
        ("name" | "inside", Value::String(name)) => has_name(question, name),
        ("unit" | "units", Value::String(unit)) => has_unit(question, unit),
        // These follow from a word that is taken for something else: "soggiest" is all of them.
        ("want" | "direction" | "test" | "group", _) => {
            !meant.is_empty() || !leftovers.numbers.is_empty()
        }
        _ => meant.iter().any(|meaning| entry.value == *meaning || entry.field() == *meaning),
    };
    if is_own {
        return Ok(());
    }
    Err(format!("no word of the question stands for the {} {}", entry.field(), entry.value))
}

fn has_name(question: &str, name: &str) -> bool {
    let folded = |text| -> Vec<_> { words::split(text, &[]).into_iter().map(|word| word.folded).collect() };
    let name = folded(name);
    !name.is_empty() && folded(question).windows(name.len()).any(|run| run == name)
}

fn has_unit(question: &str, name: &str) -> bool {
    let Some(unit) = Unit::named(name) else { return false };
    // "40mm" is one word, and "%" none.
    let is_unit = |word: &words::Word| {
        let letters = fold(word.text.trim_start_matches(|first: char| !first.is_alphabetic()));
        letters != "in" && Unit::named(&letters).is_some_and(|named| named.name == unit.name)
    };
    words::split(question, &[]).iter().any(is_unit) || (unit.name == "%" && question.contains('%'))
}

/// A word must leave the kind of trace that the vocabulary expects of it.
fn is_used((word, meaning): Meaning, added: &[Entry]) -> Result<(), Fault> {
    let adds = |fields: &[&str]| added.iter().any(|entry| fields.contains(&&entry.path[0][..]));
    let is_lost = match (meaning, word.tag) {
        (None, _) => word.bears_meaning(),
        _ if word.negates() => !adds(&["conditions", "except"]),
        _ if word.compares() => !adds(&["conditions", "direction"]),
        (_, Some(Tag::Test(_) | Tag::TestAfter(_))) => !adds(&["conditions"]),
        _ => false,
    };
    if is_lost { Err(format!("'{}' bears meaning, and is left out", word.text)) } else { Ok(()) }
}

fn remark(reader: &str, meanings: &[Meaning]) -> String {
    let mut deeds = Vec::new();
    let mut passed = Vec::new();
    for (word, meaning) in meanings {
        match meaning {
            Some(meaning) => deeds.push(format!("took '{}' for {meaning}", word.text)),
            None => passed.push(format!("'{}'", word.text)),
        }
    }
    if !passed.is_empty() {
        deeds.push(format!("passed over {}", list(&passed, "and")));
    }

    let opening = format!("The rules could not use every word, so {reader} read the question.");
    if deeds.is_empty() { opening } else { format!("{opening} It {}.", list(&deeds, "and")) }
}
