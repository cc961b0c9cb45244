//! Runs plans. Each operator turns its inputs' Arrow batches into its own.

mod accumulate;
mod aggregate;
mod batch;
mod convert;
mod eval;
mod expr;
mod filter;
mod functions;
mod join;
mod keys;
mod operator;
mod pieces;
mod pipe;
mod prune;
mod scan;
mod search;
mod sort;
mod thin;

pub(crate) use self::accumulate::{AGGREGATES, AggregateKind};
pub(crate) use self::aggregate::{Aggregate, Distinct};
pub(crate) use self::batch::{BATCH_ROWS, Batch, Batches, Needed, once};
pub(crate) use self::convert::convert;
pub(crate) use self::expr::{Basis, Expr, Op, Shared};
pub(crate) use self::filter::TableFilter;
pub(crate) use self::functions::{Argument, FUNCTIONS, Returns, function_names};
pub(crate) use self::join::Join;
pub(crate) use self::keys::KeySet;
pub(crate) use self::operator::{Field, Operator, Plan};
pub(crate) use self::pieces::{Pieces, Shelf};
pub(crate) use self::pipe::{Computed, Limit, Project};
pub(crate) use self::prune::may_hold;
pub(crate) use self::scan::{Scan, read_rows};
pub(crate) use self::search::Search;
pub(crate) use self::sort::{Sort, SortKey};
pub(crate) use self::thin::{Thin, Thinner, Thinning};
