//! How much ground a site's colour may cover, as the spacing of the sites suggests.
//!
//! Footprints overlap, and a pixel shows the nearest site whose footprint covers it. So they decide
//! only where a map ends, and where it has holes.

use landql_geo::Point;
use landql_learn::stats::quantile;
use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::mercator::stretch;
use super::runs::{Runs, Step, arrange};
use crate::maps::FEW_SITES;

/// Up to this many uneven sites each get a reach of their own.
const MOST_MEASURED: usize = 200_000;

/// A disc reaches this share of the way to its site's fourth nearest neighbour,
const REACH: f64 = 0.8;
/// but a lone site's is no more than this many times the median.
const LONGEST_REACH: f64 = 3.0;

/// However far out the view is, a disc has this radius in pixels, and a dot this one.
const LEAST_DISC_PIXELS: f64 = 1.5;
const DOT_PIXELS: f64 = 5.5;

/// The sites are a grid if this share of them have neighbours at the corners of one size of cell.
/// It is low, as a query may have picked only some of a grid's sites.
const GRID_SHARE: f64 = 0.2;
const FEWEST_GRID_SITES: usize = 4;

/// Sizes are in degrees of latitude, unless they say otherwise.
pub(super) enum Footprints {
    Cells(Cell),
    /// Each site's radius, and the largest of them.
    Discs {
        radii: Vec<f32>,
        largest: f64,
    },
    /// One radius for all.
    EvenDiscs(f64),
    Dots,
}

/// The upright box round a grid's cell, which may be turned.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    half_width: f64,
    half_height: f64,
    /// Whether the width is in degrees of longitude, as it is for a grid of those.
    is_geographic: bool,
}

/// One footprint on a tile, in pixels.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub half_width: f64,
    pub half_height: f64,
    /// The square of the distance that it reaches in any direction.
    pub radius_squared: f64,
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
            return Self::EvenDiscs(quantile(&mut reaches, 0.9));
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
            Self::EvenDiscs(radius) => json!({ "kind": "discs", "radius": radius }),
            Self::Dots => json!({ "kind": "dots" }),
        }
    }

    /// A site's footprint, where a degree of longitude has so many pixels and the ground is
    /// stretched so much. With no site, it is the largest.
    #[inline]
    pub fn extent(&self, site: Option<usize>, pixels_in_degree: f64, stretch: f64) -> Extent {
        let of_ground = pixels_in_degree * stretch;
        let disc = |degrees: f64| Extent::disc((degrees * of_ground).max(LEAST_DISC_PIXELS));
        match self {
            Self::Cells(cell) => Extent {
                half_width: cell.half_width
                    * if cell.is_geographic { pixels_in_degree } else { of_ground },
                half_height: cell.half_height * of_ground,
                radius_squared: f64::INFINITY,
            },
            Self::Discs { radii, largest } => {
                disc(site.map_or(*largest, |site| radii[site].into()))
            }
            Self::EvenDiscs(radius) => disc(*radius),
            Self::Dots => Extent::disc(DOT_PIXELS),
        }
    }
}

/// An order for some sites in which near ones are together, and their footprints in that order.
pub(crate) fn arrange_with_footprints(sites: &[Point]) -> (Vec<u32>, Json) {
    let order = arrange(sites, |_| 0.0);
    let runs = Runs::new(order.iter().map(|&site| sites[site as usize]).collect());
    (order, Footprints::of(&runs).to_json())
}

impl Extent {
    fn disc(radius: f64) -> Self {
        Self { half_width: radius, half_height: radius, radius_squared: radius * radius }
    }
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
