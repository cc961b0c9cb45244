//! The units that thresholds and answers are converted between.

use landql_geo::places::fold;

use super::vocabulary::{Tag, tag_of};

pub(crate) struct Unit {
    pub name: &'static str,
    kind: Kind,
    /// A value `v` is `(v - zero) * size` of the kind's base unit.
    size: f64,
    zero: f64,
    /// The roles that a number in this unit is about, if the question names no variable.
    pub roles: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Length,
    Temperature,
    /// Degrees of slope, of latitude or of either scale of temperature.
    Degrees,
    Share,
}

const DEPTHS: &[&str] = &["precipitation", "runoff", "evapotranspiration", "peak_precipitation"];
const HEIGHTS: &[&str] = &["elevation", "water_distance"];
const WARMTHS: &[&str] = &["temperature", "day_temperature", "night_temperature", "dew_point"];

const fn unit(name: &'static str, kind: Kind, size: f64, roles: &'static [&'static str]) -> Unit {
    Unit { name, kind, size, zero: 0.0, roles }
}

static UNITS: [Unit; 11] = [
    unit("mm", Kind::Length, 0.001, DEPTHS),
    unit("cm", Kind::Length, 0.01, DEPTHS),
    unit("inches", Kind::Length, 0.0254, DEPTHS),
    unit("m", Kind::Length, 1.0, HEIGHTS),
    unit("feet", Kind::Length, 0.3048, HEIGHTS),
    unit("km", Kind::Length, 1000.0, HEIGHTS),
    unit("miles", Kind::Length, 1609.344, HEIGHTS),
    unit("°C", Kind::Temperature, 1.0, WARMTHS),
    Unit { zero: 32.0, ..unit("°F", Kind::Temperature, 5.0 / 9.0, WARMTHS) },
    unit("degrees", Kind::Degrees, 1.0, &["temperature", "slope"]),
    unit("%", Kind::Share, 1.0, &[]),
];

impl Unit {
    /// By its own name or any that the vocabulary has.
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = match tag_of(&fold(name)) {
            Some(Tag::Unit(name)) => name,
            _ if name == "in" => "inches",
            _ => name,
        };
        UNITS.iter().find(|unit| unit.name == name)
    }

    /// A value in another unit, if that measures the same kind of thing.
    pub fn convert(&self, value: f64, to: &Self) -> Option<f64> {
        Some(self.convert_difference(value - self.zero, to)? + to.zero)
    }

    pub fn convert_difference(&self, gap: f64, to: &Self) -> Option<f64> {
        (self.kind == to.kind).then(|| gap * self.size / to.size)
    }

    /// Whether people give the same things in both, as they do not in inches and in miles.
    pub fn goes_with(&self, other: &Self) -> bool {
        self.roles == other.roles || (self.kind == Kind::Degrees && other.is_temperature())
    }

    pub fn is_temperature(&self) -> bool {
        self.kind == Kind::Temperature
    }
}

/// `12 mm`, `12%`, or `12`.
pub(crate) fn with_unit(number: &str, unit: Option<&str>) -> String {
    match unit {
        Some("%") => format!("{number}%"),
        Some(unit) => format!("{number} {unit}"),
        None => number.into(),
    }
}
