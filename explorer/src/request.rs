//! One call from the page, and its reply.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `POST api/NAME`
pub struct Request {
    pub name: String,
    pub body: Vec<u8>,
    /// The name by which the page will ask how it is going.
    pub job: Option<String>,
    pub abandoned: Abandoned,
}

pub enum Reply {
    Json(String),
    Bytes(Vec<u8>),
    /// It is sent as it is read.
    File(File),
    /// JSON that says what was wrong with the call.
    Refusal(String),
    /// What the call names has been dropped from memory.
    Gone,
}

/// Whether the page has stopped waiting for a reply.
#[derive(Clone, Default)]
pub struct Abandoned(Arc<AtomicBool>);

impl Abandoned {
    pub fn get(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Sets its flag when it is dropped, as a request's future is once its connection closes.
pub(crate) struct AbandonOnDrop(pub Abandoned);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Relaxed);
    }
}
