//! A scan that also gives cosines of the embedding, which it need not decode for them.

use std::sync::Arc;

use landql_core::words::counted;
use landql_core::{Context, Result};
use landql_storage::{Block, RowList};

use super::{Operator, Plan, Scan};
use crate::batch::{Batches, Needed};
use crate::expr::Expr;
use crate::field::Field;
use crate::table::{StoredCosines, TableFilter};

/// Gives a scan's columns, and then one for each cosine.
struct CosineScan {
    filter: TableFilter,
    cosines: StoredCosines,
}

impl Plan {
    /// If these are the rows of a table, has it compute the embedding's cosines with constants, and
    /// makes the expressions read them from there.
    pub(crate) fn with_cosines<'a>(self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Self {
        let Some(filter) = self.local_rows() else { return self };
        let Some(cosines) = StoredCosines::extract(&filter.table, exprs) else { return self };

        let mut fields = self.fields.clone();
        for (call, _) in &cosines.calls {
            fields.push(Field::new(call.show(&self.fields), call.kind));
        }
        Self::new(fields, CosineScan { filter: filter.clone(), cosines })
    }
}

impl Operator for CosineScan {
    fn explain(&self, context: &Context) -> Result<String> {
        let scan = Scan(self.filter.clone()).explain(context)?;
        Ok(format!("{scan}, with {}", counted(self.cosines.calls.len(), "cosine")))
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let needed = needed.clone();
        self.filter.clone().stream(context.clone(), move |blocks: &[Block]| {
            self.cosines.read(&self.filter.table, &RowList::of(blocks), &needed)
        })
    }
}
