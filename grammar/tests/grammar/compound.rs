//! `WITH`, `UNION`, `VALUES`, and what may follow a call.

use landql_grammar::ast::{Body, Query, Union};

use crate::{expr, query, shape};

fn union(query: &Query) -> &Union {
    match &query.body {
        Body::Union(union) => union,
        other => panic!("not a UNION: {other:?}"),
    }
}

#[test]
fn the_last_order_and_limit_are_the_whole_unions() {
    let whole = query("SELECT a FROM t UNION SELECT a FROM u LIMIT 1 WHERE b ORDER BY a");
    let last = &union(&whole).members[1];
    assert!(whole.limit.is_some() && whole.order_by.len() == 1 && whole.filter.is_none());
    assert!(last.filter.is_some() && !last.is_ordered_or_limited());

    let whole = query("(SELECT 1 LIMIT 1) UNION (SELECT 2 LIMIT 1) OFFSET 1");
    assert!(whole.limit.is_none() && whole.offset.is_some());
    assert!(union(&whole).members.iter().all(|member| member.limit.is_some()));
}

#[test]
fn a_chain_of_unions_is_flat() {
    let tail = " UNION ALL VALUES (4)".repeat(10_000);
    let whole = query(&format!("SELECT 1 UNION ALL SELECT 2 UNION DISTINCT SELECT 3{tail}"));
    assert_eq!(union(&whole).members.len(), 10_003);
    assert_eq!(union(&whole).distinct_members, 3);
}

#[test]
fn with_names_queries_before_a_verb_and_covariates_after_it() {
    let whole =
        query("WITH a (x, y) AS (CLUSTER FROM t), b AS (VALUES (1)) VALIDATE x FROM a WITH y");
    assert_eq!(whole.with.len(), 2);
    assert_eq!(whole.with[0].query.column_names.len(), 2);
    assert!(matches!(&whole.body, Body::Validate(clause) if clause.fit.covariates.len() == 1));
}

#[test]
fn any_query_stands_in_an_expression() {
    for inner in ["WITH a AS (SELECT 1) SELECT 1", "VALUES (1), (2)", "(SELECT 1) UNION (SELECT 2)"]
    {
        assert_eq!(shape(&expr(&format!("a IN ({inner})"))), "(in-query a)");
    }
    assert_eq!(shape(&expr("a IN ((SELECT 1) + 1, (values))")), "(in a (Add query 1) values)");
}

#[test]
fn filter_and_over_bind_tighter_than_any_operator() {
    assert_eq!(shape(&expr("-sum(a) FILTER (WHERE b)")), "(negate (filter (sum a) b))");
    assert_eq!(
        shape(&expr("a - lag(a) OVER (PARTITION BY b, c ORDER BY d DESC)")),
        "(Subtract a (over (lag a) (partition b c) (order d)))"
    );
}
