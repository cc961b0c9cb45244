//! `IMPORT` of GeoTIFFs: a row for each pixel of an embedding, or a column from any other raster.

mod agreement;
mod band_sets;
mod bands;
mod embedding;
mod files;
mod keep;
mod layer;
mod overlap;
mod pixels;
mod pool;
mod repeats;
mod sample;
mod scene;
mod skipped;
mod store;
mod survey;
mod variable;

use std::hash::{DefaultHasher, Hash, Hasher};

use landql_core::{Context, Error, Options, Result};
use tempfile::TempPath;

pub(super) use self::bands::Bands;
pub(super) use self::files::RasterFile;
pub(super) use self::keep::Keep;
pub(super) use self::layer::Layer;
pub(super) use self::pool::Sum;
pub(super) use self::store::{Job, prepare, store};
use super::input::Input;
use super::nodata::{NoData, Surveys};
pub(super) use super::options::refuse;
use super::options::stated_crs;
use super::{CREDIT, Destination, Imported, Matching, SYNTHETIC};
use crate::raster::{Raster, Reading};

/// The options that only tables take.
const FOR_TABLES: [&str; 5] = ["lon", "lat", "delimiter", "decimal", "skip"];

pub(super) fn resolution(options: &Options) -> Result<Option<f64>> {
    options.get("resolution", "a number of metres above 0", |value| {
        value.as_f64().filter(|metres| metres.is_normal() && *metres > 0.0)
    })
}

/// What a table remembers of a file, so that a sharded one can note it if it comes again.
fn fingerprint(source: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    hasher.finish()
}

/// Opens the files. The temporary copies of those that are packed must outlive the rasters.
fn open(
    files: &[RasterFile],
    options: &Options,
    context: &Context,
) -> Result<(Vec<Raster>, Vec<TempPath>)> {
    refuse(options, &FOR_TABLES, "does not apply to a GeoTIFF")?;
    let crs = stated_crs(options)?;
    let reading = Reading {
        crs: crs.as_deref(),
        resolution: resolution(options)?,
        no_data: NoData::of(options)?.number(),
        ignores_overviews: false,
    };

    let mut copies = Vec::new();
    let rasters = files.iter().map(|file| file.open(reading, &mut copies, context));
    let mut rasters: Vec<Raster> = rasters.collect::<Result<_>>()?;

    // The files of one scene are read pixel for pixel, so all use an overview or none does.
    for index in scene::with_unmatched_overviews(files, &rasters) {
        let reading = Reading { ignores_overviews: true, ..reading };
        rasters[index] = files[index].open(reading, &mut copies, context)?;
    }
    Ok((rasters, copies))
}

/// How much of a statement's input some files are.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    /// Only the surveys of all the portions together can tell a sentinel.
    Portion,
}

pub(super) fn import(
    inputs: &[Input],
    matching: Option<Matching>,
    to: Destination,
) -> Result<Imported> {
    if matching.is_some() {
        return Err(Error::invalid("a GeoTIFF has no keys for KEY or JOIN ON")
            .help("OPTIONS (column = 'name') samples a raster at a table's sites"));
    }
    let (counts, _) = import_files(&RasterFile::all(inputs)?, Extent::Whole, to)?;
    Ok(counts)
}

/// Imports all of some files, but for any that are there only as neighbours. Any sentinels are left
/// in, for the caller to judge from the surveys.
pub fn import_scene(files: &[RasterFile], to: Destination) -> Result<(Imported, Surveys)> {
    import_files(files, Extent::Portion, to)
}

fn import_files(
    files: &[RasterFile],
    extent: Extent,
    mut to: Destination,
) -> Result<(Imported, Surveys)> {
    let Destination { options, context, .. } = to;
    let (rasters, _copies) = open(files, options, context)?;
    let items = |name| rasters.iter().filter_map(move |raster| raster.metadata.item(name));
    let credits: Vec<String> = items(CREDIT).flat_map(str::lines).map(String::from).collect();
    let is_synthetic = items(SYNTHETIC).next().is_some();

    let imported = match options.name("column")? {
        Some(column) => (sample::sample(files, &rasters, &column, &mut to)?, Surveys::default()),
        None => {
            refuse(options, &["band"], "needs the option column")?;
            embedding::import(files, rasters, extent, &mut to)?
        }
    };

    let provenance = to.transaction.provenance_mut(to.table)?;
    for credit in credits {
        provenance.add_credit(&credit);
    }
    if is_synthetic {
        to.transaction.append(to.table)?.mark_synthetic();
    }
    Ok(imported)
}

/// Divides an import into the files that [`import_scene`] needs for each of its scenes.
pub(super) fn divide(
    inputs: &[Input],
    options: &Options,
    context: &Context,
) -> Result<Vec<Vec<RasterFile>>> {
    let files = RasterFile::all(inputs)?;
    let (rasters, _copies) = open(&files, options, context)?;
    embedding::divide(&files, rasters, options, context)
}
