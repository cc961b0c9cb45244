//! `IMPORT` of GeoTIFFs: a row for each pixel of an embedding, or a column from any other raster.

mod bands;
mod keep;
mod layer;
mod pixels;
mod pool;
mod sample;
mod store;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

pub(super) use self::bands::Bands;
pub(super) use self::keep::Keep;
pub(super) use self::layer::Layer;
pub(super) use self::pool::Sum;
pub(super) use self::store::{Job, prepare, store};
use super::input::Input;
use super::layout::YEAR_RANGE;
use super::options::stated_crs;
use super::{CREDIT, Destination, Imported, Matching, SYNTHETIC, alphaearth, axes};
use crate::plan::Options;
use crate::raster::{Location, Raster, Reading, Zone};
use crate::{Error, Result};

pub(super) const ENDINGS: [&str; 2] = [".tif", ".tiff"];

/// The options that only rasters take, and those that only tables do.
pub(super) const OPTIONS: [&str; 3] = ["resolution", "column", "band"];
const FOR_TABLES: [&str; 5] = ["lon", "lat", "delimiter", "decimal", "skip"];

/// Fails if any of some options is given.
pub(super) fn refuse(options: &Options, names: &[&str], why: &str) -> Result<()> {
    for name in names {
        if options.get(name, "", |_| Some(()))?.is_some() {
            return Err(Error::invalid(format!("the option {name} {why}")));
        }
    }
    Ok(())
}

pub(super) fn resolution(options: &Options) -> Result<Option<f64>> {
    options.get("resolution", "a number of metres above 0", |value| {
        value.as_f64().filter(|metres| metres.is_normal() && *metres > 0.0)
    })
}

/// What a table remembers of some ground, so as to note it if it is imported again.
pub(super) fn fingerprint(source: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn import(
    inputs: &[Input],
    matching: Option<Matching>,
    mut to: Destination,
) -> Result<Imported> {
    let Destination { options, context, .. } = to;
    refuse(options, &FOR_TABLES, "does not apply to a GeoTIFF")?;
    if matching.is_some() {
        return Err(Error::invalid("a GeoTIFF has no keys for KEY or JOIN ON")
            .help("OPTIONS (column = 'name') samples a raster at a table's sites"));
    }
    let crs = stated_crs(options)?;
    let year = options.get("year", "a year", |value| {
        value.as_i64().or_else(|| value.as_str()?.parse().ok()).filter(|y| YEAR_RANGE.contains(y))
    })?;
    let reading = Reading { crs: crs.as_deref(), resolution: resolution(options)? };
    let (mut copies, mut rasters) = (Vec::new(), Vec::new());
    for input in inputs {
        let copy = input.unpacked().map_err(|error| error.in_file(&input.name))?;
        let path = copy.as_deref().unwrap_or(&input.file).into();
        let location = Location::Disk { path, name: input.name.clone() };
        rasters.push(Raster::open(location, reading, context)?);
        copies.push(copy);
    }
    let imported = match options.name("column")? {
        Some(column) => sample::sample(&rasters, &column, year, &mut to)?,
        None => {
            refuse(options, &["band"], "needs the option column")?;
            import_pixels(inputs, &rasters, year, &mut to)?
        }
    };
    for raster in &rasters {
        let credits = raster.metadata.item(CREDIT).into_iter().flat_map(str::lines);
        let provenance = to.transaction.provenance_mut(to.table)?;
        credits.for_each(|credit| provenance.add_credit(credit));
        if raster.metadata.item(SYNTHETIC).is_some() {
            to.transaction.append(to.table)?.mark_synthetic();
        }
    }
    Ok(imported)
}

fn import_pixels(
    inputs: &[Input],
    rasters: &[Raster],
    year: Option<i64>,
    to: &mut Destination,
) -> Result<Imported> {
    let Destination { options, context, .. } = *to;
    let known = to.transaction.info(to.table).filter(|_| !to.replace).map(|info| info.dimension);
    let (mut years, mut layers) = (Vec::new(), Vec::new());
    for raster in rasters {
        years.push(year.or_else(|| (!options.is_null("year")).then(|| year_of(raster, to))?));
    }
    for (raster, &year) in rasters.iter().zip(&years) {
        let bands = Bands::find(raster, known, options, context);
        let bands = bands.map_err(|error| raster.location.about(error))?;
        let same_year = rasters.iter().zip(&years).filter(|other| *other.1 == year);
        let keep = Keep::beside(raster, same_year.map(|other| other.0));
        layers.push(Layer::new(raster, bands, year, keep));
    }
    prepare(layers[0].bands.axes.len(), to).map_err(|error| error.in_file(&inputs[0].name))?;
    let mut appender = to.transaction.append(to.table)?;
    for (input, layer) in inputs.iter().zip(&layers) {
        let source = (input.fingerprint(layer.year)?, layer.grid.step.map(f64::to_bits));
        if appender.record_source(fingerprint(source)) {
            super::note_repeat(&input.name.display(), to.table, context);
        }
    }
    drop(appender);
    let is_real = |layer: &Layer| layer.raster.metadata.item(SYNTHETIC).is_none();
    if layers.iter().any(|layer| layer.bands.is_alphaearth() && is_real(layer)) {
        to.transaction.provenance_mut(to.table)?.add_credit(alphaearth::CREDIT);
    }
    store(&Job::all(&layers), &format!("Importing into {}", to.table), to)
}

/// The year that a file states, or that its name or its folder's does.
fn year_of(raster: &Raster, to: &Destination) -> Option<i64> {
    let path = std::path::absolute(raster.location.name()).ok()?;
    let mut names = path.ancestors().filter_map(Path::file_name).map(|name| name.to_string_lossy());
    let (name, folder, above) = (names.next()?, names.next(), names.next());
    let just_year = |name: &str| {
        let digits = name.strip_prefix("year=").unwrap_or(name);
        axes::year(digits).filter(|_| digits.len() == 4)
    };
    // A published file is in `2024/18N/`, and its own name is random.
    let published = folder.as_deref().and_then(Zone::named).and_then(|_| just_year(&above?));
    let found = [
        (raster.metadata.item("year").and_then(just_year), "metadata"),
        (published, "folder"),
        (axes::year_of_file(&name), "name"),
        (folder.as_deref().and_then(just_year), "folder"),
    ];
    let found = found.into_iter().find_map(|(year, place)| Some((year?, place)));
    to.context.note(match found {
        Some((year, place)) => format!(
            "the year {year} is taken from the file's {place}; OPTIONS (year = ...) sets another"
        ),
        None => "no year was found; OPTIONS (year = ...) gives one".into(),
    });
    found.map(|found| found.0)
}
