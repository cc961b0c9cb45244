//! From a point or a place to the site that answers for it.

use landql_core::value::numbers;
use landql_core::words::{distance, excerpt, list};
use landql_core::{Error, Result, Value};
use landql_geo::places::{self, Located};
use landql_geo::{Listing, Point, Site, Sites};
use landql_grammar::ast::{self, Location, Operator};

use super::operands::binary;
use super::{Planner, Scope};
use crate::exec::{Expr, Plan};

/// The rows that a point or a place stands for.
pub(super) struct AtSite {
    /// What was asked for.
    pub located: Located,
    pub site: Site,
    pub year: Option<i64>,
}

/// ` in 2023`, or nothing.
pub fn in_year(year: Option<i64>) -> String {
    year.map(|year| format!(" in {year}")).unwrap_or_default()
}

impl AtSite {
    /// Those rows of the plan that it was found in.
    pub fn rows(&self, planner: &Planner, source: &Plan) -> Result<Plan> {
        let [lon, lat] = Scope::new(planner, &source.fields).lon_lat("a point or a place")?;
        let year = self
            .year
            .zip(source.position("year"))
            .map(|(year, column)| (Expr::column(&source.fields, column), Value::from(year)));
        let same = [(lon, self.site.point.lon.into()), (lat, self.site.point.lat.into())]
            .into_iter()
            .chain(year);
        Ok(source.clone().filtered(
            same.map(|(column, value)| binary(column, Operator::Equal, Expr::constant(value)))
                .collect::<Result<_>>()?,
        ))
    }
}

impl Planner<'_> {
    /// The point for a location. Some sites settle which of several places is meant.
    pub fn locate(&self, location: &Location, sites: Option<&Sites>) -> Result<Located> {
        match location {
            Location::Point { lon, lat } => {
                let point = Point::new(self.number(lon)?, self.number(lat)?)
                    .map_err(|error| error.at(lon.span.to(lat.span)))?;
                Ok(Located { point, label: format!("POINT{point}"), town: None })
            }
            Location::Place(name) => {
                let own = self.snapshot.as_ref().map_or(&[][..], |snapshot| snapshot.places());
                places::locate(&self.string(name)?, own, sites, self.context)
                    .map_err(|error| error.at(name.span))
            }
        }
    }

    /// Where and when each of a subquery's rows is.
    fn listing(&self, source: &Plan, [lon, lat]: [usize; 2]) -> Result<Listing> {
        let columns = [Some(lon), Some(lat), source.position("year")];
        let mut listing = Listing::default();
        for batch in source.run(&source.needing(columns.into_iter().flatten()), self.context)? {
            let batch = batch?;
            let values = |column: Option<usize>| {
                column.map_or(vec![f64::NAN; batch.rows], |column| numbers(batch.column(column)))
            };
            listing.lons.extend(values(columns[0]));
            listing.lats.extend(values(columns[1]));
            listing.years.extend(values(columns[2]));
        }
        Ok(listing)
    }

    pub(super) fn site(
        &self,
        source: &Plan,
        location: &Location,
        year: Option<&ast::Expr>,
    ) -> Result<AtSite> {
        let year = year.map(|year| self.year(year)).transpose()?;
        let provider = source.whole_provider();
        let name = provider.map_or("the subquery", |provider| &provider.info().name);
        let unplaced = || {
            Error::invalid(format!("{name} has no coordinates"))
                .help("pick its rows with ROWS (condition) instead")
        };
        let coordinates = Scope::new(self, &source.fields).coordinates().ok_or_else(unplaced)?;
        let sites = match provider {
            Some(provider) => provider.sites(self.context).ok_or_else(unplaced)?,
            None => Sites::new(self.listing(source, coordinates)?),
        };
        let located = self.locate(location, Some(&sites))?;
        let (site, year) = site_for(&sites, &located, name, year)?;
        let pooled = if site.positions.len() > 1 {
            format!(", the mean of its {} rows", site.positions.len())
        } else {
            String::new()
        };
        let known_as = sites.index().identifier(site.positions[0])?;
        self.context.note(format!(
            "{} is {} from the site used: {known_as}{}{}{pooled}",
            located.label,
            distance(site.km),
            site.point,
            in_year(year)
        ));
        Ok(AtSite { located, site, year })
    }
}

/// The site that answers for a place, with its rows of the year named or else of its latest.
pub fn site_for(
    sites: &Sites,
    located: &Located,
    name: &str,
    year: Option<i64>,
) -> Result<(Site, Option<i64>)> {
    let mut site = covering(&sites.in_year(year), located, name, year)?;
    let years = sites.index().years(&site.positions)?;
    let Some(latest) = years.iter().copied().filter(|year| !year.is_nan()).reduce(f64::max) else {
        return Ok((site, year));
    };
    let rows = site.positions.into_iter().zip(years);
    site.positions = rows.filter(|(_, year)| *year == latest).map(|row| row.0).collect();
    Ok((site, Some(latest as i64)))
}

/// The nearest site, so long as it can answer for the place.
fn covering(sites: &Sites, located: &Located, name: &str, year: Option<i64>) -> Result<Site> {
    let Some((site, covered)) = sites.resolve(located.point)? else {
        let error = Error::invalid(format!("{name} has no sites{}", in_year(year)));
        let years = sites.index().all_years()?;
        let years = excerpt(&list(&Vec::from_iter(years.iter().map(i64::to_string)), "and"), 200);
        return Err(if years.is_empty() || year.is_none() {
            error
        } else {
            error.help(format!("its years are {years}"))
        });
    };
    let label = &located.label;
    if !covered {
        let error = Error::invalid(format!(
            "{label} is outside {name}{}: the nearest site, {}, is {} away",
            in_year(year),
            site.point,
            distance(site.km)
        ));
        if let Some(point) = located.swapped()
            && let Some((_, true)) = sites.resolve(point)?
        {
            let help = format!("longitude and latitude may be swapped: POINT{point} is inside");
            return Err(error.help(help));
        }
        return Err(error);
    }
    match places::foreign_country(located, sites, &site)? {
        Some(country) => Err(Error::invalid(format!(
            "{label} is outside {name}, which does not cover {country}; \
            its nearest site is {} away",
            distance(site.km)
        ))),
        None => Ok(site),
    }
}
