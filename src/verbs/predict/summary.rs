//! How a `PREDICT` makes its predictions, for a picture to explain them.

use landql_engine::plan::Planner;
use landql_grammar::ast;
use landql_pictures::FitSummary;

use crate::verbs::study::Study;

/// A summary, with the span that tells its `PREDICT` from any other in the statement.
struct AttachedFit {
    span: ast::Span,
    summary: FitSummary,
}

/// Leaves that of a `PREDICT` with its planner.
pub(super) fn attach_fit(planner: &Planner, clause: &ast::Fit, study: &Study) {
    let design = &study.design;
    let summary = FitSummary {
        method: study.method.name(),
        dimension: study.features.axes(study.dimension),
        covariates: study.features.covariate_names().into_iter().map(String::from).collect(),
        folds: design.folds,
        blocks: design.blocks,
        group: study.group.clone(),
        buffer_km: design.buffer_km,
        hold_out: design.hold_out.clone(),
        held_out_year: design.held_out_year,
        controls: study.controls.iter().map(|control| control.name.clone()).collect(),
        seed: design.seed,
        caveat: study.recall_note(),
    };
    planner.attach(AttachedFit { span: clause.from.span(), summary });
}

/// That of a `PREDICT` that has been planned.
pub(crate) fn planned_fit(planner: &Planner, clause: &ast::Fit) -> Option<FitSummary> {
    let mut fits = planner.detach::<AttachedFit>().into_iter();
    fits.find(|fit| fit.span == clause.from.span()).map(|fit| fit.summary)
}
