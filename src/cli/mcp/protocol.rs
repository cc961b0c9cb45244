//! What the server and its worker say to each other: a `Call`, and then a `CallResult`.
//!
//! Each is one line, so that it can be told from what a dying process prints. The line is
//! MessagePack in Base64, and not JSON, because serde_json may read back a number's last digit wrong.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) fn encode(message: &impl Serialize) -> String {
    let bytes = rmp_serde::to_vec(message).expect("a message is plain data");
    // The first newline ends anything that an interpreter may have printed as it started.
    format!("\n{}\n", BASE64_STANDARD.encode(bytes))
}

/// `None` if the line is not a message.
pub(super) fn decode<T: DeserializeOwned>(line: &str) -> Option<T> {
    rmp_serde::from_slice(&BASE64_STANDARD.decode(line).ok()?).ok()
}
