//! Finds the year in the name of a file or a folder.
//!
//! A year is four digits in a likely range. The text round such a number may show it to be
//! something else: a size (`2000m`), an index (`part-2001`), a code (`epsg2039`) or a coordinate
//! (`x2016_y32`). A date is more often that of an export than of an embedding, so dates give a year
//! only if they bound one, or if like-named files have dates of several years. A name that is
//! left with two years gives none.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

pub(crate) const LIKELY_YEARS: RangeInclusive<i64> = 1980..=2045;

/// The one likely year that is also a round number, and so is doubted on less evidence.
const ROUND: i64 = 2000;

/// Words that follow a size or a count.
const UNITS: [&str; 26] = [
    "m", "km", "cm", "mm", "ft", "meter", "meters", "metre", "metres", "ha", "px", "pix", "pixel",
    "pixels", "k", "d", "dim", "dims", "pts", "points", "rows", "samples", "sites", "n", "s", "x",
];

/// Words after which no number is a year.
const LABELS: [&str; 8] = ["epsg", "srid", "crs", "seed", "part", "chunk", "shard", "epoch"];

/// Words after which a year can come too, but only with a separator between.
const LOOSE_LABELS: [&str; 21] = [
    "n",
    "r",
    "x",
    "id",
    "row",
    "col",
    "res",
    "resolution",
    "scale",
    "size",
    "buffer",
    "radius",
    "tile",
    "patch",
    "chip",
    "block",
    "batch",
    "step",
    "top",
    "first",
    "sample",
];

/// Words that label a position when a name has both.
const POSITIONS: [[&str; 2]; 4] = [["x", "y"], ["row", "col"], ["r", "c"], ["e", "n"]];

/// Words that may touch a coordinate, as in `lat52.2015`.
const DIRECTIONS: [&str; 12] =
    ["lat", "latitude", "lon", "long", "longitude", "lng", "x", "y", "n", "s", "e", "w"];

const SEPARATORS: [char; 4] = ['_', '-', ' ', '='];

/// A run of digits, with the text that lies between it and its neighbours.
struct Number<'a> {
    before: &'a str,
    digits: &'a str,
    after: &'a str,
}

#[derive(Clone, Copy)]
struct Date {
    year: i64,
    /// The month and the day, in either order.
    rest: [i64; 2],
}

fn numbers(name: &str) -> Vec<Number<'_>> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let mut found = Vec::new();
    let mut rest = name;
    while let Some(start) = rest.find(is_digit) {
        let (before, from_digits) = rest.split_at(start);
        rest = from_digits.trim_start_matches(is_digit);
        let digits = &from_digits[..from_digits.len() - rest.len()];
        let after = rest.split(is_digit).next().unwrap_or_default();
        found.push(Number { before, digits, after });
    }
    found
}

fn year_of_digits(digits: &str) -> Option<i64> {
    digits.parse().ok().filter(|year| digits.len() == 4 && LIKELY_YEARS.contains(year))
}

impl Number<'_> {
    fn word_before(&self) -> &str {
        let text = self.before.trim_end_matches(SEPARATORS);
        text.rsplit(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default()
    }

    fn word_after(&self) -> &str {
        let text = self.after.trim_start_matches(SEPARATORS);
        text.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default()
    }

    /// Whether it could be the whole part of a decimal, unlike the 1 of `v1.2022` or `2.1.2022`.
    fn could_start_decimal(&self) -> bool {
        let ends_word = self.before.ends_with(char::is_alphabetic);
        self.before != "." && (!ends_word || DIRECTIONS.contains(&self.word_before()))
    }

    /// Whether it is 0, 500 or the like, as a tile's offset is.
    fn is_round(&self) -> bool {
        self.digits == "0" || (self.digits.ends_with("00") && !self.digits.starts_with('0'))
    }
}

impl Date {
    fn new(year: &str, rest: [&str; 2]) -> Option<Self> {
        let rest: [i64; 2] = [rest[0].parse().ok()?, rest[1].parse().ok()?];
        let is_valid =
            rest.iter().all(|part| (1..=31).contains(part)) && rest[0].min(rest[1]) <= 12;
        is_valid.then_some(Self { year: year_of_digits(year)?, rest })
    }

    fn is_first_day(self) -> bool {
        self.rest == [1, 1]
    }

    fn is_last_day(self) -> bool {
        self.rest == [12, 31] || self.rest == [31, 12]
    }
}

/// The date whose year is in one of a name's numbers: `20210630`, `2021-06-30` or `30.06.2021`.
fn date_at(numbers: &[Number], index: usize) -> Option<Date> {
    let digits = numbers[index].digits;
    if digits.len() == 8 {
        return Date::new(&digits[..4], [&digits[4..6], &digits[6..]]);
    }

    let date_from = |first: usize, rest: [usize; 2]| {
        let parts = numbers.get(first..first + 3)?;
        let is_joined = ["-", "."].contains(&parts[0].after) && parts[1].after == parts[0].after;
        let rest = rest.map(|part| parts[part].digits);
        Date::new(digits, rest).filter(|_| is_joined && rest.iter().all(|part| part.len() == 2))
    };
    date_from(index, [1, 2]).or_else(|| date_from(index.checked_sub(2)?, [0, 1]))
}

/// Whether the text round one of a name's numbers shows that it is no year.
fn is_something_else(numbers: &[Number], index: usize, value: i64) -> bool {
    let number = &numbers[index];
    let previous = index.checked_sub(1).map(|previous| &numbers[previous]);
    let next = numbers.get(index + 1);
    let label = number.word_before();

    let touches_unit = number.after.starts_with(char::is_alphabetic);
    let is_size = UNITS.contains(&number.word_after()) && (touches_unit || value == ROUND);

    let touches_label = number.before.ends_with(char::is_alphabetic);
    let is_labelled = LABELS.contains(&label)
        || (LOOSE_LABELS.contains(&label) && (touches_label || value == ROUND));

    let has_label = |word: &&str| numbers.iter().any(|other| other.word_before() == *word);
    let is_position =
        POSITIONS.iter().any(|pair| pair.contains(&label) && pair.iter().all(has_label));

    let is_decimal_part = number.before == "." && previous.is_some_and(Number::could_start_decimal);

    // As in `tile_2000_4000`.
    let is_offset_beside = |other: Option<&Number>, between: &str| {
        between.len() == 1
            && other.is_some_and(|other| other.is_round() && !UNITS.contains(&other.word_after()))
    };
    let is_offset = value == ROUND
        && (is_offset_beside(previous, number.before) || is_offset_beside(next, number.after));

    is_size || is_labelled || is_position || is_decimal_part || is_offset
}

/// Whether a year is followed by the last two digits of a later one, as in `2019-20`.
fn starts_span(numbers: &[Number], index: usize, year: i64) -> bool {
    let Some(next) = numbers.get(index + 1) else { return false };
    let is_later = next.digits.parse().is_ok_and(|end: i64| {
        // Up to 12 it is likelier a month, unless it is the very next year.
        let length = (end - year).rem_euclid(100);
        length == 1 || (end > 12 && length > 0 && LIKELY_YEARS.contains(&(year + length)))
    });
    numbers[index].after == "-"
        && next.digits.len() == 2
        && !next.after.starts_with(char::is_alphabetic)
        && is_later
}

/// Whether a name has a hash or a UUID, in which any digits may occur.
fn has_hash(name: &str) -> bool {
    let is_hash = |word: &str| {
        word.len() >= 8
            && word.bytes().all(|byte| byte.is_ascii_hexdigit())
            && !word.bytes().all(|byte| byte.is_ascii_digit())
    };
    name.split(|letter: char| !letter.is_alphanumeric()).any(is_hash)
}

/// What the names that differ only in their numbers show of each number, by its place.
#[derive(Default)]
struct Siblings {
    /// Where some name has no year, as `t_1979` has not for `t_1980`.
    counters: HashSet<usize>,
    /// Where some name has a year that starts no span, as `aef_2021-11` has for `aef_2021-22`.
    single_years: HashSet<usize>,
}

impl Siblings {
    fn add(&mut self, name: &str) {
        let numbers = numbers(name);
        for (index, number) in numbers.iter().enumerate() {
            match year_of_digits(number.digits) {
                Some(year) if starts_span(&numbers, index, year) => {}
                Some(_) => {
                    self.single_years.insert(index);
                }
                None if date_at(&numbers, index).is_some() => {}
                None => {
                    self.counters.insert(index);
                }
            }
        }
    }
}

/// What a name says of its year.
#[derive(Clone, Copy)]
enum NamedYear {
    Year(i64),
    /// The year of a lone date, which may be only when the file was saved.
    Dated(i64),
    Nothing,
}

fn year_among(name: &str, siblings: &Siblings) -> NamedYear {
    if has_hash(name) {
        return NamedYear::Nothing;
    }

    let numbers = numbers(name);
    let mut years = Vec::new();
    let mut dates = Vec::new();
    let is_span =
        |index, year| starts_span(&numbers, index, year) && !siblings.single_years.contains(&index);
    for (index, number) in numbers.iter().enumerate() {
        if siblings.counters.contains(&index) {
            continue;
        }
        match (date_at(&numbers, index), year_of_digits(number.digits)) {
            (Some(date), _) => dates.push(date),
            (_, Some(year)) if is_something_else(&numbers, index, year) => {}
            (_, Some(year)) if is_span(index, year) => return NamedYear::Nothing,
            (_, year) => years.extend(year),
        }
    }

    years.dedup();
    match (&years[..], &dates[..]) {
        (&[year], _) => NamedYear::Year(year),
        ([], &[day]) if day.is_first_day() || day.is_last_day() => NamedYear::Year(day.year),
        ([], &[day]) => NamedYear::Dated(day.year),
        ([], &[start, end]) if start.year == end.year => NamedYear::Year(start.year),
        // Earth Engine's ranges leave out their last day.
        ([], &[start, end])
            if start.is_first_day() && end.is_first_day() && end.year == start.year + 1 =>
        {
            NamedYear::Year(start.year)
        }
        _ => NamedYear::Nothing,
    }
}

/// The year that a name gives, if it gives exactly one.
pub(crate) fn in_name(name: &str) -> Option<i64> {
    in_names(&[name.into()])[0]
}

/// The same for each of an import's names, each judged along with the others.
pub(crate) fn in_names(names: &[String]) -> Vec<Option<i64>> {
    let names: Vec<String> = names.iter().map(|name| name.to_lowercase()).collect();
    let pattern = |name: &str| -> Vec<String> {
        numbers(name)
            .iter()
            .flat_map(|number| [number.before.into(), number.after.into()])
            .collect()
    };

    // Names that differ only in their numbers are a family.
    let mut families: HashMap<Vec<String>, Siblings> = HashMap::new();
    for name in &names {
        families.entry(pattern(name)).or_default().add(name);
    }
    let found: Vec<NamedYear> =
        names.iter().map(|name| year_among(name, &families[&pattern(name)])).collect();

    // A lone date gives a year only if its family has several years.
    let any_year = |found: &NamedYear| match *found {
        NamedYear::Year(year) | NamedYear::Dated(year) => Some(year),
        NamedYear::Nothing => None,
    };
    let mut years_of_family: HashMap<Vec<String>, HashSet<i64>> = HashMap::new();
    for (name, found) in names.iter().zip(&found) {
        years_of_family.entry(pattern(name)).or_default().extend(any_year(found));
    }

    let settle = |(name, found): (&String, &NamedYear)| match found {
        NamedYear::Dated(_) if years_of_family[&pattern(name)].len() < 2 => None,
        _ => any_year(found),
    };
    names.iter().zip(&found).map(settle).collect()
}
