//! Where the files of one import and year overlap, decides which of them gives the ground its row.
//!
//! The finer pixels win. Then those of the UTM zone that the ground is in, since published files
//! overhang their zones. Then the earlier file. A file wins only where it has data, but for one of
//! AlphaEarth's codes in its own zone: as in `IMPORT ALPHAEARTH`, its lack of data counts too.
//!
//! Nothing is remembered from window to window. Each window reads the part of each rival that it
//! overlaps, so memory does not grow with the import, and files that only touch cost nothing.

use std::collections::BTreeMap;

use landql_core::Result;
use landql_geo::{Point, Rect};

use super::repeats::{Holder, Repeats};
use super::{Job, Layer};
use crate::raster::{Block, Piece, Zone};

/// Files whose edges cross by less than this share of a pixel only touch.
const SLIVER: f64 = 0.01;

/// A layer that may win some of another's cells.
pub(in crate::import) struct Rival<'a> {
    pub layer: &'a Layer<'a>,
    /// Its index among the import's layers.
    pub index: usize,
    /// Round all its cells.
    rect: Rect,
    /// Whether it wins wherever the zones do not decide.
    is_ahead: bool,
    /// Its zone and the other layer's, if those differ and are to decide.
    zones: Option<[Zone; 2]>,
}

impl Rival<'_> {
    fn wins_at(&self, point: Point) -> bool {
        match self.zones {
            Some([own, _]) if Zone::holding(point) == own => true,
            Some([_, other]) if Zone::holding(point) == other => false,
            _ => self.is_ahead,
        }
    }

    /// Whether it wins a point of another layer even if it has no data there.
    fn wins_outright(&self, point: Point, other: &Layer) -> bool {
        let are_published = self.layer.bands.are_codes && other.bands.are_codes;
        are_published && self.zones.is_some_and(|[own, _]| Zone::holding(point) == own)
    }
}

/// How many times coarser one layer's cells are than another's.
fn coarseness(layer: &Layer, other: &Layer) -> f64 {
    let metres = |it: &Layer| it.grid.step[1].abs() * it.raster.projection.metres_in_unit();
    metres(layer) / metres(other)
}

/// Whether two layers lie side by side in one projection, as a mosaic's tiles do.
fn only_touch(first: &Layer, second: &Layer) -> bool {
    let [first, second] = [first, second].map(|layer| layer.raster);
    let corners = [[0; 2], second.level.size.map(|side| side as i64)].map(|corner| {
        // Half a pixel back from a centre is an edge.
        let centre = second.grid.centre(corner);
        [0, 1].map(|axis| centre[axis] - second.grid.step[axis] / 2.0)
    });
    let is_apart = |(start, end): ([f64; 2], [f64; 2])| {
        let [start, end] = [start, end].map(|corner| first.grid.position(corner));
        (0..2).any(|axis| {
            start[axis].max(end[axis]) < SLIVER
                || start[axis].min(end[axis]) > first.level.size[axis] as f64 - SLIVER
        })
    };
    let [starts, ends] = corners.map(|corner| first.projection.spellings(corner));
    first.grid.crs == second.grid.crs && starts.zip(ends).all(is_apart)
}

/// The rivals of each layer.
pub(super) fn rivals<'a>(layers: &'a [Layer<'a>]) -> Vec<Vec<Rival<'a>>> {
    let rects: Vec<_> = layers.iter().map(|layer| layer.rect(&layer.whole())).collect();
    let mut order: Vec<usize> = (0..layers.len()).collect();
    order.sort_by(|&a, &b| {
        layers[a].year.cmp(&layers[b].year).then(rects[a].south.total_cmp(&rects[b].south))
    });

    // A sweep from the south compares only the layers that share some latitude.
    let mut all: Vec<Vec<Rival>> = layers.iter().map(|_| Vec::new()).collect();
    for (position, &a) in order.iter().enumerate() {
        let is_level =
            |b: &&usize| layers[**b].year == layers[a].year && rects[**b].south <= rects[a].north;
        for &b in order[position + 1..].iter().take_while(is_level) {
            if rects[a].meets(rects[b]) && !only_touch(&layers[a], &layers[b]) {
                all[a].extend(rival(layers, b, rects[b], a));
                all[b].extend(rival(layers, a, rects[a], b));
            }
        }
    }
    for rivals in &mut all {
        rivals.sort_by_key(|rival| rival.index);
    }
    all
}

/// One layer as the rival of another that it overlaps, unless it can win nowhere.
fn rival<'a>(layers: &'a [Layer<'a>], index: usize, rect: Rect, other: usize) -> Option<Rival<'a>> {
    let layer = &layers[index];
    let coarseness = coarseness(layer, &layers[other]);
    if !(0.8..=1.25).contains(&coarseness) {
        return (coarseness < 1.0).then_some(Rival {
            layer,
            index,
            rect,
            is_ahead: true,
            zones: None,
        });
    }

    let zones = Zone::of(layer.raster).zip(Zone::of(layers[other].raster));
    let zones = zones.filter(|(own, other)| own != other).map(<[Zone; 2]>::from);
    let is_ahead = index < other;
    (is_ahead || zones.is_some()).then_some(Rival { layer, index, rect, is_ahead, zones })
}

/// Marks the cells of a job that a rival wins.
pub(super) fn mark_won(job: &Job, repeats: &mut Repeats) -> Result<()> {
    let rect = job.layer.rect(&job.window);
    for rival in job.rivals.iter().filter(|rival| rival.rect.meets(rect)) {
        let Layer { raster, bands, .. } = rival.layer;
        for (number, contests) in contested_cells(job, rival, repeats)? {
            let window = &raster.level.window(number);
            let block = Block::read(Piece { raster, window, bands: &bands.axes })?;
            for Contest { own, theirs } in contests {
                let columns = rival.layer.pixels(0, theirs[0], &window.columns);
                let mut rows = rival.layer.pixels(1, theirs[1], &window.rows);
                let has_data =
                    |column, row| bands.vector_at(raster, &block, [column, row]).is_some();
                if rows.any(|row| columns.clone().any(|column| has_data(column, row))) {
                    repeats.mark(own, Holder::OtherFile);
                }
            }
        }
    }
    Ok(())
}

/// A cell, and the rival's cell that its centre is in.
struct Contest {
    own: [i64; 2],
    theirs: [i64; 2],
}

/// The cells of a job that a rival wins if it has data there, by the rival's windows. Those that
/// it wins outright are marked at once.
fn contested_cells(
    job: &Job,
    rival: &Rival,
    repeats: &mut Repeats,
) -> Result<BTreeMap<usize, Vec<Contest>>> {
    let other = rival.layer;
    let projection = &other.raster.projection;
    let is_same_system = job.layer.grid.crs == other.grid.crs;
    let whole = other.whole();

    let mut by_window: BTreeMap<usize, Vec<Contest>> = BTreeMap::new();
    let [columns, rows] = job.layer.cells(&job.window);
    for row in rows {
        let mut centres = job.layer.centres(row);
        for column in columns.clone() {
            let own = [column, row];
            let point = centres.at(column)?;
            if repeats.holder(own).is_some() || !rival.wins_at(point) {
                continue;
            }

            let position = match is_same_system {
                true => Some(job.layer.grid.centre(own)),
                false => projection.position(point),
            };
            for position in position.into_iter().flat_map(|at| projection.spellings(at)) {
                let theirs = other.grid.position(position).map(|at| at.floor() as i64);
                let across = other.pixels(0, theirs[0], &whole.columns);
                let down = other.pixels(1, theirs[1], &whole.rows);
                for number in other.raster.level.windows_over([across, down]) {
                    if rival.wins_outright(point, job.layer) {
                        repeats.mark(own, Holder::OtherFile);
                    } else {
                        by_window.entry(number).or_default().push(Contest { own, theirs });
                    }
                }
            }
        }
    }
    Ok(by_window)
}
