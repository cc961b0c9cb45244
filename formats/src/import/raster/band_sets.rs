//! Sorts a raster's bands into the axes of an embedding, for each year that it has, and columns.
//!
//! Names are read as a table's columns are. Where they say nothing, a sample of the values shows
//! whether a few of the bands are labels, and whether the rest are several years of AlphaEarth.

use arrow::array::new_empty_array;
use arrow::datatypes::DataType;
use landql_core::value::MOST_COLUMNS;
use landql_core::words::{UniqueNames, counted, numbered};
use landql_core::{Context, Error, Options, Result, Value};
use landql_storage::MAX_DIMENSION;
use landql_storage::codes::{self, Likeness, length};

use super::preview;
use crate::import::files::named_year;
use crate::import::layout::axes::{self, Embedding};
use crate::import::layout::yearly::split_year;
use crate::import::layout::{RESERVED, YEAR_RANGE};
use crate::import::vectors::is_fill;
use crate::raster::Raster;

/// Fewer bands than this are an ordinary raster, unless they are named as axes. An embedding
/// usually has a multiple of it.
pub(super) const MIN_UNNAMED_AXES: usize = 32;

/// The most bands beside an embedding that are told from it by their values.
const MAX_UNNAMED_EXTRAS: usize = 8;

/// How far from 1 the length of a pixel of AlphaEarth is, on average, even once it is resampled.
const UNIT_TOLERANCE: f32 = 0.02;

/// What programs call a band that was given no name, before its number.
const DEFAULT_NAMES: [&str; 5] = ["", "b", "band", "layer", "lyr"];

const AS_VARIABLE: &str = "OPTIONS (column = 'name') samples a raster at a table's sites, \
    and OPTIONS (embedding = '*') takes all its bands as an embedding";

/// What the user and the table say of the bands.
pub(super) struct BandChoice {
    pattern: Option<glob::Pattern>,
    /// The option `year`, which is a list if the bands are several years in turn.
    pub years: Vec<i64>,
    /// The dimension of the table, if it exists.
    pub table_dimension: Option<usize>,
}

/// The bands that make the rows of one year.
pub(super) struct BandSet {
    /// Unless the bands do not say.
    pub year: Option<i64>,
    /// The band of each axis.
    pub axes: Vec<usize>,
    pub columns: Vec<ColumnBand>,
}

/// A band that is no axis, and so becomes a column.
pub(super) struct ColumnBand {
    pub name: String,
    pub band: usize,
}

impl BandChoice {
    pub fn new(options: &Options, table_dimension: Option<usize>) -> Result<Self> {
        let pattern =
            options.get("embedding", "a pattern of bands' names, such as 'A*'", |value| {
                glob::Pattern::new(&value.as_str()?.to_lowercase()).ok()
            })?;
        let years = options.get("year", "a year, or a list of different years", distinct_years)?;
        Ok(Self { pattern, years: years.unwrap_or_default(), table_dimension })
    }

    /// Whether every band is said to be an axis.
    pub fn takes_all(&self) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.as_str() == "*")
    }
}

/// The years that an option gives, unless any is out of range or repeated.
fn distinct_years(value: &Value) -> Option<Vec<i64>> {
    let years: Vec<i64> = match value {
        Value::Vector(list) if list.iter().all(|year| year.fract() == 0.0) => {
            list.iter().map(|&year| year as i64).collect()
        }
        _ => vec![value.as_i64().or_else(|| value.as_str()?.parse().ok())?],
    };
    for (index, year) in years.iter().enumerate() {
        if !YEAR_RANGE.contains(year) || years[..index].contains(year) {
            return None;
        }
    }
    Some(years)
}

impl BandSet {
    fn of(year: Option<i64>, axes: Vec<usize>) -> Self {
        Self { year, axes, columns: Vec::new() }
    }
}

/// A set for each year that a raster has. There is at least one.
pub(super) fn find(
    raster: &Raster,
    choice: &BandChoice,
    context: &Context,
) -> Result<Vec<BandSet>> {
    let mut sets = match &choice.pattern {
        Some(_) if choice.takes_all() => vec![BandSet::of(None, raster.data_bands())],
        Some(pattern) => matching(raster, pattern),
        None => detect(raster, choice, context)?,
    };
    if sets.len() > 1 && !choice.years.is_empty() {
        return Err(Error::data(
            "the bands' names already give the years, so the year option cannot apply",
        ));
    }
    if choice.years.len() > 1 {
        sets = split_into_years(&sets[0].axes, &choice.years)?;
    }

    let count = raster.metadata.bands.len();
    let dimension = sets[0].axes.len();
    if dimension < 2 {
        let message = format!("no embedding was found in its {}", counted(count, "band"));
        return Err(Error::data(message).help(AS_VARIABLE));
    }
    if dimension > MAX_DIMENSION || count - dimension * sets.len() > MOST_COLUMNS {
        return Err(Error::data("it has more bands than a table can hold"));
    }
    add_columns(raster, &mut sets, context);
    Ok(sets)
}

/// The embedding that some bands' names spell out, if any. `given` is as for a table.
pub(super) fn by_name(
    raster: &Raster,
    bands: &[usize],
    given: Option<&str>,
) -> Result<Vec<BandSet>> {
    let name = |band: usize| &raster.metadata.bands[band].name;
    let names: Vec<String> = bands.iter().map(|&band| name(band).clone()).collect();

    // The rule for tables looks at types too, so each band stands in as a column of floats.
    let numbers = vec![new_empty_array(&DataType::Float32); bands.len()];
    let Embedding::Axes(years) = Embedding::find(&names, &numbers, given)? else {
        return Ok(Vec::new());
    };

    let is_alone = years.len() == 1;
    let mut sets = Vec::new();
    for (year, positions) in years {
        let axes: Vec<usize> = positions.into_iter().map(|position| bands[position]).collect();
        // A name may have a number such as 2000m, which only looks like a year.
        let year = year.filter(|_| !is_alone || named_year::in_name(name(axes[0])).is_some());
        sets.push(BandSet::of(year, axes));
    }
    Ok(sets)
}

/// The bands that the user's pattern picks: by their numbers if they have them, or else in order.
fn matching(raster: &Raster, pattern: &glob::Pattern) -> Vec<BandSet> {
    let mut picked = raster.data_bands();
    picked.retain(|&band| pattern.matches(&raster.metadata.bands[band].name.to_lowercase()));

    let sets = by_name(raster, &picked, Some("*")).unwrap_or_default();
    let numbered: usize = sets.iter().map(|set| set.axes.len()).sum();
    if numbered >= picked.len().clamp(1, MIN_UNNAMED_AXES) {
        sets
    } else {
        vec![BandSet::of(None, picked)]
    }
}

/// Whether a band's name is at most a number, as `Band 7` is.
pub(super) fn is_default_name(name: &str) -> bool {
    let word = name.trim_end_matches(|letter: char| !letter.is_alphabetic());
    DEFAULT_NAMES.contains(&&word.to_lowercase()[..])
}

/// The embedding, where the user has picked no bands. It has no axes if none is found.
fn detect(raster: &Raster, choice: &BandChoice, context: &Context) -> Result<Vec<BandSet>> {
    let bands = raster.data_bands();
    let has_default_name = |&band: &usize| is_default_name(&raster.metadata.bands[band].name);

    if let Some(axes) = repeated_axes(raster, &bands) {
        if choice.years.len() < 2 {
            return Err(years_unknown(axes.len() / codes::AXES));
        }
        return Ok(vec![BandSet::of(None, axes)]);
    }

    let mut sets = by_name(raster, &bands, None).map_err(|error| error.or_help(AS_VARIABLE))?;
    if sets.first().is_some_and(|set| set.year.is_some() || !has_default_name(&set.axes[0])) {
        return Ok(sets);
    }

    // Bands that were given names are not axes if the others are enough for an embedding.
    let is_enough = |bands: &[usize]| {
        bands.len() >= MIN_UNNAMED_AXES || choice.table_dimension == Some(bands.len())
    };
    let unnamed: Vec<usize> = bands.iter().copied().filter(has_default_name).collect();
    let mut axes = match sets.pop() {
        Some(set) => set.axes,
        None if is_enough(&unnamed) && choice.table_dimension != Some(bands.len()) => unnamed,
        None if is_enough(&bands) => bands,
        None => return Ok(vec![BandSet::of(None, Vec::new())]),
    };

    if axes.len() > codes::AXES && choice.table_dimension != Some(axes.len()) {
        axes = by_values(raster, &axes, choice, context)?;
    }
    if axes.len() != codes::AXES && choice.years.len() < 2 {
        context.note(format!("{} bands are taken as the embedding", axes.len()));
    }
    Ok(vec![BandSet::of(None, axes)])
}

/// The bands that run from `A00` to `A63` two or more times with no year in their names, as those
/// of Earth Engine's `toBands` (`0_A00`, `1_A00`) and `addBands` (`A00`, `A00_1`) do.
fn repeated_axes(raster: &Raster, bands: &[usize]) -> Option<Vec<usize>> {
    let mut axes = Vec::new();
    for &band in bands {
        let name = &raster.metadata.bands[band].name;
        let Some(axis) = axis_in(name) else { continue };
        if axis != axes.len() % codes::AXES || axes::year(name).is_some() {
            return None;
        }
        axes.push(band);
    }
    (axes.len() > codes::AXES && axes.len().is_multiple_of(codes::AXES)).then_some(axes)
}

fn years_unknown(count: usize) -> Error {
    Error::data(format!(
        "its bands are {count} embeddings of 64 axes, and it does not say of which years"
    ))
    .help(
        "list them in order, as in OPTIONS (year = [2022, 2023]); if the bands are one \
            embedding, say OPTIONS (embedding = '*')",
    )
}

/// Those of some unnamed bands that are axes. Fails if they are several years that nothing names.
fn by_values(
    raster: &Raster,
    bands: &[usize],
    choice: &BandChoice,
    context: &Context,
) -> Result<Vec<usize>> {
    let extras = bands.len() % MIN_UNNAMED_AXES;
    if extras > MAX_UNNAMED_EXTRAS {
        return Ok(bands.to_vec());
    }
    // A label may be missing in a pixel that has every axis.
    let has_data = |pixel: &[f32]| {
        pixel.iter().filter(|value| !value.is_finite()).count() <= extras
            && !pixel.chunks_exact(MIN_UNNAMED_AXES).any(|run| is_fill(run, &[]))
    };
    let pixels = preview::first_pixels(raster, bands, has_data, context)?;
    if pixels.is_empty() {
        return Ok(bands.to_vec());
    }

    // The axes are one run of bands, with the extra ones before it, after it or both.
    let count = bands.len() - extras;
    let alphaearth = start_of_unit_vectors(&pixels, count, extras);
    let years = count / codes::AXES;
    if alphaearth.is_some() && years > 1 && choice.years.len() < 2 {
        return Err(years_unknown(years));
    }

    // Failing that, bands of whole numbers among bands of fractions are labels.
    let is_label =
        |band: usize| pixels.iter().all(|pixel| pixel[band].is_nan() || pixel[band].fract() == 0.0);
    let has_only_labels_outside = |first: &usize| {
        let run = *first..first + count;
        (0..bands.len()).all(|band| is_label(band) != run.contains(&band))
    };
    Ok(match alphaearth.or_else(|| (0..=extras).find(has_only_labels_outside)) {
        Some(first) => bands[first..first + count].to_vec(),
        None => bands.to_vec(),
    })
}

/// Where a run of `count` bands starts that is one or more vectors of 64 axes and length 1, as
/// AlphaEarth's are.
fn start_of_unit_vectors(pixels: &[Vec<f32>], count: usize, latest_start: usize) -> Option<usize> {
    if !count.is_multiple_of(codes::AXES) {
        return None;
    }

    let mut best = None;
    let mut least_error = UNIT_TOLERANCE;
    for first in 0..=latest_start {
        let error = unit_length_error(pixels, first, count);
        if error < least_error {
            best = Some(first);
            least_error = error;
        }
    }
    best
}

/// How far from length 1 the vectors are, on average, if a run of bands is cut into sets of 64.
fn unit_length_error(pixels: &[Vec<f32>], first: usize, count: usize) -> f32 {
    let runs = pixels.iter().map(|pixel| &pixel[first..first + count]);
    let mut vectors: Vec<Vec<f32>> =
        runs.flat_map(|run| run.chunks(codes::AXES)).map(<[f32]>::to_vec).collect();
    if codes::likeness(&vectors) == Likeness::Pixels {
        for vector in &mut vectors {
            codes::decode(vector);
        }
    }
    let errors: Vec<f32> = vectors.iter().map(|vector| (length(vector) - 1.0).abs()).collect();
    codes::mean(&errors)
}

fn split_into_years(axes: &[usize], years: &[i64]) -> Result<Vec<BandSet>> {
    if axes.is_empty() || !axes.len().is_multiple_of(years.len()) {
        return Err(Error::data(format!(
            "{} cannot be shared equally among {} years",
            counted(axes.len(), "band"),
            years.len()
        )));
    }
    let runs = axes.chunks(axes.len() / years.len());
    Ok(years.iter().zip(runs).map(|(&year, run)| BandSet::of(Some(year), run.to_vec())).collect())
}

/// The axis that a name is of, as `A07` and `2024_A07` are of 7.
fn axis_in(name: &str) -> Option<usize> {
    let words = name.split('_').filter(|word| word.len() >= 3);
    words.filter_map(|word| numbered(word, "A")).find(|&axis| axis < 1000)
}

/// Makes a column of each band that is no axis. Where the sets are years, a band such as
/// `label_2022` fills `label` in its own year.
fn add_columns(raster: &Raster, sets: &mut [BandSet], context: &Context) {
    let mut others = raster.data_bands();
    // The axes of an embedding that was not chosen are no variables.
    others.retain(|band| {
        !sets.iter().any(|set| set.axes.contains(band))
            && axis_in(&raster.metadata.bands[*band].name).is_none()
    });
    for unchosen in by_name(raster, &others, None).unwrap_or_default() {
        if unchosen.year.is_some() {
            others.retain(|band| !unchosen.axes.contains(band));
        }
    }

    // With one set, a year in a band's name is just part of the name.
    let years: Vec<i64> =
        if sets.len() > 1 { sets.iter().filter_map(|set| set.year).collect() } else { Vec::new() };

    for set in sets {
        let mut taken = UniqueNames::default();
        for name in RESERVED {
            taken.claim(name);
        }

        for &band in &others {
            let written = &raster.metadata.bands[band].name;
            let mut name = match split_year(written).filter(|(year, _)| years.contains(year)) {
                Some((year, _)) if set.year != Some(year) => continue,
                Some((_, rest)) => rest,
                None => written.clone(),
            };
            if name.is_empty() {
                name = format!("band_{}", band + 1);
            } else if numbered(&name, "A").is_some() {
                // A name such as `A7` is that of an axis in a statement.
                name = format!("band_{name}");
            }
            set.columns.push(ColumnBand { name: taken.claim(&name), band });
        }

        if raster.pool_factor > 1
            && let Some(ColumnBand { name, .. }) = set.columns.first()
        {
            context.note(format!("only the embedding is pooled, so {name} is left out"));
            set.columns.clear();
        }
    }
}
