//! The explorer's page, and the HTTP server that hands it out and passes on its calls.
//!
//! It knows nothing of databases: whoever starts a [`Server`] answers each [`Request`]. Nothing
//! reaches that function, or the `page`, without passing the `guard`.

#![allow(missing_docs, reason = "only the other crates of LandQL use this one")]

mod browser;
mod guard;
mod page;
mod request;
mod routes;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;

use axum::Router;
use tokio::sync::oneshot;

use self::guard::Guard;
pub use self::request::{Abandoned, Reply, Request};
use self::routes::Site;

/// As much as a main thread has, which is what the deepest statement is tested on.
const STACK_BYTES: usize = 8 << 20;

/// The most calls that run at once. Others wait their turn.
const MOST_CALLS: usize = 32;

/// A server on loopback. Dropping it cancels its calls, waits for them, and frees its port.
pub struct Server {
    url: String,
    site: Arc<Site>,
    /// Nothing is sent: the channel closes when the server is to stop.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Starts listening, on any free port if `port` is 0. Each call has a thread of its own.
    pub fn start(
        port: u16,
        answer: impl Fn(Request) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let guard = Guard::new()?;
        let url = format!("http://{}/{}/", listener.local_addr()?, guard.token());
        let site = Arc::new(Site { guard, answer: Box::new(answer), launcher: Arc::default() });

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MOST_CALLS)
            .thread_stack_size(STACK_BYTES)
            .build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        // A reply's last bytes would otherwise wait for the browser's acknowledgement.
        let listener = axum::serve::ListenerExt::tap_io(listener, |connection| {
            let _ = connection.set_nodelay(true);
        });
        let router = Router::new().fallback(routes::respond).with_state(site.clone());
        runtime.spawn(async { axum::serve(listener, router).await });

        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { url, site, running: Some((stop, thread)) })
    }

    /// The page's address, with the token that every request needs.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Asks the system to show the page. Where it has no browser, nothing happens.
    pub fn open_browser(&self) -> io::Result<()> {
        self.site.launcher.open(&self.url)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.site.launcher.clean_up();
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
