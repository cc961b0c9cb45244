//! `KEY` and `JOIN ON`.

use super::import;
use crate::support::Scratch;

const PLOTS: &str = "plot,year,lon,lat,cover,rain,A00,A01
a,2020,1,2,oak,10,1,0
a,2021,1,2,oak,11,0,1
b,2020,3,4,pine,12,1,1
";

fn plots() -> Scratch {
    let s = Scratch::new();
    import(&s, "plots.csv", PLOTS, "KEY (plot, year)");
    s.run("COMMENT ON COLUMN t.rain IS 'Rainfall'; CREATE INDEX ON t USING ivf");
    s
}

/// The counts that it returns, and its notes.
fn counted(s: &Scratch, contents: &str, rest: &str) -> (String, String) {
    let statement = format!("IMPORT '{}' INTO t {rest}", s.file("new.csv", contents));
    let mut results = s.db.query(&statement, &[]).unwrap_or_else(|error| panic!("{error}"));
    let counts = results.rows().unwrap().remove(0);
    (format!("{},{}", counts[0], counts[1]), results.notes().join("\n"))
}

fn refused(s: &Scratch, contents: &str, rest: &str, parts: &[&str]) {
    let all = "SELECT rowid, *, embedding FROM t ORDER BY rowid";
    let before = s.rows(all);
    s.fails(&format!("IMPORT '{}' INTO t {rest}", s.file("new.csv", contents)), parts);
    assert_eq!(s.rows(all), before);
}

#[test]
fn an_upsert_keeps_the_rowid_and_the_columns_that_the_file_lacks() {
    let s = plots();
    let update =
        "Year,PLOT,rain,depth,A00,A01\n2021.0,a,,5,-1,0\n2021,b,0.5,6,0,-1\n2020,b,9,7,,\n";
    for expected in ["updated 1 row and added 1", "updated 2 rows and added 0"] {
        let (counts, notes) = counted(&s, update, "KEY (plot, year)");
        assert!(counts == "2,1" && notes.contains(expected) && !notes.contains("twice"), "{notes}");
        assert_eq!(
            s.text("SELECT rowid, plot, year, lon, cover, rain, depth, A00 FROM t ORDER BY rowid"),
            "0,a,2020,1.0,oak,10.0,NULL,1.0|1,a,2021,1.0,oak,NULL,5,-1.0|\
            2,b,2020,3.0,pine,12.0,NULL,1.0|3,b,2021,NULL,NULL,0.5,6,0.0"
        );
    }
    assert_eq!(s.text("SELECT rowid FROM t SIMILAR TO VECTOR [-1, 0.1] USING ivf LIMIT 2"), "1|3");
    assert!(s.text("DESCRIBE t").contains("Rainfall"));
}

#[test]
fn an_upsert_without_vectors_corrects_the_rows_that_it_finds() {
    let s = plots();
    let corrections = "plot,year,cover,rain\na,2021,ash,\nc,2020,elm,1\n";
    assert_eq!(counted(&s, corrections, "KEY (plot, year)").0, "1,1");
    assert_eq!(
        s.text("SELECT cover, rain, A01 FROM t ORDER BY rowid"),
        "oak,10,0.0|ash,NULL,1.0|pine,12,1.0"
    );
    refused(&s, "plot,rain\na,1\n", "KEY (plot)", &["duplicate rows with the key plot = 'a'"]);
}

#[test]
fn a_key_must_name_one_row_on_each_side() {
    let s = plots();
    let twice = "plot,year,A00,A01\nc,2020,1,2\nd,2020,1,2\nc,2020,2,1\n";
    let parts = ["new.csv: line 4", "duplicate key plot = 'c', year = 2020", "line 2"];
    refused(&s, twice, "KEY (plot, year)", &parts);
    refused(&s, twice, "KEY (plot, year) OPTIONS (on_error = 'skip')", &parts);
    refused(&s, "plot,A00,A01\nb,1,2\na,1,2\n", "KEY (plot)", &["line 3", "plot = 'a'", "JOIN ON"]);
    refused(&s, twice, "KEY (plott)", &["t has no column plott", "did you mean plot?"]);
    refused(&s, twice, "KEY (cover)", &["new.csv has no column cover"]);
    let lacking = "plot,year,A00,A01\nc,2020,1,2\n,2020,1,2\n";
    refused(&s, lacking, "KEY (plot, year)", &["line 3, column plot: the key is missing"]);
    assert_eq!(counted(&s, lacking, "KEY (plot, year) OPTIONS (on_error = 'skip')").0, "1,1");
}

#[test]
fn a_join_fills_every_row_with_the_key_and_counts_the_rest() {
    let s = plots();
    let (counts, notes) =
        counted(&s, "plot;clay;soil\na;0,5;loam\nz;1;sand\n;2;silt\n", "JOIN ON (plot)");
    assert_eq!(counts, "1,2");
    assert!(
        notes.contains("matched 2 of the 3 rows") && notes.contains("plot = 'z', at "),
        "{notes}"
    );
    let all = "SELECT rowid, year, lon, clay, soil, A01 FROM t ORDER BY rowid";
    assert_eq!(
        s.text(all),
        "0,2020,1.0,0.5,loam,0.0|1,2021,1.0,0.5,loam,1.0|2,2020,3.0,NULL,NULL,1.0"
    );

    // An empty cell erases nothing, and the day and place of sampling are not the embedding's.
    let more = "plot,clay,soil,year,lon,lat,A00,A01\na,,peat,1999,8,9,5,5\nb,3,,1999,8,9,,\n";
    let (counts, notes) = counted(&s, more, "JOIN ON (plot)");
    assert!(counts == "2,0" && notes.contains("changed 2 values of soil"), "{notes}");
    assert_eq!(
        s.text(all),
        "0,2020,1.0,0.5,peat,0.0|1,2021,1.0,0.5,peat,1.0|2,2020,3.0,3.0,NULL,1.0"
    );
    assert_eq!(s.text("SELECT clay FROM t SIMILAR TO VECTOR [1, 1] USING ivf LIMIT 1"), "3.0");
    assert!(s.text("DESCRIBE t").contains("Rainfall"));

    refused(&s, "plot,ph\nz,1\nz,1\n", "JOIN ON (plot)", &["line 3", "duplicate key plot = 'z'"]);
    refused(&s, "plot,clay\na,much\n", "JOIN ON (plot)", &["line 2, column clay"]);
    refused(&s, "plot,ph\na,1\n", "JOIN ON (plot, year)", &["no column year", "year = 2020"]);
    refused(&s, "plot,dim_0,dim_1,dim_2\na,1,2,3\n", "JOIN ON (plot)", &["embedding = NULL"]);
    s.fails(&format!("IMPORT '{}' INTO u JOIN ON (plot)", s.path("new.csv")), &["no table u"]);
}

#[test]
fn keys_match_by_value_however_they_are_spelled() {
    let s = Scratch::new();
    import(&s, "t.csv", "fips,A00,A01\n1001,1,0\n33009,0,1\n50027,1,1\n", "");
    let places = "fips,Longitude,Latitude\n01001,-86.5,32.5\n33009.0,-71.75,44\nUS,0,0\n";
    assert_eq!(counted(&s, places, "JOIN ON (fips)").0, "2,1");
    assert_eq!(s.text("SELECT fips FROM t WHERE WITHIN 50 KM OF POINT(-72, 44)"), "33009");
    counted(&s, "Longitude,Latitude,ph\n273.5,32.50,6\n", "JOIN ON (longitude, lat)");
    counted(&s, "rowid,ph\n2,7\n", "JOIN ON (rowid)");
    counted(&s, "rowid,ph,A00,A01\n1,8,2,1\n", "KEY (rowid)");
    assert_eq!(
        s.text("SELECT * FROM t ORDER BY rowid"),
        "1001,-86.5,32.5,6|33009,-71.75,44.0,8|50027,NULL,NULL,7"
    );
}
