//! Sites that fill polygons of their own.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::AsArray;
use landql_core::value::{Type, numbers};
use landql_core::{Context, Result};
use landql_engine::exec::{Plan, Scan};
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

/// The scan of the table that a result's coordinates come from, if that has shapes, and the columns
/// of its longitude, latitude and shape.
pub(super) fn source(plan: &Plan) -> Option<(Plan, [usize; 3])> {
    let table = plan.fields[plan.position("lon")?].site_table.clone()?;
    let scan = (table.info().rows() <= MOST_ROWS).then(|| Scan::plan(table))?;
    let mut named = SHAPE_NAMES.into_iter().filter_map(|name| scan.position(name));
    let shape = named.find(|&column| scan.fields[column].kind == Type::Text)?;
    let columns = [scan.position("lon")?, scan.position("lat")?, shape];
    Some((scan, columns))
}

/// The shapes of those of a result's sites that have any, largest first.
pub(super) fn read(plan: &Plan, sites: &[Point], context: &Arc<Context>) -> Result<Vec<Shape>> {
    let Some((scan, columns)) = source(plan).filter(|_| sites.len() <= MOST_SITES) else {
        return Ok(Vec::new());
    };

    // A site leaves this once it is found, so that its other years are not parsed.
    let mut wanted: AHashMap<_, u32> = sites.iter().map(|site| site.key()).zip(0..).collect();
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
        let parse = |(site, text)| Shape::new(site, &parse_shape(text).ok()?);
        shapes.par_extend(found.into_par_iter().filter_map(parse));
    }

    // So that a polygon within another is drawn over it.
    shapes.sort_by(|a, b| b.size().total_cmp(&a.size()));
    Ok(shapes)
}

impl Shape {
    /// `None` for a point or a line.
    fn new(site: u32, geometry: &Geometry) -> Option<Self> {
        let polygons = match geometry {
            Geometry::Polygon(polygon) => std::slice::from_ref(polygon),
            Geometry::MultiPolygon(polygons) => &polygons.0,
            _ => return None,
        };

        // Each vertex is put the shorter way round the world from the one before.
        let mut last_x = world_x(polygons.first()?.exterior().0.first()?.x);
        let mut rings = Vec::new();
        for polygon in polygons {
            for ring in [polygon.exterior()].into_iter().chain(polygon.interiors()) {
                let vertices = ring.coords().map(|vertex| {
                    let x = world_x(vertex.x);
                    last_x = x - (x - last_x).round();
                    [last_x, world_y(vertex.y)]
                });
                rings.push(vertices.collect::<Vec<Vertex>>());
            }
        }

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
