//! Spatial predicates and nearest sites against brute force, over the whole globe.

use rand::RngExt;

use crate::support::{Row, Scratch, assert_close, km, rng};

fn globe() -> (Scratch, Vec<Row>) {
    let rng = &mut rng(1);
    let edges =
        [(180.0, 10.0), (-180.0, 11.0), (0.0, 90.0), (123.0, 90.0), (-45.0, -90.0), (10.0, 20.0)];
    let scattered: Vec<_> = (0..12_000)
        .map(|_| (rng.random_range(-180.0..180.0), rng.random_range(-90.0..90.0)))
        .collect();
    let row = |(id, (lon, lat)): (usize, (f64, f64))| Row {
        id: id as i64,
        lon,
        lat,
        year: 2020,
        v: 0.0,
        vector: (0..8).map(|_| rng.random()).collect(),
    };

    let rows: Vec<_> = edges.into_iter().chain(scattered).enumerate().map(row).collect();
    (Scratch::with("t", &rows), rows)
}

fn assert_selects(s: &Scratch, rows: &[Row], area: &str, inside: impl Fn(f64, f64) -> bool) {
    for (not, wanted) in [("", true), ("NOT", false)] {
        let expected: Vec<_> = rows
            .iter()
            .filter(|row| inside(row.lon, row.lat) == wanted)
            .map(|row| row.id as f64)
            .collect();
        assert_eq!(
            s.numbers(&format!("SELECT id FROM t WHERE {not} WITHIN {area} ORDER BY id")),
            expected,
            "{not} {area}"
        );
    }
}

#[test]
fn boxes() {
    let (s, rows) = globe();
    let check = |area: &str, inside: fn(f64, f64) -> bool| assert_selects(&s, &rows, area, inside);
    check("BOX(10, 20, 90, 60)", |lon, lat| {
        (10.0..=90.0).contains(&lon) && (20.0..=60.0).contains(&lat)
    });
    check("BOX(150, -30, -160, 30)", |lon, lat| {
        !(-160.0..150.0).contains(&lon) && lat.abs() <= 30.0
    });
    check("BOX(150, -30, 200, 30)", |lon, lat| {
        !(-160.0..150.0).contains(&lon) && lat.abs() <= 30.0
    });
    check("BOX(170, 0, 180, 20)", |lon, lat| {
        (lon >= 170.0 || lon == -180.0) && (0.0..=20.0).contains(&lat)
    });
    check("BOX(-20, 70, -10, 90)", |lon, lat| {
        lat == 90.0 || ((-20.0..=-10.0).contains(&lon) && lat >= 70.0)
    });
    check("BOX(-180, -90, 180, 90)", |_, _| true);
    check("BOX(0, -90, 360, 0)", |_, lat| lat <= 0.0);
}

#[test]
fn circles() {
    let (s, rows) = globe();
    for (centre, radius) in [
        ((179.5, 10.0), 900.0),
        ((0.0, 90.0), 1500.0),
        ((50.0, -88.0), 700.0),
        ((10.0, 20.0), 0.0),
        ((-70.0, 40.0), 15_000.0),
        ((0.0, 0.0), 30_000.0),
    ] {
        assert_selects(&s, &rows, &format!("{radius} KM OF POINT{centre:?}"), |lon, lat| {
            km(centre, (lon, lat)) <= radius
        });
    }
}

#[test]
fn polygons() {
    let (s, rows) = globe();
    let check = |wkt: &str, inside: fn(f64, f64) -> bool| {
        assert_selects(&s, &rows, &format!("POLYGON '{wkt}'"), inside)
    };
    check(
        "POLYGON((-60 -60, 90 -60, -60 90, -60 -60), (-5 -5, 5 -5, 5 5, -5 5, -5 -5))",
        |lon, lat| {
            lat == 90.0
                || (lon >= -60.0
                    && lat >= -60.0
                    && lon + lat <= 30.0
                    && !(lon.abs() < 5.0 && lat.abs() < 5.0))
        },
    );

    let pacific = |lon: f64, lat: f64| lon.abs() >= 160.0 && (0.0..=40.0).contains(&lat);
    check("POLYGON((160 0, -160 0, -160 40, 160 40, 160 0))", pacific);
    check("POLYGON((160 0, 200 0, 200 40, 160 40, 160 0))", pacific);
    check(
        "MULTIPOLYGON(((160 0, 180 0, 180 40, 160 40, 160 0)), ((-180 0, -160 0, -160 40, -180 \
         40, -180 0)))",
        pacific,
    );
    check("POLYGON((0 70, 120 70, -120 70, 0 70))", |_, lat| lat >= 70.0);
    check("POLYGON((-180 -90, 180 -90, 180 -60, -180 -60, -180 -90))", |_, lat| lat <= -60.0);
    check("POLYGON((-180 10, 60 10, 60 80, -180 80, -180 10))", |lon, lat| {
        (lon <= 60.0 || lon == 180.0) && (10.0..=80.0).contains(&lat)
    });

    let geojson = r#"{"type": "FeatureCollection", "features": [{"type": "Feature",
        "properties": {}, "geometry": {"type": "Polygon",
        "coordinates": [[[160, 0], [-160, 0], [-160, 40], [160, 40], [160, 0]]]}}]}"#;
    check(&s.file("area.geojson", geojson), pacific);
}

#[test]
fn a_point_resolves_to_the_nearest_site() {
    let (s, rows) = globe();
    let rng = &mut rng(2);
    let scattered =
        (0..100).map(|_| (rng.random_range(-180.0..180.0), rng.random_range(-90.0..90.0)));
    for point in [(179.999, -40.0), (-179.999, 50.0), (77.0, 89.9), (3.0, -89.95)]
        .into_iter()
        .chain(scattered)
    {
        let by_distance = |from: (f64, f64)| {
            let mut sites: Vec<_> =
                rows.iter().map(|row| (km(from, (row.lon, row.lat)), (row.lon, row.lat))).collect();
            sites.sort_by(|a, b| a.0.total_cmp(&b.0));
            sites
        };
        let (nearest, site) = by_distance(point)[0];
        let spacing = by_distance(site)[1..4].iter().map(|other| other.0).sum::<f64>() / 3.0;
        let query = format!("SELECT distance_km FROM t SIMILAR TO POINT{point:?} LIMIT 1");
        if nearest <= 3.0 * spacing {
            assert_close(&s.numbers(&query), &[nearest], 1e-6)
        } else {
            s.fails(&query, &["outside t"])
        }
    }
}
