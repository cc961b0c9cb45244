//! `ANALYZE`: every method's view of every axis and variable.

use std::sync::Arc;

use landql_core::words::counted;
use landql_core::{Context, Error, Options, Result};
use landql_engine::exec::Scan;
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast::{Name, Setting};
use landql_learn::models::{Method, Permutation, Transformer};
use landql_learn::stats::Correlator;

use super::{Analysis, Depth, METHODS};
use crate::verbs::columns::read_columns;
use crate::verbs::drift::DriftGauge;
use crate::verbs::sample::Wanted;
use crate::verbs::sampler::Sampler;
use crate::verbs::study::{Study, excuse};
use crate::verbs::{Series, method};

/// The most rows of each year that are correlated.
const YEAR_ROWS: usize = 300_000;

/// The most years that are compared.
const MOST_YEARS: usize = 100;

/// How much work a forest is given.
struct Effort {
    /// A fifth of these are held out.
    rows: usize,
    trees: usize,
    permutation: Permutation,
}

const USUAL: Effort =
    Effort { rows: 250_000, trees: 100, permutation: Permutation { rows: 20_000, repeats: 3 } };
const PAPER: Effort =
    Effort { rows: 875_000, trees: 200, permutation: Permutation { rows: 100_000, repeats: 10 } };

/// The analysis of a table, and the version of the table that it is of.
pub(crate) fn analyze(
    planner: &Planner,
    name: &Name,
    using: &[Name],
    settings: &[Setting],
) -> Result<(Analysis, u64)> {
    let table = planner.table(name)?;
    let context = planner.context;
    let plan = Scan::plan(table.clone());
    let scope = Scope::new(planner, &plan.fields);
    let known = [
        &Study::OPTIONS,
        method::option_names("forest"),
        method::option_names("transformer"),
        &["repeats"],
    ];
    let options = planner.options(settings, &known.concat())?;
    let at_table = |error: Error| error.at(name.span);
    let study =
        Study::new(planner, &plan, Series::some_variables(&scope).map_err(at_table)?, &options)
            .map_err(at_table)?;
    study.require_amounts("ANALYZE")?;

    let named = using.iter().map(|name| Options::using(Some(name), "method", &METHODS));
    let mut methods = named.collect::<Result<Vec<_>>>()?;
    if methods.is_empty() {
        let refusal = Transformer::require(study.dimension).err();
        methods.extend(&METHODS[..METHODS.len() - usize::from(refusal.is_some())]);
        if let Some(why) = refusal {
            context.note(format!("the transformer is left out: {}", why.message()));
        }
    }
    let network = method::transformer(&options)?;
    let effort = if network.paper { PAPER } else { USUAL };
    let trees = method::forest(&options, effort.trees)?;
    let repeats = options.count("repeats", 1..=1000)?.unwrap_or(effort.permutation.repeats);
    let learner = methods
        .contains(&"transformer")
        .then(|| study.using(Method::Transformer(network)))
        .transpose()?;

    let axes = Series::axes(&scope)?;
    let mut analysis = Analysis::survey(&study, &axes, Depth::Fits, context)?;
    if analysis.profiles.iter().flat_map(|profile| &profile.links).all(|link| link.rho.is_nan()) {
        return Err(at_table(Error::invalid(format!(
            "no variable of {} varies over three rows or more",
            name.text
        ))));
    }
    analysis.predictor.keep_drift(&DriftGauge::new(planner, &[&plan])?, context)?;
    analysis.years = by_year(&study, &axes, context)?;
    if methods.contains(&"forest") {
        let study = Study {
            sampler: study.sampler.of_size(effort.rows),
            method: Method::Forest(trees),
            ..study.clone()
        };
        let failed = study.each(context, |set| {
            let names = Vec::from_iter(set.targets.iter().map(|target| target.name.as_str()));
            let found = set
                .experiment(&study, context)
                .permute(Permutation { repeats, ..effort.permutation }, &names)?;
            for (&index, found) in set.indexes.iter().zip(found) {
                analysis.profiles[index].forest = Some(found);
            }
            Ok(())
        })?;
        excuse(failed, true, context)?;
    }
    if let Some(study) = learner {
        let failed = study.each(context, |set| {
            let (found, attention) = set.experiment(&study, context).differentiate(network)?;
            for (&index, found) in set.indexes.iter().zip(found) {
                analysis.profiles[index].transformer = Some(found);
            }
            if analysis.attention.is_empty() {
                analysis.attention = attention;
            }
            Ok(())
        })?;
        excuse(failed, true, context)?;
    }
    study.note_recall(context);
    context.note(format!(
        "analysed {}; SHOW DICTIONARY {} gives the result",
        counted(study.targets.len(), "variable"),
        landql_grammar::quote_name(&name.text)
    ));
    Ok((analysis, table.info().version()))
}

/// For each year and each axis, its rho with each variable; nothing for a single year.
fn by_year(
    study: &Study,
    axes: &[Series],
    context: &Arc<Context>,
) -> Result<Vec<(i32, Vec<Vec<f64>>)>> {
    let Some(column) = &study.sampler.wanted.year else { return Ok(Vec::new()) };
    let dated = Wanted { year: Some(column.clone()), ..Wanted::default() };
    let years = dated.gather(&study.sampler.all(context)?, context)?.at.distinct_years();
    if years.len() > MOST_YEARS {
        context.note(format!("stability is null, as it compares at most {MOST_YEARS} years"));
    }
    if !(2..=MOST_YEARS).contains(&years.len()) {
        return Ok(Vec::new());
    }
    let of_year = |&year: &i32| {
        let mut sampler = study.sampler.of_size(YEAR_ROWS);
        sampler.plan = sampler.plan.filtered(vec![column.clone().equals(i64::from(year))?]);
        let stage = format!("Correlating {year}");
        Ok((year, rank_correlations(&sampler, axes, &study.targets, &stage, context)?))
    };
    years.iter().map(of_year).collect()
}

/// For each axis, its rho with each target.
fn rank_correlations(
    sampler: &Sampler,
    axes: &[Series],
    targets: &[Series],
    stage: &str,
    context: &Arc<Context>,
) -> Result<Vec<Vec<f64>>> {
    let mut rho = vec![vec![f64::NAN; targets.len()]; axes.len()];
    sampler.each(targets, axes, context, |round| {
        let own = round.targets.iter().map(|target| &targets[target.0]);
        let columns = read_columns(axes.iter().chain(own), &round.pieces, context)?;
        let end = columns.len();
        context.begin(stage, (end + axes.len() * round.targets.len()) as u64);
        let correlator = Correlator::new(columns, true, context)?;
        let found = correlator.matrix([0..axes.len(), axes.len()..end, end..end], None, context)?;
        for (rho, found) in rho.iter_mut().zip(found) {
            round.targets.iter().zip(found).for_each(|(target, found)| rho[target.0] = found.r);
        }
        Ok(())
    })?;
    Ok(rho)
}
