//! Infers the grid of sites that are evenly spaced in degrees, but came from no raster.

use landql_core::PixelGrid;

use super::locator::TOLERANCE;

/// A grid of degrees is believed if at least one in so many of its columns, and of its rows, has a
/// site.
const SPARSEST: f64 = 64.0;

/// The grid of degrees whose centres have these coordinates, if they are evenly spaced.
pub fn regular_grid(lons: Vec<f64>, lats: Vec<f64>) -> Option<PixelGrid> {
    let (west, width) = even_spacing(lons)?;
    let (south, height) = even_spacing(lats)?;

    // The pixels of a single row or column are taken to be square.
    let step = [width, height].map(|step| if step > 0.0 { step } else { width.max(height) });
    let origin = [west - step[0] / 2.0, south - step[1] / 2.0];
    (step[0] > 0.0).then(|| PixelGrid { crs: "EPSG:4326".into(), origin, step })
}

/// The first of some evenly spaced values and their spacing, which is 0 if there is just one.
fn even_spacing(mut values: Vec<f64>) -> Option<(f64, f64)> {
    values.sort_by(f64::total_cmp);
    values.dedup_by(|next, previous| *next - *previous < 1e-9);
    let (&first, rest) = values.split_first()?;

    // The smallest gap is the first estimate. Each value sharpens it, which matters if they were
    // rounded.
    let mut step = values.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min).unwrap_or(0.0);
    for value in rest {
        let steps = (value - first) / step;
        let is_off_grid = (steps - steps.round()).abs() > 2.0 * TOLERANCE;
        if is_off_grid || steps > SPARSEST * values.len() as f64 {
            return None;
        }
        step = (value - first) / steps.round();
    }
    Some((first, step))
}
