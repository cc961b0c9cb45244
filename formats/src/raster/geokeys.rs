//! The tags that place a GeoTIFF on the Earth.

use std::collections::BTreeMap;

use landql_core::{Error, Result};
use tiff::decoder::IfdDecoder;
use tiff::tags::Tag;

use super::Projection;
use super::sidecar::GeoTransform;

const MODEL: u16 = 1024;
const PIXEL_KIND: u16 = 1025;
const GEOGRAPHIC: u16 = 2048;
const DATUM: u16 = 2050;
const ELLIPSOID: u16 = 2056;
const PROJECTED: u16 = 3072;
const CONVERSION: u16 = 3074;
const METHOD: u16 = 3075;
const UNIT: u16 = 3076;
const UNIT_SIZE: u16 = 3077;
const USER_DEFINED: u16 = 32767;

const METHODS: [(u16, &str); 7] = [
    (1, "etmerc"),
    (8, "lcc"),
    (10, "laea"),
    (11, "aea"),
    (12, "aeqd"),
    (13, "eqdc"),
    (24, "sinu"),
];

/// Each parameter's keys, of which a projection uses one.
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

pub(super) const WARP: &str = "make it north-up with: gdalwarp in.tif out.tif";

pub(super) struct Keys(BTreeMap<u16, f64>);

impl Keys {
    pub fn read(tags: &mut IfdDecoder) -> Self {
        let doubles = tags.get_tag_f64_vec(Tag::GeoDoubleParamsTag).unwrap_or_default();
        let directory = tags.get_tag_u16_vec(Tag::GeoKeyDirectoryTag).unwrap_or_default();
        let value = |&[key, place, _, value]: &[u16; 4]| match Tag::from_u16(place) {
            _ if place == 0 => Some((key, value.into())),
            Some(Tag::GeoDoubleParamsTag) => Some((key, *doubles.get(usize::from(value))?)),
            _ => None,
        };
        Self(directory.as_chunks().0.iter().skip(1).filter_map(value).collect())
    }

    fn code(&self, key: u16) -> Option<u16> {
        self.0.get(&key).map(|&code| code as u16).filter(|code| (1..USER_DEFINED).contains(code))
    }

    /// Whether they say anything of a reference system, even if it cannot be read.
    pub fn describe_a_system(&self) -> bool {
        self.0.contains_key(&MODEL)
    }

    /// An EPSG code or a PROJ string.
    pub fn crs(&self) -> Option<String> {
        let projected =
            self.code(MODEL) != Some(2) && self.0.range(PROJECTED..4096).next().is_some();
        let geographic =
            self.code(GEOGRAPHIC).or(self.code(DATUM).and_then(|d| d.checked_sub(2000)));
        let code = match projected {
            true => self.code(PROJECTED),
            false => geographic.filter(|_| matches!(self.code(MODEL), None | Some(2))),
        };
        if let Some(code) = code {
            return Some(format!("EPSG:{code}"));
        }
        let mut text = match (self.code(CONVERSION), self.code(METHOD)) {
            _ if geographic.is_some_and(|code| !NEAR_WGS84.contains(&code)) => return None,
            _ if self.code(MODEL) == Some(2) => "+proj=longlat".into(),
            (Some(code @ 16001..=16060), _) => format!("+proj=utm +zone={}", code - 16000),
            (Some(code @ 16101..=16160), _) => format!("+proj=utm +zone={} +south", code - 16100),
            (_, method) => format!("+proj={}", METHODS.iter().find(|one| Some(one.0) == method)?.1),
        };
        let unit = match self.code(UNIT) {
            None => self.0.get(&UNIT_SIZE).copied().unwrap_or(1.0),
            Some(9001) => 1.0,
            Some(9002) => 0.3048,
            Some(9003) => 1200.0 / 3937.0,
            Some(_) => return None,
        };
        for (name, keys) in PARAMETERS {
            let scale = if ["x_0", "y_0"].contains(&name) { unit } else { 1.0 };
            match keys.iter().find_map(|key| self.0.get(key)) {
                Some(&value) if value != 0.0 || name != "rf" => {
                    text += &format!(" +{name}={}", value * scale);
                }
                _ => {}
            }
        }
        if !text.contains("+a=") {
            geographic.or(self.code(ELLIPSOID).filter(|code| [7019, 7030].contains(code)))?;
            text += " +a=6378137 +rf=298.257223563";
        }
        Some(if unit == 1.0 { text } else { format!("{text} +to_meter={unit}") })
    }
}

/// Where the tags put the pixels of a file's first image, if anywhere.
pub(super) fn transform(tags: &mut IfdDecoder, keys: &Keys) -> Result<Option<GeoTransform>> {
    let [matrix, tie, scale] =
        [Tag::ModelTransformationTag, Tag::ModelTiepointTag, Tag::ModelPixelScaleTag]
            .map(|tag| tags.get_tag_f64_vec(tag).unwrap_or_default());
    let [x, width, x_skew, y, y_skew, height] = match (&matrix[..], &tie[..], &scale[..]) {
        // GDAL too reads a scale as north-up, whatever its sign.
        (_, &[column, row, _, x, y, ..], &[width, height, ..]) => {
            [x - column * width, width, 0.0, y + row * height.abs(), 0.0, -height.abs()]
        }
        (&[width, x_skew, _, x, y_skew, height, _, y, ..], ..) => {
            [x, width, x_skew, y, y_skew, height]
        }
        _ if tie.len() > 6 => return Err(Error::data("it is placed by control points").help(WARP)),
        _ => return Ok(None),
    };

    // The tags may place the first pixel's centre, and not its corner.
    let shift = if keys.code(PIXEL_KIND) == Some(2) { 0.5 } else { 0.0 };
    Ok(Some([x - shift * width, width, x_skew, y - shift * height, y_skew, height]))
}

/// The key directory and the doubles for an EPSG code, or for a PROJ string such as `Keys::crs` gives.
pub(super) fn write(crs: &str) -> Result<(Vec<u16>, Vec<f64>)> {
    let projection = Projection::new(crs)?;
    let (model, system) = if projection.is_geographic() { (2, GEOGRAPHIC) } else { (1, PROJECTED) };
    let code = projection.epsg_code();
    let mut shorts =
        BTreeMap::from([(MODEL, model), (PIXEL_KIND, 1), (system, code.unwrap_or(USER_DEFINED))]);
    let mut doubles = BTreeMap::new();
    if code.is_none() {
        shorts.extend([GEOGRAPHIC, DATUM, ELLIPSOID].map(|key| (key, USER_DEFINED)));
        if system == PROJECTED {
            shorts.extend([(CONVERSION, USER_DEFINED), (UNIT, 9001)]);
        }
        for term in crs.split_whitespace() {
            let (name, value) = term.trim_start_matches('+').split_once('=').unwrap_or_default();
            let method = METHODS.iter().find(|method| method.1 == value);
            let parameter = PARAMETERS.iter().find(|parameter| parameter.0 == name);
            match (method, parameter.zip(value.parse::<f64>().ok())) {
                _ if term == "+proj=longlat" => {}
                (Some(method), _) => drop(shorts.insert(METHOD, method.0)),
                (_, Some(((_, keys), value))) => doubles.extend(keys.iter().map(|&k| (k, value))),
                _ => {
                    return Err(Error::invalid(format!("a GeoTIFF cannot be written in {crs}"))
                        .help("import the raster in a system that has an EPSG code"));
                }
            }
        }
    }
    let place = Tag::GeoDoubleParamsTag.to_u16();
    let mut entries = Vec::from_iter(shorts.iter().map(|(&key, &value)| [key, 0, 1, value]));
    entries.extend(doubles.keys().zip(0..).map(|(&key, index)| [key, place, 1, index]));
    entries.sort_unstable();
    entries.insert(0, [1, 1, 0, entries.len() as u16]);
    Ok((entries.concat(), doubles.into_values().collect()))
}
