//! Geometries as files and statements spell them: WKT, GeoJSON and WKB.
//!
//! Each spelling has a way to name a reference system: EWKT's `SRID=4301;`, EWKB's header, and
//! GeoJSON's old `crs` member.

use geo::{BoundingRect, Centroid, CoordsIter, Densify, Euclidean, Geometry, MapCoords};
use geo_traits::to_geo::ToGeoGeometry;
use geojson::GeoJson;
use landql_core::{Error, Result};
use wkt::TryFromWkt;

use super::{Crs, Point};

/// The bit of EWKB's type that says that an SRID follows.
const HAS_SRID: u32 = 0x2000_0000;

/// A shape in its own coordinates.
pub struct StatedShape {
    pub shape: Geometry,
    /// The reference system that it names, as [`Crs::new`] reads it.
    pub crs: Option<String>,
}

impl From<Geometry> for StatedShape {
    fn from(shape: Geometry) -> Self {
        Self { shape, crs: None }
    }
}

impl StatedShape {
    /// Reads WKT, GeoJSON, or WKB in hexadecimal; `None` for an empty point in that.
    pub fn of_text(text: &str) -> Result<Option<Self>> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.starts_with('{') {
            return Self::of_geojson(text).map(Some);
        }
        match hex_bytes(text) {
            Some(bytes) => Self::of_wkb(&bytes),
            None => Self::of_wkt(text).map(Some),
        }
    }

    fn of_geojson(text: &str) -> Result<Self> {
        let unreadable =
            |error: geojson::Error| Error::invalid(format!("the GeoJSON cannot be read: {error}"));
        let document: GeoJson = text.parse().map_err(unreadable)?;

        // A collection, a feature and a geometry may each have the member.
        let (outer, features) = match &document {
            GeoJson::FeatureCollection(all) => (&all.foreign_members, &all.features[..]),
            GeoJson::Feature(one) => (&None, std::slice::from_ref(one)),
            GeoJson::Geometry(one) => (&one.foreign_members, &[][..]),
        };
        let mut members = vec![outer];
        for feature in features {
            members.push(&feature.foreign_members);
            members.extend(feature.geometry.as_ref().map(|geometry| &geometry.foreign_members));
        }
        let stated = members.into_iter().flatten().filter_map(|members| members.get("crs"));
        let mut systems: Vec<_> = stated.filter(|crs| !crs.is_null()).collect();
        systems.dedup();
        if systems.len() > 1 {
            return Err(Error::invalid("the GeoJSON names more than one reference system"));
        }

        let crs =
            systems.pop().map(|crs| crs.as_str().map_or_else(|| crs.to_string(), String::from));
        Ok(Self { shape: Geometry::try_from(document).map_err(unreadable)?, crs })
    }

    fn of_wkt(text: &str) -> Result<Self> {
        // The reader recurses once for each bracket.
        let depths = text.bytes().scan(0, |depth, byte| {
            *depth += i64::from(byte == b'(') - i64::from(byte == b')');
            Some(*depth)
        });
        if depths.max() > Some(32) {
            return Err(Error::invalid("the WKT is nested more than 32 deep"));
        }

        let (srid, wkt) = split_srid(text).unwrap_or((0, text));
        let shape = Geometry::try_from_wkt_str(wkt)
            .map_err(|error| Error::invalid(format!("the WKT cannot be read: {error}")))?;
        Ok(Self::with_srid(shape, srid))
    }

    /// `None` for an empty point.
    pub fn of_wkb(bytes: &[u8]) -> Result<Option<Self>> {
        let shape = wkb::reader::read_wkb(bytes)
            .map_err(|error| Error::invalid(format!("the WKB cannot be read: {error}")))?;

        // The header is a byte for the order of the rest, the type, and perhaps an SRID.
        let word = |at: usize| {
            let word = *bytes.get(at..)?.first_chunk()?;
            Some(if bytes[0] == 0 { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) })
        };
        let srid = word(1).filter(|kind| kind & HAS_SRID != 0).and_then(|_| word(5));
        Ok(shape.try_to_geometry().map(|shape| Self::with_srid(shape, srid.unwrap_or(0) as i32)))
    }

    /// PostGIS writes 0, and once wrote -1, for a system that is not known.
    fn with_srid(shape: Geometry, srid: i32) -> Self {
        Self { shape, crs: (srid > 0).then(|| format!("EPSG:{srid}")) }
    }
}

/// EWKT's SRID, and the WKT after it.
fn split_srid(text: &str) -> Option<(i32, &str)> {
    let (word, rest) = text.split_at_checked(5)?;
    let (srid, wkt) = word.eq_ignore_ascii_case("SRID=").then(|| rest.split_once(';'))??;
    Some((srid.trim().parse().ok()?, wkt))
}

/// The bytes of WKB as PostGIS prints it. It starts with its byte order, which is 0 or 1.
fn hex_bytes(text: &str) -> Option<Vec<u8>> {
    let digits = text.strip_prefix("\\x").unwrap_or(text);
    if !digits.starts_with("00") && !digits.starts_with("01") {
        return None;
    }
    let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// Whether a shape's text is WKT or GeoJSON that names no reference system.
pub fn is_plain_text(text: &str) -> bool {
    let text = text.trim_start();
    !text.starts_with(['0', '\\']) && split_srid(text).is_none() && !text.contains("\"crs\"")
}

/// Reads a shape from text, in WGS 84 degrees.
pub fn parse_shape(text: &str) -> Result<Geometry> {
    parse_shape_in(text, None)
}

/// The same for a shape that is in `crs`, unless it names a system itself.
pub fn parse_shape_in(text: &str, crs: Option<String>) -> Result<Geometry> {
    let stated = StatedShape::of_text(text)?.ok_or_else(|| Error::invalid("the shape is empty"))?;
    let crs = Crs::new(&stated.crs.or(crs).into()).map_err(|error| {
        Error::invalid(error.message()).help("convert the shape to EPSG:4326 first")
    })?;
    let Some(crs) = crs else { return Ok(stated.shape) };

    // An edge that is straight on a projection curves in degrees, by 2 cm in a kilometre.
    let shape = match crs.metres_in_unit().zip(stated.shape.bounding_rect()) {
        Some((metres, extent)) => {
            let longest_edge = (1000.0 / metres).max(extent.width().max(extent.height()) / 1000.0);
            with_short_edges(stated.shape, longest_edge)
        }
        None => stated.shape,
    };
    crs.shape(&shape)
}

fn with_short_edges(shape: Geometry, longest: f64) -> Geometry {
    if !shape.coords_iter().all(|at| (at.x + at.y).is_finite()) {
        return shape;
    }
    match shape {
        Geometry::Polygon(one) => Euclidean.densify(&one, longest).into(),
        Geometry::MultiPolygon(many) => Euclidean.densify(&many, longest).into(),
        Geometry::GeometryCollection(many) => Geometry::GeometryCollection(
            many.into_iter().map(|part| with_short_edges(part, longest)).collect(),
        ),
        other => other,
    }
}

/// Where a geometry stands: its centroid, or `None` if it is empty.
pub fn centre_of(shape: &Geometry) -> Result<Option<Point>> {
    let (west, east) = shape
        .coords_iter()
        .fold((f64::MAX, f64::MIN), |(west, east), at| (west.min(at.x), east.max(at.x)));
    // A shape on both sides of 180 degrees is joined up first.
    let joined = (east - west > 180.0 && west >= -180.0 && east <= 180.0)
        .then(|| shape.map_coords(|at| geo::Coord { x: at.x.rem_euclid(360.0), ..at }));
    let centre = joined.as_ref().unwrap_or(shape).centroid().filter(|centre| !centre.x().is_nan());
    centre.map(|centre| Point::new(centre.x(), centre.y())).transpose()
}
