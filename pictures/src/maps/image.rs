//! Which row each pixel of a figure's map shows.

use landql_geo::Point;

use super::scene::Scene;
use super::viewport::Viewport;
use crate::sites::{SiteImage, fill_rings, stretch};

/// In pixels: the radius of a site among outlines, if its own is smaller or it has none.
const SPECK_RADIUS: f64 = 2.0;

/// A pixel has the row of the nearest site whose footprint covers it, or else of the smallest
/// outline that holds it, or else `NO_SITE`. `points` are those of all the rows.
pub(super) fn rasterise(scene: &Scene, points: &[Point]) -> Vec<u32> {
    let Scene { viewport, site_rows, footprints, outlines } = scene;
    let Viewport { lons, lats, .. } = viewport;
    let frame = viewport.frame_at(0, 0).of_image();
    let pixels_in_lon = f64::from(frame.width) / (lons.end - lons.start);
    let pixels_in_lat = f64::from(frame.height) / viewport.lat_span();
    let pixel = |Point { lon, lat }, lon_shift: f64| {
        [(lon + lon_shift - lons.start) * pixels_in_lon, (lats.end - lat) * pixels_in_lat]
    };
    let width = frame.width as usize;
    let mut image = SiteImage::new(width, frame.height as usize);

    let mut is_filled = vec![false; site_rows.len()];
    for outline in outlines {
        let site = outline.site as usize;
        let lon_shift = viewport.lon_shift(outline.middle_lon());
        let to_pixel = |vertex| pixel(vertex, lon_shift);
        let row = site_rows[site] as u32;
        fill_rings(&outline.rings, to_pixel, &mut image.site_of_pixel, width, row);
        is_filled[site] = outline.size() * pixels_in_lon >= SPECK_RADIUS;
    }

    // However wide the view is, a site keeps this radius in pixels. The fewer, the larger.
    let least_radius = match site_rows.len() {
        _ if !outlines.is_empty() => SPECK_RADIUS,
        0..1000 => 7.0,
        1000..10_000 => 5.0,
        _ => 1.5,
    };
    for (site, &row) in site_rows.iter().enumerate().filter(|&(site, _)| !is_filled[site]) {
        let point = points[row];
        let [half_lons, half_lats] = footprints.half_size(Some(site), stretch(point.lat));
        let half_size = [half_lons * pixels_in_lon, half_lats * pixels_in_lat];
        let half_size = half_size.map(|half| half.max(least_radius));
        let centre = pixel(point, viewport.lon_shift(point.lon));
        image.cover(row as u32, centre, half_size, !footprints.are_cells());
    }
    image.site_of_pixel
}
