//! What is within a stated limit works, and what is past it is refused.

use crate::support::Scratch;

fn joined(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

#[test]
fn a_table_has_up_to_10_000_columns_however_it_gets_them() {
    let s = Scratch::new();
    let import = |columns, prefix: &str| {
        let names = joined(columns, |column| format!("{prefix}{column}"));
        let file =
            s.file("t.csv", format!("id,{names}\n1,{}\n", joined(columns, |n| n.to_string())));
        format!("IMPORT '{file}' INTO t OPTIONS (embedding = NULL)")
    };
    s.fails(&import(10_000, "c"), &["t.csv", "at most 10,000"]);

    s.run(&import(9999, "c"));
    assert_eq!(s.text("SELECT c9998 FROM t"), "9998");
    s.fails(&import(1, "d"), &["at most 10,000"]);
    s.fails(&format!("{} JOIN ON (id)", import(1, "d")), &["at most 10,000"]);
    s.fails("ALTER TABLE t ADD COLUMN d AS 1", &["at most 10,000"]);

    let keys =
        s.file("keys.jsonl", format!("{{{}}}", joined(100_001, |key| format!("\"k{key}\":1"))));
    s.fails(&format!("IMPORT '{keys}' INTO u"), &["over 100,000 keys"]);
}

#[test]
fn an_embedding_has_up_to_4096_axes() {
    let s = Scratch::new();
    let import = |axes| {
        let row = format!("{{\"embedding\": [{}]}}", joined(axes, |axis| axis.to_string()));
        format!("IMPORT '{}' INTO t", s.file("t.jsonl", row))
    };
    s.fails(&import(4097), &["at most 4096 axes"]);
    s.run(&import(4096));
    assert_eq!(s.text("SELECT A4095 FROM t"), "4095.0");
}

#[test]
fn a_row_of_text_has_up_to_64_mib() {
    let s = Scratch::new();
    let endless = "x".repeat(65 << 20);
    for (name, start) in
        [("t.csv", "a,b\n1,2\n3,"), ("t.jsonl", "{}\n{}\n"), ("t.json", "[{},\n{},\n\"")]
    {
        let file = s.file(name, [start, &endless].concat());
        s.fails(&format!("IMPORT '{file}' INTO t"), &[name, "line 3", "over 64 MiB"]);
    }

    let file = s.file("t.csv", &endless[..9 << 20]);
    s.fails(&format!("IMPORT '{file}' INTO t"), &["over 8 MiB"]);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let s = Scratch::new();
    let deep = |open: &str, close: &str| open.repeat(100_000) + &close.repeat(100_000);
    s.fails(&format!("SELECT {}", deep("(", ")")), &["100"]);

    s.run(&format!(
        "IMPORT '{}' INTO t",
        s.file("t.jsonl", format!("{{\"a\":{}}}", deep("[", "]")))
    ));
    assert_eq!(s.text("SELECT length(a) FROM t"), "200000");

    let collection = deep("{\"type\":\"GeometryCollection\",\"geometries\":[", "]}");
    for shape in [collection, format!("\"{}\"", deep("GEOMETRYCOLLECTION(", ")"))] {
        let rows = format!("{{\"geometry\":\"POINT(1 2)\"}}\n{{\"geometry\":{shape}}}");
        s.fails(
            &format!("IMPORT '{}' INTO u", s.file("u.jsonl", rows)),
            &["line 2, column geometry"],
        );
    }
}
