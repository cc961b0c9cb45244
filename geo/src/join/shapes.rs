//! Finds the shapes that sites are in.
//!
//! Consecutive rows of a table lie near each other, so the index is asked once for a run of them,
//! and each is then tested against the few parts that it gave. A run that meets many parts is halved.

use geo::Geometry;

use super::bounds;
use super::boxes::{BoxIndex, Entry, padded};
use super::parts::{Part, Probe};
use crate::raster::{GridLocator, RasterGrid};
use crate::{Point, Rect};

/// The rows that are first tried together. They make a square of a raster.
const RUN: usize = 256;

/// The most parts that each row of a run is tested against.
const MOST_CANDIDATES: usize = 8;

pub struct ShapeIndex {
    parts: Vec<Part>,
    boxes: BoxIndex,
    grids: Vec<RasterGrid>,
    buffer_metres: f64,
}

impl ShapeIndex {
    /// For shapes in degrees, grown or shrunk by a buffer, and sites that may be on some grids.
    pub fn new(shapes: &[Option<Geometry>], buffer_metres: f64, grids: Vec<RasterGrid>) -> Self {
        let mut parts = Vec::new();
        for (index, shape) in (0..).zip(shapes) {
            if let Some(shape) = shape {
                Part::split(index, shape, &mut parts);
            }
        }
        parts.retain(|part| part.has_interior || buffer_metres > 0.0);

        let boxes = BoxIndex::new((0..).zip(&parts).map(|(index, part)| {
            // An edge that is straight on a projection bulges a little in degrees.
            let bulge_metres = 1.0 + 500.0 * part.span();
            (index, padded(part.bounds, buffer_metres.max(0.0) + bulge_metres))
        }));
        Self { parts, boxes, grids, buffer_metres }
    }

    /// No site outside this is in any shape. `None` if no site at all can be.
    pub fn extent(&self) -> Option<Rect> {
        self.boxes.extent()
    }

    /// No site outside these is in any shape.
    pub fn boxes(&self) -> Vec<Rect> {
        self.boxes.boxes()
    }

    /// Given each shape's centre, the kilometres from there to its furthest edge.
    pub fn radii_km(&self, centres: &[Point]) -> Vec<f64> {
        let mut radii = vec![0.0_f64; centres.len()];
        for part in &self.parts {
            let shape = part.shape as usize;
            for vertex in part.vertices() {
                let km = centres[shape].km_to(vertex) + self.buffer_metres.max(0.0) / 1000.0;
                radii[shape] = radii[shape].max(km);
            }
        }
        radii
    }

    /// Each pair of a site and a shape that it is in, by their indexes, in order.
    pub fn pairs(&self, sites: &[Point]) -> Vec<(u32, u32)> {
        let mut search = Search {
            index: self,
            locator: GridLocator::new(&self.grids),
            candidates: Vec::new(),
            pairs: Vec::with_capacity(sites.len()),
        };
        for (first, run) in (0..).step_by(RUN).zip(sites.chunks(RUN)) {
            search.run(first, run);
        }
        search.pairs
    }
}

struct Search<'a> {
    index: &'a ShapeIndex,
    locator: GridLocator<'a>,
    candidates: Vec<Entry>,
    pairs: Vec<(u32, u32)>,
}

impl Search<'_> {
    /// Finds the pairs of some consecutive sites, the first of which has the index `first`.
    fn run(&mut self, first: u32, sites: &[Point]) {
        let Some(rect) = bounds(sites) else { return };
        let most = if sites.len() > 1 { MOST_CANDIDATES } else { usize::MAX };
        let mut meeting = self.index.boxes.meeting(rect);
        self.candidates.clear();
        self.candidates.extend(meeting.by_ref().take(most));

        if meeting.next().is_some() {
            let (before, after) = sites.split_at(sites.len() / 2);
            self.run(first, before);
            self.run(first + before.len() as u32, after);
        } else if !self.candidates.is_empty() {
            // Parts are numbered in the order of their shapes.
            self.candidates.sort_unstable_by_key(|entry| entry.item);
            for (row, &site) in (first..).zip(sites) {
                self.test(row, site);
            }
        }
    }

    #[inline]
    fn test(&mut self, row: u32, site: Point) {
        let ShapeIndex { parts, grids, buffer_metres, .. } = self.index;
        let mut pixel = None;
        for entry in self.candidates.iter().filter(|entry| entry.bounds.meets(Rect::at(site))) {
            let probe = Probe {
                site: Point { lon: site.lon + entry.lon_shift, ..site },
                pixel: *pixel.get_or_insert_with(|| self.locator.pixel_centred_on(site)),
                grids,
                buffer_metres: *buffer_metres,
            };

            // A site that is in two parts of one shape makes one pair.
            let part = &parts[entry.item as usize];
            if part.takes_in(&probe) && self.pairs.last() != Some(&(row, part.shape)) {
                self.pairs.push((row, part.shape));
            }
        }
    }
}
