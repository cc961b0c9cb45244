//! The limits on nesting, depth and size, which must be met before the stack overflows.

use landql_grammar::ast::ExprKind;
use landql_grammar::parse;

use crate::expr;

/// Parses on the smallest stack that a caller is likely to have, and gives any error message.
fn refusal(text: String) -> Option<String> {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(move || parse(&text).err().map(|error| error.message)).unwrap().join().unwrap()
}

fn nested(open: &str, close: &str, levels: usize) -> String {
    format!("SELECT {}a{}", open.repeat(levels), close.repeat(levels))
}

#[test]
fn nesting_stops_at_100() {
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("f(", ")"),
        ("NOT ", ""),
        ("- ", ""),
        ("+", ""),
        ("a IN (", ")"),
        ("CAST(", " AS t)"),
        ("CASE WHEN a THEN ", " END"),
        ("(SELECT ", ")"),
        ("a FROM (SELECT ", ")"),
        ("1 UNION (SELECT ", ")"),
        ("f() FILTER (WHERE ", ")"),
        ("f() OVER (ORDER BY ", ")"),
    ] {
        assert_eq!(refusal(nested(open, close, 100)), None, "{open}");
        for levels in [101, 20_000] {
            assert!(refusal(nested(open, close, levels)).unwrap().contains("100"), "{open}");
        }
    }
}

#[test]
fn the_longest_ways_down_fit_the_stack() {
    for open in [
        "(SELECT a FROM t JOIN u ON ",
        "(SELECT a FROM t ORDER BY ",
        "(WITH a AS ",
        "(WITH a AS (SELECT 1) SELECT 1 UNION SELECT a FROM t SIMILAR TO PLACE 'a' || 1 + 1 * ",
        "(VALUES (",
        "(SELECT a FROM t SIMILAR TO PLACE 'a' || ",
        "(INTERPRET PLACE 'a' VERSUS PLACE 'a' IN 1 || 1 + 1 * ",
        "(PREDICT a FROM t AT PLACE 'a' || 1 + 1 * ",
        "(PREDICT a FROM t HOLD OUT 1 KM OF PLACE 'a' || 1 + 1 * ",
        "(SELECT a FROM t ORDER BY a OR a AND a IS DISTINCT FROM a = a LIKE a || a + a * ",
        "a IN (SHOW TABLES ORDER BY a BETWEEN a AND ",
        "WITHIN 1 KM OF PLACE 'a' || ",
    ] {
        assert!(refusal(nested(open, "", 1000)).unwrap().contains("limit"), "{open}");
    }
}

#[test]
fn chains_stop_at_a_depth_of_256() {
    for link in [" + 1", "::int", " IS NULL", " IN (1)"] {
        let chain = |links| refusal(format!("SELECT a{}", link.repeat(links)));
        assert_eq!(chain(254), None, "{link}");
        assert!([255, 50_000].iter().all(|&n| chain(n).unwrap().contains("256")), "{link}");
    }
    let joins = |n| refusal(format!("SELECT * FROM t{}", " JOIN u USING (a)".repeat(n)));
    assert_eq!(joins(255), None);
    assert!(joins(256).unwrap().contains("256"));
}

#[test]
fn depth_adds_up_through_brackets_but_not_across_lists() {
    let sum = " + 1".repeat(200);
    assert!(refusal(format!("SELECT (SELECT 1{sum}){sum}")).unwrap().contains("256"));
    assert_eq!(refusal(format!("SELECT f(1{sum}, 1{sum}), (1{sum}) * (1{sum})")), None);
}

#[test]
fn long_chains_and_lists_are_flat() {
    let or = expr(&vec!["(a = 1 AND NOT b)"; 100_000].join(" OR "));
    assert!(matches!(or.kind, ExprKind::Or(terms) if terms.len() == 100_000));
    let among = expr(&format!("a IN ({})", vec!["-1"; 100_000].join(",")));
    assert!(matches!(among.kind, ExprKind::In { list, .. } if list.len() == 100_000));
    assert_eq!(parse(&"CHECK;".repeat(100_000)).unwrap().len(), 100_000);
}

#[test]
fn a_statement_stops_at_16_mib() {
    let sized = |bytes: usize| format!("CHECK; SELECT '{}';", "a".repeat(bytes - 9));
    assert_eq!(refusal(sized(16 << 20)), None);
    assert!(refusal(sized((16 << 20) + 1)).unwrap().contains("16 MiB"));
}
