//! `landql mcp`: a Model Context Protocol server on standard input and output.
//! `landql_mcp` speaks the protocol, and this runs its calls.
//!
//! The server runs no statement itself. A thread cannot be stopped against its will, nor given a
//! limit on memory, and a process can. So each call goes to a worker (`worker.rs`), which is this
//! same command started again. The server kills it if it must, and starts another for the next
//! call (`supervisor.rs`).

mod bounded;
mod memory;
mod protocol;
mod supervisor;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use landql_mcp::RunCall;

use self::supervisor::Supervisor;
use super::message::Failure;
use super::{Threads, help};
use crate::Database;

/// The topics of `.help` that are about changing the database or using files.
const NOT_HERE: [&str; 6] = ["import", "rasters", "export", "index", "tables", "alter"];

#[derive(clap::Args)]
pub(super) struct McpArgs {
    /// The database's directory
    #[arg(value_name = "DB")]
    database: PathBuf,
    /// The longest that one statement may run
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
    /// The most memory that one statement may use, in MiB [default: half of the machine's]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(64..))]
    memory_limit: Option<u32>,
    #[command(flatten)]
    threads: Threads,
    /// Be the process that runs a server's statements
    #[arg(long, hide = true, requires = "memory_limit")]
    worker: bool,
}

impl McpArgs {
    /// `interpreter` is as for [`main`](super::main).
    pub fn run(&self, interpreter: &[OsString]) -> Result<(), Failure> {
        // The server opens it too, so that a wrong path is an error before any client is greeted.
        let database = Database::open_confined(&self.database)?;
        let memory_limit = self.memory_limit.map_or_else(memory::default_limit, Ok)?;

        if self.worker {
            self.threads.start()?;
            memory::limit_this_process(memory_limit)?;
            return worker::serve(&database);
        }

        let mut command = match interpreter.split_first() {
            Some((program, arguments)) => {
                let mut command = Command::new(program);
                command.args(arguments);
                command
            }
            None => Command::new(std::env::current_exe()?),
        };
        command.args(["mcp", "--worker"]).arg(format!("--memory-limit={memory_limit}"));
        // A sort must know of the limit, to spill before it gets there.
        command.env("LANDQL_MEMORY_MB", memory_limit.to_string());
        command.args(self.threads.threads.map(|threads| format!("--threads={threads}")));
        command.arg(database.path());
        // Or the allocator would take a gigabyte at once, before the worker has set its limit.
        command.env("MIMALLOC_ARENA_EAGER_COMMIT", "0");
        drop(database);

        let time_limit = Duration::from_secs(self.time_limit.into());
        let mut supervisor = Supervisor::new(command, time_limit, memory_limit);
        let run_call: RunCall =
            Box::new(move |call, is_cancelled| supervisor.run(call, is_cancelled));
        Ok(landql_mcp::serve(run_call, language())?)
    }
}

/// The help on queries.
fn language() -> String {
    let topics = help::topics().filter(|topic| !NOT_HERE.contains(topic));
    let sections =
        topics.map(|topic| format!("\n## {topic}\n{}\n", help::on(topic).unwrap_or_default()));
    let preface = "# LandQL\nOnly queries run here, one in each call, and they can name no file. \
        SHOW TABLES and DESCRIBE are queries too.\nThe examples are for a table named demo. \
        Coordinates are longitude first.\n";
    preface.to_owned() + &sections.collect::<String>()
}
