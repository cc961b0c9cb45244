//! `CORRELATE`.

use std::sync::Arc;

use landql_grammar::ast;
use landql_storage::Watch;

use super::Series;
use super::sample::{Sample, Sampler, Wanted};
use crate::context::Context;
use crate::exec::{Computed, Plan};
use crate::models::Blocks;
use crate::plan::{Options, Planner, Scope};
use crate::stats::{Correlation, Correlator};
use crate::value::Type;
use crate::variables::Variable;
use crate::{Error, Result, Value};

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

/// Blocks shrink until there are this many to resample.
const WANTED_BLOCKS: usize = 20;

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
    let options = Options::new(
        planner,
        &clause.options,
        &[&["intervals", "block_deg", "block_km"][..], &Sampler::OPTIONS].concat(),
    )?;
    let method = Options::using(clause.using.as_ref(), "method", &["spearman", "pearson"])?;
    let input = super::input(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let scope = Scope::new(planner, &input.fields);
    let (xs, ys) = (Series::listed(&scope, &clause.x)?, Series::listed(&scope, &clause.y)?);
    let controls = Series::all_named(&scope, &clause.controls)?;
    let by = clause
        .by
        .as_ref()
        .map(|name| scope.resolve(None, name).map(|expr| Series::of(&scope, expr)))
        .transpose()?;
    scope.fit_components(&input, 0)?;
    let intervals = options.flag("intervals")?.unwrap_or(false);
    if intervals {
        scope.lon_lat("an interval, which resamples spatial blocks,")?;
    }
    for series in xs.iter().chain(&ys).filter(|series| Variable::named(&series.name).circular) {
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
    let wanted = Wanted {
        coordinates: scope.coordinates().filter(|_| intervals),
        group: by.as_ref().map(|by| by.expr.clone()),
        ..Wanted::default()
    };
    let sampler = Sampler::new(input.clone(), wanted, &options, USUAL_SAMPLE)?;
    let request = Request {
        sampler,
        xs,
        ys,
        controls,
        by: by.clone(),
        ranked: method == "spearman",
        intervals,
        blocks: super::study::blocks(&options)?,
    };
    Ok(Computed::plan(label, Some(input.clone()), &columns, move |context| request.run(context)))
}

impl Request {
    fn run(&self, context: &Arc<Context>) -> Result<Vec<Vec<Value>>> {
        // Axes are in every row, so it is the other side that decides which rows are worth sampling.
        let flipped = self.ys.iter().all(|y| y.expr.arguments.len() == 1)
            && !self.xs.iter().all(|x| x.expr.arguments.len() == 1);
        let (xs, ys) = if flipped { (&self.ys, &self.xs) } else { (&self.xs, &self.ys) };
        let others = [&xs[..], &self.controls].concat();
        let mut pairs: Vec<Pair> = Vec::new();
        self.sampler.each(ys, &others, context, |targets, sample| {
            let groups = self.groups(sample)?;
            if pairs.len() + groups.len() * xs.len() * targets.len() > MOST_PAIRS {
                return Err(Error::invalid("that is more than 5 million correlations")
                    .help("name fewer columns"));
            }
            context.begin("Correlating", (groups.len() * xs.len() * targets.len()) as u64);
            for (group, sample) in groups {
                for (x, row) in
                    self.matrix(&sample, targets.len(), xs.len(), context)?.into_iter().enumerate()
                {
                    pairs.extend(targets.iter().zip(row).map(|(&y, found)| {
                        if flipped {
                            (group.clone(), y, x, found)
                        } else {
                            (group.clone(), x, y, found)
                        }
                    }));
                }
            }
            Ok(())
        })?;
        if pairs.iter().all(|pair| pair.3.n == 0) {
            context.note("no row has both sides, so there is nothing to correlate");
        }
        let strength = |pair: &Pair| if pair.3.r.is_nan() { -1.0 } else { pair.3.r.abs() };
        pairs.sort_by(|a, b| strength(b).total_cmp(&strength(a)).then((a.1, a.2).cmp(&(b.1, b.2))));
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

    /// The sample's rows for each value of `BY`.
    fn groups(&self, sample: Sample) -> Result<Vec<(Value, Sample)>> {
        let Some(by) = &self.by else { return Ok(vec![(Value::Null, sample)]) };
        if sample.group_values.len() > MOST_GROUPS {
            return Err(Error::invalid(format!("{} has more than {MOST_GROUPS} values", by.name))
                .at(by.expr.span));
        }
        let mut rows = Vec::from_iter(0..sample.rows);
        rows.sort_by_key(|&row| sample.groups[row]);
        let group = |rows: &[usize]| {
            (
                sample.group_values[&sample.groups[rows[0]]].clone(),
                sample.subset(rows, 0..sample.columns.len()),
            )
        };
        Ok(rows.chunk_by(|&a, &b| sample.groups[a] == sample.groups[b]).map(group).collect())
    }

    /// For a sample whose columns are some ys, the xs and the controls.
    fn matrix(
        &self,
        sample: &Sample,
        ys: usize,
        xs: usize,
        context: &Context,
    ) -> Result<Vec<Vec<Correlation>>> {
        let blocks = self.intervals.then(|| {
            let blocks =
                self.blocks.unwrap_or_else(|| Blocks::fitting(&sample.points, WANTED_BLOCKS));
            context.note(format!(
                "low and high are 95% intervals, from resampling blocks of {blocks}"
            ));
            Vec::from_iter(sample.points.iter().map(|&point| blocks.key(point)))
        });
        let controls = sample.slices(ys + xs..ys + xs + self.controls.len());
        Correlator { ranked: self.ranked, controls: &controls, blocks: blocks.as_deref() }.matrix(
            &sample.slices(ys..ys + xs),
            &sample.slices(0..ys),
            context,
        )
    }
}
