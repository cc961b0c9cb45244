//! Turns coordinates in any reference system into WGS 84 degrees.

mod projjson;

use geo::{Centroid, Coord, MapCoords};
use proj4rs::Proj;
use serde_json::Value as Json;

use super::{Point, centre_of};
use crate::words::excerpt;
use crate::{Error, Result};

const DEGREE: f64 = std::f64::consts::PI / 180.0;

pub(crate) struct Crs {
    /// Each gives radians, which the next takes: a projection, a datum, or one and then the other.
    steps: Vec<Proj>,
    /// The radians in a unit of coordinates that are not projected.
    unit: f64,
    /// The radians east of Greenwich that the steps count from.
    meridian: f64,
    wgs84: Proj,
}

/// The EPSG code in `EPSG:32610`, `srid:32610`, an OGC URN or URL, or at the end of WKT.
pub(crate) fn epsg_code(name: &str) -> Option<u16> {
    let name = name.trim().to_uppercase();
    let (before, code) = match name.strip_suffix("]]") {
        Some(wkt) => wkt.rsplit_once('[')?.1.rsplit_once(',')?,
        None => name.rsplit_once([':', '/']).unwrap_or(("EPSG", &name)),
    };
    let is_epsg = before.contains("EPSG") || before == "SRID";
    code.trim_matches([' ', '"']).parse().ok().filter(|_| is_epsg)
}

impl Crs {
    /// From PROJJSON, a name with an EPSG code, or a PROJ string. `None` for WGS 84 itself, and for
    /// a system that is not stated.
    pub fn new(described: &Json) -> Result<Option<Self>> {
        let name = described.as_str().map_or_else(|| projjson::identifier(described), String::from);
        let code = epsg_code(&name);
        if described.is_null() || name.ends_with("CRS84") || matches!(code, Some(0 | 4326)) {
            return Ok(None);
        }
        let named = || {
            let text = || name.starts_with('+').then(|| Proj::from_proj_string(&name).ok())?;
            Self::of(vec![code.map_or_else(text, by_code)?], DEGREE, 0.0)
        };
        projjson::read(described).or_else(named).map(Some).ok_or_else(|| {
            let name = excerpt(described["name"].as_str().unwrap_or(&name), 60);
            Error::data(format!("coordinates in {name} cannot be turned into degrees")).help(
                "convert them to EPSG:4326 first, or give a PROJ string with OPTIONS (crs = ...)",
            )
        })
    }

    fn of(steps: Vec<Proj>, unit: f64, meridian: f64) -> Option<Self> {
        let wgs84 = Proj::from_proj_string("+proj=longlat +datum=WGS84").ok()?;
        let usable = steps.iter().all(|step| step.has_inverse() && !step.is_geocent());
        usable.then_some(Self { steps, unit, meridian, wgs84 })
    }

    pub fn point(&self, x: f64, y: f64) -> Result<Point> {
        let outside = || Error::data(format!("({x}, {y}) lies outside its reference system"));
        let projected = self.metres_in_unit().is_some();
        let mut at = if projected { (x, y, 0.0) } else { (x * self.unit, y * self.unit, 0.0) };
        for step in &self.steps {
            proj4rs::transform::transform(step, &self.wgs84, &mut at).map_err(|_| outside())?;
        }
        let (lon, lat) = ((at.0 + self.meridian) / DEGREE, at.1 / DEGREE);
        // The way through radians must not move a point that was in degrees all along.
        match (Point::wrap(lon) - Point::wrap(x)).hypot(lat - y) {
            moved if !moved.is_finite() => Err(outside()),
            moved if moved < 1e-8 => Point::new(x, y),
            _ => Point::new((lon * 1e10).round() / 1e10, (lat * 1e10).round() / 1e10),
        }
    }

    /// The reverse of [`point`](Self::point).
    pub fn position(&self, point: Point) -> Option<[f64; 2]> {
        let mut at = (point.lon * DEGREE - self.meridian, point.lat * DEGREE, 0.0);
        for step in self.steps.iter().rev() {
            proj4rs::transform::transform(&self.wgs84, step, &mut at).ok()?;
        }
        let unit = if self.metres_in_unit().is_some() { 1.0 } else { self.unit };
        (at.0 + at.1).is_finite().then(|| [at.0 / unit, at.1 / unit])
    }

    /// `None` unless it is projected.
    pub fn metres_in_unit(&self) -> Option<f64> {
        self.steps.first().filter(|first| !first.is_latlong()).map(Proj::to_meter)
    }

    /// Where a shape stands: its centroid in its own plane, or `None` if it is empty.
    pub fn centre(&self, shape: &geo::Geometry) -> Result<Option<Point>> {
        let centre = match self.metres_in_unit().is_some() {
            true => shape.centroid().map(|centre| centre.x_y()).filter(|(x, _)| !x.is_nan()),
            false => centre_of(shape)?.map(|centre| (centre.lon, centre.lat)),
        };
        centre.map(|(x, y)| self.point(x, y)).transpose()
    }

    pub fn shape(&self, shape: &geo::Geometry) -> Result<geo::Geometry> {
        shape.try_map_coords(|at| self.point(at.x, at.y).map(|to| Coord { x: to.lon, y: to.lat }))
    }
}

fn by_code(code: u16) -> Option<Proj> {
    match code {
        // NAD27's own shift needs grid files. This is the mean for the contiguous US.
        4267 => Proj::from_proj_string("+proj=longlat +ellps=clrk66 +towgs84=-8,160,176").ok(),
        // proj4rs's definitions of these put points hundreds of kilometres from where PROJ does.
        2065 | 3167 | 5513 | 8044 | 8045 => None,
        _ => Proj::from_epsg_code(code).ok(),
    }
}
