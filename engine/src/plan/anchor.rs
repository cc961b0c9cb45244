//! Resolves anchors: from a point, a place, some rows or a vector, to an embedding.

use ahash::AHashSet;
use arrow::array::Array;
use landql_core::value::{Type, numbers, vector_values};
use landql_core::words::excerpt;
use landql_core::{Error, Result, Value};
use landql_geo::Point;
use landql_grammar::ast::{self, AnchorKind};
use landql_storage::{Direction, Rows};

use super::similar::direction;
use super::site::in_year;
use super::{Planner, Scope};
use crate::exec::{Computed, Op, Plan};

/// An anchor as a search needs it.
pub(super) struct Anchor {
    pub direction: Direction,
    /// What `distance_km` is measured from.
    pub centre: Option<Point>,
    pub sites: Vec<Point>,
}

/// A point or a place that a search starts from. Each is attached to the planner, for maps.
pub struct SearchOrigin {
    pub point: Point,
    pub label: String,
}

/// The running sum of some vectors at unit length.
struct MeanDirection {
    sums: Vec<f64>,
    count: usize,
}

impl MeanDirection {
    fn new(dimension: usize) -> Self {
        Self { sums: vec![0.0; dimension], count: 0 }
    }

    fn add(&mut self, vector: &[f32]) {
        if let Some(unit) = Direction::new(vector) {
            self.sums.iter_mut().zip(unit.axes()).for_each(|(sum, axis)| *sum += axis);
            self.count += 1;
        }
    }

    fn finish(self) -> Result<Direction> {
        if self.count == 0 {
            return Err(no_rows());
        }
        direction(self.sums.iter().map(|sum| sum / self.count as f64).collect())
    }
}

pub const NO_DIRECTION: &str =
    "the vector has no direction: it is all zeros, or has an axis that is not finite";

pub fn no_rows() -> Error {
    Error::invalid("no row meets the anchor's condition")
}

impl Planner<'_> {
    /// An anchor among the rows of `source`, for a search.
    pub(super) fn anchor(&self, anchor: &ast::Anchor, source: &Plan) -> Result<Anchor> {
        self.resolve_anchor(anchor, source).map_err(|error| error.at(anchor.span))
    }

    fn resolve_anchor(&self, anchor: &ast::Anchor, source: &Plan) -> Result<Anchor> {
        let (_, dimension) = Scope::new(self, &source.fields).embedding("an anchor")?;
        let AnchorKind::Site { location, year } = &anchor.kind else {
            return self.pooled(&self.anchor_rows(anchor, source)?.0, dimension);
        };
        let at = self.site(source, location, year.as_ref())?;
        let centre = Some(at.located.point);
        self.attach(SearchOrigin { point: at.located.point, label: at.located.label.clone() });
        let Some(table) = source.whole_table() else {
            return Ok(Anchor { centre, ..self.pooled(&at.rows(self, source)?, dimension)? });
        };
        let mut mean = MeanDirection::new(dimension);
        let axes = table.read_axes(0..dimension, &Rows::at(at.site.positions))?;
        axes.chunks(dimension).for_each(|vector| mean.add(vector));
        Ok(Anchor { direction: mean.finish()?, centre, sites: vec![at.site.point] })
    }

    /// Some rows as one anchor, in the middle of them.
    fn pooled(&self, rows: &Plan, dimension: usize) -> Result<Anchor> {
        let scope = Scope::new(self, &rows.fields);
        let (embedding, _) = scope.embedding("an anchor")?;
        let coordinates = scope.coordinates();
        let needed = rows.needing(coordinates.into_iter().flatten().chain([embedding]));
        let mut mean = MeanDirection::new(dimension);
        let mut total = [0.0; 3];
        let (mut seen, mut sites) = (AHashSet::new(), Vec::new());
        for batch in rows.run(&needed, self.context)? {
            let batch = batch?;
            let vectors = batch.column(embedding);
            for (row, vector) in vector_values(vectors).0.chunks(dimension).enumerate() {
                if vectors.is_valid(row) {
                    mean.add(vector);
                }
            }
            let Some(columns) = coordinates else { continue };
            let [lons, lats] = columns.map(|column| numbers(batch.column(column)));
            let points = lons.into_iter().zip(lats).map(|(lon, lat)| Point { lon, lat });
            for point in points.filter(|point| !(point.lon + point.lat).is_nan()) {
                total.iter_mut().zip(point.xyz()).for_each(|(total, part)| *total += part);
                sites.extend(seen.insert(point.key()).then_some(point));
            }
        }
        let centre = if let [only] = sites[..] { Some(only) } else { Point::above(total) };
        Ok(Anchor { direction: mean.finish()?, centre, sites })
    }

    /// The rows that an anchor stands for, and what to call it.
    pub fn anchor_rows(&self, anchor: &ast::Anchor, source: &Plan) -> Result<(Plan, String)> {
        let resolve = || {
            let (_, dimension) = Scope::new(self, &source.fields).embedding("an anchor")?;
            let written = excerpt(self.written(anchor.span), 60);
            let (rows, label) = match &anchor.kind {
                AnchorKind::Site { location, year } => {
                    let at = self.site(source, location, year.as_ref())?;
                    (at.rows(self, source)?, format!("{}{}", at.located.label, in_year(at.year)))
                }
                AnchorKind::Rows { filter, of } => {
                    let rows =
                        of.as_ref().map_or_else(|| Ok(source.clone()), |table| self.scan(table))?;
                    (self.filter(rows, Some(filter))?, written)
                }
                AnchorKind::Vector(vector) => {
                    (self.vector_row(vector, source)?, "the vector".into())
                }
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

    /// The vector of the first of some rows, or nothing if there are none.
    fn first_vector(&self, source: &Plan) -> Result<Vec<f32>> {
        let first = super::arrange(source.clone(), &[], Vec::new(), (0, Some(1)));
        let (embedding, _) = Scope::new(self, &first.fields).embedding("an anchor")?;
        let mut axes = Vec::new();
        for batch in first.run(&first.needing([embedding]), self.context)? {
            axes.extend_from_slice(vector_values(batch?.column(embedding)).0);
        }
        Ok(axes)
    }

    fn vector_row(&self, vector: &ast::Expr, source: &Plan) -> Result<Plan> {
        let Op::Constant(Value::Vector(axes)) = Scope::new(self, &[]).bind(vector)?.op else {
            return Err(
                Error::invalid("expected a vector, such as [0.1, -0.2, ...]").at(vector.span)
            );
        };
        let axes = landql_storage::codes::decoded_query(&axes, || self.first_vector(source))?
            .unwrap_or(axes);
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
}
