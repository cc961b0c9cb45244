//! Puts sites that are on several grids of one pixel size, as either side of a UTM zone's edge, on
//! the grid that has most of them.
//!
//! That grid's own sites keep their pixels. Every other site is offered to each pixel that it
//! covers, with its distance, and the store gives a pixel to the nearest.

use landql_core::words::counted;
use landql_core::{Context, Result};
use landql_geo::raster::{Locator, RasterGrid};
use landql_geo::{Point, Rect};
use rayon::prelude::*;

use super::chunk::Spool;
use super::store::PixelStore;
use crate::raster::UtmZone;

/// The distance of a pixel's own site, which is less than any other's.
const OWN_SITE: f64 = -1.0;

/// The pixel whose centre a site is, on one of several grids.
struct NativePixel {
    grid: usize,
    pixel: [i64; 2],
}

/// A pixel that a site may fill.
struct Candidate {
    /// The site's index in its chunk.
    site: usize,
    pixel: [i64; 2],
    km: f64,
}

/// `None` unless every site is on one of the grids, and those have pixels of one size.
pub(super) fn resample(
    grids: &[RasterGrid],
    spool: &Spool,
    context: &Context,
) -> Result<Option<PixelStore>> {
    let mut locators: Vec<Locator> = grids.iter().map(RasterGrid::locator).collect();
    let mut counts = vec![0; grids.len()];
    for chunk in spool.chunks() {
        context.check()?;
        let Some(natives) = native_pixels(&mut locators, &chunk?.sites) else { return Ok(None) };
        for native in natives {
            counts[native.grid] += 1;
        }
    }

    let Some(target) = (0..grids.len()).max_by_key(|&grid| counts[grid]) else { return Ok(None) };
    let step = grids[target].grid.step;
    if grids.iter().zip(&counts).any(|(other, &count)| count > 0 && other.grid.step != step) {
        return Ok(None);
    }

    let mut store = PixelStore::new(&grids[target]);
    store.has_distances = true;
    context.begin("Resampling", spool.rows() as u64);
    for chunk in spool.chunks() {
        let chunk = chunk?;
        let Some(natives) = native_pixels(&mut locators, &chunk.sites) else { return Ok(None) };
        let candidates = candidates(grids, target, &chunk.sites, &natives);

        let pixels: Vec<[i64; 2]> = candidates.iter().map(|candidate| candidate.pixel).collect();
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for values in &chunk.columns {
            columns.push(candidates.iter().map(|candidate| values[candidate.site]).collect());
        }
        columns.push(candidates.iter().map(|candidate| candidate.km).collect());
        store.add(&pixels, &columns)?;
        context.advance(chunk.sites.len() as u64)?;
    }

    context.note(format!(
        "the rows lie on several grids, so {} are resampled to {} by nearest pixel",
        counted(spool.rows() - counts[target], "row"),
        grids[target].grid.crs
    ));
    Ok(Some(store))
}

/// Each site's pixel, if each has one on some grid.
fn native_pixels(locators: &mut [Locator], sites: &[Point]) -> Option<Vec<NativePixel>> {
    let grid_count = locators.len();
    let mut natives = Vec::with_capacity(sites.len());
    let mut latest_grid = 0;
    for &site in sites {
        // A site is usually on the same grid as the one before it.
        let native = (latest_grid..grid_count).chain(0..latest_grid).find_map(|grid| {
            Some(NativePixel { grid, pixel: locators[grid].pixel_centred_on(site)? })
        })?;
        latest_grid = native.grid;
        natives.push(native);
    }
    Some(natives)
}

/// The pixels of the grid `target` that some sites may fill.
fn candidates(
    grids: &[RasterGrid],
    target: usize,
    sites: &[Point],
    natives: &[NativePixel],
) -> Vec<Candidate> {
    let add = |mut candidates: Vec<Candidate>, (site, native): (usize, &NativePixel)| {
        if native.grid == target {
            candidates.push(Candidate { site, pixel: native.pixel, km: OWN_SITE });
        } else {
            let covered =
                pixels_covered_by(&grids[target], &grids[native.grid], sites[site], native.pixel);
            candidates.extend(covered.map(|(pixel, km)| Candidate { site, pixel, km }));
        }
        candidates
    };
    natives.par_iter().enumerate().fold(Vec::new, add).flatten_iter().collect()
}

/// The pixels that a site of another grid may fill, each with its distance in km: those whose
/// centres are in the site's own pixel.
fn pixels_covered_by(
    target: &RasterGrid,
    source: &RasterGrid,
    site: Point,
    source_pixel: [i64; 2],
) -> impl Iterator<Item = ([i64; 2], f64)> {
    let zone = UtmZone::holding(site);
    let is_in_zone = move |point| UtmZone::holding(point) == zone;

    // Four pixels, in degrees of latitude.
    let reach = 4.0 * source.pixel_metres() / 110_000.0;
    let surroundings = Rect::at(site).widened(reach / site.lat.to_radians().cos(), reach);
    let is_at_zone_edge = !zone.surrounds(surroundings);

    let if_covered = move |pixel: [i64; 2], position: [f64; 2]| {
        // Projections are slow, and a centre that is a whole pixel away cannot be in the site's.
        let [across, down] = [0, 1].map(|axis| pixel[axis] as f64 + 0.5 - position[axis]);
        if across * across + down * down > 1.0 && !is_at_zone_edge {
            return None;
        }

        let centre = target.centre(pixel)?;
        let under_centre = source.pixel_holding(centre)?;
        // At a zone's edge are slivers in no pixel that either zone keeps.
        let is_sliver =
            is_at_zone_edge && is_in_zone(centre) && !is_in_zone(source.centre(under_centre)?);
        (under_centre == source_pixel || is_sliver).then(|| (pixel, centre.km_to(site)))
    };

    target.position(site).into_iter().flat_map(move |position| {
        let [column, row] = position.map(|index| index.floor() as i64);
        let three_by_three = (0..9).map(move |nth| [column + nth % 3 - 1, row + nth / 3 - 1]);
        three_by_three.filter_map(move |pixel| if_covered(pixel, position))
    })
}
