//! Text to tokens. This never fails, so that half-typed input can still be highlighted.
//!
//! The first character or two decide what a token is. The parser gets [`Lexeme`]s, which tell every
//! keyword apart, and a highlighter gets the coarser [`Token`]s.

use std::borrow::Cow;

use nom::branch::alt;
use nom::character::complete::{char, digit1, one_of};
use nom::combinator::{opt, recognize};
use nom::multi::many0_count;
use nom::{IResult, Parser};

use crate::ast::Span;
use crate::symbol::Symbol;

/// A piece of the text. Its span includes any quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token {
    /// What it is.
    pub kind: TokenKind,
    /// Where it is.
    pub span: Span,
}

/// The classes of token that a highlighter tells apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword or a bare name; only the parser can tell which.
    Word,
    /// `"name"`
    QuotedName,
    /// `'text'`
    Text,
    /// A number, without its sign.
    Number,
    /// An operator, punctuation or `?`.
    Symbol,
    /// `-- comment` or `/* comment */`
    Comment,
    /// A quote or a comment that is still open at the end of the text.
    Unclosed,
    /// A character that the language has no use for.
    Unknown,
}

/// The tokens of `text`, which cover all of it but white space and a leading byte order mark.
pub fn tokens(text: &str) -> impl Iterator<Item = Token> + '_ {
    Lexer::new(text).map(|Lexeme { symbol, span }| {
        let kind = match symbol {
            Symbol::QuotedName => TokenKind::QuotedName,
            Symbol::Text => TokenKind::Text,
            Symbol::Number => TokenKind::Number,
            Symbol::Comment => TokenKind::Comment,
            Symbol::Unclosed => TokenKind::Unclosed,
            Symbol::Unknown => TokenKind::Unknown,
            _ if symbol.is_word() => TokenKind::Word,
            _ => TokenKind::Symbol,
        };
        Token { kind, span }
    })
}

/// Whether `text` ends with a `;` outside quotes and comments, so a prompt can stop reading.
pub fn is_complete(text: &str) -> bool {
    let last = Lexer::new(text).filter(|lexeme| lexeme.symbol != Symbol::Comment).last();
    last.is_some_and(|lexeme| lexeme.symbol == Symbol::Semicolon)
}

/// `name` as a statement must spell it: in double quotes only if it would not be a name bare.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let symbol = Symbol::of_word(name);
    // These two are not reserved, but in a verb's list of columns they stand for many.
    let is_taken = symbol.is_reserved() || matches!(symbol, Symbol::DIMENSIONS | Symbol::VARIABLES);
    if !is_taken && name.starts_with(starts_word) && name.chars().all(continues_word) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(format!("\"{}\"", name.replace('"', "\"\"")))
    }
}

/// A token as the parser sees it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Lexeme {
    pub symbol: Symbol,
    pub span: Span,
}

pub(crate) struct Lexer<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Lexer { text, rest: text.strip_prefix('\u{feff}').unwrap_or(text) }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Lexeme;

    fn next(&mut self) -> Option<Lexeme> {
        let rest = self.rest.trim_start();
        let (symbol, length) = scan(rest)?;
        let start = self.text.len() - rest.len();
        self.rest = &rest[length..];
        Some(Lexeme { symbol, span: Span { start, end: start + length } })
    }
}

/// The token at the start of `text`, and its length.
fn scan(text: &str) -> Option<(Symbol, usize)> {
    use Symbol::*;
    let first = text.chars().next()?;
    let closed = |symbol, length: Option<usize>| match length {
        Some(length) => (symbol, length),
        None => (Unclosed, text.len()),
    };

    // Symbols of two characters come before those that are their first.
    Some(match (first, text.as_bytes().get(1)) {
        _ if starts_word(first) => {
            let length = text.find(|c| !continues_word(c)).unwrap_or(text.len());
            (Symbol::of_word(&text[..length]), length)
        }
        ('0'..='9' | '.', _) => number(text).map_or((Dot, 1), |(_, found)| (Number, found.len())),
        ('\'', _) => closed(Text, quoted(text, '\'')),
        ('"', _) => closed(QuotedName, quoted(text, '"')),
        ('-', Some(b'-')) => (Comment, text.find(['\n', '\r']).unwrap_or(text.len())),
        ('/', Some(b'*')) => closed(Comment, block_comment(text)),
        ('/', Some(b'/')) => (Slashes, 2),
        ('|', Some(b'|')) => (Bars, 2),
        (':', Some(b':')) => (Colons, 2),
        ('=', Some(b'=')) => (Equal, 2),
        ('<', Some(b'>')) | ('!', Some(b'=')) => (NotEqual, 2),
        ('<', Some(b'=')) => (LessOrEqual, 2),
        ('>', Some(b'=')) => (GreaterOrEqual, 2),
        ('=', _) => (Equal, 1),
        ('<', _) => (Less, 1),
        ('>', _) => (Greater, 1),
        ('+', _) => (Plus, 1),
        ('-', _) => (Minus, 1),
        ('*', _) => (Star, 1),
        ('/', _) => (Slash, 1),
        ('%', _) => (Percent, 1),
        ('(', _) => (Open, 1),
        (')', _) => (Close, 1),
        ('[', _) => (OpenSquare, 1),
        (']', _) => (CloseSquare, 1),
        (',', _) => (Comma, 1),
        (';', _) => (Semicolon, 1),
        ('?', _) => (Question, 1),
        _ => (Unknown, first.len_utf8()),
    })
}

fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

/// The range adds the combining accents, tone marks and viramas, which are not "alphanumeric".
fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || (('\u{300}'..'\u{2000}').contains(&c) && !c.is_whitespace())
}

/// Digits, with single underscores between them.
fn digits(text: &str) -> IResult<&str, &str, ()> {
    recognize((digit1, many0_count((char('_'), digit1)))).parse(text)
}

fn number(text: &str) -> IResult<&str, &str, ()> {
    let whole = recognize((digits, opt((char('.'), opt(digits)))));
    let fraction = recognize((char('.'), digits));
    let exponent = (one_of("eE"), opt(one_of("+-")), digits);
    recognize((alt((whole, fraction)), opt(exponent))).parse(text)
}

/// The length up to the closing quote. A doubled quote does not close.
fn quoted(text: &str, quote: char) -> Option<usize> {
    // A doubled quote reads as one text that ends just where another starts.
    let mut end = 0;
    while text[end..].starts_with(quote) {
        end += text[end + 1..].find(quote)? + 2;
    }
    Some(end)
}

/// Block comments nest, as in PostgreSQL, so that one can switch off code that holds another.
fn block_comment(text: &str) -> Option<usize> {
    let mut end = 2;
    let mut open = 1_usize;
    while open > 0 {
        match text.as_bytes().get(end..end + 2)? {
            b"/*" => {
                open += 1;
                end += 2;
            }
            b"*/" => {
                open -= 1;
                end += 2;
            }
            _ => end += 1,
        }
    }
    Some(end)
}
