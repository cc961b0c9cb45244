//! Turns batches into the arrays that models work on.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Float32Type;
use landql_core::value::{finite, numbers};
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Batch, Expr, Pieces, Plan};
use landql_geo::Point;
use landql_learn::models::{Data, Rows, reduce};
use landql_learn::stats::mix;

use super::target::{Label, Target};

/// Which columns of a plan to read.
#[derive(Clone, Default)]
pub(super) struct Wanted {
    pub embedding: Option<Expr>,
    pub coordinates: Option<[Expr; 2]>,
    pub year: Option<Expr>,
    pub group: Option<Expr>,
    /// Each with its classes, if it has any.
    pub columns: Vec<(Expr, Vec<Label>)>,
}

/// Where and when some rows are. Each list is empty if it was not wanted.
#[derive(Default)]
pub(super) struct Whereabouts {
    pub points: Vec<Point>,
    pub years: Vec<Option<i32>>,
    /// A hash of each row's group.
    pub groups: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Sample {
    pub data: Data,
    pub at: Whereabouts,
    /// What each column's numbers stand for: its classes, then any others that these rows have.
    pub labels: Vec<Vec<Label>>,
}

/// A hash that stored models depend on.
pub(super) fn hash(words: impl Iterator<Item = u32>) -> u64 {
    words.fold(0, |hash, word| mix(hash ^ u64::from(word)))
}

/// Each value's index among the labels, to which any new one is added.
fn classes(array: &ArrayRef, labels: &mut Vec<Label>) -> Vec<f64> {
    let mut indexes = ahash::AHashMap::from_iter(labels.iter().cloned().zip(0..));
    let index = |row| {
        Label::of(Value::of(array, row)).map_or(f64::NAN, |label| {
            *indexes.entry(label).or_insert_with_key(|label| {
                labels.push(label.clone());
                labels.len() - 1
            }) as f64
        })
    };
    (0..array.len()).map(index).collect()
}

impl Wanted {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let single = [&self.embedding, &self.year, &self.group].into_iter().flatten();
        single
            .chain(self.coordinates.iter().flatten())
            .chain(self.columns.iter().map(|column| &column.0))
    }

    /// The same, with the values of some targets, and then those of other series.
    pub fn with_columns<'a>(
        &self,
        targets: impl Iterator<Item = (&'a Expr, &'a Target)>,
        others: &[super::Series],
    ) -> Self {
        let targets = targets.map(|(expr, target)| (expr.clone(), target.labels.clone()));
        Self {
            columns: targets
                .chain(others.iter().map(|series| (series.expr.clone(), Vec::new())))
                .collect(),
            ..self.clone()
        }
    }

    pub fn sample(&self, batch: &Batch) -> Result<Sample> {
        let mut sample = Sample::default();
        sample.data.rows = batch.rows;
        for (expr, labels) in &self.columns {
            let array = expr.evaluate(batch)?;
            let mut labels = labels.clone();
            sample.data.columns.push(if labels.is_empty() {
                finite(&array)
            } else {
                classes(&array, &mut labels)
            });
            sample.labels.push(labels);
        }
        let evaluate =
            |expr: &Option<Expr>| expr.as_ref().map(|expr| expr.evaluate(batch)).transpose();
        if let Some(vectors) = evaluate(&self.embedding)? {
            let list = vectors.as_fixed_size_list();
            sample.data.axes = list.values().as_primitive::<Float32Type>().values().clone();
            sample.data.dimension = list.value_length() as usize;
        }
        if let Some([lon, lat]) = &self.coordinates {
            let pairs =
                numbers(&lon.evaluate(batch)?).into_iter().zip(numbers(&lat.evaluate(batch)?));
            sample.at.points = pairs.map(|(lon, lat)| Point { lon, lat }).collect();
        }
        if let Some(years) = evaluate(&self.year)? {
            sample.at.years = numbers(&years)
                .into_iter()
                .map(|year| (!year.is_nan()).then_some(year as i32))
                .collect();
        }
        if let Some(groups) = evaluate(&self.group)? {
            let of_row = |row| hash(Value::of(&groups, row).literal().bytes().map(u32::from));
            sample.at.groups = (0..batch.rows).map(of_row).collect();
        }
        Ok(sample)
    }

    pub fn read(&self, pieces: &Pieces, piece: usize) -> Result<Sample> {
        self.sample(&pieces.read(piece, self.exprs())?)
    }

    /// At most `most` of a plan's rows, each as likely as any other.
    pub fn sample_of(&self, rows: &Plan, most: usize, context: &Arc<Context>) -> Result<Sample> {
        let needed = Expr::need(self.exprs(), rows.needing([]));
        let (pieces, _) = Pieces::sample(rows, &needed, most, 0, context)?;
        self.gather(&pieces, &landql_core::Context::default())
    }

    /// All the rows at once. Their classes must all be known.
    pub fn gather(&self, pieces: &Pieces, watch: &Context) -> Result<Sample> {
        let rows = pieces.rows();
        let dimension = self.embedding.as_ref().and_then(|expr| expr.kind.dimension()).unwrap_or(0);
        let (mut axes, mut at) = (Vec::with_capacity(rows * dimension), Whereabouts::default());
        at.points.reserve(if self.coordinates.is_some() { rows } else { 0 });
        let mut columns = Vec::from_iter(self.columns.iter().map(|_| Vec::with_capacity(rows)));
        watch.begin("Reading", pieces.count() as u64);
        reduce(
            pieces.count(),
            usize::MAX,
            watch,
            |piece| self.read(pieces, piece),
            |more| {
                axes.extend_from_slice(&more.data.axes);
                columns
                    .iter_mut()
                    .zip(more.data.columns)
                    .for_each(|(column, more)| column.extend(more));
                at.points.extend(more.at.points);
                at.years.extend(more.at.years);
                at.groups.extend(more.at.groups);
                Ok(())
            },
        )?;
        Ok(Sample {
            data: Data { rows, axes: axes.into(), dimension, columns },
            at,
            labels: Vec::new(),
        })
    }
}

impl Whereabouts {
    /// A row's coordinates, if it has any.
    pub fn point(&self, row: usize) -> Option<Point> {
        self.points.get(row).copied().filter(|point| !(point.lon + point.lat).is_nan())
    }

    /// Which of its rows have coordinates.
    pub fn placed(&self, rows: usize) -> BooleanBuffer {
        BooleanBuffer::collect_bool(rows, |row| self.point(row).is_some())
    }

    /// Those of the rows whose bits are set.
    pub fn only(&self, rows: &BooleanBuffer) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &BooleanBuffer) -> Vec<T> {
            let mut picked = Vec::with_capacity(rows.count_set_bits().min(values.len()));
            rows.set_slices()
                .for_each(|(start, end)| picked.extend(values.get(start..end).unwrap_or_default()));
            picked
        }
        Self {
            points: pick(&self.points, rows),
            years: pick(&self.years, rows),
            groups: pick(&self.groups, rows),
        }
    }

    /// The years that occur, in order.
    pub fn distinct_years(&self) -> Vec<i32> {
        let runs = self.years.chunk_by(Option::eq).filter_map(|run| run[0]);
        std::collections::BTreeSet::from_iter(runs).into_iter().collect()
    }
}

/// Rows for a model to read.
pub(super) struct Reader {
    pub pieces: Pieces,
    pub wanted: Wanted,
}

impl Rows for Reader {
    fn starts(&self) -> &[usize] {
        self.pieces.starts()
    }

    fn read(&self, piece: usize) -> Result<Data> {
        Ok(self.wanted.read(&self.pieces, piece)?.data)
    }

    fn gather(&self, rows: &[usize], watch: Option<&Context>) -> Result<Data> {
        let mut keep = arrow::array::BooleanBufferBuilder::new(self.pieces.rows());
        keep.append_n(self.pieces.rows(), false);
        rows.iter().for_each(|&row| keep.set_bit(row, true));
        Ok(self
            .wanted
            .gather(
                &self.pieces.only(&keep.finish())?,
                watch.unwrap_or(&landql_core::Context::default()),
            )?
            .data)
    }
}
