//! A file's column of geometries, in any of the ways that it may be written.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use geo::{Coord, CoordsIter, LineString, MultiLineString, MultiPoint, MultiPolygon, Polygon};
use landql_core::{Error, Result};
use landql_geo::{Crs, StatedShape};

use super::json::{member, members};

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

    /// Whether any of some rows has a shape that is not empty.
    pub fn has_shapes(&self, values: &ArrayRef) -> bool {
        let kind = values.data_type();
        let has_corners = |shape: &StatedShape| shape.shape.coords_iter().next().is_some();
        kind.is_binary() || (kind.is_string() && self.any_shape(values, has_corners))
    }

    /// Whether any of some rows has a shape that names a system other than WGS 84.
    pub fn names_other_system(&self, values: &ArrayRef) -> bool {
        self.any_shape(values, |shape| matches!(Crs::new(&shape.crs.clone().into()), Ok(Some(_))))
    }

    fn any_shape(&self, values: &ArrayRef, test: impl Fn(&StatedShape) -> bool) -> bool {
        self.shapes(values).is_ok_and(|shapes| shapes.iter().flatten().flatten().any(test))
    }

    /// Each row's shape, from WKB, WKT, GeoJSON or GeoParquet's nested lists.
    pub fn shapes(&self, values: &ArrayRef) -> Result<Vec<Result<Option<StatedShape>>>> {
        if values.data_type().is_binary() {
            let bytes = cast(values, &DataType::LargeBinary)?;
            let shapes = bytes.as_binary::<i64>().iter();
            return Ok(shapes.map(|bytes| bytes.map_or(Ok(None), StatedShape::of_wkb)).collect());
        }
        if values.data_type().is_nested() {
            let shape = |row| {
                let unknown = || Error::data("the geometry is in no encoding that GeoParquet has");
                let shape = || self.nested(values, row).map(StatedShape::from).ok_or_else(unknown);
                values.is_valid(row).then(shape)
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
    // GeoArrow may interleave the axes.
    if let Some(points) = points.as_fixed_size_list_opt() {
        let point = points.value(row);
        let &[x, y] = point.as_primitive_opt::<Float64Type>()?.values().first_chunk()?;
        return Some(Coord { x, y });
    }
    let axis = |name| {
        let values = points.as_struct_opt()?.column_by_name(name)?;
        Some(values.as_primitive_opt::<Float64Type>()?.value(row))
    };
    Some(Coord { x: axis("x")?, y: axis("y")? })
}

fn of_text(text: &str) -> Result<Option<StatedShape>> {
    if matches!(text.trim(), "" | "null" | "None" | "NA") {
        return Ok(None);
    }
    json_point(text).map_or_else(|| StatedShape::of_text(text), |point| Ok(Some(point)))
}

/// serde_json may be one bit out in a long decimal, which would make another site of a point.
fn json_point(text: &str) -> Option<StatedShape> {
    let members = members(text).ok()?;
    member(&members, "type").filter(|&kind| kind == "\"Point\"")?;
    let inner = member(&members, "coordinates")?.strip_prefix('[')?.strip_suffix(']')?;
    let mut numbers = inner.split(',').map(|number| number.trim().parse().ok());
    let shape = geo::Point::new(numbers.next()??, numbers.next()??).into();
    let crs = member(&members, "crs").filter(|&crs| crs != "null");
    Some(StatedShape { shape, crs: crs.map(|crs| crs.trim_matches('"').to_owned()) })
}
