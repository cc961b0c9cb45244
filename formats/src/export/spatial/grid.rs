//! Finds the grid that a result's sites lie on, and the pixel of each.
//!
//! The grids of the rasters that the tables were imported from are tried first: each by itself,
//! and then together, with the sites resampled to one of them. Failing that, a regular grid of
//! degrees is inferred from the sites, or from all of a table's rows.

use std::sync::Arc;

use ahash::AHashSet;
use landql_core::words::counted;
use landql_core::{Context, Error, Result};
use landql_geo::Point;
use landql_geo::raster::{RasterGrid, regular_grid};
use landql_storage::{PixelGrid, Table};
use rayon::prelude::*;

use crate::raster::UtmZone;

/// A north-up grid, and the pixels of it that sites fill.
pub(super) struct Placement {
    pub grid: PixelGrid,
    pub placed: Vec<PlacedSite>,
}

pub(super) struct PlacedSite {
    /// Column and row.
    pub pixel: [i64; 2],
    /// The index of the site that fills it.
    pub site: usize,
}

/// Places some sites, given the tables that they come from. There must be a site.
pub(super) fn place(
    sites: &[Point],
    tables: &[Arc<Table>],
    context: &Context,
) -> Result<Placement> {
    let imported = tables.iter().flat_map(|table| &table.info().provenance.grids);
    let grids = RasterGrid::all(imported)?;
    let on_one_grid = grids.iter().find_map(|grid| place_all(grid, sites));
    if let Some(placement) = on_one_grid.or_else(|| resample(&grids, sites, context)) {
        return Ok(placement);
    }

    let place_on = |grid: Option<PixelGrid>| place_all(&RasterGrid::new(&grid?).ok()?, sites);
    let lons = distinct(sites.iter().map(|site| site.lon));
    let lats = distinct(sites.iter().map(|site| site.lat));
    let is_dense = sites.len() >= 9 && sites.len() >= 2 * lons.len().max(lats.len());
    let on_inferred_grid = place_on(regular_grid(lons, lats));

    // A few scattered sites say little of their grid, so then their table's is preferred.
    if on_inferred_grid.is_none() || !is_dense {
        for table in tables {
            if let Some(placement) = place_on(grid_of_table(table)?) {
                return Ok(placement);
            }
        }
    }
    on_inferred_grid.ok_or_else(|| {
        Error::invalid("the rows do not lie on one grid, so they cannot be a GeoTIFF").help(
            "export to .geojson or .parquet, or make cells with GROUP BY round(lon, 1), \
             round(lat, 1)",
        )
    })
}

/// `None` unless every site is the centre of a pixel.
fn place_all(raster: &RasterGrid, sites: &[Point]) -> Option<Placement> {
    // The first site rules out most wrong grids, before any thread is woken.
    raster.locator().pixel_centred_on(sites[0])?;

    let placed = sites.par_iter().enumerate().map_init(
        || raster.locator(),
        |locator, (site, &point)| {
            Some(PlacedSite { pixel: locator.pixel_centred_on(point)?, site })
        },
    );
    Some(Placement { placed: placed.collect::<Option<_>>()?, grid: raster.grid.clone() })
}

/// The pixels that a site of another grid may fill, each with its distance in km: those whose
/// centres are in the site's own pixel.
fn pixels_covered_by(
    target: &RasterGrid,
    source: &RasterGrid,
    site: Point,
) -> Vec<([i64; 2], f64)> {
    let Some([column, row]) = target.pixel_holding(site) else { return Vec::new() };
    let source_pixel = source.pixel_holding(site);
    let is_in_zone = |point| UtmZone::holding(point) == UtmZone::holding(site);

    let if_covered = |pixel| {
        let centre = target.centre(pixel)?;
        let under_centre = source.pixel_holding(centre)?;
        // At a zone's edge are slivers in no pixel that either zone keeps.
        let is_sliver = is_in_zone(centre) && !is_in_zone(source.centre(under_centre)?);
        (Some(under_centre) == source_pixel || is_sliver).then(|| (pixel, centre.km_to(site)))
    };
    let three_by_three = (0..9).map(|nth| [column + nth % 3 - 1, row + nth / 3 - 1]);
    three_by_three.filter_map(if_covered).collect()
}

/// The pixel whose centre a site is, on one of several grids.
struct NativePixel {
    grid: usize,
    pixel: [i64; 2],
}

/// A pixel that a site of another grid may fill.
struct Candidate {
    placed: PlacedSite,
    km: f64,
}

/// Each site's pixel, if each has one on some grid.
fn native_pixels(grids: &[RasterGrid], sites: &[Point]) -> Option<Vec<NativePixel>> {
    // A site is usually on the same grid as the one before it.
    let find = |latest_grid: &mut usize, &site: &Point| {
        let on_grid = |grid: usize| {
            Some(NativePixel { grid, pixel: grids.get(grid)?.locator().pixel_centred_on(site)? })
        };
        let native = on_grid(*latest_grid).or_else(|| (0..grids.len()).find_map(on_grid))?;
        *latest_grid = native.grid;
        Some(native)
    };
    sites.par_iter().map_init(|| 0, find).collect()
}

/// Sites on several grids of one pixel size, as either side of a UTM zone's edge, go on the grid
/// that has most of them.
fn resample(grids: &[RasterGrid], sites: &[Point], context: &Context) -> Option<Placement> {
    let natives = native_pixels(grids, sites)?;
    let mut counts = vec![0; grids.len()];
    for native in &natives {
        counts[native.grid] += 1;
    }

    let target_index = (0..grids.len()).max_by_key(|&grid| counts[grid])?;
    let target = &grids[target_index];
    let mut with_counts = grids.iter().zip(&counts);
    if with_counts.any(|(other, &count)| count > 0 && other.grid.step != target.grid.step) {
        return None;
    }

    // The target's own sites keep their pixels.
    let mut placed = Vec::new();
    for (site, native) in natives.iter().enumerate() {
        if native.grid == target_index {
            placed.push(PlacedSite { pixel: native.pixel, site });
        }
    }
    let taken: AHashSet<[i64; 2]> = placed.iter().map(|site| site.pixel).collect();

    // Each other pixel goes to the nearest site that covers it.
    let others = natives.par_iter().enumerate().filter(|(_, native)| native.grid != target_index);
    let candidates = others.flat_map_iter(|(site, native)| {
        let covered = pixels_covered_by(target, &grids[native.grid], sites[site]);
        let free = covered.into_iter().filter(|(pixel, _)| !taken.contains(pixel));
        free.map(move |(pixel, km)| Candidate { placed: PlacedSite { pixel, site }, km })
    });
    let mut candidates: Vec<Candidate> = candidates.collect();
    candidates.sort_by(|a, b| a.placed.pixel.cmp(&b.placed.pixel).then(a.km.total_cmp(&b.km)));
    // Rows of one site both stay, to be refused as they are on any grid.
    candidates.dedup_by(|a, b| {
        a.placed.pixel == b.placed.pixel && sites[a.placed.site] != sites[b.placed.site]
    });
    placed.extend(candidates.into_iter().map(|candidate| candidate.placed));

    context.note(format!(
        "the rows lie on several grids, so {} are resampled to {} by nearest pixel",
        counted(sites.len() - counts[target_index], "row"),
        target.grid.crs
    ));
    Some(Placement { grid: target.grid.clone(), placed })
}

fn grid_of_table(table: &Table) -> Result<Option<PixelGrid>> {
    Ok(table.distinct_coordinates()?.and_then(|[lons, lats]| regular_grid(lons, lats)))
}

fn distinct(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let bits: AHashSet<u64> = values.map(f64::to_bits).collect();
    bits.into_iter().map(f64::from_bits).collect()
}
