//! The test of a spatial join: `px WITHIN fields` or `px NEAREST plots`.

use super::expr::quantity;
use super::input::{Input, Parsed};
use super::name::{at_name, table};
use crate::ast::{ExprKind, Length, SpatialRelation, SpatialTest};
use crate::symbol::Symbol::*;

/// Whether a name, `WITHIN` or `NEAREST`, and another name stand here.
pub fn at_spatial_test(i: Input<'_>) -> bool {
    // `WITHIN BOX(` and `WITHIN POLYGON '` open an area.
    matches!(i.peek(1), WITHIN | NEAREST)
        && at_name(i)
        && at_name(i.next().next())
        && !matches!(i.peek(3), Open | Text)
}

pub fn spatial_test(i: Input<'_>) -> Parsed<'_, ExprKind> {
    let (i, pixels) = table(i)?;
    let (relation, before_length) = match i.symbol() {
        WITHIN => (SpatialRelation::Within, BUFFER),
        _ => (SpatialRelation::Nearest, WITHIN),
    };
    let (i, labels) = table(i.next())?;

    let (i, length) = match i.skip(before_length) {
        (i, true) => length(i).map(|(i, length)| (i, Some(length)))?,
        (i, false) => (i, None),
    };
    let (i, sample) = match i.symbol() {
        SAMPLE if relation == SpatialRelation::Within => {
            quantity(i.next()).map(|(i, pixels)| (i, Some(pixels)))?
        }
        _ => (i, None),
    };
    let any_year = i.spells(&["ANY"]) && i.next().spells(&["YEAR"]);
    let i = if any_year { i.next().next() } else { i };

    let test = SpatialTest { pixels, relation, labels, length, sample, any_year };
    Ok((i, ExprKind::Spatial(Box::new(test))))
}

/// `value M` or `value KM`. A buffer is in metres unless it says otherwise.
fn length(start: Input<'_>) -> Parsed<'_, Length> {
    let (i, value) = quantity(start)?;
    let (i, metres_in_unit) = if i.symbol() == KM {
        (i.next(), 1000.0)
    } else if i.spells(&["M", "METRES", "METERS"]) {
        (i.next(), 1.0)
    } else if start.previous().symbol() == BUFFER {
        (i, 1.0)
    } else {
        return Err(i.expected_with("M or KM", "give the distance a unit, as in WITHIN 30 M"));
    };
    Ok((i, Length { value, metres_in_unit }))
}
