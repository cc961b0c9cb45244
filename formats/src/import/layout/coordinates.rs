//! Finds the columns that place a file's rows.
//!
//! The usual names, such as `lon` and `latitude`, are known outright. Failing those, a column of
//! shapes places the rows. Failing that, two columns must be named as a [pair](super::pairs) that
//! places the rows themselves, and the first rows must bear that out. Any other pair, such as
//! `nearest_city_lon` or `plot_x` with its partner, stays as columns.
//!
//! In the layer of a GIS the shapes come first, as attributes are not kept up when shapes are edited.

use arrow::array::ArrayRef;
use landql_core::words::list;
use landql_core::{Context, Error, Options, Result};

use super::pairs::{Pair, Unit};
use crate::import::cells::arrays::to_text;
use crate::import::cells::names::{find_known, find_stated, normalize};
use crate::import::cells::{Cell, Notation};
use crate::import::nodata::sentinel::is_fill;
use crate::import::places::{CRS_NAMES, PROJECTED_HELP, Place, could_be_degrees};

/// Names without case or punctuation, best first.
const LONGITUDES: [&str; 10] = [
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
const LATITUDES: [&str; 8] = [
    "lat",
    "latitude",
    "decimallatitude",
    "latitudedeg",
    "latdeg",
    "latdd",
    "centroidlat",
    "intptlat",
];

/// Projected coordinates are nearly always larger than this, and local ones smaller.
const LEAST_PROJECTED: f64 = 20_000.0;

/// The columns whose values may show where the rows are: pairs, and reference systems.
pub(super) fn candidate_columns(names: &[String]) -> Vec<usize> {
    let in_pairs = Pair::all(names).into_iter().flat_map(|pair| [pair.x, pair.y]);
    let names_systems = |&column: &usize| CRS_NAMES.contains(&normalize(&names[column]).as_str());
    in_pairs.chain((0..names.len()).filter(names_systems)).collect()
}

fn are_declined(options: &Options) -> bool {
    options.is_null("lon") || options.is_null("lat")
}

/// Says that a file has no coordinates, unless that is what the user asked for.
pub(super) fn note_none_found(names: &[String], options: &Options, context: &Context) {
    if are_declined(options) {
        return;
    }
    context.note(match Pair::all(names).first() {
        Some(pair) => format!(
            "no coordinates were found for sure; if {0} and {1} place the rows, say \
            OPTIONS (lon = '{0}', lat = '{1}')",
            names[pair.x], names[pair.y]
        ),
        None => "no coordinates were found; if the file has them, name them with \
            OPTIONS (lon = 'column', lat = 'column')"
            .into(),
    });
}

/// What is known of a file when its coordinates are looked for.
pub(super) struct Clues<'a> {
    pub names: &'a [String],
    /// The first rows of each column.
    pub head: &'a [ArrayRef],
    pub notation: Notation,
    pub has_embedding: bool,
    /// Whether the user or the file names a reference system.
    pub has_crs: bool,
    pub shape_column: Option<usize>,
    /// Whether the shapes come before even the usual names.
    pub is_placed_by_shapes: bool,
}

impl Clues<'_> {
    pub fn find_place(&self, options: &Options, context: &Context) -> Result<Place> {
        let names = self.names;
        if are_declined(options) || names.is_empty() {
            return Ok(Place::None);
        }

        let find = |option: &str, known: &[&str]| match options.name(option)? {
            Some(stated) => find_stated(names, option, &stated.text).map(Some),
            None => Ok(find_known(names, known)),
        };
        let lon = find("lon", &LONGITUDES)?;
        let lat = find("lat", &LATITUDES)?;
        let is_stated = options.name("lon")?.or(options.name("lat")?).is_some();
        if let (Some(lon), Some(lat)) = (lon, lat)
            && (is_stated || !self.is_placed_by_shapes)
        {
            return Ok(Place::Columns { lon, lat });
        }
        if let Some(column) = self.shape_column {
            return Ok(Place::Geometry(column));
        }

        // One known name may go with a plain x or y. Failing that, the names must make a pair.
        let find_letter = |letter| find_known(names, &[letter]).filter(|_| self.needs_place());
        let (lon, lat) = match lon.zip(find_letter("y")).or(find_letter("x").zip(lat)) {
            Some(columns) => columns,
            None if is_stated => {
                return Err(Error::data("only one coordinate was found")
                    .help("name both with OPTIONS (lon = 'column', lat = 'column')"));
            }
            None => match self.best_pair()? {
                Some(pair) => (pair.x, pair.y),
                None => return Ok(Place::None),
            },
        };

        context.note(format!(
            "{} and {} are taken as longitude and latitude; OPTIONS (lon = NULL) keeps them as \
            they are",
            names[lon], names[lat]
        ));
        Ok(Place::Columns { lon, lat })
    }

    /// In a table with neither an embedding nor a system, x and y could be anything.
    fn needs_place(&self) -> bool {
        self.has_embedding || self.has_crs
    }

    /// The pair that places the rows, if any does.
    fn best_pair(&self) -> Result<Option<Pair>> {
        let mut pairs = Pair::all(self.names);
        pairs.retain(|pair| self.is_plausible(pair));

        // Degrees come before projected units, and a bare x and y before qualified ones.
        let rank = |pair: &Pair| (pair.unit, !self.is_bare(pair));
        let best_rank = pairs.iter().map(rank).min();
        pairs.retain(|pair| Some(rank(pair)) == best_rank);

        let describe = |pair: &Pair| format!("{} and {}", self.names[pair.x], self.names[pair.y]);
        match pairs[..] {
            [] => Ok(None),
            [pair] if pair.unit == Unit::Projected && !self.has_crs => {
                Err(Error::data(format!("{} are projected coordinates", describe(&pair)))
                    .help(PROJECTED_HELP))
            }
            [pair] => Ok(Some(pair)),
            // A table for joins has no need of a place.
            _ if !self.has_embedding => Ok(None),
            [first, ..] => {
                let choices: Vec<String> = pairs.iter().take(4).map(describe).collect();
                let message = format!("the coordinates could be {}", list(&choices, "or"));
                Err(Error::data(message).help(format!(
                    "choose with OPTIONS (lon = '{}', lat = '{}'), or (lon = NULL) for none",
                    self.names[first.x], self.names[first.y]
                )))
            }
        }
    }

    /// Whether a pair's names are just `x` and `y`.
    fn is_bare(&self, pair: &Pair) -> bool {
        normalize(&self.names[pair.x]) == "x"
    }

    fn is_plausible(&self, pair: &Pair) -> bool {
        if self.is_bare(pair) {
            return self.needs_place();
        }
        if !pair.is_neutral {
            return false;
        }
        let (Some(x), Some(y)) = (self.median_size(pair.x), self.median_size(pair.y)) else {
            return false;
        };

        let is_large = x.max(y) >= LEAST_PROJECTED;
        if pair.may_be_local {
            return is_large && self.has_crs;
        }
        match pair.unit {
            Unit::Degrees => could_be_degrees(x, y) || self.has_crs,
            Unit::Either => {
                could_be_degrees(x, y) || self.has_crs || (is_large && self.needs_place())
            }
            Unit::Projected => self.needs_place(),
        }
    }

    /// How far from zero a column's first rows usually are. `None` if most are not even numbers. A
    /// few that differ are faults of their own rows.
    fn median_size(&self, column: usize) -> Option<f64> {
        let texts = to_text(&self.head[column]).ok()?;
        let cells = texts.iter().flatten().map(|text| self.notation.read(text));

        // Words sort after all the numbers.
        let mut sizes: Vec<f64> = cells
            .filter(|&cell| cell != Cell::Missing && !cell.number().is_some_and(is_fill))
            .map(|cell| cell.number().map_or(f64::INFINITY, f64::abs))
            .collect();
        sizes.sort_by(f64::total_cmp);

        let median = sizes.get(sizes.len() / 2).copied().unwrap_or(0.0);
        median.is_finite().then_some(median)
    }
}
