//! Tells the files that hold rows from those that only describe them.
//!
//! A glob, a folder or an archive often has both. Sidecars are known by their names, and metadata
//! in JSON by what it holds as well. The files of a Zarr store are never rows, so a store is passed
//! over where there are tables beside it, and is otherwise refused.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use landql_core::Error;
use serde_json::Value as Json;

use super::input::{CREDIT_ENDING, Input, is_surely_table};

/// Endings of files that only say more of another.
const ENDINGS: [&str; 21] = [
    CREDIT_ENDING,
    ".aux.json",
    ".cpg",
    ".crc",
    ".csvt",
    ".md",
    ".md5",
    ".msk",
    ".ovr",
    ".prj",
    ".qmd",
    ".qml",
    ".sha256",
    ".tfw",
    ".tiffw",
    ".tifw",
    ".vrt",
    ".wld",
    ".xml",
    ".yaml",
    ".yml",
];

/// How the names start of the files and folders in which Spark, Dask and their kin keep accounts.
const ACCOUNTS: [&str; 7] = [
    "_committed_",
    "_common_metadata",
    "_delta_log",
    "_metadata",
    "_spark_metadata",
    "_started_",
    "_SUCCESS",
];

/// Parts of the names that JSON about a data set is given.
const DESCRIPTIONS: [&str; 7] =
    ["config", "datapackage", "info", "manifest", "meta", "schema", "summary"];

/// A file of JSON that is longer than this is taken to be rows.
const LONGEST_DESCRIPTION: u64 = 1 << 20;

/// The files that mark a folder as a Zarr group or array: of version 3, and then of version 2.
const ZARR_MARKS: [&str; 5] = ["zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"];

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether a file's name alone shows that it has no rows.
pub(super) fn is_sidecar(input: &Input) -> bool {
    let keeps_accounts =
        |path: &Path| ACCOUNTS.iter().any(|start| file_name(path).starts_with(start));
    input.is(&ENDINGS) || input.name.ancestors().take(2).any(keeps_accounts)
}

/// Takes out the files of JSON that describe the others: STAC's, and any single object that is
/// named as metadata or after another of the files.
pub(super) fn extract_descriptions(inputs: &mut Vec<Input>) -> Vec<Input> {
    let others = inputs.iter().filter(|input| !input.is(&[".json"]));
    let described: HashSet<PathBuf> =
        others.flat_map(|input| [input.name.clone(), input.name.with_extension("")]).collect();

    let is_description = |input: &mut Input| {
        let Some(object) = small_object(input) else { return false };
        let name = file_name(&input.name).to_lowercase();
        let is_named = DESCRIPTIONS.iter().any(|word| name.contains(word))
            || described.contains(&input.name.with_extension(""));
        let is_geojson = object["features"].is_array() || object["type"] == "Feature";
        let is_stac =
            [&object, &object["features"][0]].iter().any(|it| it["stac_version"].is_string());
        is_stac || (is_named && !is_geojson)
    };
    inputs.extract_if(.., is_description).collect()
}

/// What a file holds, if that is one small object of JSON. Any fault shows when it is imported.
fn small_object(input: &Input) -> Option<Json> {
    if !input.is(&super::input::JSON) {
        return None;
    }
    let read =
        input.with_text(|text, _| Ok(serde_json::from_reader(text.take(LONGEST_DESCRIPTION))));
    read.ok()?.ok().filter(Json::is_object)
}

pub(super) fn refuse_zarr(store: &Path) -> Error {
    Error::data("it is a Zarr store, and has no georeferencing that can be imported")
        .help("save the array as a GeoTIFF, or its pixels as Parquet with lon and lat")
        .in_file(store)
}

pub(super) fn is_zarr_mark(path: &Path) -> bool {
    ZARR_MARKS.contains(&&file_name(path)[..])
}

fn is_zarr_folder(folder: &Path) -> bool {
    ZARR_MARKS.iter().any(|mark| folder.join(mark).is_file())
}

/// The store that a file or a folder is part of. A table that was saved in one is no part of it.
pub(super) fn zarr_store_of(path: &Path) -> Option<&Path> {
    if is_surely_table(path) && path.is_file() {
        return None;
    }
    let folders = path.ancestors().filter(|folder| is_zarr_folder(folder));
    folders.last().filter(|store| *store != Path::new("")).or(is_zarr_mark(path).then_some(path))
}

/// A store among the folders that a pattern matches, or right inside one of them.
pub(super) fn zarr_store_matching(pattern: &str) -> Option<PathBuf> {
    let pattern = landql_core::paths::expand_home(pattern);
    [pattern.clone(), pattern.join("*")].iter().find_map(|pattern| {
        let mut matches = glob::glob(&pattern.to_string_lossy()).ok()?.flatten();
        matches.find_map(|path| zarr_store_of(&path).map(Path::to_owned))
    })
}
