//! Checks that a model's form is a reading of the question, and of no other.
//!
//! It must keep what the rules did read. What it adds must come from the phrases that they left.
//! And it may pass over none of those, as only the user knows which words do not matter.

use landql_core::words::list;
use serde_json::{Value, json};

use super::fields::{self, Entry, extends, filled, without_blanks};
use super::{Fault, Reply};
use crate::ask::form::{Form, Want};
use crate::ask::leftover::Leftover;
use crate::ask::units::Unit;
use crate::ask::words;

/// A phrase that the rules left, with what stands for it in the form.
struct Phrase<'a> {
    leftover: &'a Leftover<'a>,
    meaning: &'a str,
}

/// The reply's form, with a remark that says what `reader` made of each phrase.
pub(super) fn form(
    reply: &Reply,
    question: &str,
    draft: &Form,
    leftovers: &[Leftover],
    reader: &str,
) -> Result<Form, Fault> {
    keeps_draft(&reply.form, draft)?;

    let added = fields::added(&reply.form, draft);
    let mut phrases = Vec::new();
    for leftover in leftovers {
        let meaning = reply.phrases.get(leftover.text).map_or("", String::as_str);
        let phrase = Phrase { leftover, meaning };
        if !is_used(&phrase, &added) {
            return Err(format!("the form leaves out what '{}' says", leftover.text));
        }
        phrases.push(phrase);
    }
    if let Some(entry) = added.iter().find(|entry| !is_in_question(entry, question, &phrases)) {
        return Err(format!("the question has nothing for the {} {}", entry.field(), entry.value));
    }

    let mut remarks = draft.remarks.clone();
    remarks.push(remark(reader, &phrases));
    Ok(Form { remarks, ..reply.form.clone() })
}

/// Whether a form wants more than a place's profile, or all of its rows.
fn asks_something(form: &Form) -> bool {
    form.topic.is_some()
        || !form.variables.is_empty()
        || !form.conditions.is_empty()
        || matches!(form.want, Want::Similar | Want::Change)
}

fn keeps_draft(form: &Form, draft: &Form) -> Result<(), Fault> {
    let mut kept = draft.clone();
    // What is wanted, and which end, are only the rules' guess until they know of what.
    if draft.want == Want::Describe || !asks_something(draft) {
        kept.want = form.want;
    }
    if !asks_something(draft) {
        kept.direction = form.direction.or(draft.direction);
    }

    // A place may move to another field, as it must after a word such as "barring".
    let benchmarks = form.conditions.iter().flat_map(|condition| &condition.than);
    let all = form.places.iter().chain(&form.within).chain(&form.except).chain(benchmarks);
    for place in kept.places.drain(..).chain(kept.within.drain(..)) {
        let drafted = without_blanks(json!(place));
        if !all.clone().any(|found| extends(&json!(found), &drafted)) {
            return Err(format!("the place '{}' is left out or altered", place.name));
        }
    }

    let (kept, found) = (filled(&kept), filled(form));
    let mut fields = kept.as_object().into_iter().flatten();
    match fields.find(|&(name, field)| !extends(&found[name], field)) {
        Some((name, field)) => Err(format!("the draft's {name}, {field}, is not kept")),
        None => Ok(()),
    }
}

/// Whether something that the model added is written in the question, or is meant by a phrase.
fn is_in_question(entry: &Entry, question: &str, phrases: &[Phrase]) -> bool {
    let meanings: Vec<_> = phrases.iter().map(|phrase| phrase.meaning).collect();
    let mut leftovers = phrases.iter().map(|phrase| phrase.leftover);
    if entry.is_under("except") && !meanings.contains(&"except") {
        return false;
    }
    match (entry.field(), &entry.value) {
        // These come with a phrase that is taken for something else: "boggiest" is all of them.
        ("want" | "direction" | "test" | "group", _) => true,
        ("limit", limit) if limit == 1 => true,
        (_, Value::Number(_)) => {
            leftovers.any(|left| left.numbers.iter().any(|&number| is_number(entry, number)))
        }
        ("unit" | "units", _) => {
            (is_unit(entry, "%") && question.contains('%'))
                || leftovers.any(|left| left.units.iter().any(|unit| is_unit(entry, unit)))
        }
        ("name" | "inside", Value::String(name)) => has_name(question, name),
        _ => meanings.iter().any(|&meaning| entry.value == meaning || entry.field() == meaning),
    }
}

/// Whether the form has gained a phrase's meaning, and all that the phrase is known to hold. To take
/// it for what the draft had already is to pass over it.
fn is_used(Phrase { leftover, meaning }: &Phrase, added: &[Entry]) -> bool {
    let adds = |test: &dyn Fn(&Entry) -> bool| added.iter().any(test);
    let adds_any_of = |fields: &[&str]| fields.iter().any(|name| adds(&|new| new.is_under(name)));
    adds(&|new| new.stands_for(meaning))
        && leftover.names.iter().all(|name| adds(&|new| is_place(new, name)))
        && leftover.numbers.iter().all(|&number| adds(&|new| is_number(new, number)))
        && leftover.units.iter().all(|unit| adds(&|new| is_unit(new, unit)))
        && leftover.traces().all(adds_any_of)
}

fn is_place(entry: &Entry, name: &str) -> bool {
    entry.field() == "name" && entry.value.as_str().is_some_and(|place| has_name(place, name))
}

fn is_number(entry: &Entry, number: f64) -> bool {
    entry.value.as_f64() == Some(number)
}

fn is_unit(entry: &Entry, name: &str) -> bool {
    let written = entry.value.as_str().filter(|_| matches!(entry.field(), "unit" | "units"));
    written.is_some_and(|text| Unit::named(text).map_or(text, |unit| unit.name) == name)
}

fn has_name(text: &str, name: &str) -> bool {
    let [text, name] = [text, name].map(|text| {
        words::split(text, &[]).into_iter().map(|word| word.folded).collect::<Vec<_>>()
    });
    !name.is_empty() && text.windows(name.len()).any(|run| run == name)
}

fn remark(reader: &str, phrases: &[Phrase]) -> String {
    let taken = |phrase: &Phrase| format!("'{}' for {}", phrase.leftover.text, phrase.meaning);
    let taken: Vec<_> = phrases.iter().map(taken).collect();
    format!("The language model {reader} took {}.", list(&taken, "and"))
}
