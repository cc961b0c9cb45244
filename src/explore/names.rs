//! What to call the sites in a list, since few tables have a column of names.

use landql_core::{Error, Name, Result};
use landql_engine::plan::county_sites;
use landql_geo::Point;
use landql_geo::places::whereabouts;
use landql_grammar::quote_name;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::call::Call;

const MAX_POINTS: usize = 32;

/// The page rounds a site's coordinates by less than this.
const SAME_SITE_KM: f64 = 0.002;

#[derive(Deserialize)]
pub(super) struct SitesOfTable {
    table: String,
    points: Vec<[f64; 2]>,
}

/// In a table of counties a site is its county. Any other is named by a town.
pub(super) fn of_sites(call: &Call, SitesOfTable { table, points }: SitesOfTable) -> Result<Json> {
    if points.len() > MAX_POINTS {
        return Err(Error::invalid(format!("at most {MAX_POINTS} sites are named at a time")));
    }

    let everything = format!("SELECT * FROM {}", quote_name(&table));
    let counties = call.reader.with_query(&everything, &[], |runner, query| {
        let planner = runner.reader()?;
        let provider = planner.provider(&Name { text: table.clone(), span: query.span })?;
        county_sites(&provider.scan(), None, planner.context)
    })?;

    let mut names = Vec::new();
    for [lon, lat] in points {
        let point = Point::new(lon, lat)?;
        let site = counties.iter().flatten().find(|site| site.point.km_to(point) < SAME_SITE_KM);
        names.push(match site {
            Some(site) => site.county.to_string(),
            None => whereabouts(point).replacen("near ", "Near ", 1),
        });
    }
    Ok(json!({ "names": names }))
}
