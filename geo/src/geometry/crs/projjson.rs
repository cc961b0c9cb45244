//! Reads a reference system from its PROJJSON description, with or without an EPSG code.
//!
//! The description is put into PROJ strings, which proj4rs reads. Whatever is not understood gives
//! `None`.

use proj4rs::Proj;
use serde_json::Value as Json;

use super::epsg::{self, epsg_code};
use super::{Crs, DEGREE};

/// EPSG's names for projections, and PROJ's.
const METHODS: [(&str, &str); 32] = [
    ("Albers Equal Area", "aea"),
    ("American Polyconic", "poly"),
    ("Azimuthal Equidistant", "aeqd"),
    ("Cassini-Soldner", "cass"),
    ("Equal Earth", "eqearth"),
    ("Equidistant Conic", "eqdc"),
    ("Equidistant Cylindrical", "eqc"),
    ("Equidistant Cylindrical (Spherical)", "eqc"),
    ("Gnomonic", "gnom"),
    ("Hotine Oblique Mercator (variant A)", "omerc +no_uoff"),
    ("Hotine Oblique Mercator (variant B)", "omerc"),
    ("Lambert Azimuthal Equal Area", "laea"),
    ("Lambert Azimuthal Equal Area (Spherical)", "laea +R_A"),
    ("Lambert Conic Conformal (1SP)", "lcc"),
    ("Lambert Conic Conformal (2SP)", "lcc"),
    ("Lambert Cylindrical Equal Area", "cea"),
    ("Lambert Cylindrical Equal Area (Spherical)", "cea +R_A"),
    ("Mercator (variant A)", "merc"),
    ("Mercator (variant B)", "merc"),
    ("Miller Cylindrical", "mill +R_A"),
    ("Modified Azimuthal Equidistant", "aeqd"),
    ("Mollweide", "moll"),
    ("Oblique Stereographic", "sterea"),
    ("Orthographic", "ortho"),
    ("Polar Stereographic (variant A)", "stere"),
    ("Polar Stereographic (variant B)", "stere"),
    ("Popular Visualisation Pseudo Mercator", "webmerc"),
    ("Robinson", "robin"),
    ("Sinusoidal", "sinu"),
    ("Stereographic", "stere"),
    ("Transverse Mercator", "etmerc"),
    ("Transverse Mercator (South Orientated)", "etmerc +axis=wsu"),
];

/// The same for their parameters: by how their names start, the more particular first.
const PARAMETERS: [(&str, &str); 13] = [
    ("Latitude of 1st standard parallel", "lat_1"),
    ("Latitude of 2nd standard parallel", "lat_2"),
    ("Latitude of standard parallel", "lat_ts"),
    ("Latitude of", "lat_0"),
    ("Longitude of projection centre", "lonc"),
    ("Longitude of", "lon_0"),
    ("Azimuth", "alpha"),
    ("Angle from Rectified to Skew Grid", "gamma"),
    ("Scale factor", "k_0"),
    ("False easting", "x_0"),
    ("False northing", "y_0"),
    ("Easting at", "x_0"),
    ("Northing at", "y_0"),
];

/// Such as `EPSG:32610`.
pub(super) fn identifier(crs: &Json) -> String {
    let id = if crs["id"].is_null() { &crs["ids"][0] } else { &crs["id"] };
    format!("{}:{}", id["authority"], id["code"]).replace('"', "")
}

/// The degrees, metres or parts of one in a unit.
fn unit_size(unit: &Json) -> f64 {
    match unit["conversion_factor"].as_f64() {
        Some(radians) if unit["type"] == "AngularUnit" => radians / DEGREE,
        Some(size) => size,
        None => 1.0,
    }
}

/// A bare number, or a value with its unit.
fn measure(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| Some(value["value"].as_f64()? * unit_size(&value["unit"])))
}

pub(super) fn read(crs: &Json) -> Option<Crs> {
    match crs["type"].as_str()? {
        "CompoundCRS" => {
            // The first component is the horizontal one. If that is WGS 84, it needs no steps.
            let horizontal = Crs::new(&crs["components"][0]).ok()?;
            horizontal.or_else(|| Crs::from_steps(vec![], DEGREE, 0.0))
        }
        "BoundCRS" => horizontal(&crs["source_crs"], helmert(&crs["transformation"])),
        _ => horizontal(crs, None),
    }
}

/// `shift` is the datum's, as PROJ writes it. Without one, the datum's EPSG code gives it.
pub(super) fn horizontal(crs: &Json, shift: Option<String>) -> Option<Crs> {
    let base = match crs["type"].as_str()? {
        "ProjectedCRS" => &crs["base_crs"],
        "GeographicCRS" => crs,
        _ => return None,
    };
    let datum = if base["datum"].is_null() { &base["datum_ensemble"] } else { &base["datum"] };
    let ellipsoid = ellipsoid(&datum["ellipsoid"])?;

    // Southing and then westing is not an order that the projections here know.
    let axes = &crs["coordinate_system"]["axis"];
    if axes[1]["direction"] == "west" {
        return None;
    }
    let unit = unit_size(&axes[0]["unit"]);

    let mut steps = Vec::new();
    if crs["type"] == "ProjectedCRS" {
        let projection = projection(&crs["conversion"])?;
        let text = format!("{projection} {ellipsoid} +to_meter={unit}");
        steps.push(Proj::from_proj_string(&text).ok()?);
    }

    let datum_step = match shift {
        Some(shift) => Proj::from_proj_string(&format!("+proj=longlat {ellipsoid} {shift}")).ok(),
        None => epsg_code(&identifier(base)).and_then(epsg::definition).filter(Proj::is_latlong),
    };
    let mut prime_meridian = measure(&datum["prime_meridian"]["longitude"]).unwrap_or(0.0) * DEGREE;
    if let Some(step) = datum_step {
        // A step that knows the prime meridian applies it, and it must not be applied twice.
        if step.from_greenwich() != 0.0 {
            prime_meridian = 0.0;
        }
        steps.push(step);
    }
    Crs::from_steps(steps, unit * DEGREE, prime_meridian)
}

/// As PROJ writes it. An inverse flattening of 0 means a sphere.
fn ellipsoid(shape: &Json) -> Option<String> {
    let Some(major) = measure(&shape["semi_major_axis"]) else {
        return Some(format!("+R={}", measure(&shape["radius"])?));
    };
    Some(match measure(&shape["inverse_flattening"]) {
        Some(0.0) => format!("+R={major}"),
        Some(inverse) => format!("+a={major} +rf={inverse}"),
        None => format!("+a={major} +b={}", measure(&shape["semi_minor_axis"])?),
    })
}

/// A projection and its parameters, as PROJ writes them.
fn projection(conversion: &Json) -> Option<String> {
    let method = conversion["method"]["name"].as_str()?;
    let &(_, name) = METHODS.iter().find(|(known, _)| *known == method)?;

    let mut text = format!("+proj={name}");
    for parameter in conversion["parameters"].as_array()? {
        let written = parameter["name"].as_str()?;
        let value = measure(parameter)?;
        let &(_, key) = PARAMETERS.iter().find(|(prefix, _)| written.starts_with(prefix))?;

        // For some projections PROJ wants a latitude under another key, or under two.
        text += &match key {
            "lat_1" if method.contains("Cylindrical") || name == "merc" => {
                format!(" +lat_ts={value}")
            }
            "lat_0" if method.ends_with("(1SP)") => format!(" +lat_0={value} +lat_1={value}"),
            "lat_ts" => format!(" +lat_ts={value} +lat_0={}", 90_f64.copysign(value)),
            _ => format!(" +{key}={value}"),
        };
    }
    Some(text)
}

/// A datum's shift to WGS 84, if it is one of three or seven parameters.
fn helmert(transformation: &Json) -> Option<String> {
    let method = transformation["method"]["name"].as_str()?;
    // PROJ takes rotations in arc seconds, with the sign of the position vector convention, and
    // the scale in parts per million.
    let rotation_scale = if method.starts_with("Coordinate Frame") { -3600.0 } else { 3600.0 };

    let mut terms = Vec::new();
    for parameter in transformation["parameters"].as_array()? {
        let scale = match parameter["name"].as_str()? {
            name if name.ends_with("-axis translation") => 1.0,
            name if name.ends_with("-axis rotation") => rotation_scale,
            "Scale difference" => 1e6,
            _ => return None,
        };
        terms.push((measure(parameter)? * scale).to_string());
    }
    Some(format!("+towgs84={}", terms.join(",")))
}
