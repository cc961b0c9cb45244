//! Names, and when a keyword counts as one.
//!
//! Few keywords are reserved, so that columns may be called `order` or `limit`. The tokens after
//! such a word show whether it starts a clause.

use std::collections::HashSet;

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::error::context;
use nom::sequence::preceded;

use super::compound::at_set_operator;
use super::fault::{Failure, Fault};
use super::input::{Input, Parsed, bracketed_list, token};
use crate::ast::{ColumnName, Name};
use crate::symbol::Symbol::{self, *};

/// Whether a name stands here, rather than a reserved word or the plain start of a clause.
pub fn at_name(i: Input<'_>) -> bool {
    match i.symbol() {
        QuotedName => true,
        ORDER | GROUP => i.peek(1) != BY,
        LIMIT => !matches!(i.peek(1), Number | Question | ALL),
        OFFSET => !matches!(i.peek(1), Number | Question),
        SIMILAR => !(i.peek(1) == TO && i.peek(2).opens_anchor()),
        symbol => symbol.is_word() && !symbol.is_reserved(),
    }
}

/// Whether a kind of join that LandQL lacks starts here. Read as an alias, its first word would
/// silently leave an inner join.
pub fn at_unsupported_join(i: Input<'_>) -> bool {
    matches!(i.peek(1), JOIN | OUTER | LEFT | INNER)
        && i.spells(&["RIGHT", "FULL", "CROSS", "NATURAL", "SEMI", "ANTI", "ASOF", "POSITIONAL"])
}

/// The contents of the quoted token here.
pub fn unquote(i: Input<'_>) -> String {
    let text = i.text();
    let inside = &text[1..text.len() - 1];
    if i.symbol() == Text { inside.replace("''", "'") } else { inside.replace("\"\"", "\"") }
}

/// A name in a place where even a reserved word can be nothing else.
pub fn any_name(i: Input<'_>) -> Parsed<'_, Name> {
    let text = match i.symbol() {
        QuotedName if i.text().len() == 2 => {
            let help = "empty text is written with single quotes: ''";
            return Err(Fault::refusal(i.span(), "a quoted name cannot be empty", help));
        }
        QuotedName => unquote(i),
        symbol if symbol.is_word() => i.text().to_owned(),
        _ => return Err(i.expected("a name")),
    };
    Ok((i.next(), Name { text, span: i.span() }))
}

/// A name, which an error calls `what`.
pub fn name<'a>(i: Input<'a>, what: &'static str) -> Parsed<'a, Name> {
    match i.symbol() {
        _ if at_name(i) => any_name(i),
        Text => Err(i.expected_with(what, "write a name bare or in double quotes")),
        Number if i.peek(1).is_word() && i.next().touches_previous() => {
            Err(i.expected_with(what, "a name that starts with a digit needs double quotes"))
        }
        _ => Err(i.expected(what)),
    }
}

pub fn table(i: Input<'_>) -> Parsed<'_, Name> {
    name(i, "a table name")
}

pub fn column(i: Input<'_>) -> Parsed<'_, Name> {
    name(i, "a column name")
}

/// `name` or `table.name`
pub fn column_name(i: Input<'_>) -> Parsed<'_, ColumnName> {
    let qualified = preceded(token(Dot), cut(context("a column name", any_name)));
    let (i, names) = (column, opt(qualified)).parse(i)?;
    Ok(match names {
        (table, Some(name)) => (i, ColumnName { table: Some(table), name }),
        (name, None) => (i, ColumnName { table: None, name }),
    })
}

/// `(column, ...)`, with no name twice.
pub fn distinct_columns(i: Input<'_>) -> Parsed<'_, Vec<Name>> {
    let (i, columns) = bracketed_list(i, column)?;
    require_distinct(&columns)?;
    Ok((i, columns))
}

/// Refuses a name that comes a second time, in any case.
pub fn require_distinct<'a>(names: impl IntoIterator<Item = &'a Name>) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    for name in names {
        if !seen.insert(name.text.to_lowercase()) {
            let message = "this name is given twice";
            return Err(Fault::refusal(name.span, message, "remove or rename one of them"));
        }
    }
    Ok(())
}

/// A [`column_name`] in a verb, as one name.
pub fn qualified_column(i: Input<'_>) -> Parsed<'_, Name> {
    let (i, ColumnName { table, name }) = column_name(i)?;
    let Some(table) = table else { return Ok((i, name)) };
    let text = format!("{}.{}", table.text, name.text);
    Ok((i, Name { text, span: table.span.to(name.span) }))
}

/// The index, model or statistic after `USING`.
pub fn method(i: Input<'_>) -> Parsed<'_, Name> {
    name(i, "the name of a method")
}

/// `[[AS] alias]`, where the keywords that may come `next` are not aliases by themselves.
pub fn alias<'a>(i: Input<'a>, next: &[Symbol]) -> Parsed<'a, Option<Name>> {
    if let (i, true) = i.skip(AS) {
        return context("a name after AS", any_name).map(Some).parse(i);
    }

    let opens_clause = match i.symbol() {
        // No clause goes on with these, so the word before them is an alias whatever it is.
        _ if matches!(i.peek(1), Comma | FROM | ON) => false,
        SPREAD => matches!(i.peek(1), Number | Question | Open | Minus),
        UNLIKE => i.peek(1).opens_anchor(),
        OUTER => true,
        symbol => next.contains(&symbol) || at_unsupported_join(i) || at_set_operator(i),
    };
    // `0x1F` and `1e` are bad numbers, not numbers with an alias.
    let ends_number = i.previous().symbol() == Number && i.touches_previous();
    if !at_name(i) || opens_clause || ends_number {
        return Ok((i, None));
    }

    i.note_alias(next);
    any_name.map(Some).parse(i)
}
