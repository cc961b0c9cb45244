//! The list of published files, and the copy of it that is kept on disk.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use landql_core::value::numbers;
use landql_core::words::list;
use landql_core::{Context, Error, ErrorKind, Result};
use landql_geo::Rect;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::Request;
use crate::import::input::GEOTIFF_ENDINGS as ENDINGS;
use crate::import::readers::parquet::{damaged, next};
use crate::raster::{Location, Raster, Reading, Zone, concurrently};

const NAME: &str = "aef_index.parquet";
const COLUMNS: [&str; 6] =
    ["path", "year", "wgs84_west", "wgs84_south", "wgs84_east", "wgs84_north"];

/// Years keep being added, so a copy is renewed after this long.
const FRESH: Duration = Duration::from_secs(7 * 86_400);

const PART: u64 = 4 << 20;
const LARGEST: u64 = 1 << 30;

pub(super) struct Entry {
    pub year: i64,
    pub zone: Zone,
    /// Such as `2024/18N/name.tiff`.
    pub path: String,
    /// Round the part of the file that is in its zone.
    pub rect: Rect,
}

pub(super) struct Index {
    /// By year, zone and path.
    pub entries: Vec<Entry>,
    /// The copy that it was read from, if it is from an earlier statement.
    copy: Option<PathBuf>,
}

impl Entry {
    /// From a path or URI that ends in year, zone and name. `None` if it has nothing in its zone.
    fn new(uri: &str, year: i64, mut rect: Rect) -> Result<Option<Self>> {
        let parts = Vec::from_iter(uri.rsplit(['/', '\\']).take(3));
        let zone = parts.get(1).and_then(|name| Zone::named(name));
        let (&[name, folder, top], Some(zone)) = (&parts[..], zone) else {
            return Err(Error::data(format!("the path {uri} does not end in year/zone/name")));
        };
        if top.parse() != Ok(year) || name.contains(':') {
            return Err(Error::data(format!("the path {uri} is not that of a file of {year}")));
        }
        // A file that crosses 180 degrees may have either end written on the far side.
        let middle = zone.rect().west + 3.0;
        let near = |lon: f64| lon + ((middle - lon) / 360.0).round() * 360.0;
        if rect.east - rect.west < 180.0 {
            (rect.west, rect.east) = (near(rect.west), near(rect.east));
        } else {
            (rect.west, rect.east) = (-180.0, 180.0);
        }
        Ok(zone.clip(rect).map(|rect| Self {
            year,
            zone,
            path: format!("{top}/{folder}/{name}"),
            rect,
        }))
    }

    /// Its rectangle with some more degrees of latitude all round, and room for edges that bulge.
    pub fn reach(&self, degrees: f64) -> Rect {
        let Rect { west, south, east, north } = self.rect;
        let lat = degrees + 0.01 * (east - west).max(north - south) + 1e-5;
        let wider = self.rect.widened(lat / south.abs().max(north.abs()).to_radians().cos(), lat);
        self.zone.clip(wider).unwrap_or(self.rect)
    }
}

fn entries_of(batch: &RecordBatch) -> Result<Vec<Entry>> {
    let column = |name: &str, kind| {
        let values = batch.column_by_name(name);
        Result::Ok(cast(
            values.ok_or_else(|| Error::data(format!("it has no column {name}")))?,
            kind,
        )?)
    };
    let paths = column(COLUMNS[0], &DataType::Utf8)?;
    let figures = COLUMNS[1..].iter().map(|name| Ok(numbers(&column(name, &DataType::Float64)?)));
    let figures = figures.collect::<Result<Vec<_>>>()?;
    let entry = |(row, path): (usize, Option<&str>)| {
        let [year, west, south, east, north] = std::array::from_fn(|at| figures[at][row]);
        Entry::new(path.unwrap_or_default(), year as i64, Rect { west, south, east, north })
            .transpose()
    };
    paths.as_string::<i32>().iter().enumerate().filter_map(entry).collect()
}

fn parse(path: &Path) -> Result<Vec<Entry>> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?).map_err(damaged)?;
    let columns = ProjectionMask::columns(builder.parquet_schema(), COLUMNS);
    let mut reader = builder.with_projection(columns).build().map_err(damaged)?;
    let mut entries = Vec::new();
    while let Some(batch) = next(&mut reader)? {
        entries.extend(entries_of(&batch)?);
    }
    Ok(entries)
}

/// The entries for a folder that has some of the files, and no index.
fn survey(folder: &Path, context: &Context) -> Result<Vec<Entry>> {
    let pattern = format!("{}/[12]???/*[NS]/*", glob::Pattern::escape(&folder.to_string_lossy()));
    let mut files = Vec::from_iter(glob::glob(&pattern).into_iter().flatten().flatten());
    files.retain(|file| ENDINGS.iter().any(|ending| file.to_string_lossy().ends_with(ending)));
    let entries = concurrently(&files, |file| {
        let raster = Raster::open(Location::on_disk(file.clone()), Reading::default(), context)?;
        let rect =
            raster.projection.bounds(&raster.grid, &raster.level.size.map(|side| 0..side as i64));
        let year = file.iter().nth_back(2).and_then(|year| year.to_str()?.parse().ok());
        let slack = super::PIXEL / 1e4;
        Entry::new(&file.to_string_lossy(), year.unwrap_or(0), rect.widened(slack, slack))
    })?;
    Ok(entries.into_iter().flatten().collect())
}

/// Downloads an index, which takes the place of the copy only once it has been read through.
fn download(index: &Location, copy: &Path, context: &Context) -> Result<Vec<Entry>> {
    let folder = copy.parent().expect("it is in the cache");
    let draft = fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder));
    let mut draft = draft.map_err(|error| {
        Error::from(error)
            .in_file(folder)
            .help("OPTIONS (cache = 'folder') keeps the index elsewhere")
    })?;
    let mut fill = || {
        let (first, length) = index.read(0..PART, context)?;
        if length > LARGEST {
            return Err(Error::data("it is larger than 1 GiB"));
        }
        context.begin("Fetching AlphaEarth's index", length.saturating_sub(PART));
        let starts = Vec::from_iter((PART..length).step_by(PART as usize));
        let rest = concurrently(&starts, |&start| {
            let (part, _) = index.read(start..start + PART, context)?;
            context.advance(part.len() as u64)?;
            Ok(part)
        })?;
        [first].iter().chain(&rest).try_for_each(|part| draft.write_all(part))?;
        draft.as_file().sync_all()?;
        parse(draft.path())
    };
    let entries = fill().map_err(|error| index.about(error))?;
    draft.persist(copy).map_err(|error| Error::from(error.error).in_file(copy))?;
    Ok(entries)
}

/// Where the copy of a source's index is kept.
fn copy_path(request: &Request) -> Result<PathBuf> {
    let given = request
        .options
        .get("cache", "a folder", |v| v.as_str().map(landql_core::paths::expand_home))?;
    let setting = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = || {
        let all =
            setting("XDG_CACHE_HOME").or(std::env::home_dir().map(|home| home.join(".cache")));
        all.unwrap_or_else(std::env::temp_dir).join("landql")
    };
    let mut hasher = DefaultHasher::new();
    request.source.name().hash(&mut hasher);
    let folder = given.or_else(|| setting("LANDQL_CACHE")).unwrap_or_else(usual);
    Ok(folder.join(format!("{:016x}-{NAME}", hasher.finish())))
}

fn years_of(entries: &[Entry]) -> BTreeSet<i64> {
    entries.iter().map(|entry| entry.year).collect()
}

impl Index {
    /// The index, and the years to read: those that are wanted, or else the latest.
    pub fn open(request: &Request, wanted: Option<Vec<i64>>) -> Result<(Self, Vec<i64>)> {
        let mut this = Self::load(request, wanted.as_deref().unwrap_or_default())?;
        this.entries.sort_by(|a, b| (a.year, a.zone, &a.path).cmp(&(b.year, b.zone, &b.path)));
        this.entries.dedup_by(|a, b| a.path == b.path);
        let known = years_of(&this.entries);
        let Some(&latest) = known.last() else {
            return Err(request
                .source
                .about(Error::data("it has no AlphaEarth files"))
                .help(format!("a source has {NAME}, or files such as 2024/18N/name.tiff")));
        };
        let years = wanted.unwrap_or_else(|| {
            request.context.note(format!("{latest} is the latest year; YEARS names others"));
            vec![latest]
        });
        if let Some(year) = years.iter().find(|year| !known.contains(year)) {
            let known = list(&Vec::from_iter(known.iter().map(i64::to_string)), "and");
            return Err(Error::invalid(format!("there are no embeddings for {year}"))
                .help(format!("the source has {known}")));
        }
        Ok((this, years))
    }

    fn load(request: &Request, years: &[i64]) -> Result<Self> {
        let index = request.source.join(NAME);
        let context = request.context;
        let anew = |entries| Self { entries, copy: None };
        if !index.is_remote() {
            let folder = request.source.name();
            folder.read_dir().map_err(|error| Error::from(error).in_file(folder))?;
            return match index.name().exists() {
                true => parse(index.name()).map_err(|error| index.about(error)).map(anew),
                false => survey(folder, context).map(anew),
            };
        }
        let copy = copy_path(request)?;
        let age = copy.metadata().and_then(|file| file.modified()).map(|time| time.elapsed());
        let old = parse(&copy)
            .ok()
            .filter(|old| years_of(old).is_superset(&years.iter().copied().collect()));
        let entries = match old {
            None => return download(&index, &copy, context).map(anew),
            Some(old) if matches!(age, Ok(Ok(age)) if age < FRESH) => old,
            Some(old) => match download(&index, &copy, context) {
                Err(error) if error.kind() != ErrorKind::Cancelled => {
                    context
                        .note(format!("an older copy of the index is used: {}", error.message()));
                    old
                }
                renewed => return renewed.map(anew),
            },
        };
        Ok(Self { entries, copy: Some(copy) })
    }

    /// If a listed file is not there, the copy may be out of date, and so it is thrown away.
    pub fn explain(&self, error: Error) -> Error {
        match &self.copy {
            _ if error.io_kind() != Some(io::ErrorKind::NotFound) => error,
            Some(copy) if fs::remove_file(copy).is_ok() => error
                .help("the copy of the index may have been out of date, and is removed; try again"),
            _ => error.help("the source's index lists this file, and the request needs it"),
        }
    }
}
