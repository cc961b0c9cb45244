//! A whole result, held in memory for drawing, with its columns as numbers, text or categories.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, UInt32Array};
use landql_core::value::{Type, finite};
use landql_core::variables::Variable;
use landql_core::words::{excerpt, grouped};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Batch, Field, POLYGON_CENTRE, Plan};
use landql_geo::Point;
use landql_learn::stats::quantile;
use serde_json::{Value as Json, json};

/// The significant digits that a page keeps of a value, at the least and at the most.
const VALUE_DIGITS: RangeInclusive<usize> = 5..=15;

/// A page keeps coordinates to about a centimetre.
const COORDINATE_UNITS_IN_DEGREE: f64 = 1e7;

pub(crate) struct PlotData {
    pub row_count: usize,
    columns: Vec<PlotColumn>,
}

struct PlotColumn {
    field: Field,
    values: ArrayRef,
}

/// A column as categories.
pub(crate) struct Factor {
    /// Its distinct values, as text.
    pub levels: Vec<String>,
    /// Each row's index into the levels, or `None` for null.
    pub codes: Vec<Option<usize>>,
}

/// Whether a result shows all of some columns, whose names have spaces between them.
pub(crate) fn has_columns(plan: &Plan, names: &str) -> bool {
    let is_shown = |name| plan.position(name).is_some_and(|column| !plan.fields[column].hidden);
    names.split(' ').all(is_shown)
}

impl PlotData {
    /// Runs a plan, and keeps the columns that it shows, except for vectors.
    pub fn read(plan: &Plan, max_rows: usize, context: &Arc<Context>) -> Result<Self> {
        let mut shown = plan.visible();
        shown.retain(|&column| plan.fields[column].kind.dimension().is_none());

        // The centres of polygons tell the spatial units, even where they are hidden.
        let centres = POLYGON_CENTRE.iter().filter_map(|name| plan.position(name));
        shown.extend(centres.filter(|&column| plan.fields[column].hidden));
        let needed = plan.needing(shown.iter().copied());

        let mut batches = Vec::new();
        let mut row_count = 0;
        for batch in plan.run(&needed, context)? {
            let batch = batch?.only(&needed);
            row_count += batch.rows;
            if row_count > max_rows {
                let message = format!("this picture takes at most {} rows", grouped(max_rows));
                return Err(Error::invalid(message)
                    .help("pick a year or an area with WHERE, or export to .tif or .parquet"));
            }
            batches.push(batch);
        }

        let Some(batch) = Batch::concat(&batches)?.filter(|_| row_count > 0) else {
            return Err(Error::invalid("there are no rows to draw"));
        };
        let columns = shown.into_iter().map(|column| PlotColumn {
            field: plan.fields[column].clone(),
            values: batch.column(column).clone(),
        });
        Ok(Self { row_count, columns: columns.collect() })
    }

    /// Some of the rows, in the order given.
    pub fn take(&self, rows: &[usize]) -> Result<Self> {
        let indexes: UInt32Array = rows.iter().map(|&row| Some(row as u32)).collect();
        let mut columns = Vec::new();
        for column in &self.columns {
            let values = arrow::compute::take(&column.values, &indexes, None)?;
            columns.push(PlotColumn { field: column.field.clone(), values });
        }
        Ok(Self { row_count: rows.len(), columns })
    }

    fn column(&self, name: &str) -> Option<&PlotColumn> {
        self.columns.iter().find(|column| column.field.is(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.column(name).is_some()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.column(name).map(|column| &column.field)
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().map(|column| &column.field).filter(|field| !field.hidden)
    }

    /// NaN for a value that is missing or infinite, and throughout for a column that is missing.
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        match self.column(name) {
            Some(column) => finite(&column.values),
            None => vec![f64::NAN; self.row_count],
        }
    }

    /// `None` for null, and for a column that is missing.
    pub fn text(&self, name: &str, row: usize) -> Option<String> {
        match Value::of(&self.column(name)?.values, row) {
            Value::Null => None,
            value => Some(value.to_string()),
        }
    }

    /// The same in at most so many letters, and empty for null.
    pub fn short_text(&self, name: &str, row: usize, max_letters: usize) -> String {
        excerpt(&self.text(name, row).unwrap_or_default(), max_letters)
    }

    /// A column as categories, in the order of their first rows.
    pub fn factor(&self, name: &str) -> Factor {
        let mut levels = Vec::new();
        let mut code_of_level = AHashMap::new();
        let mut encode = |text: String| {
            *code_of_level.entry(text).or_insert_with_key(|text| {
                levels.push(text.clone());
                levels.len() - 1
            })
        };
        let codes = (0..self.row_count).map(|row| self.text(name, row).map(&mut encode)).collect();
        Factor { levels, codes }
    }

    pub fn points(&self) -> Vec<Point> {
        self.points_in(["lon", "lat"])
    }

    /// The centre of each row's polygon; NaN for a row in none.
    pub fn polygon_centres(&self) -> Vec<Point> {
        self.points_in(POLYGON_CENTRE)
    }

    fn points_in(&self, [lon, lat]: [&str; 2]) -> Vec<Point> {
        let coordinates = self.numbers(lon).into_iter().zip(self.numbers(lat));
        coordinates.map(|(lon, lat)| Point { lon, lat }).collect()
    }

    /// What a column measures, in words and with its unit if those are known.
    pub fn label(&self, name: &str) -> String {
        label(name, self.field(name))
    }

    /// Some columns, for the page to show under the pointer. Missing ones are left out.
    pub fn to_json(&self, names: &[&str]) -> Json {
        names.iter().filter_map(|name| self.column(name)).map(PlotColumn::to_json).collect()
    }
}

impl PlotColumn {
    fn to_json(&self) -> Json {
        let text = |row| match Value::of(&self.values, row) {
            Value::Null => Json::Null,
            value => excerpt(&value.to_string(), 200).into(),
        };
        let values = if self.field.is("lon") || self.field.is("lat") {
            steps(finite(&self.values).into_iter(), COORDINATE_UNITS_IN_DEGREE)
        } else if self.field.kind == Type::Float {
            json_numbers(&finite(&self.values))
        } else {
            (0..self.values.len()).map(text).collect()
        };

        let mut column = json!({ "name": self.field.name });
        column["values"] = values;
        column
    }
}

/// What a name measures, in words and with its unit if those are known. A column may say.
pub(crate) fn label(name: &str, column: Option<&Field>) -> String {
    let variable = Variable::new(name, column.and_then(|field| field.comment.as_deref()));
    let label = excerpt(variable.label, 60);
    match variable.unit {
        Some(unit) => format!("{label} ({})", excerpt(unit, 16)),
        None => label,
    }
}

/// Numbers with few digits, which keeps a page small. Those that differ little beside their size
/// keep more, so that their colours still differ. NaN is null.
pub(crate) fn json_numbers(numbers: &[f64]) -> Json {
    let mut known: Vec<f64> = numbers.iter().copied().filter(|number| !number.is_nan()).collect();
    let [low, high] = [0.01, 0.99].map(|share| quantile(&mut known, share));
    let shared_digits = (low.abs().max(high.abs()) / (high - low)).log10();
    let extra_digits = if shared_digits.is_finite() { shared_digits as usize } else { 0 };
    let digits = (VALUE_DIGITS.start() + extra_digits).min(*VALUE_DIGITS.end());

    numbers.iter().map(|&number| json_number(number, digits)).collect()
}

/// One number with so many significant digits.
pub(crate) fn json_number(number: f64, digits: usize) -> Json {
    format!("{number:.*e}", digits - 1).parse::<f64>().map_or(Json::Null, Json::from)
}

/// Degrees as whole steps from each to the next, which compress far better. NaN is null.
pub(crate) fn steps(degrees: impl Iterator<Item = f64>, units_in_degree: f64) -> Json {
    let mut last = 0;
    let step = |degrees: f64| {
        // What is far off the globe is not shown, and could overflow.
        (degrees.abs() < 1e6).then(|| {
            let units = (degrees * units_in_degree).round() as i64;
            units - std::mem::replace(&mut last, units)
        })
    };
    json!({ "unit": units_in_degree, "steps": degrees.map(step).collect::<Vec<_>>() })
}

/// Whether a column of numbers has any that is not missing.
pub(crate) fn any_known(values: &[f64]) -> bool {
    values.iter().any(|value| !value.is_nan())
}

impl Factor {
    /// The rows that have one of the levels.
    pub fn rows_with(&self, code: usize) -> Vec<usize> {
        (0..self.codes.len()).filter(|&row| self.codes[row] == Some(code)).collect()
    }

    /// The same with its levels in natural order.
    pub fn sorted(self) -> Self {
        let mut order: Vec<usize> = (0..self.levels.len()).collect();
        order.sort_by(|&a, &b| natural_order(&self.levels[a], &self.levels[b]));

        let mut new_codes = vec![0; order.len()];
        for (new_code, &old_code) in order.iter().enumerate() {
            new_codes[old_code] = new_code;
        }
        Self {
            levels: order.iter().map(|&code| self.levels[code].clone()).collect(),
            codes: self.codes.iter().map(|code| code.map(|code| new_codes[code])).collect(),
        }
    }
}

/// Numbers come first, by their size. Text is alphabetical, but with `PC2` before `PC10`.
pub(crate) fn natural_order(a: &str, b: &str) -> Ordering {
    fn text_key(text: &str) -> (&str, usize, &str) {
        let stem = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
        (stem, text.len(), text)
    }

    let number = |text: &str| text.parse::<f64>().unwrap_or(f64::INFINITY);
    number(a).total_cmp(&number(b)).then_with(|| text_key(a).cmp(&text_key(b)))
}
