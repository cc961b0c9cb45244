//! The towns and borders that help a reader find their way on a map.

use std::cmp::Reverse;
use std::sync::LazyLock;

use geo::Simplify;

use super::arcs::{ARCS, Arc, BorderKind};
use super::towns::GAZETTEER;
use crate::area::LON_SHIFTS;
use crate::places::Town;
use crate::{Point, Rect};

/// States and counties are drawn where a pixel is fewer degrees than these.
const STATES_BELOW: f64 = 0.2;
const COUNTIES_BELOW: f64 = 0.01;

/// Where a pixel is fewer degrees than these, a border could be tens of pixels from its true place.
const US_TOO_COARSE_BELOW: f64 = 0.0001;
const WORLD_TOO_COARSE_BELOW: f64 = 0.001;

/// An island that is fewer pixels across than this is left out.
const MIN_ISLAND_PIXELS: f64 = 3.0;

static BY_POPULATION: LazyLock<Vec<&Town>> = LazyLock::new(|| {
    let mut towns: Vec<_> = GAZETTEER.towns.iter().collect();
    towns.sort_by_cached_key(|town| Reverse(town.population));
    towns
});

pub struct Border {
    pub kind: BorderKind,
    pub line: Vec<Point>,
}

/// Every town, largest first.
pub fn towns_by_population() -> &'static [&'static Town] {
    &BY_POPULATION
}

/// The towns that are in view, largest first.
pub fn largest_towns(in_view: impl Fn(Point) -> bool) -> Vec<&'static Town> {
    BY_POPULATION.iter().copied().filter(|town| in_view(town.point)).collect()
}

/// The borders in a view that suit its scale, simplified to about a pixel. The view may run past 180
/// degrees, and then so do the lines.
pub fn borders(view: Rect, degrees_per_pixel: f64) -> Vec<Border> {
    let mut borders = Vec::new();
    for shift in LON_SHIFTS {
        let unshifted = Rect { west: view.west - shift, east: view.east - shift, ..view };
        let arcs = ARCS.iter().filter(|arc| arc.bounds.meets(unshifted));
        for border in clip(arcs.filter(|arc| suits(arc, degrees_per_pixel)), unshifted) {
            let Some(line) = simplified(&border.line, degrees_per_pixel) else { continue };
            let line = line.map(|vertex| Point { lon: vertex.x + shift, lat: vertex.y }).collect();
            borders.push(Border { line, ..border });
        }
    }
    borders
}

fn suits(arc: &Arc, degrees_per_pixel: f64) -> bool {
    let least = if arc.is_us { US_TOO_COARSE_BELOW } else { WORLD_TOO_COARSE_BELOW };
    let most = match arc.kind {
        BorderKind::Coast | BorderKind::Country => f64::INFINITY,
        BorderKind::State => STATES_BELOW,
        BorderKind::County => COUNTIES_BELOW,
    };
    (least..most).contains(&degrees_per_pixel)
}

/// The edges that meet a view, joined into as few lines as their order allows.
fn clip<'a>(arcs: impl Iterator<Item = &'a Arc>, view: Rect) -> Vec<Border> {
    let mut borders: Vec<Border> = Vec::new();
    for arc in arcs {
        for ends in arc.vertices.windows(2).filter(|&ends| Rect::round(ends).meets(view)) {
            match borders.last_mut() {
                Some(last) if last.kind == arc.kind && last.line.last() == ends.first() => {
                    last.line.push(ends[1]);
                }
                _ => borders.push(Border { kind: arc.kind, line: ends.to_vec() }),
            }
        }
    }
    borders
}

/// The vertices of a line that show at a scale, or `None` if it is an island too small to see.
fn simplified(
    line: &[Point],
    degrees_per_pixel: f64,
) -> Option<impl Iterator<Item = geo::Coord> + use<>> {
    // On a map that keeps shapes, a pixel is fewer degrees tall towards the poles.
    let bounds = Rect::round(line);
    let pixel = degrees_per_pixel * bounds.south.midpoint(bounds.north).to_radians().cos();
    let size = (bounds.east - bounds.west).max(bounds.north - bounds.south);
    if line.first() == line.last() && size < MIN_ISLAND_PIXELS * pixel {
        return None;
    }

    // Dropping each vertex that is close to the last leaves little for the slower step.
    let mut vertices: Vec<_> = line.iter().map(|at| geo::Coord { x: at.lon, y: at.lat }).collect();
    let last = vertices.pop();
    vertices.dedup_by(|next, kept| (next.x - kept.x).abs() + (next.y - kept.y).abs() < pixel / 2.0);
    vertices.extend(last);
    Some(geo::LineString(vertices).simplify(pixel).0.into_iter())
}
