//! Opens the page in the user's browser, without giving away its token.
//!
//! Every user of a machine can read a program's arguments. So the browser is given a file that only
//! this user can read, and that sends it on to the page.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use landql_core::locked;
use tempfile::TempPath;

/// How long the file waits for a browser that has yet to come.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Launcher {
    /// It is removed when this is dropped.
    redirect: Mutex<Option<TempPath>>,
}

impl Launcher {
    pub fn open(self: &Arc<Self>, url: &str) -> io::Result<()> {
        // A browser in a sandbox, as Ubuntu's is, reads neither /tmp nor hidden files.
        let folder = std::env::home_dir().unwrap_or_else(std::env::temp_dir);
        let mut file = tempfile::Builder::new()
            .prefix("landql-explore-")
            .suffix(".html")
            .tempfile_in(folder)?;
        write!(file, r#"<!doctype html><meta http-equiv="refresh" content="0; url={url}">"#)?;
        let path = file.path().to_owned();
        *locked(&self.redirect) = Some(file.into_temp_path());

        // Some openers return at once, and others only when the browser closes.
        let launcher = self.clone();
        std::thread::Builder::new().spawn(move || {
            if open::that(path).is_ok() {
                std::thread::sleep(PATIENCE);
            }
            launcher.clean_up();
        })?;
        Ok(())
    }

    /// Removes the file, if there is one.
    pub fn clean_up(&self) {
        locked(&self.redirect).take();
    }
}
