//! How questions are read. The two lists of questions are model-labelled. Rules are adjusted only
//! for those of the first, so that the second can measure them.

use landql::Value;

use super::{ask, assert_has, demo};
use crate::support::{Row, Scratch, assert_close, km, landscape};

/// The shares of a list's questions with the right place, year and intent, and with all three. A
/// question that should be refused is right only if it is.
fn accuracy(list: &str) -> [f64; 4] {
    let (s, mut right, mut count) = (demo(0.5), [0; 4], 0);
    for line in list.lines().skip(1) {
        let label = Vec::from_iter(line.split('\t').chain(["", "", ""]));
        let found = ask(&s.db, "demo", "intent, year, place, coalesce(versus, '')", label[0]);
        let found = found.map(|row| Vec::from_iter(row.iter().map(Value::to_string)));
        let [place, year, intent] = match &found {
            Ok(found) => [found[2..] == label[3..5], found[1] == label[2], found[0] == label[1]],
            Err(_) => [label[1] == "refused"; 3],
        };
        if !(place && year && intent) {
            println!("{}\n    {:?}", label[0], found.map_err(|error| error.message().to_owned()));
        }
        for (total, is_right) in
            right.iter_mut().zip([place, year, intent, place && year && intent])
        {
            *total += usize::from(is_right);
        }
        count += 1;
    }
    println!("of {count}, right in place, year, intent and all three: {right:?}");
    right.map(|right| right as f64 / f64::from(count))
}

#[test]
fn the_tuning_questions_are_read_rightly() {
    let shares = accuracy(include_str!("questions-tuning.tsv"));
    assert!(shares.iter().all(|share| *share >= 0.95), "{shares:?}");
}

#[test]
fn the_questions_kept_aside_are_read_rightly() {
    let shares = accuracy(include_str!("questions-aside.tsv"));
    assert!(shares[..3].iter().all(|share| *share >= 0.95), "{shares:?}");
}

#[test]
fn what_the_table_lacks_is_an_error_with_a_suggestion() {
    let s = demo(1.0);
    for (question, parts) in [
        (
            "Is Hanovr, NH wet?",
            &["no place 'Hanovr, NH'", "did you mean 'Hanover, New Hampshire'?"][..],
        ),
        ("how green is vermnt", &["did you mean 'Vermont'?"]),
        ("Is Denver wetter than Seatle?", &["no place 'Seatle'", "'Seattle, Washington'"]),
        ("is denver wetter than seatle", &["no place 'seatle'"]),
        ("Compare Qqqqville and Denver", &["no place 'Qqqqville'"]),
        ("How green is Qqqqville in Vermont?", &["no place 'Qqqqville'"]),
        ("soil near qqqqville in vermont", &["no place 'qqqqville'"]),
        ("How dry is the Upper Valley, Texas?", &["no place", "'Upper Valley'"]),
        ("Is the Ohio River prone to floods?", &["no place 'Ohio River'"]),
        ("Describe Seattle in Texas.", &["Seattle, Washington is not in Texas"]),
        ("How dry is Lincoln County?", &["add the state", "'Lincoln County, Arkansas'"]),
        ("How cold is Ontario?", &["a part of Canada", "'Ontario, California'"]),
        ("How hot is Mexico?", &["is a country", "Mexico City"]),
        ("How cold is Toronto?", &["does not cover Canada", "'Toronto, Ohio'"]),
        ("How cold is Anchorage?", &["Anchorage, Alaska is outside demo", "'Anchorage, Kentucky'"]),
        ("how high is mount rainier", &["may be a landmark", "'Mount Rainier, Maryland'"]),
        ("How cold is the Gulf of Maine?", &["no place 'Gulf of Maine'"]),
        ("Was Boise wet in FY2010?", &["no sites in 2010"]),
        ("climate in paris", &["France is outside demo", "'Paris, Texas'"]),
        ("How high are the Ozarks in Ohio?", &["is not in Ohio"]),
        ("How wet is Hawaii?", &["outside demo", "the nearest that it covers"]),
        ("Describe (2.35, 48.86)", &["outside demo, whichever is the longitude"]),
        ("Describe 82.55N 35.6W", &["outside demo"]),
        ("How dry was Tucson in 2009?", &["2009", "its years are 2017,", "2023"]),
        ("How dry was Utah in 2009?", &["2009", "2017,", "2023"]),
        ("How has Tucson changed since 2001?", &["2001", "2017,"]),
        ("How dry will Tucson be next year?", &["its years are"]),
        ("Is it wet?", &["names no place", "at lon"]),
        ("", &["names no place"]),
        (&"Tucson ".repeat(200), &["at most 1000 characters"]),
    ] {
        assert_has(&ask(&s.db, "demo", "place", question).expect_err(question).to_string(), parts);
    }
    s.fails("ASK 'Is Tucson dry?' FROM demo WHERE year = 2020", &["takes no WHERE"]);
    s.run(
        "CREATE TABLE bare AS SELECT lon, lat FROM demo; CREATE TABLE nowhere AS SELECT \
         embedding FROM demo",
    );
    s.fails("ASK 'Is Tucson dry?' FROM bare", &["no embedding"]);
    s.fails("ASK 'Is Tucson dry?' FROM nowhere", &["no coordinates"]);
}

#[test]
fn words_that_only_look_like_places_are_passed_over() {
    let s = demo(1.0);
    s.run("CREATE PLACE 'Home farm' AT POINT(-72.3, 43.7)");
    for (question, expected) in [
        ("Did Hurricane Harvey flood Houston?", "flood_risk,Houston, Texas,NULL"),
        ("Can Merlot grow near Boise, according to NOAA?", "agriculture,Boise, Idaho,NULL"),
        ("is denver walkable", "profile,Denver, Colorado,NULL"),
        ("is the rain normal in columbus in general", "climate,Columbus, Ohio,NULL"),
        ("portland or seattle, which is wetter", "comparison,Portland, Oregon,Seattle, Washington"),
        ("What is home farm's soil like?", "soil,Home farm,NULL"),
        ("How wet is Fresno in the Central Valley?", "climate,Fresno, California,NULL"),
        ("Describe Roanoke (37.27, -79.94)", "profile,(-79.94, 37.27),NULL"),
        ("rainfall in VT", "climate,Vermont,NULL"),
        ("Is New York state hilly?", "terrain,New York,NULL"),
        ("How green is Grafton County, NH?", "vegetation,Grafton County, New Hampshire,NULL"),
        ("Which places in Oregon are like Boulder, CO?", "comparison,Boulder, Colorado,NULL"),
        ("How hot is West Texas?", "climate,western Texas (approximate),NULL"),
        ("Is L.A. hot?", "climate,Los Angeles, California,NULL"),
        (
            "The ndvi_mean of the Rockies in Utah",
            "vegetation,Rocky Mountains in Utah (approximate),NULL",
        ),
        ("Is Leadville, CO over 2000 m in altitude?", "terrain,Leadville, Colorado,NULL"),
    ] {
        let row = ask(&s.db, "demo", "intent, place, versus", question)
            .unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(
            Vec::from_iter(row.iter().map(Value::to_string)).join(","),
            expected,
            "{question}"
        );
    }
    let moved = s
        .numbers("SELECT lon, lat FROM (ASK 'How high is it 100 miles west of Denver?' FROM demo)");
    assert!(moved[0] < -105.0);
    assert_close(&[km((moved[0], moved[1]), (-104.9847, 39.73915))], &[160.93], 0.05);
}

#[test]
fn coverage_settles_the_order_of_coordinates_or_says_that_it_cannot() {
    let square = |row: Row| Row {
        lon: 30.0 + (row.id % 20) as f64,
        lat: 35.0 + (row.id / 20) as f64,
        ..row
    };
    let s = Scratch::with("t", &Vec::from_iter(landscape(500, 1, 4, 1).into_iter().map(square)));
    for written in ["(31, 55)", "55.0, 31.0", "55N 31E"] {
        assert_eq!(
            s.text(&format!("SELECT lon, lat FROM (ASK 'Describe {written}' FROM t)")),
            "31.0,55.0"
        );
    }
    s.fails(
        "ASK 'Describe (40, 45)' FROM t",
        &["either order", "cannot settle", "'lon 40, lat 45'"],
    );
    assert_eq!(s.text("SELECT lon, lat FROM (ASK 'Describe lat 40, lon 45' FROM t)"), "45.0,40.0");
}

#[test]
fn any_jumble_of_words_is_read_or_refused() {
    use rand::seq::IndexedRandom;
    let s = demo(2.0);
    let parts = Vec::from_iter(
        "in of the or and than vs like north eastern state County Lake New York Denver OR me VT 's ’ é İ ﬁ 東 \
         ( ) , . - ° ' \" 50 km 50km 35.6N -82.5 2019 lat lon since ago years Upper Valley USA ; \u{301}"
            .split(' '),
    );
    let (rng, mut read) = (&mut crate::support::rng(1), 0);
    for _ in 0..400 {
        let question = String::from_iter((0..7).flat_map(|_| {
            [*parts.choose(rng).unwrap(), *[" ", " ", " ", ""].choose(rng).unwrap()]
        }));
        match ask(&s.db, "demo", "place", &question) {
            Ok(_) => read += 1,
            Err(error) => assert_eq!(error.kind(), landql::ErrorKind::Invalid, "{question}"),
        }
    }
    assert!((10..390).contains(&read), "{read}");
}
