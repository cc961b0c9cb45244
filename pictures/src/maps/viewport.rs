//! The part of the globe that a map shows, and the projection from degrees to its pixels.
//!
//! The projection is equirectangular, with its standard parallel in the middle of the view.

use std::ops::Range;

use landql_geo::Point;

use crate::canvas::Frame;

/// Near a pole, a degree of longitude is still drawn this long, in degrees of latitude.
const MIN_LON_SCALE: f64 = 0.2;

/// A view's width and height are at least these shares of the sites' longer side.
const MIN_WIDTH_SHARE: f64 = 0.75;
const MIN_HEIGHT_SHARE: f64 = 0.4;

/// A view crosses 180 degrees only to leave out a gap of more longitude than this.
const MIN_LON_GAP: f64 = 60.0;

/// In pixels.
#[derive(Clone, Copy)]
pub(crate) struct MapSize {
    pub width: i32,
    pub height: i32,
}

pub(crate) struct Viewport {
    /// East of 180 degrees, longitudes go on rising.
    pub lons: Range<f64>,
    pub lats: Range<f64>,
    pub width: i32,
    pub height: i32,
}

impl Viewport {
    /// The view of some sites, of which there must be one, as large as fits in `max_size`.
    pub fn fit(sites: &[Point], max_size: MapSize) -> Self {
        let lons = shortest_span(sites.iter().map(|site| Point::wrap(site.lon)).collect());
        let south = sites.iter().fold(90.0, |south, site| site.lat.min(south));
        let north = sites.iter().fold(-90.0, |north, site| site.lat.max(north));
        let middle_lat = f64::midpoint(south, north);

        // The sites' size, in degrees of latitude.
        let lon_scale = lon_scale_at(middle_lat);
        let sites_width = (lons.end - lons.start) * lon_scale;
        let sites_height = north - south;
        let longer_side = sites_width.max(sites_height);
        let longer_side = if longer_side > 0.0 { longer_side } else { 1.0 };

        // The margin is about 0.7 of the spacing of a square grid of as many sites, which leaves
        // room for the outermost cells.
        let margin_share = (0.7 / (sites.len() as f64).sqrt()).clamp(0.025, 0.2);
        let margins = 2.0 * longer_side * margin_share;
        let view_width = (sites_width + margins).max(MIN_WIDTH_SHARE * longer_side);
        let view_height = (sites_height + margins).max(MIN_HEIGHT_SHARE * longer_side);

        let pixels_per_degree =
            (f64::from(max_size.width) / view_width).min(f64::from(max_size.height) / view_height);
        let centred = |middle: f64, length: f64| middle - length / 2.0..middle + length / 2.0;
        Self {
            lons: centred(f64::midpoint(lons.start, lons.end), view_width / lon_scale),
            lats: centred(middle_lat, view_height),
            width: ((view_width * pixels_per_degree) as i32).max(2),
            height: ((view_height * pixels_per_degree) as i32).max(2),
        }
    }

    /// Where it lies on a canvas, with its top left corner at `x` and `y`.
    pub fn frame_at(&self, x: i32, y: i32) -> Frame {
        Frame { x, y, width: self.width, height: self.height }
    }

    /// Its longitude is not wrapped.
    pub fn centre(&self) -> Point {
        Point {
            lon: f64::midpoint(self.lons.start, self.lons.end),
            lat: f64::midpoint(self.lats.start, self.lats.end),
        }
    }

    /// Its height in degrees.
    pub fn lat_span(&self) -> f64 {
        self.lats.end - self.lats.start
    }

    /// How long a degree of longitude is drawn, in degrees of latitude.
    pub fn lon_scale(&self) -> f64 {
        lon_scale_at(self.centre().lat)
    }

    /// Of longitude.
    pub fn degrees_per_pixel(&self) -> f64 {
        (self.lons.end - self.lons.start) / f64::from(self.width)
    }

    /// The whole turns, in degrees, that bring a longitude nearest to the view.
    pub fn lon_shift(&self, lon: f64) -> f64 {
        360.0 * ((self.centre().lon - lon) / 360.0).round()
    }

    /// Pixels from the top left corner.
    pub fn project(&self, point: Point) -> [f64; 2] {
        self.project_shifted(point, self.lon_shift(point.lon))
    }

    /// The same, with a given [`lon_shift`](Self::lon_shift).
    pub fn project_shifted(&self, point: Point, lon_shift: f64) -> [f64; 2] {
        let across = (point.lon + lon_shift - self.lons.start) / (self.lons.end - self.lons.start);
        let down = (self.lats.end - point.lat) / self.lat_span();
        [across * f64::from(self.width), down * f64::from(self.height)]
    }

    /// A pixel's index, counting row by row, if it is in view.
    pub fn index(&self, x: i32, y: i32) -> Option<usize> {
        let is_in_view = (0..self.width).contains(&x) && (0..self.height).contains(&y);
        is_in_view.then(|| (y * self.width + x) as usize)
    }

    /// The index of the pixel that a point is in.
    pub fn index_of(&self, point: Point) -> Option<usize> {
        let [x, y] = self.project(point).map(|pixels| pixels.floor() as i32);
        self.index(x, y)
    }
}

fn lon_scale_at(lat: f64) -> f64 {
    lat.to_radians().cos().max(MIN_LON_SCALE)
}

/// The shortest stretch of longitudes that holds them all.
pub(crate) fn shortest_span(mut lons: Vec<f64>) -> Range<f64> {
    lons.sort_unstable_by(f64::total_cmp);
    let west = lons[0];
    let east = lons[lons.len() - 1];

    // The stretch leaves out the widest gap, which is most often the one across 180 degrees.
    let gap_across_180 = west + 360.0 - east;
    let width = |gap: &[f64]| gap[1] - gap[0];
    match lons.windows(2).max_by(|a, b| width(a).total_cmp(&width(b))) {
        Some(gap) if width(gap) > gap_across_180.max(MIN_LON_GAP) => gap[1]..gap[0] + 360.0,
        _ => west..east,
    }
}
