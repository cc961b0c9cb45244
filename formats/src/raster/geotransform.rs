//! The affine map from a raster's columns and rows to positions in its reference system.

use landql_core::{Error, Result};
use tiff::decoder::IfdDecoder;
use tiff::tags::Tag;

use super::geokeys::GeoKeys;

pub(super) const WARP_HELP: &str = "make it north-up with: gdalwarp in.tif out.tif";

#[derive(Default)]
pub(super) struct GeoTransform {
    /// The outer corner of the first pixel.
    pub origin: [f64; 2],
    /// The change in x along a row, and in y down a column.
    pub step: [f64; 2],
    /// The change in x down a column, and in y along a row. Both are 0 unless it is rotated.
    pub skew: [f64; 2],
}

impl GeoTransform {
    /// From six numbers in GDAL's order.
    pub fn from_gdal([x, width, x_skew, y, y_skew, height]: [f64; 6]) -> Self {
        Self { origin: [x, y], step: [width, height], skew: [x_skew, y_skew] }
    }

    /// Where the tags put the pixels of a file's first image, if anywhere.
    pub fn from_tags(tags: &mut IfdDecoder, keys: &GeoKeys) -> Result<Option<Self>> {
        let [matrix, tiepoints, scale] =
            [Tag::ModelTransformationTag, Tag::ModelTiepointTag, Tag::ModelPixelScaleTag]
                .map(|tag| tags.get_tag_f64_vec(tag).unwrap_or_default());

        let mut transform = if let [column, row, _, x, y, ..] = tiepoints[..]
            && let [width, height, ..] = scale[..]
        {
            // GDAL too reads a scale as north-up, whatever its sign.
            let origin = [x - column * width, y + row * height.abs()];
            Self { origin, step: [width, -height.abs()], skew: [0.0, 0.0] }
        } else if let [width, x_skew, _, x, y_skew, height, _, y, ..] = matrix[..] {
            Self { origin: [x, y], step: [width, height], skew: [x_skew, y_skew] }
        } else if tiepoints.len() > 6 {
            return Err(Error::data("it is placed by control points").help(WARP_HELP));
        } else {
            return Ok(None);
        };

        // The tags may place the first pixel's centre, and not its corner.
        let shift = if keys.pixel_is_point() { 0.5 } else { 0.0 };
        for axis in 0..2 {
            transform.origin[axis] -= shift * transform.step[axis];
        }
        Ok(Some(transform))
    }
}
