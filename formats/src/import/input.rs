//! The files that a path names, each with whatever gzip or zip is around it.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use landql_core::{Context, Error, Result};
use rkyv::with::AsString;
use rkyv::{Archive, Deserialize, Serialize};
use tempfile::TempPath;

use super::sidecars::{self, refuse_zarr};
use super::{delta, named_year};
use crate::paths;

pub(super) const PARQUET: [&str; 5] = [".parquet", ".pq", ".parq", ".gpq", ".geoparquet"];
pub(super) const JSON_LINES: [&str; 5] =
    [".jsonl", ".ndjson", ".geojsonl", ".geojsons", ".geojsonseq"];
pub(super) const JSON: [&str; 2] = [".json", ".geojson"];
const DELIMITED: [&str; 3] = [".csv", ".tsv", ".tab"];

/// Endings that a table's maps, notes, metadata or packed copy may have too, the likelier tables
/// first.
const VAGUE: [&str; 5] = [".tif", ".tiff", ".zip", ".json", ".txt"];

/// What follows the name of a CSV file, in that of the file with its credit.
pub const CREDIT_ENDING: &str = ".credit.txt";

/// The most that one row may have, in a format of text.
pub(super) const LONGEST_ROW: usize = 64 << 20;

#[derive(Clone, Archive, Serialize, Deserialize)]
pub struct Input {
    /// What messages call it. A member of an archive is named as if that were a folder.
    #[rkyv(with = AsString)]
    pub name: PathBuf,
    #[rkyv(with = AsString)]
    pub file: PathBuf,
    member: Option<String>,
    /// The years that its name and its archive's give, judged among the import's other names.
    pub(super) year_in_name: Option<i64>,
    pub(super) year_of_archive: Option<i64>,
}

pub(super) fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::data(format!("it cannot be read: {error}"))
}

/// Whether a name ends in one of these, before any `.gz`.
fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    endings.iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

fn is_table(path: &Path) -> bool {
    [&PARQUET[..], &JSON_LINES, &JSON, &DELIMITED, &VAGUE].iter().any(|some| has_ending(path, some))
}

/// Whether a file's ending is that of data to import, and never of notes or metadata.
pub(super) fn is_surely_table(path: &Path) -> bool {
    is_table(path) && !has_ending(path, &[".json", ".txt"])
}

fn note_passed_over(others: &[Input], context: &Context) {
    if let Some(first) = others.first() {
        let more = if others.len() > 1 { " and the like" } else { "" };
        context.note(format!("passed over {}{more}", first.name.display()));
    }
}

/// The files without their sidecars and metadata. `store` is a Zarr store that was among them,
/// which is refused if there is nothing else.
fn without_metadata(
    mut inputs: Vec<Input>,
    store: Option<PathBuf>,
    context: &Context,
) -> Result<Vec<Input>> {
    inputs.retain(|input| !sidecars::is_sidecar(input));
    let descriptions = sidecars::extract_descriptions(&mut inputs);
    match store {
        Some(store) if inputs.is_empty() => return Err(refuse_zarr(&store)),
        Some(store) => context.note(format!("passed over the Zarr store {}", store.display())),
        None => {}
    }
    if !inputs.is_empty() {
        note_passed_over(&descriptions, context);
    }
    Ok(inputs)
}

/// The files to import of those that a name or a glob matches. If it matches only metadata, such as
/// STAC items, then that is what is wanted.
fn matches_with_rows(
    matches: Vec<Input>,
    store: Option<PathBuf>,
    context: &Context,
) -> Result<Vec<Input>> {
    let with_rows = without_metadata(matches.clone(), store, context)?;
    Ok(if with_rows.is_empty() { matches } else { with_rows })
}

/// The files to import of those in a folder or an archive.
fn tables_in(
    container: &Path,
    inputs: Vec<Input>,
    store: Option<PathBuf>,
    context: &Context,
) -> Result<Vec<Input>> {
    delta::refuse_log_among(&inputs)?;
    let first = inputs.first().map(|input| input.name.clone());
    let tables = without_metadata(inputs, store, context)?;
    if !tables.is_empty() {
        return Ok(likeliest(tables, context));
    }

    let error = match first {
        Some(first) => {
            Error::data(format!("it holds no table, only metadata such as {}", first.display()))
                .help("to import such files all the same, name them with a glob")
        }
        None => Error::data("it holds no CSV, Parquet, JSON or GeoTIFF file"),
    };
    Err(error.in_file(container))
}

/// Keeps only the files that are likeliest to be the tables.
fn likeliest(mut inputs: Vec<Input>, context: &Context) -> Vec<Input> {
    let doubt = |input: &Input| {
        let name =
            if input.is(&[".zip"]) { input.name.with_extension("") } else { input.name.clone() };
        let name = if is_table(&name) { &name } else { &input.name };
        // The first two are one kind.
        VAGUE.iter().position(|ending| has_ending(name, &[ending])).map(|at| at.max(1))
    };
    let least = inputs.iter().map(doubt).min().flatten();
    let others = Vec::from_iter(inputs.extract_if(.., |input| doubt(input) > least));
    note_passed_over(&others, context);
    inputs
}

/// Gives each file the years that its names do.
fn find_years(inputs: &mut [Input]) {
    let years_in = |path: fn(&Input) -> &Path| {
        let name = |input: &Input| {
            path(input).file_name().unwrap_or_default().to_string_lossy().into_owned()
        };
        let names: Vec<String> = inputs.iter().map(name).collect();
        named_year::in_names(&names)
    };
    let in_names = years_in(|input| &input.name);
    let in_files = years_in(|input| &input.file);
    for (index, input) in inputs.iter_mut().enumerate() {
        input.year_in_name = in_names[index];
        input.year_of_archive = in_files[index].filter(|_| input.member.is_some());
    }
}

impl Input {
    pub(super) fn on_disk(file: PathBuf) -> Self {
        Self { name: file.clone(), file, member: None, year_in_name: None, year_of_archive: None }
    }

    pub fn all(pattern: &str, context: &Context) -> Result<Vec<Self>> {
        let path = landql_core::paths::expand_home(pattern);
        if let Some(store) = sidecars::zarr_store_of(&path).filter(|_| path.exists()) {
            return Err(refuse_zarr(store));
        }
        let files = paths::files(pattern, is_table).map_err(|error| {
            sidecars::zarr_store_matching(pattern).map_or(error, |store| refuse_zarr(&store))
        })?;

        let mut store: Option<PathBuf> = None;
        let mut found = Vec::new();
        for file in files {
            match sidecars::zarr_store_of(&file) {
                Some(own) => store = store.or_else(|| Some(own.into())),
                None => found.push(Self::on_disk(file)),
            }
        }
        let found = match path.is_dir() {
            true => tables_in(&path, found, store, context)?,
            false => matches_with_rows(found, store, context)?,
        };
        if !path.is_file() {
            delta::refuse_removed(&found)?;
        }

        let mut inputs = Vec::new();
        for input in found {
            if input.is(&[".zip"]) {
                inputs.extend(Self::members(&input.file, context)?);
            } else {
                inputs.push(input);
            }
        }
        find_years(&mut inputs);
        Ok(inputs)
    }

    /// The same, for a process in another directory.
    pub fn absolute(self) -> Result<Self> {
        Ok(Self { file: std::path::absolute(self.file)?, ..self })
    }

    /// The tables in an archive.
    fn members(file: &Path, context: &Context) -> Result<Vec<Self>> {
        let open = || zip::ZipArchive::new(File::open(file)?).map_err(unreadable);
        let archive = open().map_err(|error| error.in_file(file))?;
        let mut names: Vec<&str> = archive.file_names().collect();

        // A folder with one of Zarr's marks is a store, or part of one.
        let marks = archive.file_names().map(Path::new).filter(|name| sidecars::is_zarr_mark(name));
        let stores: HashSet<&Path> = marks.filter_map(Path::parent).collect();
        let is_in_store = |name: &Path| {
            !is_surely_table(name) && name.ancestors().any(|folder| stores.contains(folder))
        };
        let is_hidden = |part: &str| part == "__MACOSX" || (part.starts_with('.') && part != ".");
        names.retain(|name| is_table(Path::new(name)) && !name.split('/').any(is_hidden));
        names.retain(|name| {
            !has_ending(Path::new(name), &[".zip"]) && !is_in_store(Path::new(name))
        });
        names.sort_unstable();

        let input = |member: &str| Self {
            name: file.join(member.trim_start_matches('/')),
            member: Some(member.into()),
            ..Self::on_disk(file.into())
        };
        let store = stores.iter().min().map(|store| file.join(store).components().collect());
        tables_in(file, names.into_iter().map(input).collect(), store, context)
    }

    /// The name and the text of the file beside it that has another ending, if there is one.
    pub(super) fn sidecar(&self, ending: &str) -> Result<Option<(PathBuf, String)>> {
        const LONGEST: u64 = 1 << 20;
        let Some(sidecar) = self.beside(ending)? else { return Ok(None) };
        let mut bytes = Vec::new();
        sidecar
            .with_text(|text, _| text.take(LONGEST).read_to_end(&mut bytes).map_err(unreadable))?;
        Ok(Some((sidecar.name, String::from_utf8_lossy(&bytes).into_owned())))
    }

    pub fn is(&self, endings: &[&str]) -> bool {
        has_ending(&self.name, endings)
    }

    fn is_gzip(&self) -> bool {
        self.name.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"))
    }

    /// A path of its own without any `.gz`.
    fn without_gzip(&self, path: &Path) -> PathBuf {
        if self.is_gzip() { path.with_extension("") } else { path.into() }
    }

    /// The ending of its name, before any `.gz`.
    pub(super) fn ending(&self) -> String {
        self.without_gzip(&self.name).extension().unwrap_or_default().to_string_lossy().into()
    }

    /// The file in the same folder or archive whose name has another ending, if there is one.
    pub(super) fn beside(&self, ending: &str) -> Result<Option<Self>> {
        let renamed = |path: &Path| self.without_gzip(path).with_extension(ending);
        let name = renamed(&self.name);
        let Some(member) = &self.member else {
            let file = renamed(&self.file);
            return Ok(file.is_file().then_some(Self { name, ..Self::on_disk(file) }));
        };

        let member = renamed(Path::new(member)).to_string_lossy().into_owned();
        let archive = zip::ZipArchive::new(File::open(&self.file)?).map_err(unreadable)?;
        let exists = archive.index_for_name(&member).is_some();
        Ok(exists.then(|| Self { name, member: Some(member), ..self.clone() }))
    }

    /// The bytes that it takes in its file.
    pub fn size(&self) -> Result<u64> {
        let Some(member) = &self.member else { return Ok(self.file.metadata()?.len()) };
        let mut archive = zip::ZipArchive::new(File::open(&self.file)?).map_err(unreadable)?;
        Ok(archive.by_name(member).map_err(unreadable)?.compressed_size())
    }

    /// Calls `read` with the unpacked bytes, and with a meter of the file's.
    pub(super) fn with_bytes<T>(
        &self,
        read: impl FnOnce(&mut dyn Read, Meter) -> Result<T>,
    ) -> Result<T> {
        let file = File::open(&self.file)?;
        let unzipped = |bytes: &mut dyn Read| {
            let meter = Meter { file: &file, reported: (&file).stream_position()? };
            match self.is_gzip() {
                true => read(&mut flate2::read::MultiGzDecoder::new(bytes), meter),
                false => read(bytes, meter),
            }
        };
        let Some(member) = &self.member else { return unzipped(&mut &file) };
        let mut archive = zip::ZipArchive::new(&file).map_err(unreadable)?;
        unzipped(&mut archive.by_name(member).map_err(unreadable)?)
    }

    pub(super) fn with_text<T>(
        &self,
        read: impl FnOnce(&mut dyn BufRead, Meter) -> Result<T>,
    ) -> Result<T> {
        self.with_bytes(|bytes, meter| {
            read(&mut BufReader::with_capacity(1 << 16, DecodeReaderBytes::new(bytes)), meter)
        })
    }

    /// A temporary copy, if it is packed, for a format that cannot be read from start to end.
    pub fn unpacked(&self) -> Result<Option<TempPath>> {
        if self.member.is_none() && !self.is_gzip() {
            return Ok(None);
        }
        let mut copy = tempfile::NamedTempFile::new()?;
        self.with_bytes(|bytes, _| io::copy(bytes, &mut copy).map_err(unreadable))?;
        Ok(Some(copy.into_temp_path()))
    }

    /// A hash of the file's length and both its ends, and of what its rows were given from
    /// outside: a year, and the folders of a partitioned data set.
    pub fn fingerprint(&self, year: Option<i64>) -> Result<u64> {
        const END: u64 = 1 << 20;
        let mut file = File::open(&self.file)?;
        let mut ends = Vec::new();
        let length = file.metadata()?.len();
        (&file).take(END).read_to_end(&mut ends)?;
        file.seek(SeekFrom::Start(length.saturating_sub(END)))?;
        file.take(END).read_to_end(&mut ends)?;
        let folders = self.name.to_string_lossy().contains('=').then_some(&self.name);
        let mut hasher = DefaultHasher::new();
        (length, ends, year, folders, &self.member).hash(&mut hasher);
        Ok(hasher.finish())
    }
}

/// Reports how far into a file the reading is.
pub(super) struct Meter<'a> {
    file: &'a File,
    reported: u64,
}

impl Meter<'_> {
    pub fn report(&mut self, context: &Context) -> Result<()> {
        let position = self.file.stream_position()?;
        let steps = position.saturating_sub(std::mem::replace(&mut self.reported, position));
        Ok(landql_storage::Watch::advance(context, steps)?)
    }
}
