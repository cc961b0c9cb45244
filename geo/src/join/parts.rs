//! The parts of a shape, and whether one takes in a pixel.
//!
//! GDAL rasterises a polygon in the raster's own plane, where its edges are straight between the
//! projected vertices. So a part is projected to the grid of the pixel that it is tested against,
//! once, and the pixel is then at its exact centre. A site on no projected grid is tested in degrees.

use std::sync::OnceLock;

use geo::{CoordsIter, Geometry, Line, LineString, Polygon};

use super::outline::Outline;
use crate::area::unwrapped;
use crate::ellipsoid::metres_in_degree;
use crate::raster::{GridPixel, RasterGrid};
use crate::{Point, Rect};

/// A part that spans more degrees than this may reach where a raster's projection fails, so it is
/// tested in degrees.
const WIDEST_PROJECTED: f64 = 2.0;

/// Vertices are stored in degrees, and come back to a projection this near to where they were.
const ROUNDING_METRES: f64 = 1e-4;

/// Degrees west and south by which a site is moved, so that rounding cannot decide for one that is
/// on an edge.
const NUDGE: [f64; 2] = [1e-9, 2e-10];

/// A buffer is measured in a projection's metres if those are this near to the ground's.
const SCALE_TOLERANCE: f64 = 0.015;

/// A polygon with its holes, a segment of a line, or a point.
pub(super) struct Part {
    /// The index of the shape that it belongs to.
    pub shape: u32,
    pub has_interior: bool,
    /// Its longitudes may run on past 180 degrees.
    pub bounds: Rect,
    rings: Vec<Vec<Point>>,
    in_degrees: OnceLock<Outline>,
    /// For each grid, its outline in columns and rows, unless it cannot be projected.
    on_grids: OnceLock<Vec<OnceLock<Option<Outline>>>>,
}

/// A site to test.
pub(super) struct Probe<'a> {
    /// Its longitude is on the same side of 180 degrees as the part's.
    pub site: Point,
    pub pixel: Option<GridPixel>,
    pub grids: &'a [RasterGrid],
    pub buffer_metres: f64,
}

impl Part {
    /// Adds the parts of a shape to a list.
    pub fn split(shape: u32, geometry: &Geometry, parts: &mut Vec<Self>) {
        let of_polygon = |polygon: &Polygon| Self::of_polygon(shape, polygon);
        let of_segment = |segment: Line| Self::of_segment(shape, segment);
        match geometry {
            Geometry::Polygon(polygon) => parts.extend(of_polygon(polygon)),
            Geometry::MultiPolygon(polygons) => {
                parts.extend(polygons.iter().filter_map(of_polygon))
            }
            Geometry::LineString(line) => parts.extend(line.lines().map(of_segment)),
            Geometry::MultiLineString(lines) => {
                parts.extend(lines.iter().flat_map(LineString::lines).map(of_segment));
            }
            Geometry::GeometryCollection(members) => {
                for member in members {
                    Self::split(shape, member, parts);
                }
            }
            points => parts.extend(points.coords_iter().map(|at| of_segment(Line::new(at, at)))),
        }
    }

    fn of_polygon(shape: u32, polygon: &Polygon) -> Option<Self> {
        let polygon = unwrapped(polygon)?;
        let vertices =
            |ring: &LineString| ring.coords().map(|at| Point { lon: at.x, lat: at.y }).collect();
        let rings = std::iter::once(polygon.exterior()).chain(polygon.interiors());
        Some(Self::new(shape, true, rings.map(vertices).collect()))
    }

    fn of_segment(shape: u32, Line { start, end }: Line) -> Self {
        // It goes the shorter way round the globe.
        let end_lon = start.x + Point::wrap(end.x - start.x);
        let ends = vec![Point { lon: start.x, lat: start.y }, Point { lon: end_lon, lat: end.y }];
        Self::new(shape, false, vec![ends])
    }

    fn new(shape: u32, has_interior: bool, rings: Vec<Vec<Point>>) -> Self {
        let bounds = Rect::round(rings.iter().flatten());
        Self {
            shape,
            has_interior,
            bounds,
            rings,
            in_degrees: OnceLock::new(),
            on_grids: OnceLock::new(),
        }
    }

    pub fn vertices(&self) -> impl Iterator<Item = Point> {
        self.rings.iter().flatten().copied()
    }

    /// Its longer side, in degrees.
    pub fn span(&self) -> f64 {
        (self.bounds.east - self.bounds.west).max(self.bounds.north - self.bounds.south)
    }

    /// Whether a site is in the part, once that has grown or shrunk by the buffer.
    #[inline]
    pub fn takes_in(&self, probe: &Probe) -> bool {
        if let Some(GridPixel { grid, pixel }) = probe.pixel
            && let Some(outline) = self.on_grid(grid, probe)
        {
            let centre = pixel.map(|index| index as f64 + 0.5);
            return self
                .test(outline, centre, probe.buffer_metres, || pixel_sides(&probe.grids[grid]));
        }

        // An outline's y grows downwards.
        let outline = self.in_degrees.get_or_init(|| {
            let flipped = |ring: &Vec<Point>| ring.iter().map(|at| [at.lon, -at.lat]).collect();
            Outline::new(&self.rings.iter().map(flipped).collect::<Vec<_>>())
        });
        let site = [probe.site.lon - NUDGE[0], NUDGE[1] - probe.site.lat];
        self.test(outline, site, probe.buffer_metres, || metres_in_degree(probe.site.lat))
    }

    /// A site that is just the buffer's width from the edge is taken in.
    #[inline]
    fn test(
        &self,
        outline: &Outline,
        site: [f64; 2],
        buffer: f64,
        metres_in_unit: impl Fn() -> [f64; 2],
    ) -> bool {
        let is_inside = self.has_interior && outline.encloses(site);
        let is_near = |metres| outline.comes_near(site, metres_in_unit(), metres);
        if buffer > 0.0 {
            is_inside || is_near(buffer + ROUNDING_METRES)
        } else if buffer < -ROUNDING_METRES {
            is_inside && !is_near(-buffer - ROUNDING_METRES)
        } else {
            is_inside
        }
    }

    #[inline]
    fn on_grid(&self, grid: usize, probe: &Probe) -> Option<&Outline> {
        let outlines =
            self.on_grids.get_or_init(|| probe.grids.iter().map(|_| OnceLock::new()).collect());
        outlines[grid]
            .get_or_init(|| self.projected(&probe.grids[grid], probe.buffer_metres))
            .as_ref()
    }

    fn projected(&self, raster: &RasterGrid, buffer_metres: f64) -> Option<Outline> {
        if raster.projection.is_geographic() || self.span() > WIDEST_PROJECTED {
            return None;
        }
        if buffer_metres != 0.0 && !is_true_to_scale(raster, self.rings[0][0])? {
            return None;
        }

        // An edge that was drawn through pixels' centres, or along their sides, is put back there.
        let tolerance = ROUNDING_METRES / raster.pixel_metres();
        let snapped = |index: f64| {
            let nearest = (2.0 * index).round() / 2.0;
            if (index - nearest).abs() < tolerance { nearest } else { index }
        };
        let project = |ring: &Vec<Point>| -> Option<Vec<_>> {
            ring.iter().map(|&vertex| Some(raster.position(vertex)?.map(snapped))).collect()
        };
        Some(Outline::new(&self.rings.iter().map(project).collect::<Option<Vec<_>>>()?))
    }
}

/// In the projection's metres.
fn pixel_sides(raster: &RasterGrid) -> [f64; 2] {
    raster.grid.step.map(|step| step.abs() * raster.projection.metres_in_unit())
}

/// Whether a grid's pixels near some point are the rectangles that it says, as UTM's are and Web
/// Mercator's are not.
fn is_true_to_scale(raster: &RasterGrid, near: Point) -> Option<bool> {
    let [column, row] = raster.pixel_holding(near)?;
    let centre = raster.centre([column, row])?;
    let [width, height] = pixel_sides(raster);

    for ([east, south], stated) in
        [([1, 0], width), ([0, 1], height), ([1, 1], width.hypot(height))]
    {
        let metres = 1000.0 * centre.km_to(raster.centre([column + east, row + south])?);
        if (metres / stated - 1.0).abs() > SCALE_TOLERANCE {
            return Some(false);
        }
    }
    Some(true)
}
