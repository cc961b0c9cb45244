//! A nom parser over the tokens of one statement.
//!
//! Every choice is made by looking a few tokens ahead and is never undone, so parsing takes linear
//! time and the first token that does not fit is the one to blame.
//!
//! As is usual with nom, a rule is a function that takes the input `i`, and returns what is left of
//! it with a value. Rules nest from `statement` through `query`, `compound`, `verb` and `clause` to
//! `expr`, `operand` and `call`, and a subquery leads back up. That recursion is on the caller's
//! stack, so `input` limits its depth, and the rules on its way keep their frames small: they box
//! large values, and build nodes in closures that run after the recursive call.

mod anchor;
mod call;
mod clause;
mod compound;
mod expr;
mod fault;
mod input;
mod name;
mod operand;
mod query;
mod spatial;
mod statement;
mod verb;

use crate::Diagnostic;
use crate::ast::{Expr, Span, Statement};
use crate::symbol::Symbol;
use crate::token::{Lexeme, Lexer};
use input::{Input, Parsed, Tokens};

const MAX_STATEMENT_BYTES: usize = 16 << 20;

/// Parses statements separated by `;`. Spans are byte offsets in `text`.
///
/// A statement holds at most 16 MiB, nests at most 100 deep and gives a tree at most 256 deep, so
/// that the passes that follow can recurse over it.
pub fn parse(text: &str) -> Result<Vec<Statement>, Diagnostic> {
    statements(text).collect()
}

/// [`parse`], one statement at a time, so that a script can run up to its first error. Nothing
/// follows an error.
pub fn statements(text: &str) -> impl Iterator<Item = Result<Statement, Diagnostic>> + '_ {
    let mut lexemes = significant(text).peekable();
    let mut failed = false;
    std::iter::from_fn(move || {
        if failed {
            return None;
        }

        // Empty statements are skipped.
        while lexemes.next_if(|lexeme| lexeme.symbol == Symbol::Semicolon).is_some() {}
        lexemes.peek()?;

        let to_semicolon = lexemes.by_ref().take_while(|lexeme| lexeme.symbol != Symbol::Semicolon);
        let result = run(text, to_semicolon, statement::statement);
        failed = result.is_err();
        Some(result)
    })
}

/// Parses one expression and nothing else, such as a filter passed through a library call.
pub fn parse_expr(text: &str) -> Result<Expr, Diagnostic> {
    run(text, significant(text), |i| {
        let (i, expr) = expr::expr(i)?;
        i.expect_as(Symbol::Finish, "an operator or the end of the expression")?;
        Ok((i, expr))
    })
}

/// The tokens that are not comments.
fn significant(text: &str) -> impl Iterator<Item = Lexeme> {
    Lexer::new(text).filter(|lexeme| lexeme.symbol != Symbol::Comment)
}

/// Runs a parser on one statement's tokens.
fn run<T>(
    text: &str,
    lexemes: impl Iterator<Item = Lexeme>,
    parser: impl Fn(Input<'_>) -> Parsed<'_, T>,
) -> Result<T, Diagnostic> {
    let mut collected: Vec<Lexeme> = Vec::with_capacity(40);
    for lexeme in lexemes {
        let first = collected.first().unwrap_or(&lexeme).span;
        if lexeme.span.end - first.start > MAX_STATEMENT_BYTES {
            return Err(Diagnostic {
                message: "this statement is longer than the limit of 16 MiB".into(),
                span: first,
                help: Some("put long lists of values in a file and IMPORT it".into()),
            });
        }
        collected.push(lexeme);
    }

    // With a token for the end, rules can look ahead freely, and an error there has a place.
    let end = collected.last().map_or(0, |last| last.span.end);
    collected.push(Lexeme { symbol: Symbol::Finish, span: Span { start: end, end } });

    let tokens = Tokens::new(text, collected);
    let start = Input::new(&tokens);
    parser(start).map(|(_, value)| value).map_err(|error| fault::diagnose(start, error))
}
