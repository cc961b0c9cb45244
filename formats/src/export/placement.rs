//! Finds the grid that a result's sites lie on, and the pixel of each.

use std::sync::Arc;

use ahash::AHashSet;
use landql_core::value::numbers;
use landql_core::words::counted;
use landql_core::{Context, Error, Result};
use landql_geo::Point;
use landql_storage::{PixelGrid, Rows, Table};
use rayon::prelude::*;

use crate::raster::{Projection, Zone};

/// How far from a pixel's centre a site may be, as a share of the pixel.
const TOLERANCE: f64 = 0.02;

/// A grid of degrees is believed if at least one in so many of its columns, and of its rows, has a
/// site.
const SPARSEST: f64 = 64.0;

/// A column and a row, and the index of the site that fills it.
pub(super) type Placed = ([i64; 2], usize);

struct Lattice {
    grid: PixelGrid,
    projection: Projection,
}

impl Lattice {
    /// The same pixels, counted east and south.
    fn new(grid: &PixelGrid) -> Result<Self> {
        let step = [grid.step[0].abs(), -grid.step[1].abs()];
        Ok(Self {
            grid: PixelGrid { step, ..grid.clone() },
            projection: Projection::new(&grid.crs)?,
        })
    }

    /// The pixel that holds a point.
    fn holding(&self, point: Point) -> Option<[i64; 2]> {
        Some(self.grid.position(self.projection.position(point)?).map(|at| at.floor() as i64))
    }

    /// The pixel whose centre a point is.
    fn centred_on(&self, point: Point) -> Option<[i64; 2]> {
        self.projection.spellings(self.projection.position(point)?).find_map(|at| {
            let at = self.grid.position(at);
            let is_centre = at.iter().all(|at| (at - at.floor() - 0.5).abs() < TOLERANCE);
            is_centre.then(|| at.map(|at| at.floor() as i64))
        })
    }

    fn place_all(&self, sites: &[Point]) -> Option<Vec<Placed>> {
        self.centred_on(sites[0])?;
        sites
            .par_iter()
            .enumerate()
            .map(|(nth, &site)| Some((self.centred_on(site)?, nth)))
            .collect()
    }

    /// The pixels that a site of another lattice may fill, each with its distance.
    fn covering(&self, other: &Self, site: Point) -> Vec<([i64; 2], f64)> {
        let (Some([column, row]), theirs) = (self.holding(site), other.holding(site)) else {
            return Vec::new();
        };
        let is_in_zone = |point| Zone::holding(point) == Zone::holding(site);
        let distance = |pixel| {
            let centre = self.centre(pixel)?;
            let holder = other.holding(centre)?;
            // At a zone's edge are slivers in no pixel that either zone keeps.
            let is_sliver = is_in_zone(centre) && !is_in_zone(other.centre(holder)?);
            (Some(holder) == theirs || is_sliver).then(|| (pixel, centre.km_to(site)))
        };
        (0..9).filter_map(|nth| distance([column + nth % 3 - 1, row + nth / 3 - 1])).collect()
    }

    fn centre(&self, pixel: [i64; 2]) -> Option<Point> {
        self.projection.point(self.grid.centre(pixel)).ok()
    }
}

/// The first of some evenly spaced values and their spacing, which is 0 if there is just one.
fn spacing(values: AHashSet<u64>) -> Option<(f64, f64)> {
    let mut values = Vec::from_iter(values.into_iter().map(f64::from_bits));
    values.sort_by(f64::total_cmp);
    values.dedup_by(|a, b| *a - *b < 1e-9);
    let (&first, rest) = values.split_first()?;
    let mut step = values.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min).unwrap_or(0.0);
    for value in rest {
        // Each value sharpens the estimate, which matters if they were rounded.
        let steps = (value - first) / step;
        if (steps - steps.round()).abs() > 2.0 * TOLERANCE || steps > SPARSEST * values.len() as f64
        {
            return None;
        }
        step = (value - first) / steps.round();
    }
    Some((first, step))
}

fn regular_grid(degrees: [AHashSet<u64>; 2]) -> Option<PixelGrid> {
    let [lon, lat] = degrees.map(spacing);
    let ((west, width), (south, height)) = (lon?, lat?);
    let step = [width, height].map(|step| if step > 0.0 { step } else { width.max(height) });
    let origin = [west - step[0] / 2.0, south - step[1] / 2.0];
    (step[0] > 0.0).then(|| PixelGrid { crs: "EPSG:4326".into(), origin, step })
}

fn grid_of_table(table: &Table) -> Result<Option<PixelGrid>> {
    let mut degrees = [AHashSet::new(), AHashSet::new()];
    for (name, distinct) in ["lon", "lat"].into_iter().zip(&mut degrees) {
        let Some(column) = table.info().column(name) else { return Ok(None) };
        for blocks in table.all().blocks().chunks(256) {
            let values = numbers(&table.read(column, &Rows::of(blocks))?);
            distinct.extend(values.into_iter().filter(|v| !v.is_nan()).map(f64::to_bits));
            if distinct.len() > 1 << 22 {
                return Ok(None);
            }
        }
    }
    Ok(regular_grid(degrees))
}

/// Sites on several grids of one size, as either side of a UTM zone's edge, go on the grid that has
/// most.
fn resample(
    lattices: &[Lattice],
    sites: &[Point],
    context: &Context,
) -> Option<(PixelGrid, Vec<Placed>)> {
    let find = |latest: &mut usize, &site: &Point| {
        let on = |which: usize| Some((which, lattices.get(which)?.centred_on(site)?));
        on(*latest).or_else(|| (0..lattices.len()).find_map(on)).inspect(|found| *latest = found.0)
    };
    let found: Vec<_> = sites.par_iter().map_init(|| 0, find).collect::<Option<_>>()?;
    let mut counts = vec![0; lattices.len()];
    found.iter().for_each(|site| counts[site.0] += 1);
    let most = (0..counts.len()).max_by_key(|&which| counts[which])?;
    let main = &lattices[most];
    if (0..counts.len())
        .any(|which| counts[which] > 0 && lattices[which].grid.step != main.grid.step)
    {
        return None;
    }
    let own = found.iter().zip(0..).filter(|(site, _)| site.0 == most);
    let mut placed = Vec::from_iter(own.map(|(site, nth)| (site.1, nth)));
    let taken = AHashSet::from_iter(placed.iter().map(|one| one.0));
    let others = found.par_iter().enumerate().filter(|(_, site)| site.0 != most);
    let moved = others.flat_map_iter(|(nth, site)| {
        let pixels = main.covering(&lattices[site.0], sites[nth]).into_iter();
        pixels.filter(|one| !taken.contains(&one.0)).map(move |(pixel, km)| (pixel, km, nth))
    });
    let mut moved: Vec<_> = moved.collect();
    moved.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    // Rows of one site both stay, to be refused as they are on any grid.
    moved.dedup_by(|a, b| a.0 == b.0 && sites[a.2] != sites[b.2]);
    placed.extend(moved.into_iter().map(|(pixel, _, nth)| (pixel, nth)));
    context.note(format!(
        "the rows lie on several grids, so {} are resampled to {} by nearest pixel",
        counted(sites.len() - counts[most], "row"),
        main.grid.crs
    ));
    Some((main.grid.clone(), placed))
}

/// A north-up grid and the sites' pixels, given the tables that they come from. There must be a
/// site.
pub(super) fn place(
    sites: &[Point],
    tables: &[Arc<Table>],
    context: &Context,
) -> Result<(PixelGrid, Vec<Placed>)> {
    let grids = tables.iter().flat_map(|table| &table.info().provenance.grids);
    let mut lattices = grids.map(Lattice::new).collect::<Result<Vec<_>>>()?;
    // The centre of a large pixel may be that of a small one too.
    lattices.sort_by(|a, b| b.grid.step[0].total_cmp(&a.grid.step[0]));
    let fit = |lattice: &Lattice| Some((lattice.grid.clone(), lattice.place_all(sites)?));
    if let Some(found) =
        lattices.iter().find_map(fit).or_else(|| resample(&lattices, sites, context))
    {
        return Ok(found);
    }
    let fit = |grid: Option<PixelGrid>| fit(&Lattice::new(&grid?).ok()?);
    let degrees = [|at: &Point| at.lon.to_bits(), |at: &Point| at.lat.to_bits()];
    let degrees = degrees.map(|part| AHashSet::from_iter(sites.iter().map(part)));
    // A few scattered sites say little of their grid, so then their table's is preferred.
    let is_full = sites.len() >= 9 && sites.len() >= 2 * degrees[0].len().max(degrees[1].len());
    let own = fit(regular_grid(degrees));
    for table in tables.iter().filter(|_| own.is_none() || !is_full) {
        if let Some(found) = fit(grid_of_table(table)?) {
            return Ok(found);
        }
    }
    own.ok_or_else(|| {
        Error::invalid("the rows do not lie on one grid, so they cannot be a GeoTIFF").help(
            "export to .geojson or .parquet, or make cells with GROUP BY round(lon, 1), \
             round(lat, 1)",
        )
    })
}
