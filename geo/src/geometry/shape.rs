//! Geometries as files and statements spell them: WKT, GeoJSON and WKB.
//!
//! Each spelling has a way to name a reference system: EWKT's `SRID=4301;`, EWKB's header, and
//! GeoJSON's old `crs` member.

use geo::Geometry;
use geo_traits::to_geo::ToGeoGeometry;
use geojson::GeoJson;
use landql_core::{Error, Result};
use wkt::TryFromWkt;

/// The bit of EWKB's type that says that an SRID follows.
const HAS_SRID: u32 = 0x2000_0000;

/// The WKT reader recurses once for each bracket, so deeper text could overflow the stack.
const MAX_WKT_DEPTH: i64 = 32;

/// A shape in its own coordinates.
pub struct StatedShape {
    pub shape: Geometry,
    /// The reference system that it names, as [`Crs::new`](crate::Crs::new) reads it.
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

        let mut systems = crs_members(&document);
        systems.dedup();
        if systems.len() > 1 {
            return Err(Error::invalid("the GeoJSON names more than one reference system"));
        }

        let crs =
            systems.pop().map(|crs| crs.as_str().map_or_else(|| crs.to_string(), String::from));
        Ok(Self { shape: Geometry::try_from(document).map_err(unreadable)?, crs })
    }

    fn of_wkt(text: &str) -> Result<Self> {
        let mut depth = 0;
        for byte in text.bytes() {
            depth += i64::from(byte == b'(') - i64::from(byte == b')');
            if depth > MAX_WKT_DEPTH {
                let message = format!("the WKT is nested more than {MAX_WKT_DEPTH} deep");
                return Err(Error::invalid(message));
            }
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
        let word_at = |offset: usize| {
            let word = *bytes.get(offset..)?.first_chunk()?;
            Some(if bytes[0] == 0 { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) })
        };
        let has_srid = word_at(1).is_some_and(|kind| kind & HAS_SRID != 0);
        let srid = if has_srid { word_at(5).unwrap_or(0) } else { 0 };

        Ok(shape.try_to_geometry().map(|shape| Self::with_srid(shape, srid as i32)))
    }

    /// PostGIS writes 0, and once wrote -1, for a system that is not known.
    fn with_srid(shape: Geometry, srid: i32) -> Self {
        Self { shape, crs: (srid > 0).then(|| format!("EPSG:{srid}")) }
    }
}

/// A document's `crs` members that are not null. A collection, a feature and a geometry may each
/// have one.
fn crs_members(document: &GeoJson) -> Vec<&serde_json::Value> {
    let (outer_members, features) = match document {
        GeoJson::FeatureCollection(collection) => {
            (&collection.foreign_members, &collection.features[..])
        }
        GeoJson::Feature(feature) => (&None, std::slice::from_ref(feature)),
        GeoJson::Geometry(geometry) => (&geometry.foreign_members, &[][..]),
    };

    let mut objects = vec![outer_members];
    for feature in features {
        objects.push(&feature.foreign_members);
        if let Some(geometry) = &feature.geometry {
            objects.push(&geometry.foreign_members);
        }
    }

    let stated = objects.into_iter().flatten().filter_map(|members| members.get("crs"));
    stated.filter(|crs| !crs.is_null()).collect()
}

/// EWKT's SRID, and the WKT after it.
fn split_srid(text: &str) -> Option<(i32, &str)> {
    let (prefix, rest) = text.split_at_checked("SRID=".len())?;
    if !prefix.eq_ignore_ascii_case("SRID=") {
        return None;
    }
    let (srid, wkt) = rest.split_once(';')?;
    Some((srid.trim().parse().ok()?, wkt))
}

/// The bytes of WKB as PostGIS prints it. It starts with its byte order, which is 0 or 1.
fn hex_bytes(text: &str) -> Option<Vec<u8>> {
    let digits = text.strip_prefix("\\x").unwrap_or(text);
    if !digits.starts_with("00") && !digits.starts_with("01") {
        return None;
    }
    let byte = |start: usize| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// Whether a shape's text is WKT or GeoJSON that names no reference system.
pub fn is_plain_text(text: &str) -> bool {
    let text = text.trim_start();
    let is_hex_wkb = text.starts_with(['0', '\\']);
    !is_hex_wkb && split_srid(text).is_none() && !text.contains("\"crs\"")
}
