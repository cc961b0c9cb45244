//! From a point or a place to the site that answers for it.
//!
//! That is the site of the row whose polygon holds it: the row's own, or a built-in county's if the
//! rows are counties. Otherwise it is the nearest site, so long as the table covers the point. If no
//! year is named, the site's latest is used. A note tells the user which site was picked, and why.

use std::sync::Arc;

use landql_core::value::numbers;
use landql_core::words::{distance, excerpt, list};
use landql_core::{Context, Error, Result};
use landql_geo::places::Located;
use landql_geo::{Point, Site, SiteColumns, Sites};
use landql_grammar::ast::{self, Location};

use super::gazetteer::locate_place;
#[cfg(feature = "geometry")]
use super::holding_polygon::{Holder, holder};
use super::{Planner, Scope};
use crate::exec::Plan;
use crate::field::site_columns;

/// A point this near a site means that site, wherever its polygon is. It allows for the six decimals
/// that notes show.
const SAME_SITE_KM: f64 = 0.0002;

/// Why a site answers for a place.
#[derive(Debug, Clone, PartialEq)]
pub enum SiteRule {
    Nearest,
    /// Its row's own polygon holds the place.
    Polygon,
    /// The rows are counties, and this one holds the place.
    County(String),
    /// It is the nearest. The rows are polygons, but none holds the place.
    NoPolygon,
    /// It is the nearest. The rows are counties, but this one, which holds the place, has no row.
    NoCounty(String),
}

/// The site that answers for a place, with its rows of one year.
pub struct FoundSite {
    pub site: Site,
    pub year: Option<i64>,
    pub rule: SiteRule,
}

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
        let sites = sites_of(source, planner.context)?;
        let located = planner.locate(location, Some(&sites))?;
        let found = find_site(source, &sites.in_year(year), &located, planner.context)?;

        planner.context.note(found.describe(&located, &sites)?);
        Ok(Self { located, site: found.site, year: found.year })
    }

    /// Its rows, in the plan that it was found in.
    pub fn rows(&self, planner: &Planner, source: &Plan) -> Result<Plan> {
        let [lon, lat] = Scope::new(planner, &source.fields).lon_lat("a point or a place")?;
        let conditions = vec![lon.equals(self.site.point.lon)?, lat.equals(self.site.point.lat)?];
        source.clone().filtered(conditions).in_year(self.year)
    }
}

impl FoundSite {
    fn describe(&self, located: &Located, sites: &Sites) -> Result<String> {
        let Self { site, year, rule } = self;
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

        let reason = match rule {
            SiteRule::Nearest => return Ok(note),
            SiteRule::Polygon => "its polygon holds the place".into(),
            SiteRule::County(county) => format!("it stands for {county}, which holds the place"),
            SiteRule::NoPolygon => "it is the nearest, as no row's polygon holds the place".into(),
            SiteRule::NoCounty(county) => {
                format!("it is the nearest, as no row stands for {county}, which holds the place")
            }
        };
        Ok(format!("{note}; {reason}"))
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

/// What errors call some rows.
fn name_of(source: &Plan) -> &str {
    source.whole_provider().map_or("the subquery", |provider| &provider.info().name)
}

/// A table finds its sites by its statistics. Any other rows must all be listed.
fn sites_of<'a>(source: &'a Plan, context: &'a Arc<Context>) -> Result<Sites<'a>> {
    let no_coordinates = || {
        Error::invalid(format!("{} has no coordinates", name_of(source)))
            .help("pick its rows with ROWS (condition) instead")
    };
    let coordinates = site_columns(&source.fields, None).ok_or_else(no_coordinates)?;
    match source.whole_provider() {
        Some(provider) => provider.sites(context).ok_or_else(no_coordinates),
        None => Ok(Sites::new(list_sites(source, coordinates, context)?)),
    }
}

/// Where and when each of a subquery's rows is.
fn list_sites(
    source: &Plan,
    [lon, lat]: [usize; 2],
    context: &Arc<Context>,
) -> Result<SiteColumns> {
    let year = source.position("year");
    let needed = source.needing([lon, lat].into_iter().chain(year));

    let mut listing = SiteColumns::default();
    for batch in source.run(&needed, context)? {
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

/// The site among some rows that answers for a place, with its rows of the year named or else of its
/// latest.
pub fn site_for(
    rows: &Plan,
    located: &Located,
    year: Option<i64>,
    context: &Arc<Context>,
) -> Result<FoundSite> {
    find_site(rows, &sites_of(rows, context)?.in_year(year), located, context)
}

/// The same, given the rows' sites in that year.
fn find_site(
    rows: &Plan,
    sites: &Sites,
    located: &Located,
    context: &Arc<Context>,
) -> Result<FoundSite> {
    let table = name_of(rows);
    let Some((nearest, is_covered)) = sites.resolve(located.point)? else {
        return Err(no_sites(sites, table)?);
    };
    let (rule, holder) = match nearest.km <= SAME_SITE_KM {
        true => (SiteRule::Nearest, None),
        false => holding_site(rows, sites, located, context)?,
    };

    // A place that a row holds is in the table, however far off that row's site is.
    let held = holder.map(|point| sites.nearest(point, 1)).transpose()?;
    let mut site = match held.and_then(|mut found| found.pop()) {
        Some(site) => Site { km: located.point.km_to(site.point), ..site },
        None => require_cover(sites, located, table, nearest, is_covered)?,
    };

    let years = sites.index().years(&site.positions)?;
    let Some(latest) = years.iter().copied().filter(|year| !year.is_nan()).reduce(f64::max) else {
        return Ok(FoundSite { site, year: sites.year(), rule });
    };
    let rows = site.positions.into_iter().zip(years);
    site.positions =
        rows.filter(|&(_, year)| year == latest).map(|(position, _)| position).collect();
    Ok(FoundSite { site, year: Some(latest as i64), rule })
}

/// The rule that applies to some rows, and the site of the one that holds a place, if any does.
#[cfg_attr(not(feature = "geometry"), expect(unused_variables, reason = "there are no polygons"))]
fn holding_site(
    rows: &Plan,
    sites: &Sites,
    located: &Located,
    context: &Arc<Context>,
) -> Result<(SiteRule, Option<Point>)> {
    #[cfg(feature = "geometry")]
    match holder(rows, sites, located.point, context)? {
        Holder::Site(site) => return Ok((SiteRule::Polygon, Some(site))),
        Holder::Outside => return Ok((SiteRule::NoPolygon, None)),
        Holder::NoPolygons => {}
    }

    #[cfg(feature = "gazetteer")]
    if let Some((county, site)) = super::counties::holding_county(rows, sites, located, context)? {
        let rule = if site.is_some() { SiteRule::County } else { SiteRule::NoCounty };
        return Ok((rule(county.to_string()), site));
    }
    Ok((SiteRule::Nearest, None))
}

/// The error for a table that has no sites in the year wanted.
fn no_sites(sites: &Sites, table: &str) -> Result<Error> {
    let mut error = Error::invalid(format!("{table} has no sites{}", in_year(sites.year())));
    let years: Vec<_> = sites.index().all_years()?.iter().map(i64::to_string).collect();
    if sites.year().is_some() && !years.is_empty() {
        error = error.help(format!("its years are {}", excerpt(&list(&years, "and"), 200)));
    }
    Ok(error)
}

/// The nearest site, so long as it can answer for the place.
fn require_cover(
    sites: &Sites,
    located: &Located,
    table: &str,
    site: Site,
    is_covered: bool,
) -> Result<Site> {
    if !is_covered {
        let mut error = Error::invalid(format!(
            "{} is outside {table}{}: the nearest site, {}, is {} away",
            located.label,
            in_year(sites.year()),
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
