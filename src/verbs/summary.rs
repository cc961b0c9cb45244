//! How a `PREDICT` makes its predictions, for a picture to explain them.

use landql_grammar::ast;

use super::study::Study;
use crate::Result;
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
}

impl FitSummary {
    pub fn of(
        planner: &Planner,
        clause: &ast::Validate,
        filter: Option<&ast::Expr>,
    ) -> Result<Self> {
        let input = planner.filter(planner.source(&clause.from)?, filter)?;
        let study = Study::described(planner, clause, &input)?;
        study.note_recall(planner.context);
        let Study { design, method, dimension, group, controls, .. } = study;
        Ok(Self {
            method: method.name(),
            dimension,
            folds: design.folds,
            blocks: design.blocks,
            group,
            buffer_km: design.buffer_km,
            hold_out: design.hold_out,
            controls: controls.into_iter().map(|control| control.name).collect(),
            seed: design.seed,
        })
    }
}
