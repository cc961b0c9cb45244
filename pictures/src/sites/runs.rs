//! Finds sites by where they are, from the rectangle round each run of them.
//!
//! A table keeps near rows together, so the rows of a scan need no sorting to be indexed like this.

use std::ops::Range;

use landql_geo::{Point, Rect};
use rayon::prelude::*;

/// As many as a table has in a block.
const RUN_SITES: usize = 256;

/// How many sites stand for all of them.
const PROBES: usize = 200;

/// If a site is in the rectangles of more runs than this on average, the order is of no use.
const MOST_OVERLAP: usize = 12;

/// How many of a site's neighbours are found.
const NEIGHBOURS: usize = 8;

pub(crate) struct Runs {
    pub points: Vec<Point>,
    rects: Vec<Rect>,
}

/// From a site to another, as ground in degrees of latitude.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub east: f64,
    pub north: f64,
}

impl Step {
    fn squared(self) -> f64 {
        self.east * self.east + self.north * self.north
    }

    pub fn length(self) -> f64 {
        self.squared().sqrt()
    }
}

impl Runs {
    pub fn new(points: Vec<Point>) -> Self {
        let rects = points.par_chunks(RUN_SITES).map(Rect::round).collect();
        Self { points, rects }
    }

    /// The rectangle round all the sites, if there are any.
    pub fn rect(&self) -> Option<Rect> {
        self.rects.iter().copied().reduce(Rect::union)
    }

    /// The sites of each run that reaches into an area, and the rectangle round them.
    pub fn meeting(&self, area: Rect) -> impl Iterator<Item = (Range<usize>, Rect)> {
        let meeting = self.rects.iter().enumerate().filter(move |(_, rect)| rect.meets(area));
        meeting.map(|(run, &rect)| (self.sites_of(run), rect))
    }

    fn sites_of(&self, run: usize) -> Range<usize> {
        run * RUN_SITES..self.points.len().min((run + 1) * RUN_SITES)
    }

    /// For each site, how far apart those of its run would be if they were even, in degrees of latitude.
    pub fn spacings(&self) -> impl Iterator<Item = f64> {
        self.rects.iter().enumerate().flat_map(|(run, rect)| {
            let count = self.sites_of(run).len();
            let height = rect.north - rect.south;
            let width =
                (rect.east - rect.west) * rect.south.midpoint(rect.north).to_radians().cos();
            let over_an_area = (width * height / count as f64).sqrt();
            let along_a_line = width.max(height) / count as f64;
            std::iter::repeat_n(over_an_area.max(along_a_line), count)
        })
    }

    /// Some sites from all through the runs. Their spacing is odd, so as not to keep in step with
    /// the squares that pixels are stored in.
    pub(super) fn probes(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.points.len()).step_by((self.points.len() / PROBES) | 1)
    }

    /// Whether near sites are together, and none comes twice, as far as the probes tell.
    pub fn are_arranged(&self) -> bool {
        let mut overlaps_left = MOST_OVERLAP * self.probes().count();
        self.probes().all(|site| {
            let point = self.points[site];
            let mut copies = 0;
            for (sites, _) in self.meeting(Rect::at(point)) {
                let Some(left) = overlaps_left.checked_sub(1) else { return false };
                overlaps_left = left;
                copies += self.points[sites].iter().filter(|&&other| other == point).count();
            }
            copies == 1
        })
    }

    /// The steps from a site to its nearest neighbours, shortest first.
    pub(super) fn neighbours(&self, site: usize) -> Vec<Step> {
        let from = self.points[site];
        let lon_scale = from.lat.to_radians().cos().max(1e-3);
        let mut nearest: Vec<Step> = Vec::with_capacity(NEIGHBOURS + 1);
        let consider = |nearest: &mut Vec<Step>, sites: Range<usize>| {
            for other in sites.filter(|&other| other != site) {
                let Point { lon, lat } = self.points[other];
                let step = Step { east: (lon - from.lon) * lon_scale, north: lat - from.lat };
                if nearest.get(NEIGHBOURS - 1).is_none_or(|last| step.squared() < last.squared()) {
                    let place = nearest.partition_point(|near| near.squared() <= step.squared());
                    nearest.insert(place, step);
                    nearest.truncate(NEIGHBOURS);
                }
            }
        };

        // Those in its own run say how far off the others need be looked for.
        let own = self.sites_of(site / RUN_SITES);
        consider(&mut nearest, own.clone());
        let reach = nearest.get(NEIGHBOURS - 1).map_or(360.0, |last| last.length());
        for (sites, _) in self.meeting(Rect::at(from).widened(reach / lon_scale, reach)) {
            if sites != own {
                consider(&mut nearest, sites);
            }
        }
        nearest
    }
}

/// Rows in an order whose runs are compact, with just one for each site: of those that `rank`
/// highest, the last.
///
/// The sites are cut into strips from west to east, and each strip is then sorted by latitude.
pub(crate) fn arrange(points: &[Point], rank: impl Fn(u32) -> f32 + Sync) -> Vec<u32> {
    let mut rows: Vec<(Point, u32)> = points.iter().copied().zip(0..).collect();
    rows.par_sort_unstable_by(|(a, a_row), (b, b_row)| {
        let by_site = a.lon.total_cmp(&b.lon).then(a.lat.total_cmp(&b.lat));
        by_site.then_with(|| rank(*b_row).total_cmp(&rank(*a_row))).then(b_row.cmp(a_row))
    });
    rows.dedup_by_key(|(point, _)| *point);

    let runs_in_strip = rows.len().div_ceil(RUN_SITES).isqrt().max(1);
    rows.par_chunks_mut(runs_in_strip * RUN_SITES).for_each(|strip| {
        strip.sort_unstable_by(|(a, _), (b, _)| {
            a.lat.total_cmp(&b.lat).then(a.lon.total_cmp(&b.lon))
        });
    });
    rows.into_iter().map(|(_, row)| row).collect()
}
