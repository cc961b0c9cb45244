//! A statement's rows as a file, for the browser to save.

use std::fs::File;

use landql_core::Result;
use serde::Deserialize;

use super::call::Call;

#[derive(Deserialize)]
pub(super) struct Save {
    statement: String,
    format: Format,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Tif,
    Gpkg,
    Csv,
}

/// The file has no name on disk, so nothing is left of it once it has been sent.
pub(super) fn run(call: &Call, Save { statement, format }: Save) -> Result<File> {
    let name = match format {
        Format::Tif => "landql.tif",
        Format::Gpkg => "landql.gpkg",
        Format::Csv => "landql.csv",
    };
    // Other users cannot open what is in this folder.
    let mut private = tempfile::Builder::new();
    #[cfg(unix)]
    private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = private.tempdir()?;

    let path = folder.path().join(name);
    call.reader.with_query(&statement, &[], |runner, query| runner.export_query(query, &path))?;
    Ok(File::open(path)?)
}
