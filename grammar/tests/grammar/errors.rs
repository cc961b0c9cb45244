//! What errors say, where they point, and how they are shown.

use landql_grammar::ast::Span;
use landql_grammar::{Diagnostic, parse};

use crate::cut;

fn rendered(text: &str) -> String {
    parse(text).unwrap_err().render(text)
}

#[test]
fn a_typo_is_underlined_on_its_line() {
    let expected = "\
error: expected FROM or a comma, found `FORM`
  |
2 | SELECT größe FORM t;
  |              ^^^^
  |
  = help: did you mean FROM?";
    assert_eq!(rendered("CHECK;\r\nSELECT größe FORM t;\r\nCHECK"), expected);
}

#[test]
fn the_end_of_the_text_is_pointed_at() {
    let expected = "\
error: expected a table name, found the end of the statement
  |
1 | SELECT a FROM
  |              ^";
    assert_eq!(rendered("SELECT a FROM\n\n"), expected);
}

/// Each case is the text, what is underlined, part of the message, and part of the help.
#[test]
fn slips_get_help() {
    for case in [
        "SELEC 1|SELEC|expected a statement|did you mean SELECT?",
        "SELECT * FROM t WHER x > 1|WHER|found `WHER`|did you mean WHERE?",
        "SELECT * FROM t c LIMT 1|LIMT|a clause|did you mean LIMIT?",
        "SELECT * FROM t EXACT SIMILR TO ?|SIMILR|a clause|did you mean SIMILAR?",
        "SELECT * FROM t WHERE a ADN b|ADN|a clause|did you mean AND?",
        "SELECT WITHIN BOXX(1, 2, 3, 4)|BOXX|expected BOX|did you mean BOX?",
        "INTERPRET PLAEC 'a' FROM t|PLAEC|expected POINT|did you mean PLACE?",
        "IMPORT \"a.csv\" INTO t|\"a.csv\"|a path|write 'a.csv'",
        "IMPORT data/a.csv INTO t|data|a path|'data/a.csv'",
        "INTERPRET PLACE Hanover FROM t|Hanover|a place name|'Hanover'",
        "INTERPRET PLACE ‘a’ FROM t|‘|a place name|curly quotes",
        "SELECT * FROM t SIMILAR TO 'a'|'a'|found the text 'a'|PLACE 'name'",
        "SELECT WITHIN 5 OF PLACE 'a'|OF|expected KM|kilometres",
        "INTERPRET POINT(1 2) FROM t|2|expected a comma|POINT(lon, lat)",
        "SELECT * FROM t RIGHT JOIN u ON a|RIGHT|found `RIGHT`|only JOIN and LEFT JOIN",
        "SELECT * FROM t a FULL OUTER JOIN u ON a|FULL|found `FULL`|only JOIN",
        "SELECT * FROM t CROSS JOIN u|CROSS|found `CROSS`|only JOIN",
        "SELECT * FROM t, u|,|comma|JOIN",
        "SELECT 1 INTERSECT SELECT 2|INTERSECT|INTERSECT is not supported|IN (SELECT",
        "SELECT a FROM (SELECT a) except (SELECT 2)|except|EXCEPT is not supported|NOT IN",
        "SELECT * EXCEPT (a) FROM t|EXCEPT|found `EXCEPT`|EXCLUDE",
        "SELECT a FROM t UNION u|UNION|found `UNION`|a query follows",
        "SELECT 1 LIMIT 1 UNION SELECT 2|SELECT 1 LIMIT 1|after the last member|brackets",
        "WITH RECURSIVE a AS (SELECT 1) SELECT 1|RECURSIVE|not supported|before it",
        "WITH a AS (SELECT 1), A AS (SELECT 2) SELECT 1|A|given twice|rename",
        "WITH a AS (SELECT 1) INSERT INTO t SELECT 1|INSERT|expected a query|inside",
        "UPDATE t SET a = u.a FROM u|FROM|expected WHERE|JOIN ON",
        "UPDATE t SET a = 1, A = 2|A|given twice|remove",
        "SELECT rank() OVER w FROM t|OVER|found `OVER`|no names",
        "SELECT sum(a) OVER (ORDER BY a ROWS 1 PRECEDING)|ROWS|frames|lag",
        "SELECT a FROM t\nSELECT 1|SELECT|a clause|`;`",
        "SELECT 1 < a < 3|<|cannot be chained|BETWEEN",
        "SELECT 1e999|1e999|too large|1.8e308",
        "SELECT 0x1F|x1F|FROM or a comma|",
        "SELECT \u{200b}|\u{200b}|the character \\u{200b}|",
        "SELECT 'a|'a|never closed|twice",
        "SELECT \"\"|\"\"|cannot be empty|single quotes",
        "SELECT a FROM t WHERE LIMIT 1|LIMIT|expected a value|",
        "CREATE INDEX ON t||expected USING|USING ivf",
        "PREDICT a FROM t WHERE a LIMIT 1 WHERE b|WHERE|WHERE is given twice|AND",
        "SHOW TABLES ORDER BY a ORDER BY b|ORDER BY|ORDER BY is given twice|commas",
        "IMPORT 'a' INTO t OPTIONS (a = 1, A = 2)|A|given twice|remove",
        "SELECT * FROM t SPREAD 5 KM|SPREAD 5 KM|SPREAD needs SIMILAR TO|SIMILAR TO",
        "SELECT * FROM t SIMILAR TO VECTOR ? USING ivf EXACT|EXACT|together|index",
        "PREDICT a FROM t AT VECTOR ? FOR u|FOR u|AT and FOR cannot|anchor",
    ] {
        let [text, at, message, help] = case.split('|').collect::<Vec<_>>()[..] else { panic!() };
        let error = parse(text).expect_err(text);
        let shown = error.render(text);
        assert_eq!(cut(text, error.span), at, "{shown}");
        assert!(error.message.contains(message), "{shown}");
        assert_eq!(error.help.is_none(), help.is_empty(), "{shown}");
        assert!(error.help.unwrap_or_default().contains(help), "{shown}");
    }
}

#[test]
fn huge_text_renders_short() {
    let wide = "é, ".repeat(100_000);
    for text in [
        format!("SELECT {wide} § {wide}"),
        format!("SELECT 1 2{}", "0".repeat(100_000)),
        format!("SELECT '{}", "line\n".repeat(100_000)),
    ] {
        let shown = rendered(&text);
        assert!(shown.len() < 700 && shown.contains('^'), "{shown}");
    }
}

#[test]
fn a_span_outside_the_text_still_renders() {
    let error = Diagnostic { message: "m".into(), span: Span { start: 9, end: 3 }, help: None };
    for text in ["", "\n", "ééééé"] {
        assert!(error.render(text).starts_with("error: m"));
    }
}
