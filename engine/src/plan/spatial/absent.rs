//! Stands in for spatial joins, in a build without shapes.

use landql_core::{Error, Result};
use landql_grammar::ast::SpatialTest;

use super::Planner;
use crate::exec::Plan;
use crate::expr::Expr;
use crate::field::Field;

pub(super) enum SpatialOn {}

impl SpatialOn {
    pub fn bind(_: &Planner, _: &SpatialTest, _: &mut Vec<Field>, _: usize) -> Result<Self> {
        Err(Error::needs_feature("a spatial join", "formats"))
    }

    pub fn plan(&self, _: [Plan; 2], _: bool, _: Vec<Expr>, _: &[Expr], _: &[Field]) -> Plan {
        match *self {}
    }
}
