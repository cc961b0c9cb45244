//! What the command says on standard error, and text that is safe to show on a terminal.

use std::io::{self, IsTerminal, Write};

use comfy_table::{ContentArrangement, Table, presets};
use landql_core::ErrorKind;

/// Why a script stopped.
pub(super) enum Failure {
    /// The user quit.
    Quit,
    /// Standard output is closed.
    OutputClosed,
    Cancelled,
    Error(String),
}

impl Failure {
    pub fn report(&self) {
        match self {
            Self::Quit | Self::OutputClosed => {}
            Self::Cancelled => tell("cancelled"),
            Self::Error(message) => say("31", "error: ", message),
        }
    }
}

impl From<landql_core::Error> for Failure {
    fn from(error: landql_core::Error) -> Self {
        match error.kind() {
            ErrorKind::Cancelled => Self::Cancelled,
            _ if error.io_kind() == Some(io::ErrorKind::BrokenPipe) => Self::OutputClosed,
            _ => Self::Error(error.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        landql_core::Error::from(error).into()
    }
}

pub(super) fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes a message to standard error, after a label in an ANSI colour.
pub(super) fn say(colour: &str, label: &str, message: &str) {
    let message = message.lines().map(printable).collect::<Vec<_>>().join("\n");
    let label = if wants_colour(&io::stderr()) {
        format!("\x1b[1;{colour}m{label}\x1b[0m")
    } else {
        label.into()
    };
    // There is nowhere left to report a failure to report.
    let _ = writeln!(io::stderr(), "{label}{message}");
}

pub(super) fn note(message: &str) {
    say("36", "note: ", message);
}

/// Writes a message without a label.
pub(super) fn tell(message: &str) {
    say("", "", message);
}

/// Text without the control characters that a terminal would act on.
pub(super) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// Text broken between words if standard error is a terminal, with later lines indented.
pub(super) fn hanging(text: &str, indent: usize) -> String {
    let width = Table::new().use_stderr().width();
    let Some(width) = width.filter(|&width| usize::from(width) > 2 * indent) else {
        return text.into();
    };

    // A table of one cell and no borders does the wrapping.
    let mut block = Table::new();
    block
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width - indent as u16)
        .add_row([printable(text)]);
    let lines: Vec<_> = block.lines().map(|line| line.trim().to_owned()).collect();
    lines.join(&format!("\n{:indent$}", ""))
}
