//! Runs a plan, and keeps of each row just its point and a float for each mapped column.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::datatypes::Float64Type;
use landql_core::value::numbers;
use landql_core::words::grouped;
use landql_core::{Context, Error, Result};
use landql_engine::Reservation;
use landql_engine::exec::{Batch, Plan, map_ahead};
use landql_geo::Point;

use super::band::{NO_VALUE, extremes};
use super::classes::ClassNumbers;
use super::site_map::SiteMap;

/// That many need some gigabytes.
const MOST_ROWS: usize = 200_000_000;

/// The rows of a plan that have a place.
pub(super) struct Rows {
    pub points: Points,
    pub columns: Vec<Column>,
    /// It has room for sorting them too.
    pub memory: Reservation,
}

pub(super) enum Points {
    /// They are the very sites of an earlier layer.
    Known(Arc<SiteMap>),
    New(Vec<Point>),
}

pub(super) struct Column {
    /// Amounts, or the numbers of classes.
    pub values: Vec<f32>,
    pub extremes: [f32; 2],
    pub classes: Option<Arc<ClassNumbers>>,
}

/// One batch's rows.
struct Piece {
    points: Vec<Point>,
    /// Each column's values and their extremes.
    columns: Vec<(Vec<f32>, [f32; 2])>,
}

/// Points as they arrive. None is kept while they are the start of some known map's.
struct PointStream {
    /// The maps that they have matched so far.
    matching: Vec<Arc<SiteMap>>,
    count: usize,
    kept: Vec<Point>,
}

/// `columns` has each one's index in the plan, and whether it is of classes.
pub(super) fn read(
    plan: &Plan,
    coordinates: [usize; 2],
    columns: &[(usize, bool)],
    known: Vec<Arc<SiteMap>>,
    context: &Arc<Context>,
) -> Result<Rows> {
    let needed = plan.needing(columns.iter().map(|column| column.0).chain(coordinates));
    let encoders: Vec<(usize, Option<Arc<ClassNumbers>>)> =
        columns.iter().map(|&(index, is_class)| (index, is_class.then(Arc::default))).collect();

    let of_tasks = encoders.clone();
    let pieces = map_ahead(plan.tasks(&needed, context)?, move |task| {
        Piece::new(task()?.only(&needed), coordinates, &of_tasks)
    });

    let reservation = Reservation::new("the map");
    // Growing and sorting the rows takes as much again.
    let row_bytes = 2 * (size_of::<Point>() + columns.len() * size_of::<f32>());
    // Most maps are of the sites of the last one, so with that much room they are never copied.
    let likely_rows = known.last().map_or(0, |map| map.points().len());
    let empty_column = |(_, classes)| Column {
        values: Vec::with_capacity(likely_rows),
        extremes: extremes([].into_iter()),
        classes,
    };
    let mut columns: Vec<Column> = encoders.into_iter().map(empty_column).collect();
    let mut points = PointStream { matching: known, count: 0, kept: Vec::new() };
    for piece in pieces {
        let piece = piece?;
        context.check()?;
        if points.count + piece.points.len() > MOST_ROWS {
            let message = format!("a map takes at most {} rows", grouped(MOST_ROWS));
            return Err(Error::invalid(message).help("pick a year or an area with WHERE"));
        }
        reservation.grow(piece.points.len() * row_bytes)?;

        points.push(&piece.points);
        for (column, (values, of_piece)) in columns.iter_mut().zip(piece.columns) {
            column.values.extend(values);
            column.extremes = extremes(column.extremes.into_iter().chain(of_piece));
        }
    }

    for column in &mut columns {
        column.values.shrink_to_fit();
    }
    Ok(Rows { points: points.finish(), columns, memory: reservation })
}

/// The points themselves, or else the known map that has just those.
pub(super) fn recognise(points: &[Point], known: Vec<Arc<SiteMap>>) -> Points {
    let mut stream = PointStream { matching: known, count: 0, kept: Vec::new() };
    stream.push(points);
    stream.finish()
}

impl Piece {
    fn new(
        mut batch: Batch,
        [lon, lat]: [usize; 2],
        encoders: &[(usize, Option<Arc<ClassNumbers>>)],
    ) -> Result<Self> {
        if batch.rows == 0 {
            let columns = vec![(Vec::new(), [NO_VALUE; 2]); encoders.len()];
            return Ok(Self { points: Vec::new(), columns });
        }

        let (lons, lats) = (floats(batch.column(lon)), floats(batch.column(lat)));
        let mut points: Vec<Point> =
            lons.iter().zip(lats.iter()).map(|(&lon, &lat)| Point { lon, lat }).collect();
        let is_placed = |point: &Point| (point.lon.abs() <= 180.0) & (point.lat.abs() <= 90.0);
        if !points.iter().fold(true, |all, point| all & is_placed(point)) {
            let placed: Vec<bool> = points.iter().map(is_placed).collect();
            batch = batch.filter(&BooleanArray::from(placed))?;
            points.retain(is_placed);
        }

        let columns = encoders.iter().map(|(index, classes)| match classes {
            Some(classes) => (classes.encode(batch.column(*index)), [NO_VALUE; 2]),
            None => {
                let values = amounts(batch.column(*index));
                let extremes = extremes(values.iter().copied());
                (values, extremes)
            }
        });
        Ok(Self { points, columns: columns.collect() })
    }
}

/// A column of numbers, with [`NO_VALUE`] for any that has no place on a scale.
fn amounts(array: &dyn Array) -> Vec<f32> {
    let narrow = |&value: &f64| if (value as f32).is_finite() { value as f32 } else { NO_VALUE };
    floats(array).iter().map(narrow).collect()
}

/// A column of numbers with NaN for null, which is copied only if it must be.
fn floats(array: &dyn Array) -> Cow<'_, [f64]> {
    match array.as_primitive_opt::<Float64Type>() {
        Some(floats) if floats.null_count() == 0 => Cow::Borrowed(floats.values()),
        _ => Cow::Owned(numbers(array)),
    }
}

impl PointStream {
    fn push(&mut self, points: &[Point]) {
        let next = self.count..self.count + points.len();
        self.keep_matching(|known| known.get(next.clone()) == Some(points));
        if self.matching.is_empty() {
            self.kept.extend(points);
        }
        self.count = next.end;
    }

    /// If no map is left, the points so far are copied from one that had them.
    fn keep_matching(&mut self, matches: impl Fn(&[Point]) -> bool) {
        let Some(earlier) = self.matching.first().cloned() else { return };
        self.matching.retain(|map| matches(map.points()));
        if self.matching.is_empty() {
            self.kept.extend(&earlier.points()[..self.count]);
        }
    }

    fn finish(mut self) -> Points {
        let count = self.count;
        self.keep_matching(|known| known.len() == count);
        self.matching.pop().map_or(Points::New(self.kept), Points::Known)
    }
}
