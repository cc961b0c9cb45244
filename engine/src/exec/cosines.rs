//! A scan that also gives cosines of the embedding, which it need not decode for them.

use std::sync::Arc;

use landql_core::words::counted;
use landql_core::{Context, Result};
use landql_storage::{Block, RowList};

use super::{Operator, Plan, Project, Scan};
use crate::batch::{Batches, Needed};
use crate::expr::{Expr, Op};
use crate::field::Field;
use crate::table::{StoredCosines, TableFilter};
use crate::task::{Tasks, run_tasks};

/// Gives a scan's columns, and then one for each cosine.
struct CosineScan {
    filter: TableFilter,
    cosines: StoredCosines,
}

impl Plan {
    /// If these are the rows of a table, has it compute the embedding's cosines with constants, and
    /// makes the expressions read them from there. A select list may stand in between.
    pub(crate) fn with_cosines<'a>(self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Self {
        if !self.has_stored_vectors() {
            return self;
        }
        let cosines = StoredCosines::extract(self.fields.len(), exprs);
        if cosines.calls.is_empty() {
            return self;
        }

        let mut fields = self.fields.to_vec();
        for call in &cosines.calls {
            fields.push(Field::new(call.show(&self.fields), call.kind));
        }
        let Some(Project { input, exprs }) = self.operator::<Project>() else {
            let filter = self.local_rows().expect("its vectors are stored").clone();
            return Self::new(fields, CosineScan { filter, cosines });
        };

        // The calls join the select list, where they name the columns of its input.
        let mut calls = cosines.calls;
        for argument in calls.iter_mut().flat_map(|call| &mut call.arguments) {
            if let Op::Column(index) = argument.op {
                *argument = exprs[index].clone();
            }
        }
        let input = input.clone().with_cosines(&mut calls);
        Self::new(fields, Project { input, exprs: [&exprs[..], &calls].concat() })
    }

    /// Whether these are the rows of a table here, and have no vectors but its embedding.
    fn has_stored_vectors(&self) -> bool {
        let Some(Project { input, exprs }) = self.operator::<Project>() else {
            return self.local_rows().is_some();
        };
        let mut vectors = exprs.iter().filter(|expr| expr.kind.dimension().is_some());
        vectors.all(|expr| matches!(expr.op, Op::Column(_))) && input.has_stored_vectors()
    }
}

impl Operator for CosineScan {
    fn explain(&self, context: &Context) -> Result<String> {
        let scan = Scan(self.filter.clone()).explain(context)?;
        Ok(format!("{scan}, with {}", counted(self.cosines.calls.len(), "cosine")))
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        self.tasks(needed, context).map(run_tasks)
    }

    fn tasks(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Tasks> {
        let needed = needed.clone();
        self.filter.clone().tasks(context.clone(), move |blocks: &[Block]| {
            self.cosines.read(&self.filter.table, &RowList::of(blocks), &needed)
        })
    }
}
