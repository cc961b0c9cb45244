//! Tables that are spread over many ordinary databases, one for each region and year.
//!
//! The table in the main database has the columns but no rows, and a list of its shards. A
//! statement is planned there, and sends [`Job`]s to the shards. Some [`Workers`] may carry them to
//! other processes, each of which has a [`Worker`]; without any, the shards are visited in turn.
//! `landql.dask` in the Python package is built on this.

mod catalog;
mod gather;
mod import;
mod planning;
mod portable;
mod provider;
mod sample;
mod search;
mod sites;
mod task;
mod upkeep;
mod worker;

use landql_core::Error;

pub(crate) use self::catalog::{Catalog, Shard, Sharded};
pub(crate) use self::gather::{Gather, Parts, Stage, Verb};
pub(crate) use self::import::{REGION_OPTION, import};
pub(crate) use self::planning::{ExportedByShard, check_query, is_sharded};
pub(crate) use self::portable::{Portable, Selected};
pub(crate) use self::task::{Address, Cluster, Task, decode, encode};
pub use self::task::{Job, Replies, Workers};
pub(crate) use self::upkeep::{IndexChange, Leftovers, change_index, check};
pub use self::worker::Worker;

/// The refusal of something that has no way to merge its shards' answers.
pub(crate) fn refusal(what: &str, table: &str) -> Error {
    let help = match what {
        "SELECT without SIMILAR TO" | "EXPORT to one file" => {
            "SHOW TABLES counts its rows, and EXPORT ... TO 'name_*.parquet' writes them to a file \
            for each shard"
        }
        "CHANGE by a key" => "leave out the key, and sites are matched by their coordinates",
        "search" => "use SIMILAR TO VECTOR ? in a statement",
        "insert" => "write the rows to a file, and IMPORT that",
        _ => {
            "SIMILAR TO, CHANGE, PREDICT, VALIDATE and CORRELATE do; SHOW SHARDS lists the shards, \
            each of which is an ordinary database"
        }
    };
    Error::invalid(format!("{what} does not run on {table}, which is spread over shards"))
        .help(help)
}
