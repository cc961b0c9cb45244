//! Turns coordinates in any reference system into WGS 84 degrees.

mod projjson;
mod wkt;

use geo::{Centroid, Coord, MapCoords};
use landql_core::words::excerpt;
use landql_core::{Error, Result};
use proj4rs::Proj;
use serde_json::Value as Json;

use super::{Point, centre_of};

const DEGREE: f64 = std::f64::consts::PI / 180.0;

pub struct Crs {
    /// Each gives radians, which the next takes: a projection, a datum, or one and then the other.
    steps: Vec<Proj>,
    /// The radians in a unit of coordinates that are not projected.
    unit: f64,
    /// The radians east of Greenwich that the steps count from.
    meridian: f64,
    wgs84: Proj,
}

/// The EPSG code in `EPSG:32610`, `srid:32610`, an OGC URN or URL, or at the end of WKT.
pub fn epsg_code(name: &str) -> Option<u16> {
    let name = name.trim().to_uppercase();
    let (before, code) = match name.strip_suffix("]]") {
        Some(wkt) => wkt.rsplit_once('[')?.1.rsplit_once(',')?,
        None => name.rsplit_once([':', '/']).unwrap_or(("EPSG", &name)),
    };
    let is_epsg = before.contains("EPSG") || before == "SRID";
    // A column of codes that has a gap is saved as floats.
    match code.trim_matches([' ', '"']).trim_end_matches(".0") {
        // Esri's and Google's own numbers for Web Mercator.
        "102100" | "900913" => Some(3857),
        code => code.parse().ok().filter(|_| is_epsg),
    }
}

/// The EPSG code of degrees on a common datum, by its short name or by Esri's or GDAL's.
fn datum_code(name: &str) -> Option<u16> {
    const DATUMS: [(u16, &[&str]); 18] = [
        (4326, &["wgs84", "wgs1984"]),
        (4269, &["nad83", "northamerican1983", "northamericandatum1983"]),
        (4267, &["nad27", "northamerican1927", "northamericandatum1927"]),
        (4258, &["etrs89", "etrs1989"]),
        (4283, &["gda94", "gda1994"]),
        (4230, &["ed50", "european1950", "europeandatum1950"]),
        (4277, &["osgb36", "osgb1936"]),
        (4301, &["tokyo"]),
        (4289, &["amersfoort"]),
        (4314, &["dhdn", "deutscheshauptdreiecksnetz"]),
        (4284, &["pulkovo1942"]),
        (4202, &["agd66", "australian1966"]),
        (4756, &["vn2000", "vietnam2000"]),
        (4121, &["ggrs87", "ggrs1987"]),
        (4141, &["israel"]),
        (4618, &["sad69", "southamerican1969"]),
        (4210, &["arc1960"]),
        (4313, &["bd72", "belge1972"]),
    ];
    let name = name.to_lowercase();
    let letters = name.strip_prefix("d_").unwrap_or(&name).chars();
    let plain: String = letters.filter(|letter| letter.is_alphanumeric()).collect();
    DATUMS.iter().find(|(_, names)| names.contains(&&plain[..])).map(|(code, _)| *code)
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
        let name = name_of(described);
        if let Ok(object @ Json::Object(_)) = serde_json::from_str(&name) {
            return Self::new(&object);
        }

        let code = epsg_code(&name).or_else(|| datum_code(&name));
        if described.is_null() || name.ends_with("CRS84") || matches!(code, Some(0 | 4326)) {
            return Ok(None);
        }
        let named = || {
            let text = || name.starts_with('+').then(|| Proj::from_proj_string(&name).ok())?;
            Self::of(vec![code.map_or_else(text, by_code)?], DEGREE, 0.0)
        };
        let found = projjson::read(described).or_else(named).or_else(|| wkt::read(&name));
        found.map(Some).ok_or_else(|| {
            let title = described["name"].as_str().or_else(|| wkt::name(&name));
            let name = excerpt(title.unwrap_or(&name), 60);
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

    /// Whether it is in degrees, and those differ from WGS 84's.
    pub fn shifts_degrees(&self) -> bool {
        let probe = Point { lon: 10.0, lat: 45.0 };
        self.metres_in_unit().is_none() && self.point(probe.lon, probe.lat).ok() != Some(probe)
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
