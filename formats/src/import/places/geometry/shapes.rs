//! Decodes a column of shapes, from WKB, WKT, GeoJSON or GeoParquet's nested lists.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use geo::{Coord, CoordsIter, LineString, MultiLineString, MultiPoint, MultiPolygon, Polygon};
use landql_core::{Error, Result};
use landql_geo::{Crs, StatedShape};

use crate::import::readers::text::json::{member, members};

/// A row's shape, or `None` if it has none, or else why it cannot be read.
pub(super) type DecodedShape = Result<Option<StatedShape>>;

/// Whether some rows are binary, or text with a shape that is not empty.
pub(super) fn has_any(values: &ArrayRef) -> bool {
    let kind = values.data_type();
    let has_corners = |shape: &StatedShape| shape.shape.coords_iter().next().is_some();
    kind.is_binary() || (kind.is_string() && any_shape(values, "", has_corners))
}

/// Whether any of some rows has a shape that names a system other than WGS 84.
pub(super) fn any_names_other_system(values: &ArrayRef, encoding: &str) -> bool {
    any_shape(values, encoding, |shape| matches!(Crs::new(&shape.crs.clone().into()), Ok(Some(_))))
}

fn any_shape(values: &ArrayRef, encoding: &str, test: impl Fn(&StatedShape) -> bool) -> bool {
    decode(values, encoding).is_ok_and(|shapes| shapes.iter().flatten().flatten().any(test))
}

/// Each row's shape. `encoding` says what nested lists stand for.
pub(super) fn decode(values: &ArrayRef, encoding: &str) -> Result<Vec<DecodedShape>> {
    if values.data_type().is_binary() {
        let wkb = cast(values, &DataType::LargeBinary)?;
        let cells = wkb.as_binary::<i64>().iter();
        return Ok(cells.map(|bytes| bytes.map_or(Ok(None), StatedShape::of_wkb)).collect());
    }

    if values.data_type().is_nested() {
        let shape_of = |row| {
            if values.is_null(row) {
                return Ok(None);
            }
            match from_nested(values, row, encoding) {
                Some(shape) => Ok(Some(StatedShape::from(shape))),
                None => Err(Error::data("the geometry is in no encoding that GeoParquet has")),
            }
        };
        return Ok((0..values.len()).map(shape_of).collect());
    }

    let texts = cast(values, &DataType::Utf8)?;
    Ok(texts.as_string::<i32>().iter().map(|text| text.map_or(Ok(None), from_text)).collect())
}

fn from_nested(values: &ArrayRef, row: usize, encoding: &str) -> Option<geo::Geometry> {
    Some(match encoding {
        "point" => geo::Point(coordinate(values, row)?).into(),
        "multipoint" => MultiPoint::from(list_of(coordinate, values, row)?).into(),
        "linestring" => line(values, row)?.into(),
        "multilinestring" => MultiLineString(list_of(line, values, row)?).into(),
        "polygon" => polygon(values, row)?.into(),
        "multipolygon" => MultiPolygon(list_of(polygon, values, row)?).into(),
        _ => return None,
    })
}

/// Every item of one row's list.
fn list_of<T>(
    item: impl Fn(&ArrayRef, usize) -> Option<T>,
    lists: &ArrayRef,
    row: usize,
) -> Option<Vec<T>> {
    let items = match lists.as_list_opt::<i32>() {
        Some(lists) => lists.value(row),
        None => lists.as_list_opt::<i64>()?.value(row),
    };
    (0..items.len()).map(|index| item(&items, index)).collect()
}

fn polygon(polygons: &ArrayRef, row: usize) -> Option<Polygon> {
    let mut rings = list_of(line, polygons, row)?.into_iter();
    let exterior = rings.next().unwrap_or(LineString(Vec::new()));
    Some(Polygon::new(exterior, rings.collect()))
}

fn line(lines: &ArrayRef, row: usize) -> Option<LineString> {
    list_of(coordinate, lines, row).map(LineString)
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

fn from_text(text: &str) -> DecodedShape {
    if matches!(text.trim(), "" | "null" | "None" | "NA") {
        return Ok(None);
    }
    match geojson_point(text) {
        Some(point) => Ok(Some(point)),
        None => StatedShape::of_text(text),
    }
}

/// A point, read without serde_json. That may be one bit out in a long decimal, which would make
/// another site of it.
fn geojson_point(text: &str) -> Option<StatedShape> {
    let object = members(text).ok()?;
    if member(&object, "type")? != "\"Point\"" {
        return None;
    }

    let coordinates = member(&object, "coordinates")?.strip_prefix('[')?.strip_suffix(']')?;
    let mut numbers = coordinates.split(',').map(|number| number.trim().parse().ok());
    let shape = geo::Point::new(numbers.next()??, numbers.next()??).into();

    let crs = member(&object, "crs").filter(|&crs| crs != "null");
    Some(StatedShape { shape, crs: crs.map(|crs| crs.trim_matches('"').to_owned()) })
}
