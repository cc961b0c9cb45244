//! `CORRELATE`.

use std::sync::Arc;

use landql_core::value::Type;
use landql_core::{Context, Error, Options, Result, Value};
use landql_engine::exec::{Computed, Pieces, Plan};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast;
use landql_learn::models::{Blocks, Census, Partition};
use landql_learn::stats::{Correlation, Correlator, Resampling, by_size};
use rayon::prelude::*;

use super::Series;
use super::columns::read_columns;
use super::sample::Wanted;
use super::sampler::{Round, Sampler};

const COLUMNS: [(&str, Type); 6] = [
    ("x", Type::Text),
    ("y", Type::Text),
    ("r", Type::Float),
    ("n", Type::Integer),
    ("low", Type::Float),
    ("high", Type::Float),
];

const USUAL_SAMPLE: usize = 1_000_000;

/// The most values that the column after `BY` may have, and the most rows of a result.
const MOST_GROUPS: usize = 1000;
const MOST_PAIRS: usize = 5_000_000;

/// Blocks shrink until there are this many units to resample.
const WANTED_UNITS: usize = 20;

struct Request {
    sampler: Sampler,
    xs: Vec<Series>,
    ys: Vec<Series>,
    controls: Vec<Series>,
    by: Option<Series>,
    ranked: bool,
    intervals: bool,
    blocks: Option<Blocks>,
}

/// A group's value, the indexes of x and y, and their correlation.
type Pair = (Value, usize, usize, Correlation);

pub(crate) fn correlate(
    planner: &Planner,
    clause: &ast::Correlate,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let options = planner.options(
        &clause.options,
        &[&["intervals", "block_deg", "block_km"][..], &Sampler::OPTIONS].concat(),
    )?;
    let method = Options::using(clause.using.as_ref(), "method", &["spearman", "pearson"])?;
    let input = super::input(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let scope = Scope::new(planner, &input.fields);
    let xs = Series::listed(&scope, &clause.x, Series::numeric)?;
    let ys = Series::listed(&scope, &clause.y, Series::numeric)?;
    let controls = Series::all_numeric(&scope, &clause.controls)?;
    let by = clause.by.as_ref().map(|name| Series::named(&scope, name)).transpose()?;
    scope.fit_components(&input, 0)?;
    let intervals = options.flag("intervals")?.unwrap_or(false);
    let coordinates = intervals
        .then(|| scope.lon_lat("an interval, which resamples spatial units,"))
        .transpose()?;
    for series in xs.iter().chain(&ys).filter(|series| series.variable().circular) {
        planner.context.note(format!(
            "{0} is an angle, so a correlation understates it; try \
            sin(radians({0})) and cos(radians({0})) in a subquery",
            series.name
        ));
    }

    let mut columns = Vec::from_iter(by.iter().map(|by| (by.name.as_str(), by.expr.kind)));
    columns.extend(&COLUMNS[..if intervals { 6 } else { 4 }]);
    let label =
        format!("Correlate ({method}) {} with {}", Series::summary(&xs), Series::summary(&ys));
    let wanted = Wanted { coordinates, ..Wanted::default() };
    let sampler = Sampler::new(input.clone(), wanted, &options, USUAL_SAMPLE)?;
    let request = Request {
        sampler,
        xs,
        ys,
        controls,
        by: by.clone(),
        ranked: method == "spearman",
        intervals,
        blocks: super::layout::blocks(&options)?,
    };
    Ok(Computed::plan(label, Some(input.clone()), &columns, move |context| request.run(context)))
}

impl Request {
    fn run(&self, context: &Arc<Context>) -> Result<Vec<Vec<Value>>> {
        // Axes are in every row, so it is the other side that decides which rows are worth
        // sampling.
        let flipped = self.ys.iter().all(Series::is_of_embedding)
            && !self.xs.iter().all(Series::is_of_embedding);
        let (xs, ys) = if flipped { (&self.ys, &self.xs) } else { (&self.xs, &self.ys) };
        let others = Vec::from_iter(xs.iter().chain(&self.controls).chain(&self.by).cloned());
        let mut pairs: Vec<Pair> = Vec::new();
        self.sampler.each(ys, &others, context, |Round { pieces, targets, .. }| {
            let groups = self.groups(&pieces, context)?;
            let (x_end, y_end) = (xs.len(), xs.len() + targets.len());
            if pairs.len() + groups.len() * xs.len() * targets.len() > MOST_PAIRS {
                return Err(Error::invalid("that is more than 5 million correlations")
                    .help("name fewer columns"));
            }
            let series =
                xs.iter().chain(targets.iter().map(|target| &ys[target.0])).chain(&self.controls);
            let units = self.units(&pieces, context)?;
            let mut columns = read_columns(series, &pieces, context)?;
            let end = y_end + self.controls.len();
            context.begin("Correlating", (groups.len() * (end + xs.len() * targets.len())) as u64);
            for (group, rows) in groups {
                let own = rows.as_ref().map(|rows| {
                    Vec::from_iter(rows.iter().filter_map(|&row| units.get(row).copied()))
                });
                let resampling = self.intervals.then(|| Resampling {
                    units: own.as_ref().unwrap_or(&units),
                    seed: self.sampler.seed,
                });
                let picked = match &rows {
                    Some(rows) => columns.par_iter().map(|column| column.pick(rows)).collect(),
                    None => std::mem::take(&mut columns),
                };
                let correlator = Correlator::new(picked, self.ranked, context)?;
                let matrix =
                    correlator.matrix([0..x_end, x_end..y_end, y_end..end], resampling, context)?;
                for (x, row) in matrix.into_iter().enumerate() {
                    for (&(y, _), found) in targets.iter().zip(row) {
                        pairs.push(if flipped {
                            (group.clone(), y, x, found)
                        } else {
                            (group.clone(), x, y, found)
                        });
                    }
                }
            }
            Ok(())
        })?;
        if pairs.iter().all(|pair| pair.3.n == 0) {
            context.note("no row has both sides, so there is nothing to correlate");
        }
        pairs.sort_by(|a, b| by_size(a.3.r, b.3.r).then((a.1, a.2).cmp(&(b.1, b.2))));
        let row = |(group, x, y, found): Pair| {
            let mut row = Vec::from_iter(self.by.iter().map(|_| group.clone()));
            row.extend([
                self.xs[x].name.as_str().into(),
                self.ys[y].name.as_str().into(),
                found.r.into(),
                (found.n as i64).into(),
            ]);
            row.extend(found.interval.into_iter().filter(|_| self.intervals).map(Value::from));
            row
        };
        Ok(pairs.into_iter().map(row).collect())
    }

    /// Each value of `BY` with its rows, or else one group of all the rows.
    fn groups(
        &self,
        pieces: &Pieces,
        context: &Context,
    ) -> Result<Vec<(Value, Option<Vec<usize>>)>> {
        let Some(by) = &self.by else { return Ok(vec![(Value::Null, None)]) };
        let mut groups = Vec::<(Value, Vec<usize>)>::new();
        let mut indexes = ahash::AHashMap::new();
        let mut index = 0;
        for (piece, &start) in pieces.starts()[..pieces.count()].iter().enumerate() {
            context.check()?;
            let values = by.expr.evaluate(&pieces.read(piece, [&by.expr])?)?;
            for row in 0..values.len() {
                let value = Value::of(&values, row);
                if groups.get(index).is_none_or(|group| group.0 != value) {
                    index = *indexes.entry(value.literal()).or_insert(groups.len());
                    groups.extend((index == groups.len()).then(|| (value, Vec::new())));
                }
                groups[index].1.push(start + row);
            }
            if groups.len() > MOST_GROUPS {
                return Err(Error::invalid(format!(
                    "{} has more than {MOST_GROUPS} values",
                    by.name
                ))
                .at(by.expr.span));
            }
        }
        Ok(groups.into_iter().map(|(value, rows)| (value, Some(rows))).collect())
    }

    /// Each row's spatial unit, if intervals are wanted.
    fn units(&self, pieces: &Pieces, context: &Context) -> Result<Vec<u64>> {
        if !self.intervals {
            return Ok(Vec::new());
        }
        let points = self.sampler.wanted.gather(pieces, context)?.at.points;
        let census = |grid| Ok(Census::new(grid, &points, |_| false));
        let partition = Partition::new(self.blocks, WANTED_UNITS, census)?;
        context.note(format!("low and high are 95% intervals, from resampling {partition}"));
        Ok(partition.units.keys(&points))
    }
}
