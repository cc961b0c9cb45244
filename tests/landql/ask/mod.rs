//! `ASK`, the language models behind it, and `landql eval`.

mod answers;
#[cfg(feature = "llm")]
mod endpoint;
mod eval;
mod figures;
mod kinds;
mod model;
#[cfg(all(feature = "oblique", feature = "cli"))]
mod oblique;
mod questions;
#[cfg(feature = "llm")]
mod reader;
#[cfg(feature = "llm")]
mod server;
mod wordings;

use std::sync::{Arc, Mutex};

use landql::llm::{LanguageModel, Message};
use landql::{Database, Value};

use crate::support::{Scratch, landscape};

/// The synthetic US, on a grid of this many degrees.
fn demo(step: f64) -> Scratch {
    let s = Scratch::new();
    s.db.insert("demo", landql::demo::table(step)).unwrap();
    s
}

/// A small table `t` over the US, in 2020 and 2021, with one variable, `v`.
fn small() -> Scratch {
    Scratch::with("t", &landscape(300, 2, 8, 1))
}

/// Some columns of the answer to a question.
fn ask(db: &Database, table: &str, columns: &str, question: &str) -> landql::Result<Vec<Value>> {
    let statement = format!("SELECT {columns} FROM (ASK ? FROM {table})");
    Ok(db.query(&statement, &[question.into()])?.rows()?.remove(0))
}

#[track_caller]
fn answer(s: &Scratch, table: &str, question: &str) -> String {
    ask(&s.db, table, "answer", question).unwrap_or_else(|error| panic!("{error}"))[0].to_string()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "lacks {part:?}:\n{text}");
    }
}

type Replier = dyn Fn(&[Message]) -> landql::Result<String> + Send + Sync;

/// A model that a function stands in for. It keeps what it was asked.
struct Fake {
    name: String,
    replier: Box<Replier>,
    asked: Mutex<Vec<Vec<Message>>>,
}

impl Fake {
    fn new(
        name: &str,
        replier: impl Fn(&[Message]) -> landql::Result<String> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { name: name.into(), replier: Box::new(replier), asked: Mutex::default() })
    }

    fn asked(&self) -> Vec<Vec<Message>> {
        self.asked.lock().unwrap().clone()
    }
}

impl LanguageModel for Fake {
    fn name(&self) -> &str {
        &self.name
    }

    fn reply(&self, messages: &[Message]) -> landql::Result<String> {
        self.asked.lock().unwrap().push(messages.to_vec());
        (self.replier)(messages)
    }
}

fn text_of(message: &Message) -> &str {
    let (Message::System(text) | Message::User(text) | Message::Assistant(text)) = message;
    text
}
