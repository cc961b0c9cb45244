//! Reads what a chat service sends back.
//!
//! Services that call themselves OpenAI-compatible agree on a plain, successful reply, and on
//! little else. Mistral may give the content as a list of parts. Gemini puts an error inside a
//! list. OpenRouter reports a failure part-way through under the status 200, beside half an answer.

use std::time::Duration;

use serde_json::Value;
use ureq::http::StatusCode;

/// The values of `finish_reason` which say that the model came to its own end. Services keep
/// adding ways to be cut off, so a reason that is not here counts as one.
const FINISHED: [&str; 6] = ["stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete"];

/// Why a reply holds no answer.
pub(super) enum ReplyFault {
    /// With the model's own words.
    Refused(String),
    TooLong,
    Filtered,
    /// With the `finish_reason`.
    Unfinished(String),
    Empty,
    NoMessage,
}

/// The text of a reply, if it is a whole answer.
pub(super) fn answer(reply: &Value) -> Result<String, ReplyFault> {
    let choice = &reply["choices"][0];
    let message = &choice["message"];
    let content = &message["content"];

    let refusal = match message["refusal"].as_str() {
        Some(refusal) if !refusal.is_empty() => refusal.into(),
        _ => text_of_parts(content, "refusal"),
    };
    if !refusal.is_empty() {
        return Err(ReplyFault::Refused(refusal));
    }

    // Some local servers give no reason at all.
    let reason = choice["finish_reason"].as_str().unwrap_or_default().to_lowercase();
    match reason.as_str() {
        "length" | "model_length" | "max_tokens" => return Err(ReplyFault::TooLong),
        _ if reason.starts_with("content_filter") => return Err(ReplyFault::Filtered),
        _ if reason.is_empty() || FINISHED.contains(&reason.as_str()) => {}
        _ => return Err(ReplyFault::Unfinished(reason)),
    }

    if !message.is_object() {
        return Err(ReplyFault::NoMessage);
    }
    if choice["error"].is_object() || reply["error"].is_object() {
        return Err(ReplyFault::Unfinished("error".into()));
    }
    match content {
        Value::String(text) => Ok(text.clone()),
        Value::Array(_) => Ok(text_of_parts(content, "text")),
        Value::Null => Err(ReplyFault::Empty),
        _ => Err(ReplyFault::NoMessage),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Joins the parts of one type, each of which has its text under the type's name. That leaves out
/// a model's reasoning, whose type is `thinking`.
fn text_of_parts(content: &Value, kind: &str) -> String {
    let parts = items(content).iter().filter(|part| part["type"] == kind);
    parts.filter_map(|part| part[kind].as_str()).collect()
}

/// What a service says went wrong.
pub(super) struct ServiceError<'a>(&'a Value);

impl<'a> ServiceError<'a> {
    /// Finds the error in a reply. A reply with no member named `error` may itself be one.
    pub fn of(reply: &'a Value) -> Self {
        let reply = items(reply).first().unwrap_or(reply);
        let places = [&reply["choices"][0]["error"], &reply["error"]];
        Self(places.into_iter().find(|error| !error.is_null()).unwrap_or(reply))
    }

    /// Its words, which are empty if it has none.
    pub fn text(&self) -> String {
        let mut sentences = Vec::new();
        collect_sentences(self.0, &mut sentences);
        sentences.join("; ")
    }

    /// The HTTP status that it stands for, which may not be the one that it came under.
    pub fn status(&self) -> Option<StatusCode> {
        StatusCode::from_u16(self.0["code"].as_u64()?.try_into().ok()?).ok()
    }

    /// Whether credit, or an allowance for the day, has run out. That has the same status as going
    /// too fast, and no short wait mends it.
    pub fn is_spent_quota(&self) -> bool {
        let error = self.0;
        let openai = error["type"] == "insufficient_quota" || error["code"] == "insufficient_quota";
        let openrouter = error["message"].as_str().is_some_and(|text| text.contains("-per-day"));

        // Gemini words every limit as a quota, and only the quota's name gives its period.
        let mut quotas =
            items(&error["details"]).iter().flat_map(|detail| items(&detail["violations"]));
        let gemini =
            quotas.any(|quota| quota["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));

        openai || openrouter || gemini
    }

    /// The wait that Gemini asks for, such as `"45s"`, where others send `Retry-After`.
    pub fn retry_delay(&self) -> Option<Duration> {
        let details = items(&self.0["details"]);
        let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
    }
}

/// Looks under the names that services give their messages, through any lists. OpenRouter has the
/// words of the provider behind it in `metadata.raw`.
fn collect_sentences<'a>(value: &'a Value, sentences: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if !text.trim().is_empty() => sentences.push(text.trim()),
        Value::Array(list) => {
            for item in list {
                collect_sentences(item, sentences);
            }
        }
        Value::Object(_) => {
            for name in ["message", "msg", "detail", "error", "errors", "metadata", "raw"] {
                collect_sentences(&value[name], sentences);
            }
        }
        _ => {}
    }
}
