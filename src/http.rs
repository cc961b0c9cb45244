//! What every HTTP client here shares.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ureq::config::ConfigBuilder;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::TlsConfig;
use ureq::typestate::AgentScope;

use crate::{Error, ErrorKind, Result};

/// A server that asks for a longer wait than this is not tried again.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// An http or https URL.
pub(crate) fn address(written: &str) -> Option<Uri> {
    written.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
}

/// The settings for an address: TLS, and any proxy unless it is this machine's. No status is an
/// error.
pub(crate) fn settings(address: &Uri) -> ConfigBuilder<AgentScope> {
    let host = address.host().unwrap_or_default();
    let local = host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange, and builds quickly")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !local))
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
}

/// Whether the same request may fare better later.
pub(crate) fn may_pass(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502..=504 | 529)
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?;
    match value.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds.min(1e9)).ok(),
        Err(_) => {
            let date = httpdate::parse_http_date(value).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        }
    }
}

/// Why one attempt failed.
pub(crate) enum Setback {
    /// It may pass, and the server may have said when.
    Passing(String, Option<Duration>),
    Lasting(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

pub(crate) type Attempt<T> = std::result::Result<T, Setback>;

/// How a client tries again after a failure that may pass.
pub(crate) struct Retries {
    pub attempts: u32,
    /// It doubles with each attempt. A wait that the server asks for takes its place.
    pub first_wait: Duration,
    /// Of the error when the server asks for too long a wait.
    pub kind: ErrorKind,
}

impl Retries {
    /// `check` can end a wait early, and `exhausted` words the failure of the last attempt.
    pub fn run<T>(
        &self,
        attempt: impl Fn() -> Attempt<T>,
        check: impl Fn() -> Result<()>,
        exhausted: impl FnOnce(String) -> Error,
    ) -> Result<T> {
        let mut made = 0;
        loop {
            made += 1;
            let wait = match attempt() {
                Ok(done) => return Ok(done),
                Err(Setback::Lasting(error)) => return Err(error),
                Err(Setback::Passing(why, Some(wait))) if wait > LONGEST_WAIT => {
                    let message = format!("{why}, and asks for a wait of {} s", wait.as_secs());
                    return Err(Error::new(self.kind, message));
                }
                Err(Setback::Passing(why, _)) if made == self.attempts => {
                    return Err(exhausted(why));
                }
                Err(Setback::Passing(_, wait)) => {
                    wait.unwrap_or(self.first_wait * (1 << (made - 1)))
                }
            };
            let until = Instant::now() + wait;
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                check()?;
                std::thread::sleep(left.min(Duration::from_millis(50)));
            }
        }
    }
}
