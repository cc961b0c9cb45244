//! Anchors, locations and areas: what a search starts from, and what `WITHIN` takes.

use landql_core::diagnostic::clip;
use landql_core::suggest::misspelt;
use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::preceded;

use super::expr::{expr, quantity};
use super::fault::{Failure, QUOTED};
use super::input::{Input, Parsed, bracketed, token};
use super::name::{at_name, table, unquote};
use crate::ast::{Anchor, AnchorKind, Area, Expr, Location};
use crate::symbol::Symbol::*;

const LOCATION_HELP: &str = "write a location as POINT(lon, lat) or PLACE 'name'";

/// What an error says that an area starts with.
const AREA: &str = "BOX, POLYGON or a distance in KM";

pub fn anchor(i: Input<'_>) -> Parsed<'_, Anchor> {
    let form = match i.choose(&[POINT, PLACE, ROWS, VECTOR]) {
        POINT | PLACE => site,
        ROWS => rows,
        VECTOR => vector,
        _ => return Err(i.expected_with("POINT, PLACE, ROWS or VECTOR", LOCATION_HELP)),
    };
    form(i).map(|(rest, kind)| (rest, Anchor { kind, span: rest.since(i.span()) }))
}

/// `location [IN year]`
fn site(i: Input<'_>) -> Parsed<'_, AnchorKind> {
    let (i, location) = location(i)?;
    let (i, has_year) = i.skip(IN);
    if !has_year {
        return Ok((i, AnchorKind::Site { location, year: None }));
    }

    if !matches!(i.symbol(), Number | Question | Open | Minus) {
        return Err(i.expected("a year"));
    }
    quantity(i).map(|(i, year)| (i, AnchorKind::Site { location, year: Some(year) }))
}

/// `ROWS (filter) [OF table]`
fn rows(i: Input<'_>) -> Parsed<'_, AnchorKind> {
    let (i, filter) = bracketed(i.next(), expr)?;
    let (i, of) = opt(preceded(token(OF), cut(table))).parse(i)?;
    Ok((i, AnchorKind::Rows { filter, of }))
}

/// `VECTOR [x, ...]` or `VECTOR ?`
fn vector(i: Input<'_>) -> Parsed<'_, AnchorKind> {
    let i = i.next();
    if !matches!(i.symbol(), OpenSquare | Question) {
        return Err(i.expected_with("`[` or `?`", "write VECTOR [0.1, -0.2, ...]"));
    }
    quantity(i).map(|(i, values)| (i, AnchorKind::Vector(values)))
}

fn location(i: Input<'_>) -> Parsed<'_, Location> {
    match i.choose(&[POINT, PLACE]) {
        POINT => point(i),
        PLACE => place_name(i.next()).map(|(i, name)| (i, Location::Place(name))),
        _ => Err(i.expected_with("POINT or PLACE", LOCATION_HELP)),
    }
}

pub fn point(i: Input<'_>) -> Parsed<'_, Location> {
    let help = "write POINT(lon, lat), with a comma between the two";
    coordinates(i.expect(POINT)?, help).map(|(i, both)| {
        let [lon, lat] = *both;
        (i, Location::Point { lon, lat })
    })
}

/// Exactly `N` expressions in brackets.
fn coordinates<'a, const N: usize>(start: Input<'a>, help: &str) -> Parsed<'a, Box<[Expr; N]>> {
    let mut i = start.nest()?;
    let mut values = Vec::with_capacity(N);
    while values.len() < N {
        let before = if values.is_empty() { Open } else { Comma };
        if i.symbol() != before {
            return Err(i.expected_with(before.label(), help));
        }
        let (rest, value) = expr(i.next())?;
        values.push(value);
        i = rest;
    }

    match values.try_into() {
        Ok(values) if i.symbol() == Close => Ok((i.next().leave(start), values)),
        _ => Err(i.expected_with(Close.label(), help)),
    }
}

/// Whether the `WITHIN` here opens an area, rather than naming a column.
pub fn at_within(i: Input<'_>) -> bool {
    match (i.peek(1), i.peek(2)) {
        (Number | Question | Open, _) => true,
        (Minus, Number) => i.peek(3) == KM,
        (BOX | POLYGON, after) => !matches!(after, Comma | FROM | Close | Finish),
        // `CASE ... THEN within END`
        (END, _) => false,
        // A name and one of these start a distance, or are a misspelt BOX or POLYGON.
        (_, KM | Open | Dot | Plus | Minus | Star | Slash | Colons | Text) => at_name(i.next()),
        _ => false,
    }
}

pub fn area(i: Input<'_>) -> Parsed<'_, Box<Area>> {
    match i.choose(&[BOX, POLYGON]) {
        BOX => coordinates(i.next(), "write BOX(west, south, east, north)")
            .map(|(i, sides)| (i, Box::new(Area::Box(*sides)))),
        POLYGON => text(i.next(), "WKT or a path in single quotes")
            .map(|(i, shape)| (i, Box::new(Area::Polygon(shape)))),
        POINT | PLACE if i.peek(1) != KM => Err(i.expected_with(AREA, "write 50 KM OF before it")),
        // A misspelt BOX or POLYGON would otherwise be read as a distance.
        Word if matches!(i.peek(1), Open | Text)
            && misspelt(i.text(), i.wanted().words()).is_some() =>
        {
            Err(i.expected(AREA))
        }
        Number | Question | Open | Minus => circle(i),
        _ if at_name(i) => circle(i),
        _ => Err(i.expected(AREA)),
    }
}

/// `km KM OF location`
fn circle(i: Input<'_>) -> Parsed<'_, Box<Area>> {
    let (i, km) = distance(i)?;
    location(i.expect(OF)?).map(|(i, centre)| (i, Box::new(Area::Circle { km, centre })))
}

/// `km KM`
pub fn distance(i: Input<'_>) -> Parsed<'_, Expr> {
    let (i, km) = quantity(i)?;
    if i.symbol() != KM {
        return Err(i.expected_with("KM", "give the distance in kilometres, as in 50 KM"));
    }
    Ok((i.next(), km))
}

pub fn place_name(i: Input<'_>) -> Parsed<'_, Expr> {
    text(i, "a place name in single quotes")
}

/// Text or `?`, where a name would make no sense and so must be text with the wrong quotes.
pub fn text<'a>(i: Input<'a>, what: &'static str) -> Parsed<'a, Expr> {
    match i.symbol() {
        Text | Question => quantity(i),
        _ => Err(misquoted(i, what)),
    }
}

/// The error for what should have been text, showing how it would look in single quotes.
fn misquoted(i: Input<'_>, what: &'static str) -> Failure {
    let (meant, advice) = match i.symbol() {
        QuotedName => (unquote(i), "double quotes are for names; write"),
        symbol if at_name(i) || matches!(symbol, Dot | Slash | Star | Number) => {
            // A bare path is several tokens with no space between them.
            let mut end = i.next();
            while end.touches_previous() && !matches!(end.symbol(), Finish | Close | Comma) {
                end = end.next();
            }
            (i.slice(end.since(i.span())).to_owned(), "put it in quotes:")
        }
        _ => return i.expected(what),
    };

    let escaped = clip(&meant, 2 * QUOTED).replace('\'', "''");
    i.expected_with(what, &format!("{advice} '{escaped}'"))
}
