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

/// The cosines that some expressions on a table's scan ask for.
#[derive(Default)]
pub(crate) struct StoredCosines {
    /// Each as it was written, with its constant's direction. None comes twice.
    pub calls: Vec<(Expr, Direction)>,
}

impl StoredCosines {
    /// Makes some expressions read their cosines from columns. If they have none it gives `None`,
    /// and they stay as they are.
    pub fn extract<'a>(
        table: &Table,
        exprs: impl IntoIterator<Item = &'a mut Expr>,
    ) -> Option<Self> {
        let mut calls: Vec<(Expr, Direction)> = Vec::new();
        for expr in exprs.into_iter().filter(|expr| Self::are_in(expr)) {
            let Ok(()) = expr.rewrite(|part| {
                let Some(direction) = direction_of(part) else { return Ok::<_, Infallible>(true) };
                let index = calls.iter().position(|(call, _)| call == part).unwrap_or_else(|| {
                    calls.push((part.clone(), direction));
                    calls.len() - 1
                });

                part.op = Op::Column(scan_width(table) + index);
                part.arguments = Vec::new();
                Ok(false)
            });
        }
        (!calls.is_empty()).then_some(Self { calls })
    }

    /// Whether an expression on a table's scan has any.
    pub fn are_in(expr: &Expr) -> bool {
        expr.parts().any(|part| direction_of(part).is_some())
    }

    /// Where a condition that has any is true, among some of a table's rows.
    pub fn test(condition: &Expr, table: &Table, rows: &RowList) -> Result<BooleanBuffer> {
        let mut condition = condition.clone();
        let cosines = Self::extract(table, [&mut condition]).unwrap_or_default();
        let needed = Expr::need([&condition], vec![false; scan_width(table) + cosines.calls.len()]);
        condition.holds(&cosines.read(table, rows, &needed)?)
    }

    /// Reads the needed columns of some of a table's rows: those of its scan, and then these.
    pub fn read(&self, table: &Table, rows: &RowList, needed: &[bool]) -> Result<Batch> {
        let (of_scan, of_cosines) = needed.split_at(scan_width(table));
        let mut batch = read_rows(table, rows, of_scan)?;
        for ((_, direction), is_needed) in self.calls.iter().zip(of_cosines) {
            let cosines = is_needed.then(|| table.cosines(direction, rows)).transpose()?;
            batch.columns.push(cosines.map(|cosines| floats(cosines, None)));
        }
        Ok(batch)
    }
}

/// The constant's direction, if an expression is its cosine with the embedding.
fn direction_of(expr: &Expr) -> Option<Direction> {
    let cosine = expr.as_constant_cosine()?;
    // The embedding is a scan's only column of vectors.
    matches!(cosine.vector.op, Op::Column(_)).then_some(cosine.direction)
}
