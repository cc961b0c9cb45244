//! Bound expressions on their way to a shard.

use landql_core::{Error, Result};
use landql_engine::exec::{Expr, Op, Plan, Scan};
use rkyv::{Archive, Deserialize, Serialize};

use super::{Address, Worker};

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Portable(Vec<Expr>);

impl Portable {
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Self> {
        let exprs: Vec<Expr> = exprs.into_iter().cloned().collect();
        let mut parts = exprs.iter().flat_map(Expr::parts);
        if let Some(component) = parts.find(|part| matches!(part.op, Op::Component(..))) {
            let message = "a principal component cannot pick or order a sharded table's rows";
            return Err(Error::invalid(message).at(component.span));
        }
        drop(parts);
        Ok(Self(exprs))
    }

    pub fn exprs(&self) -> Result<Vec<Expr>> {
        Ok(self.0.clone())
    }
}

/// The rows of any shard that meet some conditions.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Selected(Portable);

impl Selected {
    pub(super) fn new(conditions: &[Expr]) -> Result<Self> {
        Portable::new(conditions).map(Self)
    }

    /// A scan of them.
    pub fn plan(&self, shard: &Address, worker: &Worker) -> Result<Plan> {
        Ok(Scan::plan(worker.table(shard)?).filtered(self.0.exprs()?))
    }
}
