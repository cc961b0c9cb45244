//! Cosines of a table's embedding with constants, computed from the stored codes.
//!
//! Each such call in an expression becomes one more column after those of the scan. The embedding
//! is then decoded only if something else needs it.

use std::convert::Infallible;

use arrow::buffer::BooleanBuffer;
use landql_core::Result;
use landql_core::value::floats;
use landql_storage::{Direction, RowList, Table};

use super::columns::{read_rows, scan_width};
use crate::batch::Batch;
use crate::expr::{Expr, Op};

/// The cosines that some expressions on a table's rows ask for.
pub(crate) struct StoredCosines {
    /// Each as it was written. None comes twice.
    pub calls: Vec<Expr>,
    /// Of each call's constant.
    directions: Vec<Direction>,
}

impl StoredCosines {
    /// Makes some expressions read their cosines from columns, which follow the `width` that there
    /// are already.
    pub fn extract<'a>(width: usize, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Self {
        let mut calls: Vec<Expr> = Vec::new();
        let mut directions = Vec::new();
        for expr in exprs.into_iter().filter(|expr| Self::are_in(expr)) {
            let Ok(()) = expr.rewrite(|part| {
                let Some(direction) = direction_of(part) else { return Ok::<_, Infallible>(true) };
                let index = calls.iter().position(|call| call == part).unwrap_or_else(|| {
                    calls.push(part.clone());
                    directions.push(direction);
                    calls.len() - 1
                });

                part.op = Op::Column(width + index);
                part.arguments = Vec::new();
                Ok(false)
            });
        }
        Self { calls, directions }
    }

    /// Whether an expression has any.
    pub fn are_in(expr: &Expr) -> bool {
        expr.parts().any(|part| direction_of(part).is_some())
    }

    /// Where a condition that has any is true, among some of a table's rows.
    pub fn test(condition: &Expr, table: &Table, rows: &RowList) -> Result<BooleanBuffer> {
        let mut condition = condition.clone();
        let cosines = Self::extract(scan_width(table), [&mut condition]);
        let needed = Expr::need([&condition], vec![false; scan_width(table) + cosines.calls.len()]);
        condition.holds(&cosines.read(table, rows, &needed)?)
    }

    /// Reads the needed columns of some of a table's rows: those of its scan, and then these.
    pub fn read(&self, table: &Table, rows: &RowList, needed: &[bool]) -> Result<Batch> {
        let (of_scan, of_cosines) = needed.split_at(scan_width(table));
        let mut batch = read_rows(table, rows, of_scan)?;
        for (direction, is_needed) in self.directions.iter().zip(of_cosines) {
            let cosines = is_needed.then(|| table.cosines(direction, rows)).transpose()?;
            batch.columns.push(cosines.map(|cosines| floats(cosines, None)));
        }
        Ok(batch)
    }
}

/// The constant's direction, if an expression is its cosine with a column. A scan's only column of
/// vectors is the embedding.
fn direction_of(expr: &Expr) -> Option<Direction> {
    let cosine = expr.as_constant_cosine()?;
    matches!(cosine.vector.op, Op::Column(_)).then_some(cosine.direction)
}
