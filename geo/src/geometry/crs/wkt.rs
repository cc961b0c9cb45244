//! Reads a reference system from WKT 1 that has no EPSG code, as a `.prj` file holds it.
//!
//! The text is parsed into a tree, and put into PROJJSON's words for [`projjson`] to read. Whatever
//! is not understood gives `None`, so that the system is refused and not misread.

use serde_json::{Value as Json, json};

use super::epsg::datum_code;
use super::{Crs, DEGREE, projjson};

/// Esri's and GDAL's names for projections, in lower case, and EPSG's.
const METHODS: [(&str, &str); 28] = [
    ("albers", "Albers Equal Area"),
    ("albers_conic_equal_area", "Albers Equal Area"),
    ("azimuthal_equidistant", "Azimuthal Equidistant"),
    ("cassini", "Cassini-Soldner"),
    ("cylindrical_equal_area", "Lambert Cylindrical Equal Area"),
    ("double_stereographic", "Oblique Stereographic"),
    ("equal_earth", "Equal Earth"),
    ("equidistant_conic", "Equidistant Conic"),
    ("equidistant_cylindrical", "Equidistant Cylindrical"),
    ("gauss_kruger", "Transverse Mercator"),
    ("hotine_oblique_mercator", "Hotine Oblique Mercator (variant A)"),
    ("hotine_oblique_mercator_azimuth_center", "Hotine Oblique Mercator (variant B)"),
    ("hotine_oblique_mercator_azimuth_natural_origin", "Hotine Oblique Mercator (variant A)"),
    ("lambert_azimuthal_equal_area", "Lambert Azimuthal Equal Area"),
    ("lambert_conformal_conic", "Lambert Conic Conformal (2SP)"),
    ("lambert_conformal_conic_1sp", "Lambert Conic Conformal (1SP)"),
    ("lambert_conformal_conic_2sp", "Lambert Conic Conformal (2SP)"),
    ("mercator", "Mercator (variant B)"),
    ("mercator_1sp", "Mercator (variant A)"),
    ("mercator_auxiliary_sphere", "Popular Visualisation Pseudo Mercator"),
    ("mollweide", "Mollweide"),
    ("oblique_stereographic", "Oblique Stereographic"),
    ("polyconic", "American Polyconic"),
    ("robinson", "Robinson"),
    ("sinusoidal", "Sinusoidal"),
    ("stereographic_north_pole", "Polar Stereographic (variant B)"),
    ("stereographic_south_pole", "Polar Stereographic (variant B)"),
    ("transverse_mercator", "Transverse Mercator"),
];

/// The same for their parameters.
const PARAMETERS: [(&str, &str); 11] = [
    ("central_meridian", "Longitude of natural origin"),
    ("longitude_of_center", "Longitude of natural origin"),
    ("latitude_of_origin", "Latitude of natural origin"),
    ("latitude_of_center", "Latitude of natural origin"),
    ("standard_parallel_1", "Latitude of 1st standard parallel"),
    ("standard_parallel_2", "Latitude of 2nd standard parallel"),
    ("azimuth", "Azimuth"),
    ("rectified_grid_angle", GRID_ANGLE),
    ("scale_factor", "Scale factor"),
    ("false_easting", "False easting"),
    ("false_northing", "False northing"),
];

const GRID_ANGLE: &str = "Angle from Rectified to Skew Grid";

/// Deeper nesting than any system needs.
const MAX_DEPTH: usize = 8;

/// In metres.
const WGS84_SEMI_MAJOR_AXIS: f64 = 6_378_137.0;

/// Such as `UNIT["Meter",1.0]`.
pub(super) struct Node<'a> {
    pub keyword: &'a str,
    /// Its names and numbers.
    pub values: Vec<&'a str>,
    pub children: Vec<Self>,
}

impl<'a> Node<'a> {
    /// Parses the node that some text starts with, and returns the rest too.
    pub fn parse(text: &'a str, depth: usize) -> Option<(Self, &'a str)> {
        if depth >= MAX_DEPTH {
            return None;
        }

        let (keyword, mut rest) = text.split_once('[')?;
        let mut node = Self { keyword: keyword.trim(), values: Vec::new(), children: Vec::new() };
        loop {
            rest = rest.trim_start_matches(|letter: char| letter == ',' || letter.is_whitespace());
            if let Some(after) = rest.strip_prefix(']') {
                return Some((node, after));
            }
            if let Some(quoted) = rest.strip_prefix('"') {
                let (name, after) = quoted.split_once('"')?;
                node.values.push(name);
                rest = after;
                continue;
            }

            // A bare word is a child's keyword if a bracket follows it, and otherwise a value.
            let end = rest.find([',', '[', ']'])?;
            if rest[end..].starts_with('[') {
                let (child, after) = Self::parse(rest, depth + 1)?;
                node.children.push(child);
                rest = after;
            } else {
                node.values.push(rest[..end].trim());
                rest = &rest[end..];
            }
        }
    }

    pub fn children_named(&self, keyword: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.keyword == keyword)
    }

    pub fn child(&self, keyword: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.keyword == keyword)
    }

    pub fn name(&self) -> String {
        self.values.first().map(|name| name.to_lowercase()).unwrap_or_default()
    }

    pub fn number(&self, index: usize) -> Option<f64> {
        self.values.get(index)?.parse().ok()
    }
}

/// The name that some WKT gives its system.
pub(super) fn name(text: &str) -> Option<&str> {
    let (root, _) = Node::parse(text, 0)?;
    root.values.first().copied()
}

/// Whether an ellipsoid is that of a modern datum, or a sphere, so that it needs no shift.
pub(super) fn is_like_wgs84(major: f64, inverse_flattening: f64) -> bool {
    major == WGS84_SEMI_MAJOR_AXIS || inverse_flattening == 0.0
}

pub(super) fn read(text: &str) -> Option<Crs> {
    let (root, _) = Node::parse(text, 0)?;
    // A compound system has the projected one as a child.
    let root = root.child("PROJCS").unwrap_or(&root);
    let base = if root.keyword == "GEOGCS" { root } else { root.child("GEOGCS")? };

    // Only degrees from Greenwich are understood.
    let is_in_degrees = (base.child("UNIT")?.number(1)? / DEGREE - 1.0).abs() < 1e-6;
    if !is_in_degrees || base.child("PRIMEM")?.number(1)? != 0.0 {
        return None;
    }

    // A datum must say how it lies, or be a known one, or be as good as WGS 84 by its shape.
    let datum = base.child("DATUM")?;
    let major = datum.child("SPHEROID")?.number(1)?;
    let inverse_flattening = datum.child("SPHEROID")?.number(2)?;
    let shift = datum.child("TOWGS84").map(|terms| format!("+towgs84={}", terms.values.join(",")));
    let stated_code = base.child("AUTHORITY").and_then(|id| id.values.get(1)?.parse().ok());
    let code = stated_code.or_else(|| datum_code(&datum.name()));
    if shift.is_none() && code.is_none() && !is_like_wgs84(major, inverse_flattening) {
        return None;
    }

    let mut crs = json!({
        "type": "GeographicCRS",
        "id": {"authority": "EPSG", "code": code},
        "datum": {"ellipsoid": {"semi_major_axis": major, "inverse_flattening": inverse_flattening}},
    });
    if root.keyword == "PROJCS" {
        let metres = root.child("UNIT")?.number(1)?;
        crs = json!({
            "type": "ProjectedCRS",
            "base_crs": crs,
            "conversion": conversion(root, metres)?,
            "coordinate_system": {"axis": [{"unit": {"conversion_factor": metres}}]},
        });
    }
    projjson::horizontal(&crs, shift)
}

/// A projection and its parameters. `metres` are those in the unit of its false origin.
fn conversion(system: &Node, metres: f64) -> Option<Json> {
    let written = system.child("PROJECTION")?.name();
    let &(_, mut method) = METHODS.iter().find(|(known, _)| *known == written)?;

    // WKT 1 has no word for the spherical form that this system uses, which is 20 km from the other.
    let is_national_atlas = system.name().replace('_', " ").contains("national atlas equal area");
    if is_national_atlas && method == "Lambert Azimuthal Equal Area" {
        method = "Lambert Azimuthal Equal Area (Spherical)";
    }

    let mut parameters = Vec::new();
    for parameter in system.children_named("PARAMETER") {
        // GDAL writes EPSG's own names where Esri has none for the method.
        let stated = parameter.name();
        let as_epsg = PARAMETERS.iter().find(|(_, epsg)| epsg.eq_ignore_ascii_case(&stated));
        let written = as_epsg.map_or(&stated[..], |&(known, _)| known);
        let value = parameter.number(1)?;
        let name = match written {
            "auxiliary_sphere_type" if value == 0.0 => continue,
            "standard_parallel_1" if method.starts_with("Polar") => "Latitude of standard parallel",
            "longitude_of_center" if method.starts_with("Hotine") => {
                "Longitude of projection centre"
            }
            _ => PARAMETERS.iter().find(|(known, _)| *known == written)?.1,
        };
        let value = if written.starts_with("false_") { value * metres } else { value };
        parameters.push(json!({"name": name, "value": value}));
    }

    // Esri leaves out the grid's angle where it is the same as the azimuth.
    let value_of =
        |name: &str| Some(parameters.iter().find(|one| one["name"] == name)?["value"].clone());
    if let (Some(azimuth), None) = (value_of("Azimuth"), value_of(GRID_ANGLE)) {
        parameters.push(json!({"name": GRID_ANGLE, "value": azimuth}));
    }
    Some(json!({"method": {"name": method}, "parameters": parameters}))
}
