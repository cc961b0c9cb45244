//! Paths as users write them in statements.

use std::path::PathBuf;

/// A path in which a leading `~/` is the home directory.
pub fn expand_home(path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => path.into(),
    }
}
