//! An error that points into the text, and how it is shown.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::Span;

/// Characters shown on each side of the underlined part.
const CONTEXT: usize = 80;
/// The most characters of a line, and the most lines, that are underlined.
const UNDERLINED_WIDTH: usize = 100;
const UNDERLINED_LINES: usize = 4;
/// Messages quote names, and a name can be as long as a statement.
const LONGEST_MESSAGE: usize = 2000;

/// What is wrong with a statement, and where.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagnostic {
    /// The problem, in lower case and without a full stop.
    pub message: String,
    /// The part of the text at fault.
    pub span: Span,
    /// What to do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    /// The message, the lines of `text` with the span underlined, and the help, as plain text with
    /// no final newline. Long lines are cut, and a span that does not fit `text` is moved into it.
    pub fn render(&self, text: &str) -> String {
        let start = text.floor_char_boundary(self.span.start);
        let end = text.floor_char_boundary(self.span.end).max(start);
        let line = 1 + text[..start].matches('\n').count();

        let (source, underlined) = excerpt(text, start..end);
        let snippet = Snippet::source(source)
            .line_start(line)
            .fold(false)
            .annotation(AnnotationKind::Primary.span(underlined));
        let help = self.help.iter().map(|help| Level::HELP.message(clip(help, LONGEST_MESSAGE)));
        let title = Level::ERROR.primary_title(clip(&self.message, LONGEST_MESSAGE));

        // The excerpt is short already, so the renderer is given room not to cut it again.
        Renderer::plain().term_width(4096).render(&[title.element(snippet).elements(help)])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// At most `limit` characters of `text`, with dots for the rest.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text.to_owned(),
    }
}

/// The text to show for `span`, and where the span lies in it.
fn excerpt(text: &str, span: Range<usize>) -> (String, Range<usize>) {
    let before = text[..span.start].rsplit('\n').next().unwrap_or("");
    let mut shown = match before.char_indices().nth_back(CONTEXT) {
        Some((cut, letter)) => format!("...{}", printable(&before[cut + letter.len_utf8()..])),
        None => printable(before),
    };
    let start = shown.len();

    let inside = text[span.clone()].trim_end_matches(['\r', '\n']);
    let mut lines = inside.lines();
    let underlined = lines.by_ref().take(UNDERLINED_LINES);
    let underlined: Vec<_> =
        underlined.map(|line| printable(&clip(line, UNDERLINED_WIDTH))).collect();
    shown += &underlined.join("\n");
    let end = shown.len();

    // Dots stand for the lines of the span that are left out.
    let rest_of_line = text[span.start + inside.len()..].lines().next().unwrap_or("");
    let after = if lines.next().is_some() { " ..." } else { rest_of_line };
    shown += &printable(&clip(after, CONTEXT));
    (shown, start..end)
}

/// Control characters would move the underline or drive the terminal.
fn printable(text: &str) -> String {
    let visible = text.trim_start_matches('\u{feff}').chars();
    visible.map(|c| if c.is_control() { ' ' } else { c }).collect()
}
