//! Chooses the method of one fit, on that fit's own inner folds. So the rows that it is tested on
//! take no part in the choice, and the fits of different folds may choose differently.
//!
//! Every method already gives its out-of-fold errors, to be calibrated on. Here those are compared.
//! The candidates come simplest first, and each replaces the best so far only if it is clearly
//! better. Where rows are many they compete on a sample, and the winner is then fitted to all.

use ahash::AHashMap;
use landql_core::{Error, Result};

use super::fold_moments::FoldMoments;
use crate::models::data::{Dataset, draw};
use crate::models::estimators::{
    BoostSettings, ForestSettings, Method, Model, OutOfFoldErrors, RowError, TrainingSet,
    choose_setting,
};
use crate::models::progress::TaskProgress;

/// The most rows that the candidates are tried on.
const TRIAL_ROWS: usize = 10_000;

/// With more rows than this, a forest is slow to grow and neighbours are slow to search, so neither
/// is a candidate.
const FEW_ROWS: usize = 20_000;

/// A candidate's losses count for this much more than those of a simpler one.
const HANDICAP: f64 = 1.02;

/// A candidate, fitted.
struct Trial {
    /// Its index.
    candidate: usize,
    model: Model,
    errors: OutOfFoldErrors,
}

/// With two folds, each fit has one to train on and none to choose by.
pub(super) fn require_inner_folds(folds: usize) -> Result<()> {
    if folds > 2 {
        return Ok(());
    }
    Err(Error::invalid(format!("auto takes 3 folds or more to choose by, and there are {folds}"))
        .help("use more folds, or name a model, as in USING boost"))
}

/// Fits the best method for a training set's one target.
pub(super) fn fit(training: TrainingSet) -> Result<(Model, OutOfFoldErrors)> {
    let rows = training.require_rows()?;
    let candidates = candidates(&training);
    if rows.len() <= TRIAL_ROWS {
        let winner = compete(training, &candidates)?;
        return Ok((winner.model, winner.errors));
    }

    let sampled = draw(rows, TRIAL_ROWS, training.seed);
    let data = Dataset {
        rows: sampled.len(),
        axes: training.data.embeddings().pick(&sampled).into(),
        dimension: training.data.dimension,
        columns: vec![training.data.pick(0, &sampled)],
    };
    let folds = training.folds.pick(&sampled);
    // The progress bar is left for the winner.
    let context = training.context.muted();
    let sample = TrainingSet { data: &data, folds: &folds, context: &context, ..training };
    let quicker: Vec<Method> = candidates.iter().copied().map(quicker).collect();
    fit_method(candidates[compete(sample, &quicker)?.candidate], training)
}

/// Settings for a fit that is only compared, and not kept.
fn quicker(method: Method) -> Method {
    match method {
        Method::Logistic { .. } => Method::Logistic { penalty: Some(1.0) },
        Method::Boost(settings) => Method::Boost(BoostSettings { rate: Some(0.3), ..settings }),
        _ => method,
    }
}

/// The simplest is first.
fn candidates(training: &TrainingSet) -> Vec<Method> {
    let linear = if training.kinds[0].is_classes() {
        Method::Logistic { penalty: None }
    } else {
        Method::Ridge { penalty: None }
    };

    let mut candidates = vec![linear, Method::Boost(BoostSettings::DEFAULT)];
    if training.data.rows <= FEW_ROWS {
        candidates
            .extend([Method::Forest(ForestSettings::DEFAULT), Method::Neighbours { k: None }]);
    }
    candidates
}

fn compete(training: TrainingSet, candidates: &[Method]) -> Result<Trial> {
    // Each candidate would fill the fit's share of the progress bar, and here takes one step of it.
    let progress = TaskProgress::new(training.context, candidates.len());
    let context = training.context.muted();
    let training = TrainingSet { calibrate: true, context: &context, ..training };
    let try_candidate = |candidate: usize| -> Result<Trial> {
        let (model, errors) = fit_method(candidates[candidate], training)?;
        progress.advance(1)?;
        Ok(Trial { candidate, model, errors })
    };

    let mut best = try_candidate(0)?;
    for candidate in 1..candidates.len() {
        let trial = try_candidate(candidate)?;
        if is_clearly_better(&training, &trial.errors.by_target[0], &best.errors.by_target[0]) {
            best = trial;
        }
    }
    Ok(best)
}

fn fit_method(method: Method, training: TrainingSet) -> Result<(Model, OutOfFoldErrors)> {
    let Method::Ridge { .. } = method else { return method.fit(training) };
    TaskProgress::new(training.context, 1).advance(1)?;
    FoldMoments::of(&training).model_and_errors(training)
}

/// Whether a challenger saves more than a standard error of that saving, over the inner folds and
/// on the rows that both were tested on. The loss is the squared error, which for classes counts
/// mistakes.
fn is_clearly_better(training: &TrainingSet, challenger: &[RowError], best: &[RowError]) -> bool {
    let weights = training.class_weights(0);
    let error_to_beat: AHashMap<usize, f64> =
        best.iter().map(|tested| (tested.row, tested.error)).collect();

    let mut losses_to_beat = vec![0.0; training.folds.count];
    let mut losses = losses_to_beat.clone();
    for &RowError { row, error, .. } in challenger {
        let Some(to_beat) = error_to_beat.get(&row) else { continue };
        let weight = weights.of(training.data.columns[0][row]);
        let fold = training.folds.fold(row);
        losses_to_beat[fold] += weight * to_beat.powi(2);
        losses[fold] += weight * error.powi(2) * HANDICAP;
    }
    choose_setting(&[losses_to_beat, losses], 0) == 1
}
