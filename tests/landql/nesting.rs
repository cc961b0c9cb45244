//! An operand that is used several times is worked out once, however deeply that is nested.
//!
//! Written out, each of these expressions would have billions of parts.

use crate::support::{Scratch, landscape};

const LEVELS: usize = 40;

/// A template put round itself again and again, in place of its `@`.
fn nested(template: &str, innermost: &str) -> String {
    (0..LEVELS).fold(innermost.into(), |inner, _| template.replace('@', &inner))
}

/// Aliases up to `c40`, each made of the one before (`@`) and the one before that (`#`).
fn aliases(first: &str, template: &str) -> String {
    let mut items = vec![format!("{first} AS c0, c0 AS c1")];
    for level in 2..=LEVELS {
        let item = template.replace('@', &format!("c{}", level - 1));
        items.push(format!("{} AS c{level}", item.replace('#', &format!("c{}", level - 2))));
    }
    items.join(", ")
}

#[test]
fn nested_tests_of_one_operand_give_the_plain_answer() {
    let s = Scratch::with("t", &landscape(300, 1, 4, 1));
    s.run("CREATE TABLE other AS SELECT id AS key FROM t");
    let file = s.path("t.parquet");
    s.run(&format!("EXPORT t TO '{file}'; IMPORT '{file}' INTO shards OPTIONS (region_deg = 50)"));

    for template in [
        "@ IS TRUE",
        "@ IS NOT FALSE",
        "@ IS DISTINCT FROM false",
        "(@ BETWEEN true AND true)",
        "(@ IN (true, id >= 0, true))",
        "(CASE @ WHEN false THEN false WHEN true THEN true END)",
        "coalesce(nullif(@, false), false)",
    ] {
        let test = nested(template, "(id < 70)");
        for query in [
            format!("SELECT count(*) FROM t WHERE {test}"),
            format!("SELECT count(*) FROM other JOIN t ON key = id WHERE {test}"),
            format!("SELECT count(*) FROM t GROUP BY {test} HAVING {test}"),
            format!("SELECT count(*) FROM shards SIMILAR TO ROWS (id = 0) WHERE {test} LIMIT ALL"),
        ] {
            assert_eq!(s.text(&query), "70", "{template}");
            assert!(s.text(&format!("EXPLAIN {query}")).len() < 10_000);
        }
    }
}

#[test]
fn aliases_may_be_made_of_aliases() {
    let s = Scratch::with("t", &landscape(300, 1, 4, 2));
    let last = |first: &str, template: &str, clauses: &str| {
        s.numbers(&format!(
            "SELECT c40 FROM (SELECT {} FROM t {clauses})",
            aliases(first, template)
        ))
    };
    assert_eq!(last("id", "@ + @", "WHERE id = 3"), [3.0 * 2_f64.powi(39)]);
    assert_eq!(last("id", "@ + #", "WHERE c40 = 165580141"), [165_580_141.0]);
    assert_eq!(last("count(*)", "@ + @", ""), [300.0 * 2_f64.powi(39)]);
    assert_eq!(last("id", "(@ + @) // 2", "GROUP BY id ORDER BY c40 DESC LIMIT 1"), [299.0]);

    let collatz = |number: i64| if number % 2 == 0 { number / 2 } else { 3 * number + 1 };
    let expected: Vec<f64> =
        (0..300).map(|id| (1..LEVELS).fold(id, |number, _| collatz(number)) as f64).collect();
    let step = "CASE WHEN @ % 2 = 0 THEN @ // 2 ELSE 3 * @ + 1 END";
    assert_eq!(last("id", step, "ORDER BY id"), expected);
}

#[test]
fn a_large_operand_is_worked_out_only_where_case_allows() {
    let s = Scratch::with("t", &landscape(300, 1, 4, 3));
    // This overflows in every row but the first two.
    let large = format!("id * 9223372036854775807{}", " + 0".repeat(40));
    let guarded = format!("CASE WHEN id < 2 THEN {large} BETWEEN 0 AND 1 END");
    assert_eq!(s.text(&format!("SELECT count(*) FROM t WHERE {guarded}")), "1");
}
