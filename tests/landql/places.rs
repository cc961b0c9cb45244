//! Names of places, and what a table covers.

use crate::support::{Row, Scratch, landscape};

/// Sites every half degree over a box.
fn grid(west: f64, south: f64, east: f64, north: f64) -> Scratch {
    let columns = (2.0 * (east - west)) as i64;
    let place = |row: Row| Row {
        lon: west + (row.id % columns) as f64 / 2.0,
        lat: south + (row.id / columns) as f64 / 2.0,
        ..row
    };
    Scratch::with(
        "t",
        &Vec::from_iter(
            landscape((columns as f64 * 2.0 * (north - south)) as usize, 1, 8, 1)
                .into_iter()
                .map(place),
        ),
    )
}

fn near(place: &str) -> String {
    format!("SELECT lon, lat FROM t SIMILAR TO PLACE '{}' LIMIT 1", place.replace('\'', "''"))
}

#[test]
fn a_town_is_found_however_it_is_written() {
    let s = grid(-95.0, 36.0, -68.0, 46.0);
    for name in [
        "Hanover, NH",
        "hanover nh",
        "HANOVER, New Hampshire",
        "Hanover, N.H., USA",
        " Hanover New Hampshire United States ",
    ] {
        assert_eq!(s.text(&near(name)), "-72.5,43.5", "{name}");
    }
    for (names, site) in [
        (["St. Louis", "Saint Louis, MO"], "-90.0,38.5"),
        (["New York", "New York City, NY"], "-74.0,40.5"),
        (["Washington", "Washington, DC"], "-77.0,39.0"),
    ] {
        names.iter().for_each(|name| assert_eq!(s.text(&near(name)), site, "{name}"));
    }
    let s = grid(5.0, 46.0, 14.0, 54.0);
    for (name, site) in [
        ("Köln", "7.0,51.0"),
        ("Cologne", "7.0,51.0"),
        ("Zurich, Switzerland", "8.5,47.5"),
        ("Munich, Bavaria", "11.5,48.0"),
        ("Vaduz", "9.5,47.0"),
    ] {
        assert_eq!(s.text(&near(name)), site, "{name}");
    }
}

#[test]
fn a_qualifier_is_never_dropped() {
    let s = grid(-95.0, 36.0, -68.0, 46.0);
    s.fails(&near("Hanover, VT"), &["no place 'Hanover, VT'"]);
    s.fails(&near("Boston, Narnia"), &["no place", "Boston, Massachusetts"]);
    s.fails(&near("Hanovr, NH"), &["did you mean 'Hanover, New Hampshire'?"]);
    s.fails(&near("Portland, OR"), &["Portland, Oregon is outside t", "km away"]);
    s.fails(&near("Mexico"), &["Mexico City", "outside"]);
    s.fails(&near("Vermont"), &["is a state"]);
    s.fails(&near("Qqqqqqq"), &["CREATE PLACE"]);
}

#[test]
fn an_ambiguous_name_prefers_coverage_then_population() {
    let notes = grid(-75.0, 41.0, -68.0, 45.0).run(&near("Portland"));
    assert!(
        notes.contains("taken as Portland, Maine") && notes.contains("'Portland, Oregon'"),
        "{notes}"
    );
    assert!(
        grid(-124.0, 41.0, -68.0, 47.0)
            .run(&near("Portland"))
            .contains("taken as Portland, Oregon")
    );
}

#[test]
fn a_point_outside_the_table_is_an_error_with_its_distance() {
    let s = grid(-75.0, 41.0, -70.0, 45.0);
    assert_eq!(s.text("SELECT lon, lat FROM t SIMILAR TO POINT(-75.9, 43) LIMIT 1"), "-75.0,43.0");
    s.fails("SELECT * FROM t SIMILAR TO POINT(-78, 43)", &["outside t", "244 km"]);
    s.fails("SELECT * FROM t SIMILAR TO POINT(43, -72)", &["swapped", "POINT(-72, 43)"]);
    s.fails("SELECT * FROM t SIMILAR TO POINT(43, -112)", &["past the pole", "swapped"]);
    assert!(s.run("SELECT * FROM t WHERE WITHIN BOX(42, -74, 44, -72)").contains("swapped"));
    assert_eq!(s.text("SELECT count(*) FROM t WHERE WITHIN 50 KM OF PLACE 'Lyon, France'"), "0");
}

#[test]
fn users_own_places_come_first_and_are_kept() {
    let s = grid(-75.0, 41.0, -70.0, 45.0);
    s.run(
        "CREATE PLACE 'Home farm' AT POINT(-72.1, 43.1); CREATE PLACE 'Boston' AT POINT(-74, 42)",
    );
    assert_eq!(s.text(&near("HOME FARM")), "-72.0,43.0");
    assert_eq!(s.text(&near("Boston")), "-74.0,42.0");
    s.fails("CREATE PLACE 'home farm' AT POINT(0, 0)", &["already", "OR REPLACE"]);
    s.fails(&near("Home fram"), &["did you mean 'Home farm'?"]);
    s.run("CREATE OR REPLACE PLACE 'Home farm' AT POINT(-73, 44); DROP PLACE 'boston'");
    assert_eq!(s.text("SHOW PLACES"), "Home farm,-73.0,44.0");
    assert_eq!(s.text(&near("Boston")), "-71.0,42.5");
}

#[test]
fn a_state_a_county_or_a_region_is_an_area() {
    let s = grid(-112.25, 35.25, -100.25, 43.25);
    let count = |name: &str| format!("SELECT count(*) FROM t WHERE WITHIN POLYGON '{name}'");
    // Colorado spans 7 degrees by 4.
    assert_eq!([s.text(&count("Colorado")), s.text(&count("co"))], ["112", "112"]);
    assert_eq!(s.text(&count("Grafton County, NH")), "0");
    assert!(s.run(&count("front range")).contains("approximate"));
    s.fails(&count("Colorad"), &["did you mean Colorado"]);
}
