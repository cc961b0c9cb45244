//! Finds, among some sites, the one that each plot would take.

use ahash::AHashMap;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::bounds;
use super::boxes::{BoxIndex, Entry, padded};
use crate::raster::{GridLocator, GridPixel, RasterGrid};
use crate::{Point, Rect};

/// A plot is within this many pixels' sides of the centre of its own, however a projection skews it.
const OWN_PIXEL_SIDES: f64 = 4.0;

const FEW_PLOTS: usize = 16;

/// Which sites a plot may take.
#[derive(Clone)]
pub enum Reach {
    /// The centre of the pixel that it is in, on any of these grids.
    OwnPixel(Vec<RasterGrid>),
    /// Any within this many metres.
    Metres(f64),
}

/// A site that a plot may take, by their indexes.
pub struct NearSite {
    pub plot: u32,
    pub site: u32,
    pub km: f64,
}

pub struct PlotIndex {
    /// NaN for a plot without coordinates.
    plots: Vec<Point>,
    boxes: BoxIndex,
    reach: Reach,
}

impl PlotIndex {
    pub fn new(plots: Vec<Point>, reach: Reach) -> Self {
        let metres = match &reach {
            Reach::OwnPixel(grids) => {
                OWN_PIXEL_SIDES * grids.iter().map(RasterGrid::pixel_metres).fold(0.0, f64::max)
            }
            Reach::Metres(metres) => *metres,
        };
        let placed = (0..).zip(&plots).filter(|&(_, &plot)| is_placed(plot));
        let boxes =
            BoxIndex::new(placed.map(|(index, &plot)| (index, padded(Rect::at(plot), metres))));
        Self { plots, boxes, reach }
    }

    /// No plot takes a site outside these.
    pub fn boxes(&self) -> Vec<Rect> {
        self.boxes.boxes()
    }

    /// For each plot that has any of these sites within its reach, the nearest.
    pub fn nearest(&self, sites: &[Point]) -> Vec<NearSite> {
        let Some(rect) = bounds(sites) else { return Vec::new() };
        let entries: Vec<Entry> = self.boxes.meeting(rect).collect();
        if entries.is_empty() {
            return Vec::new();
        }

        // Where the plots are few, it is quick to pass over the sites that are near none of them.
        let mut near: Vec<(u32, Point)> = (0..).zip(sites.iter().copied()).collect();
        if entries.len() <= FEW_PLOTS {
            near.retain(|&(_, site)| {
                entries.iter().any(|entry| entry.bounds.meets(Rect::at(site)))
            });
        }

        let plots: Vec<u32> = entries.iter().map(|entry| entry.item).collect();
        match &self.reach {
            Reach::OwnPixel(grids) => self.own_pixels(&plots, &near, grids),
            Reach::Metres(metres) => self.within(&plots, &near, sites, metres / 1000.0),
        }
    }

    fn own_pixels(
        &self,
        plots: &[u32],
        near: &[(u32, Point)],
        grids: &[RasterGrid],
    ) -> Vec<NearSite> {
        let mut plots_in_pixel: AHashMap<GridPixel, Vec<u32>> = AHashMap::new();
        let mut is_entered = vec![false; grids.len()];
        let mut locator = GridLocator::new(grids);

        let mut found = Vec::new();
        for &(index, site) in near {
            let Some(pixel) = locator.pixel_centred_on(site) else { continue };

            // The plots are projected only to the grids that these sites are on.
            if !std::mem::replace(&mut is_entered[pixel.grid], true) {
                let grid = pixel.grid;
                for &plot in plots {
                    for pixel in grids[grid].pixels_holding(self.plots[plot as usize]) {
                        plots_in_pixel.entry(GridPixel { grid, pixel }).or_default().push(plot);
                    }
                }
            }
            for &plot in plots_in_pixel.get(&pixel).into_iter().flatten() {
                found.push(self.pair(plot, index, site));
            }
        }
        found
    }

    fn within(
        &self,
        plots: &[u32],
        near: &[(u32, Point)],
        sites: &[Point],
        km: f64,
    ) -> Vec<NearSite> {
        // The nearest through the Earth is the nearest over it.
        let placed = near.iter().filter(|&&(_, site)| is_placed(site));
        let tree = RTree::bulk_load(
            placed.map(|&(index, site)| GeomWithData::new(site.xyz(), index)).collect(),
        );

        let nearest = |&plot: &u32| {
            let site = tree.nearest_neighbor(self.plots[plot as usize].xyz())?.data;
            Some(self.pair(plot, site, sites[site as usize])).filter(|pair| pair.km <= km)
        };
        plots.iter().filter_map(nearest).collect()
    }

    fn pair(&self, plot: u32, site: u32, at: Point) -> NearSite {
        NearSite { plot, site, km: self.plots[plot as usize].km_to(at) }
    }
}

fn is_placed(point: Point) -> bool {
    (point.lon + point.lat).is_finite()
}
