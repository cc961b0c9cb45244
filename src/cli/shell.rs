//! Runs statements and dot commands, and prints what comes of them.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::ValueEnum;

use super::message::{Failure, hanging, note, say};
use super::meter::Meter;
use super::table::{self, Screen};
use super::{help, prose};
use crate::{Database, Results, quote_name};

pub(super) const COMMANDS: [&str; 9] =
    [".exit", ".help", ".maxrows", ".mode", ".quit", ".read", ".schema", ".tables", ".timer"];

/// How deep scripts may `.read` each other.
const DEEPEST_READ: usize = 16;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Table,
    Csv,
    Json,
    /// Each value on a line of its own
    Line,
}

/// Whether text leaves no statement, quote or comment open.
pub(super) fn ends_between_statements(text: &str) -> bool {
    landql_grammar::is_complete(&format!(";{text}"))
}

/// Whoever read the output may have gone, but later statements can still have effects.
fn even_if_unread(outcome: Result<(), Failure>) -> Result<(), Failure> {
    match outcome {
        Err(Failure::Unread) => Ok(()),
        outcome => outcome,
    }
}

pub(super) struct Shell {
    pub database: Database,
    pub format: Format,
    pub meter: Arc<Meter>,
    timer: bool,
    most_rows: usize,
    depth: usize,
}

impl Shell {
    pub fn new(database: Database, format: Format) -> Self {
        let meter = Meter::new();
        Self {
            database: database.with_progress(meter.clone()),
            format,
            meter,
            timer: false,
            most_rows: 40,
            depth: 0,
        }
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), Failure> {
        if self.depth == DEEPEST_READ {
            return Err(Failure::Error(format!(
                "scripts read each other more than {DEEPEST_READ} deep"
            )));
        }
        let text = std::fs::read_to_string(path)
            .map_err(|error| Failure::Error(format!("{}: {error}", path.display())))?;
        self.depth += 1;
        let outcome = self.run(&text);
        self.depth -= 1;
        outcome
    }

    /// Runs a script up to its first failure. A dot command stands on a line between statements.
    pub fn run(&mut self, text: &str) -> Result<(), Failure> {
        let mut pending = String::new();
        for (number, line) in text.trim_start_matches('\u{feff}').split_inclusive('\n').enumerate()
        {
            let after_dot = line.trim_start().strip_prefix('.');
            let is_command = after_dot.is_some_and(|name| name.starts_with(char::is_alphabetic));
            if is_command && ends_between_statements(&pending) {
                self.statements(&pending)?;
                even_if_unread(self.command(line.trim().trim_end_matches(';')))?;
                // Blank lines keep the numbers in later errors right.
                pending = "\n".repeat(number + 1);
            } else {
                pending.push_str(line);
            }
        }
        self.statements(&pending)
    }

    /// Does some work with a progress bar, and with Ctrl-C set to cancel it.
    pub fn metered<T>(&self, work: impl FnOnce() -> T) -> T {
        self.meter.start();
        let outcome = work();
        self.meter.stop();
        outcome
    }

    fn statements(&self, text: &str) -> Result<(), Failure> {
        let mut script = self.database.script(text);
        loop {
            let started = Instant::now();
            let Some(outcome) = self.metered(|| script.next().map(|results| self.print(results?)))
            else {
                return Ok(());
            };
            even_if_unread(outcome)?;
            if self.timer {
                say("2", "time: ", &format!("{:.1?}", started.elapsed()));
            }
        }
    }

    pub fn print(&self, mut results: Results) -> Result<(), Failure> {
        let screen = Screen::of_stdout(self.most_rows);
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        if screen.is_some() && self.format != Format::Table {
            self.meter.hide();
        }
        match (self.format, screen) {
            _ if results.schema().fields().is_empty() => {}
            (Format::Csv, _) => results.write_csv(&mut out)?,
            (Format::Json, _) => results.write_json(&mut out)?,
            (Format::Line, _) => table::write_lines(&mut results, &mut out)?,
            (Format::Table, _) if prose::suits(&results.schema()) => {
                self.meter.hide();
                prose::write(&mut results, &mut out)?;
            }
            (Format::Table, None) => table::write_whole(&mut results, &mut out)?,
            (Format::Table, Some(screen)) => {
                let drawn = screen.draw(&mut results)?;
                self.meter.hide();
                writeln!(out, "{drawn}")?;
            }
        }
        self.meter.hide();
        out.flush()?;
        results.notes().iter().for_each(|text| note(&hanging(text, "note: ".len())));
        Ok(())
    }

    fn command(&mut self, line: &str) -> Result<(), Failure> {
        let (name, argument) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(name, rest)| (name, rest.trim().trim_matches(['\'', '"'])));
        let usage = |forms: &str| Failure::Error(format!("use {name} {forms}"));
        match (&name.to_lowercase()[..], argument) {
            (".quit" | ".exit", _) => return Err(Failure::Done),
            (".help", topic) => {
                writeln!(io::stdout(), "{}", help::on(topic).map_err(Failure::Error)?)?
            }
            (".timer", "on" | "off") => self.timer = argument != "off",
            (".timer", _) => return Err(usage("on or off")),
            (".mode", mode) => {
                self.format =
                    Format::from_str(mode, true).map_err(|_| usage("table, line, csv or json"))?
            }
            (".maxrows", rows) => {
                self.most_rows = rows
                    .parse()
                    .ok()
                    .filter(|rows| *rows > 0)
                    .ok_or_else(|| usage("and a number of rows"))?
            }
            (".tables", _) | (".schema", "") => self.statements("SHOW TABLES")?,
            (".schema", table) => self.statements(&format!("DESCRIBE {}", quote_name(table)))?,
            (".read", "") => return Err(usage("and a script's path")),
            (".read", path) => self.run_file(Path::new(path))?,
            _ => {
                let help = landql_grammar::nearest(name, COMMANDS)
                    .first()
                    .map_or(".help lists them".into(), |near| format!("did you mean {near}?"));
                return Err(Failure::Error(format!("there is no command {name}; {help}")));
            }
        }
        Ok(())
    }
}
