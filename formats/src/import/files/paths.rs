//! Expands a path, a folder or a glob into files.

use std::io;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use landql_core::paths::expand_home;
use landql_core::{Error, Result};

/// What a folder or an archive is searched for.
pub(super) const KINDS_OF_FILE: &str =
    "CSV, Parquet, JSON, GeoTIFF, Shapefile, GeoPackage, FlatGeobuf, KML or Excel file";

/// How many of a folder's entries are searched for a name like a misspelled one.
const MOST_CANDIDATES: usize = 10_000;

/// The files that a path, a folder or a glob names, in order. Of a folder's files, only those
/// that `is_wanted` picks are taken.
pub(super) fn expand(pattern: &str, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let path = expand_home(pattern);
    if path.is_file() {
        return Ok(vec![path]);
    }

    let is_folder = path.is_dir();
    let mut full_pattern = path.to_string_lossy().into_owned();
    if is_folder {
        full_pattern = format!("{}/**/*", Pattern::escape(&full_pattern));
    }
    let skip_hidden = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(&full_pattern, skip_hidden)
        .map_err(|error| Error::invalid(format!("the pattern cannot be read: {}", error.msg)))?;

    let mut files = Vec::new();
    for found in matches {
        let found = found.map_err(|error| {
            Error::from(io::Error::from(error.error().kind())).in_file(error.path())
        })?;
        if found.is_file() && (!is_folder || is_wanted(&found)) {
            files.push(found);
        }
    }
    if !files.is_empty() {
        return Ok(files);
    }

    let message = if is_folder {
        format!("the folder {pattern} holds no {KINDS_OF_FILE}")
    } else {
        format!("no file matches {pattern}")
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let candidates = names_beside(&path, is_wanted);
    Err(Error::unknown(message, &name, candidates.iter().map(String::as_str)))
}

/// The names of the wanted files in the same folder as a path.
fn names_beside(path: &Path, is_wanted: fn(&Path) -> bool) -> Vec<String> {
    // The parent of a bare name is the empty path, which cannot be listed without the dot.
    let Some(Ok(entries)) = path.parent().map(|parent| parent.join(".").read_dir()) else {
        return Vec::new();
    };
    entries
        .flatten()
        .take(MOST_CANDIDATES)
        .filter(|entry| is_wanted(&entry.path()))
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}
