//! How much ground a site's colour may cover, as the spacing of the sites suggests.
//!
//! Footprints overlap, and a pixel shows the nearest site whose footprint covers it. So they decide
//! only where a map ends, and where it has holes.

use landql_learn::stats::quantile;
use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::runs::{Runs, Step};

/// Fewer sites than this are dots, unless they are on a grid.
const FEW_SITES: usize = 1000;

/// Up to this many uneven sites each get a reach of their own.
const MOST_MEASURED: usize = 200_000;
/// More have that of their run, which is so many times its spacing.
const RUN_REACH: f64 = 1.3;

/// A disc reaches this share of the way to its site's fourth nearest neighbour,
const REACH: f64 = 0.8;
/// but a lone site's is no more than this many times the median.
const LONGEST_REACH: f64 = 3.0;

/// The sites are a grid if this share of them have neighbours at the corners of one size of cell.
/// It is low, as a query may have picked only some of a grid's sites.
const GRID_SHARE: f64 = 0.2;
const FEWEST_GRID_SITES: usize = 4;

/// Sizes are in degrees of latitude, unless they say otherwise.
pub(crate) enum Footprints {
    Cells(Cell),
    /// Each site's radius, and the largest of them.
    Discs {
        radii: Vec<f32>,
        largest: f64,
    },
    /// The least that can be seen, for sites whose shapes are too small.
    Specks,
    Dots,
}

/// The upright box round a grid's cell, which may be turned.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    half_width: f64,
    half_height: f64,
    /// Whether the width is in degrees of longitude, as it is for a grid of those.
    is_geographic: bool,
}

impl Footprints {
    pub fn of(runs: &Runs) -> Self {
        let probes: Vec<usize> = runs.probes().collect();
        let neighbours: Vec<_> = probes.par_iter().map(|&site| runs.neighbours(site)).collect();
        let lats = probes.iter().map(|&site| runs.points[site].lat);
        if let Some(cell) = grid_cell(lats.zip(&neighbours)) {
            return Self::Cells(cell);
        }
        if runs.points.len() < FEW_SITES {
            return Self::Dots;
        }

        let reach = |neighbours: &[Step]| REACH * neighbours[3].length();
        let mut reaches: Vec<f64> = neighbours.iter().map(|steps| reach(steps)).collect();
        if runs.points.len() > MOST_MEASURED {
            let largest = quantile(&mut reaches, 0.9);
            let radii = runs.spacings().map(|spacing| (RUN_REACH * spacing).min(largest) as f32);
            return Self::Discs { radii: radii.collect(), largest };
        }
        let largest = LONGEST_REACH * quantile(&mut reaches, 0.5);
        let radius = |site| reach(&runs.neighbours(site)).min(largest) as f32;
        Self::Discs { radii: (0..runs.points.len()).into_par_iter().map(radius).collect(), largest }
    }

    /// For an exported page, whose `sites.js` draws them. Each radius is a percentage of `radius`.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Cells(Cell { half_width, half_height, is_geographic }) => json!({
                "kind": "cells",
                "halfWidth": half_width,
                "halfHeight": half_height,
                "isGeographic": is_geographic,
            }),
            Self::Discs { radii, largest } => {
                let percent = |&radius: &f32| (100.0 * f64::from(radius) / largest).ceil() as u8;
                let percents: Vec<u8> = radii.iter().map(percent).collect();
                json!({ "kind": "discs", "radius": largest, "percents": percents })
            }
            Self::Specks => json!({ "kind": "discs", "radius": 0 }),
            Self::Dots => json!({ "kind": "dots" }),
        }
    }

    pub fn are_dots(&self) -> bool {
        matches!(self, Self::Dots)
    }

    /// Otherwise they are round.
    pub fn are_cells(&self) -> bool {
        matches!(self, Self::Cells(_))
    }

    /// Half the width of a site's footprint in degrees of longitude, and half its height, given
    /// the [`stretch`] there. With no site, it is the largest. A dot covers no ground.
    #[inline]
    pub fn half_size(&self, site: Option<usize>, stretch: f64) -> [f64; 2] {
        let disc = |radius: f64| [radius * stretch, radius];
        match self {
            Self::Cells(cell) if cell.is_geographic => [cell.half_width, cell.half_height],
            Self::Cells(cell) => [cell.half_width * stretch, cell.half_height],
            Self::Discs { radii, largest } => {
                disc(site.map_or(*largest, |site| radii[site].into()))
            }
            Self::Specks | Self::Dots => disc(0.0),
        }
    }
}

/// How many degrees of longitude are as long as one of latitude. At a pole it is kept finite.
pub(crate) fn stretch(lat: f64) -> f64 {
    lat.abs().min(89.0).to_radians().cos().recip()
}

/// The cell of the grid that some sites lie on, given each one's latitude and neighbours.
fn grid_cell<'a>(probes: impl ExactSizeIterator<Item = (f64, &'a Vec<Step>)>) -> Option<Cell> {
    let needed = FEWEST_GRID_SITES.max((GRID_SHARE * probes.len() as f64) as usize);
    let mut cells: Vec<(f64, [f64; 2])> =
        probes.filter_map(|(lat, neighbours)| Some((lat, half_box(neighbours)?))).collect();

    // Where sites are missing, those that are left make cells of twice the size and more.
    let mut heights: Vec<f64> = cells.iter().map(|(_, [_, height])| *height).collect();
    let small = quantile(&mut heights, 0.1);
    cells.retain(|(_, [_, height])| (0.9..1.12).contains(&(height / small)));
    if cells.len() < needed {
        return None;
    }

    // How even a size is among the cells, and one that covers nearly all with a little to spare.
    let spread_and_size = |size: fn(&(f64, [f64; 2])) -> f64| {
        let mut sizes: Vec<f64> = cells.iter().map(size).collect();
        let [low, middle, high] = [0.1, 0.5, 0.9].map(|share| quantile(&mut sizes, share));
        (high / low, 1.02 * high.min(1.4 * middle))
    };
    let on_ground = spread_and_size(|(_, [width, _])| *width);
    let in_longitude = spread_and_size(|(lat, [width, _])| width * stretch(*lat));
    let is_geographic = in_longitude.0 < on_ground.0;
    Some(Cell {
        half_width: if is_geographic { in_longitude.1 } else { on_ground.1 },
        half_height: spread_and_size(|(_, [_, height])| *height).1,
        is_geographic,
    })
}

/// Half the width and height of the box round a site's cell, if its two nearest directions to
/// neighbours are at right angles.
fn half_box(neighbours: &[Step]) -> Option<[f64; 2]> {
    let first = neighbours.first()?;
    let cosine = |other: &Step| {
        (first.east * other.east + first.north * other.north) / (first.length() * other.length())
    };
    let second = neighbours.iter().find(|other| cosine(other).abs() < 0.9)?;
    (cosine(second).abs() < 0.06).then(|| {
        [first.east.abs() + second.east.abs(), first.north.abs() + second.north.abs()]
            .map(|side| side / 2.0)
    })
}
