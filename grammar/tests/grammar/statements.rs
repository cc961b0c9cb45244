//! The tree that each kind of statement gives, and scripts of several.

use landql_grammar::ast::*;
use landql_grammar::{parse, statements};

use crate::{cut, outline, query, select, shape, statement};

#[test]
fn a_search_holds_all_its_clauses() {
    let text = "SELECT geoid FROM counties SIMILAR TO PLACE 'Hanover, NH' IN 2023, POINT(-72, 43) \
        UNLIKE ROWS (a > 1) OF u, VECTOR [1, 2] DISTINCT SITES SPREAD 50 KM USING ivf";
    let search = select(text).similar.unwrap();
    let anchors: Vec<_> = search.like.iter().chain(&search.unlike).collect();
    assert_eq!(
        anchors.iter().map(|anchor| cut(text, anchor.span)).collect::<Vec<_>>(),
        ["PLACE 'Hanover, NH' IN 2023", "POINT(-72, 43)", "ROWS (a > 1) OF u", "VECTOR [1, 2]"]
    );
    assert!(matches!(anchors[0].kind, AnchorKind::Site { year: Some(_), .. }));
    assert!(matches!(&anchors[2].kind, AnchorKind::Rows { of: Some(of), .. } if of.is("u")));
    assert_eq!((search.like.len(), search.distinct_sites, search.exact), (2, true, false));
    assert_eq!(shape(&search.spread_km.unwrap()), "50");
    assert!(search.using.unwrap().is("IVF"));
}

#[test]
fn a_select_holds_joins_groups_and_order() {
    let text = "SELECT DISTINCT a.*, x y, FROM t a LEFT OUTER JOIN (SHOW TABLES) AS b ON p = q \
        JOIN c USING (k, l) GROUP BY x, y HAVING n > 1 ORDER BY x DESC, y NULLS FIRST OFFSET 2";
    let body = select(text);
    assert!(body.distinct && body.having.is_some() && body.group_by.len() == 2);
    assert!(matches!(
        &body.items[..],
        [SelectItem::Star { table: Some(_), .. }, SelectItem::Expr { alias: Some(_), .. }]
    ));
    assert!(matches!(
        &body.joins[..],
        [
            Join { left: true, on: JoinOn::Condition(_), .. },
            Join { left: false, on: JoinOn::Using(_), .. }
        ]
    ));
    let query = query(text);
    let keys: Vec<_> = query.order_by.iter().map(|k| (k.descending, k.nulls_first)).collect();
    assert_eq!(keys, [(true, false), (false, true)]);
    assert_eq!((query.limit, shape(&query.offset.unwrap())), (None, "2".into()));
    assert_eq!(cut(text, query.span), text);
}

#[test]
fn verbs_hold_their_clauses() {
    let text = "CORRELATE DIMENSIONS WITH \"variables\", VARIABLES FROM t CONTROLLING FOR a, b \
        BY year USING pearson OPTIONS (i = true, m = fast, k = -1)";
    let Body::Correlate(c) = query(text).body else { panic!() };
    assert!(matches!(c.x[..], [Columns::Dimensions(_)]));
    assert!(matches!(c.y[..], [Columns::Named(_), Columns::Variables(_)]));
    assert!(c.controls.len() == 2 && c.by.unwrap().is("year") && c.using.unwrap().is("pearson"));
    let values: Vec<_> = c.options.iter().map(|option| shape(&option.value)).collect();
    assert_eq!(values, ["true", "'fast'", "-1"]);

    let text = "PREDICT v FROM t CONTROLLING FOR lat FOR u HOLD OUT BOX(1, 2, 3, 4)";
    let Body::Predict(p) = query(text).body else { panic!() };
    assert!(
        matches!(p.to, Some(Source::Table(table)) if table.is("u"))
            && p.at.is_none()
            && p.fit.hold_out.is_some()
    );

    let subject = |text: &str| match query(&format!("INTERPRET {text} FROM t")).body {
        Body::Interpret(interpret) => interpret.subject,
        other => panic!("{other:?}"),
    };
    assert!(matches!(subject("PLACE ? VERSUS VECTOR ?"), Subject::Anchor { versus: Some(_), .. }));
    assert!(matches!(subject("DIMENSIONS OF POINT(1, 2)"), Subject::DimensionsOf(_)));
    assert!(matches!(subject("A57"), Subject::Column(_)));
}

#[test]
fn statements_that_are_not_queries() {
    use StatementKind::*;
    assert!(matches!(statement("EXPLAIN ANALYZE SHOW PLACES"), Explain { analyze: true, .. }));
    assert!(matches!(statement("IMPORT ? INTO t"), Import { mode: ImportMode::Append, .. }));
    assert!(matches!(
        statement("IMPORT 'a' INTO t REPLACE"),
        Import { mode: ImportMode::Replace, .. }
    ));
    assert!(matches!(statement("EXPORT t TO 'a'"), Export { source: Source::Table(_), .. }));
    assert!(matches!(statement("EXPORT (SELECT 1) TO ?"), Export { source: Source::Query(_), .. }));
    let create = statement("CREATE OR REPLACE TABLE t AS SELECT 1");
    assert!(matches!(create, CreateTable { replace: true, .. }));
    assert!(matches!(statement("DROP TABLE IF EXISTS t"), DropTable { if_exists: true, .. }));
    assert!(matches!(statement("DELETE FROM t WHERE a"), Delete { filter: Some(_), .. }));
    let index = statement("CREATE INDEX ON t USING ivf OPTIONS (lists = 4)");
    assert!(matches!(index, CreateIndex { options, .. } if options.len() == 1));
    assert!(matches!(statement("DROP INDEX ON t USING ivf"), DropIndex { .. }));
    assert!(matches!(statement("CREATE PLACE 'a' AT POINT(1, 2)"), CreatePlace { .. }));
    assert!(matches!(statement("DROP PLACE 'a'"), DropPlace { .. }));
    assert!(matches!(statement("COMPACT t"), Compact { .. }));
    assert_eq!(statement("check"), Check);
}

#[test]
fn spellings_of_one_statement_agree() {
    for (a, b) in [
        ("SET x = on", "set x to 'on'"),
        ("DESCRIBE t LIMIT 1", "DESCRIBE TABLE t LIMIT 1"),
        ("CREATE TABLE t AS SELECT 1", "CREATE TABLE t AS (SELECT 1)"),
        ("SELECT a b, LIMIT 1", "SELECT a AS b LIMIT 1"),
        ("IMPORT 'a' INTO t REPLACE OPTIONS (a = 1)", "IMPORT 'a' INTO t OPTIONS (a = 1) REPLACE"),
    ] {
        assert_eq!(outline(&statement(a)), outline(&statement(b)));
    }
}

#[test]
fn any_two_clauses_commute() {
    let search = "SIMILAR TO PLACE 'a' IN 1|UNLIKE ROWS (b)|DISTINCT SITES|SPREAD 5 KM|EXACT";
    for (head, special) in [
        ("SELECT * FROM t", format!("{search}|GROUP BY a|HAVING b")),
        ("CORRELATE a WITH b FROM t", "BY year|USING m|CONTROLLING FOR a|OPTIONS (a = 1)".into()),
        ("PREDICT a FROM t", "AT POINT(1, 2)|USING m|HOLD OUT 5 KM OF PLACE 'a'".into()),
    ] {
        let joined = format!("{special}|WHERE a = b|ORDER BY a|LIMIT 1|OFFSET 2");
        let clauses: Vec<_> = joined.split('|').collect();
        let tree = |clauses: &[&str]| outline(&query(&format!("{head} {}", clauses.join(" "))));
        for a in 0..clauses.len() {
            for b in 0..a {
                let mut swapped = clauses.clone();
                swapped.swap(a, b);
                assert_eq!(tree(&swapped), tree(&clauses));
            }
        }
    }
}

#[test]
fn parameters_count_in_text_order_within_a_statement() {
    let text = "SELECT ? FROM t LIMIT ? SIMILAR TO PLACE ? IN ? WHERE a = ?; SELECT ?";
    let parsed = parse(text).unwrap();
    assert_eq!((parsed[0].parameters, parsed[1].parameters), (5, 1));
    let first = query(cut(text, parsed[0].span));
    let Some(Limit::Rows(count)) = first.limit else { panic!("no count of rows") };
    assert_eq!(shape(&count), "?1");
    assert_eq!(shape(&first.filter.unwrap()), "(Equal a ?4)");
}

#[test]
fn a_script_yields_statements_up_to_its_first_error() {
    let text = ";CHECK;; SELECT ';' -- ;\n; nonsense; CHECK";
    let parsed: Vec<_> = statements(text).map(|s| s.map(|s| s.span).map_err(|e| e.span)).collect();
    let [Ok(a), Ok(b), Err(c)] = parsed[..] else { panic!("{parsed:?}") };
    assert_eq!([a, b, c].map(|span| cut(text, span)), ["CHECK", "SELECT ';'", "nonsense"]);
    assert_eq!(parse(" ; /* nothing */"), Ok(vec![]));
}
