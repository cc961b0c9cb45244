//! Decodes FlatGeobuf's shapes, without their heights and measures.
//!
//! A shape has all its vertices in one list, and another that says where each ring or line ends. A
//! multi-polygon or a collection has parts instead, which are shapes again.

use flatgeobuf::GeometryType;
use geo::{
    Coord, Geometry, GeometryCollection, LineString, MultiLineString, MultiPoint, MultiPolygon,
    Point, Polygon,
};

use crate::import::readers::features::{CURVED, Parsed};

/// `kind` is that of all the file's shapes, or `Unknown`. `None` for an empty shape.
pub(super) fn decode(stored: flatgeobuf::Geometry, kind: GeometryType) -> Parsed<Option<Geometry>> {
    let parts = || stored.parts().into_iter().flatten();
    if stored.xy().is_none_or(|xy| xy.len() < 2) && parts().next().is_none() {
        return Ok(None);
    }

    let kind = if kind == GeometryType::Unknown { stored.type_() } else { kind };
    Ok(match kind {
        GeometryType::Point => vertices(stored).first().map(|&vertex| Point(vertex).into()),
        GeometryType::MultiPoint => Some(MultiPoint::from(vertices(stored)).into()),
        GeometryType::LineString => Some(LineString(vertices(stored)).into()),
        GeometryType::MultiLineString => Some(MultiLineString(lines(stored)?).into()),
        GeometryType::Polygon => Some(polygon(stored)?.into()),
        GeometryType::MultiPolygon => {
            Some(MultiPolygon(parts().map(polygon).collect::<Parsed<_>>()?).into())
        }
        GeometryType::GeometryCollection => {
            let mut shapes = Vec::new();
            for part in parts() {
                shapes.extend(decode(part, GeometryType::Unknown)?);
            }
            Some(Geometry::GeometryCollection(GeometryCollection(shapes)))
        }
        _ => return Err(CURVED.into()),
    })
}

fn vertices(stored: flatgeobuf::Geometry) -> Vec<Coord> {
    let Some(xy) = stored.xy() else { return Vec::new() };
    (0..xy.len() / 2)
        .map(|index| Coord { x: xy.get(2 * index), y: xy.get(2 * index + 1) })
        .collect()
}

/// A shape of one line or ring need not say where that ends.
fn lines(stored: flatgeobuf::Geometry) -> Parsed<Vec<LineString>> {
    let vertices = vertices(stored);
    let Some(ends) = stored.ends().filter(|ends| !ends.is_empty()) else {
        return Ok(vec![LineString(vertices)]);
    };

    let mut lines = Vec::new();
    let mut start = 0;
    for end in ends {
        let line = vertices.get(start..end as usize).ok_or("its shape is damaged")?;
        lines.push(LineString(line.to_vec()));
        start = end as usize;
    }
    Ok(lines)
}

fn polygon(stored: flatgeobuf::Geometry) -> Parsed<Polygon> {
    let mut rings = lines(stored)?;
    let outline = rings.remove(0);
    Ok(Polygon::new(outline, rings))
}
