//! Queries in general, `SELECT` and `VALUES`.
//!
//! [`simple_query`] picks a rule by the first word. Each rule reads what is special to it, then its
//! clauses, and ends with [`finish`], which adds the clauses that all queries share.

use super::clause::{Clauses, clauses, title};
use super::compound::{at_bracketed_member, at_set_operator, union_or_simple, with};
use super::expr::expr;
use super::fault::{Failure, Fault};
use super::input::{Input, Parsed, Step, bracketed, bracketed_list, list};
use super::name::{alias, any_name, at_name, column, column_name, distinct_columns, table};
use super::verb;
use crate::ast::{
    Body, Join, JoinOn, Joined, Query, Relation, Row, Select, SelectItem, Similar, Source, Span,
};
use crate::symbol::Symbol::{self, *};

/// The first words of queries.
pub const QUERIES: &[Symbol] = &[
    SELECT, CORRELATE, PREDICT, VALIDATE, INTERPRET, CHANGE, CLUSTER, SAMPLE, ESTIMATE, ASK, SHOW,
    DESCRIBE, VALUES, WITH,
];

/// The clauses of `VALUES`, and of a whole `UNION`.
pub const ORDER_AND_LIMIT: &[Symbol] = &[ORDER, LIMIT, OFFSET];

/// The clauses of a `SELECT` with a `FROM`, and of one without.
const SELECT_CLAUSES: &[Symbol] =
    &[SIMILAR, UNLIKE, DISTINCT, SPREAD, EXACT, USING, WHERE, GROUP, HAVING, ORDER, LIMIT, OFFSET];
const WITHOUT_FROM: &[Symbol] = &[WHERE, GROUP, HAVING, ORDER, LIMIT, OFFSET];

/// The keywords that may follow a select item or a relation, and so are not taken for its alias.
const AFTER_ITEM: &[Symbol] = &[FROM, WHERE, GROUP, HAVING, ORDER, LIMIT, OFFSET];
const AFTER_RELATION: &[Symbol] = &[
    JOIN, INNER, LEFT, SIMILAR, UNLIKE, DISTINCT, SPREAD, EXACT, USING, WHERE, GROUP, HAVING,
    ORDER, LIMIT, OFFSET,
];

/// Whether `(query)` starts here.
pub fn at_subquery(i: Input<'_>) -> bool {
    let inside = i.next();
    i.symbol() == Open
        && if inside.symbol() == Open { at_bracketed_member(inside) } else { starts_query(inside) }
}

/// Whether a query's first word is here. The verbs are not reserved, but no column is followed by
/// a name.
pub fn starts_query(i: Input<'_>) -> bool {
    match (i.symbol(), i.peek(1)) {
        (SELECT | WITH, _)
        | (VALUES, Open)
        | (ASK, Text | Question)
        | (SAMPLE, Number | Question)
        | (PREDICT, USING)
        | (CHANGE | CLUSTER, FROM) => true,
        (first, _) => QUERIES.contains(&first) && at_name(i.next()),
    }
}

/// Whether a query may end here.
fn at_end(i: Input<'_>) -> bool {
    matches!(i.symbol(), Finish | Close) || at_set_operator(i)
}

pub fn query(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    if i.symbol() == WITH { with(i) } else { union_or_simple(i) }
}

/// A query that has no `WITH` or `UNION`, unless it is in brackets.
pub fn simple_query(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let form = match i.choose(QUERIES) {
        Open => return bracketed(i, query),
        SELECT => select,
        VALUES => values,
        CORRELATE => verb::correlate,
        PREDICT => verb::predict,
        VALIDATE => verb::validate,
        INTERPRET => verb::interpret,
        CHANGE => verb::change,
        CLUSTER => verb::cluster,
        SAMPLE => verb::sample,
        ESTIMATE => verb::estimate,
        ASK => verb::ask,
        SHOW => verb::show,
        DESCRIBE => verb::describe,
        WITH => return Err(i.expected_with("a query such as SELECT", "put this WITH in brackets")),
        _ => return Err(i.expected("a query such as SELECT")),
    };

    let (rest, mut query) = form(i.enter().next())?;
    query.span = rest.since(i.span());
    Ok((rest.raise()?.leave(i), query))
}

/// Ends a query: nothing more may follow, and the shared clauses go with `body`. Its span is left
/// to the caller.
pub fn finish<'a>(i: Input<'a>, body: Body, clauses: &mut Clauses) -> Parsed<'a, Box<Query>> {
    const WHAT: &str = "a clause such as WHERE or LIMIT, or the end of the query";
    match i.symbol() {
        _ if at_end(i) => {}
        JOIN | LEFT | INNER => {
            return Err(i.expected_with(WHAT, "a join goes straight after FROM and its table"));
        }
        _ => return Err(i.expected(WHAT)),
    }

    let query = Query {
        with: Vec::new(),
        body,
        filter: clauses.filter.take(),
        order_by: std::mem::take(&mut clauses.order_by),
        limit: clauses.limit.take(),
        offset: clauses.offset.take(),
        column_names: Vec::new(),
        span: Span::default(),
    };
    Ok((i, Box::new(query)))
}

/// `table` or `(query)`
pub fn source(i: Input<'_>) -> Parsed<'_, Source> {
    match i.symbol() {
        Open => bracketed(i, query).map(|(i, query)| (i, Source::Query(query))),
        Text => Err(i.expected_with("a table name", "to query a file, IMPORT it INTO a table")),
        SELECT => Err(i.expected_with("a table name", "put the query in brackets")),
        _ => table(i).map(|(i, name)| (i, Source::Table(name))),
    }
}

/// A verb's source, which may have joins. Only then may it have an alias.
pub fn verb_source(start: Input<'_>) -> Parsed<'_, Source> {
    let (i, source) = source(start)?;
    // By themselves, `inner` and `left` may be names in the next clause.
    let at_join =
        |i: Input<'_>| matches!((i.symbol(), i.peek(1)), (JOIN, _) | (INNER | LEFT, JOIN | OUTER));
    if !at_join(i) && i.symbol() != AS && !(at_name(i) && at_join(i.next())) {
        return Ok((i, source));
    }

    let (i, first) = with_alias(i, source)?;
    let mut joined = Box::new(Joined { first, joins: Vec::new(), span: start.span() });
    let i = joins(i, &mut joined.joins)?;
    joined.span = i.since(start.span());
    Ok((i, Source::Joined(joined)))
}

/// `(value, ...), ...`
fn values(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, rows) = list(row)(i)?;
    clauses(i, ORDER_AND_LIMIT)
        .and_then(|(i, mut clauses)| finish(i, Body::Values(rows), &mut clauses))
}

fn row(start: Input<'_>) -> Parsed<'_, Row> {
    bracketed_list(start, expr).map(|(i, values)| (i, Row { values, span: i.since(start.span()) }))
}

fn select(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, distinct) = i.skip(DISTINCT);
    let mut select = empty_select(distinct);
    let i = items(i, &mut select.items)?;

    let (i, clauses) = match i.choose(AFTER_ITEM) {
        FROM => clauses(from(i.next(), &mut select)?, SELECT_CLAUSES),
        next if at_end(i) || WITHOUT_FROM.contains(&next) => clauses(i, WITHOUT_FROM),
        _ => Err(i.expected("FROM or a comma")),
    }?;
    finish_select(i, select, clauses)
}

fn empty_select(distinct: bool) -> Box<Select> {
    Box::new(Select {
        distinct,
        items: Vec::new(),
        from: None,
        joins: Vec::new(),
        similar: None,
        group_by: Vec::new(),
        having: None,
    })
}

fn finish_select(
    i: Input<'_>,
    mut select: Box<Select>,
    mut clauses: Box<Clauses>,
) -> Parsed<'_, Box<Query>> {
    // With a token left over, that is the error: it may be a misspelt SIMILAR TO.
    if at_end(i) {
        select.similar = similar(&mut clauses)?;
    }
    select.group_by = std::mem::take(&mut clauses.group_by);
    select.having = clauses.having.take();
    finish(i, Body::Select(select), &mut clauses)
}

/// Takes out `SIMILAR TO` and the clauses that go with it, which are errors without it.
fn similar(clauses: &mut Clauses) -> Result<Option<Similar>, Failure> {
    let Some(span) = clauses.span(SIMILAR) else {
        let Some((keyword, span)) = clauses.first_of(&[UNLIKE, DISTINCT, SPREAD, EXACT, USING])
        else {
            return Ok(None);
        };
        let help = "say what to search for, as in SIMILAR TO POINT(lon, lat)";
        return Err(Fault::refusal(span, format!("{} needs SIMILAR TO", title(keyword)), help));
    };

    clauses.exclusive(EXACT, USING, "EXACT compares every row, and USING searches an index")?;
    Ok(Some(Similar {
        like: std::mem::take(&mut clauses.like),
        unlike: std::mem::take(&mut clauses.unlike),
        distinct_sites: clauses.span(DISTINCT).is_some(),
        spread_km: clauses.spread_km.take(),
        exact: clauses.span(EXACT).is_some(),
        using: clauses.using.take(),
        span,
    }))
}

/// The select list, which may end with a comma.
fn items<'a>(mut i: Input<'a>, items: &mut Vec<SelectItem>) -> Step<'a> {
    loop {
        let star = i.symbol() == Star || (at_name(i) && (i.peek(1), i.peek(2)) == (Dot, Star));
        let (rest, item) = if star { all_columns(i) } else { aliased(i) }?;
        items.push(item);
        if rest.symbol() != Comma {
            return Ok(rest);
        }

        i = rest.next();
        let starts_clause = AFTER_ITEM.contains(&i.symbol()) && !at_name(i);
        if starts_clause || matches!(i.symbol(), Finish | Close) {
            return Ok(i);
        }
    }
}

/// `*` or `table.*`, and then `[EXCLUDE column | EXCLUDE (column, ...)]`
fn all_columns(i: Input<'_>) -> Parsed<'_, SelectItem> {
    let (rest, table) = match i.symbol() {
        Star => (i.next(), None),
        _ => any_name(i).map(|(dot, table)| (dot.next().next(), Some(table)))?,
    };
    let span = rest.since(i.span());

    let (rest, exclude) = match rest.skip(EXCLUDE) {
        (rest, true) if rest.symbol() == Open => bracketed_list(rest, column_name)?,
        (rest, true) => column_name(rest).map(|(rest, only)| (rest, vec![only]))?,
        _ if rest.spells(&["EXCEPT"]) => return Err(rest.expected("FROM or a comma")),
        _ => (rest, Vec::new()),
    };
    Ok((rest, SelectItem::Star { table, exclude, span }))
}

fn aliased(i: Input<'_>) -> Parsed<'_, SelectItem> {
    expr(i).and_then(|(i, expr)| {
        alias(i, AFTER_ITEM).map(|(i, alias)| (i, SelectItem::Expr { expr, alias }))
    })
}

/// A relation, and any joins after it.
fn from<'a>(i: Input<'a>, select: &mut Select) -> Step<'a> {
    let (i, first) = relation(i)?;
    select.from = Some(first);
    joins(i, &mut select.joins)
}

fn joins<'a>(mut i: Input<'a>, joins: &mut Vec<Join>) -> Step<'a> {
    while matches!(i.choose(&[JOIN, INNER, LEFT]), JOIN | INNER | LEFT) {
        // Each join puts the ones before it a level deeper in the plan.
        i = join(i, joins)?.raise()?;
    }

    if i.symbol() == Comma {
        let message = "tables cannot be joined with a comma";
        return Err(Fault::refusal(
            i.span(),
            message,
            "write FROM a JOIN b ON a.id = b.id, or ON a WITHIN b",
        ));
    }
    Ok(i)
}

fn relation(i: Input<'_>) -> Parsed<'_, Relation> {
    source(i).and_then(|(i, source)| with_alias(i, source))
}

/// The alias after a source, if there is one. That of a subquery may also name its columns.
fn with_alias(i: Input<'_>, mut source: Source) -> Parsed<'_, Relation> {
    let (mut i, alias) = alias(i, AFTER_RELATION)?;
    if let (Source::Query(query), Some(_), Open) = (&mut source, &alias, i.symbol()) {
        (i, query.column_names) = distinct_columns(i)?;
    }
    Ok((i, Relation { source, alias }))
}

/// `[INNER | LEFT [OUTER]] JOIN relation ON condition | USING (column, ...)`
fn join<'a>(i: Input<'a>, joins: &mut Vec<Join>) -> Step<'a> {
    let (i, left) = i.skip(LEFT);
    let (i, _) = i.skip(if left { OUTER } else { INNER });
    let (i, relation) = relation(i.expect(JOIN)?)?;

    let (i, on) = match i.choose(&[ON, USING]) {
        ON => expr(i.next()).map(|(i, condition)| (i, JoinOn::Condition(condition))),
        USING => bracketed_list(i.next(), column).map(|(i, names)| (i, JoinOn::Using(names))),
        _ => Err(i.expected("ON or USING")),
    }?;
    joins.push(Join { left, relation, on });
    Ok(i)
}
