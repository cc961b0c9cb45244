//! Sites that fill polygons: their own, or those of the US counties that they stand for.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::AsArray;
use landql_core::value::{Type, numbers};
use landql_core::{Context, Result};
use landql_engine::exec::{Plan, Scan};
use landql_engine::plan::county_sites;
use landql_geo::places::MAX_COUNTY_SITES;
use landql_geo::{Geometry, Point, SHAPE_NAMES, parse_shape};
use rayon::prelude::*;

use super::mercator::{TILE_SIDE, Tile, centres_between, world_x, world_y};

/// A position in the world, as `mercator` gives it.
type Vertex = [f64; 2];

/// Past this many sites, or rows of their table, polygons are too small to be worth reading.
const MOST_SITES: usize = 200_000;
const MOST_ROWS: usize = 2_000_000;

/// One site's polygons.
pub(super) struct Shape {
    pub site: u32,
    /// Outer rings and holes alike. A point is inside if an odd number of them enclose it.
    rings: Vec<Vec<Vertex>>,
    top_left: Vertex,
    bottom_right: Vertex,
}

/// The scan of the table that a result's coordinates come from, unless that is too large.
fn site_table(plan: &Plan) -> Option<Plan> {
    let table = plan.fields[plan.position("lon")?].site_table.clone()?;
    (table.info().rows() <= MOST_ROWS).then(|| Scan::plan(table))
}

/// The columns of a table's longitude, latitude and shape, if it has shapes.
fn shape_columns(scan: &Plan) -> Option<[usize; 3]> {
    let mut named = SHAPE_NAMES.into_iter().filter_map(|name| scan.position(name));
    let shape = named.find(|&column| scan.fields[column].kind == Type::Text)?;
    Some([scan.position("lon")?, scan.position("lat")?, shape])
}

/// Whether a result's sites are from a table that has shapes.
pub(super) fn are_stored(plan: &Plan) -> bool {
    site_table(plan).is_some_and(|scan| shape_columns(&scan).is_some())
}

/// The shapes of those of a result's sites that have any, largest first.
pub(super) fn read(plan: &Plan, sites: &[Point], context: &Arc<Context>) -> Result<Vec<Shape>> {
    let Some(scan) = site_table(plan).filter(|_| sites.len() <= MOST_SITES) else {
        return Ok(Vec::new());
    };
    let mut shapes = match shape_columns(&scan) {
        Some(columns) => stored(&scan, columns, sites, context)?,
        None if sites.len() <= MAX_COUNTY_SITES => of_counties(&scan, sites, context)?,
        None => Vec::new(),
    };

    // So that a polygon within another is drawn over it.
    shapes.sort_by(|a, b| b.size().total_cmp(&a.size()));
    Ok(shapes)
}

fn numbered(sites: &[Point]) -> AHashMap<[u64; 2], u32> {
    sites.iter().map(|site| site.key()).zip(0..).collect()
}

fn of_counties(scan: &Plan, sites: &[Point], context: &Arc<Context>) -> Result<Vec<Shape>> {
    let numbers = numbered(sites);
    let counties = county_sites(scan, None, context)?.unwrap_or_default();
    let shapes = counties.par_iter().filter_map(|site| {
        Shape::new(*numbers.get(&site.point.key())?, site.county.outline().area().rings())
    });
    Ok(shapes.collect())
}

fn stored(
    scan: &Plan,
    columns: [usize; 3],
    sites: &[Point],
    context: &Arc<Context>,
) -> Result<Vec<Shape>> {
    // A site leaves this once it is found, so that its other years are not parsed.
    let mut wanted = numbered(sites);
    let mut shapes = Vec::new();
    for batch in scan.run(&scan.needing(columns), context)? {
        let batch = batch?;
        let [lons, lats, texts] = columns.map(|column| batch.column(column));
        let rows = numbers(lons).into_iter().zip(numbers(lats)).zip(texts.as_string::<i32>());
        let found: Vec<(u32, &str)> = rows
            .filter_map(|((lon, lat), text)| {
                text.and_then(|text| Some((wanted.remove(&Point { lon, lat }.key())?, text)))
            })
            .collect();
        let parse = |(site, text)| Shape::new(site, rings(&parse_shape(text).ok()?));
        shapes.par_extend(found.into_par_iter().filter_map(parse));
    }
    Ok(shapes)
}

/// A point or a line has none.
fn rings(geometry: &Geometry) -> Vec<Vec<Point>> {
    let polygons = match geometry {
        Geometry::Polygon(polygon) => std::slice::from_ref(polygon),
        Geometry::MultiPolygon(polygons) => &polygons.0,
        _ => &[],
    };
    let rings = polygons
        .iter()
        .flat_map(|polygon| [polygon.exterior()].into_iter().chain(polygon.interiors()));
    rings.map(|ring| ring.coords().map(|at| Point { lon: at.x, lat: at.y }).collect()).collect()
}

impl Shape {
    fn new(site: u32, rings: Vec<Vec<Point>>) -> Option<Self> {
        // Each vertex is put the shorter way round the world from the one before.
        let mut last_x = world_x(rings.first()?.first()?.lon);
        let mut project = |vertex: Point| {
            let x = world_x(vertex.lon);
            last_x = x - (x - last_x).round();
            [last_x, world_y(vertex.lat)]
        };
        let rings: Vec<Vec<Vertex>> =
            rings.into_iter().map(|ring| ring.into_iter().map(&mut project).collect()).collect();

        let corner = |pick: fn(f64, f64) -> f64| {
            rings.iter().flatten().copied().reduce(|a, b| [pick(a[0], b[0]), pick(a[1], b[1])])
        };
        Some(Self { site, top_left: corner(f64::min)?, bottom_right: corner(f64::max)?, rings })
    }

    /// The longer side of the box round it, as a share of the world.
    pub fn size(&self) -> f64 {
        (self.bottom_right[0] - self.top_left[0]).max(self.bottom_right[1] - self.top_left[1])
    }

    /// Gives its site to each pixel of a tile whose centre it encloses.
    pub fn fill(&self, tile: Tile, site_of_pixel: &mut [u32]) {
        // A shape that crosses 180 degrees shows at both ends of the world.
        for worlds_east in [-1.0, 0.0, 1.0] {
            let pixel = |[x, y]: Vertex| tile.pixel([x + worlds_east, y]);
            let ([left, top], [right, bottom]) = (pixel(self.top_left), pixel(self.bottom_right));
            if centres_between(left, right).is_empty() || centres_between(top, bottom).is_empty() {
                continue;
            }

            let mut crossings: Vec<(usize, f64)> = Vec::new();
            for edge in self.rings.iter().flat_map(|ring| ring.windows(2)) {
                let ([x0, y0], [x1, y1]) = (pixel(edge[0]), pixel(edge[1]));
                let x_in = |row: usize| x0 + (x1 - x0) * (row as f64 + 0.5 - y0) / (y1 - y0);
                crossings
                    .extend(centres_between(y0.min(y1), y0.max(y1)).map(|row| (row, x_in(row))));
            }
            crossings.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

            for row_crossings in crossings.chunk_by(|a, b| a.0 == b.0) {
                for [(row, enters), (_, leaves)] in row_crossings.as_chunks().0 {
                    site_of_pixel[row * TILE_SIDE..][centres_between(*enters, *leaves)]
                        .fill(self.site);
                }
            }
        }
    }
}
