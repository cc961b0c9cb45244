//! What the line editor knows of the language: its colours and its completions.

use std::borrow::Cow;

use landql_core::words::axis_name;
use landql_engine::exec::function_names;
use landql_grammar::{KEYWORDS, TokenKind, tokens};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use super::help;
use super::message::{printable, wants_colour};
use super::shell::COMMANDS;
use crate::{Database, quote_name};

/// What may follow `USING`: indexes, correlations and models.
const METHODS: &str =
    "ivf hnsw faiss spearman pearson ridge logistic forest boost knn transformer auto";

const OPTIONS: &str = "embedding lon lat year crs on_error delimiter decimal skip index nodata \
    resolution column band source cache max_rows max_gb geometry title folds block_deg block_km \
    buffer_km group task sample seed intervals penalty trees depth leaf axes k size epochs \
    repeats key model unit category role lists m ef_construction factory nprobe";

/// Columns that statements add to those of their tables.
const RESULTS: &str = "rowid similarity distance_km variable measured predicted estimated \
    applicable percentile reading r2_random r2_spatial rmse coverage";

/// Completes and colours what is typed.
pub(super) struct EditorHelper {
    database: Database,
    files: FilenameCompleter,
    /// What has been entered of the statement so far.
    pub earlier_lines: String,
}

/// The dot command for a word that people try by habit.
pub(super) fn as_command(text: &str) -> Option<&'static str> {
    match &text.trim().trim_end_matches(';').to_lowercase()[..] {
        "help" | "?" | "\\?" => Some(".help"),
        "exit" | "quit" | "\\q" => Some(".quit"),
        _ => None,
    }
}

/// Text with its keywords, literals and comments in ANSI colours.
pub(super) fn coloured(text: &str) -> String {
    let mut out = String::new();
    let mut done = 0;
    for token in tokens(text) {
        let word = &text[token.span.start..token.span.end];
        let colour = match token.kind {
            TokenKind::Word if KEYWORDS.binary_search(&&word.to_uppercase()[..]).is_ok() => "1;32",
            TokenKind::Text | TokenKind::Unclosed => "33",
            TokenKind::Number => "35",
            TokenKind::Comment => "2",
            _ => continue,
        };
        out += &format!("{}\x1b[{colour}m{word}\x1b[0m", &text[done..token.span.start]);
        done = token.span.end;
    }
    out + &text[done..]
}

impl EditorHelper {
    pub fn new(database: Database) -> Self {
        Self { database, files: FilenameCompleter::new(), earlier_lines: String::new() }
    }

    /// The first column of a query's rows, or nothing if it fails.
    fn names(&self, query: &str) -> Vec<String> {
        let rows = self.database.query(query, &[]).and_then(|mut results| results.rows());
        rows.unwrap_or_default().iter().map(|row| row[0].to_string()).collect()
    }

    /// The words that may come at `start`. Columns are those of the tables that the text names.
    fn words(&self, text: &str, start: usize, typed: &str) -> Vec<String> {
        let before = upper_case_tokens(&text[..start]);
        let previous = before.last().map_or(";", String::as_str);
        let tables = self.names("SHOW TABLES");

        if ["FROM", "INTO", "JOIN", "DESCRIBE", "TABLE", "COMPACT", "EXPORT"].contains(&previous) {
            return quoted(&tables);
        }
        if previous == "USING" {
            return METHODS.split(' ').map(String::from).collect();
        }
        let last_edge = before.iter().rfind(|word| ["OPTIONS", ")"].contains(&word.as_str()));
        if last_edge.is_some_and(|word| word == "OPTIONS") {
            return OPTIONS.split(' ').map(String::from).collect();
        }

        // Keywords follow the case of what is typed. None comes after a dot.
        let lower = typed.starts_with(char::is_lowercase);
        let mut words = Vec::new();
        if previous != "." {
            words.extend(
                KEYWORDS.iter().map(|&word| if lower { word.to_lowercase() } else { word.into() }),
            );
        }
        if previous == ";" {
            return words;
        }

        let in_text = upper_case_tokens(text);
        let mut named: Vec<_> =
            tables.iter().filter(|table| in_text.contains(&table.to_uppercase())).collect();
        if named.is_empty() {
            named.extend(&tables);
        }
        for table in named {
            words.extend(quoted(&self.names(&format!("DESCRIBE {}", quote_name(table)))));
        }
        words.extend(quoted(&tables));
        words.extend(RESULTS.split(' ').chain(function_names()).map(String::from));
        // Axes would swamp the list, so they wait for a digit.
        if typed.starts_with(['a', 'A']) && typed.contains(|letter: char| letter.is_ascii_digit()) {
            words.extend((0..64).map(axis_name));
        }
        words
    }
}

fn upper_case_tokens(text: &str) -> Vec<String> {
    let spellings = tokens(text).map(|token| &text[token.span.start..token.span.end]);
    spellings.map(|word| word.trim_matches('"').to_uppercase()).collect()
}

fn quoted(names: &[String]) -> Vec<String> {
    names.iter().map(|name| quote_name(name).into_owned()).collect()
}

impl Completer for EditorHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        text: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let head = &text[..cursor];
        let in_string = tokens(head).last().is_some_and(|token| {
            token.kind == TokenKind::Unclosed && head[token.span.start..].starts_with('\'')
        });
        if head.starts_with(".read ") || in_string {
            return self.files.complete_path(text, cursor);
        }

        let start =
            head.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_').len();
        let (start, mut words) = match &head[..start] {
            "." => (0, COMMANDS.map(String::from).into()),
            ".help " => (start, help::topics().map(String::from).collect()),
            ".schema " => (start, self.names("SHOW TABLES")),
            _ => {
                let statement = format!("{}{text}", self.earlier_lines);
                (start, self.words(&statement, self.earlier_lines.len() + start, &head[start..]))
            }
        };

        let typed = head[start..].to_lowercase();
        words.retain(|word| word.trim_start_matches('"').to_lowercase().starts_with(&typed));
        words.sort();
        words.dedup();
        let pair = |word: String| Pair { display: printable(&word), replacement: word };
        Ok((start, words.into_iter().map(pair).collect()))
    }
}

impl Validator for EditorHelper {}

impl Highlighter for EditorHelper {
    fn highlight<'l>(&self, text: &'l str, _: usize) -> Cow<'l, str> {
        if text.starts_with('.') || !wants_colour(&std::io::stderr()) {
            text.into()
        } else {
            coloured(text).into()
        }
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Hinter for EditorHelper {
    type Hint = String;
}

impl Helper for EditorHelper {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_model_is_completed_after_using() {
        let dir = tempfile::tempdir().unwrap();
        let database = Database::open(dir.path().join("db")).unwrap();
        let text = "PREDICT v FROM t USING ";
        let words = EditorHelper::new(database).words(text, text.len(), "");
        for model in ["ridge", "logistic", "forest", "boost", "knn", "transformer", "auto"] {
            assert!(words.iter().any(|word| word == model), "{model}");
        }
    }
}
