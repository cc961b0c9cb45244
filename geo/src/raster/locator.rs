//! Finds the pixels that points are in, without projecting each point.
//!
//! The globe is cut into patches of 1/64 of a degree. Within one, a projection is a quadratic in
//! longitude and latitude to well under a millimetre. Rows of a raster come in spatial order, so
//! the seven exact projections that fit and check a patch serve thousands of them.

use ahash::AHashMap;
use landql_core::{PixelGrid, Result};

use super::Projection;
use crate::Point;
use crate::ellipsoid::metres_in_degree;

const PATCHES_IN_DEGREE: f64 = 64.0;

/// A patch is used if it is this near to the projection at its corner.
const PATCH_ERROR_METRES: f64 = 1e-4;

/// A patch holds too few larger pixels to be worth fitting.
const LARGEST_PIXEL_METRES: f64 = 300.0;

/// A locator starts afresh when it has this many patches.
const MOST_PATCHES: usize = 1 << 16;

/// How far from a pixel's centre a site may be, as a share of the pixel.
pub(super) const TOLERANCE: f64 = 0.02;

/// A raster's grid, with its projection. Its pixels are counted east and south.
#[derive(Clone)]
pub struct RasterGrid {
    pub grid: PixelGrid,
    pub projection: Projection,
}

impl RasterGrid {
    pub fn new(grid: &PixelGrid) -> Result<Self> {
        let step = [grid.step[0].abs(), -grid.step[1].abs()];
        let projection = Projection::new(&grid.crs)?;
        Ok(Self { grid: PixelGrid { step, ..grid.clone() }, projection })
    }

    /// Some grids, coarsest first. The centre of a large pixel may be that of a small one too, so
    /// that is the order in which to try them.
    pub fn all<'a>(grids: impl IntoIterator<Item = &'a PixelGrid>) -> Result<Vec<Self>> {
        let mut grids: Vec<Self> = grids.into_iter().map(Self::new).collect::<Result<_>>()?;
        grids.sort_by(|a, b| b.pixel_metres().total_cmp(&a.pixel_metres()));
        Ok(grids)
    }

    /// The longer side of a pixel, in the projection's metres.
    pub fn pixel_metres(&self) -> f64 {
        self.grid.step[0].max(-self.grid.step[1]) * self.projection.metres_in_unit()
    }

    /// The centre of a column and row.
    pub fn centre(&self, pixel: [i64; 2]) -> Option<Point> {
        self.projection.point(self.grid.centre(pixel)).ok()
    }

    /// A point as a column and a row, with fractions, by an exact projection.
    pub fn position(&self, point: Point) -> Option<[f64; 2]> {
        Some(self.grid.position(self.projection.position(point)?))
    }

    /// The column and row that a point is in.
    pub fn pixel_holding(&self, point: Point) -> Option<[i64; 2]> {
        Some(self.position(point)?.map(|index| index.floor() as i64))
    }

    /// The same, and on a grid of degrees its copies a turn to the east and the west. A point that
    /// is on the border of two pixels but for rounding is in the one to the east or the south.
    pub(crate) fn pixels_holding(&self, point: Point) -> impl Iterator<Item = [i64; 2]> {
        const ROUNDING: f64 = 1e-5;
        let positions = self.projection.position(point).into_iter();
        positions.flat_map(|position| self.projection.wraparounds(position)).map(|position| {
            self.grid.position(position).map(|index| (index + ROUNDING).floor() as i64)
        })
    }

    /// What one thread needs to place many points.
    pub fn locator(&self) -> Locator<'_> {
        let uses_patches =
            !self.projection.is_geographic() && self.pixel_metres() <= LARGEST_PIXEL_METRES;
        Locator { raster: self, uses_patches, latest: None, patches: AHashMap::new() }
    }
}

/// It is quickest when points that are near each other come together.
pub struct Locator<'a> {
    raster: &'a RasterGrid,
    uses_patches: bool,
    /// The patch of the point before, with its place among the patches.
    latest: Option<([i32; 2], Option<Patch>)>,
    /// `None` where the projection is not smooth, as at a pole or its own seam.
    patches: AHashMap<[i32; 2], Option<Patch>>,
}

impl Locator<'_> {
    /// The column and row whose centre a point is, if it is a centre.
    #[inline]
    pub fn pixel_centred_on(&mut self, point: Point) -> Option<[i64; 2]> {
        let RasterGrid { grid, projection } = self.raster;
        if let Some(patch) = self.patch(point) {
            return central_pixel(patch.position(point));
        }
        let mut positions = projection.wraparounds(projection.position(point)?);
        positions.find_map(|position| central_pixel(grid.position(position)))
    }

    /// The area, on the WGS 84 ellipsoid, of a pixel that is centred on a point.
    pub fn square_metres(&mut self, centre: Point) -> Option<f64> {
        // In degrees. It is small enough not to reach across a projection's seam.
        const STEP: f64 = 1e-6;

        let raster = self.raster;
        let patch = self.patch(centre);
        let position = |east: f64, north: f64| {
            let point = Point { lon: centre.lon + east, lat: centre.lat + north };
            patch.map_or_else(|| raster.position(point), |patch| Some(patch.position(point)))
        };
        let slope = |east: f64, north: f64| {
            let [ahead, behind] = [position(east, north)?, position(-east, -north)?];
            Some([0, 1].map(|axis| (ahead[axis] - behind[axis]) / (2.0 * STEP)))
        };

        // The determinant of the slopes is the number of pixels in a square degree.
        let [by_lon, by_lat] = [slope(STEP, 0.0)?, slope(0.0, STEP)?];
        let pixels = (by_lon[0] * by_lat[1] - by_lon[1] * by_lat[0]).abs();
        let [width, height] = metres_in_degree(centre.lat);
        Some(width * height / pixels)
    }

    #[inline]
    fn patch(&mut self, point: Point) -> Option<&Patch> {
        if !self.uses_patches {
            return None;
        }
        // Both sums are positive, so the cast rounds down.
        let key = [point.lon + 360.0, point.lat + 90.0].map(|x| (x * PATCHES_IN_DEGREE) as i32);
        if self.latest.as_ref().is_none_or(|(latest, _)| *latest != key) {
            self.move_to(key);
        }
        self.latest.as_ref()?.1.as_ref()
    }

    #[cold]
    fn move_to(&mut self, key: [i32; 2]) {
        if self.patches.len() == MOST_PATCHES {
            self.patches.clear();
        }
        let [east, north] = key.map(|index| (f64::from(index) + 0.5) / PATCHES_IN_DEGREE);
        let middle = Point { lon: east - 360.0, lat: north - 90.0 };
        let patch = self.patches.entry(key).or_insert_with(|| Patch::fit(self.raster, middle));
        self.latest = Some((key, *patch));
    }
}

/// The pixel of a column and row with fractions, if they are its centre.
#[inline]
fn central_pixel(position: [f64; 2]) -> Option<[i64; 2]> {
    // A centre is never whole, so this rounds it down, and needs no library call.
    let pixel = position.map(|index| index as i64 - i64::from(index < 0.0));
    let is_central = |axis: usize| (position[axis] - pixel[axis] as f64 - 0.5).abs() < TOLERANCE;
    (is_central(0) && is_central(1)).then_some(pixel)
}

/// A column and a row, each as a quadratic in u and v, which run from -1 to 1 across the patch.
#[derive(Clone, Copy)]
struct Patch {
    middle: Point,
    /// For the column and for the row, the coefficients of 1, u, v, u², v² and uv.
    terms: [[f64; 6]; 2],
}

impl Patch {
    fn fit(raster: &RasterGrid, middle: Point) -> Option<Self> {
        let half = 0.5 / PATCHES_IN_DEGREE;
        let point =
            |u: f64, v: f64| Point { lon: middle.lon + u * half, lat: middle.lat + v * half };
        let exact = |u, v| raster.position(point(u, v));

        let centre = exact(0.0, 0.0)?;
        let [east, west] = [exact(1.0, 0.0)?, exact(-1.0, 0.0)?];
        let [north, south] = [exact(0.0, 1.0)?, exact(0.0, -1.0)?];
        let north_east = exact(1.0, 1.0)?;
        let terms = [0, 1].map(|axis| {
            [
                centre[axis],
                (east[axis] - west[axis]) / 2.0,
                (north[axis] - south[axis]) / 2.0,
                (east[axis] + west[axis]) / 2.0 - centre[axis],
                (north[axis] + south[axis]) / 2.0 - centre[axis],
                north_east[axis] - east[axis] - north[axis] + centre[axis],
            ]
        });
        let patch = Self { middle, terms };

        // The opposite corner took no part in the fit, so it shows the error.
        let [fitted, wanted] = [patch.position(point(-1.0, -1.0)), exact(-1.0, -1.0)?];
        let pixels_off = (fitted[0] - wanted[0]).hypot(fitted[1] - wanted[1]);
        (pixels_off * raster.pixel_metres() < PATCH_ERROR_METRES).then_some(patch)
    }

    #[inline]
    fn position(&self, point: Point) -> [f64; 2] {
        let u = (point.lon - self.middle.lon) * (2.0 * PATCHES_IN_DEGREE);
        let v = (point.lat - self.middle.lat) * (2.0 * PATCHES_IN_DEGREE);
        self.terms.map(|[a, b, c, d, e, f]| a + u * (b + u * d + v * f) + v * (c + v * e))
    }
}

#[cfg(test)]
mod tests {
    use landql_core::PixelGrid;
    use rand::{RngExt, SeedableRng};

    use super::RasterGrid;

    #[test]
    fn a_centre_is_found_in_its_own_pixel_and_a_corner_in_none() {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let grids = [
            ("EPSG:32618", [700_000.0, 4_840_000.0], 10.0),
            ("EPSG:32660", [690_000.0, 7_300_000.0], 0.3),
            ("EPSG:3413", [-2_000.0, 2_000.0], 10.0),
            ("EPSG:5070", [0.0, 2_000_000.0], 1000.0),
            ("EPSG:4326", [-72.0, 43.0], 1e-4),
        ];
        for (crs, origin, side) in grids {
            let grid = PixelGrid { crs: crs.into(), origin, step: [side, -side] };
            let raster = RasterGrid::new(&grid).unwrap();
            let mut locator = raster.locator();
            for _ in 0..500 {
                let pixel = [0, 1].map(|_| rng.random_range(-400..400));
                assert_eq!(locator.pixel_centred_on(raster.centre(pixel).unwrap()), Some(pixel));

                let corner = grid.centre(pixel).map(|along| along + side / 2.0);
                assert_eq!(
                    locator.pixel_centred_on(raster.projection.point(corner).unwrap()),
                    None
                );
            }
        }
    }
}
