//! Keywords as names, quoting, and suggestions for a misspelt name.

use landql_grammar::{KEYWORDS, nearest, quote_name};

use crate::{expr, outline, shape, statement};

fn assert_is_a_name(template: &str, word: &str) {
    let bare = statement(&template.replace('@', word));
    let quoted = statement(&template.replace('@', &format!("\"{word}\"")));
    assert_eq!(outline(&bare), outline(&quoted), "{word} in {template}");
}

#[test]
fn keywords_that_need_no_quotes_work_as_names() {
    for word in KEYWORDS.iter().filter(|word| quote_name(word) == **word) {
        for template in [
            "SELECT @, @ + 1, (@), @.@, @.*, @ x, a @, max(@), @ FROM @ WHERE @ AND (@ IS NULL)",
            "SELECT CASE WHEN @ THEN @ END FROM t JOIN u @ ON @ = 1 GROUP BY @ ORDER BY @ DESC",
            "SELECT * FROM @ SIMILAR TO ROWS (@) OF @ WHERE @ ORDER BY @ LIMIT 1",
            "CORRELATE @ WITH @ FROM @ CONTROLLING FOR @ USING m BY @",
            "PREDICT @ FROM @ FOR @",
            "INTERPRET @ FROM @",
            "IMPORT 'a' INTO @ OPTIONS (@ = @)",
            "EXPORT @ TO 'a'",
            "DESCRIBE @",
            "DROP TABLE @",
            "WITH @ (@) AS (SELECT max(a) @ FROM t) SELECT * EXCLUDE @ FROM @ UNION SELECT @",
            "SELECT lag(@) OVER (PARTITION BY @ ORDER BY @) @ FROM (VALUES (1)) AS @ (@)",
            "INSERT INTO @ (@, a) VALUES (1, 2)",
            "UPDATE @ SET @ = @ WHERE @",
        ] {
            assert_is_a_name(template, word);
        }
    }
}

#[test]
fn any_word_is_a_name_after_as_or_a_dot() {
    for word in KEYWORDS {
        assert_is_a_name("SELECT t.@ AS @ FROM t AS @", word);
    }
}

#[test]
fn keywords_work_as_table_aliases_and_functions() {
    for word in ["point", "rows", "sites", "spread", "unlike", "at", "index", "full", "union"] {
        assert_is_a_name("SELECT * FROM t @ WHERE a", word);
    }
    assert_eq!(shape(&expr("left(replace(a, b, c), 2)")), "(left (replace a b c) 2)");
}

#[test]
fn names_are_quoted_only_where_needed() {
    for name in ["year", "A07", "größe", "_x", "order", "वर्षा"] {
        assert_eq!(quote_name(name), name);
    }
    for name in ["", "from", "Variables", "2020", "a b", "a.b"] {
        assert_eq!(quote_name(name), format!("\"{name}\""));
    }
    assert_eq!(quote_name("a\"b"), "\"a\"\"b\"");
}

#[test]
fn nearest_names_come_best_first() {
    let columns = ["precip_2019_mm", "elevation", "year", "years", "lat", "lon", "mean_temp"];
    let near = |name| nearest(name, columns);
    assert_eq!(near("YEARS"), ["years", "year"]);
    assert_eq!(near("yaer"), ["year"]);
    assert_eq!(near("precip"), ["precip_2019_mm"]);
    assert_eq!(near("percip"), ["precip_2019_mm"]);
    assert_eq!(near("temp"), ["mean_temp"]);
    assert_eq!(near("latitude"), ["lat"]);
    assert!(["", "x", "soil"].iter().all(|name| near(name).is_empty()));
    assert_eq!(nearest("a0x", ["A00", "A00", "A01", "A02", "A03"]), ["A00", "A01", "A02"]);
}
