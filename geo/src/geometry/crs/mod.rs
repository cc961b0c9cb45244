//! Turns coordinates in any coordinate reference system (CRS) into WGS 84 degrees.
//!
//! A system may be described by an EPSG code (`epsg`), in PROJJSON (`projjson`), in WKT (`wkt` and
//! `wkt2`) or as a PROJ string. Each becomes a short pipeline of proj4rs transforms: the inverse of
//! a projection, and a shift of datum.

mod epsg;
mod projjson;
mod wkt;
mod wkt2;

use geo::{Centroid, Coord, Geometry, MapCoords};
use landql_core::words::excerpt;
use landql_core::{Error, Result};
use proj4rs::Proj;
use serde_json::Value as Json;

pub use self::epsg::epsg_code;
use super::centre_of;
use crate::Point;

/// In radians.
const DEGREE: f64 = std::f64::consts::PI / 180.0;

/// A conversion that moves a point by fewer degrees than this has only added rounding error.
const NEGLIGIBLE_DEGREES: f64 = 1e-8;

pub struct Crs {
    /// Each gives radians, which the next takes: a projection, a datum, or one and then the other.
    steps: Vec<Proj>,
    /// The radians in a unit of coordinates that are not projected.
    radians_in_unit: f64,
    /// The radians east of Greenwich that the steps count from.
    prime_meridian: f64,
    wgs84: Proj,
}

/// What a system is called. GeoJSON's old `crs` member has a name, a code or a link.
fn name_of(described: &Json) -> String {
    let properties = &described["properties"];
    let names = [described, &properties["name"], &properties["code"], &properties["href"]];
    match names.into_iter().find(|name| name.is_string() || name.is_number()) {
        Some(Json::String(name)) => name.trim_start_matches('\u{feff}').trim().to_owned(),
        Some(code) => code.to_string(),
        None => projjson::identifier(described),
    }
}

impl Crs {
    /// From PROJJSON, WKT, a name with an EPSG code, a datum's name, a PROJ string, or GeoJSON's
    /// old `crs` member. `None` for WGS 84 itself, and for a system that is not stated.
    pub fn new(described: &Json) -> Result<Option<Self>> {
        // A description in JSON may itself arrive as a string.
        let name = name_of(described);
        if let Ok(object @ Json::Object(_)) = serde_json::from_str(&name) {
            return Self::new(&object);
        }

        let code = epsg_code(&name).or_else(|| epsg::datum_code(&name));
        if described.is_null() || name.ends_with("CRS84") || matches!(code, Some(0 | 4326)) {
            return Ok(None);
        }

        let crs = projjson::read(described)
            .or_else(|| Self::from_code_or_proj_string(code, &name))
            .or_else(|| wkt::read(&name))
            .or_else(|| wkt2::read(&name));
        if crs.is_none() {
            let title = described["name"].as_str().or_else(|| wkt::name(&name));
            let title = excerpt(title.unwrap_or(&name), 60);
            let message = format!("coordinates in {title} cannot be turned into degrees");
            return Err(Error::data(message).help(
                "give an EPSG code or a PROJ string with OPTIONS (crs = ...), or convert them to \
                EPSG:4326 first",
            ));
        }
        Ok(crs)
    }

    fn from_code_or_proj_string(code: Option<u16>, text: &str) -> Option<Self> {
        let step = match code {
            Some(code) => epsg::definition(code)?,
            None if text.starts_with('+') => Proj::from_proj_string(text).ok()?,
            None => return None,
        };
        Self::from_steps(vec![step], DEGREE, 0.0)
    }

    fn from_steps(steps: Vec<Proj>, radians_in_unit: f64, prime_meridian: f64) -> Option<Self> {
        let wgs84 = Proj::from_proj_string("+proj=longlat +datum=WGS84").ok()?;
        let is_usable = steps.iter().all(|step| step.has_inverse() && !step.is_geocent());
        is_usable.then_some(Self { steps, radians_in_unit, prime_meridian, wgs84 })
    }

    /// The point that has these coordinates in the system.
    pub fn point(&self, x: f64, y: f64) -> Result<Point> {
        let outside = || Error::data(format!("({x}, {y}) lies outside its reference system"));

        let scale = self.input_scale();
        let mut xyz = (x * scale, y * scale, 0.0);
        for step in &self.steps {
            proj4rs::transform::transform(step, &self.wgs84, &mut xyz).map_err(|_| outside())?;
        }
        let lon = (xyz.0 + self.prime_meridian) / DEGREE;
        let lat = xyz.1 / DEGREE;

        let moved = (Point::wrap(lon) - Point::wrap(x)).hypot(lat - y);
        if !moved.is_finite() {
            return Err(outside());
        }
        // The way through radians must not move a point that was in degrees all along.
        if moved < NEGLIGIBLE_DEGREES {
            return Point::new(x, y);
        }
        let rounded = |degrees: f64| (degrees * 1e10).round() / 1e10;
        Point::new(rounded(lon), rounded(lat))
    }

    /// The reverse of [`point`](Self::point).
    pub fn position(&self, point: Point) -> Option<[f64; 2]> {
        let mut xyz = (point.lon * DEGREE - self.prime_meridian, point.lat * DEGREE, 0.0);
        for step in self.steps.iter().rev() {
            proj4rs::transform::transform(&self.wgs84, step, &mut xyz).ok()?;
        }

        let (x, y, _) = xyz;
        let scale = self.input_scale();
        (x + y).is_finite().then(|| [x / scale, y / scale])
    }

    /// What coordinates are multiplied by for the first step, which takes projected ones as they
    /// are and angles in radians.
    fn input_scale(&self) -> f64 {
        if self.is_projected() { 1.0 } else { self.radians_in_unit }
    }

    fn is_projected(&self) -> bool {
        self.metres_in_unit().is_some()
    }

    /// `None` unless it is projected.
    pub fn metres_in_unit(&self) -> Option<f64> {
        self.steps.first().filter(|first| !first.is_latlong()).map(Proj::to_meter)
    }

    /// Whether it is in degrees, and those differ from WGS 84's.
    pub fn shifts_degrees(&self) -> bool {
        let probe = Point { lon: 10.0, lat: 45.0 };
        !self.is_projected() && self.point(probe.lon, probe.lat).ok() != Some(probe)
    }

    /// Where a shape stands: its centroid in its own plane, or `None` if it is empty.
    pub fn centre(&self, shape: &Geometry) -> Result<Option<Point>> {
        let centre = if self.is_projected() {
            shape.centroid().map(|centre| centre.x_y()).filter(|(x, _)| !x.is_nan())
        } else {
            centre_of(shape)?.map(|centre| (centre.lon, centre.lat))
        };
        centre.map(|(x, y)| self.point(x, y)).transpose()
    }

    /// The shape with each of its vertices in WGS 84 degrees.
    pub fn shape(&self, shape: &Geometry) -> Result<Geometry> {
        shape.try_map_coords(|vertex| {
            let point = self.point(vertex.x, vertex.y)?;
            Ok(Coord { x: point.lon, y: point.lat })
        })
    }
}
