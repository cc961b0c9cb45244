//! A model behind an OpenAI-compatible chat endpoint.
//!
//! Each attempt ends in a reply, a failure that may pass, or an error. `landql_http` times the
//! retries, and `reply` reads what the service sent.

use std::sync::Arc;
use std::time::Duration;

use landql_core::words::excerpt;
use landql_core::{Error, ErrorKind, Progress, Result};
use landql_http::{self as http, Attempt, AttemptError, Client, Retries};
use serde_json::{Value, json};
use ureq::Timeout;
use ureq::http::{HeaderValue, StatusCode, Uri};

use super::reply::{self, ReplyFault, ServiceError};
use super::{LanguageModel, Message};

/// How long an outage is waited out. Limits on rate are counted by the minute.
const PATIENCE: Duration = Duration::from_secs(120);

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const LARGEST_BODY: u64 = 4 << 20;

/// A model served by llama.cpp, Ollama, vLLM or a hosted service. Its settings are checked when it
/// is first asked. The key goes only to its own address, and into no error or reply.
#[derive(Clone)]
pub struct ChatEndpoint {
    url: String,
    model: String,
    key: Option<String>,
    /// `None` if it was set to something that is no time.
    timeout: Option<Duration>,
    retries: Arc<Retries>,
}

/// An environment variable, unless it is blank.
fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl ChatEndpoint {
    /// A model at a base address such as `http://localhost:8080/v1`.
    pub fn new(url: &str, model: &str) -> Self {
        Self {
            url: url.into(),
            model: model.into(),
            key: None,
            timeout: Some(DEFAULT_TIMEOUT),
            retries: Retries::new(PATIENCE).into(),
        }
    }

    /// The model that `LANDQL_LLM_URL`, `LANDQL_LLM_MODEL`, `LANDQL_LLM_KEY` and
    /// `LANDQL_LLM_TIMEOUT` describe. There is no default address, so without the first there is
    /// none.
    pub fn from_env() -> Option<Self> {
        let model = env_var("LANDQL_LLM_MODEL").unwrap_or_default();
        let endpoint = Self::new(&env_var("LANDQL_LLM_URL")?, &model).with_timeout_from_env();
        Some(Self { key: env_var("LANDQL_LLM_KEY"), ..endpoint })
    }

    /// The same endpoint, with the time-out that `LANDQL_LLM_TIMEOUT` gives in seconds.
    pub(crate) fn with_timeout_from_env(self) -> Self {
        let Some(seconds) = env_var("LANDQL_LLM_TIMEOUT") else { return self };
        let seconds = seconds.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
        Self { timeout: seconds.map(Duration::from_secs_f64), ..self }
    }

    /// The same endpoint, giving up if the server sends nothing for this long. The default is two
    /// minutes.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The same endpoint, with a key to send as a bearer token.
    pub fn with_key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()).filter(|key| !key.is_empty()), ..self }
    }

    /// Another model at the same endpoint.
    pub fn with_model(self, model: &str) -> Self {
        Self { model: model.into(), ..self }
    }

    fn address(&self) -> Result<Uri> {
        let (base, query) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
        // A host with no path is taken to serve under /v1.
        let version = if base.matches('/').count() == 2 { "/v1" } else { "" };
        let uri = format!("{base}{version}/chat/completions{query}");
        // The address itself may hold a secret, so it is not repeated.
        http::address(&uri).ok_or_else(|| {
            failure("the language model's address is not an http or https URL")
                .help("set LANDQL_LLM_URL to one such as http://localhost:8080/v1")
        })
    }

    fn hiding_key(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.into(), |key| text.replace(key, "[key]"))
    }

    fn attempt(&self, client: &Client, address: &Uri, body: &str) -> Attempt<String> {
        let mut request = client.agent(address)?.post(address).content_type("application/json");
        if let Some(key) = &self.key {
            let mut value = HeaderValue::from_str(&format!("Bearer {key}")).map_err(|_| {
                failure("the language model's key has a character that a header cannot hold")
            })?;
            value.set_sensitive(true);
            request = request.header("Authorization", value);
        }

        let broken = |error: ureq::Error| match error {
            // The model is slower than the time-out, and would be again.
            ureq::Error::Timeout(Timeout::PerRead) => {
                let silence = self.timeout.unwrap_or_default();
                failure(format!("{} timed out: it sent nothing for {silence:?}", self.model))
                    .help("LANDQL_LLM_TIMEOUT sets the seconds to wait")
                    .into()
            }
            ureq::Error::BodyExceedsLimit(_) => self.unusable("is larger than 4 MiB").into(),
            error => client.attempt_error(address, error),
        };
        let mut response = request.send(body).map_err(broken)?;
        let body = response.body_mut().with_config().limit(LARGEST_BODY).read_to_vec();
        let asked = http::retry_after(response.headers());

        if !response.status().is_success() {
            let reply = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
            return Err(self.attempt_error(
                address,
                response.status(),
                &ServiceError::of(&reply),
                asked,
            ));
        }

        let reply = self.parse(&body.map_err(broken)?)?;
        match reply::answer(&reply) {
            // A placeholder such as "none" is no secret, and may well be a word of the reply.
            Ok(text) if self.key.as_ref().is_some_and(|key| key.len() < 8) => Ok(text),
            Ok(text) => Ok(self.hiding_key(&text)),
            Err(fault) => {
                // A router sends 200 before its provider has answered, and the true status later.
                let reported = ServiceError::of(&reply);
                Err(match reported.status() {
                    Some(status) if http::is_transient(status) || is_spent(status, &reported) => {
                        self.attempt_error(address, status, &reported, asked)
                    }
                    _ => self.faulty(fault, &reported).into(),
                })
            }
        }
    }

    /// Words the status of a failed request, and says whether it may pass.
    fn attempt_error(
        &self,
        address: &Uri,
        status: StatusCode,
        reported: &ServiceError,
        asked: Option<Duration>,
    ) -> AttemptError {
        let host = address.host().unwrap_or_default();
        let why = format!("{host} answered {status}{}", self.quotation(&reported.text()));

        if is_spent(status, reported) {
            return failure(why).help("the account's quota or credit is spent").into();
        }
        if http::is_transient(status) {
            return AttemptError::busy(why, status, asked.or(reported.retry_delay()));
        }
        match status.as_u16() {
            401 | 403 => failure(why).help("check LANDQL_LLM_KEY").into(),
            300..=399 | 404 => {
                failure(why).help("check LANDQL_LLM_URL and LANDQL_LLM_MODEL").into()
            }
            _ => failure(why).into(),
        }
    }

    /// A server's own words after a colon, or nothing if it has none.
    fn quotation(&self, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        format!(": {}", excerpt(&self.hiding_key(text), 500))
    }

    fn unusable(&self, fault: &str) -> Error {
        Error::new(ErrorKind::Reply, format!("the reply of {} {fault}", self.model))
    }

    fn parse(&self, body: &[u8]) -> Result<Value> {
        serde_json::from_slice(body).map_err(|error| {
            if body.is_empty() {
                self.unusable("is empty")
            } else if error.is_eof() {
                self.unusable("is malformed: its JSON is cut off")
            } else {
                self.unusable("is malformed: it is not JSON")
            }
        })
    }

    fn faulty(&self, fault: ReplyFault, reported: &ServiceError) -> Error {
        let explanation = self.quotation(&reported.text());
        match fault {
            ReplyFault::Refused(text) => {
                self.unusable(&format!("is a refusal{}", self.quotation(&text)))
            }
            ReplyFault::TooLong => self
                .unusable("was cut off at its length limit")
                .help("raise the server's limit on tokens or on context"),
            ReplyFault::Filtered => {
                self.unusable(&format!("was cut off by a content filter{explanation}"))
            }
            ReplyFault::Unfinished(reason) => {
                let reason = self.quotation(&reason);
                self.unusable(&format!("was cut off (finish_reason{reason}){explanation}"))
            }
            ReplyFault::Empty => self.unusable("is empty"),
            ReplyFault::NoMessage => {
                self.unusable(&format!("is malformed: it has no message{explanation}"))
            }
        }
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Endpoint, message)
}

fn is_spent(status: StatusCode, reported: &ServiceError) -> bool {
    status == StatusCode::PAYMENT_REQUIRED || reported.is_spent_quota()
}

/// The progress of a request that nobody follows.
struct Unwatched;

impl Progress for Unwatched {}

impl LanguageModel for ChatEndpoint {
    fn name(&self) -> &str {
        &self.model
    }

    fn reply(&self, messages: &[Message]) -> Result<String> {
        self.reply_with_progress(messages, &Unwatched)
    }

    fn reply_with_progress(&self, messages: &[Message], progress: &dyn Progress) -> Result<String> {
        let address = self.address()?;
        if self.model.is_empty() {
            return Err(failure("the language model has no name").help("set LANDQL_LLM_MODEL"));
        }
        let timeout = self.timeout.ok_or_else(|| {
            failure("LANDQL_LLM_TIMEOUT must be a number of seconds, up to a day")
        })?;

        let as_json = |message: &Message| match message {
            Message::System(text) => json!({"role": "system", "content": text}),
            Message::User(text) => json!({"role": "user", "content": text}),
            Message::Assistant(text) => json!({"role": "assistant", "content": text}),
        };
        let messages: Vec<Value> = messages.iter().map(as_json).collect();
        // Services disagree on the names and ranges of sampling settings, so those are the
        // server's.
        let body = json!({"model": self.model, "messages": messages, "stream": false}).to_string();

        let client = Client::new(timeout, ErrorKind::Endpoint);
        let gave_up = |why| failure(format!("{} gave no reply: {why}", self.model));
        self.retries.run(progress, || self.attempt(&client, &address, &body), gave_up)
    }
}

impl std::fmt::Debug for ChatEndpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ChatEndpoint").field("model", &self.model).finish_non_exhaustive()
    }
}
