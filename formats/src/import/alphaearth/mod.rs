//! `IMPORT ALPHAEARTH`: finds the published files through their index, and reads only what is
//! needed.

mod area;
mod index;
mod points;

use std::ops::RangeInclusive;

use landql_core::words::{counted, rounded};
use landql_core::{Context, Error, Options, Result};
use landql_geo::Area;

use self::index::{Entry, Index};
use super::raster::{self, Bands, Job, Keep, Layer};
use super::{Destination, Imported};
use crate::raster::{Location, Raster, Reading, Zone, concurrently};

/// What the licence, CC-BY 4.0, asks for.
pub(super) const CREDIT: &str = "The AlphaEarth Foundations Satellite Embedding dataset is \
    produced by Google and Google DeepMind.";

pub const OPTIONS: [&str; 15] = [
    "resolution",
    "source",
    "cache",
    "max_rows",
    "max_gb",
    "index",
    "on_error",
    // For the file of points.
    "lon",
    "lat",
    "crs",
    "year",
    "delimiter",
    "decimal",
    "skip",
    "nodata",
];

const GOOGLE: &str =
    "https://storage.googleapis.com/alphaearth_foundations/satellite_embedding/v1/annual";

/// The side of a published pixel, in metres.
const PIXEL: f64 = 10.0;

const MOST_ROWS: f64 = 50e6;
const MOST_GB: f64 = 20.0;

/// About what is read of a file to find its tiles.
const HEADER_BYTES: f64 = 128e3;

pub enum Ground<'a> {
    Within(&'a Area),
    /// A file of points.
    At(&'a str),
}

/// What every request has, whatever its ground.
struct Request<'a> {
    source: Location,
    resolution: f64,
    most_rows: f64,
    most_gb: f64,
    options: &'a Options,
    context: &'a Context,
}

pub fn fetch(
    ground: Ground,
    years: Option<RangeInclusive<i64>>,
    mut to: Destination,
) -> Result<Imported> {
    let Destination { options, context, .. } = to;
    let positive =
        |name| options.get(name, "a number above 0", |v| v.as_f64().filter(|n| *n > 0.0));
    let source = options.get("source", "a URL or a folder", |v| v.as_str().map(String::from))?;
    let request = Request {
        source: Location::base(source.as_deref().unwrap_or(GOOGLE))?,
        resolution: raster::resolution(options)?.unwrap_or(PIXEL),
        most_rows: positive("max_rows")?.unwrap_or(MOST_ROWS),
        most_gb: positive("max_gb")?.unwrap_or(MOST_GB),
        options,
        context,
    };
    if request.resolution % PIXEL != 0.0 || request.resolution > 1e6 {
        return Err(Error::invalid("resolution must be a multiple of 10 m, up to 1,000 km")
            .help("20, 40, 80, 160 and so on are published, and so are the quickest"));
    }
    raster::prepare(64, &mut to).map_err(|error| error.in_file("AlphaEarth".as_ref()))?;
    to.replace = false;
    to.transaction.provenance_mut(to.table)?.add_credit(CREDIT);
    match ground {
        Ground::Within(area) => {
            raster::refuse(options, &OPTIONS[7..], "applies only to a file of points, after AT")?;
            area::fetch(&request, area, years, &mut to)
        }
        Ground::At(path) => points::fetch(&request, path, years, &mut to),
    }
}

impl Request<'_> {
    /// Whether files have this resolution as an overview. Other cells do not end where files do.
    fn is_published(&self) -> bool {
        let factor = (self.resolution / PIXEL) as u32;
        factor.is_power_of_two() && factor <= 8192
    }

    /// The degrees by which a cell may reach into a neighbouring file, with some to spare.
    fn reach(&self) -> f64 {
        if self.is_published() { 0.0 } else { self.resolution / 100e3 }
    }

    fn too_large(&self, option: &str, need: String, most: f64) -> Error {
        let published = PIXEL * ((self.resolution / PIXEL) as u32).next_power_of_two() as f64;
        let coarser = if self.is_published() { 4.0 * published } else { published };
        Error::invalid(format!("the request {need}, and {option} is {}", rounded(most))).help(
            format!(
                "ask for less ground or fewer years, or for OPTIONS (resolution = {coarser}); \
            or raise the limit with OPTIONS ({option} = ...)"
            ),
        )
    }

    /// Fails if a request is past a limit. `bound` says how its figures are known.
    fn check_size(&self, rows: f64, bytes: f64, bound: &str) -> Result<()> {
        if rows > self.most_rows {
            let need = format!("is for {bound} {} rows", rounded(rows));
            return Err(self.too_large("max_rows", need, self.most_rows));
        }
        if bytes > self.most_gb * 1e9 {
            let need = format!("reads {bound} {}", size(bytes));
            return Err(self.too_large("max_gb", need, self.most_gb));
        }
        Ok(())
    }

    /// Reads the header of each file, if `rows`, the fewest that they will give, are not too many.
    fn open(&self, index: &Index, entries: &[&Entry], rows: f64) -> Result<Vec<Raster>> {
        self.check_size(rows, 0.0, "over")?;
        if entries.len() > 1000 {
            self.check_size(0.0, entries.len() as f64 * HEADER_BYTES, "over")?;
        }
        self.context.begin("Reading the files' headers", entries.len() as u64);
        let reading = Reading { resolution: Some(self.resolution), ..Reading::default() };
        let opened = concurrently(entries, |entry| {
            let raster = Raster::open(self.source.join(&entry.path), reading, self.context)?;
            if Zone::of(&raster) != Some(entry.zone) || raster.level.bands != 64 {
                let message = "it does not have 64 bands in the UTM zone that its folder names";
                return Err(raster.location.about(Error::data(message)));
            }
            self.context.advance(1)?;
            Ok(raster)
        });
        opened.map_err(|error| index.explain(error))
    }

    fn layer<'a>(&self, raster: &'a Raster, year: i64, keep: Keep<'a>) -> Result<Layer<'a>> {
        let bands = Bands::published(raster, self.options)?;
        let layer = Layer::new(raster, bands, Some(year), keep);
        Ok(if self.is_published() { layer } else { layer.shared() })
    }

    /// Says what is about to be read, unless it is too much.
    fn announce(&self, rows: usize, jobs: &[Job]) -> Result<()> {
        let bytes = jobs.iter().map(|job| job.piece().stored_bytes() as f64).sum();
        self.check_size(rows as f64, bytes, "about")?;
        let files = jobs.chunk_by(|a, b| std::ptr::eq(a.layer, b.layer)).count();
        self.context.announce(format!(
            "reading {} from {} for up to {} at {} m",
            size(bytes),
            counted(files, "file"),
            counted(rows, "row"),
            self.resolution
        ));
        self.context.note(format!("{CREDIT} Its licence is CC-BY 4.0"));
        Ok(())
    }
}

/// `38.2 MB`
fn size(bytes: f64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|unit| bytes >= unit.0) {
        Some((unit, name)) => format!("{} {name}", rounded(bytes / unit)),
        None => format!("{} bytes", bytes + 0.0),
    }
}
