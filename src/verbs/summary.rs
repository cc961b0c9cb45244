//! How a `PREDICT` makes its predictions, for a picture to explain them.

use landql_grammar::ast;

use super::study::Study;
use crate::geo::Area;
use crate::models::Blocks;
use crate::plan::Planner;

pub(crate) struct FitSummary {
    pub method: &'static str,
    pub dimension: usize,
    pub folds: usize,
    /// Unless they are left to fit the area.
    pub blocks: Option<Blocks>,
    pub group: Option<String>,
    pub buffer_km: f64,
    pub hold_out: Option<Area>,
    pub controls: Vec<String>,
    pub seed: u64,
    /// Tells its `PREDICT` from any other in the statement.
    from: ast::Span,
    recall: Option<String>,
}

fn source_span(clause: &ast::Validate) -> ast::Span {
    match &clause.from {
        ast::Source::Table(name) => name.span,
        ast::Source::Query(query) => query.span,
    }
}

impl FitSummary {
    /// Leaves that of a `PREDICT` with its planner.
    pub(super) fn record(planner: &Planner, clause: &ast::Validate, study: &Study) {
        let design = &study.design;
        planner.fits.borrow_mut().push(Self {
            method: study.method.name(),
            dimension: study.dimension,
            folds: design.folds,
            blocks: design.blocks,
            group: study.group.clone(),
            buffer_km: design.buffer_km,
            hold_out: design.hold_out.clone(),
            controls: study.controls.iter().map(|control| control.name.clone()).collect(),
            seed: design.seed,
            from: source_span(clause),
            recall: study.recall_note(),
        });
    }

    /// That of a `PREDICT` that has been planned. It notes any caveat on the scores.
    pub fn take(planner: &Planner, clause: &ast::Validate) -> Option<Self> {
        let fit = planner.fits.take().into_iter().find(|fit| fit.from == source_span(clause))?;
        fit.recall.iter().for_each(|note| planner.context.note(note));
        Some(fit)
    }
}
