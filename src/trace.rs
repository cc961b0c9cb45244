//! Prints the library's `tracing` spans, if `LANDQL_LOG` asks for them.
//!
//! The command and the Python package call this. A Rust program installs its own subscriber.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::prelude::*;

/// Has each span printed on standard error as it closes, with the time that it took.
pub fn print_spans_if_asked() {
    let Some(setting) = std::env::var("LANDQL_LOG").ok().filter(|text| !text.is_empty()) else {
        return;
    };
    let targets: Targets = match setting.parse() {
        Ok(targets) => targets,
        Err(error) => return eprintln!("LANDQL_LOG is ignored: {error}"),
    };

    let printer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_timer(Uptime::default())
        .with_span_events(FmtSpan::CLOSE);
    // It fails only if there is a subscriber already, and that one then has the spans.
    let _ = tracing_subscriber::registry().with(printer).with(targets).try_init();
}
