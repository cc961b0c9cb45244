//! Finds the two columns that hold a file's coordinates, by their names.
//!
//! The usual names, such as `lon` and `latitude`, are known outright. Other columns must come as a
//! pair whose names differ only in the word for the axis: `centre_lon` and `centre_lat`, or
//! `POINT_X` and `POINT_Y`. What is left of the names, the qualifier, must say that the pair
//! places the rows themselves, and the first rows must bear that out. Any other pair, such as
//! `nearest_city_lon` or `plot_x` with its partner, stays as columns.

use arrow::array::{ArrayRef, AsArray};
use landql_core::words::list;
use landql_core::{Error, Result};

use super::cell::{Cell, Notation};
use super::columns::texts;
use super::sentinel::is_fill;

/// Names without case or punctuation, best first.
pub(super) const LONGITUDES: [&str; 10] = [
    "lon",
    "longitude",
    "lng",
    "long",
    "decimallongitude",
    "longitudedeg",
    "londeg",
    "londd",
    "centroidlon",
    "intptlon",
];
pub(super) const LATITUDES: [&str; 8] = [
    "lat",
    "latitude",
    "decimallatitude",
    "latitudedeg",
    "latdeg",
    "latdd",
    "centroidlat",
    "intptlat",
];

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

/// Projected coordinates are nearly always larger than this, and local ones smaller.
const LEAST_PROJECTED: f64 = 20_000.0;

/// Parts of words that make a pair something other than a place: its bounds, error or encoding.
const DERIVED: [&str; 22] = [
    "min", "max", "bound", "bbox", "std", "sd", "err", "acc", "prec", "uncert", "diff", "delta",
    "offset", "idx", "index", "bin", "sin", "cos", "norm", "scale", "rad", "res",
];

/// A name without case or punctuation.
pub(super) fn plain(name: &str) -> String {
    let letters: String = name.chars().filter(|letter| letter.is_alphanumeric()).collect();
    letters.to_lowercase()
}

/// A [`plain`] name without a last word for its direction, as in `Longitude (°E)`.
fn undirected(name: &str) -> String {
    let name = name.trim_end_matches(|letter: char| !letter.is_alphanumeric());
    let split = name.rsplit_once(|letter: char| !letter.is_alphanumeric());
    let is_direction = |word: &str| ["e", "east", "n", "north"].contains(&&plain(word)[..]);
    match split {
        Some((start, last)) if is_direction(last) && plain(start) != "utm" => plain(start),
        _ => plain(name),
    }
}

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
    is_neutral: bool,
    /// Whether its names suit positions in a plot or a picture too.
    may_be_local: bool,
}

impl Pair {
    pub fn all(names: &[String]) -> Vec<Self> {
        let names: Vec<String> = names.iter().map(|name| undirected(name)).collect();
        let columns: ahash::AHashMap<&str, usize> =
            names.iter().enumerate().rev().map(|(column, name)| (&name[..], column)).collect();

        let mut pairs = Vec::new();
        for (x, name) in names.iter().enumerate() {
            let mut pair = None;
            for (x_word, y_word, unit) in AXES {
                let Some((before, after)) = name.rsplit_once(x_word) else { continue };
                let Some(&y) = columns.get(&format!("{before}{y_word}{after}")[..]) else {
                    continue;
                };

                // An x could be of anything, and so could x1 and x2 with their y1 and y2.
                let qualifier = format!("{before}{after}");
                let is_neutral = is_neutral(&qualifier) && qualifier.parse::<u8>().is_err();
                let is_derived = |word: &&str| qualifier.starts_with(word) || after.ends_with(word);
                let is_place = unit == Unit::Degrees && !DERIVED.iter().any(is_derived);
                let has_word = |word: &&str| qualifier.contains(word);
                let is_local =
                    x_word == "xm" || (unit == Unit::Either && LOCAL.iter().any(has_word));
                let may_be_local = is_local && !GLOBAL.iter().any(has_word);
                // Of two readings the later is the more particular: `utm_x` is also an x.
                if is_neutral || (is_place && pair.is_none()) {
                    pair = Some(Self { x, y, unit, is_neutral, may_be_local });
                }
            }
            pairs.extend(pair);
        }
        pairs
    }

    /// How far from zero its first rows usually are. `None` if most are not even numbers. A few
    /// that differ are faults of their own rows.
    fn usual_sizes(&self, head: &[ArrayRef], notation: Notation) -> Option<[f64; 2]> {
        let median_size = |column: usize| {
            let cells = texts(&head[column]).ok()?;
            let cells = cells.as_string::<i32>().iter().flatten().map(|text| notation.read(text));

            // Words sort after all the numbers.
            let mut sizes: Vec<f64> = cells
                .filter(|&cell| cell != Cell::Missing && !cell.number().is_some_and(is_fill))
                .map(|cell| cell.number().map_or(f64::INFINITY, f64::abs))
                .collect();
            sizes.sort_by(f64::total_cmp);
            Some(sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)).filter(|size| size.is_finite())
        };
        Some([median_size(self.x)?, median_size(self.y)?])
    }
}

pub(super) fn could_be_degrees(x: f64, y: f64) -> bool {
    x.abs() <= 360.0 && y.abs() <= 90.0
}

/// What is known of a file when its coordinates are looked for.
pub(super) struct Clues<'a> {
    pub names: &'a [String],
    pub head: &'a [ArrayRef],
    pub notation: Notation,
    pub has_embedding: bool,
    /// Whether the user or the file names a reference system.
    pub has_system: bool,
}

impl Clues<'_> {
    /// The pair that places the rows, if any does.
    pub fn best_pair(&self) -> Result<Option<Pair>> {
        let mut pairs = Pair::all(self.names);
        pairs.retain(|pair| self.is_plausible(pair));
        let rank = |pair: &Pair| (pair.unit, !self.is_bare(pair));
        let best = pairs.iter().map(rank).min();
        pairs.retain(|pair| Some(rank(pair)) == best);

        let both = |pair: &Pair| format!("{} and {}", self.names[pair.x], self.names[pair.y]);
        match pairs[..] {
            [] => Ok(None),
            [pair] if pair.unit == Unit::Projected && !self.has_system => {
                Err(Error::data(format!("{} are projected coordinates", both(&pair)))
                    .help(super::places::PROJECTED))
            }
            [pair] => Ok(Some(pair)),
            // A table for joins has no need of a place.
            _ if !self.has_embedding => Ok(None),
            [first, ..] => {
                let choices: Vec<String> = pairs.iter().take(4).map(both).collect();
                Err(Error::data(format!("the coordinates could be {}", list(&choices, "or"))).help(
                    format!(
                        "choose with OPTIONS (lon = '{}', lat = '{}'), or (lon = NULL) for none",
                        self.names[first.x], self.names[first.y]
                    ),
                ))
            }
        }
    }

    /// Whether its names are just `x` and `y`.
    fn is_bare(&self, pair: &Pair) -> bool {
        plain(&self.names[pair.x]) == "x"
    }

    fn is_plausible(&self, pair: &Pair) -> bool {
        // In a table without an embedding, x and y could be anything.
        let needs_place = self.has_embedding || self.has_system;
        if self.is_bare(pair) {
            return needs_place;
        }
        let sizes = pair.usual_sizes(self.head, self.notation).filter(|_| pair.is_neutral);
        let Some([x, y]) = sizes else { return false };
        let is_large = x.max(y) >= LEAST_PROJECTED;
        match pair.unit {
            _ if pair.may_be_local => is_large && self.has_system,
            Unit::Degrees => could_be_degrees(x, y) || self.has_system,
            Unit::Either => could_be_degrees(x, y) || self.has_system || (is_large && needs_place),
            Unit::Projected => needs_place,
        }
    }
}
