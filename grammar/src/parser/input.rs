//! The parser's position in the tokens, the limits on depth, and the basic combinators.
//!
//! An [`Input`] is a small value, and moving on makes a new one. Rules look at a token through
//! [`Input::choose`], which also notes the keywords that would have fitted there. If parsing then
//! fails at that token, those are what a "did you mean" chooses from.

use std::cell::Cell;

use nom::IResult;

use super::fault::{Failure, Fault};
use crate::ast::Span;
use crate::symbol::{KeywordSet, Symbol};
use crate::token::Lexeme;

/// The most brackets, prefixes and `CASE`s that may be open at once.
const MAX_NESTING: u8 = 100;

/// The greatest height of a syntax tree.
const MAX_DEPTH: u16 = 256;

pub type Parsed<'a, T> = IResult<Input<'a>, T, Fault>;

/// The result of a parser that has no value to give.
pub type Step<'a> = Result<Input<'a>, Failure>;

/// One statement's tokens, the last of them [`Symbol::Finish`].
pub struct Tokens<'a> {
    text: &'a str,
    lexemes: Vec<Lexeme>,
    /// The keywords looked for at the latest position: what a typo there may have meant.
    wanted: Cell<(u32, KeywordSet)>,
    /// The same for the latest alias without `AS`, as a misspelt keyword reads as one.
    alias: Cell<Option<(u32, KeywordSet)>>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, lexemes: Vec<Lexeme>) -> Self {
        Tokens { text, lexemes, wanted: Cell::default(), alias: Cell::default() }
    }
}

/// The tokens that are left, and the counts that depend on those before.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    tokens: &'a Tokens<'a>,
    pub position: u32,
    /// How many `?` have been read.
    pub parameters: u32,
    /// Brackets, prefixes and `CASE`s that are open.
    nesting: u8,
    /// Operators whose right side is open.
    depth: u16,
    /// The height of the tallest finished child of the node being read.
    height: u16,
}

impl<'a> Input<'a> {
    pub fn new(tokens: &'a Tokens<'a>) -> Self {
        Input { tokens, position: 0, parameters: 0, nesting: 0, depth: 0, height: 0 }
    }

    fn lexeme(self) -> Lexeme {
        // Every position past the end is the last token, which is `Finish`.
        let lexemes = &self.tokens.lexemes;
        lexemes[(self.position as usize).min(lexemes.len() - 1)]
    }

    pub fn symbol(self) -> Symbol {
        self.lexeme().symbol
    }

    pub fn span(self) -> Span {
        self.lexeme().span
    }

    pub fn text(self) -> &'a str {
        self.slice(self.span())
    }

    pub fn slice(self, span: Span) -> &'a str {
        &self.tokens.text[span.start..span.end]
    }

    pub fn seek(self, position: u32) -> Self {
        Input { position, ..self }
    }

    pub fn next(self) -> Self {
        self.seek(self.position + 1)
    }

    pub fn previous(self) -> Self {
        self.seek(self.position.saturating_sub(1))
    }

    /// The symbol `n` tokens on.
    pub fn peek(self, n: u32) -> Symbol {
        self.seek(self.position + n).symbol()
    }

    /// From `start` to the last token read.
    pub fn since(self, start: Span) -> Span {
        start.to(self.previous().span())
    }

    /// Whether this is one of `words`, for words of SQL that are not keywords here.
    pub fn spells(self, words: &[&str]) -> bool {
        words.iter().any(|word| self.text().eq_ignore_ascii_case(word))
    }

    /// Whether no space parts this token from the one before.
    pub fn touches_previous(self) -> bool {
        self.previous().span().end == self.span().start
    }

    /// The keywords that were looked for here.
    pub fn wanted(self) -> KeywordSet {
        let (position, wanted) = self.tokens.wanted.get();
        if position == self.position { wanted } else { KeywordSet::default() }
    }

    /// The symbol here, with a note that any of `symbols` would fit.
    pub fn choose(self, symbols: &[Symbol]) -> Symbol {
        self.tokens.wanted.set((self.position, self.wanted().with(symbols)));
        self.symbol()
    }

    /// Notes that the word here is taken as an alias where one of `keywords` would also fit.
    pub fn note_alias(self, keywords: &[Symbol]) {
        self.tokens.alias.set(Some((self.position, self.wanted().with(keywords))));
    }

    /// If the word before was taken as an alias, the keywords that would have fitted there.
    pub fn wanted_for_alias(self) -> Option<KeywordSet> {
        let (position, wanted) = self.tokens.alias.get()?;
        (position + 1 == self.position).then_some(wanted)
    }

    /// Steps over `symbol` if it is here, and says whether it was.
    pub fn skip(self, symbol: Symbol) -> (Self, bool) {
        if self.choose(&[symbol]) == symbol { (self.next(), true) } else { (self, false) }
    }

    pub fn expect(self, symbol: Symbol) -> Step<'a> {
        self.expect_as(symbol, symbol.label())
    }

    /// [`Input::expect`], where more than `symbol` would fit and `what` says so.
    pub fn expect_as(self, symbol: Symbol, what: &'static str) -> Step<'a> {
        let (rest, is_here) = self.skip(symbol);
        if is_here { Ok(rest) } else { Err(self.expected(what)) }
    }

    /// Starts a node, whose height owes nothing to the nodes before it.
    pub fn enter(self) -> Self {
        Input { height: 0, ..self }
    }

    /// Ends what began at `outer`, which has it as a child from now on.
    pub fn leave(self, outer: Self) -> Self {
        let height = self.height.max(outer.height);
        Input { nesting: outer.nesting, depth: outer.depth, height, ..self }
    }

    /// Counts the token here as opening a level of nesting, until [`Input::leave`].
    pub fn nest(self) -> Step<'a> {
        if self.nesting == MAX_NESTING {
            let message = format!("this is nested deeper than the limit of {MAX_NESTING} levels");
            return Err(Fault::refusal(self.span(), message, "split it into simpler steps"));
        }
        Ok(Input { nesting: self.nesting + 1, ..self })
    }

    /// Counts an operator's right side as open. Heights are known only on the way back up, which
    /// is too late to protect the parser's own stack.
    pub fn descend(self) -> Step<'a> {
        Ok(Input { depth: self.deeper(self.depth)?, ..self })
    }

    /// Counts a node on top of the children read so far.
    pub fn raise(self) -> Step<'a> {
        Ok(Input { height: self.deeper(self.height)?, ..self })
    }

    fn deeper(self, levels: u16) -> Result<u16, Failure> {
        if levels == MAX_DEPTH {
            let message = format!("this chains more than the limit of {MAX_DEPTH} operations");
            let help = "group them with brackets, or split the statement into simpler steps";
            return Err(Fault::refusal(self.previous().span(), message, help));
        }
        Ok(levels + 1)
    }
}

/// Matches `symbol`, for use with nom's combinators.
pub fn token<'a>(symbol: Symbol) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |i| Ok((i.expect(symbol)?, ()))
}

/// `item, ...`. Unlike nom's separated lists, it does not give back a comma that nothing follows.
pub fn list<'a, T>(
    mut item: impl FnMut(Input<'a>) -> Parsed<'a, T>,
) -> impl FnMut(Input<'a>) -> Parsed<'a, Vec<T>> {
    move |mut i| {
        let mut items = Vec::new();
        loop {
            let (rest, value) = item(i)?;
            items.push(value);
            if rest.symbol() != Symbol::Comma {
                return Ok((rest, items));
            }
            i = rest.next();
        }
    }
}

/// `(item, ...)`
pub fn bracketed_list<'a, T>(
    i: Input<'a>,
    item: impl FnMut(Input<'a>) -> Parsed<'a, T>,
) -> Parsed<'a, Vec<T>> {
    let (rest, items) = list(item)(i.nest()?.expect(Symbol::Open)?)?;
    Ok((rest.expect_as(Symbol::Close, "a comma or `)`")?.leave(i), items))
}

/// `(inner)`
pub fn bracketed<'a, T>(i: Input<'a>, inner: fn(Input<'a>) -> Parsed<'a, T>) -> Parsed<'a, T> {
    let (rest, value) = inner(i.nest()?.expect(Symbol::Open)?)?;
    Ok((rest.expect(Symbol::Close)?.leave(i), value))
}
