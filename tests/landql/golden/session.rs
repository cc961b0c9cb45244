//! Runs a script's commands, and hides what would differ from one run or machine to the next.

use std::sync::LazyLock;

use regex::Regex;

use super::print;
use crate::support::{Scratch, landscape};

/// Patterns in the output, each with what takes its place.
static UNSTABLE: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    [
        // An operator's time, in EXPLAIN ANALYZE.
        (r", [0-9.]+ ms\]", "]"),
        // The instruction set of a search's kernels.
        (r" \((scalar|AVX2|AVX-512|NEON)\)", ""),
        // The random part of a shard's folder.
        (r"\.[0-9a-f]{6,}\.lql", ".*.lql"),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), replacement))
});

pub(super) struct Session {
    scratch: Scratch,
    /// How many significant digits a float is printed to.
    digits: usize,
}

impl Session {
    pub(super) fn new() -> Self {
        Self { scratch: Scratch::new(), digits: 6 }
    }

    /// Returns what the command prints, which has no empty line.
    pub(super) fn run(&mut self, command: &str) -> String {
        let output = match command.strip_prefix('.') {
            Some(command) => self.run_dot_command(command),
            None => self.run_statement(command),
        };

        let mut printed = String::new();
        for line in self.stabilize(&output).lines().map(str::trim_end) {
            // An empty line would end the block.
            printed += if line.is_empty() { "." } else { line };
            printed += "\n";
        }
        printed
    }

    fn run_dot_command(&mut self, command: &str) -> String {
        let mut lines = command.lines();
        let words: Vec<&str> = lines.next().unwrap_or_default().split_whitespace().collect();
        match words[..] {
            ["demo", step] => {
                let rows = landql::demo::table(step.parse().unwrap());
                self.scratch.db.insert("demo", rows).unwrap();
            }
            ["landscape", table, sites, years, axes, seed] => {
                let rows = landscape(
                    argument(sites, "sites="),
                    argument(years, "years="),
                    argument(axes, "axes="),
                    argument(seed, "seed="),
                );
                self.scratch.insert(table, &rows);
            }
            ["write", name] => {
                let mut contents = String::new();
                for line in lines {
                    contents += &format!("{}\n", line.strip_prefix("  ").unwrap_or(line));
                }
                let path = self.scratch.dir.path().join(name);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, contents).unwrap();
            }
            ["read", name] => return std::fs::read_to_string(self.scratch.path(name)).unwrap(),
            ["digits", digits] => self.digits = digits.parse().unwrap(),
            _ => panic!("there is no command .{command}"),
        }
        String::new()
    }

    fn run_statement(&self, written: &str) -> String {
        let statement = written.replace("'./", &format!("'{}", self.scratch.path("")));
        let outcome = self.scratch.db.query(&statement, &[]).and_then(|mut results| {
            let rows = results.rows()?;
            Ok((rows, results))
        });

        match outcome {
            Ok((rows, results)) => {
                let mut output =
                    print::rows(&results.schema(), &rows, self.digits, |text| self.stabilize(text));
                for note in results.notes() {
                    output += &format!("note: {note}\n");
                }
                output
            }
            // An underline's length and place would depend on the folder's name.
            Err(error) if statement != written => {
                print::error_without_underline(&error, &statement)
            }
            Err(error) => print::error(&error),
        }
    }

    fn stabilize(&self, text: &str) -> String {
        let mut text = text.replace(&self.scratch.path(""), "./");
        for (pattern, replacement) in UNSTABLE.iter() {
            text = pattern.replace_all(&text, *replacement).into_owned();
        }
        text
    }
}

/// The number in a word such as `sites=10`.
fn argument<T: std::str::FromStr>(word: &str, prefix: &str) -> T {
    let number = word.strip_prefix(prefix).and_then(|number| number.parse().ok());
    number.unwrap_or_else(|| panic!("expected {prefix}N, found {word}"))
}
