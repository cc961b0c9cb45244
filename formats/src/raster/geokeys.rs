//! A GeoTIFF's reference system, to and from its GeoKeys.
//!
//! The keys are a directory in one tag. Each entry is four shorts: the key, the tag that holds its
//! value (0 for the entry itself), a count, and the value or its index. Most files give an EPSG
//! code. The others spell out a method and its parameters, which become a PROJ string.

use std::collections::BTreeMap;

use landql_core::Result;
use tiff::decoder::IfdDecoder;
use tiff::tags::Tag;

use super::Projection;

// The keys.
const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const GEOGRAPHIC_CRS: u16 = 2048;
const DATUM: u16 = 2050;
const ELLIPSOID: u16 = 2056;
const PROJECTED_CRS: u16 = 3072;
const CONVERSION: u16 = 3074;
const METHOD: u16 = 3075;
const UNIT: u16 = 3076;
const UNIT_SIZE: u16 = 3077;
/// The first key after those of projections.
const VERTICAL_CRS: u16 = 4096;

// Their values.
const MODEL_PROJECTED: u16 = 1;
const MODEL_GEOGRAPHIC: u16 = 2;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
const USER_DEFINED: u16 = 32767;

/// The codes of the metre, the foot and the US survey foot, and the metres in each.
const UNITS: [(u16, f64); 3] = [(9001, 1.0), (9002, 0.3048), (9003, 1200.0 / 3937.0)];

/// The code of each method, and PROJ's name for it.
const METHODS: [(u16, &str); 7] = [
    (1, "etmerc"),
    (8, "lcc"),
    (10, "laea"),
    (11, "aea"),
    (12, "aeqd"),
    (13, "eqdc"),
    (24, "sinu"),
];

/// PROJ's name for each parameter, and its keys, of which a projection uses one.
const PARAMETERS: [(&str, &[u16]); 10] = [
    ("lat_1", &[3078]),
    ("lat_2", &[3079]),
    ("lon_0", &[3080, 3084, 3088]),
    ("lat_0", &[3081, 3085, 3089]),
    ("x_0", &[3082, 3086]),
    ("y_0", &[3083, 3087]),
    ("k_0", &[3092]),
    ("a", &[2057]),
    ("b", &[2058]),
    ("rf", &[2059]),
];

/// WGS 84, and the systems within about two metres of it: NAD83, ETRS89 and GDA94.
const NEAR_WGS84: [u16; 4] = [4326, 4269, 4258, 4283];

/// The ellipsoids GRS 1980 and WGS 84.
const WGS84_ELLIPSOIDS: [u16; 2] = [7019, 7030];

/// The value of each key that is a number.
pub(super) struct GeoKeys(BTreeMap<u16, f64>);

impl GeoKeys {
    pub fn read(tags: &mut IfdDecoder) -> Self {
        let doubles = tags.get_tag_f64_vec(Tag::GeoDoubleParamsTag).unwrap_or_default();
        let directory = tags.get_tag_u16_vec(Tag::GeoKeyDirectoryTag).unwrap_or_default();

        // The first entry is the directory's header.
        let mut values = BTreeMap::new();
        for &[key, tag, _, value] in directory.as_chunks().0.iter().skip(1) {
            if tag == 0 {
                values.insert(key, value.into());
            } else if tag == Tag::GeoDoubleParamsTag.to_u16()
                && let Some(&double) = doubles.get(usize::from(value))
            {
                values.insert(key, double);
            }
        }
        Self(values)
    }

    /// A key's value, unless it is undefined or user-defined.
    fn code(&self, key: u16) -> Option<u16> {
        self.0.get(&key).map(|&code| code as u16).filter(|code| (1..USER_DEFINED).contains(code))
    }

    pub fn pixel_is_point(&self) -> bool {
        self.code(RASTER_TYPE) == Some(PIXEL_IS_POINT)
    }

    /// Whether they say anything of a reference system, even if it cannot be read.
    pub fn describe_a_system(&self) -> bool {
        self.0.contains_key(&MODEL_TYPE)
    }

    /// An EPSG code or a PROJ string.
    pub fn crs(&self) -> Option<String> {
        match self.epsg_code() {
            Some(code) => Some(format!("EPSG:{code}")),
            None => self.proj_string(),
        }
    }

    fn epsg_code(&self) -> Option<u16> {
        let has_projection_keys = self.0.range(PROJECTED_CRS..VERTICAL_CRS).next().is_some();
        match self.code(MODEL_TYPE) {
            Some(MODEL_GEOGRAPHIC) => self.geographic_code(),
            _ if has_projection_keys => self.code(PROJECTED_CRS),
            None => self.geographic_code(),
            Some(_) => None,
        }
    }

    /// The code of the system of degrees, which a projected system is built on too.
    fn geographic_code(&self) -> Option<u16> {
        // A datum's code is 2000 more than that of its system of degrees.
        self.code(GEOGRAPHIC_CRS).or_else(|| self.code(DATUM)?.checked_sub(2000))
    }

    fn proj_string(&self) -> Option<String> {
        // The string has no shift of datum, so it would misplace any other.
        let geographic = self.geographic_code();
        if geographic.is_some_and(|code| !NEAR_WGS84.contains(&code)) {
            return None;
        }
        let mut text = self.proj_method()?;
        let unit = self.metres_in_unit()?;

        for (name, keys) in PARAMETERS {
            let Some(&value) = keys.iter().find_map(|key| self.0.get(key)) else { continue };
            // An inverse flattening of 0 stands for a sphere.
            if name == "rf" && value == 0.0 {
                continue;
            }
            // PROJ takes false eastings and northings in metres, whatever the unit.
            let scale = if name == "x_0" || name == "y_0" { unit } else { 1.0 };
            text += &format!(" +{name}={}", value * scale);
        }

        if !text.contains("+a=") {
            let is_wgs84 = geographic.is_some()
                || self.code(ELLIPSOID).is_some_and(|code| WGS84_ELLIPSOIDS.contains(&code));
            if !is_wgs84 {
                return None;
            }
            text += " +a=6378137 +rf=298.257223563";
        }
        Some(if unit == 1.0 { text } else { format!("{text} +to_meter={unit}") })
    }

    /// The start of a PROJ string.
    fn proj_method(&self) -> Option<String> {
        if self.code(MODEL_TYPE) == Some(MODEL_GEOGRAPHIC) {
            return Some("+proj=longlat".into());
        }
        Some(match self.code(CONVERSION) {
            Some(code @ 16001..=16060) => format!("+proj=utm +zone={}", code - 16000),
            Some(code @ 16101..=16160) => format!("+proj=utm +zone={} +south", code - 16100),
            _ => {
                let method = self.code(METHOD)?;
                let (_, name) = METHODS.iter().find(|(code, _)| *code == method)?;
                format!("+proj={name}")
            }
        })
    }

    fn metres_in_unit(&self) -> Option<f64> {
        match self.code(UNIT) {
            None => Some(self.0.get(&UNIT_SIZE).copied().unwrap_or(1.0)),
            Some(code) => UNITS.iter().find(|(known, _)| *known == code).map(|&(_, size)| size),
        }
    }
}

/// The keys of a file that is being written.
#[derive(Default)]
pub(super) struct KeyDirectory {
    shorts: BTreeMap<u16, u16>,
    doubles: BTreeMap<u16, f64>,
}

impl KeyDirectory {
    /// For an EPSG code or a PROJ string. `None` for a system that the keys cannot spell out.
    pub fn new(crs: &str) -> Result<Option<Self>> {
        let projection = Projection::new(crs)?;
        let code = projection.epsg_code();

        let mut keys = Self::default();
        keys.shorts.insert(RASTER_TYPE, PIXEL_IS_AREA);
        if projection.is_geographic() {
            keys.shorts.insert(MODEL_TYPE, MODEL_GEOGRAPHIC);
            keys.shorts.insert(GEOGRAPHIC_CRS, code.unwrap_or(USER_DEFINED));
        } else {
            keys.shorts.insert(MODEL_TYPE, MODEL_PROJECTED);
            keys.shorts.insert(PROJECTED_CRS, code.unwrap_or(USER_DEFINED));
        }
        Ok(if code.is_some() { Some(keys) } else { keys.spelling_out(crs, &projection) })
    }

    /// With the terms of a PROJ string, if there is a key for each.
    fn spelling_out(mut self, crs: &str, projection: &Projection) -> Option<Self> {
        let terms = crs.split_whitespace().map(|term| term.trim_start_matches('+'));
        let mut terms: BTreeMap<&str, &str> =
            terms.map(|term| term.split_once('=').unwrap_or((term, ""))).collect();

        self.take_ellipsoid(&mut terms)?;
        let method = terms.remove("proj")?;
        let unit = projection.metres_in_unit();
        if !projection.is_geographic() {
            self.take_method(method, &mut terms)?;
            self.set_unit(unit);
        }

        for (name, value) in terms {
            // The projection has given the unit already.
            if matches!(name, "units" | "to_meter" | "no_defs" | "type") {
                continue;
            }
            let name = if name == "k" { "k_0" } else { name };
            let (_, keys) = PARAMETERS.iter().find(|(known, _)| *known == name)?;
            let scale = if name == "x_0" || name == "y_0" { unit } else { 1.0 };
            let value = value.parse::<f64>().ok()? / scale;

            // Methods differ in which key they read, so each is given the value.
            self.doubles.extend(keys.iter().map(|&key| (key, value)));
        }
        Some(self)
    }

    /// Takes out a datum or an ellipsoid that is given by name. One given by `a` is a parameter.
    fn take_ellipsoid<'a>(&mut self, terms: &mut BTreeMap<&'a str, &'a str>) -> Option<()> {
        self.shorts.extend([GEOGRAPHIC_CRS, DATUM, ELLIPSOID].map(|key| (key, USER_DEFINED)));
        if let Some(radius) = terms.remove("R") {
            terms.extend([("a", radius), ("b", radius)]);
        }

        let (key, code) = match (terms.remove("datum"), terms.remove("ellps")) {
            (Some("WGS84"), _) => (GEOGRAPHIC_CRS, 4326),
            (Some("NAD83"), _) => (GEOGRAPHIC_CRS, 4269),
            (None, Some("GRS80")) => (ELLIPSOID, WGS84_ELLIPSOIDS[0]),
            (None, Some("WGS84")) => (ELLIPSOID, WGS84_ELLIPSOIDS[1]),
            (None, None) if terms.contains_key("a") => return Some(()),
            _ => return None,
        };
        if key == GEOGRAPHIC_CRS {
            self.shorts.retain(|key, _| ![DATUM, ELLIPSOID].contains(key));
        }
        self.shorts.insert(key, code);
        Some(())
    }

    /// Takes out the terms that only choose the projection.
    fn take_method(&mut self, method: &str, terms: &mut BTreeMap<&str, &str>) -> Option<()> {
        if method == "utm" {
            let zone: u8 = terms.remove("zone")?.parse().ok()?;
            let hemisphere = if terms.remove("south").is_some() { 16100 } else { 16000 };
            self.shorts.insert(CONVERSION, hemisphere + u16::from(zone));
            return Some(());
        }

        // The code for Lambert's conic is for two standard parallels, and no scale factor.
        let is_scaled = terms.contains_key("k") || terms.contains_key("k_0");
        if method == "lcc" && (is_scaled || !terms.contains_key("lat_2")) {
            return None;
        }
        let method = if method == "tmerc" { "etmerc" } else { method };
        let &(code, _) = METHODS.iter().find(|(_, name)| *name == method)?;
        self.shorts.extend([(CONVERSION, USER_DEFINED), (METHOD, code)]);
        Some(())
    }

    fn set_unit(&mut self, metres: f64) {
        let known = UNITS.iter().find(|(_, size)| (size - metres).abs() < 1e-12);
        self.shorts.insert(UNIT, known.map_or(USER_DEFINED, |&(code, _)| code));
        if known.is_none() {
            self.doubles.insert(UNIT_SIZE, metres);
        }
    }

    /// The value of `GeoKeyDirectoryTag`.
    pub fn entries(&self) -> Vec<u16> {
        let mut entries = Vec::new();
        for (&key, &value) in &self.shorts {
            entries.push([key, 0, 1, value]);
        }
        for (index, &key) in (0..).zip(self.doubles.keys()) {
            entries.push([key, Tag::GeoDoubleParamsTag.to_u16(), 1, index]);
        }
        entries.sort_unstable();

        // The header has the version, 1.1.0, and the number of keys.
        entries.insert(0, [1, 1, 0, entries.len() as u16]);
        entries.concat()
    }

    /// The value of `GeoDoubleParamsTag`.
    pub fn doubles(&self) -> Vec<f64> {
        self.doubles.values().copied().collect()
    }
}
