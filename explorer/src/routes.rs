//! From an HTTP request to a file of the page, or to a call.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{self, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};

use crate::browser::Launcher;
use crate::guard::Guard;
use crate::page;
use crate::request::{AbandonOnDrop, Abandoned, Reply, Request};

const MOST_BODY_BYTES: usize = 4 << 20;

/// How much of a file is sent at a time.
const CHUNK_BYTES: u64 = 1 << 20;

/// On every response. Should text from a table ever be taken for markup, the browser would still
/// run none of it, and send nothing elsewhere. The base map's host learns the page's origin, but not
/// its path, which has the token.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
        img-src 'self' blob: data: https://tile.openstreetmap.org; \
        base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("referrer-policy", "strict-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

const FORBIDDEN: &str = "Open the whole address that landql explore printed. \
    It is different each time that the explorer starts.";

/// What all the requests share.
pub(crate) struct Site {
    pub guard: Guard,
    pub answer: Box<dyn Fn(Request) -> Reply + Send + Sync>,
    pub launcher: Arc<Launcher>,
}

pub(crate) async fn respond(
    State(site): State<Arc<Site>>,
    request: http::Request<Body>,
) -> Response {
    let mut response = route(site, request).await;
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn route(site: Arc<Site>, request: http::Request<Body>) -> Response {
    let (head, body) = request.into_parts();
    let Some(path) = site.guard.admit(&head.headers, head.uri.path()) else {
        return (StatusCode::FORBIDDEN, FORBIDDEN).into_response();
    };
    site.launcher.clean_up();

    match (head.method, path.strip_prefix("/api/")) {
        (Method::POST, Some(name)) => {
            let job = head.headers.get("landql-job").and_then(|job| job.to_str().ok());
            call(site, name.into(), job.map(String::from), body).await
        }
        // The page names its files relative to a folder.
        (Method::GET, None) if path.is_empty() => {
            Redirect::temporary(&format!("/{}/", site.guard.token())).into_response()
        }
        (Method::GET, None) => match page::file(path) {
            Some((content_type, text)) => ([(CONTENT_TYPE, content_type)], text).into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        },
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    }
}

async fn call(site: Arc<Site>, name: String, job: Option<String>, body: Body) -> Response {
    let Ok(body) = to_bytes(body, MOST_BODY_BYTES).await else {
        let message = format!("A call takes at most {} MiB.", MOST_BODY_BYTES >> 20);
        return (StatusCode::PAYLOAD_TOO_LARGE, message).into_response();
    };

    let abandoned = Abandoned::default();
    let _abandon_on_drop = AbandonOnDrop(abandoned.clone());
    let request = Request { name, body: body.into(), job, abandoned };

    let as_json = [(CONTENT_TYPE, "application/json")];
    match tokio::task::spawn_blocking(move || (site.answer)(request)).await {
        Ok(Reply::Json(text)) => (as_json, text).into_response(),
        Ok(Reply::Bytes(bytes)) => bytes.into_response(),
        Ok(Reply::File(file)) => streamed(file).into_response(),
        Ok(Reply::Refusal(text)) => (StatusCode::BAD_REQUEST, as_json, text).into_response(),
        Ok(Reply::Gone) => StatusCode::GONE.into_response(),
        Err(panic) => (StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()).into_response(),
    }
}

/// The file has just been written, so reading it does not keep other requests waiting.
fn streamed(file: File) -> Body {
    let chunks = std::iter::from_fn(move || -> Option<io::Result<Vec<u8>>> {
        let mut chunk = Vec::new();
        let read = (&file).take(CHUNK_BYTES).read_to_end(&mut chunk);
        read.map(|bytes| (bytes > 0).then_some(chunk)).transpose()
    });
    Body::from_stream(futures_util::stream::iter(chunks))
}
