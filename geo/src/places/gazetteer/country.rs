//! Judges whether a table covers a town's country.
//!
//! There are no borders to hand, so a site's country is told from the towns round it: by how much
//! further off the nearest foreign town is than the nearest domestic one. The sites round the town
//! then vote.

use landql_core::Result;

use super::towns::GAZETTEER;
use crate::area::Circle;
use crate::places::Town;
use crate::{Site, Sites};

/// How many sites round the town vote.
const VOTERS: usize = 32;

/// The country is covered if it has this many of those sites for each that is clearly elsewhere.
const MIN_ODDS: f64 = 0.125;

/// A site is in a country if every foreign town is this many times further than its nearest own.
const CLEAR_RATIO: f64 = 2.0;

/// The same, for the one site that would answer for the town to settle the matter alone.
const DECISIVE_RATIO: f64 = 5.0;

/// Whether the sites round a town are in another country. `nearest` is the nearest of them.
pub fn is_abroad(town: &Town, sites: &Sites, nearest: &Site) -> Result<bool> {
    if distance_ratio(town, nearest) >= DECISIVE_RATIO {
        return Ok(false);
    }

    let voters = sites.nearest(town.point, VOTERS)?;
    let ratios: Vec<f64> = voters.iter().map(|site| distance_ratio(town, site)).collect();
    let inside = ratios.iter().filter(|&&ratio| ratio >= CLEAR_RATIO).count();
    let outside = ratios.iter().filter(|&&ratio| ratio <= 1.0 / CLEAR_RATIO).count();
    if inside as f64 >= MIN_ODDS * outside as f64 {
        return Ok(false);
    }

    // A country that fits between the table's sites need not have one of its own.
    let reach_km = sites.reach_km(nearest)?;
    let mut domestic_towns = GAZETTEER.towns.iter().filter(|other| other.country == town.country);
    let is_small = domestic_towns.all(|other| other.point.km_to(town.point) <= reach_km);
    Ok(!is_small)
}

/// How many times further from a site the nearest foreign town is than the nearest of this town's
/// country. The site's `km` must be its distance from this town.
fn distance_ratio(town: &Town, site: &Site) -> f64 {
    // The town itself is domestic, and a foreign one beyond the decisive ratio changes nothing.
    let mut domestic_km = site.km;
    let mut foreign_km = DECISIVE_RATIO * site.km;
    let circle = Circle::new(site.point, foreign_km);
    for other in GAZETTEER.in_band(site.point, foreign_km) {
        if circle.settles(other.point) == Some(false) {
            continue;
        }
        let is_domestic = other.country == town.country;
        let nearest_km = if is_domestic { &mut domestic_km } else { &mut foreign_km };
        *nearest_km = nearest_km.min(other.point.km_to(site.point));
    }

    if domestic_km == 0.0 {
        return DECISIVE_RATIO;
    }
    // Rounding must not leave a decisive ratio just short.
    foreign_km / domestic_km * (1.0 + 1e-9)
}
