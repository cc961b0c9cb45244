//! Keeps out other sites in the user's browser, and other users of the machine.
//!
//! - The token, which starts every path, is known only to whoever was given the address. It is in
//!   no cookie, as a browser would send that to every other port of the machine.
//! - `Host` must name this machine, or a site could point its own name here (DNS rebinding).
//! - `Origin`, which a browser sends with any call, must be the page's own.

use std::io;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use subtle::ConstantTimeEq;

/// The port is not checked, so that a tunnel may bring the page to another.
const OWN_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub(crate) struct Guard {
    token: String,
}

impl Guard {
    /// With a new token of 128 random bits.
    pub fn new() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { token: format!("{:032x}", u128::from_le_bytes(bytes)) })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// What follows the token in the path of a request that may pass.
    pub fn admit<'a>(&self, headers: &HeaderMap, path: &'a str) -> Option<&'a str> {
        let host = headers.get(header::HOST)?.to_str().ok()?;
        let is_own_host = OWN_HOSTS.contains(&host.parse::<Authority>().ok()?.host());

        let own_origin = format!("http://{host}");
        let is_own_origin =
            headers.get_all(header::ORIGIN).iter().all(|origin| *origin == own_origin);

        let (token, rest) = path.strip_prefix('/')?.split_at_checked(self.token.len())?;
        let has_token: bool = token.as_bytes().ct_eq(self.token.as_bytes()).into();
        (is_own_host && is_own_origin && has_token).then_some(rest)
    }
}
