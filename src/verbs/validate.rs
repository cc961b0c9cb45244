//! `VALIDATE`: how well a model does on rows, and on regions, that it has not seen.

use std::ops::Range;
use std::sync::Arc;

use landql_grammar::ast;
use rayon::prelude::*;

use super::study::{Prepared, Study, Units};
use crate::context::Context;
use crate::exec::{Computed, Plan};
use crate::models::{Fit, Folds, Target};
use crate::plan::Planner;
use crate::stats::{Correlator, mean_and_deviation};
use crate::value::Type::{self, Float, Integer, Text};
use crate::{Result, Value};

const COLUMNS: [(&str, Type); 13] = [
    ("variable", Text),
    ("model", Text),
    ("scope", Text),
    ("n", Integer),
    ("r2_random", Float),
    ("r2_spatial", Float),
    ("gap", Float),
    ("rmse", Float),
    ("r", Float),
    ("r_low", Float),
    ("r_high", Float),
    ("coverage", Float),
    ("r2_group", Float),
];

pub(crate) fn validate(
    planner: &Planner,
    clause: &ast::Validate,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let input = super::input(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let study = Study::described(planner, clause, &input)?;
    let columns = &COLUMNS[..COLUMNS.len() - usize::from(study.sampler.wanted.group.is_none())];
    Ok(Computed::plan(study.label("Validate"), Some(input), columns, move |context| {
        run(&study, context)
    }))
}

fn run(study: &Study, context: &Arc<Context>) -> Result<Vec<Vec<Value>>> {
    let mut rows: Vec<(usize, Vec<Value>)> = Vec::new();
    let start = |target: usize, scope: &str| {
        vec![study.targets[target].name.as_str().into(), study.model.into(), scope.into()]
    };
    let mut failed = study.each(context, |set| {
        let (folds, units) = (&set.layout.folds, set.layout.units);
        let trainer = set.trainer(folds, context)?;
        let (fits, random) = (trainer.fits()?, random_r2(study, &set, context)?);
        let usual = match units {
            Units::Blocks(_) => "blocks",
            Units::Groups => "groups",
            Units::Rows => "random",
        };
        for (scope, tested) in [(usual, 0..folds.count), ("held_out", folds.count..fits.len())]
            .into_iter()
            .filter(|scope| !scope.1.is_empty())
        {
            let r2 = trainer.r2(&fits, tested.clone());
            let errors = (0..set.targets.len())
                .into_par_iter()
                .map(|target| Errors::new(&set, &fits, target, &tested, context));
            for (target, errors) in errors.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
                let (random, spatial, group) = match scope {
                    "blocks" => (random[target], r2[target], f64::NAN),
                    "groups" => (random[target], f64::NAN, r2[target]),
                    "random" => (r2[target], f64::NAN, f64::NAN),
                    _ => (f64::NAN, r2[target], f64::NAN),
                };
                if errors.coverage.is_nan() {
                    context.note(
                        "coverage is null, as sizing an interval takes 3 folds and 9 \
                        training rows or more",
                    );
                }
                let mut row = start(set.indexes[target], scope);
                row.push((errors.n as i64).into());
                row.extend(
                    [
                        random,
                        spatial,
                        random - spatial,
                        errors.rmse,
                        errors.r,
                        errors.interval[0],
                        errors.interval[1],
                        errors.coverage,
                        group,
                    ]
                    .map(Value::from),
                );
                rows.push((set.indexes[target], row));
            }
        }
        Ok(())
    })?;
    if rows.is_empty() {
        return Err(failed.remove(0).1);
    }
    for (target, why) in failed {
        context.note(why.message());
        rows.push((
            target,
            start(target, "blocks")
                .into_iter()
                .chain(std::iter::repeat(Value::Null))
                .take(COLUMNS.len())
                .collect(),
        ));
    }
    study.note_recall(context);
    rows.sort_by_key(|row| row.0);
    Ok(rows.into_iter().map(|row| row.1).collect())
}

/// Each target's R² when single rows are dealt into folds, as if nearby rows were not alike.
fn random_r2(study: &Study, set: &Prepared, context: &Context) -> Result<Vec<f64>> {
    let count = set.layout.folds.count;
    let rows = Vec::from_iter(
        set.layout
            .folds
            .of_row
            .iter()
            .zip(0..)
            .map(|(&fold, row)| (usize::from(fold) < count).then_some(row)),
    );
    let Ok(folds) = Folds::deal(&rows, count, study.sampler.seed) else {
        return Ok(vec![f64::NAN; set.targets.len()]);
    };
    let trainer = set.trainer(&folds, context)?;
    Ok(trainer.r2(&trainer.fits()?, 0..count))
}

/// How one target's predictions compare with its measurements.
struct Errors {
    n: usize,
    rmse: f64,
    r: f64,
    interval: [f64; 2],
    coverage: f64,
}

impl Errors {
    fn new(
        set: &Prepared,
        fits: &[Fit],
        target: usize,
        tested: &Range<usize>,
        context: &Context,
    ) -> Result<Self> {
        let (Target { values, circular }, sample) = (&set.targets[target], &set.sample);
        let estimate = |(row, &fold): (usize, &u8)| {
            tested
                .contains(&fold.into())
                .then(|| fits[usize::from(fold)].estimate(target, sample.embeddings().row(row)))
        };
        let estimates = Vec::from_iter(set.layout.folds.of_row.iter().enumerate().map(estimate));
        let errors = estimates.iter().zip(values).filter_map(|(estimate, &value)| {
            estimate
                .map(|estimate| (Target::apart(*circular, estimate.value, value), estimate.radius))
        });
        let covered =
            errors.clone().map(
                |(error, radius)| {
                    if radius.is_nan() { f64::NAN } else { f64::from(error <= radius) }
                },
            );
        let predicted = Vec::from_iter(estimates.iter().map(|estimate| {
            estimate.filter(|_| !circular).map_or(f64::NAN, |estimate| estimate.value)
        }));
        let units = Vec::from_iter(
            (0..sample.rows).map(|row| set.layout.units.of(sample, row).unwrap_or_default()),
        );
        let controls = sample.slices(0..sample.columns.len());
        let found = Correlator { ranked: false, controls: &controls, blocks: Some(&units) }
            .matrix(&[&predicted], &[values], context)?[0][0];
        Ok(Self {
            n: errors.clone().count(),
            rmse: mean_and_deviation(errors.map(|(error, _)| error * error)).0.sqrt(),
            r: found.r,
            interval: found.interval,
            coverage: mean_and_deviation(covered).0,
        })
    }
}
