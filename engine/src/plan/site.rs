//! From a point or a place to the site that answers for it.
//!
//! That is the nearest site, so long as the table covers the point. If no year is named, the
//! site's latest is used. A note tells the user which site was picked, and how far off it is.

use landql_core::value::numbers;
use landql_core::words::{distance, excerpt, list};
use landql_core::{Error, Result};
use landql_geo::places::Located;
use landql_geo::{Point, Site, SiteColumns, Sites};
use landql_grammar::ast::{self, Location};

use super::gazetteer::locate_place;
use super::{Planner, Scope};
use crate::exec::Plan;
use crate::expr::Expr;

/// The site that a point or a place stands for.
pub(super) struct ChosenSite {
    /// What was asked for.
    pub located: Located,
    pub site: Site,
    pub year: Option<i64>,
}

impl ChosenSite {
    /// Finds the site among the rows of `source`, and notes which it is.
    pub fn find(
        planner: &Planner,
        source: &Plan,
        location: &Location,
        year: Option<&ast::Expr>,
    ) -> Result<Self> {
        let year = year.map(|year| planner.year(year)).transpose()?;
        let provider = source.whole_provider();
        let name = provider.map_or("the subquery", |provider| &provider.info().name);
        let no_coordinates = || {
            Error::invalid(format!("{name} has no coordinates"))
                .help("pick its rows with ROWS (condition) instead")
        };

        // A table finds its sites by its statistics. Any other rows must all be listed.
        let coordinates =
            Scope::new(planner, &source.fields).coordinates().ok_or_else(no_coordinates)?;
        let sites = match provider {
            Some(provider) => provider.sites(planner.context).ok_or_else(no_coordinates)?,
            None => Sites::new(list_sites(planner, source, coordinates)?),
        };
        let located = planner.locate(location, Some(&sites))?;
        let (site, year) = site_for(&sites, &located, name, year)?;

        let chosen = Self { located, site, year };
        planner.context.note(chosen.describe(&sites)?);
        Ok(chosen)
    }

    fn describe(&self, sites: &Sites) -> Result<String> {
        let Self { located, site, year } = self;
        let mut note = format!(
            "{} is {} from the site used: {}{}{}",
            located.label,
            distance(site.km),
            sites.index().identifier(site.positions[0])?,
            site.point,
            in_year(*year)
        );
        if site.positions.len() > 1 {
            note += &format!(", the mean of its {} rows", site.positions.len());
        }
        Ok(note)
    }

    /// Its rows, in the plan that it was found in.
    pub fn rows(&self, planner: &Planner, source: &Plan) -> Result<Plan> {
        let [lon, lat] = Scope::new(planner, &source.fields).lon_lat("a point or a place")?;
        let mut conditions =
            vec![lon.equals(self.site.point.lon)?, lat.equals(self.site.point.lat)?];
        if let Some((year, column)) = self.year.zip(source.position("year")) {
            conditions.push(Expr::column(&source.fields, column).equals(year)?);
        }
        Ok(source.clone().filtered(conditions))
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
            Location::Place(name) => locate_place(self, name, sites),
        }
    }
}

/// Where and when each of a subquery's rows is.
fn list_sites(planner: &Planner, source: &Plan, [lon, lat]: [usize; 2]) -> Result<SiteColumns> {
    let year = source.position("year");
    let needed = source.needing([lon, lat].into_iter().chain(year));

    let mut listing = SiteColumns::default();
    for batch in source.run(&needed, planner.context)? {
        let batch = batch?;
        listing.lons.extend(numbers(batch.column(lon)));
        listing.lats.extend(numbers(batch.column(lat)));
        listing.years.extend(match year {
            Some(year) => numbers(batch.column(year)),
            None => vec![f64::NAN; batch.rows],
        });
    }
    Ok(listing)
}

/// ` in 2023`, or nothing.
pub fn in_year(year: Option<i64>) -> String {
    year.map(|year| format!(" in {year}")).unwrap_or_default()
}

/// The site that answers for a place, with its rows of the year named or else of its latest, and
/// that year. `table` is what errors call the owner of the sites.
pub fn site_for(
    sites: &Sites,
    located: &Located,
    table: &str,
    year: Option<i64>,
) -> Result<(Site, Option<i64>)> {
    let mut site = covering_site(&sites.in_year(year), located, table, year)?;
    let years = sites.index().years(&site.positions)?;
    let Some(latest) = years.iter().copied().filter(|year| !year.is_nan()).reduce(f64::max) else {
        return Ok((site, year));
    };

    let rows = site.positions.into_iter().zip(years);
    site.positions =
        rows.filter(|&(_, year)| year == latest).map(|(position, _)| position).collect();
    Ok((site, Some(latest as i64)))
}

/// The nearest site, so long as it can answer for the place.
fn covering_site(sites: &Sites, located: &Located, table: &str, year: Option<i64>) -> Result<Site> {
    let Some((site, is_covered)) = sites.resolve(located.point)? else {
        let mut error = Error::invalid(format!("{table} has no sites{}", in_year(year)));
        let years: Vec<_> = sites.index().all_years()?.iter().map(i64::to_string).collect();
        if year.is_some() && !years.is_empty() {
            error = error.help(format!("its years are {}", excerpt(&list(&years, "and"), 200)));
        }
        return Err(error);
    };

    if !is_covered {
        let mut error = Error::invalid(format!(
            "{} is outside {table}{}: the nearest site, {}, is {} away",
            located.label,
            in_year(year),
            site.point,
            distance(site.km)
        ));
        if let Some(point) = located.swapped()
            && let Some((_, true)) = sites.resolve(point)?
        {
            error = error
                .help(format!("longitude and latitude may be swapped: POINT{point} is inside"));
        }
        return Err(error);
    }

    #[cfg(feature = "gazetteer")]
    super::gazetteer::check_country(located, sites, &site, table)?;
    Ok(site)
}
