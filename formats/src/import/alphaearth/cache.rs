//! The copy of a remote source's index that is kept on disk between statements.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use landql_core::paths::expand_home;
use landql_core::{Context, Error, Options, Result};
use tempfile::NamedTempFile;

use super::entry::{INDEX_NAME, IndexEntry, read_index};
use crate::raster::{Location, concurrently};

/// Years keep being added, so a copy is renewed after this long.
const MAX_AGE: Duration = Duration::from_secs(7 * 86_400);

/// How much of an index is asked for at a time.
const PART_BYTES: u64 = 4 << 20;

const MAX_INDEX_BYTES: u64 = 1 << 30;

/// Where the copy of a source's index is kept.
pub(super) fn copy_path(source: &Location, options: &Options) -> Result<PathBuf> {
    let given = options.get("cache", "a folder", |value| value.as_str().map(expand_home))?;
    let folder = given.or_else(|| path_in_variable("LANDQL_CACHE")).unwrap_or_else(default_folder);

    let mut hasher = DefaultHasher::new();
    source.name().hash(&mut hasher);
    Ok(folder.join(format!("{:016x}-{INDEX_NAME}", hasher.finish())))
}

fn default_folder() -> PathBuf {
    let in_home = || std::env::home_dir().map(|home| home.join(".cache"));
    let caches = path_in_variable("XDG_CACHE_HOME").or_else(in_home);
    caches.unwrap_or_else(std::env::temp_dir).join("landql")
}

fn path_in_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub(super) fn is_fresh(copy: &Path) -> bool {
    let Ok(modified) = copy.metadata().and_then(|file| file.modified()) else { return false };
    modified.elapsed().is_ok_and(|age| age < MAX_AGE)
}

/// Downloads an index, which takes the place of the copy only once it has been read through.
pub(super) fn renew(index: &Location, copy: &Path, context: &Context) -> Result<Vec<IndexEntry>> {
    let folder = copy.parent().expect("it is in the cache");
    let draft = fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
    let mut draft = draft.map_err(|error| {
        Error::from(error)
            .in_file(folder)
            .help("OPTIONS (cache = 'folder') keeps the index elsewhere")
    })?;

    let entries = download(index, &mut draft, context).and_then(|()| read_index(draft.path()));
    let entries = entries.map_err(|error| index.about(error))?;
    draft.persist(copy).map_err(|error| Error::from(error.error).in_file(copy))?;
    Ok(entries)
}

fn download(index: &Location, draft: &mut NamedTempFile, context: &Context) -> Result<()> {
    // The first reply gives the length, and so what else there is to ask for.
    let (first, length) = index.read(0..PART_BYTES, context)?;
    if length > MAX_INDEX_BYTES {
        return Err(Error::data("it is larger than 1 GiB"));
    }

    context.begin("Fetching AlphaEarth's index", length.saturating_sub(PART_BYTES));
    let starts: Vec<u64> = (PART_BYTES..length).step_by(PART_BYTES as usize).collect();
    let rest = concurrently(&starts, |&start| {
        let (part, _) = index.read(start..start + PART_BYTES, context)?;
        context.advance(part.len() as u64)?;
        Ok(part)
    })?;

    draft.write_all(&first)?;
    for part in rest {
        draft.write_all(&part)?;
    }
    Ok(draft.as_file().sync_all()?)
}
