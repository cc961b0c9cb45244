//! From a point or an area to the rows of the table that answer for it.

use landql_core::words::{excerpt, list, rounded};
use landql_core::{Error, Result, Value};
use landql_engine::exec::identifier;
use landql_engine::plan::site_for;
use landql_geo::Point;
use landql_geo::places::{Located, OutlineKind};

use super::locate::Whereabouts;
use super::region::Region;
use crate::ask::source::Source;

/// An area with more rows than this is read from a sample of about this many.
pub(crate) const MOST_ROWS: usize = 5000;

/// A place, and the rows that stand for it.
pub(crate) struct Subject {
    pub label: String,
    /// The label without its state, to use from then on.
    pub short: String,
    pub point: Point,
    pub year: Option<i64>,
    pub extent: Extent,
    /// Its rows of that year, as an anchor.
    pub anchor: String,
    /// What its rows of every year meet.
    pub condition: String,
    /// What all the rows in it meet, if it is an area that has any.
    pub area: Option<String>,
    pub approximate: bool,
}

pub(crate) enum Extent {
    Site {
        point: Point,
        km: f64,
        /// `geoid 50027 at `, or nothing.
        known_as: String,
        rows: usize,
        /// Whether it stands in for an area that has no site of its own.
        for_area: bool,
    },
    Area {
        rows: usize,
        sampled: bool,
        /// The share of the area that the table covers, from 0 to 1.
        covered: f64,
    },
}

impl Subject {
    /// Two places with no year named are taken in the latest year that both have.
    pub(super) fn all<'a>(
        places: impl Iterator<Item = (&'a Whereabouts, Option<i64>)> + Clone,
        source: &Source,
    ) -> Result<Vec<Self>> {
        let mut all = places
            .clone()
            .map(|(place, year)| Self::new(place, year, source))
            .collect::<Result<Vec<_>>>()?;
        let earliest = all.iter().filter_map(|subject| subject.year).min();
        for (subject, (place, named)) in all.iter_mut().zip(places) {
            if named.is_none()
                && subject.year != earliest
                && earliest.is_some_and(|year| subject.require_year(year, source).is_ok())
            {
                *subject = Self::new(place, earliest, source)?;
            }
        }
        if let [first, second] = &mut all[..]
            && first.short == second.short
        {
            (first.short, second.short) = (first.label.clone(), second.label.clone());
        }
        Ok(all)
    }

    fn new(place: &Whereabouts, year: Option<i64>, source: &Source) -> Result<Self> {
        if let (Some(year), None) = (year, source.table.info().column("year")) {
            let error = Error::invalid(format!(
                "{} has no years, so it has nothing for {year}",
                source.name()
            ));
            return Err(error.help("leave the year out of the question"));
        }
        match place {
            Whereabouts::Spot(located, anchor) => Self::at_site(located, anchor, year, source),
            Whereabouts::Area(region) => Self::of_area(region, year, source),
        }
    }

    fn at_site(
        located: &Located,
        anchor: &str,
        year: Option<i64>,
        source: &Source,
    ) -> Result<Self> {
        let (site, year) = match site_for(&source.sites()?, located, source.name(), year) {
            Ok(found) => found,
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
            extent: Extent::Site {
                point: site.point,
                km: site.km,
                known_as: identifier(&source.table, site.positions[0])?,
                rows: site.positions.len(),
                for_area: false,
            },
        })
    }

    fn of_area(region: &Region, year: Option<i64>, source: &Source) -> Result<Self> {
        let label = region.label.clone();
        let point = region.centre();
        let mut condition = region.condition();
        let short = label.trim_end_matches(" (approximate)");
        let takes_article = region.outline.kind == OutlineKind::Informal
            && short.starts_with(region.outline.name())
            && region.outline.takes_article();
        let short = if takes_article { format!("the {short}") } else { short.into() };
        let approximate = region.is_approximate();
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
            let mut nearest = Self::new(&Whereabouts::at(point, label), year, source)?;
            if let Extent::Site { for_area, .. } = &mut nearest.extent {
                *for_area = true;
            }
            return Ok(Self { short, approximate, ..nearest });
        }
        let &(year, rows) = match year {
            Some(year) => years
                .iter()
                .find(|found| found.0 == Some(year))
                .ok_or_else(|| lacks(&short, year, &years, source))?,
            None => years.iter().max().expect("there is a year"),
        };
        condition += &thinning(rows, MOST_ROWS);
        let probes = region.probes();
        let mut inside = 0;
        for &probe in &probes {
            inside += usize::from(source.covers(probe)?);
        }
        let covered = if probes.is_empty() { 1.0 } else { inside as f64 / probes.len() as f64 };
        let mut subject = Self {
            label,
            short,
            point,
            year,
            anchor: String::new(),
            condition,
            area: Some(region.condition()),
            approximate,
            extent: Extent::Area { rows, sampled: rows > MOST_ROWS, covered },
        };
        subject.anchor = format!("ROWS ({})", subject.rows());
        Ok(subject)
    }

    /// What its rows of its own year meet.
    pub fn rows(&self) -> String {
        self.year.map_or_else(
            || self.condition.clone(),
            |year| format!("year = {year} AND {}", self.condition),
        )
    }

    pub(super) fn require_year(&self, year: i64, source: &Source) -> Result<()> {
        let years = source.rows_by_year(&self.condition)?;
        if years.iter().any(|found| found.0 == Some(year)) {
            Ok(())
        } else {
            Err(lacks(&self.label, year, &years, source))
        }
    }
}

fn lacks(place: &str, year: i64, years: &[(Option<i64>, usize)], source: &Source) -> Error {
    let years = Vec::from_iter(years.iter().filter_map(|found| Some(found.0?.to_string())));
    let error = Error::invalid(format!("{} has nothing for {place} in {year}", source.name()));
    error.help(match years[..] {
        [] => "leave the year out of the question".into(),
        _ => format!("its years there are {}", excerpt(&list(&years, "and"), 200)),
    })
}

/// More of a condition, that leaves about `most` of `rows`: the same scatter of sites in any year.
pub(crate) fn thinning(rows: usize, most: usize) -> String {
    if rows <= most {
        return String::new();
    }
    let share = rounded(most as f64 / rows as f64);
    format!(" AND abs(sin(lon * 1297.1 + lat * 7831.3)) * 100000 % 1 < {share}")
}
