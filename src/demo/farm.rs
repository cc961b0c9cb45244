//! Made-up farmland: a small scene of pixels, and the crops of some of its fields.
//!
//! The land is cut into strips of uneven width, and those into fields. A pixel's features are its
//! crop's, moved by its field's own character and by the soil, which changes across the scene.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, Int64Array, RecordBatchIterator, RecordBatchReader, StringArray,
};
use landql_core::value::vectors;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::land::FEATURES;
use super::{DIMENSION, Encoder, noise, synthetic_batch};

/// The scene's north-west corner, which is in Iowa.
const CORNER: [f64; 2] = [-93.61, 42.11];

/// Degrees from one pixel to the next, which is about 10 m.
const STEP: f64 = 1e-4;

/// Pixels each way.
const SIDE: usize = 112;

const YEAR: i64 = 2023;

/// Each crop, as often as it is sown.
const CROPS: [&str; 9] =
    ["maize", "maize", "maize", "soybean", "soybean", "wheat", "oats", "alfalfa", "pasture"];

struct Field {
    columns: [usize; 2],
    rows: [usize; 2],
    crop: &'static str,
    features: [f64; FEATURES],
}

/// A raster of 112 by 112 pixels of 64 axes, as rows. Pass it to
/// [`Database::insert`](crate::Database::insert), which marks the table as synthetic.
pub fn scene() -> impl RecordBatchReader {
    let encoder = Encoder::new();
    let mut pixels = Vec::new();
    for field in layout() {
        for row in field.rows[0]..field.rows[1] {
            pixels.extend(
                (field.columns[0]..field.columns[1]).map(|column| ([column, row], field.features)),
            );
        }
    }

    // Each pixel has its own seed, so that the values do not depend on the threads.
    let embedding = |&([column, row], mut features): &([usize; 2], [f64; FEATURES])| {
        let rng = &mut Pcg64Mcg::seed_from_u64((row * SIDE + column) as u64);
        features[0] += column as f64 / SIDE as f64;
        features[1] += row as f64 / SIDE as f64;
        encoder.encode(&features.map(|feature| feature + 0.3 * noise(rng)), rng)
    };
    let axes: Vec<f32> = pixels.par_iter().flat_map_iter(embedding).collect();

    let centres = |axis: usize| -> ArrayRef {
        let degrees = pixels.iter().map(|(pixel, _)| degrees(axis, pixel[axis] as f64 + 0.5));
        Arc::new(Float64Array::from_iter_values(degrees))
    };
    reader(vec![
        ("lon", centres(0)),
        ("lat", centres(1)),
        ("year", Arc::new(Int64Array::from_value(YEAR, pixels.len()))),
        ("embedding", vectors(axes, DIMENSION, None)),
    ])
}

/// Two in three of the fields of the [`scene`], each with its `crop` and its `geometry` as WKT.
pub fn fields() -> impl RecordBatchReader {
    let all = layout().into_iter().enumerate();
    let labelled: Vec<Field> =
        all.filter(|(index, _)| index % 3 > 0).map(|(_, field)| field).collect();

    let outline = |field: &Field| {
        let [west, east] = field.columns.map(|column| degrees(0, column as f64));
        let [north, south] = field.rows.map(|row| degrees(1, row as f64));
        format!(
            "POLYGON(({west} {south}, {east} {south}, {east} {north}, {west} {north}, {west} {south}))"
        )
    };
    reader(vec![
        ("field_id", Arc::new(Int64Array::from_iter_values(1..=labelled.len() as i64))),
        ("crop", Arc::new(StringArray::from_iter_values(labelled.iter().map(|field| field.crop)))),
        ("geometry", Arc::new(StringArray::from_iter_values(labelled.iter().map(outline)))),
    ])
}

fn reader(columns: Vec<(&str, ArrayRef)>) -> impl RecordBatchReader + use<> {
    let batch = synthetic_batch(columns).expect("the columns are of one length");
    let schema = batch.schema();
    RecordBatchIterator::new([Ok(batch)], schema)
}

/// The longitude so many columns east of the corner, or the latitude so many rows south of it.
fn degrees(axis: usize, pixels: f64) -> f64 {
    let step = [STEP, -STEP][axis];
    ((CORNER[axis] + pixels * step) * 1e6).round() / 1e6
}

/// All the fields, which cover the scene.
fn layout() -> Vec<Field> {
    let rng = &mut Pcg64Mcg::seed_from_u64(7);
    let mut fields = Vec::new();
    for rows in cuts(rng) {
        for columns in cuts(rng) {
            let crop = CROPS[rng.random_range(0..CROPS.len())];
            let features = crop_features(crop).map(|feature| feature + 0.35 * noise(rng));
            fields.push(Field { columns, rows, crop, features });
        }
    }
    fields
}

/// Uneven ranges of pixels that make up one side of the scene.
fn cuts(rng: &mut Pcg64Mcg) -> Vec<[usize; 2]> {
    let mut ranges = Vec::new();
    let mut start = 0;
    while start < SIDE {
        let end = start + rng.random_range(7..13);
        // The last takes in any sliver that would be left.
        let end = if end + 7 > SIDE { SIDE } else { end };
        ranges.push([start, end]);
        start = end;
    }
    ranges
}

fn crop_features(crop: &str) -> [f64; FEATURES] {
    // Oats look much like wheat, so that a class map has something to get wrong.
    if crop == "oats" {
        return crop_features("wheat").map(|feature| feature + 0.3);
    }
    let rng = &mut Pcg64Mcg::seed_from_u64(crop.bytes().map(u64::from).sum());
    std::array::from_fn(|_| 0.7 * noise(rng))
}
