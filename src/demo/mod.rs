//! A synthetic table of the contiguous US, and a scene with labelled fields, for trying LandQL
//! without any data.
//!
//! Their geography is plausible, and every value in them is made up.

mod farm;
mod land;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch, RecordBatchIterator,
    RecordBatchReader,
};
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use landql_core::value::vectors;
use landql_core::variables::known_names;
use landql_formats::import::SYNTHETIC;
use landql_geo::Point;
use landql_learn::stats::dot;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

pub use self::farm::{fields, scene};
use self::land::{FEATURES, Land};

const YEARS: std::ops::RangeInclusive<i64> = 2017..=2023;
const DIMENSION: usize = 64;
const HIDDEN: usize = 96;

/// Rows on a grid of `step` degrees (0.05 to 5) for 2017 to 2023, with 64 axes and 26 variables.
/// Pass it to [`Database::insert`](crate::Database::insert), which marks the table as synthetic.
pub fn table(step: f64) -> impl RecordBatchReader {
    let land = Land::new();
    let encoder = Encoder::new();
    let sites = land.sites(step.clamp(0.05, 5.0));
    let schema = batch(&land, &encoder, *YEARS.start(), &[]).expect("the columns match").schema();
    RecordBatchIterator::new(YEARS.map(move |year| batch(&land, &encoder, year, &sites)), schema)
}

/// The rows of some sites in one year.
fn batch(
    land: &Land,
    encoder: &Encoder,
    year: i64,
    sites: &[Point],
) -> Result<RecordBatch, ArrowError> {
    // Each row has its own seed, so that the values do not depend on the threads.
    let row = |(index, &site): (usize, &Point)| {
        let mut rng = Pcg64Mcg::seed_from_u64((year as u64) << 32 | index as u64);
        let (variables, features) = land.at(site, year, &mut rng);
        (variables, encoder.encode(&features, &mut rng))
    };
    let rows: Vec<_> = sites.par_iter().enumerate().map(row).collect();

    let mut columns: Vec<(&str, ArrayRef)> = vec![
        ("lon", Arc::new(Float64Array::from_iter_values(sites.iter().map(|site| site.lon)))),
        ("lat", Arc::new(Float64Array::from_iter_values(sites.iter().map(|site| site.lat)))),
        ("year", Arc::new(Int64Array::from_value(year, sites.len()))),
    ];
    for (index, name) in known_names().into_iter().enumerate() {
        let values = Float32Array::from_iter_values(
            rows.iter().map(|(variables, _)| variables[index] as f32),
        );
        columns.push((name, Arc::new(values)));
    }
    let axes = rows.iter().flat_map(|&(_, embedding)| embedding).collect();
    columns.push(("embedding", vectors(axes, DIMENSION, None)));
    synthetic_batch(columns)
}

/// Some named columns, marked as made up.
fn synthetic_batch(columns: Vec<(&str, ArrayRef)>) -> Result<RecordBatch, ArrowError> {
    let (fields, arrays): (Vec<_>, Vec<_>) = columns
        .into_iter()
        .map(|(name, values)| (Field::new(name, values.data_type().clone(), true), values))
        .unzip();
    let metadata = HashMap::from([(SYNTHETIC.to_owned(), "true".to_owned())]);
    RecordBatch::try_new(Arc::new(Schema::new(fields).with_metadata(metadata)), arrays)
}

/// About normal, with mean 0 and deviation 1.
fn noise(rng: &mut Pcg64Mcg) -> f64 {
    (0..3).map(|_| rng.random_range(-1.0..1.0)).sum()
}

/// A fixed random network that stands in for the embedding model.
struct Encoder {
    hidden: Vec<Neuron<FEATURES>>,
    axes: Vec<Neuron<HIDDEN>>,
}

struct Neuron<const INPUTS: usize> {
    weights: [f64; INPUTS],
    bias: f64,
}

impl<const INPUTS: usize> Neuron<INPUTS> {
    fn random(scale: f64, rng: &mut Pcg64Mcg) -> Self {
        Self { weights: std::array::from_fn(|_| scale * noise(rng)), bias: 0.5 * noise(rng) }
    }

    fn output(&self, inputs: &[f64]) -> f64 {
        dot(&self.weights, inputs) + self.bias
    }
}

impl Encoder {
    fn new() -> Self {
        let rng = &mut Pcg64Mcg::seed_from_u64(1);
        let hidden = (0..HIDDEN).map(|_| Neuron::random(0.4, rng)).collect();
        let axes = (0..DIMENSION).map(|_| Neuron::random(0.15, rng)).collect();
        Self { hidden, axes }
    }

    /// A noisy embedding of unit length.
    fn encode(&self, features: &[f64; FEATURES], rng: &mut Pcg64Mcg) -> [f32; DIMENSION] {
        let hidden: Vec<f64> =
            self.hidden.iter().map(|neuron| neuron.output(features).tanh()).collect();
        let axes: Vec<f64> =
            self.axes.iter().map(|neuron| neuron.output(&hidden) + 0.08 * noise(rng)).collect();
        let length = dot(&axes, &axes).sqrt();
        std::array::from_fn(|axis| (axes[axis] / length) as f32)
    }
}
