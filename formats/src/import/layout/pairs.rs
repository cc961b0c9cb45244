//! Finds the columns that are named as pairs of coordinates.
//!
//! A pair's names differ only in the word for the axis: `centre_lon` and `centre_lat`, or `POINT_X`
//! and `POINT_Y`. What is left of the names is the qualifier. It says whether the pair places the
//! rows themselves, or something else, as in `nearest_city_lon`.

use ahash::AHashMap;

use crate::import::cells::names::normalize;

/// What a pair's names say of its unit, in order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unit {
    Degrees,
    Either,
    Projected,
}

/// The words for the two axes.
const AXES: [(&str, &str, Unit); 13] = [
    ("longitude", "latitude", Unit::Degrees),
    ("longitud", "latitud", Unit::Degrees),
    ("long", "lat", Unit::Degrees),
    ("lon", "lat", Unit::Degrees),
    ("lng", "lat", Unit::Degrees),
    ("x", "y", Unit::Either),
    // As R's sp package names them.
    ("coordsx1", "coordsx2", Unit::Either),
    ("easting", "northing", Unit::Projected),
    ("utmx", "utmy", Unit::Projected),
    ("xutm", "yutm", Unit::Projected),
    ("utme", "utmn", Unit::Projected),
    ("utmeast", "utmnorth", Unit::Projected),
    ("xm", "ym", Unit::Projected),
];

/// Words that leave a pair as the row's own place. One that starts another comes after it.
const NEUTRAL: [&str; 31] = [
    "centroid",
    "centre",
    "center",
    "coordinates",
    "coordinate",
    "coords",
    "coord",
    "decimal",
    "degrees",
    "degree",
    "deg",
    "dec",
    "dd",
    "geometry",
    "geom",
    "geo",
    "gps",
    "inside",
    "intpt",
    "location",
    "loc",
    "mid",
    "num",
    "plot",
    "point",
    "position",
    "pos",
    "sample",
    "site",
    "utm",
    "wgs",
];

/// Those of them that leave an x and a y as likely to be metres in a plot, or pixels in a picture.
const LOCAL: [&str; 8] = ["centre", "center", "loc", "mid", "plot", "pos", "sample", "site"];

/// Those that put them on the globe all the same.
const GLOBAL: [&str; 6] = ["dd", "deg", "geo", "gps", "utm", "wgs"];

/// Parts of words that make a pair something other than a place: its bounds, error or encoding.
const DERIVED: [&str; 22] = [
    "min", "max", "bound", "bbox", "std", "sd", "err", "acc", "prec", "uncert", "diff", "delta",
    "offset", "idx", "index", "bin", "sin", "cos", "norm", "scale", "rad", "res",
];

/// A [normalized](normalize) name without a last word for its direction, as in `Longitude (°E)`.
fn without_direction(name: &str) -> String {
    let name = name.trim_end_matches(|letter: char| !letter.is_alphanumeric());
    let split = name.rsplit_once(|letter: char| !letter.is_alphanumeric());
    let is_direction = |word: &str| ["e", "east", "n", "north"].contains(&normalize(word).as_str());
    match split {
        Some((start, last)) if is_direction(last) && normalize(start) != "utm" => normalize(start),
        _ => normalize(name),
    }
}

/// Whether a qualifier is made of nothing but [`NEUTRAL`] words and digits.
fn is_neutral(qualifier: &str) -> bool {
    let letters: String = qualifier.chars().filter(|letter| !letter.is_ascii_digit()).collect();
    let mut rest = &letters[..];
    while let Some(shorter) = NEUTRAL.iter().find_map(|word| rest.strip_prefix(word)) {
        rest = shorter;
    }
    rest.is_empty()
}

/// Two columns that are named as coordinates.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub x: usize,
    pub y: usize,
    pub unit: Unit,
    /// Whether its qualifier is none, or has only [`NEUTRAL`] words.
    pub is_neutral: bool,
    /// Whether its names suit positions in a plot or a picture too.
    pub may_be_local: bool,
}

impl Pair {
    pub fn all(names: &[String]) -> Vec<Self> {
        let names: Vec<String> = names.iter().map(|name| without_direction(name)).collect();
        // In reverse, so that of two columns with one name the first is kept.
        let column_by_name: AHashMap<&str, usize> =
            names.iter().enumerate().rev().map(|(column, name)| (name.as_str(), column)).collect();

        let pair_with = |(x, name): (usize, &String)| Self::with_x(x, name, &column_by_name);
        names.iter().enumerate().filter_map(pair_with).collect()
    }

    /// The pair whose x is a column of this name, if there is one.
    fn with_x(x: usize, name: &str, column_by_name: &AHashMap<&str, usize>) -> Option<Self> {
        let mut pair = None;
        for (x_word, y_word, unit) in AXES {
            let Some((before, after)) = name.rsplit_once(x_word) else { continue };
            let y_name = format!("{before}{y_word}{after}");
            let Some(&y) = column_by_name.get(y_name.as_str()) else { continue };

            // An x could be of anything, and so could x1 and x2 with their y1 and y2.
            let qualifier = format!("{before}{after}");
            let is_neutral = is_neutral(&qualifier) && qualifier.parse::<u8>().is_err();
            let is_derived = |word: &&str| qualifier.starts_with(word) || after.ends_with(word);
            let is_place = unit == Unit::Degrees && !DERIVED.iter().any(is_derived);

            let has_word = |word: &&str| qualifier.contains(word);
            let is_local = x_word == "xm" || (unit == Unit::Either && LOCAL.iter().any(has_word));
            let may_be_local = is_local && !GLOBAL.iter().any(has_word);

            // Of two readings the later is the more particular: `utm_x` is also an x.
            if is_neutral || (is_place && pair.is_none()) {
                pair = Some(Self { x, y, unit, is_neutral, may_be_local });
            }
        }
        pair
    }
}
