//! A model behind an OpenAI-compatible chat endpoint.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{HeaderValue, Uri};

use super::{LanguageModel, Message};
use crate::http::{self, Attempt, Retries, Setback};
use crate::words::excerpt;
use crate::{Error, ErrorKind, Result};

const RETRIES: Retries =
    Retries { attempts: 3, first_wait: Duration::from_millis(500), kind: ErrorKind::Endpoint };

const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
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
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl ChatEndpoint {
    /// A model at a base address such as `http://localhost:8080/v1`.
    pub fn new(url: &str, model: &str) -> Self {
        Self { url: url.into(), model: model.into(), key: None, timeout: Some(USUAL_TIMEOUT) }
    }

    /// The model that `LANDQL_LLM_URL`, `LANDQL_LLM_MODEL`, `LANDQL_LLM_KEY` and
    /// `LANDQL_LLM_TIMEOUT` describe. There is no default address, so without the first there is
    /// none.
    pub fn from_env() -> Option<Self> {
        let model = setting("LANDQL_LLM_MODEL").unwrap_or_default();
        let endpoint = Self::new(&setting("LANDQL_LLM_URL")?, &model).with_timeout_from_env();
        Some(Self { key: setting("LANDQL_LLM_KEY"), ..endpoint })
    }

    /// The same endpoint, waiting for each reply as many seconds as `LANDQL_LLM_TIMEOUT` says.
    pub(crate) fn with_timeout_from_env(self) -> Self {
        let Some(seconds) = setting("LANDQL_LLM_TIMEOUT") else { return self };
        let seconds = seconds.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
        Self { timeout: seconds.map(Duration::from_secs_f64), ..self }
    }

    /// The same endpoint, waiting this long for each reply. The default is two minutes.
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

    fn attempt(&self, address: &Uri, body: &str) -> Attempt<Vec<u8>> {
        let timeout = self.timeout.ok_or_else(|| {
            failure("LANDQL_LLM_TIMEOUT must be a number of seconds, up to a day")
        })?;
        let host = address.host().unwrap_or_default();
        let config = http::settings(address).timeout_global(Some(timeout)).max_redirects(0);
        let mut request = config.build().new_agent().post(address).content_type("application/json");
        if let Some(key) = &self.key {
            let mut value = HeaderValue::from_str(&format!("Bearer {key}")).map_err(|_| {
                failure("the language model's key has a character that a header cannot hold")
            })?;
            value.set_sensitive(true);
            request = request.header("Authorization", value);
        }
        let broken = |error: ureq::Error| match error {
            ureq::Error::Timeout(_) => {
                let error =
                    failure(format!("{} timed out: it gave no reply in {timeout:?}", self.model));
                error.help("LANDQL_LLM_TIMEOUT sets the seconds to wait").into()
            }
            ureq::Error::BodyExceedsLimit(_) => self.unusable("is larger than 4 MiB").into(),
            error => Setback::Passing(
                format!("the connection to {host} failed: {}", self.hiding_key(&error.to_string())),
                None,
            ),
        };
        let mut response = request.send(body).map_err(broken)?;
        let body = response.body_mut().with_config().limit(LARGEST_BODY).read_to_vec();
        let status = response.status();
        if status.is_success() {
            return body.map_err(broken);
        }
        let complaint =
            format!("{host} answered {status}{}", self.explanation(&body.unwrap_or_default()));
        let wait = http::retry_after(response.headers());
        Err(match status.as_u16() {
            status if http::may_pass(status) => Setback::Passing(complaint, wait),
            401 | 403 => failure(complaint).help("check LANDQL_LLM_KEY").into(),
            300..=399 | 404 => {
                failure(complaint).help("check LANDQL_LLM_URL and LANDQL_LLM_MODEL").into()
            }
            _ => failure(complaint).into(),
        })
    }

    /// What a server's JSON says went wrong, after a colon.
    fn explanation(&self, body: &[u8]) -> String {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = [&json["error"]["message"], &json["error"], &json["message"]]
            .into_iter()
            .find_map(Value::as_str);
        text.map(|text| format!(": {}", excerpt(&self.hiding_key(text), 300))).unwrap_or_default()
    }

    fn unusable(&self, fault: &str) -> Error {
        Error::new(ErrorKind::Reply, format!("the reply of {} {fault}", self.model))
    }

    fn text_of(&self, body: &[u8]) -> Result<String> {
        let json: Value = serde_json::from_slice(body).map_err(|error| match () {
            () if body.is_empty() => self.unusable("is empty"),
            () if error.is_eof() => self.unusable("is malformed: its JSON is cut off"),
            () => self.unusable("is malformed: it is not JSON"),
        })?;
        let choice = &json["choices"][0];
        match (choice["finish_reason"].as_str(), &choice["message"]["content"]) {
            (Some("length"), _) => Err(self
                .unusable("was cut off at its length limit")
                .help("raise the server's limit on tokens or on context")),
            (Some("content_filter"), _) => Err(self.unusable("was cut off by a content filter")),
            // A placeholder such as "none" is no secret, and may well be a word of the reply.
            (_, Value::String(text)) if self.key.as_ref().is_some_and(|key| key.len() < 8) => {
                Ok(text.clone())
            }
            (_, Value::String(text)) => Ok(self.hiding_key(text)),
            (_, Value::Null) if choice["message"].is_object() => Err(self.unusable("is empty")),
            _ => {
                let fault = format!("is malformed: it has no message{}", self.explanation(body));
                Err(self.unusable(&fault))
            }
        }
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Endpoint, message)
}

impl LanguageModel for ChatEndpoint {
    fn name(&self) -> &str {
        &self.model
    }

    fn reply(&self, messages: &[Message]) -> Result<String> {
        let address = self.address()?;
        if self.model.is_empty() {
            return Err(failure("the language model has no name").help("set LANDQL_LLM_MODEL"));
        }
        let messages = Vec::from_iter(messages.iter().map(|message| match message {
            Message::System(text) => json!({"role": "system", "content": text}),
            Message::User(text) => json!({"role": "user", "content": text}),
            Message::Assistant(text) => json!({"role": "assistant", "content": text}),
        }));
        // Services disagree on the names and ranges of sampling settings, so those are the
        // server's.
        let body = json!({"model": self.model, "messages": messages, "stream": false}).to_string();
        let exhausted = |why| {
            failure(format!("{} gave no reply in {} attempts: {why}", self.model, RETRIES.attempts))
        };
        self.text_of(&RETRIES.run(|| self.attempt(&address, &body), || Ok(()), exhausted)?)
    }
}

impl std::fmt::Debug for ChatEndpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ChatEndpoint").field("model", &self.model).finish_non_exhaustive()
    }
}
