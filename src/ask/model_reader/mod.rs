//! Has a language model read a question in which the rules could not use every word.
//!
//! It is given the rules' draft and the phrases that they left, and replies with a finished form
//! and what it took each phrase for. That is `check`ed against the question, and then against the
//! table like any other form. A reply that fails is sent back once, with its fault named.

mod check;
mod fields;

use std::collections::HashMap;
use std::sync::Arc;

use landql_core::words::excerpt;
use landql_core::{ErrorKind, Result};
use serde::Deserialize;
use serde_json::json;

use super::form::Form;
use super::intent::INTENTS;
use super::leftover::Leftover;
use super::question::Question;
use super::source::FactSource;
use crate::llm::{self, LanguageModel, Message};

/// The most characters of a fault, which may quote the model.
const LONGEST_FAULT: usize = 200;

#[derive(Deserialize)]
struct Reply {
    form: Form,
    /// What each phrase that the rules left is taken for.
    #[serde(default)]
    phrases: HashMap<String, String>,
}

/// Why a reading is of no use, in words for both the model and the user.
type Fault = String;

/// What came of putting a draft to a model.
pub(super) enum Reading {
    /// The draft has no unused words, or has some that no reader could use.
    NotAsked,
    Finished(Box<Form>),
    Failed(Fault),
}

/// A model's failure is no error: only the database's is, or a cancelled statement.
pub(super) fn finish(
    model: &Arc<dyn LanguageModel>,
    text: &str,
    draft: &Form,
    source: &FactSource,
) -> Result<Reading> {
    let leftovers = Leftover::all(text, draft);
    if leftovers.is_empty() || leftovers.iter().any(Leftover::is_unanswerable) {
        return Ok(Reading::NotAsked);
    }

    let mut messages = request(text, draft, source);
    let mut fault = Fault::new();
    for _ in 0..2 {
        let written = match llm::consult(model, &messages, &source.context) {
            Err(error) if llm::is_failure(&error) => {
                return Ok(Reading::Failed(llm::in_one_line(&error)));
            }
            written => written?,
        };
        let reply = parse(&written);
        // To ask again would only press it to guess.
        if reply.as_ref().is_ok_and(|reply| !reply.form.unused.is_empty()) {
            return Ok(Reading::Failed("it found nothing in the table for those words".into()));
        }

        let form =
            reply.and_then(|reply| check::form(&reply, text, draft, &leftovers, model.name()));
        fault = match form {
            // It is tried aside, so that a form that fails leaves no statements or notes.
            Ok(form) => match Question::resolve(text, &form, &source.afresh()?) {
                Ok(_) => return Ok(Reading::Finished(form.into())),
                Err(error) if error.kind() == ErrorKind::Invalid => error.message().into(),
                Err(error) => return Err(error),
            },
            Err(fault) => fault,
        };

        fault = excerpt(&fault, LONGEST_FAULT);
        let correction = format!("That reply has a fault: {}. Reply again.", json!(fault));
        messages.extend([Message::Assistant(written), Message::User(correction)]);
    }
    Ok(Reading::Failed(fault))
}

/// All text from the table and the user goes inside JSON strings.
fn request(text: &str, draft: &Form, source: &FactSource) -> Vec<Message> {
    let variables = source.layout.quantities.iter().map(
        |quantity| json!({"name": quantity.column, "means": quantity.noun, "unit": quantity.unit}),
    );
    let table = json!({
        "rows": source.layout.row_noun,
        "variables": variables.collect::<Vec<_>>(),
        "topics": INTENTS.map(|intent| intent.name),
    });
    let task = json!({"question": text, "draft": fields::filled(draft), "phrases": draft.unused});
    vec![
        Message::System(format!("{}Table: {table}", include_str!("instructions.txt"))),
        Message::User(task.to_string()),
    ]
}

/// The JSON object in a reply, which may have a fence or a sentence round it.
fn parse(written: &str) -> std::result::Result<Reply, Fault> {
    let start = written.find('{').ok_or("the reply has no JSON object")?;
    let mut json = serde_json::Deserializer::from_str(&written[start..]);
    Reply::deserialize(&mut json).map_err(|error| format!("the reply is not a form: {error}"))
}
