//! Refuses a Delta table whose files are not all current.
//!
//! Such a table is a folder of Parquet files with a log, `_delta_log`, that has a line of JSON for
//! each change. An update or a deletion writes new files and only marks the old ones as removed,
//! so to read every file would bring back the old rows.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io::BufRead;
use std::path::Path;

use landql_core::{Error, Result};
use serde_json::Value as Json;

use crate::import::input::{Input, unreadable};

const LOG: &str = "_delta_log";

fn refusal(table: &Path) -> Error {
    Error::data(
        "it is a Delta table whose log removes files, so some of their rows are out of date",
    )
    .help("read it with a program that knows Delta, and save its rows as Parquet")
    .in_file(table)
}

/// The table whose log a file is in, if it is one of a log's commits.
fn table_of(input: &Input) -> Option<&Path> {
    let log = input.name.parent().filter(|log| log.ends_with(LOG) && input.is(&[".json"]))?;
    log.parent()
}

/// The names of the files that a commit removes, without their folders.
fn removed_by(commit: &Input) -> Result<Vec<String>> {
    let removed = commit.with_text(|text, _| {
        let mut names = Vec::new();
        for line in text.lines() {
            let action: Json = serde_json::from_str(&line.map_err(unreadable)?).unwrap_or_default();
            if let Some(path) = action["remove"]["path"].as_str() {
                names.push(path.rsplit('/').next().unwrap_or(path).to_owned());
            }
        }
        Ok(names)
    });
    removed.map_err(|error| error.in_file(&commit.name))
}

/// Fails if all the files of a folder or an archive include a log that removes any file.
pub(super) fn refuse_log_among(inputs: &[Input]) -> Result<()> {
    for input in inputs {
        if let Some(table) = table_of(input)
            && !removed_by(input)?.is_empty()
        {
            return Err(refusal(table));
        }
    }
    Ok(())
}

/// Fails if a log in a folder above some files removes any of them.
pub(super) fn refuse_removed(inputs: &[Input]) -> Result<()> {
    let names: HashSet<_> = inputs.iter().filter_map(|input| input.file.file_name()).collect();
    let folders: BTreeSet<&Path> =
        inputs.iter().flat_map(|input| input.file.ancestors().skip(1)).collect();
    let is_imported = |name: &String| names.contains(OsStr::new(name));

    for table in folders.into_iter().filter(|folder| folder.join(LOG).is_dir()) {
        for entry in table.join(LOG).read_dir()? {
            let commit = Input::on_disk(entry?.path());
            if table_of(&commit).is_some() && removed_by(&commit)?.iter().any(is_imported) {
                return Err(refusal(table));
            }
        }
    }
    Ok(())
}
