//! What every HTTP client here shares.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ureq::config::ConfigBuilder;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::TlsConfig;
use ureq::typestate::AgentScope;

/// A server that asks for a longer wait than this is not tried again.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The settings for an address: TLS, and any proxy unless it is this machine's. No status is an error.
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
    Lasting(crate::Error),
}

impl From<crate::Error> for Setback {
    fn from(error: crate::Error) -> Self {
        Self::Lasting(error)
    }
}
