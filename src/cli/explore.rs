//! `landql explore`, and `.explore` in the REPL.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;

use super::message::{Failure, note, tell};
use super::{Threads, with_language_model};
use crate::{Database, Explorer};

#[derive(clap::Args)]
pub(super) struct ExploreArgs {
    /// The database's directory
    #[arg(value_name = "DB")]
    database: PathBuf,
    /// The port to listen on, on loopback [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    threads: Threads,
}

impl ExploreArgs {
    /// Serves until Ctrl-C.
    pub fn run(&self) -> Result<(), Failure> {
        self.threads.start()?;
        let (interrupt, interrupted) = mpsc::sync_channel(1);
        ctrlc::set_handler(move || {
            let _ = interrupt.try_send(());
        })
        .map_err(io::Error::other)?;

        let database = with_language_model(Database::open(&self.database)?);
        let explorer = database.explore(self.port.unwrap_or(0))?;
        show(&explorer, !self.no_open)?;
        tell("The explorer is at that address, for this machine alone. Ctrl-C stops it.");
        let _ = interrupted.recv();
        Ok(())
    }
}

/// Prints its address, and perhaps opens it.
pub(super) fn show(explorer: &Explorer, opens_browser: bool) -> Result<(), Failure> {
    writeln!(io::stdout(), "{}", explorer.url())?;
    if opens_browser && let Err(error) = explorer.open_browser() {
        note(&format!("no browser was opened: {}", error.message()));
    }
    Ok(())
}
