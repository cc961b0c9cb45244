//! Statements. Each parser of one kind starts after its first keyword.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::preceded;

use super::anchor::{place_name, point, text};
use super::clause::{clauses, setting};
use super::expr::expr;
use super::input::{Input, Parsed, token};
use super::name::{method, table};
use super::query::{QUERIES, query, source};
use crate::ast::{Expr, Name, Statement, StatementKind};
use crate::symbol::Symbol::{self, *};

/// The first words of statements.
pub const STATEMENTS: &[Symbol] = &[
    SELECT, CORRELATE, PREDICT, VALIDATE, INTERPRET, SHOW, DESCRIBE, EXPLAIN, IMPORT, EXPORT,
    CREATE, DROP, DELETE, COMPACT, CHECK, SET,
];

pub fn statement(start: Input<'_>) -> Parsed<'_, Statement> {
    let i = start.next();
    let (i, kind) = match start.choose(STATEMENTS) {
        EXPLAIN => explain(i),
        IMPORT => import(i),
        EXPORT => export(i),
        CREATE => create(i),
        DROP => drop(i),
        DELETE => delete(i),
        COMPACT => table.map(|table| StatementKind::Compact { table }).parse(i),
        CHECK => Ok((i, StatementKind::Check)),
        SET => setting(i, &[Equal, TO]).map(|(i, setting)| (i, StatementKind::Set(setting))),
        first if first == Open || QUERIES.contains(&first) => {
            query.map(StatementKind::Query).parse(start)
        }
        _ => Err(start.expected("a statement such as SELECT, PREDICT or IMPORT")),
    }?;
    i.expect(Finish)?;
    Ok((i, Statement { kind, span: i.since(start.span()), parameters: i.parameters as usize }))
}

fn explain(i: Input<'_>) -> Parsed<'_, StatementKind> {
    let (i, analyze) = i.skip(ANALYZE);
    let (i, query) = query(i)?;
    Ok((i, StatementKind::Explain { analyze, query }))
}

fn path(i: Input<'_>) -> Parsed<'_, Expr> {
    text(i, "a path in single quotes")
}

fn import(i: Input<'_>) -> Parsed<'_, StatementKind> {
    let (i, (path, table)) = (path, preceded(token(INTO), table)).parse(i)?;
    let (i, clauses) = clauses(i, &[REPLACE, OPTIONS])?;
    let replace = clauses.span(REPLACE).is_some();
    Ok((i, StatementKind::Import { path, table, replace, options: clauses.options }))
}

fn export(i: Input<'_>) -> Parsed<'_, StatementKind> {
    let (i, (source, path)) = (source, preceded(token(TO), path)).parse(i)?;
    let (i, clauses) = clauses(i, &[OPTIONS])?;
    Ok((i, StatementKind::Export { source, path, options: clauses.options }))
}

fn create(i: Input<'_>) -> Parsed<'_, StatementKind> {
    let (i, replace) = opt((token(OR), cut(token(REPLACE)))).map(|or| or.is_some()).parse(i)?;
    match i.choose(&[TABLE, PLACE, INDEX]) {
        TABLE => {
            let (i, table) = table(i.next())?;
            if i.symbol() == Open {
                let help = "a table takes its columns from a query after AS, or from IMPORT";
                return Err(i.expected_with("AS", help));
            }
            let (i, query) = query(i.expect(AS)?)?;
            Ok((i, StatementKind::CreateTable { table, replace, query }))
        }
        PLACE => {
            let (i, (name, at)) = (place_name, preceded(token(AT), point)).parse(i.next())?;
            Ok((i, StatementKind::CreatePlace { name, replace, at: Box::new(at) }))
        }
        INDEX if !replace => {
            let (i, (table, method)) = index(i.next())?;
            let (i, clauses) = clauses(i, &[OPTIONS])?;
            Ok((i, StatementKind::CreateIndex { table, method, options: clauses.options }))
        }
        _ => Err(i.expected(if replace { "TABLE or PLACE" } else { "TABLE, INDEX or PLACE" })),
    }
}

fn drop(i: Input<'_>) -> Parsed<'_, StatementKind> {
    match i.choose(&[TABLE, PLACE, INDEX]) {
        TABLE => {
            let i = i.next();
            let if_exists = i.symbol() == IF && i.peek(1) != Finish;
            let (i, table) = table(if if_exists { i.next().expect(EXISTS)? } else { i })?;
            Ok((i, StatementKind::DropTable { table, if_exists }))
        }
        PLACE => place_name.map(|name| StatementKind::DropPlace { name }).parse(i.next()),
        INDEX => {
            index.map(|(table, method)| StatementKind::DropIndex { table, method }).parse(i.next())
        }
        _ => Err(i.expected("TABLE, INDEX or PLACE")),
    }
}

/// `ON table USING method`
fn index(i: Input<'_>) -> Parsed<'_, (Name, Name)> {
    let (i, table) = table(i.expect(ON)?)?;
    if i.choose(&[USING]) != USING {
        return Err(i.expected_with("USING", "name the kind of index, as in USING ivf"));
    }
    let (i, method) = method(i.next())?;
    Ok((i, (table, method)))
}

fn delete(i: Input<'_>) -> Parsed<'_, StatementKind> {
    let filter = opt(preceded(token(WHERE), cut(expr)));
    let (i, (table, filter)) = (preceded(token(FROM), table), filter).parse(i)?;
    Ok((i, StatementKind::Delete { table, filter }))
}
