//! What the built-in answers say, against figures worked out here.

use std::sync::Arc;

use landql::arrow::array::{ArrayRef, Float32Array, Float64Array, Int64Array};

use super::{answer, ask, assert_has, demo};
use crate::support::{Row, Scratch, assert_close, cosine, km, landscape, ranked, real_file};

fn nearest(rows: &[Row], to: (f64, f64), year: i64) -> &Row {
    let away = |row: &&Row| km((row.lon, row.lat), to).to_bits();
    rows.iter().filter(|row| row.year == year).min_by_key(away).unwrap()
}

const OMAHA: (f64, f64) = (-95.94043, 41.25626);
const TULSA: (f64, f64) = (-95.99277, 36.15398);

/// A table `t` whose `precip_mm` follows an axis, and is missing at one site.
fn rainy(rows: &[Row], unmeasured: &Row) -> Scratch {
    let floats = |of: &dyn Fn(&Row) -> Option<f64>| {
        Arc::new(rows.iter().map(of).collect::<Float64Array>()) as ArrayRef
    };
    let mut columns = vec![
        ("lon".into(), floats(&|row| Some(row.lon))),
        ("lat".into(), floats(&|row| Some(row.lat))),
        (
            "year".into(),
            Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.year))) as _,
        ),
        ("precip_mm".into(), floats(&|row| (row.lon != unmeasured.lon).then(|| rain(row)))),
    ];

    let axis = |axis: usize| {
        Arc::new(Float32Array::from_iter_values(rows.iter().map(|row| row.vector[axis])))
    };
    columns.extend((0..8).map(|index| (format!("A{index:02}"), axis(index) as _)));
    let s = Scratch::new();
    s.insert_columns("t", columns);
    s
}

fn rain(row: &Row) -> f64 {
    500.0 + 1000.0 * f64::from(row.vector[2])
}

#[test]
fn an_answer_has_the_site_its_values_its_axes_and_its_likes() {
    let rows = landscape(400, 2, 8, 1);
    let site = nearest(&rows, OMAHA, 2020);
    let unmeasured = nearest(&rows, TULSA, 2021);
    let s = rainy(&rows, unmeasured);
    let question = "What is the flood risk near Omaha in 2020?";
    let statement = format!("ASK '{question}' FROM t");
    assert!(s.columns(&statement).starts_with("intent,place,lon,lat,year,answer,queries,source,"));

    let away = km(OMAHA, (site.lon, site.lat));
    assert_close(
        &s.numbers(&format!("SELECT lon, lat, site_lon, site_lat, distance_km FROM ({statement})")),
        &[OMAHA.0, OMAHA.1, site.lon, site.lat, away],
        1e-3,
    );

    let measured: Vec<_> = rows.iter().filter(|row| row.lon != unmeasured.lon).map(rain).collect();
    let below = measured.iter().filter(|value| **value < rain(site)).count() as f64 + 0.5;
    assert_has(
        &answer(&s, "t", question),
        &[
            &format!("{away:.*} km away", usize::from(away < 100.0)),
            &format!(
                "- Precipitation (precip_mm): {:.0} mm, {:.0}",
                rain(site),
                100.0 * below / measured.len() as f64
            ),
            "no variable for precipitation in the wettest month, runoff",
            "not a flood hazard rating",
        ],
    );

    assert_has(
        &answer(&s, "t", "Describe Omaha in 2020"),
        &["A02 rises with precipitation (rho +1.00"],
    );

    let alike = ranked(&rows, &site.vector, |row| row.year == 2020 && row.id != site.id);
    let text = answer(&s, "t", "Which places were like Omaha in 2020?");
    for (_, similarity) in &alike[..10] {
        assert_has(&text, &[&format!(": similarity {similarity:.3}")]);
    }

    let estimated = answer(&s, "t", "How much rain does Tulsa get?");
    assert_has(
        &estimated,
        &[
            &format!("gives an estimated {:.0} mm", rain(unmeasured)),
            "not measured here",
            "90% interval",
        ],
    );
    assert!(!estimated.contains("Measured"), "{estimated}");
    assert_has(
        &answer(&s, "t", "What is the soil like in Omaha?"),
        &["no variable about the soil"],
    );
}

#[test]
fn a_change_covers_every_year_and_is_ranked_among_all_sites() {
    let rows = landscape(300, 4, 8, 1);
    let s = Scratch::with("t", &rows);
    let first = nearest(&rows, OMAHA, 2020).id as usize;
    let change = |site: usize, from: usize, to: usize| {
        1.0 - cosine(&rows[site + from].vector, &rows[site + to].vector)
    };
    let text = answer(&s, "t", "How has Omaha changed?");

    for year in 2..4 {
        let step = change(first, year - 1, year);
        let all = change(first, 0, year);
        assert_has(
            &text,
            &[&format!(
                "- {}: embedding moved {step:.3} from {}, and {all:.3} from 2020",
                2020 + year,
                2019 + year
            )],
        );
    }

    assert_has(
        &text,
        &[
            "From 2020 to 2023",
            &format!("moved by {:.3}", change(first, 0, 3)),
            "the same v for every year",
        ],
    );

    let less = (0..300).filter(|site| change(4 * site, 0, 3) < change(first, 0, 3)).count();
    let queries = ask(&s.db, "t", "queries", "How has Omaha changed?").unwrap()[0].to_string();
    let ranking = queries.lines().find(|line| line.contains("AS percentile")).unwrap();
    assert_close(&s.numbers(ranking), &[(less as f64 + 0.5) / 3.0], 0.2);
    assert_has(
        &answer(&s, "t", "Omaha, 2021 vs 2022"),
        &["From 2021 to 2022", "- 2020:", "- 2023:"],
    );

    s.run("DELETE FROM t WHERE year > 2020");
    s.fails("ASK 'How has Omaha changed?' FROM t", &["only 2020", "cannot show change"]);
}

#[test]
fn two_places_are_compared_and_an_area_is_the_mean_of_its_rows() {
    let rows = landscape(400, 1, 8, 1);
    let s = rainy(&rows, &Row { lon: 0.0, ..rows[0].clone() });
    let omaha = nearest(&rows, OMAHA, 2020);
    let tulsa = nearest(&rows, TULSA, 2020);
    let way = if rain(omaha) > rain(tulsa) { "higher" } else { "lower" };
    assert_has(
        &answer(&s, "t", "Is Omaha wetter than Tulsa?"),
        &[&format!(
            "{way} at Omaha than at Tulsa: {:.0} mm against {:.0} mm",
            rain(omaha),
            rain(tulsa)
        )],
    );
    assert_has(
        &answer(&s, "t", "How alike are Omaha and Tulsa?"),
        &[&format!("their similarity is {:.3}", cosine(&omaha.vector, &tulsa.vector))],
    );

    // Colorado is a rectangle.
    let inside =
        |row: &&Row| (-109.05..-102.05).contains(&row.lon) && (37.0..41.0).contains(&row.lat);
    let state: Vec<_> = rows.iter().filter(inside).map(rain).collect();
    let mean = state.iter().sum::<f64>() / state.len() as f64;
    assert_has(
        &answer(&s, "t", "How wet is Colorado?"),
        &[&format!("over its {} sites", state.len()), &format!("is {mean:.0} mm")],
    );
    assert_has(&answer(&s, "t", "How wet is the Great Basin?"), &["outline is approximate"]);
    assert_has(
        &answer(&s, "t", "Describe (-80.12, 37.02)"),
        &["longitude -80.12, latitude 37.02, near", "Virginia"],
    );
}

#[test]
fn the_statements_behind_every_kind_of_answer_run_by_themselves() {
    let s = demo(2.0);
    for (question, verb) in [
        ("Is Coeur d'Alene prone to drought?", "avg(soil_moisture)"),
        ("Describe Coeur d'Alene", "INTERPRET DIMENSIONS OF"),
        ("Has eastern Oregon changed more than Iowa since 2019?", "avg(embedding)"),
        ("Find places like Boulder, CO in the Great Plains", "SIMILAR TO"),
        ("How green is Cape Cod in 2018?", "avg(ndvi"),
        ("What changed most in Texas?", "CHANGE FROM"),
        ("How many states are wetter than Ohio?", "GROUP BY"),
        ("What goes with rainfall in Texas?", "CORRELATE"),
    ] {
        let row = ask(&s.db, "demo", "answer, queries, source", question).unwrap();
        let text = row[0].to_string();
        let queries = row[1].to_string();
        assert_has(&queries, &[verb]);
        for statement in queries.lines() {
            // Cape Cod has no site, which a count shows.
            assert!(
                !s.rows(statement).is_empty() || statement.contains("'Cape Cod'"),
                "{statement}"
            );
        }
        assert_has(&text, &["Read as: ", "synthetic"]);
        assert!(
            row[2] == "builtin".into() && !text.contains("NaN") && !text.contains("NULL"),
            "{text}"
        );
    }
}

#[test]
fn the_real_tables_answer_with_no_setting_up() {
    let Some((counties, tracts)) =
        real_file("us_counties.parquet").zip(real_file("us_tracts.parquet"))
    else {
        return;
    };
    let s = Scratch::new();
    s.run(&format!("IMPORT '{counties}' INTO counties; IMPORT '{tracts}' INTO tracts"));
    assert_has(
        &answer(&s, "counties", "What is the flood risk near Hanover, NH in 2021?"),
        &["geoid 33009", "Grafton County, New Hampshire", "Precipitation (precip_2019_mm): 1,"],
    );
    assert_has(
        &answer(&s, "counties", "Places like Grafton County, NH in 2023"),
        &["New York (similarity 0.988"],
    );
    assert_has(
        &answer(&s, "counties", "Describe Iowa"),
        &["its 99 counties", "A50 falls with air temperature"],
    );
    s.fails("ASK 'How cold is Toronto?' FROM counties", &["does not cover Canada"]);
    assert_has(
        &answer(&s, "tracts", "How leafy is Louisiana?"),
        &["tree cover (tcc_mean)", "covers only"],
    );
    s.fails("ASK 'How green is Hanover, NH?' FROM tracts", &["outside tracts"]);
}
