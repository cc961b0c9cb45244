//! Has a language model read a question that the rules could not.
//!
//! It is given the rules' draft and the words that they left, and replies with a finished form and
//! what it took each word for. That is `check`ed against the question, and then resolved like any
//! other form. A reply that fails is sent back once, with its fault named.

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
use super::leftover::Leftovers;
use super::question::Question;
use super::source::FactSource;
use crate::llm::{self, LanguageModel, Message};

/// The most characters of a fault, which may quote the model.
const LONGEST_FAULT: usize = 200;

#[derive(Deserialize)]
struct Reply {
    form: Form,
    /// What each word that the rules left is taken for. It is empty for one that is passed over.
    #[serde(default)]
    words: HashMap<String, String>,
}

/// Why a reading is of no use, in words for both the model and the user.
pub(super) type Fault = String;

/// The question as a model reads it, or why it did not. Only the endpoint's failure is an error.
pub(super) fn read(
    model: &Arc<dyn LanguageModel>,
    text: &str,
    draft: &Form,
    leftovers: &Leftovers,
    source: &FactSource,
) -> Result<std::result::Result<Question, Fault>> {
    let mut messages = request(text, draft, leftovers, source);
    let mut fault = Fault::new();
    for _ in 0..2 {
        let written = match llm::consult(model, &messages, &source.context) {
            Err(error) if error.kind() == ErrorKind::Reply => return Ok(Err(error.message().into())),
            written => written?,
        };

        let form = match parse(&written) {
            // To ask again would only press it to guess.
            Ok(reply) if !reply.form.unused.is_empty() => {
                return Ok(Err("it found nothing in the table for those words".into()));
            }
            reply => reply.and_then(|reply| check::form(reply, text, draft, leftovers, model.name())),
        };
        fault = match form.map(|form| Question::resolve(text, &form, source)) {
            Ok(Err(error)) if error.kind() == ErrorKind::Invalid => error.message().into(),
            Ok(resolved) => return resolved.map(Ok),
            Err(fault) => fault,
        };

        fault = excerpt(&fault, LONGEST_FAULT);
        let correction = format!("That reply has a fault: {}. Reply again.", json!(fault));
        messages.extend([Message::Assistant(written), Message::User(correction)]);
    }
    Ok(Err(fault))
}

/// All text from the table and the user goes inside JSON strings.
fn request(text: &str, draft: &Form, leftovers: &Leftovers, source: &FactSource) -> Vec<Message> {
    let variables = source.layout.quantities.iter().map(|quantity| {
        json!({"name": quantity.column, "means": quantity.noun, "unit": quantity.unit})
    });
    let table = json!({
        "rows": source.layout.row_noun,
        "variables": variables.collect::<Vec<_>>(),
        "topics": INTENTS.map(|intent| intent.name),
    });
    let words: Vec<_> = leftovers.words.iter().map(|word| &word.text).collect();

    let instructions = include_str!("instructions.txt");
    let (text, draft, words) = (json!(text), fields::filled(draft), json!(words));
    vec![
        Message::System(format!("{instructions}Table: {table}")),
        Message::User(format!(r#"{{"question": {text}, "draft": {draft}, "words": {words}}}"#)),
    ]
}

/// The JSON object in a reply, which may have a fence or a sentence round it.
fn parse(written: &str) -> std::result::Result<Reply, Fault> {
    let start = written.find('{').ok_or("the reply has no JSON object")?;
    let mut json = serde_json::Deserializer::from_str(&written[start..]);
    Reply::deserialize(&mut json).map_err(|error| format!("the reply is not a form: {error}"))
}
