//! Expressions, against their trees in prefix notation.

use landql_grammar::ast::ExprKind;
use landql_grammar::parse_expr;

use crate::{cut, expr, shape};

fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(shape(&expr(text)), *expected, "{text}");
    }
}

#[test]
fn precedence_is_that_of_postgresql() {
    check(&[
        ("a OR b AND NOT c OR d", "(or a (and b (not c)) d)"),
        ("NOT a = b IS NULL", "(not (null? (Equal a b)))"),
        ("a = b IN (1, 2)", "(Equal a (in b 1 2))"),
        ("a LIKE b || c + 1", "(like a (Concat b (Add c 1)))"),
        ("a - b - c * d", "(Subtract (Subtract a b) (Multiply c d))"),
        ("a / b // c % d", "(Remainder (IntegerDivide (Divide a b) c) d)"),
        ("-a::int * +b", "(Multiply (negate (as-int a)) b)"),
        ("a BETWEEN 1 AND 2 + 3 AND b", "(and (between a 1 (Add 2 3)) b)"),
        ("(a OR b) AND c == NOT d", "(and (or a b) (Equal c (not d)))"),
        ("a IS DISTINCT FROM b != c", "(not (same a (NotEqual b c)))"),
        ("a -1", "(Subtract a 1)"),
    ]);
}

#[test]
fn negated_tests_wrap_the_plain_form() {
    check(&[
        ("a NOT IN (1)", "(not (in a 1))"),
        ("a NOT IN (SELECT 1)", "(not (in-query a))"),
        ("a not between 1 and 2", "(not (between a 1 2))"),
        ("a NOT ILIKE 'x%'", "(not (ilike a 'x%'))"),
        ("a IS NOT NULL", "(not (null? a))"),
        ("a IS NOT FALSE", "(not (same a false))"),
        ("a IS NOT DISTINCT FROM b", "(same a b)"),
    ]);
}

#[test]
fn literals() {
    check(&[
        ("[1e-3, .5, 1_000, 2., 1E+2, - 4]", "(list 0.001 0.5 1000 2.0 100.0 -4)"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("9223372036854775808", "9.223372036854776e18"),
        (r"['it''s', 'C:\', '', NULL, True, []]", r"(list 'it's' 'C:\' '' null true (list))"),
        (r#""a ""b""".größe"#, r#"a "b".größe"#),
        ("\u{feff}1 /* a /* b */ c */ + -- d\n ?", "(Add 1 ?0)"),
    ]);
}

#[test]
fn calls_cases_and_areas() {
    check(&[
        ("count(*) + count(DISTINCT a)", "(Add (count) (count-distinct a))"),
        ("CAST(x AS DOUBLE PRECISION)::text", "(as-text (as-DOUBLE x))"),
        ("CASE a WHEN 1 THEN 2 WHEN 3 THEN 4 ELSE 5 END", "(case a 1 2 3 4 5)"),
        ("(PREDICT v FROM t) > (SELECT 1)", "(Greater query query)"),
        ("NOT WITHIN BOX(-1, 2, 3, ?) AND a", "(and (not (box -1 2 3 ?0)) a)"),
        ("WITHIN 50km OF PLACE 'x' OR WITHIN POLYGON ?", "(or (near 50 'x') (polygon ?0))"),
        ("WITHIN r * 2 KM OF POINT(1, 2)", "(near (Multiply r 2) 1 2)"),
    ]);
}

#[test]
fn spans_include_brackets() {
    let text = " (a + b) * -2 ";
    let product = expr(text);
    assert_eq!(cut(text, product.span), text.trim());
    let ExprKind::Binary(left, _, right) = product.kind else { panic!("{product:?}") };
    assert_eq!((cut(text, left.span), cut(text, right.span)), ("(a + b)", "-2"));
}

#[test]
fn an_expression_stands_alone() {
    for text in ["", "a b", "a;", "a = 1; DROP TABLE t", "a) OR (b", "a IN ()", "sum(*)"] {
        assert!(parse_expr(text).is_err(), "{text}");
    }
}
