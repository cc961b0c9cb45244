//! Reads a band as a variable, at some sites.
//!
//! A raster may mark no data with a number such as -9999 and not say so. The rule for tables,
//! which is a [`Survey`]'s, decides that on the stored numbers at the sites and in each window
//! where a site has such a number.

use std::collections::BTreeSet;

use ahash::AHashMap;
use landql_core::{Context, Error, Options, Result, Value, same_name};
use landql_geo::Point;
use rayon::prelude::*;

use super::bands::scaling_of;
use super::files::RasterFile;
use crate::import::layout::yearly::split_year;
use crate::import::nodata::sentinel::{Sentinel, Survey, is_conventional};
use crate::import::scaling::{Scaling, StatedScaling};
use crate::raster::{Class, PixelBuffer, Raster, SampleType, Window, WindowRead, read_windows};

/// One band of one file.
pub(super) struct VariableBand<'a> {
    raster: &'a Raster,
    band: usize,
    /// The year of the rows that it is for, unless it is for all.
    pub year: Option<i64>,
    pub scaling: Scaling,
    /// If the band is read as classes, the index of each code's name among all the bands' names.
    name_of_code: Option<AHashMap<i32, usize>>,
}

/// A row of the table.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub point: Point,
    pub year: Option<i64>,
}

/// Some sites, and their positions in one reference system.
struct ProjectedSites<'a> {
    sites: &'a [Option<Site>],
    positions: Vec<Option<[f64; 2]>>,
}

/// The pixel that a site is in.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lookup {
    /// The number of the pixel's window.
    window: usize,
    /// The site's index.
    site: usize,
    pixel: [usize; 2],
}

/// The values at some sites.
pub(super) struct Samples {
    pub values: Vec<Option<f64>>,
    pub survey: Survey,
    /// Whether any of the values may yet turn out to be a sentinel.
    pub has_suspects: bool,
}

/// The number that may mark no data in a band of bytes.
fn byte_limit(raster: &Raster, band: usize) -> Option<f64> {
    // A file that names its marker has all of a byte's few other numbers for data.
    match (raster.sample_type(band), raster.metadata.bands[band].nodata) {
        (SampleType::U8, None) => Some(u8::MAX.into()),
        (SampleType::I8, None) => Some(i8::MIN.into()),
        _ => None,
    }
}

/// Surveys some of a band's stored numbers.
pub(super) fn survey_of(
    raster: &Raster,
    band: usize,
    numbers: impl Iterator<Item = f64> + Clone,
) -> Survey {
    let mut survey = Survey::default();
    match byte_limit(raster, band) {
        Some(limit) => survey.add_bytes(numbers, limit),
        None => survey.add(numbers),
    }
    survey
}

/// Whether the middle of one raster is in another. Tiles that overlap at their edges fail this.
fn covers_middle(raster: &Raster, other: &Raster) -> bool {
    let middle = other.grid.centre(other.layout.size.map(|side| side as i64 / 2));
    let position = if raster.grid.crs == other.grid.crs {
        Some(middle)
    } else {
        other.projection.point(middle).ok().and_then(|point| raster.projection.position(point))
    };
    position.and_then(|position| raster.pixel_at(position)).is_some()
}

/// The year of the rows that each file fills, unless it fills them all.
///
/// A year in a name may be only that of a survey, as in a mosaic of lidar tiles. It is meant for
/// the rows if a file of another year covers the same ground, or if that is so of most files.
fn years_of_files(files: &[RasterFile], rasters: &[Raster]) -> Vec<Option<i64>> {
    let years: Option<Vec<i64>> =
        files.iter().zip(rasters).map(|(file, raster)| Some(file.year(raster)?.year)).collect();
    let Some(years) = years else { return vec![None; files.len()] };

    let repeated_year = |file: usize| {
        let is_other_year = |other: usize| {
            let [first, second] = [&rasters[file], &rasters[other]];
            years[other] != years[file]
                && (covers_middle(first, second) || covers_middle(second, first))
        };
        (0..files.len()).any(is_other_year).then_some(years[file])
    };
    let repeated: Vec<Option<i64>> = (0..files.len()).into_par_iter().map(repeated_year).collect();
    if 2 * repeated.iter().flatten().count() > files.len() {
        return years.into_iter().map(Some).collect();
    }
    repeated
}

/// The bands of a raster that fill a column, counted from 0, each with the year that it names.
fn bands_for(
    raster: &Raster,
    column: &str,
    options: &Options,
) -> Result<Vec<(usize, Option<i64>)>> {
    let bands = &raster.metadata.bands;
    let named = |name: &str| bands.iter().position(|band| same_name(&band.name, name));
    let expected = format!("a band's name, or a number from 1 to {}", bands.len());
    let given = options.get("band", &expected, |value| match value {
        Value::Text(name) => named(name),
        _ => {
            usize::try_from(value.as_i64()?).ok()?.checked_sub(1).filter(|&band| band < bands.len())
        }
    })?;

    let candidates = raster.data_bands();
    let only = candidates.first().copied().filter(|_| candidates.len() == 1);
    if let Some(band) = given.or(named(column)).or(only) {
        return Ok(vec![(band, None)]);
    }

    // Failing one band for every row, `ndvi_2020` and `ndvi_2021` each fill their own year.
    let mut by_year = Vec::new();
    for band in candidates {
        let Some((year, rest)) = split_year(&bands[band].name) else { continue };
        if rest.is_empty() || same_name(&rest, column) {
            by_year.push((band, Some(year)));
        }
    }
    if by_year.is_empty() {
        return Err(Error::data(format!("it has {} bands", bands.len()))
            .help("choose one with OPTIONS (band = ...), by its name or its number from 1"));
    }
    Ok(by_year)
}

impl<'a> VariableBand<'a> {
    /// The bands that fill a column, in the order in which they are tried. `year` is the user's.
    pub fn all(
        files: &[RasterFile],
        rasters: &'a [Raster],
        column: &str,
        year: Option<i64>,
        options: &Options,
    ) -> Result<Vec<Self>> {
        let stated = StatedScaling::of(options)?;
        let of_files = if year.is_none() && !options.is_null("year") {
            years_of_files(files, rasters)
        } else {
            vec![None; files.len()]
        };

        let mut variables = Vec::new();
        for (raster, &of_file) in rasters.iter().zip(&of_files) {
            let bands = bands_for(raster, column, options);
            for (band, of_band) in bands.map_err(|error| raster.location.about(error))? {
                if year.is_some() && of_band.is_some() && of_band != year {
                    continue;
                }
                let year = of_band.or(year).or(of_file);
                let scaling = stated.over(scaling_of(&raster.metadata.bands[band]));
                variables.push(Self { raster, band, year, scaling, name_of_code: None });
            }
        }
        Ok(variables)
    }

    /// If every band names its classes, as `EXPORT` does, returns all the names in order. Each band
    /// then gives indexes into them, since two files may have different codes for one class.
    pub fn read_as_classes(variables: &mut [Self]) -> Option<Vec<&'a str>> {
        let classes = |variable: &Self| &variable.raster.metadata.bands[variable.band].classes;
        if variables.is_empty() || variables.iter().any(|variable| classes(variable).is_empty()) {
            return None;
        }
        let names = variables.iter().flat_map(classes).filter_map(|class| class.name.as_deref());
        let names: Vec<&str> = names.collect::<BTreeSet<_>>().into_iter().collect();

        for variable in variables {
            let index = |class: &Class| names.binary_search(&class.name.as_deref()?).ok();
            let named =
                classes(variable).iter().filter_map(|class| Some((class.code, index(class)?)));
            variable.name_of_code = Some(named.collect());
        }
        Some(names)
    }

    /// What a stored number stands for.
    fn value_of(&self, stored: f64) -> Option<f64> {
        match &self.name_of_code {
            Some(names) => names.get(&(stored as i32)).map(|&index| index as f64),
            None => Some(self.scaling.apply(self.raster.as_written(self.band, stored))),
        }
    }

    /// Surveys all of a window's numbers that are not known to be no data.
    fn survey_window(&self, buffer: &PixelBuffer, window: &Window) -> Survey {
        let mut survey = Survey::default();
        let mut stored = vec![0.0; window.columns.len()];
        for row in window.rows.clone() {
            buffer.for_each_value(self.band, row, &window.columns, |index, value| {
                stored[index] = value
            });
            let data = stored.iter().filter(|&&value| self.raster.is_data(self.band, value));
            survey.merge(&survey_of(self.raster, self.band, data.copied()));
        }
        survey
    }

    /// The sites that have no value yet, and that are in the band's raster and year, by window.
    fn lookups(&self, sites: &ProjectedSites, samples: &Samples) -> Vec<Lookup> {
        let lookups = sites.positions.par_iter().enumerate().filter_map(|(site, &position)| {
            let is_of_year = self.year.is_none() || self.year == sites.sites[site]?.year;
            if !is_of_year || samples.values[site].is_some() {
                return None;
            }
            let pixel = self.raster.pixel_at(position?)?;
            Some(Lookup { window: self.raster.layout.window_at(pixel), site, pixel })
        });
        let mut lookups: Vec<Lookup> = lookups.collect();
        lookups.par_sort_unstable();
        lookups
    }

    /// The stored number for each of the lookups in one window.
    fn read_window(&self, buffer: &PixelBuffer, window: &Window, lookups: &[Lookup]) -> Samples {
        let Self { raster, band, .. } = *self;
        let mut stored = Vec::new();
        for &Lookup { pixel: [column, row], .. } in lookups {
            let mut number = f64::NAN;
            buffer.for_each_value(band, row, &(column..column + 1), |_, value| number = value);
            stored.push(raster.is_data(band, number).then_some(number));
        }

        // A few sites cannot show whether a number stands apart, so the whole window is asked.
        let limit = byte_limit(raster, band);
        let numbers = stored.iter().flatten().copied();
        let has_suspects =
            numbers.clone().any(|number| Some(number) == limit || is_conventional(number));
        let survey = if has_suspects {
            self.survey_window(buffer, window)
        } else {
            survey_of(raster, band, numbers)
        };
        Samples { values: stored, survey, has_suspects }
    }

    /// Gives a value to each site that has none yet, and where the band has data.
    fn fill(
        &self,
        sites: &ProjectedSites,
        sentinels: &[Sentinel],
        samples: &mut Samples,
        context: &Context,
    ) -> Result<()> {
        let Self { raster, band, .. } = *self;
        let lookups = self.lookups(sites, samples);
        let by_window: Vec<&[Lookup]> = lookups.chunk_by(|a, b| a.window == b.window).collect();
        let windows: Vec<Window> =
            by_window.iter().map(|lookups| raster.layout.window(lookups[0].window)).collect();
        let bands = &[band];
        let reads: Vec<WindowRead> =
            windows.iter().map(|window| WindowRead { raster, window, bands }).collect();

        let is_sentinel = |number: f64| sentinels.iter().any(|sentinel| sentinel.matches(number));
        read_windows(
            &reads,
            context,
            |index, buffer| Ok(self.read_window(buffer, &windows[index], by_window[index])),
            |index, in_window| {
                samples.survey.merge(&in_window.survey);
                samples.has_suspects |= in_window.has_suspects;
                for (lookup, stored) in by_window[index].iter().zip(in_window.values) {
                    let measured = stored.filter(|&number| !is_sentinel(number));
                    samples.values[lookup.site] = measured.and_then(|number| self.value_of(number));
                }
                Ok(())
            },
        )
    }
}

/// Each site's value in the first variable that has one.
pub(super) fn values_at(
    variables: &[VariableBand],
    sites: &[Option<Site>],
    sentinels: &[Sentinel],
    context: &Context,
) -> Result<Samples> {
    let values = vec![None; sites.len()];
    let mut samples = Samples { values, survey: Survey::default(), has_suspects: false };
    let mut projected = ProjectedSites { sites, positions: Vec::new() };
    let mut projected_to = None;

    for variable in variables {
        // The tiles of a mosaic share a system, so the sites are projected only when it changes.
        let Raster { grid, projection, .. } = variable.raster;
        if projected_to != Some(&grid.crs) {
            projected.positions =
                sites.par_iter().map(|site| projection.position((*site)?.point)).collect();
            projected_to = Some(&grid.crs);
        }
        variable.fill(&projected, sentinels, &mut samples, context)?;
    }
    Ok(samples)
}
