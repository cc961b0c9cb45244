//! Finds the principal components that a query's `PC1`, `PC2` and so on refer to.
//!
//! They are those of the rows that pass `WHERE`, which is not planned yet when such a name is
//! bound. So the name gets an empty [`Basis`], and that is filled once the rows are known.

use std::cell::RefCell;
use std::sync::Arc;

use landql_core::value::vector_values;
use landql_core::words::{counted, grouped};
use landql_core::{Context, Error, Result};
use landql_learn::parallel::map_reduce;
use landql_learn::stats::Moments;

use crate::batch::Batch;
use crate::exec::Plan;
use crate::expr::{Basis, Expr};

/// The most rows that components are found from, if the rows are not in this database.
const SAMPLE_ROWS: usize = 250_000;

/// About the most sums that are held for pieces that have yet to be added up.
const MOST_SUMS_HELD: usize = 1 << 25;

/// The embeddings of one scope whose principal components are used.
#[derive(Default)]
pub(super) struct UsedBases(RefCell<Vec<UsedBasis>>);

struct UsedBasis {
    /// The embedding's column in the scope.
    column: usize,
    /// The index of the weakest component that is used.
    weakest: usize,
    basis: Basis,
}

impl UsedBases {
    /// The basis for one use of a component. All the uses of an embedding share it.
    pub fn basis(&self, column: usize, component: usize) -> Basis {
        let mut bases = self.0.borrow_mut();
        if let Some(used) = bases.iter_mut().find(|used| used.column == column) {
            used.weakest = used.weakest.max(component);
            return used.basis.clone();
        }

        let basis = Basis::default();
        bases.push(UsedBasis { column, weakest: component, basis: basis.clone() });
        basis
    }

    /// Fills the bases of the embeddings of a plan, whose columns start at `first` in the scope.
    pub fn fit(&self, plan: &Plan, first: usize, context: &Arc<Context>) -> Result<()> {
        let columns = first..first + plan.fields.len();
        for used in self.0.borrow().iter().filter(|used| columns.contains(&used.column)) {
            used.fit(plan, used.column - first, context)?;
        }
        Ok(())
    }
}

impl UsedBasis {
    fn fit(&self, plan: &Plan, column: usize, context: &Arc<Context>) -> Result<()> {
        let moments = moments(plan, column, context)?;
        let rows = counted(moments.as_ref().map_or(0.0, Moments::count) as usize, "row");
        let name = format!("PC{}", self.weakest + 1);

        let Some(components) = moments.and_then(|moments| moments.components()) else {
            let message = format!(
                "{name} is a principal component, which needs at least two rows, not {rows}"
            );
            return Err(
                Error::invalid(message).help("components are found among the rows that pass WHERE")
            );
        };
        if self.weakest >= components.count() {
            let found = counted(components.count(), "principal component");
            context.note(format!("{name} is null, as the {rows} have {found}"));
        }

        // If a scope is fitted twice, the first fit stands.
        let _ = self.basis.0.set(components);
        Ok(())
    }
}

/// The sums of products of an embedding's axes, if any row has one.
fn moments(plan: &Plan, column: usize, context: &Arc<Context>) -> Result<Option<Moments>> {
    let embedding = Expr::column(&plan.fields, column);
    let needed = plan.needing([column]);
    let mut total: Option<Moments> = None;
    let mut add = |more: Option<Moments>| -> Result<()> {
        match (&mut total, more) {
            (Some(total), Some(more)) => total.merge(&more),
            (None, more) => total = more,
            (Some(_), None) => {}
        }
        Ok(())
    };

    let Some(provider) = plan.provider() else {
        for batch in plan.run(&needed, context)? {
            add(batch_moments(&embedding, batch?)?)?;
        }
        return Ok(total);
    };

    // Rows that are elsewhere would all have to travel, so a sample stands in.
    let most_rows = if provider.local().is_some() { usize::MAX } else { SAMPLE_ROWS };
    let (pieces, rows) = provider.sample(&needed, most_rows, 0, context)?;
    if rows > most_rows {
        context.note(format!("the components are those of a random {} rows", grouped(SAMPLE_ROWS)));
    }

    let in_flight = MOST_SUMS_HELD / (embedding.kind.dimension().unwrap_or(0) + 1).pow(2);
    let of_piece = |piece| batch_moments(&embedding, pieces.read(piece, [&embedding])?);
    context.begin("Finding components", pieces.count() as u64);
    map_reduce(pieces.count(), in_flight, context, of_piece, add)?;
    Ok(total)
}

/// The same for one batch. The sums are taken about its first vector.
fn batch_moments(embedding: &Expr, batch: Batch) -> Result<Option<Moments>> {
    let batch = Expr::keep([&embedding.clone().not_null()], batch)?;
    let vectors = embedding.evaluate(&batch)?;
    let (axes, dimension) = vector_values(&vectors);
    let Some(origin) = axes.get(..dimension) else { return Ok(None) };

    let mut moments = Moments::new(origin.iter().map(|&axis| axis.into()).collect());
    let rows: Vec<usize> = (0..batch.rows).collect();
    moments.add_rows(&rows, axes, &[] as &[Vec<f64>]);
    Ok(Some(moments))
}
