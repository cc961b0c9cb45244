//! A file's column of geometries, in any of the ways that it may be written.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use geo::{Coord, LineString, MultiLineString, MultiPoint, MultiPolygon, Polygon};

use super::json::{member, members};
use crate::geo::{parse_shape, shape_of_wkb};
use crate::{Error, Result};

type Shape = geo::Geometry;

#[derive(Clone)]
pub(super) struct Geometry {
    pub column: usize,
    /// Its reference system, as PROJJSON or by name; null for degrees.
    pub crs: serde_json::Value,
    /// The format's word for how it is stored, if it has one. It tells apart shapes that are
    /// nested alike.
    pub encoding: String,
}

impl Geometry {
    pub fn in_degrees(column: usize) -> Self {
        Self { column, crs: serde_json::Value::Null, encoding: String::new() }
    }

    /// Each row's shape, from WKB, WKT, GeoJSON or GeoParquet's nested lists.
    pub fn shapes(&self, values: &ArrayRef) -> Result<Vec<Result<Option<Shape>>>> {
        if values.data_type().is_binary() {
            let bytes = cast(values, &DataType::LargeBinary)?;
            let shapes = bytes.as_binary::<i64>().iter();
            return Ok(shapes.map(|bytes| bytes.map_or(Ok(None), shape_of_wkb)).collect());
        }
        if values.data_type().is_nested() {
            let shape = |row| {
                let unknown = || Error::data("the geometry is in no encoding that GeoParquet has");
                values.is_valid(row).then(|| self.nested(values, row).ok_or_else(unknown))
            };
            return Ok((0..values.len()).map(|row| shape(row).transpose()).collect());
        }
        let texts = cast(values, &DataType::Utf8)?;
        Ok(texts.as_string::<i32>().iter().map(|text| text.map_or(Ok(None), of_text)).collect())
    }

    fn nested(&self, values: &ArrayRef, row: usize) -> Option<Shape> {
        let line = |values: &ArrayRef, row| each(values, row, coordinate).map(LineString);
        let polygon = |values: &ArrayRef, row| {
            let mut rings = each(values, row, line)?.into_iter();
            Some(Polygon::new(rings.next().unwrap_or(LineString(Vec::new())), rings.collect()))
        };
        Some(match &self.encoding[..] {
            "point" => geo::Point(coordinate(values, row)?).into(),
            "multipoint" => MultiPoint::from(each(values, row, coordinate)?).into(),
            "linestring" => line(values, row)?.into(),
            "multilinestring" => MultiLineString(each(values, row, line)?).into(),
            "polygon" => polygon(values, row)?.into(),
            "multipolygon" => MultiPolygon(each(values, row, polygon)?).into(),
            _ => return None,
        })
    }
}

/// Every item of one row's list.
fn each<T>(
    lists: &ArrayRef,
    row: usize,
    item: impl Fn(&ArrayRef, usize) -> Option<T>,
) -> Option<Vec<T>> {
    let large = || Some(lists.as_list_opt::<i64>()?.value(row));
    let items = lists.as_list_opt::<i32>().map(|lists| lists.value(row)).or_else(large)?;
    (0..items.len()).map(|index| item(&items, index)).collect()
}

fn coordinate(points: &ArrayRef, row: usize) -> Option<Coord> {
    let axis = |name| {
        let values = points.as_struct_opt()?.column_by_name(name)?;
        Some(values.as_primitive_opt::<Float64Type>()?.value(row))
    };
    Some(Coord { x: axis("x")?, y: axis("y")? })
}

fn of_text(text: &str) -> Result<Option<Shape>> {
    if matches!(text.trim(), "" | "null" | "None" | "NA") {
        return Ok(None);
    }
    json_point(text).map_or_else(|| parse_shape(text), Ok).map(Some)
}

/// serde_json may be one bit out in a long decimal, which would make another site of a point.
fn json_point(text: &str) -> Option<Shape> {
    let members = members(text).ok()?;
    member(&members, "type").filter(|&kind| kind == "\"Point\"")?;
    let inner = member(&members, "coordinates")?.strip_prefix('[')?.strip_suffix(']')?;
    let mut numbers = inner.split(',').map(|number| number.trim().parse().ok());
    Some(geo::Point::new(numbers.next()??, numbers.next()??).into())
}
