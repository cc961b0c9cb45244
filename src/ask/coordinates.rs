//! Finds coordinates in a question: `(-80.12, 37.02)`, `35.6N 82.55W`, `lat 35.6, lon -82.55`.
//!
//! A small parser is tried at the start of each word. Two numbers count as coordinates only if
//! they do not read better as counts, years or a range.

use std::ops::Range;

/// Two angles that stand together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AnglePair {
    /// The text says which is which.
    Labelled { lon: f64, lat: f64 },
    /// As written.
    Unlabelled(f64, f64),
}

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Lon,
    Lat,
}

struct Angle {
    degrees: f64,
    axis: Option<Axis>,
    /// Whether it is bare digits, which could be any number.
    bare: bool,
}

const LABELS: [(&str, Axis); 6] = [
    ("longitude", Axis::Lon),
    ("long", Axis::Lon),
    ("lon", Axis::Lon),
    ("lng", Axis::Lon),
    ("latitude", Axis::Lat),
    ("lat", Axis::Lat),
];

const HEMISPHERES: [(&str, Axis, f64); 4] = [
    ("north", Axis::Lat, 1.0),
    ("south", Axis::Lat, -1.0),
    ("east", Axis::Lon, 1.0),
    ("west", Axis::Lon, -1.0),
];

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    /// Takes one of some words or marks, after any spaces, unless it is the start of a longer word.
    fn take(&mut self, choices: &[&str]) -> bool {
        let text = self.0.trim_start();
        let rest = choices.iter().find_map(|word| {
            let (start, rest) = text.split_at_checked(word.len())?;
            let runs_on =
                word.ends_with(char::is_alphabetic) && rest.starts_with(char::is_alphabetic);
            (start.eq_ignore_ascii_case(word) && !runs_on).then_some(rest)
        });
        let Some(rest) = rest else { return false };
        self.0 = rest;
        true
    }

    fn number(&mut self) -> Option<f64> {
        let text = self.0.trim_start();
        let run = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
        let digits = run.trim_end_matches('.');
        let number = digits.parse().ok()?;
        self.0 = &text[digits.len()..];
        Some(number)
    }

    /// Minutes or seconds.
    fn fraction(&mut self, marks: &[&str]) -> f64 {
        let mut ahead = *self;
        let Some(number) = ahead.number().filter(|_| ahead.take(marks)) else { return 0.0 };
        *self = ahead;
        number
    }

    fn label(&mut self) -> Option<Axis> {
        LABELS.iter().find(|(name, _)| self.take(&[name])).map(|&(_, axis)| axis)
    }

    /// A hemisphere's name or initial, as its axis and its sign.
    fn hemisphere(&mut self) -> Option<(Axis, f64)> {
        let found = HEMISPHERES.iter().find(|(name, ..)| self.take(&[name, &name[..1]]));
        found.map(|&(_, axis, sign)| (axis, sign))
    }

    fn angle(&mut self) -> Option<Angle> {
        let label = self.label();
        if label.is_some() {
            self.take(&[":", "=", ".", "of"]);
        }
        let leading_hemisphere = self.hemisphere();

        let start = self.0.trim_start();
        let negative = self.take(&["-", "−", "–"]);
        self.take(&["+"]);
        let mut degrees = self.number()?;
        if self.take(&["°", "º", "degrees", "deg"]) {
            degrees += self.fraction(&["'", "′", "’"]) / 60.0;
            degrees += self.fraction(&["\"", "″", "''", "”"]) / 3600.0;
        }

        // The hemisphere and the label may each stand before the number or after it.
        let hemisphere = leading_hemisphere.or_else(|| self.hemisphere());
        let axis = label.or_else(|| self.label()).or(hemisphere.map(|(axis, _)| axis));
        let sign = if negative { -1.0 } else { hemisphere.map_or(1.0, |(_, sign)| sign) };
        let read = &start[..start.len() - self.0.len()];
        let bare = axis.is_none() && read.bytes().all(|byte| byte.is_ascii_digit());
        Some(Angle { degrees: sign * degrees, axis, bare })
    }

    fn pair(&mut self, bracketed: bool) -> Option<AnglePair> {
        // "lat/lon 35.6, -82.55" names the order first.
        let mut ahead = *self;
        let order = ahead.label().filter(|_| {
            ahead.take(&["/", ",", "-"]);
            ahead.label().is_some()
        });
        if order.is_some() {
            ahead.take(&[":", "="]);
            ahead.take(&["("]);
            *self = ahead;
        }

        let first = self.angle()?;
        // "10.5-12.5" is a range.
        if self.0.starts_with(['-', '–']) && first.axis.is_none() {
            return None;
        }
        self.take(if first.axis.is_some() { &[",", ";", "/", "and"] } else { &[",", ";", "/"] });
        let second = self.angle()?;

        let a = first.degrees;
        let b = second.degrees;
        let are_counts = (first.bare && second.bare) || a.abs().max(b.abs()) > 360.0;
        let are_enclosed = bracketed && self.0.trim_start().starts_with(')');
        let are_years = [a, b].iter().all(|year| (1800.0..2200.0).contains(year));
        if (are_counts && !are_enclosed) || are_years {
            return None;
        }

        match (order.or(first.axis), second.axis) {
            (Some(axis), Some(other)) if axis == other => None,
            (Some(Axis::Lon), _) | (_, Some(Axis::Lat)) => {
                Some(AnglePair::Labelled { lon: a, lat: b })
            }
            (Some(Axis::Lat), _) | (_, Some(Axis::Lon)) => {
                Some(AnglePair::Labelled { lon: b, lat: a })
            }
            (None, None) => Some(AnglePair::Unlabelled(a, b)),
        }
    }
}

/// Every pair in a text, with where it is.
pub(crate) fn find(text: &str) -> Vec<(Range<usize>, AnglePair)> {
    let mut found: Vec<(Range<usize>, AnglePair)> = Vec::new();
    for (start, letter) in text.char_indices() {
        let before = &text[..start];
        let is_inside_word =
            before.ends_with(|last: char| last.is_alphanumeric() || "._'’".contains(last));
        let is_inside_pair = found.last().is_some_and(|(span, _)| start < span.end);
        if letter.is_whitespace() || is_inside_word || is_inside_pair {
            continue;
        }

        let mut cursor = Cursor(&text[start..]);
        let Some(pair) = cursor.pair(before.trim_end().ends_with('(')) else { continue };
        // `POINT(...)` has the longitude first, as in a statement. "The point (...)" may not.
        let as_statement = before.to_lowercase().replace(' ', "").ends_with("point(");
        let pair = match pair {
            AnglePair::Unlabelled(lon, lat) if as_statement && !before.ends_with(" (") => {
                AnglePair::Labelled { lon, lat }
            }
            pair => pair,
        };
        found.push((start..text.len() - cursor.0.len(), pair));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::{AnglePair, find};

    #[test]
    fn coordinates_are_told_from_other_numbers() {
        let pairs = |text| find(text).into_iter().map(|found| found.1).collect::<Vec<_>>();
        for text in [
            "35.5N 82.25W",
            "at 82.25° w, 35.5° n.",
            "N35.5 W82.25",
            "35°30'N 82°15′0\"W",
            "lat=35.5, lon=−82.25",
            "lat/lon (35.5, -82.25)",
            "35.5 lat -82.25 long",
            "35.5 degrees north and 82.25 degrees west",
            "POINT(-82.25 35.5)",
        ] {
            assert_eq!(pairs(text), [AnglePair::Labelled { lon: -82.25, lat: 35.5 }], "{text}");
        }
        assert_eq!(
            pairs("in 2020, -80.5,37 or (8, 47)"),
            [AnglePair::Unlabelled(-80.5, 37.0), AnglePair::Unlabelled(8.0, 47.0)]
        );
        for text in ["1,500 m", "2017-2021", "(2018, 2022)", "0.2-0.4", "1.5 and 2.5", "35N 36N"] {
            assert_eq!(pairs(text), [], "{text}");
        }
    }
}
