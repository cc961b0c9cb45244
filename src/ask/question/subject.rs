//! From a point or an area to the rows of the table that answer for it.
//!
//! A point is answered for by its nearest site, and an area by the rows inside it. Either way the
//! result is text for statements: an anchor, and a condition on rows.

use landql_core::words::{excerpt, list, rounded};
use landql_core::{Error, Result, Value};
use landql_engine::exec::identifier;
use landql_engine::plan::site_for;
use landql_geo::Point;
use landql_geo::places::{Located, OutlineKind};

use super::locate::Location;
use super::region::Region;
use crate::ask::source::{FactSource, YearCount};

/// An area with more rows than this is read from a sample of about this many.
pub(crate) const MAX_AREA_ROWS: usize = 5000;

/// A place, and the rows that stand for it.
pub(crate) struct Subject {
    pub label: String,
    /// The label without its state, to use from then on.
    pub short: String,
    pub point: Point,
    pub year: Option<i64>,
    pub footprint: Footprint,
    /// Its rows of that year, as an anchor.
    pub anchor: String,
    /// What its rows of every year meet.
    pub condition: String,
    /// What all the rows in it meet, if it is an area that has any.
    pub area: Option<String>,
    pub approximate: bool,
}

/// Which rows stand for a place.
pub(crate) enum Footprint {
    Site(SiteUsed),
    Area {
        rows: usize,
        /// The share of the area that the table covers, from 0 to 1.
        covered: f64,
    },
}

/// The site that answers for a place.
pub(crate) struct SiteUsed {
    pub point: Point,
    pub km: f64,
    /// `geoid 50027 at `, or nothing.
    pub known_as: String,
    pub rows: usize,
    /// Whether it stands in for an area that has no site of its own.
    pub for_area: bool,
}

impl Subject {
    /// Two places with no year named are taken in the latest year that both have.
    pub(super) fn all(
        places: &[Location],
        named_years: [Option<i64>; 2],
        source: &FactSource,
    ) -> Result<Vec<Self>> {
        let mut subjects = Vec::new();
        for (place, year) in places.iter().zip(named_years) {
            subjects.push(Self::new(place, year, source)?);
        }

        let earliest = subjects.iter().filter_map(|subject| subject.year).min();
        for ((subject, place), named) in subjects.iter_mut().zip(places).zip(named_years) {
            if named.is_none()
                && subject.year != earliest
                && earliest.is_some_and(|year| subject.require_year(year, source).is_ok())
            {
                *subject = Self::new(place, earliest, source)?;
            }
        }

        // Two Portlands need their states to be told apart.
        if let [first, second] = &mut subjects[..]
            && first.short == second.short
        {
            first.short.clone_from(&first.label);
            second.short.clone_from(&second.label);
        }
        Ok(subjects)
    }

    fn new(place: &Location, year: Option<i64>, source: &FactSource) -> Result<Self> {
        if let Some(year) = year
            && source.table.info().column("year").is_none()
        {
            let message = format!("{} has no years, so it has nothing for {year}", source.name());
            return Err(Error::invalid(message).help("leave the year out of the question"));
        }
        match place {
            Location::Point { located, anchor } => Self::at_site(located, anchor, year, source),
            Location::Area(region) => Self::of_area(region, year, source),
        }
    }

    fn at_site(
        located: &Located,
        anchor: &str,
        year: Option<i64>,
        source: &FactSource,
    ) -> Result<Self> {
        source.sites()?;
        let rows = landql_engine::exec::Scan::plan(source.table.clone());
        let (site, year) = match site_for(&rows, located, year, &source.context) {
            Ok(found) => (found.site, found.year),
            Err(error) => return Err(error.or_help(&source.nearest_cover(&[located.point])?)),
        };

        let [lon, lat] = [site.point.lon, site.point.lat].map(Value::from);
        Ok(Self {
            label: located.label.clone(),
            short: located.town.map_or(&located.label[..], |town| town.name).into(),
            point: located.point,
            year,
            anchor: year.map_or_else(|| anchor.into(), |year| format!("{anchor} IN {year}")),
            condition: format!("lon = {lon} AND lat = {lat}"),
            area: None,
            approximate: false,
            footprint: Footprint::Site(SiteUsed {
                point: site.point,
                km: site.km,
                known_as: identifier(&source.table, site.positions[0])?,
                rows: site.positions.len(),
                for_area: false,
            }),
        })
    }

    fn of_area(region: &Region, year: Option<i64>, source: &FactSource) -> Result<Self> {
        let label = region.label.clone();
        let point = region.centre();
        let short = short_name(region);
        let approximate = region.is_approximate();

        let mut condition = region.condition();
        let years = source.rows_by_year(&condition)?;
        if years.is_empty() {
            // A county or a valley can fall between sites. A state with none is not in the table.
            if region.outline.kind == OutlineKind::State || !source.covers(point)? {
                let error = Error::invalid(format!(
                    "{short} is outside {}, which has no site in it",
                    source.name()
                ));
                return Err(error.help(source.nearest_cover(&[point])?));
            }
            let mut nearest = Self::new(&Location::at(point, label), year, source)?;
            if let Footprint::Site(site) = &mut nearest.footprint {
                site.for_area = true;
            }
            return Ok(Self { short, approximate, ..nearest });
        }

        let &YearCount { year, rows } = match year {
            Some(year) => years
                .iter()
                .find(|count| count.year == Some(year))
                .ok_or_else(|| lacks(&short, year, &years, source))?,
            None => years.iter().max_by_key(|count| count.year).expect("there is a year"),
        };
        condition += &sampling_condition(rows, MAX_AREA_ROWS);
        let covered = covered_share(region, source)?;
        let mut subject = Self {
            label,
            short,
            point,
            year,
            anchor: String::new(),
            condition,
            area: Some(region.condition()),
            approximate,
            footprint: Footprint::Area { rows, covered },
        };
        subject.anchor = format!("ROWS ({})", subject.condition_in_year());
        Ok(subject)
    }

    /// Whether it is an area with rows of its own.
    pub fn is_area(&self) -> bool {
        matches!(self.footprint, Footprint::Area { .. })
    }

    /// What its rows of its own year meet.
    pub fn condition_in_year(&self) -> String {
        match self.year {
            Some(year) => format!("year = {year} AND {}", self.condition),
            None => self.condition.clone(),
        }
    }

    pub(super) fn require_year(&self, year: i64, source: &FactSource) -> Result<()> {
        let years = source.rows_by_year(&self.condition)?;
        if years.iter().any(|count| count.year == Some(year)) {
            Ok(())
        } else {
            Err(lacks(&self.label, year, &years, source))
        }
    }
}

/// `Vermont`, or `the Central Valley`.
fn short_name(region: &Region) -> String {
    let short = region.label.trim_end_matches(" (approximate)");
    let takes_article = region.outline.kind == OutlineKind::Informal
        && short.starts_with(region.outline.name())
        && region.outline.takes_article();
    if takes_article { format!("the {short}") } else { short.into() }
}

/// The share of an area that the table covers.
fn covered_share(region: &Region, source: &FactSource) -> Result<f64> {
    let probes = region.probes();
    let mut inside = 0;
    for &probe in &probes {
        inside += usize::from(source.covers(probe)?);
    }
    Ok(if probes.is_empty() { 1.0 } else { inside as f64 / probes.len() as f64 })
}

/// The error for a year that a place does not have.
fn lacks(place: &str, year: i64, years: &[YearCount], source: &FactSource) -> Error {
    let years: Vec<_> = years.iter().filter_map(|count| Some(count.year?.to_string())).collect();
    let error = Error::invalid(format!("{} has nothing for {place} in {year}", source.name()));
    error.help(match years[..] {
        [] => "leave the year out of the question".into(),
        _ => format!("its years there are {}", excerpt(&list(&years, "and"), 200)),
    })
}

/// More of a condition, that leaves about `wanted` of `rows`. It hashes the coordinates, so that
/// the same sites are left in every year.
pub(crate) fn sampling_condition(rows: usize, wanted: usize) -> String {
    if rows <= wanted {
        return String::new();
    }
    let share = rounded(wanted as f64 / rows as f64);
    format!(" AND abs(sin(lon * 1297.1 + lat * 7831.3)) * 100000 % 1 < {share}")
}
