//! Reads a band as a variable, at some sites.
//!
//! A raster may mark no data with a number such as -9999 and not say so. The
//! [rule for tables](crate::import::nodata::sentinel) decides that, on the stored numbers at the sites and
//! in each window where a site has such a number.

use landql_core::same_name;
use landql_core::{Context, Error, Options, Result, Value};
use landql_geo::Point;
use rayon::prelude::*;

use super::bands::scaling_of;
use super::files::RasterFile;
use crate::import::layout::yearly::split_year;
use crate::import::nodata::sentinel::{Sentinel, Survey, is_conventional};
use crate::import::scaling::{Scaling, StatedScaling};
use crate::raster::{Block, Piece, Raster, Sample, Window, visit};

/// One band of one file.
pub(super) struct Variable<'a> {
    pub raster: &'a Raster,
    band: usize,
    /// The year of the rows that it is for, unless it is for all.
    pub year: Option<i64>,
    pub scaling: Scaling,
}

/// A row of the table.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub point: Point,
    pub year: Option<i64>,
}

/// What was found at some sites.
pub(super) struct Found {
    pub values: Vec<Option<f64>>,
    pub survey: Survey,
    /// Whether any of the values may yet turn out to be a sentinel.
    pub has_suspects: bool,
}

/// The number that may mark no data in a band of bytes.
fn byte_limit(raster: &Raster, band: usize) -> Option<f64> {
    // A file that names its marker has all of a byte's few other numbers for data.
    match (raster.sample_of(band), raster.metadata.bands[band].no_data) {
        (Sample::U8, None) => Some(u8::MAX.into()),
        (Sample::I8, None) => Some(i8::MIN.into()),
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

/// Whether the middle of one raster is in another. Tiles that only overlap at their edges fail this.
fn covers_middle(raster: &Raster, other: &Raster) -> bool {
    let middle = other.grid.centre(other.level.size.map(|side| side as i64 / 2));
    let position = if raster.grid.crs == other.grid.crs {
        Some(middle)
    } else {
        other.projection.point(middle).ok().and_then(|point| raster.projection.position(point))
    };
    position.and_then(|at| raster.pixel_at(at)).is_some()
}

/// The year of the rows that each file fills, unless it fills them all.
///
/// A year in a name may be only that of a survey, as in a mosaic of lidar tiles. It is meant for
/// the rows if a file of another year covers the same ground, or if that is so of most files.
fn years_of_files(files: &[RasterFile], rasters: &[Raster]) -> Vec<Option<i64>> {
    let years: Option<Vec<i64>> =
        files.iter().zip(rasters).map(|(file, raster)| Some(file.year(raster)?.year)).collect();
    let Some(years) = years else { return vec![None; files.len()] };

    let repeated_year = |own: usize| {
        let is_other_year = |other: usize| {
            let [first, second] = [&rasters[own], &rasters[other]];
            years[other] != years[own]
                && (covers_middle(first, second) || covers_middle(second, first))
        };
        (0..files.len()).any(is_other_year).then_some(years[own])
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
        _ => usize::try_from(value.as_i64()?).ok()?.checked_sub(1).filter(|&b| b < bands.len()),
    })?;
    let candidates = raster.data_bands();
    let only = candidates.first().copied().filter(|_| candidates.len() == 1);
    if let Some(band) = given.or(named(column)).or(only) {
        return Ok(vec![(band, None)]);
    }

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

impl<'a> Variable<'a> {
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
                variables.push(Self { raster, band, year, scaling });
            }
        }
        Ok(variables)
    }

    /// Surveys all of a window's numbers that are not known to be no data.
    fn survey_window(&self, block: &Block, window: &Window) -> Survey {
        let mut survey = Survey::default();
        let mut stored = vec![0.0; window.columns.len()];
        for row in window.rows.clone() {
            block.values(self.band, row, &window.columns, |at, value| stored[at] = value);
            let data = stored.iter().filter(|&&value| self.raster.is_data(self.band, value));
            survey.merge(&survey_of(self.raster, self.band, data.copied()));
        }
        survey
    }

    /// Gives a value to each site that has none yet, and where the band has data.
    fn fill(
        &self,
        positions: &[Option<[f64; 2]>],
        sites: &[Option<Site>],
        sentinels: &[Sentinel],
        found: &mut Found,
        context: &Context,
    ) -> Result<()> {
        let Self { raster, band, .. } = *self;
        let probes = positions.par_iter().enumerate().filter_map(|(row, &position)| {
            let is_due = self.year.is_none() || self.year == sites[row]?.year;
            let pixel =
                raster.pixel_at(position.filter(|_| is_due && found.values[row].is_none())?)?;
            Some((raster.level.window_at(pixel), row, pixel))
        });
        let mut probes: Vec<_> = probes.collect();
        probes.par_sort_unstable();

        let groups: Vec<_> = probes.chunk_by(|a, b| a.0 == b.0).collect();
        let windows: Vec<_> = groups.iter().map(|group| raster.level.window(group[0].0)).collect();
        let bands = &[band];
        let pieces: Vec<_> = windows.iter().map(|window| Piece { raster, window, bands }).collect();
        let limit = byte_limit(raster, band);

        let read_window = |index: usize, block: &Block| {
            let mut stored = Vec::new();
            for &(_, _, [column, row]) in groups[index] {
                let mut number = f64::NAN;
                block.values(band, row, &(column..column + 1), |_, value| number = value);
                stored.push(raster.is_data(band, number).then_some(number));
            }
            let numbers = stored.iter().flatten().copied();
            let has_suspects =
                numbers.clone().any(|number| Some(number) == limit || is_conventional(number));
            let survey = if has_suspects {
                self.survey_window(block, &windows[index])
            } else {
                survey_of(raster, band, numbers)
            };
            Ok(Found { values: stored, survey, has_suspects })
        };
        visit(&pieces, context, read_window, |index, in_window| {
            found.survey.merge(&in_window.survey);
            found.has_suspects |= in_window.has_suspects;
            for (&(_, row, _), stored) in groups[index].iter().zip(in_window.values) {
                let is_sentinel = |number: f64| sentinels.iter().any(|s| s.matches(number));
                let measured = stored.filter(|&number| !is_sentinel(number));
                found.values[row] =
                    measured.map(|number| self.scaling.apply(raster.as_written(band, number)));
            }
            Ok(())
        })
    }
}

/// Each site's value in the first variable that has one.
pub(super) fn values_at(
    variables: &[Variable],
    sites: &[Option<Site>],
    sentinels: &[Sentinel],
    context: &Context,
) -> Result<Found> {
    let values = vec![None; sites.len()];
    let mut found = Found { values, survey: Survey::default(), has_suspects: false };
    let mut positions = Vec::new();
    let mut crs = None;
    for variable in variables {
        let Raster { grid, projection, .. } = variable.raster;
        if crs.replace(&grid.crs) != Some(&grid.crs) {
            positions = sites.par_iter().map(|site| projection.position((*site)?.point)).collect();
        }
        variable.fill(&positions, sites, sentinels, &mut found, context)?;
    }
    Ok(found)
}
