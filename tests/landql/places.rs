//! Which sites are taken for counties, and what is known of counties and coasts.

use landql_geo::Point;
use landql_geo::places::{County, KeyedSite, coast_km, match_counties};
use rand::{RngExt, SeedableRng};

fn counties_of(state: &str) -> Vec<&'static County> {
    County::all().iter().filter(|county| county.state == state).collect()
}

fn site(point: Point, key: Option<u32>) -> KeyedSite {
    KeyedSite { point, keys: key.map(|key| i64::from(key).into()).into_iter().collect() }
}

/// The codes of the counties that some sites are matched to.
fn matched(sites: impl IntoIterator<Item = KeyedSite>) -> Option<Vec<Option<u32>>> {
    let counties = match_counties(&sites.into_iter().collect::<Vec<_>>())?;
    Some(counties.into_iter().map(|county| Some(county?.fips)).collect())
}

#[test]
fn centres_are_their_counties_with_or_without_codes() {
    let sparse = County::all().iter().step_by(97).collect();
    for counties in
        [counties_of("Virginia"), counties_of("Alaska"), counties_of("Delaware"), sparse]
    {
        let codes = Some(counties.iter().map(|county| Some(county.fips)).collect());
        assert_eq!(matched(counties.iter().map(|c| site(c.centre, Some(c.fips)))), codes);
        assert_eq!(matched(counties.iter().map(|c| site(c.centre, None))), codes);
        // Numbers that are other counties' codes by chance are no key.
        assert_eq!(
            matched(counties.iter().map(|c| site(c.centre, Some(c.fips % 1000 + 6000)))),
            codes
        );
    }
}

#[test]
fn codes_that_fill_a_state_need_no_centres() {
    let iowa = counties_of("Iowa");
    let off_centre = |county: &County| county.centre.moved(1.0, 12.0);
    let codes = iowa.iter().map(|county| Some(county.fips)).collect();
    assert_eq!(matched(iowa.iter().map(|c| site(off_centre(c), Some(c.fips)))), Some(codes));
    assert_eq!(matched(iowa.iter().map(|c| site(off_centre(c), None))), None);
    assert_eq!(matched(iowa.iter().step_by(2).map(|c| site(off_centre(c), Some(c.fips)))), None);
}

/// Iowa's counties are themselves nearly a grid, of about 0.47 by 0.35 degrees.
#[test]
fn grids_and_plots_are_not_counties_though_they_carry_their_codes() {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
    let mut tables: Vec<Vec<Point>> = Vec::new();
    for step in [0.1, 0.25, 0.5, 1.0] {
        let at = |index: i32| Point {
            lon: -96.0 + step * f64::from(index % 6),
            lat: 41.0 + step * f64::from(index / 6),
        };
        tables.push((0..30).map(at).collect());
    }
    for count in [1, 2, 3, 5, 10, 30, 100, 300].repeat(10) {
        let mut plot =
            || Point { lon: rng.random_range(-96.0..-91.5), lat: rng.random_range(40.7..43.4) };
        tables.push((0..count).map(|_| plot()).collect());
    }

    for points in tables {
        let code = |point| County::at(point).map_or(0, |county| county.fips);
        assert_eq!(matched(points.iter().map(|&at| site(at, Some(code(at))))), None, "{points:?}");
    }
}

#[test]
fn coastal_counties_are_those_on_the_sea() {
    let coastal = |state| {
        let counties = counties_of(state).into_iter().filter(|county| county.is_coastal());
        counties.map(|county| county.name.trim_end_matches(" County")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(coastal("Maine"), "Cumberland Hancock Knox Lincoln Sagadahoc Waldo Washington York");
    assert_eq!(coastal("Oregon"), "Clatsop Coos Curry Douglas Lane Lincoln Tillamook");
    for inland in ["Michigan", "Arizona", "Vermont"] {
        assert_eq!(coastal(inland), "");
    }
}

#[test]
fn the_coast_is_as_far_as_on_a_map() {
    for (place, lon, lat, km) in [
        ("Portland Head Light", -70.2079, 43.6231, 0.0..0.5),
        ("Chicago", -87.63, 41.88, 900.0..1000.0),
        ("Paris", 2.35, 48.86, 140.0..160.0),
        ("Point Nemo", -123.39, -48.88, 2600.0..2800.0),
        ("Taveuni, at 180 degrees", 180.0, -16.85, 0.0..10.0),
    ] {
        let found = coast_km(Point { lon, lat });
        assert!(km.contains(&found), "{place} is {found} km from the coast");
    }
}
