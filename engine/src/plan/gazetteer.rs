//! All that the planner asks of the gazetteer: where a named place is, and whether a table's
//! nearest site is in another country.

use landql_core::Result;
use landql_geo::Sites;
use landql_geo::places::{self, Located};
use landql_grammar::ast;

use super::Planner;

/// Finds a place by name, among the database's own and the gazetteer's.
pub(super) fn locate_place(
    planner: &Planner,
    name: &ast::Expr,
    sites: Option<&Sites>,
) -> Result<Located> {
    let user_places = planner.snapshot.as_ref().map_or(&[][..], |snapshot| snapshot.places());
    places::locate(&planner.string(name)?, user_places, sites, planner.context)
        .map_err(|error| error.at(name.span))
}

/// Fails if a place is in a country that the table does not cover, however near its `site` is.
#[cfg(feature = "gazetteer")]
pub(super) fn check_country(
    located: &Located,
    sites: &Sites,
    site: &landql_geo::Site,
    table: &str,
) -> Result<()> {
    use landql_core::Error;
    use landql_core::words::distance;

    let Some(country) = places::foreign_country(located, sites, site)? else { return Ok(()) };
    Err(Error::invalid(format!(
        "{} is outside {table}, which does not cover {country}; its nearest site is {} away",
        located.label,
        distance(site.km)
    )))
}
