//! Runs the scripts in `tests/golden`, which record what statements print.
//!
//! A script is a series of blocks. A block has commands, a line `---`, and what the commands print,
//! up to an empty line. A command starts at the margin, and indented lines continue it. A line that
//! starts with `#` is a comment.
//!
//! ```text
//! # A quotient is a float.
//! .landscape t sites=10 years=2 axes=4 seed=1
//! SELECT year, count(*) / 4 AS quarter
//!   FROM t GROUP BY year
//! ---
//! year | quarter
//! 2020 | 2.5
//! 2021 | 2.5
//! ```
//!
//! Each script starts with no database, in an empty folder. A path that starts with `./` is in that
//! folder. A command is a statement, or one of these:
//!
//! | Command | Does |
//! |---|---|
//! | `.demo STEP` | Makes the synthetic table `demo`, on a grid of so many degrees |
//! | `.landscape TABLE sites=N years=N axes=N seed=N` | Adds the rows of [`landscape`] to a table |
//! | `.write FILE` | Writes the indented lines that follow, less two spaces each, to a file |
//! | `.read FILE` | Prints a file |
//! | `.digits N` | Prints floats to so many significant digits from here on, in place of 6 |
//!
//! Statements print their rows and then their notes, or their error with its kind. Times, the
//! kernels' instruction set and a column `bytes` are hidden, and an empty line prints as `.`.
//!
//! To add a test, write its commands and the `---`, in a new file or an old one. Then have the
//! output filled in, and read the difference before you commit it:
//!
//! ```sh
//! UPDATE_GOLDENFILES=1 cargo test --workspace --test landql golden
//! ```
//!
//! With `GOLDEN=shards`, only the scripts with that in their names run.
//!
//! [`landscape`]: crate::support::landscape

mod print;
mod session;

use std::path::{Path, PathBuf};

use self::session::Session;

/// Some commands, and what the script says that they print.
#[derive(Default)]
struct Block<'a> {
    /// The lines before the `---` as they are written, with comments and empty lines.
    input: Vec<&'a str>,
    /// `None` for the lines after the last block.
    output: Option<String>,
    /// The number of the line with the `---`.
    line_number: usize,
}

impl Block<'_> {
    fn commands(&self) -> Vec<String> {
        let mut commands: Vec<String> = Vec::new();
        for line in self.input.iter().filter(|line| !line.starts_with('#')) {
            if line.starts_with(|first: char| first != ' ') {
                commands.push(line.to_string());
            } else if let Some(command) = commands.last_mut() {
                *command += &format!("\n{line}");
            }
        }
        commands.iter().map(|command| command.trim_end().to_owned()).collect()
    }
}

fn parse(script: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut block = Block::default();
    let mut lines = script.lines().zip(1..).peekable();
    while let Some((line, line_number)) = lines.next() {
        if line != "---" {
            block.input.push(line);
            continue;
        }

        let mut output = String::new();
        while let Some((line, _)) = lines.next_if(|(line, _)| !line.is_empty()) {
            output += &format!("{line}\n");
        }
        blocks.push(Block { input: block.input, output: Some(output), line_number });
        block = Block::default();
    }
    blocks.push(block);
    blocks
}

/// Runs a script, and either rewrites it or describes each block that prints something else.
fn run_script(path: &Path, update: bool) -> Vec<String> {
    let script = std::fs::read_to_string(path).unwrap();
    let mut session = Session::new();
    let mut rewritten = String::new();
    let mut differences = Vec::new();

    for block in parse(&script) {
        for line in &block.input {
            rewritten += &format!("{line}\n");
        }
        let commands = block.commands();
        let Some(recorded) = block.output else {
            assert!(commands.is_empty(), "{} must end with a ---", path.display());
            break;
        };

        let mut printed: String = commands.iter().map(|command| session.run(command)).collect();
        if printed.is_empty() {
            printed += "ok\n";
        }
        rewritten += &format!("---\n{printed}");
        if printed != recorded {
            differences.push(format!(
                "{}:{}\n{}\n--- recorded\n{recorded}--- printed\n{printed}",
                path.display(),
                block.line_number,
                commands.join("\n"),
            ));
        }
    }

    if update {
        std::fs::write(path, rewritten).unwrap();
        differences.clear();
    }
    differences
}

fn scripts() -> Vec<PathBuf> {
    let wanted = std::env::var("GOLDEN").unwrap_or_default();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let mut paths = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        // Editors leave hidden files beside those that they have open.
        if name.contains(&wanted) && !name.starts_with('.') {
            paths.push(entry.path());
        }
    }
    paths.sort();
    paths
}

#[test]
fn every_script_prints_what_it_records() {
    let update = std::env::var("UPDATE_GOLDENFILES").is_ok_and(|value| value == "1");
    let paths = scripts();
    assert!(!paths.is_empty(), "no script was found");

    let differences: Vec<String> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for path in &paths {
            // The thread's name tells which script a panic came from.
            let builder = std::thread::Builder::new().name(path.display().to_string());
            threads.push(builder.spawn_scoped(scope, move || run_script(path, update)).unwrap());
        }
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(
        differences.is_empty(),
        "\n{}\nIf these {} changes are right, record them with UPDATE_GOLDENFILES=1.",
        differences.join("\n"),
        differences.len()
    );
}
