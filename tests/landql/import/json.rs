//! GeoJSON, JSON Lines and lists of objects.

use super::{ALL, EXPECTED, gzip, import};
use crate::support::{Scratch, assert_close};

const ROWS: [&str; 2] = [
    r#""id": "007", "year": 2020, "rain": 1200.5, "embedding": [0.5, -0.25, 0.125]"#,
    r#""embedding": [2.5e-1, 0.5, -0.125], "rain": NaN, "id": "0\u00310", "year": 2021.0"#,
];
const POINTS: [(f64, f64); 2] = [(-72.5, 43.25), (-71.75, 44.0)];

fn objects(between: &str) -> String {
    let object = |(row, (lon, lat))| format!(r#"{{"lon": {lon}, "lat": {lat}, {row}}}"#);
    ROWS.into_iter().zip(POINTS).map(object).collect::<Vec<_>>().join(between)
}

fn point((lon, lat): (f64, f64)) -> String {
    format!(r#"{{"geodesic": false, "type": "Point", "coordinates": [{lon}, {lat}, 12]}}"#)
}

fn features(shape: fn((f64, f64)) -> String, between: &str) -> String {
    let feature = |(row, at)| {
        format!(r#"{{"type": "Feature", "properties": {{{row}}}, "geometry": {}}}"#, shape(at))
    };
    ROWS.into_iter().zip(POINTS).map(feature).collect::<Vec<_>>().join(between)
}

fn collection(features: &str) -> String {
    format!(r#"{{"name": "a \"]\" b", "features": [{features}], "type": "FeatureCollection"}}"#)
}

#[test]
fn every_form_of_json_gives_the_same_table() {
    let square = |(lon, lat): (f64, f64)| {
        let ring = [(-1, -1), (1, -1), (1, 0), (1, 1), (-1, 1), (-1, -1)]
            .map(|(x, y)| [lon + f64::from(x), lat + f64::from(y)]);
        format!(r#"{{"type": "Polygon", "coordinates": [{ring:?}]}}"#)
    };
    let forms = [
        ("t.jsonl", objects("\n")),
        ("t.ndjson", format!("\u{feff}{}\r\n\r\n", objects("\r\n\r\n"))),
        ("t.jsonl", objects("\n").replace("\"rain\": NaN, ", "").replace("embedding", "features")),
        ("t.jsonl", format!("[{}]", objects(",\n"))),
        ("t.txt", objects("\n")),
        ("t.json", objects("\n").replace("NaN", "\"NA\"").replace("embedding", "features")),
        ("t.json", format!("[\n{}\n]", objects(",")).replace(", ", ",\n  ")),
        ("t.geojson", collection(&features(point, ","))),
        ("t.json", collection(&features(square, ",\n"))),
        ("t.geojsonl", features(point, "\n")),
        ("t.geojsons", format!("\x1e{}", features(square, "\n\x1e"))),
    ];

    let s = Scratch::new();
    for (name, text) in forms {
        let options =
            if text.contains("embedding") { "" } else { "OPTIONS (embedding = 'features')" };
        import(&s, name, &text, &format!("REPLACE {options}"));
        assert_eq!(s.text(ALL), EXPECTED, "{text}");
        import(&s, &format!("{name}.gz"), gzip(text.as_bytes()), &format!("REPLACE {options}"));
        assert_eq!(s.text(ALL), EXPECTED, "{text}");
    }
}

#[test]
fn json_keeps_its_types_and_every_digit() {
    let s = Scratch::new();
    let first = r#"{"big": 12345678901234567890, "code": "12", "x": 1, "empty": "", "ok": true}"#;
    let last = r#"{"x": 0.30000000000000004, "code": "13", "tags": {"a": [1, "}"]}, "ok": null}"#;
    import(&s, "t.jsonl", format!("{}{last}", format!("{first}\n").repeat(40_000)), "");
    assert_eq!(
        s.text("SELECT string_agg(type) FROM (DESCRIBE t)"),
        "text,text,float,text,boolean,text"
    );
    assert_eq!(
        s.text("SELECT * FROM t WHERE rowid >= 39999 ORDER BY rowid"),
        r#"12345678901234567890,12,1.0,,true,NULL|NULL,13,0.30000000000000004,NULL,NULL,{"a": [1, "}"]}"#
    );

    let at = (-122.41941550000001, 37.774929500000006);
    let feature = format!(r#"{{"type": "Feature", "id": "0_1", "geometry": {}}}"#, point(at));
    import(&s, "t.geojson", feature, "REPLACE");
    assert_eq!(s.text("SELECT * FROM t"), format!("0_1,POINT({0} {1}),{0},{1}", at.0, at.1));
}

#[test]
fn a_collection_may_name_its_reference_system() {
    let s = Scratch::new();
    let crs = r#""crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32610"}}"#;
    let text = collection(&features(|_| point((500_005.0, 4_177_925.0)), ","));
    s.fails(
        &format!("IMPORT '{}' INTO t", s.file("t.geojson", &text)),
        &["feature 1", "projected"],
    );
    import(&s, "t.geojson", text.replacen('{', &format!("{{{crs},"), 1), "");
    assert_close(&s.numbers("SELECT lon, lat FROM t LIMIT 1"), &[-122.99994324, 37.74862465], 1e-8);
}

#[test]
fn a_faulty_line_is_named_or_skipped() {
    let s = Scratch::new();
    for (line, cause) in [
        (r#"{"embedding": [1, 2]}"#, "has 2 axes, not 3"),
        (r#"{"embedding": [1, null, 2]}"#, "lacks 1 of its 3 axes"),
        (r#"{"embedding": [1, Infinity, 2]}"#, "infinite"),
        (r#"{"embedding": [1, 2, 3], "lon": 1, "lat": 91}"#, "past the pole"),
        (r#"{"embedding": [1, 2, 3], "id": "a", "id": "b"}"#, "the key id twice"),
        (r#"{"embedding": [1, 2, 3], "id": oak}"#, "oak where a value should be"),
        (r#"{"embedding": [1, 2, 3]} {}"#, "where the end of the row should be"),
        (r#"{"embedding": [1, 2"#, "cut short"),
        ("[1, 2, 3]", "where '{' should be"),
    ] {
        let text = format!("{}\n\n{line}\n{{\"id\": \"no vector\"}}\n", objects("\n"));
        let statement = format!("IMPORT '{}' INTO t REPLACE", s.file("t.jsonl", text));
        s.fails(&statement, &["t.jsonl", "line 4", cause]);
        assert_eq!(s.text(&format!("{statement} OPTIONS (on_error = 'skip')")), "2,2", "{line}");
        assert_eq!(s.text(ALL), EXPECTED);
    }
}

#[test]
fn a_document_that_is_cut_short_or_is_no_table_is_refused() {
    let s = Scratch::new();
    let whole = collection(&features(point, ",\n"));
    for length in (1..whole.len()).step_by(7) {
        let file = s.file("t.geojson", &whole[..length]);
        s.fails(&format!("IMPORT '{file}' INTO t OPTIONS (on_error = 'skip')"), &["cut short"]);
    }
    let by_column = s.file("t.json", r#"{"id": {"0": 1, "1": 2}, "rain": {"0": 5, "1": 6}}"#);
    s.fails(&format!("IMPORT '{by_column}' INTO t"), &["not a list of rows", "records"]);
}
