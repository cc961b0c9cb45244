//! Resolves anchors: from a point, a place, some rows or a vector, to an embedding.

use std::collections::BTreeSet;

use ahash::AHashSet;
use arrow::array::Array;
use landql_grammar::ast::{self, AnchorKind, Location, Operator};
use landql_storage::{Direction, Rows, Table};

use super::operands::binary;
use super::similar::direction;
use super::{Planner, Scope};
use crate::exec::{Computed, Expr, Op, Plan, Scan};
use crate::geo::{Point, Site, Sites};
use crate::places::{self, Located};
use crate::value::{Type, numbers, vector_values};
use crate::words::{distance, excerpt};
use crate::{Error, Result, Value};

/// An anchor as a search needs it.
pub(super) struct Anchor {
    pub direction: Direction,
    /// What `distance_km` is measured from.
    pub centre: Option<Point>,
    pub sites: Vec<Point>,
}

/// The rows that a point or a place stands for.
struct AtSite {
    /// What was asked for.
    located: Located,
    site: Site,
    year: Option<i64>,
}

/// The running sum of some vectors at unit length.
struct MeanDirection(Vec<f64>, usize);

impl MeanDirection {
    fn add(&mut self, vector: &[f32]) {
        if let Some(unit) = Direction::new(vector) {
            self.0.iter_mut().zip(unit.axes()).for_each(|(sum, axis)| *sum += axis);
            self.1 += 1;
        }
    }

    fn finish(self) -> Result<Direction> {
        if self.1 == 0 {
            return Err(no_rows());
        }
        direction(self.0.iter().map(|sum| sum / self.1 as f64).collect())
    }
}

pub(crate) const NO_DIRECTION: &str =
    "the vector has no direction: it is all zeros, or has an axis that is not finite";

pub(crate) fn no_rows() -> Error {
    Error::invalid("no row meets the anchor's condition")
}

impl Planner<'_> {
    /// The point for a location. A table settles which of several places is meant.
    pub fn locate(&self, location: &Location, table: Option<&Table>) -> Result<Located> {
        match location {
            Location::Point { lon, lat } => {
                let point = Point::new(self.number(lon)?, self.number(lat)?)
                    .map_err(|error| error.at(lon.span.to(lat.span)))?;
                Ok(Located { point, label: format!("POINT{point}"), town: None })
            }
            Location::Place(name) => {
                let own = self.snapshot.as_ref().map_or(&[][..], |snapshot| snapshot.places());
                let sites = table.and_then(|table| Sites::new(table, None).ok());
                places::locate(&self.string(name)?, own, sites.as_ref(), self.context)
                    .map_err(|error| error.at(name.span))
            }
        }
    }

    /// An anchor among the rows of `source`, for a search.
    pub(super) fn anchor(&self, anchor: &ast::Anchor, source: &Plan) -> Result<Anchor> {
        let resolve = || {
            let (_, dimension) = Scope::new(self, &source.fields).embedding("an anchor")?;
            let mut mean = MeanDirection(vec![0.0; dimension], 0);
            if let AnchorKind::Site { location, year } = &anchor.kind {
                let table = self.origin(source)?;
                let AtSite { located, site, .. } = self.site(table, location, year.as_ref())?;
                table
                    .read_axes(0..dimension, &Rows::at(site.positions))?
                    .chunks(dimension)
                    .for_each(|vector| mean.add(vector));
                return Ok(Anchor {
                    direction: mean.finish()?,
                    centre: Some(located.point),
                    sites: vec![site.point],
                });
            }
            let (rows, _) = self.anchor_rows(anchor, source)?;
            let scope = Scope::new(self, &rows.fields);
            let (embedding, coordinates) = (scope.embedding("an anchor")?.0, scope.coordinates());
            let (mut total, mut seen, mut sites) = ([0.0; 3], AHashSet::new(), Vec::new());
            for batch in rows.run(
                &rows.needing(coordinates.into_iter().flatten().chain([embedding])),
                self.context,
            )? {
                let batch = batch?;
                let vectors = batch.column(embedding);
                vector_values(vectors)
                    .0
                    .chunks(dimension)
                    .enumerate()
                    .filter(|(row, _)| vectors.is_valid(*row))
                    .for_each(|(_, vector)| mean.add(vector));
                let [lons, lats] = coordinates
                    .map(|columns| columns.map(|column| numbers(batch.column(column))))
                    .unwrap_or_default();
                for point in lons
                    .into_iter()
                    .zip(lats)
                    .filter(|(lon, lat)| !(lon + lat).is_nan())
                    .map(|(lon, lat)| Point { lon, lat })
                {
                    total.iter_mut().zip(point.xyz()).for_each(|(total, part)| *total += part);
                    sites.extend(seen.insert(point.key()).then_some(point));
                }
            }
            let centre = if let [only] = sites[..] { Some(only) } else { Point::above(total) };
            Ok(Anchor { direction: mean.finish()?, centre, sites })
        };
        resolve().map_err(|error: Error| error.at(anchor.span))
    }

    /// The rows that an anchor stands for, and what to call it.
    pub fn anchor_rows(&self, anchor: &ast::Anchor, source: &Plan) -> Result<(Plan, String)> {
        let resolve = || {
            let (_, dimension) = Scope::new(self, &source.fields).embedding("an anchor")?;
            let written = excerpt(&self.text[anchor.span.start..anchor.span.end], 60);
            let (rows, label) = match &anchor.kind {
                AnchorKind::Site { location, year } => {
                    let AtSite { located, site, year } =
                        self.site(self.origin(source)?, location, year.as_ref())?;
                    let [lon, lat] =
                        Scope::new(self, &source.fields).lon_lat("a point or a place")?;
                    let mut same = vec![
                        binary(lon, Operator::Equal, Expr::constant(site.point.lon))?,
                        binary(lat, Operator::Equal, Expr::constant(site.point.lat))?,
                    ];
                    if let Some((year, column)) = year.zip(source.position("year")) {
                        same.push(binary(
                            Expr::column(&source.fields, column),
                            Operator::Equal,
                            Expr::constant(year),
                        )?);
                    }
                    (
                        source.clone().filtered(same),
                        located.label + &year.map(|year| format!(" in {year}")).unwrap_or_default(),
                    )
                }
                AnchorKind::Rows { filter, of } => {
                    let rows = of.as_ref().map_or_else(
                        || Ok(source.clone()),
                        |table| self.table(table).map(Scan::plan),
                    )?;
                    (self.filter(rows, Some(filter))?, written)
                }
                AnchorKind::Vector(vector) => (self.vector_row(vector)?, "the vector".into()),
            };
            match Scope::new(self, &rows.fields).embedding("an anchor")?.1 {
                given if given == dimension => Ok((rows, label)),
                given => Err(Error::invalid(format!(
                    "the anchor has {given} axes, but the table has {dimension}"
                ))),
            }
        };
        resolve().map_err(|error: Error| error.at(anchor.span))
    }

    fn vector_row(&self, vector: &ast::Expr) -> Result<Plan> {
        let Op::Constant(Value::Vector(axes)) = Scope::new(self, &[]).bind(vector)?.op else {
            return Err(
                Error::invalid("expected a vector, such as [0.1, -0.2, ...]").at(vector.span)
            );
        };
        if Direction::new(&axes).is_none() {
            return Err(Error::invalid(NO_DIRECTION));
        }
        let mut row = Computed::rows(
            "The vector given",
            &[("embedding", Type::Vector(axes.len()))],
            vec![vec![axes.into()]],
        );
        row.fields[0].hidden = true;
        Ok(row)
    }

    /// The stored table whose sites a point is looked up among.
    fn origin<'p>(&self, source: &'p Plan) -> Result<&'p Table> {
        let (embedding, _) = Scope::new(self, &source.fields).embedding("an anchor")?;
        source.fields[embedding].origin.as_deref().ok_or_else(|| {
            Error::invalid("a point or a place needs an embedding that comes from a table")
        })
    }

    fn site(&self, table: &Table, location: &Location, year: Option<&ast::Expr>) -> Result<AtSite> {
        let whole = |year: &ast::Expr| {
            self.constant(year)?
                .as_i64()
                .ok_or_else(|| Error::invalid("expected a year").at(year.span))
        };
        let (name, mut year) = (&table.info().name, year.map(whole).transpose()?);
        let (sites, located) = (Sites::new(table, year)?, self.locate(location, Some(table))?);
        let Some((mut site, covered)) = sites.resolve(located.point)? else {
            return Err(self.no_sites(table, year)?);
        };
        let (label, away) = (&located.label, distance(site.km));
        if !covered {
            let when = year.map(|year| format!(" in {year}")).unwrap_or_default();
            let error = Error::invalid(format!(
                "{label} is outside {name}{when}: the nearest site, {}, is {away} away",
                site.point
            ));
            let swapped = Point::new(located.point.lat, located.point.lon)
                .ok()
                .filter(|_| matches!(location, Location::Point { .. }));
            return Err(
                match swapped
                    .map(|point| sites.resolve(point).map(|found| (point, found)))
                    .transpose()?
                {
                    Some((point, Some((_, true)))) => error.help(format!(
                        "longitude and latitude may be swapped: POINT{point} is inside"
                    )),
                    _ => error,
                },
            );
        }
        if let Some(country) = places::foreign_country(&located, &sites, &site)? {
            return Err(Error::invalid(format!(
                "{label} is outside {name}, which does not cover {country}; its nearest site is {away} away"
            )));
        }
        if let Some(column) = table.info().column("year").filter(|_| year.is_none()) {
            let years = numbers(&table.read(column, &Rows::at(site.positions.iter().copied()))?);
            if let Some(latest) =
                years.iter().copied().filter(|year| !year.is_nan()).reduce(f64::max)
            {
                site.positions = site
                    .positions
                    .into_iter()
                    .zip(years)
                    .filter(|(_, year)| *year == latest)
                    .map(|(position, _)| position)
                    .collect();
                year = Some(latest as i64);
            }
        }
        let when = year.map(|year| format!(" in {year}")).unwrap_or_default();
        let pooled = if site.positions.len() > 1 {
            format!(", the mean of its {} rows", site.positions.len())
        } else {
            String::new()
        };
        let known_as = self.site_name(table, site.positions[0])?;
        self.context.note(format!(
            "{label} is {away} from the site used: {known_as}{}{when}{pooled}",
            site.point
        ));
        Ok(AtSite { located, site, year })
    }

    /// A row's first identifier and a space, if the table has one.
    fn site_name(&self, table: &Table, position: usize) -> Result<String> {
        let Some(column) = table
            .info()
            .columns
            .iter()
            .find(|column| crate::variables::is_identifier(&column.name))
        else {
            return Ok(String::new());
        };
        Ok(match Value::of(&table.read(column, &Rows::at([position]))?, 0) {
            Value::Null => String::new(),
            value => format!("{} {} at ", column.name, excerpt(&value.to_string(), 40)),
        })
    }

    fn no_sites(&self, table: &Table, year: Option<i64>) -> Result<Error> {
        let name = &table.info().name;
        let Some((year, column)) = year.zip(table.info().column("year")) else {
            return Ok(Error::invalid(format!("{name} has no rows with coordinates")));
        };
        let mut years = BTreeSet::new();
        for blocks in table.all().blocks().chunks(32) {
            years.extend(
                numbers(&table.read(column, &Rows::of(blocks))?)
                    .into_iter()
                    .filter(|year| !year.is_nan())
                    .map(|year| year as i64),
            );
        }
        let error = Error::invalid(format!("{name} has no sites in {year}"));
        let years = Vec::from_iter(years.iter().map(i64::to_string));
        Ok(if years.is_empty() {
            error
        } else {
            error
                .help(format!("its years are {}", excerpt(&crate::error::list(&years, "and"), 200)))
        })
    }
}
