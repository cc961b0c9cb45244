//! What the planner and the verbs ask of a table, wherever its rows are.

use std::any::Any;
use std::sync::Arc;

use landql_core::{Context, Result};
use landql_geo::{Rect, Sites};
use landql_storage::TableInfo;

use super::{Field, Needed, Pieces, Plan, Search, TableFilter};

/// The rows of a table that meet some conditions. One database's table is a provider, and so is a
/// set of shards.
pub trait TableProvider: Any + Send + Sync {
    /// The conditions, and the table that has the schema. Only [`local`](Self::local) says whether
    /// it has the rows too.
    fn filter(&self) -> &TableFilter;

    /// The same, if the rows are in this database's own files, and can be read by position.
    fn local(&self) -> Option<&TableFilter> {
        None
    }

    fn info(&self) -> &TableInfo {
        self.filter().table.info()
    }

    /// The rectangle round all the table's sites, from its statistics.
    fn extent(&self) -> Result<Option<Rect>>;

    /// How many of the table's vectors are AlphaEarth's 8-bit codes, and how many have 16 bits.
    fn encodings(&self) -> (usize, usize);

    /// The rows. The plan's [`provider`](Plan::provider) is this one again.
    fn scan(&self) -> Plan;

    /// A search's hits, under these names. Unless `sorted`, they may come in any order.
    fn search(&self, search: Search, fields: Vec<Field>, sorted: bool) -> Plan;

    /// All the table's sites; `None` if it has no coordinates.
    fn sites<'a>(&'a self, context: &'a Arc<Context>) -> Option<Sites<'a>>;

    /// At most `most` of the rows, each as likely as any other, and how many there are in all.
    fn sample(
        &self,
        needed: &Needed,
        most: usize,
        seed: u64,
        context: &Arc<Context>,
    ) -> Result<(Pieces, usize)>;
}
