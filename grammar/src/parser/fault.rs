//! Why parsing stopped, and how to say it.
//!
//! Most failures only record a position and what was expected there. The message is made at the
//! end, with help from the token at fault: SQL that LandQL lacks, a stray character, or a typo.

use landql_core::diagnostic::clip;
use landql_core::suggest::misspelt;
use nom::error::{ContextError, ErrorKind, ParseError};

use super::input::Input;
use super::name::at_unsupported_join;
use super::statement::STATEMENTS;
use crate::Diagnostic;
use crate::ast::Span;
use crate::symbol::KeywordSet;
use crate::symbol::Symbol::*;

/// The most characters of the text that a message repeats.
pub const QUOTED: usize = 40;

/// A [`Fault`], and whether nom's combinators may still try something else.
pub type Failure = nom::Err<Fault>;

/// The parser's error.
pub enum Fault {
    /// A token that does not fit. Optional syntax makes many, so they are put in words only last.
    Expected { position: u32, what: &'static str },
    /// An error that is already in words, and ends the parse.
    Refusal(Box<Diagnostic>),
}

impl Fault {
    pub fn refusal(span: Span, message: impl Into<String>, help: &str) -> Failure {
        Fault::fatal(Diagnostic { message: message.into(), span, help: Some(help.into()) })
    }

    fn fatal(diagnostic: Diagnostic) -> Failure {
        nom::Err::Failure(Fault::Refusal(Box::new(diagnostic)))
    }
}

impl ParseError<Input<'_>> for Fault {
    fn from_error_kind(i: Input<'_>, _: ErrorKind) -> Self {
        Fault::Expected { position: i.position, what: "something else" }
    }

    fn append(_: Input<'_>, _: ErrorKind, other: Self) -> Self {
        other
    }
}

/// A context names what was expected only if nothing of it was read.
impl ContextError<Input<'_>> for Fault {
    fn add_context(i: Input<'_>, what: &'static str, other: Self) -> Self {
        match other {
            Fault::Expected { position, .. } if position == i.position => {
                Fault::Expected { position, what }
            }
            other => other,
        }
    }
}

impl Input<'_> {
    /// The token here is not `what`.
    pub fn expected(self, what: &'static str) -> Failure {
        nom::Err::Error(Fault::Expected { position: self.position, what })
    }

    /// [`Input::expected`], with the help to give if the token itself suggests none.
    pub fn expected_with(self, what: &str, help: &str) -> Failure {
        let mut diagnostic = unexpected(self, what);
        diagnostic.help.get_or_insert_with(|| help.into());
        Fault::fatal(diagnostic)
    }
}

/// Puts a failure in words.
pub fn diagnose(start: Input<'_>, failure: Failure) -> Diagnostic {
    match failure {
        nom::Err::Error(fault) | nom::Err::Failure(fault) => match fault {
            Fault::Expected { position, what } => unexpected(start.seek(position), what),
            Fault::Refusal(diagnostic) => *diagnostic,
        },
        nom::Err::Incomplete(_) => unreachable!("no parser here is a streaming one"),
    }
}

fn unexpected(i: Input<'_>, what: &str) -> Diagnostic {
    if i.symbol() == Unclosed {
        return unclosed(i);
    }

    // In `SELECT a FORM t` it is `t` that does not fit, but the alias before it is the mistake.
    let alias_help = i.wanted_for_alias().filter(|_| i.symbol() != Comma).and_then(|wanted| {
        let alias = i.previous();
        unsupported(alias).map(String::from).or_else(|| typo(alias, wanted))
    });
    let (i, help) = match alias_help {
        Some(help) => (i.previous(), Some(help)),
        None => (i, unsupported(i).map(String::from).or_else(|| slip(i))),
    };

    let found = match i.symbol() {
        Finish => Finish.label().into(),
        Text => format!("the text {}", clip(i.text(), QUOTED)),
        // A character that would not show is given by its number.
        Unknown if i.text().chars().all(|c| c.escape_debug().len() > 2) => {
            format!("the character {}", i.text().escape_unicode())
        }
        _ => format!("`{}`", clip(i.text(), QUOTED)),
    };
    Diagnostic { message: format!("expected {what}, found {found}"), span: i.span(), help }
}

fn unclosed(i: Input<'_>) -> Diagnostic {
    let (what, help) = match i.text().as_bytes()[0] {
        b'\'' => ("text", "end it with ', and write a quote inside it twice: 'Coeur d''Alene'"),
        b'"' => ("quoted name", "end it with \""),
        _ => ("comment", "end it with */, and likewise each /* inside it"),
    };
    let message = format!("this {what} is never closed");
    Diagnostic { message, span: i.span(), help: Some(help.into()) }
}

fn typo(i: Input<'_>, wanted: KeywordSet) -> Option<String> {
    let keyword = misspelt(i.text(), wanted.words()).filter(|_| i.symbol().is_word())?;
    Some(format!("did you mean {keyword}?"))
}

/// Help for SQL that LandQL does not have.
fn unsupported(i: Input<'_>) -> Option<&'static str> {
    Some(if at_unsupported_join(i) {
        "only JOIN and LEFT JOIN are supported; for a RIGHT JOIN, swap the tables"
    } else if i.spells(&["EXCEPT"]) && i.previous().symbol() == Star {
        "to leave columns out, write * EXCLUDE (a, b)"
    } else if i.symbol() == UNION {
        "a query follows UNION, as in UNION ALL SELECT * FROM t"
    } else if i.spells(&["OVER", "WINDOW"]) {
        "windows have no names; write OVER (PARTITION BY a ORDER BY b) straight after the call"
    } else if i.spells(&["QUALIFY"]) {
        "QUALIFY is not supported; put the query in FROM (...), and the condition in WHERE"
    } else {
        return None;
    })
}

/// Help for a slip of the keyboard, or a habit from another language.
fn slip(i: Input<'_>) -> Option<String> {
    let starts_line = || i.slice(i.previous().span().to(i.span())).contains('\n');
    let help = match i.text() {
        "‘" | "’" | "“" | "”" => {
            "replace curly quotes with straight ones: 'text' or \"name\""
        }
        "`" => "write names in double quotes and text in single quotes",
        "−" | "–" | "—" => "use the plain minus sign: -",
        "&" | "|" | "!" => "write AND, OR and NOT as words",
        "^" => "use power(x, y)",
        "#" => "comments start with --",
        "$" | ":" => "write a parameter as ?",
        _ if i.position > 0 && STATEMENTS.contains(&i.symbol()) && starts_line() => {
            "if a new statement starts here, end the one before with `;`"
        }
        _ => return typo(i, i.wanted()),
    };
    Some(help.into())
}
