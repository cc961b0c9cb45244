//! Random text, which must parse or give an error, and never panic.

use landql_grammar::ast::{ExprKind, Span};
use landql_grammar::{Diagnostic, KEYWORDS, parse, parse_expr, quote_name, tokens};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const TEXT: &str = "(?s)(.|[ \t\r\n'\"*/;.0-9e-]|SELECT ){0,40}";

const PIECES: &[&str] = &[
    "(", ")", "[", "]", ",", ".", ";", "?", "*", "-", "+", "=", "<", "::", "||", "1", "2.5", "a",
    "'é'", "\"b\"", "\"\"", "'", "/*", "\n", "“", "日本",
];

const OPENINGS: &[&str] = &[
    "",
    "SELECT",
    "SELECT a FROM t",
    "SELECT a FROM t SIMILAR TO",
    "SELECT a FROM t WHERE WITHIN",
    "PREDICT a FROM t",
    "INTERPRET",
    "IMPORT",
    "CREATE",
    "WITH a AS (SELECT 1)",
    "SELECT 1 UNION",
    "SELECT f(a) OVER (",
    "INSERT INTO t",
    "UPDATE t SET",
];

/// The start of a statement, and then any keywords and other tokens.
fn random_tokens() -> impl Strategy<Value = String> {
    let pieces = prop::collection::vec(prop_oneof![select(KEYWORDS), select(PIECES)], 0..10);
    (select(OPENINGS), pieces).prop_map(|(opening, rest)| format!("{opening} {}", rest.join(" ")))
}

/// Asserts that the tokens cover the text, and that any error points into it and can be shown.
fn check(text: &str) {
    let mut end = 0;
    for token in tokens(text) {
        let gap = &text[end..token.span.start];
        assert!(gap.trim_start_matches('\u{feff}').trim().is_empty());
        assert!(token.span.start < token.span.end);
        end = token.span.end;
    }

    for error in [parse(text).err(), parse_expr(text).err()].into_iter().flatten() {
        assert!(text.get(error.span.start..error.span.end).is_some());
        assert!(error.render(text).starts_with("error: "));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_parses_or_is_explained(text in TEXT) {
        check(&text);
    }

    #[test]
    fn any_tokens_parse_or_are_explained(text in random_tokens()) {
        check(&text);
    }

    #[test]
    fn any_span_renders(text in TEXT, start in 0..120_usize, end in 0..120_usize) {
        let error = Diagnostic { message: "m".into(), span: Span { start, end }, help: None };
        prop_assert!(error.render(&text).starts_with("error: m"));
    }

    #[test]
    fn a_quoted_name_reads_back(text in "(?s).{1,4}") {
        let kind = parse_expr(&quote_name(&text)).unwrap().kind;
        let same = matches!(kind, ExprKind::Column { table: None, name } if name.text == text);
        prop_assert!(same);
    }
}
