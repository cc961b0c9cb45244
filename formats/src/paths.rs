//! Finds the files that a path, a folder or a glob names.

use std::path::{Path, PathBuf};

use landql_core::paths::expand_home;
use landql_core::{Error, Result};

/// The files that a path, a folder or a glob names, in order. Of a folder's files, only those
/// that `wanted` picks are taken.
pub fn files(pattern: &str, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let path = expand_home(pattern);
    if path.is_file() {
        return Ok(vec![path]);
    }
    let (text, folder) = (path.to_string_lossy(), path.is_dir());
    let full =
        if folder { format!("{}/**/*", glob::Pattern::escape(&text)) } else { text.into_owned() };
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&full, options)
        .map_err(|error| Error::invalid(format!("the pattern cannot be read: {}", error.msg)))?;
    let mut files = Vec::new();
    for found in matches {
        let found = found.map_err(|error| {
            Error::from(std::io::Error::from(error.error().kind())).in_file(error.path())
        })?;
        files.extend((found.is_file() && (!folder || wanted(&found))).then_some(found));
    }
    if !files.is_empty() {
        return Ok(files);
    }
    let message = if folder {
        format!("the folder {pattern} holds no CSV, Parquet, JSON or GeoTIFF file")
    } else {
        format!("no file matches {pattern}")
    };
    let beside =
        path.parent().map(|parent| parent.join(".")).and_then(|parent| parent.read_dir().ok());
    let names = Vec::from_iter(
        beside
            .into_iter()
            .flatten()
            .flatten()
            .take(10_000)
            .filter(|entry| wanted(&entry.path()))
            .filter_map(|entry| entry.file_name().into_string().ok()),
    );
    Err(Error::unknown(
        message,
        &path.file_name().unwrap_or_default().to_string_lossy(),
        names.iter().map(String::as_str),
    ))
}
