//! The point of each row of a result, from its columns `lon` and `lat`.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use landql_core::value::numbers;
use landql_core::{Error, Result};
use landql_geo::Point;

use super::column_named;

#[derive(Clone, Copy)]
pub(super) struct CoordinateColumns {
    pub lon: usize,
    pub lat: usize,
}

impl CoordinateColumns {
    pub fn of(schema: &Schema) -> Option<Self> {
        let is_numeric = |&column: &usize| schema.field(column).data_type().is_numeric();
        let find = |name| column_named(schema, name).filter(is_numeric);
        Some(Self { lon: find("lon")?, lat: find("lat")? })
    }

    /// Each row's point, unless it lacks a coordinate.
    pub fn points(
        self,
        batch: &RecordBatch,
    ) -> impl Iterator<Item = Result<Option<Point>>> + use<> {
        let lons = numbers(batch.column(self.lon));
        let lats = numbers(batch.column(self.lat));
        lons.into_iter().zip(lats).map(|(lon, lat)| {
            if lon.is_nan() || lat.is_nan() { Ok(None) } else { Point::new(lon, lat).map(Some) }
        })
    }
}

pub(super) fn no_coordinates() -> Error {
    Error::invalid("the result has no lon and lat, so it cannot be placed on a map")
        .help("select them too, or export to .csv or .parquet")
}
