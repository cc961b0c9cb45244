//! Reads byte ranges over HTTP, and tries again after a failure that may pass.

use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::context::Context;
use crate::http::{self, Attempt, Retries, Setback};
use crate::{Error, ErrorKind, Result};

const RETRIES: Retries =
    Retries { attempts: 6, first_wait: Duration::from_millis(200), kind: ErrorKind::Io };

const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
const BODY_TIMEOUT: Duration = Duration::from_secs(300);

/// No chunk that can be decoded is longer.
const LONGEST_RANGE: u64 = 600 << 20;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub(crate) struct Address {
    agent: ureq::Agent,
    url: String,
    /// What follows the path, from its `?` on.
    query: String,
    /// The URL without a password or a query, either of which may be secret.
    pub name: String,
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Io, message)
}

/// The first byte and the file's length, in a header such as `bytes 0-99/1234`.
fn content_range(value: &str) -> Option<(u64, u64)> {
    let (range, length) = value.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, length.parse().ok()?))
}

impl Address {
    pub fn new(written: &str) -> Result<Self> {
        let uri = http::address(written).ok_or_else(|| {
            Error::invalid("the source must be an http or https URL, or a folder")
        })?;
        let settings = http::settings(&uri)
            .timeout_connect(Some(REPLY_TIMEOUT))
            .timeout_recv_response(Some(REPLY_TIMEOUT))
            .timeout_recv_body(Some(BODY_TIMEOUT))
            .max_idle_connections(16)
            .max_idle_connections_per_host(16);
        let (url, query) = written.split_at(written.find('?').unwrap_or(written.len()));
        let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        Ok(Self {
            agent: settings.build().new_agent(),
            url: url.trim_end_matches('/').into(),
            query: query.into(),
            name: format!("{scheme}://{host}{port}{}", uri.path().trim_end_matches('/')),
        })
    }

    pub fn join(&self, relative: &str) -> Self {
        Self {
            url: format!("{}/{}", self.url, utf8_percent_encode(relative, ESCAPED)),
            name: format!("{}/{relative}", self.name),
            ..self.clone()
        }
    }

    /// As much of a range as the file has, and the file's length.
    pub fn read(&self, range: Range<u64>, context: &Context) -> Result<(Vec<u8>, u64)> {
        if range.end - range.start > LONGEST_RANGE {
            return Err(super::damaged("a tile or strip is too long"));
        }
        let exhausted = |why| {
            failure(format!("{why}, in each of {} attempts", RETRIES.attempts))
                .help("nothing was imported; OPTIONS (source = ...) names a mirror")
        };
        RETRIES.run(|| self.attempt(&range, context), || context.check(), exhausted)
    }

    fn attempt(&self, range: &Range<u64>, context: &Context) -> Attempt<(Vec<u8>, u64)> {
        let passing = |why: String| Setback::Passing(why, None);
        let request = self.agent.get(format!("{}{}", self.url, self.query));
        let request = request.header("Range", format!("bytes={}-{}", range.start, range.end - 1));
        let response =
            request.call().map_err(|error| passing(format!("the connection failed: {error}")))?;
        let (status, headers) = (response.status(), response.headers());
        let complaint = format!("the server answered {status}");
        let stated = match status.as_u16() {
            206 => {
                headers.get("content-range").and_then(|value| content_range(value.to_str().ok()?))
            }
            // A server may send a whole file, which will do if that is no more than was asked for.
            200 => {
                response.body().content_length().filter(|&all| all <= range.end).map(|all| (0, all))
            }
            416 => return Ok((Vec::new(), 0)),
            404 => {
                return Err(Setback::Lasting(
                    io::Error::new(io::ErrorKind::NotFound, complaint).into(),
                ));
            }
            code if http::may_pass(code) => {
                return Err(Setback::Passing(complaint, http::retry_after(headers)));
            }
            _ => return Err(Setback::Lasting(failure(complaint))),
        };
        let Some((_, length)) = stated.filter(|(start, _)| *start == range.start) else {
            return Err(Setback::Lasting(
                failure("the server does not honour requests for byte ranges").help(
                    "use one that does, or copy the files to a folder and name that as source",
                ),
            ));
        };
        let wanted = range.end.min(length).saturating_sub(range.start);
        let mut reader = response.into_body().into_reader().take(wanted + 1);
        let mut body = Vec::with_capacity(wanted as usize);
        loop {
            context.check()?;
            match reader.by_ref().take(256 << 10).read_to_end(&mut body) {
                Ok(0) if body.len() as u64 == wanted => return Ok((body, length)),
                Ok(0) => return Err(passing("the reply had the wrong length".into())),
                Ok(_) => {}
                Err(error) => return Err(passing(format!("the transfer was cut: {error}"))),
            }
        }
    }
}
