//! Reads a verb's rows a piece at a time on all the threads, and finds where and when they are.

use std::collections::BTreeSet;

use arrow::buffer::BooleanBuffer;
use landql_core::value::numbers;
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Batch, Expr, POLYGON_CENTRE, Pieces, Plan};
use landql_geo::Point;
use landql_learn::parallel::map_reduce;
use landql_learn::stats::mix;
use rkyv::{Archive, Deserialize, Serialize};

/// The words that mark a note on rows that were dropped, by a spatial join or by a verb.
const WORDS_OF_LOSS: [&str; 3] = [" no pixel, being ", " took no part", " without all the years "];

/// Starts the help of an error about too few rows with the notes that say where the rest went, as a
/// failed statement shows no notes.
pub(super) fn with_lost_rows(error: Error, context: &Context) -> Error {
    let mut reasons = context.notes();
    reasons.retain(|note| WORDS_OF_LOSS.iter().any(|words| note.contains(words)));
    if reasons.is_empty() {
        return error;
    }
    reasons.extend(error.advice().map(String::from));
    error.help(reasons.join("; "))
}

/// Works on the pieces in parallel, and takes what comes of each in their order, so that the
/// result does not depend on the threads. It advances the context once a piece.
pub(super) fn for_each_piece<T: Send>(
    pieces: &Pieces,
    context: &Context,
    work: impl Fn(usize) -> Result<T> + Sync,
    mut take: impl FnMut(T),
) -> Result<()> {
    map_reduce(pieces.count(), usize::MAX, context, work, |result| {
        take(result);
        Ok(())
    })
}

/// The columns to read [`Locations`] from.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub(crate) struct LocationColumns {
    pub coordinates: Option<[Expr; 2]>,
    /// The centre of the polygon that a row lies in.
    pub polygon: Option<[Expr; 2]>,
    pub year: Option<Expr>,
    pub group: Option<Expr>,
}

/// Where and when some rows are. Each list is empty if its column was not read.
#[derive(Default)]
pub(crate) struct Locations {
    /// NaN for a row without coordinates.
    pub points: Vec<Point>,
    /// The centre of each row's polygon; NaN for a row in none.
    pub polygons: Vec<Point>,
    pub years: Vec<Option<i32>>,
    /// A hash of each row's group.
    pub groups: Vec<u64>,
}

/// A hash that stored models depend on, so it must never change.
pub(crate) fn hash(words: impl Iterator<Item = u32>) -> u64 {
    words.fold(0, |hash, word| mix(hash ^ u64::from(word)))
}

fn points(columns: Option<&[Expr; 2]>, batch: &Batch) -> Result<Vec<Point>> {
    let Some([lon, lat]) = columns else { return Ok(Vec::new()) };
    let lons = numbers(&lon.evaluate(batch)?);
    let lats = numbers(&lat.evaluate(batch)?);
    Ok(lons.into_iter().zip(lats).map(|(lon, lat)| Point { lon, lat }).collect())
}

fn known_point(points: &[Point], row: usize) -> Option<Point> {
    points.get(row).copied().filter(|point| (point.lon + point.lat).is_finite())
}

impl LocationColumns {
    /// The columns `polygon_lon` and `polygon_lat` of a plan, hidden or not, which a join by
    /// `WITHIN` adds.
    pub fn polygon_of(plan: &Plan) -> Option<[Expr; 2]> {
        let column = |name| {
            let column = Expr::column(&plan.fields, plan.position(name)?);
            column.kind.is_number().then_some(column)
        };
        let [lon, lat] = POLYGON_CENTRE.map(column);
        Some([lon?, lat?])
    }

    pub fn only_year(year: Expr) -> Self {
        Self { year: Some(year), ..Self::default() }
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let pairs = self.coordinates.iter().chain(&self.polygon);
        self.year.iter().chain(&self.group).chain(pairs.flatten())
    }

    pub fn evaluate(&self, batch: &Batch) -> Result<Locations> {
        let mut locations = Locations {
            points: points(self.coordinates.as_ref(), batch)?,
            polygons: points(self.polygon.as_ref(), batch)?,
            ..Locations::default()
        };
        if let Some(year) = &self.year {
            let years = numbers(&year.evaluate(batch)?).into_iter();
            locations.years = years.map(|year| (!year.is_nan()).then_some(year as i32)).collect();
        }
        if let Some(group) = &self.group {
            let groups = group.evaluate(batch)?;
            let of_row = |row| hash(Value::of(&groups, row).literal().bytes().map(u32::from));
            locations.groups = (0..batch.rows).map(of_row).collect();
        }
        Ok(locations)
    }

    /// Those of all the rows at once.
    pub fn read_all(&self, pieces: &Pieces, context: &Context) -> Result<Locations> {
        let mut locations = self.with_room_for(pieces.rows());
        context.begin("Reading", pieces.count() as u64);
        let of_piece = |piece| self.evaluate(&pieces.read(piece, self.exprs())?);
        for_each_piece(pieces, context, of_piece, |more| locations.extend(more))?;
        Ok(locations)
    }

    pub fn with_room_for(&self, rows: usize) -> Locations {
        let points = if self.coordinates.is_some() { rows } else { 0 };
        Locations { points: Vec::with_capacity(points), ..Locations::default() }
    }
}

impl Locations {
    pub fn extend(&mut self, more: Self) {
        self.points.extend(more.points);
        self.polygons.extend(more.polygons);
        self.years.extend(more.years);
        self.groups.extend(more.groups);
    }

    /// A row's coordinates, if it has any.
    pub fn point(&self, row: usize) -> Option<Point> {
        known_point(&self.points, row)
    }

    /// The centre of a row's polygon, if it lies in one.
    pub fn polygon(&self, row: usize) -> Option<Point> {
        known_point(&self.polygons, row)
    }

    /// The point that a row goes into a fold by: its polygon's centre, or else its own.
    pub fn centre(&self, row: usize) -> Option<Point> {
        self.polygon(row).or_else(|| self.point(row))
    }

    pub fn year(&self, row: usize) -> Option<i32> {
        self.years.get(row).copied().flatten()
    }

    /// Those of the rows whose bits are set.
    pub fn only(&self, rows: &BooleanBuffer) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &BooleanBuffer) -> Vec<T> {
            let mut picked = Vec::with_capacity(rows.count_set_bits().min(values.len()));
            for (start, end) in rows.set_slices() {
                picked.extend(values.get(start..end).unwrap_or_default());
            }
            picked
        }
        Self {
            points: pick(&self.points, rows),
            polygons: pick(&self.polygons, rows),
            years: pick(&self.years, rows),
            groups: pick(&self.groups, rows),
        }
    }

    /// The years that occur.
    pub fn distinct_years(&self) -> BTreeSet<i32> {
        self.distinct_years_in(&BooleanBuffer::new_set(self.years.len()))
    }

    /// The same, among the rows whose bits are set.
    pub fn distinct_years_in(&self, rows: &BooleanBuffer) -> BTreeSet<i32> {
        let mut distinct = BTreeSet::new();
        for (start, end) in rows.set_slices() {
            // A table's years come in long runs.
            let years = self.years.get(start..end).unwrap_or_default();
            distinct.extend(years.chunk_by(Option::eq).filter_map(|run| run[0]));
        }
        distinct
    }
}
