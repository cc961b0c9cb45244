//! Recognises Zarr stores. Their files are never rows, so a store is passed over where there are
//! tables beside it, and is otherwise refused.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use landql_core::Error;
use landql_core::paths::expand_home;

use super::{file_name, is_surely_table};

/// The files that mark a folder as a Zarr group or array: of version 3, and then of version 2.
const MARKS: [&str; 5] = ["zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"];

pub(super) fn refusal(store: &Path) -> Error {
    Error::data("it is a Zarr store, and has no georeferencing that can be imported")
        .help("save the array as a GeoTIFF, or its pixels as Parquet with lon and lat")
        .in_file(store)
}

fn is_mark(path: &Path) -> bool {
    MARKS.contains(&file_name(path).as_str())
}

/// The folders of an archive that have a mark, each of which is a store or part of one.
pub(super) fn folders_among(members: &[String]) -> HashSet<&Path> {
    members.iter().map(Path::new).filter(|path| is_mark(path)).filter_map(Path::parent).collect()
}

/// The store that a file or a folder is part of. A table that was saved in one is no part of it.
pub(super) fn store_of(path: &Path) -> Option<&Path> {
    if is_surely_table(path) && path.is_file() {
        return None;
    }

    let has_mark = |folder: &&Path| MARKS.iter().any(|mark| folder.join(mark).is_file());
    let outermost = path.ancestors().filter(has_mark).last();
    outermost.filter(|store| *store != Path::new("")).or(is_mark(path).then_some(path))
}

/// A store among the folders that a pattern matches, or right inside one of them.
pub(super) fn store_matching(pattern: &str) -> Option<PathBuf> {
    let pattern = expand_home(pattern);
    [pattern.clone(), pattern.join("*")].iter().find_map(|pattern| {
        let mut matches = glob::glob(&pattern.to_string_lossy()).ok()?.flatten();
        matches.find_map(|path| store_of(&path).map(Path::to_owned))
    })
}
