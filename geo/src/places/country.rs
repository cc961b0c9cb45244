//! Judges whether a table covers a town's country. There are no borders to hand, so a site's
//! country is told from the towns round it.

use landql_core::Result;

use super::Located;
use super::gazetteer::{GAZETTEER, Town};
use crate::{EARTH_RADIUS_KM, Point, Site, Sites};

/// How many sites round the town are looked at, and what share of them must be in its country.
const NEARBY: usize = 32;
const SHARE: f64 = 0.125;

/// A site is in a country if every foreign town is this many times further than its nearest own.
const CLEARLY: f64 = 2.0;

/// The same, for the one site that would answer for the town to settle the matter alone.
const SURELY: f64 = 5.0;

/// The town's country, if the sites round it are in some other.
pub fn foreign_country(
    located: &Located,
    sites: &Sites,
    nearest: &Site,
) -> Result<Option<&'static str>> {
    let Some(town) = located.town else { return Ok(None) };
    let lead = |site: &Site| lead(town, site);
    if lead(nearest) >= SURELY {
        return Ok(None);
    }
    let leads: Vec<f64> = sites.nearest(town.point, NEARBY)?.iter().map(lead).collect();
    let inside = leads.iter().filter(|&&lead| lead >= CLEARLY).count();
    let outside = leads.iter().filter(|&&lead| lead <= 1.0 / CLEARLY).count();
    if inside as f64 >= SHARE * outside as f64 {
        return Ok(None);
    }
    // A country that fits between the table's sites need not have one of its own.
    let reach = sites.reach_km(nearest)?;
    let small = GAZETTEER
        .towns
        .iter()
        .filter(|other| other.country == town.country)
        .all(|other| other.point.km_to(town.point) <= reach);
    Ok((!small).then(|| town.country()))
}

/// How many times further from a site the nearest foreign town is than the nearest of this country.
fn lead(town: &Town, site: &Site) -> f64 {
    let (mut own, mut foreign) = (site.km, SURELY * site.km);
    let degrees = |km: f64| (km / EARTH_RADIUS_KM).to_degrees();
    let within = |point: Point, km: f64| (point.lat - site.point.lat).abs() <= degrees(km);
    for other in &GAZETTEER.towns {
        let least = if other.country == town.country { &mut own } else { &mut foreign };
        if within(other.point, *least) {
            *least = least.min(other.point.km_to(site.point));
        }
    }
    if own == 0.0 { SURELY } else { foreign / own * (1.0 + 1e-9) }
}
