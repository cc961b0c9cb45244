//! Queries that are made of others: `WITH` and `UNION`.
//!
//! A chain of `UNION`s is one flat list, so its length adds nothing to the depth of the tree. Its
//! last member is read like any query, and then gives its `ORDER BY` and `LIMIT` up to the whole.

use std::mem::{replace, take};

use super::clause::{Clauses, clauses};
use super::fault::Fault;
use super::input::{Input, Parsed, Step, bracketed, list};
use super::name::{distinct_columns, name, require_distinct};
use super::query::{ORDER_AND_LIMIT, finish, query, simple_query, starts_query};
use crate::ast::{Body, NamedQuery, Query, Union};
use crate::symbol::Symbol::*;

/// `WITH named_query, ... query`
pub fn with(start: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, named) = named_queries(start.next())?;
    union_or_simple(i).map(|(i, mut query)| {
        // A query in brackets may have a `WITH` of its own, which comes after this one.
        query.with.splice(..0, named);
        query.span = i.since(start.span());
        (i, query)
    })
}

fn named_queries(i: Input<'_>) -> Parsed<'_, Vec<NamedQuery>> {
    if i.spells(&["RECURSIVE"]) && !matches!(i.peek(1), AS | Open) {
        let help = "a query in WITH can read only those before it";
        return Err(Fault::refusal(i.span(), "WITH RECURSIVE is not supported", help));
    }

    let (i, named) = list(named_query)(i)?;
    require_distinct(named.iter().map(|named| &named.name))?;
    if matches!(i.symbol(), INSERT | UPDATE | DELETE | CREATE | EXPORT) {
        let help = "put WITH inside the statement, where its query starts";
        return Err(i.expected_with("a query such as SELECT", help));
    }
    Ok((i, named))
}

/// `name [(column, ...)] AS (query)`
fn named_query(i: Input<'_>) -> Parsed<'_, NamedQuery> {
    let (i, name) = name(i, "a name for a query")?;
    let (i, columns) = if i.symbol() == Open { distinct_columns(i)? } else { (i, Vec::new()) };
    let (i, mut query) = bracketed(i.expect(AS)?, query)?;
    query.column_names = columns;
    Ok((i, NamedQuery { name, query }))
}

/// Whether `UNION`, `INTERSECT` or `EXCEPT` stands here between two queries, and is not an alias.
pub fn at_set_operator(i: Input<'_>) -> bool {
    i.spells(&["UNION", "INTERSECT", "EXCEPT"])
        && match i.peek(1) {
            ALL | Open => true,
            DISTINCT => i.peek(2) != SITES,
            _ => starts_query(i.next()),
        }
}

/// Whether the bracket that opens here holds the first member of a `UNION`.
pub fn at_bracketed_member(mut i: Input<'_>) -> bool {
    let mut open = 0;
    loop {
        match i.symbol() {
            Open => open += 1,
            Close => open -= 1,
            Finish => return false,
            _ => {}
        }
        i = i.next();
        if open == 0 {
            return at_set_operator(i);
        }
    }
}

/// A query without `WITH`.
pub fn union_or_simple(start: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, first) = simple_query(start)?;
    if at_set_operator(i) { union(i, first, start) } else { Ok((i, first)) }
}

/// A `UNION` that is being read.
struct Chain {
    /// All but the last member.
    union: Union,
    last: Box<Query>,
    /// Whether the last member is in brackets.
    is_bracketed: bool,
}

/// What follows the `first` member of a `UNION`, which began at `start`.
fn union<'a>(mut i: Input<'a>, first: Box<Query>, start: Input<'a>) -> Parsed<'a, Box<Query>> {
    let union = Union { members: Vec::new(), distinct_members: 0 };
    let mut chain = Chain { union, last: first, is_bracketed: start.symbol() == Open };
    while at_set_operator(i) {
        i = chain.operator(i)?;
        let (rest, member) = simple_query(i)?;
        chain.push(member, i.symbol() == Open);
        i = rest;
    }

    let allowed = if chain.is_bracketed { ORDER_AND_LIMIT } else { &[] };
    clauses(i, allowed).and_then(|(i, clauses)| chain.finish(i, clauses, start))
}

impl Chain {
    /// `UNION [ALL | DISTINCT]`
    fn operator<'a>(&mut self, i: Input<'a>) -> Step<'a> {
        if i.symbol() != UNION {
            let message = format!("{} is not supported", i.text().to_uppercase());
            let help = "write WHERE x IN (SELECT ...) or WHERE x NOT IN (SELECT ...)";
            return Err(Fault::refusal(i.span(), message, help));
        }
        if !self.is_bracketed && self.last.is_ordered_or_limited() {
            let message = "ORDER BY and LIMIT come after the last member of a UNION";
            let help = "to give one member its own, put that member in brackets";
            return Err(Fault::refusal(self.last.span, message, help));
        }

        if let (i, true) = i.next().skip(ALL) {
            return Ok(i);
        }
        // Those before it, which are `members` and `last`, and the one after it.
        self.union.distinct_members = self.union.members.len() + 2;
        Ok(i.next().skip(DISTINCT).0)
    }

    fn push(&mut self, member: Box<Query>, is_bracketed: bool) {
        self.union.members.push(*replace(&mut self.last, member));
        self.is_bracketed = is_bracketed;
    }

    /// `clauses` are those that follow a last member in brackets.
    fn finish<'a>(
        mut self,
        i: Input<'a>,
        mut clauses: Box<Clauses>,
        start: Input<'a>,
    ) -> Parsed<'a, Box<Query>> {
        if at_set_operator(i) {
            return Err(i.expected_with("the end of the query", "ORDER BY and LIMIT come last"));
        }
        if !self.is_bracketed {
            clauses.order_by = take(&mut self.last.order_by);
            clauses.limit = self.last.limit.take();
            clauses.offset = self.last.offset.take();
        }
        self.union.members.push(*self.last);

        let (i, mut query) = finish(i, Body::Union(self.union), &mut clauses)?;
        query.span = i.since(start.span());
        Ok((i.raise()?, query))
    }
}
