//! Reads a placemark's shape, without its altitudes.

use geo::{
    Coord, Geometry, GeometryCollection, LineString, MultiLineString, MultiPoint, MultiPolygon,
    Point, Polygon,
};
use landql_core::words::excerpt;
use roxmltree::Node;

use super::{child, text_of};
use crate::import::readers::features::Parsed;

/// `None` if it has no shape, or an empty one.
pub(super) fn of_placemark(placemark: Node) -> Parsed<Option<Geometry>> {
    // The parts of a MultiGeometry may be MultiGeometries again, and all are taken as one list.
    let mut parts = Vec::new();
    let mut is_multiple = false;
    let mut pending: Vec<Node> = placemark.children().rev().collect();
    while let Some(node) = pending.pop() {
        match node.tag_name().name() {
            "MultiGeometry" => {
                is_multiple = true;
                pending.extend(node.children().rev());
            }
            "Point" => parts.extend(vertices(node)?.first().map(|&at| Point(at).into())),
            "LineString" | "LinearRing" => parts.extend(line(node)?.map(Geometry::from)),
            "Polygon" => parts.extend(polygon(node)?.map(Geometry::from)),
            other @ ("Track" | "MultiTrack" | "Model") => {
                return Err(format!("it is a {other}, and not a point, a line or a polygon"));
            }
            _ => {}
        }
    }

    if parts.is_empty() || (parts.len() == 1 && !is_multiple) {
        return Ok(parts.pop());
    }
    Ok(Some(combine(parts)))
}

/// Parts of one kind make a multi-point, -line or -polygon, and any others a collection.
fn combine(parts: Vec<Geometry>) -> Geometry {
    fn all_of<T: TryFrom<Geometry>>(parts: &[Geometry]) -> Option<Vec<T>> {
        parts.iter().map(|part| part.clone().try_into().ok()).collect()
    }

    if let Some(polygons) = all_of(&parts) {
        MultiPolygon(polygons).into()
    } else if let Some(lines) = all_of(&parts) {
        MultiLineString(lines).into()
    } else if let Some(points) = all_of(&parts) {
        MultiPoint(points).into()
    } else {
        Geometry::GeometryCollection(GeometryCollection(parts))
    }
}

fn polygon(node: Node) -> Parsed<Option<Polygon>> {
    let rings = |tag: &str| -> Parsed<Vec<LineString>> {
        let boundaries = node.children().filter(|boundary| boundary.has_tag_name(tag));
        let rings = boundaries.flat_map(|boundary| boundary.children());
        rings.filter_map(|ring| line(ring).transpose()).collect()
    };

    let Some(outline) = rings("outerBoundaryIs")?.into_iter().next() else { return Ok(None) };
    Ok(Some(Polygon::new(outline, rings("innerBoundaryIs")?)))
}

fn line(node: Node) -> Parsed<Option<LineString>> {
    let vertices = vertices(node)?;
    Ok((!vertices.is_empty()).then_some(LineString(vertices)))
}

/// An element's `coordinates`: `lon,lat` or `lon,lat,altitude`, with spaces between vertices.
fn vertices(node: Node) -> Parsed<Vec<Coord>> {
    let Some(text) = child(node, "coordinates").map(text_of) else { return Ok(Vec::new()) };

    // Files that were typed by hand have spaces round their commas too.
    let text = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    let parse = |vertex: &str| {
        let mut numbers = vertex.split(',').map(|number| number.parse().ok());
        let coordinate = Coord { x: numbers.next()??, y: numbers.next()?? };
        (numbers.count() <= 1).then_some(coordinate)
    };
    let unreadable = |vertex| format!("'{}' is not a longitude and latitude", excerpt(vertex, 40));
    text.split_whitespace().map(|vertex| parse(vertex).ok_or_else(|| unreadable(vertex))).collect()
}
