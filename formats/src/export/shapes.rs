//! The geometry of each row of a result: its own shape, or else a point.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Schema;
use geo::{CoordsIter, Geometry};
use landql_core::value::numbers;
use landql_core::{Error, Result};
use landql_geo::{Point, parse_shape};

const SHAPES: [&str; 5] = ["geometry", "geom", "the_geom", "wkb_geometry", "wkt"];

pub(super) fn column_named(schema: &Schema, name: &str) -> Option<usize> {
    schema.fields().iter().position(|field| field.name().eq_ignore_ascii_case(name))
}

/// The columns `lon` and `lat`.
#[derive(Clone, Copy)]
pub(super) struct Coordinates(pub [usize; 2]);

impl Coordinates {
    pub fn of(schema: &Schema) -> Option<Self> {
        let find = |name| {
            column_named(schema, name).filter(|&at| schema.field(at).data_type().is_numeric())
        };
        Some(Self([find("lon")?, find("lat")?]))
    }

    pub fn lacking() -> Error {
        Error::invalid("the result has no lon and lat, so it cannot be placed on a map")
            .help("select them too, or export to .csv or .parquet")
    }

    pub fn points(
        self,
        batch: &RecordBatch,
    ) -> impl Iterator<Item = Result<Option<Point>>> + use<> {
        let [lon, lat] = self.0.map(|column| numbers(batch.column(column)));
        let point =
            |(lon, lat): (f64, f64)| (!lon.is_nan() && !lat.is_nan()).then(|| Point::new(lon, lat));
        lon.into_iter().zip(lat).map(point).map(Option::transpose)
    }
}

pub(super) struct Shapes {
    /// A column of WKT in degrees.
    pub column: Option<usize>,
    coordinates: Option<Coordinates>,
}

impl Shapes {
    /// `None` if the rows have no place. The first of them show whether a column holds shapes.
    pub fn of(schema: &Schema, first: Option<&RecordBatch>) -> Option<Self> {
        let holds_shapes = |&column: &usize| {
            let texts = first.and_then(|batch| batch.column(column).as_string_opt::<i32>());
            let text = texts.and_then(|texts| texts.iter().flatten().next());
            let shape =
                text.filter(|text| !text.starts_with('{')).and_then(|t| parse_shape(t).ok());
            shape.is_some_and(|shape| shape.coords_iter().all(|at| Point::new(at.x, at.y).is_ok()))
        };
        let column = SHAPES.iter().filter_map(|name| column_named(schema, name)).find(holds_shapes);
        let coordinates = Coordinates::of(schema);
        (column.is_some() || coordinates.is_some()).then_some(Self { column, coordinates })
    }

    /// Each row's shape, if there is a column of them.
    pub fn own(&self, batch: &RecordBatch) -> Result<Option<Vec<Option<Geometry>>>> {
        let read = |column: usize| {
            let texts = batch.column(column).as_string::<i32>().iter();
            texts.map(|text| text.map(parse_shape).transpose()).collect::<Result<_>>()
        };
        self.column.map(read).transpose()
    }

    pub fn points(&self, batch: &RecordBatch) -> Result<Vec<Option<Geometry>>> {
        let Some(coordinates) = self.coordinates else { return Ok(vec![None; batch.num_rows()]) };
        let shape = |point: Point| geo::Point::new(point.lon, point.lat).into();
        coordinates.points(batch).map(|point| Ok(point?.map(shape))).collect()
    }
}
