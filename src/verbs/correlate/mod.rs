//! `CORRELATE`: each of some series with each of some others, strongest first.
//!
//! A sample's columns are read whole, and correlated for each value of `BY`. Intervals come from
//! resampling spatial units, as nearby rows are near copies. Plain Pearson correlations of a table's
//! axes need neither, and `axes` streams those.

mod axes;

use std::sync::Arc;

use ahash::AHashMap;
use landql_core::value::Type;
use landql_core::{Context, Error, Options, Result, Value};
use landql_engine::exec::{Computed, Expr, Pieces, Plan};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast;
use landql_learn::models::{BlockCounts, Blocks, Partition};
use landql_learn::stats::{Correlation, Correlator, Resampling, by_magnitude};
use rayon::prelude::*;

use self::axes::StoredAxes;
use super::sampling::{ArrayColumns, Sampler, Series, TargetSample, read_columns};
use super::study::stated_blocks;
use super::{Where, input_rows};

/// The last two are only for intervals.
const COLUMNS: [(&str, Type); 6] = [
    ("x", Type::Text),
    ("y", Type::Text),
    ("r", Type::Float),
    ("n", Type::Integer),
    ("low", Type::Float),
    ("high", Type::Float),
];

const USUAL_SAMPLE: usize = 1_000_000;

/// The most values that the column after `BY` may have.
const MOST_GROUPS: usize = 1000;

/// The most rows of a result.
const MOST_PAIRS: usize = 5_000_000;

/// Blocks shrink until there are this many units to resample.
const WANTED_UNITS: usize = 20;

struct Correlate {
    sampler: Sampler,
    xs: Vec<Series>,
    ys: Vec<Series>,
    controls: Vec<Series>,
    by: Option<Series>,
    is_ranked: bool,
    has_intervals: bool,
    blocks: Option<Blocks>,
}

/// The rows that have one value of `BY`.
struct Group {
    value: Value,
    /// `None` for all the rows.
    rows: Option<Vec<usize>>,
}

/// One row of the result.
struct Pair {
    group: Value,
    x: usize,
    y: usize,
    correlation: Correlation,
}

pub(crate) fn plan(planner: &Planner, clause: &ast::Correlate, filter: Where) -> Result<Plan> {
    let known_options = [&["intervals", "block_deg", "block_km"][..], &Sampler::OPTIONS].concat();
    let options = planner.options(&clause.options, &known_options)?;
    let method = Options::using(clause.using.as_ref(), "method", &["spearman", "pearson"])?;

    let input = input_rows(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let scope = Scope::new(planner, &input.fields);
    let xs = Series::listed(&scope, &clause.x, Series::numeric)?;
    let ys = Series::listed(&scope, &clause.y, Series::numeric)?;
    let controls = Series::all_numeric(&scope, &clause.controls)?;
    let by = clause.by.as_ref().map(|name| Series::named(&scope, name)).transpose()?;
    scope.fit_components(&input, 0)?;

    let has_intervals = options.flag("intervals")?.unwrap_or(false);
    let mut to_read = ArrayColumns::default();
    if has_intervals {
        let coordinates = scope.lon_lat("an interval, which resamples spatial units,")?;
        to_read.location.coordinates = Some(coordinates);
    }
    for series in xs.iter().chain(&ys).filter(|series| series.variable().circular) {
        planner.context.note(format!(
            "{0} is an angle, so a correlation understates it; try \
            sin(radians({0})) and cos(radians({0})) in a subquery",
            series.name
        ));
    }

    let mut columns: Vec<_> = by.iter().map(|by| (by.name.as_str(), by.expr.kind)).collect();
    columns.extend(if has_intervals { &COLUMNS[..] } else { &COLUMNS[..4] });
    let label =
        format!("Correlate ({method}) {} with {}", Series::summary(&xs), Series::summary(&ys));
    let correlate = Correlate {
        sampler: Sampler::new(input.clone(), to_read, &options, USUAL_SAMPLE)?,
        xs,
        ys,
        controls,
        by: by.clone(),
        is_ranked: method == "spearman",
        has_intervals,
        blocks: stated_blocks(&options)?,
    };
    Ok(Computed::plan(label, Some(input.clone()), &columns, move |context| correlate.run(context)))
}

impl Correlate {
    fn run(&self, context: &Arc<Context>) -> Result<Vec<Vec<Value>>> {
        // Axes are in every row, so the other side decides which rows are worth sampling.
        let is_swapped = self.ys.iter().all(Series::is_of_embedding)
            && !self.xs.iter().all(Series::is_of_embedding);
        let (xs, ys) = if is_swapped { (&self.ys, &self.xs) } else { (&self.xs, &self.ys) };

        let others: Vec<Series> =
            xs.iter().chain(&self.controls).chain(&self.by).cloned().collect();
        let mut pairs = Vec::new();
        self.sampler.for_each_sample(ys, &others, context, |sample| {
            self.correlate(xs, ys, &sample, &mut pairs, context)
        })?;
        if is_swapped {
            for pair in &mut pairs {
                std::mem::swap(&mut pair.x, &mut pair.y);
            }
        }

        if pairs.iter().all(|pair| pair.correlation.n == 0) {
            context.note("no row has both sides, so there is nothing to correlate");
        }
        pairs.sort_by(|a, b| {
            by_magnitude(a.correlation.r, b.correlation.r).then((a.x, a.y).cmp(&(b.x, b.y)))
        });
        Ok(pairs.into_iter().map(|pair| self.row(pair)).collect())
    }

    /// Adds the pairs of each of `xs` with those of `ys` that a sample serves for.
    fn correlate(
        &self,
        xs: &[Series],
        ys: &[Series],
        TargetSample { pieces, targets, .. }: &TargetSample,
        pairs: &mut Vec<Pair>,
        context: &Context,
    ) -> Result<()> {
        let groups = self.groups(pieces, context)?;
        let pairs_per_group = xs.len() * targets.len();
        if pairs.len() + groups.len() * pairs_per_group > MOST_PAIRS {
            return Err(Error::invalid("that is more than 5 million correlations")
                .help("name fewer columns"));
        }

        let mut add_pairs = |group: &Value, matrix: Vec<Vec<Correlation>>| {
            for (x, correlations) in matrix.into_iter().enumerate() {
                for (&y, correlation) in targets.iter().zip(correlations) {
                    pairs.push(Pair { group: group.clone(), x, y, correlation });
                }
            }
        };

        if self.is_plain_pearson()
            && !ys.iter().any(Series::is_of_embedding)
            && let Some(axes) = StoredAxes::of(xs, pieces)?
        {
            let columns: Vec<&Expr> = targets.iter().map(|&y| &ys[y].expr).collect();
            add_pairs(&Value::Null, axes.correlate(&columns, pieces, context)?);
            return Ok(());
        }

        let units = self.units(pieces, context)?;
        let series = xs.iter().chain(targets.iter().map(|&y| &ys[y])).chain(&self.controls);
        let mut columns = read_columns(series, pieces, context)?;
        let y_end = xs.len() + targets.len();
        let roles = [0..xs.len(), xs.len()..y_end, y_end..columns.len()];

        context.begin("Correlating", (groups.len() * (columns.len() + pairs_per_group)) as u64);
        for Group { value, rows } in groups {
            let group_units: Option<Vec<u64>> = rows
                .as_ref()
                .map(|rows| rows.iter().filter_map(|&row| units.get(row).copied()).collect());
            let resampling = self.has_intervals.then(|| Resampling {
                units: group_units.as_ref().unwrap_or(&units),
                seed: self.sampler.seed,
            });
            let group_columns = match &rows {
                Some(rows) => columns.par_iter().map(|column| column.pick(rows)).collect(),
                None => std::mem::take(&mut columns),
            };

            let correlator = Correlator::new(group_columns, self.is_ranked, context)?;
            add_pairs(&value, correlator.matrix(roles.clone(), resampling, context)?);
        }
        Ok(())
    }

    fn is_plain_pearson(&self) -> bool {
        !self.is_ranked && !self.has_intervals && self.by.is_none() && self.controls.is_empty()
    }

    fn row(&self, Pair { group, x, y, correlation }: Pair) -> Vec<Value> {
        let mut row = Vec::new();
        if self.by.is_some() {
            row.push(group);
        }
        row.extend([
            self.xs[x].name.as_str().into(),
            self.ys[y].name.as_str().into(),
            correlation.r.into(),
            (correlation.n as i64).into(),
        ]);
        if self.has_intervals {
            row.extend(correlation.interval.map(Value::from));
        }
        row
    }

    /// Each value of `BY` with its rows, or else one group of all the rows.
    fn groups(&self, pieces: &Pieces, context: &Context) -> Result<Vec<Group>> {
        let Some(by) = &self.by else { return Ok(vec![Group { value: Value::Null, rows: None }]) };
        let mut groups: Vec<Group> = Vec::new();
        let mut index_of_value = AHashMap::new();
        let mut current = 0;

        for piece in 0..pieces.count() {
            context.check()?;
            let values = by.expr.evaluate(&pieces.read(piece, [&by.expr])?)?;
            let start = pieces.starts()[piece];
            for row in 0..values.len() {
                // Values often come in runs, so the last row's group is tried first.
                let value = Value::of(&values, row);
                if groups.get(current).is_none_or(|group| group.value != value) {
                    current = *index_of_value.entry(value.literal()).or_insert(groups.len());
                    if current == groups.len() {
                        groups.push(Group { value, rows: None });
                    }
                }
                groups[current].rows.get_or_insert_default().push(start + row);
            }

            if groups.len() > MOST_GROUPS {
                let message = format!("{} has more than {MOST_GROUPS} values", by.name);
                return Err(Error::invalid(message).at(by.expr.span));
            }
        }
        Ok(groups)
    }

    /// Each row's spatial unit, if intervals are wanted.
    fn units(&self, pieces: &Pieces, context: &Context) -> Result<Vec<u64>> {
        if !self.has_intervals {
            return Ok(Vec::new());
        }
        let points = self.sampler.columns.location.read_all(pieces, context)?.points;
        let census = |grid| Ok(BlockCounts::new(grid, &points, |_| false));
        let partition = Partition::new(self.blocks, WANTED_UNITS, census)?;
        context.note(format!("low and high are 95% intervals, from resampling {partition}"));
        Ok(partition.units.keys(&points))
    }
}
