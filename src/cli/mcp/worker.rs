//! The process that runs a server's statements.
//!
//! It reads calls from standard input, and writes their results to standard output. It keeps the
//! database open from call to call.

use std::io::{self, Write};
use std::sync::mpsc;

use landql_core::Value;
use landql_mcp::{Call, CallResult};

use super::bounded;
use super::protocol;
use crate::Database;
use crate::cli::message::Failure;

pub(super) fn serve(database: &Database) -> Result<(), Failure> {
    // Standard input closes when the server ends, even if it is killed. A thread of its own reads
    // it, so that this process then ends too, whatever statement it is in.
    let (sender, lines) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            let _ = sender.send(line);
        }
        std::process::exit(0);
    })?;

    for call in lines.iter().filter_map(|line| protocol::decode(&line)) {
        let result: CallResult =
            run(database, call).map_err(|error| bounded::shortened(&error.to_string()));
        io::stdout().write_all(protocol::encode(&result).as_bytes())?;
    }
    Ok(())
}

fn run(database: &Database, call: Call) -> landql_core::Result<serde_json::Value> {
    let values: Vec<Value> = call.values.into_iter().map(Value::from).collect();
    bounded::rows(database.query(&call.statement, &values)?, call.max_rows)
}
