//! `IMPORT ALPHAEARTH ... WITHIN`: a row for each pixel whose centre is in an area.

use std::ops::RangeInclusive;

use landql_core::{Error, Result};
use landql_geo::{Area, Cover, EARTH_RADIUS_KM, Rect};
use rayon::prelude::*;

use super::Request;
use super::index::{Entry, Index};
use crate::import::raster::{Job, Keep, store};
use crate::import::{Destination, Imported};

/// At least so many square metres of a rectangle are in an area.
fn least_ground(area: &Area, rect: Rect, halvings: u32) -> f64 {
    let Rect { west, south, east, north } = rect;
    match area.covers(rect) {
        Cover::All => {
            let band = north.to_radians().sin() - south.to_radians().sin();
            (1e3 * EARTH_RADIUS_KM).powi(2) * (east - west).to_radians() * band
        }
        Cover::Some if halvings > 0 => {
            let (lon, lat) = (west.midpoint(east), south.midpoint(north));
            let halves = match halvings % 2 {
                0 => [Rect { east: lon, ..rect }, Rect { west: lon, ..rect }],
                _ => [Rect { north: lat, ..rect }, Rect { south: lat, ..rect }],
            };
            halves.into_iter().map(|half| least_ground(area, half, halvings - 1)).sum()
        }
        _ => 0.0,
    }
}

pub(super) fn fetch(
    request: &Request,
    area: &Area,
    years: Option<RangeInclusive<i64>>,
    to: &mut Destination,
) -> Result<Imported> {
    let (index, years) = Index::open(request, years.map(Vec::from_iter))?;
    let is_needed = |entry: &&Entry| {
        years.contains(&entry.year) && area.covers(entry.reach(request.reach())) != Cover::None
    };
    let entries: Vec<_> = index.entries.par_iter().filter(is_needed).collect();
    // A file's rectangle in degrees is larger than the file, though not twice as large.
    let ground: Vec<_> =
        entries.par_iter().map(|entry| least_ground(area, entry.rect, 6)).collect();
    let fewest = ground.iter().sum::<f64>() / 2.0 / request.resolution.powi(2);
    let rasters = request.open(&index, &entries, fewest)?;
    let layers = rasters
        .iter()
        .zip(&entries)
        .map(|(raster, entry)| request.layer(raster, entry.year, Keep::Within(area, entry.zone)));
    let layers = layers.collect::<Result<Vec<_>>>()?;

    let counted = Job::all(&layers).into_par_iter().map(|job| {
        request.context.check()?;
        let cells = job.layer.cells(&job.window);
        let pixels =
            cells.iter().map(|c| ((c.end - c.start) as usize * job.layer.raster.pooling) as f64);
        // A cell that is in several windows counts in part for each.
        let share = job.window.pixels() as f64 / pixels.product::<f64>();
        Ok((job.layer.count(cells) as f64 * share, job))
    });
    let counted = counted.collect::<Result<Vec<_>>>()?.into_iter().filter(|one| one.0 > 0.0);
    let (rows, jobs): (Vec<f64>, Vec<Job>) = counted.unzip();
    if jobs.is_empty() {
        return Err(Error::invalid(format!(
            "no pixel of {} m has its centre in that area",
            request.resolution
        ))
        .help("AlphaEarth covers land and shallow water, and longitude comes before latitude"));
    }
    for year in years.iter().filter(|&&year| jobs.iter().all(|job| job.layer.year != Some(year))) {
        request.context.note(format!("no file of {year} covers the area"));
    }
    request.announce(rows.iter().sum::<f64>().ceil() as usize, &jobs)?;

    let (counts, _) = store(&jobs, &format!("Importing AlphaEarth into {}", to.table), to)?;
    Ok(counts)
}
