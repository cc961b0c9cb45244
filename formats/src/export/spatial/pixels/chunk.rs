//! Rows on their way to a raster, and how their numbers are packed to wait on disk.

use std::ops::Range;

use landql_core::Result;
use landql_geo::Point;

use crate::export::spatial::values::fits_32_bits;
use crate::raster::{SampleType, Spill};

/// What numbers may be packed as, narrowest first.
const PACKINGS: [SampleType; 3] = [SampleType::U8, SampleType::F32, SampleType::F64];

/// Some rows.
#[derive(Default)]
pub(super) struct Chunk {
    pub sites: Vec<Point>,
    /// Each has a value for every site.
    pub columns: Vec<Vec<f64>>,
}

/// Chunks that can be read again and again.
#[derive(Default)]
pub(super) struct Spool {
    spill: Spill,
    /// Where each chunk is, and its number of rows.
    chunks: Vec<(Range<u64>, usize)>,
}

impl Spool {
    pub fn push(&mut self, chunk: &Chunk) -> Result<()> {
        let lons: Vec<f64> = chunk.sites.iter().map(|site| site.lon).collect();
        let lats: Vec<f64> = chunk.sites.iter().map(|site| site.lat).collect();
        let mut bytes = Vec::new();
        for values in [&lons, &lats].into_iter().chain(&chunk.columns) {
            pack(values, &mut bytes);
        }
        self.chunks.push((self.spill.append(&bytes)?, chunk.sites.len()));
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.chunks.iter().map(|(_, rows)| rows).sum()
    }

    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk>> {
        self.chunks.iter().map(|(range, rows)| {
            let mut columns = unpack(&self.spill.read(range)?, *rows);
            let lons = columns.remove(0);
            let lats = columns.remove(0);
            let sites = lons.into_iter().zip(lats).map(|(lon, lat)| Point { lon, lat }).collect();
            Ok(Chunk { sites, columns })
        })
    }
}

/// Adds a column to some bytes, as the narrowest type that loses nothing.
pub(super) fn pack(values: &[f64], bytes: &mut Vec<u8>) {
    let packing = if values.iter().all(|&value| f64::from(value as u8).to_bits() == value.to_bits())
    {
        0
    } else if values.iter().all(|&value| fits_32_bits(value)) {
        1
    } else {
        2
    };
    bytes.push(packing as u8);
    PACKINGS[packing].encode_all(values.iter().copied(), bytes);
}

/// The columns that were packed one after another, each of so many rows.
pub(super) fn unpack(mut bytes: &[u8], rows: usize) -> Vec<Vec<f64>> {
    let mut columns = Vec::new();
    while let Some((&packing, rest)) = bytes.split_first() {
        let sample_type = PACKINGS[usize::from(packing)];
        let (packed, rest) = rest.split_at(rows * sample_type.bytes());
        let mut values = vec![0.0; rows];
        sample_type.decode(packed, 1, |row, value| values[row] = value);
        columns.push(values);
        bytes = rest;
    }
    columns
}
