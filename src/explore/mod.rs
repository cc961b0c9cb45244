//! The explorer: a page in the browser for looking at a database, and labelling it.
//!
//! `landql_explorer` has the page and the server. This answers the page's calls. Most run a
//! statement that the page wrote: for its rows (`query`), for a file (`save`), or for a map
//! (`layers`).

mod basemap;
mod call;
mod labels;
mod layers;
mod names;
mod places;
mod query;
mod save;
mod tables;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use landql_core::{Error, Result};
use landql_explorer::{Reply, Request, Server};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use self::call::{Call, Jobs, Writes};
use self::layers::Layers;
use crate::Database;

/// A running explorer, from [`Database::explore`]. It stops when this is dropped.
pub struct Explorer {
    server: Server,
    writes: Arc<Writes>,
}

impl Database {
    /// Serves the explorer on loopback, on any free port if `port` is 0. The page runs only queries
    /// that name no file, and writes only its tables of labels.
    pub fn explore(&self, port: u16) -> Result<Explorer> {
        let writes = Arc::<Writes>::default();
        let shared = Shared {
            database: self.clone(),
            jobs: Jobs::default(),
            writes: writes.clone(),
            layers: Layers::default(),
        };
        let server = Server::start(port, move |request| shared.reply(&request));
        server.map(|server| Explorer { server, writes }).map_err(|error| {
            let message = format!("the explorer cannot listen on port {port}: {error}");
            Error::invalid(message).help("leave out the port, and it takes a free one")
        })
    }
}

impl Explorer {
    /// The page's address. It has a secret token, and whoever has that can read the database.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Asks the system to show the page. Where it has no browser, nothing happens.
    pub fn open_browser(&self) -> Result<()> {
        Ok(self.server.open_browser()?)
    }
}

/// The server waits for its calls, and a label might wait for ever for another writer.
impl Drop for Explorer {
    fn drop(&mut self) {
        self.writes.is_stopping.store(true, Relaxed);
    }
}

/// What lasts from call to call.
struct Shared {
    database: Database,
    jobs: Jobs,
    writes: Arc<Writes>,
    layers: Layers,
}

impl Shared {
    fn reply(&self, request: &Request) -> Reply {
        let call = Call::new(&self.database, &self.jobs, &self.writes, request);
        let reply = self.route(&call, &request.name, &request.body);
        reply.unwrap_or_else(|error| Reply::Refusal(refusal(&error, &request.body).to_string()))
    }

    fn route(&self, call: &Call, name: &str, body: &[u8]) -> Result<Reply> {
        let answer = match name {
            "about" => tables::about(call),
            "table" => tables::describe(call, arguments(body)?),
            "has_area" => Ok(tables::has_area(call, arguments(body)?)),
            "query" => query::run(call, arguments(body)?),
            "progress" => Ok(self.jobs.progress(arguments(body)?)),
            "layer" => self.layers.make(call, arguments(body)?),
            "tiles" => return self.layers.tiles(call, arguments(body)?),
            "site" => return self.layers.site(arguments(body)?),
            "labels" => labels::list(call, arguments(body)?),
            "add_label" => labels::add(call, arguments(body)?),
            "set_labels" => labels::set(call, arguments(body)?),
            "rename_class" => labels::rename(call, arguments(body)?),
            "label_sources" => labels::list_sources(call, arguments(body)?),
            "places" => places::search(call, arguments(body)?),
            "place_names" => names::of_sites(call, arguments(body)?),
            "basemap" => basemap::of_view(arguments(body)?),
            "save" => return save::run(call, arguments(body)?).map(Reply::File),
            _ => Err(Error::invalid("the explorer has no such call")),
        };
        Ok(Reply::Json(answer?.to_string()))
    }
}

fn arguments<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|error| Error::invalid(format!("the call's arguments are wrong: {error}")))
}

/// An error for the page, with its place in the call's statement if it has one.
fn refusal(error: &Error, body: &[u8]) -> Json {
    let arguments: Json = serde_json::from_slice(body).unwrap_or_default();
    // JavaScript counts the units of UTF-16, where a span counts bytes.
    let units =
        |bytes: usize| Some(arguments["statement"].as_str()?.get(..bytes)?.encode_utf16().count());
    let span = error.span().and_then(|span| units(span.start).zip(units(span.end)));
    json!({ "message": error.message(), "help": error.advice(), "span": span })
}
