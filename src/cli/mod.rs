//! The `landql` command. Results go to standard output, and all else to standard error.
//!
//! The arguments pick a subcommand, or else statements to run. All but `explore`, `mcp` and `completions` then
//! work through a `shell`, which runs statements and prints results as a `table` or as `prose`.

mod bench;
mod demo;
mod editor;
#[cfg(feature = "llm")]
mod eval;
#[cfg(feature = "explore")]
mod explore;
mod help;
#[cfg(feature = "mcp")]
mod mcp;
mod message;
mod progress;
mod prose;
mod repl;
mod shell;
mod table;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};

use self::message::Failure;
use self::shell::{Format, Shell};
use crate::Database;

/// An embedded retrieval database for satellite embeddings.
///
/// With no statements given, it starts the REPL on a terminal, or else runs standard input.
#[derive(Parser)]
#[command(
    name = "landql",
    bin_name = "landql",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    arg_required_else_help = true
)]
#[command(
    after_help = "Examples:\n  landql demo\n  landql us.lql -c \"IMPORT 'counties.parquet' INTO \
        counties\"\n  landql explore us.lql\n  landql us.lql -f analysis.lql --format csv"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    /// The database's directory, which the first write makes
    #[arg(value_name = "DB", required = true)]
    database: Option<PathBuf>,
    /// Run these statements and exit
    #[arg(short = 'c', long = "command", value_name = "STATEMENTS", allow_hyphen_values = true)]
    commands: Vec<String>,
    /// Run this script and exit
    #[arg(short, long, value_name = "SCRIPT", conflicts_with = "commands")]
    file: Option<PathBuf>,
    /// Refuse any statement that would change the database
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    options: ShellOptions,
}

#[derive(Args)]
struct ShellOptions {
    /// How results are written
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Args)]
struct Threads {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Make a small synthetic table, tour the verbs on it, then start the REPL
    Demo {
        /// Where to keep the table [default: a temporary directory]
        #[arg(value_name = "DB")]
        database: Option<PathBuf>,
        #[command(flatten)]
        options: ShellOptions,
    },
    /// Look at a database on a map in the browser, search it by clicking, and label it
    #[cfg(feature = "explore")]
    Explore(explore::ExploreArgs),
    /// Measure the recall and speed of a table's indexes against exact search
    Bench {
        #[command(flatten)]
        args: bench::BenchArgs,
        #[command(flatten)]
        options: ShellOptions,
    },
    /// Have language models write, answer and judge questions about a table
    #[cfg(feature = "llm")]
    Eval {
        #[command(flatten)]
        args: eval::EvalArgs,
        #[command(flatten)]
        options: ShellOptions,
    },
    /// Serve a database to an assistant over the Model Context Protocol, read-only
    #[cfg(feature = "mcp")]
    Mcp(mcp::McpArgs),
    /// Print the script that completes this command's arguments in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Threads {
    fn start(&self) -> Result<(), Failure> {
        if let Some(threads) = self.threads {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads.into())
                .build_global()
                .map_err(io::Error::other)?;
        }
        Ok(())
    }
}

impl ShellOptions {
    fn shell(&self, database: Database) -> Result<Shell, Failure> {
        self.threads.start()?;
        Ok(Shell::new(with_language_model(database), self.format))
    }
}

/// The same handle, with any language model that the environment names.
fn with_language_model(database: Database) -> Database {
    #[cfg(feature = "llm")]
    if let Some(model) = crate::llm::ChatEndpoint::from_env() {
        return database.with_language_model(std::sync::Arc::new(model));
    }
    database
}

#[cfg_attr(not(feature = "mcp"), expect(unused_variables, reason = "only MCP starts processes"))]
fn run(cli: Cli, interpreter: &[OsString]) -> Result<(), Failure> {
    match &cli.command {
        Some(CliCommand::Demo { database, options }) => {
            return demo::run(database.as_deref(), |database| options.shell(database));
        }
        #[cfg(feature = "explore")]
        Some(CliCommand::Explore(args)) => return args.run(),
        Some(CliCommand::Bench { args, options }) => {
            return args.run(&options.shell(Database::open_read_only(&args.database)?)?);
        }
        #[cfg(feature = "llm")]
        Some(CliCommand::Eval { args, options }) => {
            return args.run(&options.shell(Database::open_read_only(&args.database)?)?);
        }
        #[cfg(feature = "mcp")]
        Some(CliCommand::Mcp(args)) => return args.run(interpreter),
        Some(CliCommand::Completions { shell }) => {
            // clap_complete panics if it cannot write, as into a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "landql", &mut script);
            return Ok(io::stdout().write_all(&script)?);
        }
        None => {}
    }

    let path = cli.database.expect("it is required without a subcommand");
    let database =
        if cli.read_only { Database::open_read_only(path) } else { Database::open(path) };
    let mut shell = cli.options.shell(database?)?;
    match cli.file {
        Some(path) => shell.run_file(&path),
        None if !cli.commands.is_empty() => {
            cli.commands.iter().try_for_each(|text| shell.run(text))
        }
        None if io::stdin().is_terminal() => repl::run(&mut shell),
        None => shell.run(&io::read_to_string(io::stdin())?),
    }
}

/// Runs the command on its arguments, the first of which is its name, and gives its exit status.
/// It takes over the process's Ctrl-C and thread pool, so call it once.
///
/// The command may start itself again. If it is a script, `interpreter` is what does that, such as
/// `python -m landql`. If it is an executable of its own, that is empty.
pub fn main(arguments: impl IntoIterator<Item = OsString>, interpreter: &[OsString]) -> u8 {
    let outcome = run(Cli::parse_from(arguments), interpreter);
    // Rust flushes at the end of its own `main`, but Python's is the one that runs in a wheel.
    let _ = io::stdout().flush();
    match outcome {
        Ok(()) | Err(Failure::Quit | Failure::OutputClosed) => 0,
        Err(failure) => {
            failure.report();
            if matches!(failure, Failure::Cancelled) { progress::INTERRUPTED } else { 1 }
        }
    }
}
