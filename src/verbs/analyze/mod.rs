//! `ANALYZE`: every method's view of every axis and variable.
//!
//! It starts from the analysis that `INTERPRET` would work out, and adds the correlations within
//! each year and each axis's importance to a forest and a transformer. `show` lists the result.

mod show;

use std::sync::Arc;

use landql_core::words::counted;
use landql_core::{Context, Error, Options, Result};
use landql_engine::exec::Scan;
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast::{Name, Setting};
use landql_learn::models::{Method, Permutation, Transformer, TransformerSettings};
use landql_learn::stats::Correlator;

pub(crate) use self::show::show;
use super::rows::LocationColumns;
use super::sampling::{Sampler, Series, read_columns};
use super::study::analysis::{Analysis, Depth};
use super::study::predictor::DriftGauge;
use super::study::{Study, method};

const METHODS: [&str; 3] = ["spearman", "forest", "transformer"];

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

/// For each axis, its rho with each variable.
type RhoMatrix = Vec<Vec<f64>>;

/// The analysis of a table, and the version of the table that it is of.
pub(crate) fn analyze(
    planner: &Planner,
    name: &Name,
    using: &[Name],
    settings: &[Setting],
) -> Result<(Analysis, u64)> {
    let context = planner.context;
    let table = planner.table(name)?;
    let plan = Scan::plan(table.clone());
    let scope = Scope::new(planner, &plan.fields);
    let known_options = [
        &Study::OPTIONS,
        method::option_names("forest"),
        method::option_names("transformer"),
        &["repeats"],
    ];
    let options = planner.options(settings, &known_options.concat())?;

    let at_table = |error: Error| error.at(name.span);
    let variables = Series::some_variables(&scope).map_err(at_table)?;
    let study = Study::new(planner, &plan, variables, &options).map_err(at_table)?;
    study.require_amounts("ANALYZE")?;

    // All the options are checked before any long work starts.
    let methods = methods_to_run(using, study.dimension, context)?;
    let network = method::transformer(&options)?;
    let effort = if network.paper { PAPER } else { USUAL };
    let forest = method::forest(&options, effort.trees)?;
    let repeats = options.count("repeats", 1..=1000)?.unwrap_or(effort.permutation.repeats);
    let transformer_study = methods
        .contains(&"transformer")
        .then(|| study.using(Method::Transformer(network)))
        .transpose()?;

    let axes = Series::axes(&scope)?;
    let mut analysis = Analysis::new(&study, &axes, Depth::Fits, context)?;
    if analysis.profiles.iter().flat_map(|profile| &profile.links).all(|link| link.rho.is_nan()) {
        let message = format!("no variable of {} varies over three rows or more", name.text);
        return Err(at_table(Error::invalid(message)));
    }
    analysis.predictor.keep_drift(&DriftGauge::new(planner, &[&plan])?, context)?;
    analysis.years = by_year(&study, &axes, context)?;

    if methods.contains(&"forest") {
        let sampler = study.sampler.with_usual_rows(effort.rows);
        let study = Study { sampler, method: Method::Forest(forest), ..study.clone() };
        add_forest(&mut analysis, &study, Permutation { repeats, ..effort.permutation }, context)?;
    }
    if let Some(study) = transformer_study {
        add_transformer(&mut analysis, &study, network, context)?;
    }

    study.note_recall(context);
    context.note(format!(
        "analysed {}; SHOW DICTIONARY {} gives the result",
        counted(study.targets.len(), "variable"),
        landql_grammar::quote_name(&name.text)
    ));
    Ok((analysis, table.info().version()))
}

/// The methods that `USING` names, or else all that can run.
fn methods_to_run(
    using: &[Name],
    dimension: usize,
    context: &Context,
) -> Result<Vec<&'static str>> {
    if !using.is_empty() {
        return using.iter().map(|name| Options::using(Some(name), "method", &METHODS)).collect();
    }

    let mut methods = METHODS.to_vec();
    if let Err(reason) = Transformer::require(dimension) {
        context.note(format!("the transformer is left out: {}", reason.message()));
        methods.retain(|&method| method != "transformer");
    }
    Ok(methods)
}

/// Adds how much a forest loses when each axis is shuffled.
fn add_forest(
    analysis: &mut Analysis,
    study: &Study,
    permutation: Permutation,
    context: &Arc<Context>,
) -> Result<()> {
    let failures = study.for_each_set(context, |set| {
        let names: Vec<&str> = set.targets.iter().map(|target| target.name.as_str()).collect();
        let importances = set.experiment(study, context).permute(permutation, &names)?;
        for (&index, importance) in set.indexes.iter().zip(importances) {
            analysis.profiles[index].forest = Some(importance);
        }
        Ok(())
    })?;
    failures.note(context);
    Ok(())
}

/// Adds a transformer's gradient along each axis, and the attention of the first that is trained.
fn add_transformer(
    analysis: &mut Analysis,
    study: &Study,
    network: TransformerSettings,
    context: &Arc<Context>,
) -> Result<()> {
    let failures = study.for_each_set(context, |set| {
        let (importances, attention) = set.experiment(study, context).differentiate(network)?;
        for (&index, importance) in set.indexes.iter().zip(importances) {
            analysis.profiles[index].transformer = Some(importance);
        }
        if analysis.attention.is_empty() {
            analysis.attention = attention;
        }
        Ok(())
    })?;
    failures.note(context);
    Ok(())
}

/// The correlations within each year; nothing for a single year.
fn by_year(
    study: &Study,
    axes: &[Series],
    context: &Arc<Context>,
) -> Result<Vec<(i32, RhoMatrix)>> {
    let Some(column) = &study.sampler.columns.location.year else { return Ok(Vec::new()) };
    let sample = study.sampler.sample(context)?;
    let years =
        LocationColumns::only_year(column.clone()).read_all(&sample, context)?.distinct_years();
    if years.len() > MOST_YEARS {
        context.note(format!("stability is null, as it compares at most {MOST_YEARS} years"));
    }
    if !(2..=MOST_YEARS).contains(&years.len()) {
        return Ok(Vec::new());
    }

    let mut matrices = Vec::new();
    for year in years {
        let mut sampler = study.sampler.with_usual_rows(YEAR_ROWS);
        sampler.plan = sampler.plan.filtered(vec![column.clone().equals(i64::from(year))?]);
        let stage = format!("Correlating {year}");
        matrices.push((year, rank_correlations(&sampler, axes, &study.targets, &stage, context)?));
    }
    Ok(matrices)
}

/// `stage` is what the progress bar says.
fn rank_correlations(
    sampler: &Sampler,
    axes: &[Series],
    variables: &[Series],
    stage: &str,
    context: &Arc<Context>,
) -> Result<RhoMatrix> {
    let mut matrix = vec![vec![f64::NAN; variables.len()]; axes.len()];
    sampler.for_each_sample(variables, axes, context, |sample| {
        let sampled = sample.targets.iter().map(|&index| &variables[index]);
        let columns = read_columns(axes.iter().chain(sampled), &sample.pieces, context)?;
        let end = columns.len();

        context.begin(stage, (end + axes.len() * sample.targets.len()) as u64);
        let correlator = Correlator::new(columns, true, context)?;
        let found = correlator.matrix([0..axes.len(), axes.len()..end, end..end], None, context)?;
        for (rhos, correlations) in matrix.iter_mut().zip(found) {
            for (&index, correlation) in sample.targets.iter().zip(correlations) {
                rhos[index] = correlation.r;
            }
        }
        Ok(())
    })?;
    Ok(matrix)
}
