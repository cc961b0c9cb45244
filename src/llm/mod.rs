//! Language models, which help `ASK` to read questions, and explain its answers. None is used
//! unless you pass one to [`Database::with_language_model`](crate::Database::with_language_model).
//!
//! ```
//! use landql::llm::{LanguageModel, Message};
//!
//! struct Terse;
//!
//! impl LanguageModel for Terse {
//!     fn name(&self) -> &str {
//!         "terse"
//!     }
//!
//!     fn reply(&self, _: &[Message]) -> landql::Result<String> {
//!         Ok("These are yearly figures.".into())
//!     }
//! }
//!
//! # let dir = tempfile::tempdir()?;
//! let db = landql::Database::open(dir.path().join("db"))?;
//! let db = db.with_language_model(std::sync::Arc::new(Terse));
//! db.insert("demo", landql::demo::table(2.0))?;
//! let rows = db.query("SELECT source FROM (ASK 'Is Tucson dry?' FROM demo)", &[])?.rows()?;
//! assert_eq!(rows, [["terse".into()]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "llm")]
mod endpoint;
#[cfg(feature = "llm")]
mod reply;

use std::sync::Arc;

use landql_core::{Context, Error, ErrorKind, Progress, Result, background};

#[cfg(feature = "llm")]
pub use self::endpoint::ChatEndpoint;

/// The name of the answerer that needs no model.
pub const BUILTIN: &str = "builtin";

/// The most bytes in a reply, less any reasoning before it.
const LONGEST_REPLY: usize = 32 << 10;

/// Something that continues a conversation. Its replies are checked, and never run.
pub trait LanguageModel: Send + Sync {
    /// What results call it.
    fn name(&self) -> &str;

    /// The next message. It fails with [`ErrorKind::Reply`] if the model's reply is of no use, and
    /// with [`ErrorKind::Endpoint`] if there is none.
    fn reply(&self, messages: &[Message]) -> Result<String>;

    /// The same, for a model that may wait and try again. It can announce its waits to `progress`,
    /// and should stop once that is cancelled, as nobody will read the reply.
    fn reply_with_progress(
        &self,
        messages: &[Message],
        _progress: &dyn Progress,
    ) -> Result<String> {
        self.reply(messages)
    }
}

/// One turn of a conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// Standing instructions.
    System(String),
    /// What the model is asked.
    User(String),
    /// What it said before.
    Assistant(String),
}

/// Whether an error is a model's or its server's, so that `ASK` can go on without the model.
pub(crate) fn is_failure(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Endpoint | ErrorKind::Reply)
}

/// Such a failure with its advice, for a note or a refusal to quote.
pub(crate) fn in_one_line(error: &Error) -> String {
    match error.advice() {
        Some(advice) => format!("{} ({advice})", error.message()),
        None => error.message().into(),
    }
}

/// A model's reply. It is awaited on another thread, so that the statement can be cancelled.
pub(crate) fn consult(
    model: &Arc<dyn LanguageModel>,
    messages: &[Message],
    context: &Context,
) -> Result<String> {
    let name = model.name();
    context.begin(&format!("Waiting for {name}"), 0);

    let shared = model.clone();
    let messages = messages.to_vec();
    let ended =
        background::run(context, move |progress| shared.reply_with_progress(&messages, progress))?;
    let reply =
        ended.map_err(|_| Error::new(ErrorKind::Endpoint, format!("{name} panicked")))??;

    // Some servers leave a model's reasoning in front of its reply.
    let text = reply.rsplit("</think>").next().unwrap_or_default().trim();
    let fault = match text.len() {
        0 => "is empty",
        _ if text.starts_with("<think>") => "was cut off in its reasoning",
        1..=LONGEST_REPLY => return Ok(text.into()),
        _ => "is longer than 32 KiB",
    };
    Err(Error::new(ErrorKind::Reply, format!("the reply of {name} {fault}")))
}
