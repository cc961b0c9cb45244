//! Reads byte ranges of a file over HTTP.
//!
//! Each range is one request, which `http::Retries` repeats after a failure that may pass. Ranges
//! fit together only if they come from the same version of the file, so the first reply's version
//! is kept, and every later reply must have it too.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use landql_core::{Context, Error, ErrorKind, Progress, Result, background};
use landql_http::{self as http, Attempt, AttemptError, Client, Retries};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::Body;
use ureq::http::{HeaderMap, Response, StatusCode, Uri};

/// How long a server may send nothing.
const SILENCE: Duration = Duration::from_secs(30);

/// How long an outage is waited out.
const PATIENCE: Duration = Duration::from_secs(300);

const MAX_REDIRECTS: usize = 10;

/// No block that can be decoded is longer.
const MAX_RANGE: u64 = 600 << 20;

/// The bytes that are percent-encoded in a path.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A file or a folder behind a URL. Those that are joined to one folder share its connections.
#[derive(Clone)]
pub(crate) struct RemoteFile {
    client: Arc<Client>,
    retries: Arc<Retries>,
    url: String,
    /// What follows the path, from its `?` on.
    query: String,
    /// The URL without a password or a query, either of which may be secret.
    pub name: String,
    /// The file's version when it was first read.
    version: Arc<OnceLock<Version>>,
}

/// What a reply says of which version of a file it is from: the validators of RFC 9110, and the
/// length for servers that give none.
#[derive(Clone)]
struct Version {
    length: u64,
    etag: Option<String>,
    last_modified: Option<String>,
}

impl Version {
    fn new(length: u64, headers: &HeaderMap) -> Self {
        // A cache on the way may mark a tag as weak in some replies and not in others.
        let etag = header(headers, "etag").map(|tag| tag.trim_start_matches("W/").into());
        Self { length, etag, last_modified: header(headers, "last-modified").map(String::from) }
    }

    fn differs_from(&self, other: &Self) -> bool {
        let differ = |a: &Option<String>, b: &Option<String>| Some(a.as_ref()? != b.as_ref()?);

        // Tags settle it where there are any, as copies of one file may have different dates.
        let by_tag = differ(&self.etag, &other.etag);
        let by_date = differ(&self.last_modified, &other.last_modified);
        self.length != other.length || by_tag.or(by_date).unwrap_or(false)
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Io, message)
}

fn changed() -> AttemptError {
    failure("it changed on the server while it was being read")
        .help("nothing was imported; run the statement again")
        .into()
}

fn ranges_refused() -> AttemptError {
    failure("the server does not honour requests for byte ranges")
        .help("use one that does, or copy the files to a folder and name that as source")
        .into()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The bytes that a reply holds, and the length of their file.
fn content_range(response: &Response<Body>) -> Option<(Range<u64>, u64)> {
    if response.status() == StatusCode::OK {
        let length = response.body().content_length()?;
        return Some((0..length, length));
    }

    // Such as `bytes 0-99/1234`.
    let stated = header(response.headers(), "content-range")?.strip_prefix("bytes ")?;
    let (range, length) = stated.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let end = last.parse::<u64>().ok()?.checked_add(1)?;
    Some((first.parse().ok()?..end, length.parse().ok()?))
}

/// Where a `Location` header leads. It may give a whole URL, or only its end.
fn redirected(from: &Uri, location: &str) -> Option<Uri> {
    let scheme = from.scheme_str()?;
    let origin = format!("{scheme}://{}", from.authority()?);
    let before_query = location.split('?').next()?;

    let url = if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{origin}{location}")
    } else if before_query.contains("://") {
        location.into()
    } else if before_query.is_empty() {
        format!("{origin}{}{location}", from.path())
    } else {
        let (folder, _) = from.path().rsplit_once('/')?;
        format!("{origin}{folder}/{location}")
    };
    http::address(&url)
}

impl RemoteFile {
    pub fn new(written: &str) -> Result<Self> {
        let uri = http::address(written).ok_or_else(|| {
            Error::invalid("the source must be an http or https URL, or a folder")
        })?;

        let (url, query) = written.split_at(written.find('?').unwrap_or(written.len()));
        let scheme = uri.scheme_str().unwrap_or_default();
        let host = uri.host().unwrap_or_default();
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        Ok(Self {
            client: Client::new(SILENCE, ErrorKind::Io).into(),
            retries: Retries::new(PATIENCE).into(),
            url: url.trim_end_matches('/').into(),
            query: query.into(),
            name: format!("{scheme}://{host}{port}{}", uri.path().trim_end_matches('/')),
            version: Arc::default(),
        })
    }

    pub fn join(&self, relative: &str) -> Self {
        Self {
            url: format!("{}/{}", self.url, utf8_percent_encode(relative, ESCAPED)),
            name: format!("{}/{relative}", self.name),
            version: Arc::default(),
            ..self.clone()
        }
    }

    /// As much of a range as the file has, and the file's length.
    pub fn read(&self, range: Range<u64>, context: &Context) -> Result<(Vec<u8>, u64)> {
        if range.end - range.start > MAX_RANGE {
            return Err(super::damaged("a tile or strip is too long"));
        }
        let gave_up = |why: String| {
            failure(why).help("nothing was imported; OPTIONS (source = ...) names a mirror")
        };

        // In the background, so that a cancellation need not wait for a silent server.
        let file = self.clone();
        let ended = background::run(context, move |progress| {
            file.retries.run(progress, || file.attempt(&range, progress), gave_up)
        })?;
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn attempt(&self, range: &Range<u64>, progress: &dyn Progress) -> Attempt<(Vec<u8>, u64)> {
        let (address, response) = self.request(range)?;

        let status = response.status();
        let complaint = format!("the server answered {status}");
        match status {
            StatusCode::OK | StatusCode::PARTIAL_CONTENT => {}
            // The range starts past the end. If it did not before, the file has shrunk.
            StatusCode::RANGE_NOT_SATISFIABLE => {
                let length = self.version.get().map_or(0, |version| version.length);
                return if range.start < length {
                    Err(changed())
                } else {
                    Ok((Vec::new(), length))
                };
            }
            StatusCode::NOT_FOUND => {
                return Err(Error::from(io::Error::new(io::ErrorKind::NotFound, complaint)).into());
            }
            _ if http::is_transient(status) => {
                let asked = http::retry_after(response.headers());
                return Err(AttemptError::busy(complaint, status, asked));
            }
            _ => return Err(failure(complaint).into()),
        }

        let (held, length) = content_range(&response).ok_or_else(ranges_refused)?;
        let version = Version::new(length, response.headers());
        if self.version.get_or_init(|| version.clone()).differs_from(&version) {
            return Err(changed());
        }

        // A server may send a whole file, which will do if that is no more than was asked for.
        if held != (range.start..range.end.min(length)) {
            return Err(ranges_refused());
        }
        let wanted = held.end.saturating_sub(held.start);
        let body = self.read_body(&address, response.into_body(), wanted, progress)?;
        Ok((body, length))
    }

    /// Asks for a range, and follows any redirects. It gives the last address with its reply.
    fn request(&self, range: &Range<u64>) -> Attempt<(Uri, Response<Body>)> {
        let mut address = http::address(&format!("{}{}", self.url, self.query))
            .ok_or_else(|| failure("its address is too long"))?;

        for _ in 0..=MAX_REDIRECTS {
            let request = self.client.agent(&address)?.get(&address);
            let request =
                request.header("Range", format!("bytes={}-{}", range.start, range.end - 1));
            let response =
                request.call().map_err(|error| self.client.attempt_error(&address, error))?;

            match header(response.headers(), "location") {
                Some(location) if response.status().is_redirection() => {
                    address = redirected(&address, location)
                        .ok_or_else(|| failure("the server redirects to no http or https URL"))?;
                }
                _ => return Ok((address, response)),
            }
            // Only a connection whose reply has been read through is used again.
            let _ = response.into_body().read_to_vec();
        }
        Err(failure("the server redirects too many times").into())
    }

    fn read_body(
        &self,
        address: &Uri,
        body: Body,
        wanted: u64,
        progress: &dyn Progress,
    ) -> Attempt<Vec<u8>> {
        // One byte more is enough to show that a reply is too long.
        let mut reader = body.into_reader().take(wanted + 1);
        let mut bytes = Vec::with_capacity(wanted as usize);

        while !progress.cancelled() {
            match reader.by_ref().take(256 << 10).read_to_end(&mut bytes) {
                Ok(0) if bytes.len() as u64 == wanted => return Ok(bytes),
                Ok(0) => {
                    return Err(AttemptError::passing("the reply had the wrong length".into()));
                }
                Ok(_) => {}
                Err(error) => return Err(self.client.attempt_error(address, error.into())),
            }
        }
        Err(Error::from(landql_storage::Error::Cancelled).into())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_redirect_may_give_any_ending_of_a_url() {
        let from = "http://a.test:81/x/y.tiff?key=1".parse().unwrap();
        for (location, expected) in [
            ("https://b.test/z", "https://b.test/z"),
            ("//b.test/z", "http://b.test/z"),
            ("/z?from=http://c.test", "http://a.test:81/z?from=http://c.test"),
            ("z?from=http://c.test", "http://a.test:81/x/z?from=http://c.test"),
            ("?key=2", "http://a.test:81/x/y.tiff?key=2"),
        ] {
            assert_eq!(redirected(&from, location).unwrap().to_string(), expected);
        }
        assert_eq!(redirected(&from, "ftp://b.test/z"), None);
    }

    /// Reads a 30-byte file from a server that sends a byte every 50 ms, and stops at `sent`.
    fn read_slowly(sent: usize) -> Result<Vec<u8>> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut file = RemoteFile::new(&format!("http://{}/a", listener.local_addr().unwrap()))?;
        file.client = Client::new(Duration::from_secs(1), ErrorKind::Io).into();

        std::thread::spawn(move || -> io::Result<()> {
            let (mut stream, _) = listener.accept()?;
            let mut request = BufReader::new(stream.try_clone()?);
            while request.read_line(&mut String::new())? > 2 {}

            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 30\r\n\r\n")?;
            for _ in 0..sent {
                std::thread::sleep(Duration::from_millis(50));
                stream.write_all(b"x")?;
            }
            request.read_to_end(&mut Vec::new()).map(drop)
        });
        file.read(0..30, &Context::default()).map(|(bytes, _)| bytes)
    }

    #[test]
    fn a_slow_line_outlasts_the_time_out_and_silence_does_not() {
        assert_eq!(read_slowly(30).unwrap(), [b'x'; 30]);
        assert!(read_slowly(2).unwrap_err().message().ends_with("it timed out"));
    }
}
