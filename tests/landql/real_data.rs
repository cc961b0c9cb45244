//! Real AlphaEarth tables, against answers from NumPy, SciPy and scikit-learn.

use rand::RngExt;

use crate::support::{Scratch, assert_close, normal, real_file, rng};

const LOWER_48: &str = "FROM counties WHERE year = 2019 AND WITHIN BOX(-125, 24.5, -66.5, 49.5)";

fn load(file: &str, table: &str) -> Option<Scratch> {
    let scratch = Scratch::new();
    scratch.run(&format!("IMPORT '{}' INTO {table}", real_file(file)?));
    Some(scratch)
}

#[test]
fn the_counties_most_like_grafton() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    s.run("CREATE INDEX ON counties USING ivf");
    for plan in ["", "EXACT", "USING ivf"] {
        let query = format!(
            "FROM counties SIMILAR TO ROWS (geoid = '33009' AND year = 2023) {plan} WHERE year = \
             2023 LIMIT 6"
        );
        assert_eq!(s.text(&format!("SELECT geoid {query}")), "33009|36031|50023|33019|33003|23017");
        assert_close(
            &s.numbers(&format!("SELECT similarity {query}")),
            &[1.0, 0.988153, 0.987479, 0.986831, 0.986106, 0.982961],
            5e-6,
        );
    }
}

#[test]
fn correlations_on_the_counties() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    assert_eq!(s.text(&format!("SELECT count(*), count(tmean_2019_c) {LOWER_48}")), "3107,3106");

    let first = |what: &str, how: &str| {
        s.text(&format!(
            "SELECT x, round(r, 4), n FROM (CORRELATE {what} {LOWER_48} {how} LIMIT 1)"
        ))
    };
    assert_eq!(first("DIMENSIONS WITH precip_2019_mm", ""), "A57,0.6958,3106");
    assert_eq!(first("A00 WITH precip_2019_mm", ""), "A00,-0.6307,3106");
    assert_eq!(first("DIMENSIONS WITH tmean_2019_c", ""), "A50,-0.7722,3106");
    assert_eq!(first("A50 WITH tmean_2019_c", "CONTROLLING FOR lat"), "A50,-0.5521,3106");

    let pc2 = |how: &str| {
        s.numbers(&format!(
            "SELECT abs(r) FROM (CORRELATE PC2 WITH tmean_2019_c {LOWER_48} USING pearson {how})"
        ))[0]
    };
    assert_close(&[pc2(""), pc2("CONTROLLING FOR lat")], &[0.634, 0.039], 0.001);
}

#[test]
fn ridge_on_the_counties() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    let scores = |columns: &str, target: &str, how: &str| {
        s.numbers(&format!("SELECT {columns} FROM (VALIDATE {target} {LOWER_48} {how})"))
    };
    assert_close(
        &scores("r2_random, r2_spatial, r", "tmean_2019_c", ""),
        &[0.992, 0.990, 0.995],
        0.001,
    );
    assert_close(&scores("r", "tmean_2019_c", "CONTROLLING FOR lat"), &[0.954], 0.003);
    assert_close(
        &scores("r2_spatial", "tmean_2019_c", "OPTIONS (buffer_km = 96)"),
        &[0.988],
        0.001,
    );
    assert_close(&scores("r2_random", "precip_2019_mm", ""), &[0.861], 0.003);
    assert_close(&scores("r2_spatial", "precip_2019_mm", ""), &[0.82], 0.015);
    assert_close(
        &scores("r2_spatial", "precip_2019_mm", "OPTIONS (buffer_km = 96)"),
        &[0.75],
        0.025,
    );
    assert_close(&scores("coverage", "VARIABLES", ""), &[0.9, 0.9], 0.03);
}

#[test]
fn a_forest_on_the_counties() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    let query = format!(
        "VALIDATE tmean_2019_c, precip_2019_mm {LOWER_48} USING forest \
         OPTIONS (trees = 100, leaf = 5)"
    );
    assert_close(&s.numbers(&format!("SELECT r2_spatial FROM ({query})")), &[0.965, 0.855], 0.012);
}

#[test]
fn land_cover_is_learned_from_a_few_dozen_pixels() {
    let Some(s) = load("as-users-save-them/ee_export_california_coast_2024.csv", "px") else {
        return;
    };
    s.run(
        "CREATE MODEL cover AS PREDICT dw_label FROM px WHERE rowid % 15 = 0 \
         OPTIONS (task = 'classify')",
    );
    let accuracy = s.numbers(
        "SELECT avg((predicted = dw_label)::int) \
         FROM (PREDICT USING MODEL cover FOR px WHERE rowid % 15 > 0)",
    )[0];

    let commonest =
        s.numbers("SELECT count(*) / 720 FROM px GROUP BY dw_label ORDER BY 1 DESC LIMIT 1")[0];
    assert!(accuracy > commonest + 0.2, "{accuracy} against {commonest}");
}

#[test]
fn random_folds_flatter_elevation_on_the_tracts() {
    let Some(s) = load("us_tracts.parquet", "tracts") else { return };
    let expected = [
        ("elev_mean", 0.954, 0.68..0.84, 0.54..0.63, 0.48..0.68),
        ("ndvi_mean", 0.971, 0.92..0.96, 0.85..0.90, 0.73..0.92),
        ("tcc_mean", 0.981, 0.94..0.96, 0.86..0.91, 0.81..0.90),
    ];

    for (target, random, grid, buffered, whole) in expected {
        assert_close(
            &s.numbers(&format!("SELECT r2_random FROM (VALIDATE {target} FROM tracts)")),
            &[random],
            0.002,
        );
        // One dealing of so few blocks is a matter of luck, so the mean of several is compared.
        let designs = [
            ("block_deg = 2", grid),
            ("block_deg = 2, buffer_km = 96", buffered),
            ("folds = 5", whole),
        ];
        for (design, range) in designs {
            let score = |seed| {
                s.numbers(&format!(
                    "SELECT r2_spatial FROM (VALIDATE {target} FROM tracts \
                    OPTIONS ({design}, seed = {seed}))"
                ))[0]
            };
            let mean = (0..5).map(score).sum::<f64>() / 5.0;
            assert!(range.contains(&mean), "{target} with {design}: {mean}");
        }
    }
}

/// Makes `noisy`: the tracts, with one random number for each metro area in each of some columns.
fn add_noise_by_metro(s: &Scratch, columns: usize) {
    let rng = &mut rng(1);
    let metros = s.rows("SELECT DISTINCT msa FROM tracts ORDER BY 1");
    let column = |index: usize| {
        let case = |metro: &Vec<_>| format!("WHEN '{}' THEN {}", metro[0], normal(rng));
        let cases: Vec<String> = metros.iter().map(case).collect();
        format!("CASE msa {} END AS noise{index}", cases.join(" "))
    };
    let columns: Vec<String> = (0..columns).map(column).collect();
    s.run(&format!(
        "CREATE TABLE noisy AS SELECT lon, lat, embedding, {} FROM tracts",
        columns.join(", ")
    ));
}

#[test]
fn noise_for_each_metro_area_scores_nothing_and_correlates_with_nothing() {
    let Some(s) = load("us_tracts.parquet", "tracts") else { return };
    add_noise_by_metro(&s, 30);
    let scores =
        s.numbers("SELECT avg(r2_random), median(r2_spatial) FROM (VALIDATE VARIABLES FROM noisy)");
    assert!(scores[0] > 0.6 && scores[1] < 0.0, "{scores:?}");

    for method in ["spearman", "pearson"] {
        let excluding_zero = s.numbers(&format!(
            "SELECT avg((low > 0 OR high < 0)::int) FROM (CORRELATE DIMENSIONS WITH VARIABLES \
             FROM noisy USING {method} OPTIONS (intervals = true))"
        ));
        assert_close(&excluding_zero, &[0.05], 0.035);
    }
}

#[test]
fn a_few_metro_areas_of_any_sizes_are_left_out_whole() {
    let Some(s) = load("us_tracts.parquet", "tracts") else { return };
    for metros in
        ["'New York', 'Modesto', 'Duluth'", "'Baton', 'Jackson_MS', 'Montgomery', 'Atlanta'"]
    {
        let folds_of_each = format!(
            "SELECT DISTINCT count(DISTINCT fold) \
             FROM (PREDICT elev_mean FROM tracts WHERE msa IN ({metros})) GROUP BY msa"
        );
        assert_eq!(s.text(&folds_of_each), "1", "{metros}");
    }
}

#[test]
fn intervals_hold_in_a_metro_area_that_the_fit_has_not_seen() {
    let Some(s) = load("us_tracts.parquet", "tracts") else { return };
    let metros = s.rows("SELECT DISTINCT msa FROM tracts");
    let mut coverage = [0.0; 4];
    for metro in &metros {
        let metro = &metro[0];
        s.run(&format!(
            "CREATE OR REPLACE MODEL m AS PREDICT elev_mean, ndvi_mean, slope_mean, tcc_mean \
             FROM tracts WHERE msa <> '{metro}'"
        ));
        let own = s.numbers(&format!(
            "SELECT avg((measured BETWEEN low AND high)::int) \
             FROM (PREDICT USING MODEL m FOR tracts WHERE msa = '{metro}') \
             GROUP BY variable ORDER BY variable"
        ));
        for (mean, own) in coverage.iter_mut().zip(own) {
            *mean += own / metros.len() as f64;
        }
    }

    assert!(coverage.iter().all(|&mean| mean >= 0.85), "{coverage:?}");
    assert!(coverage.iter().sum::<f64>() / 4.0 < 0.95, "{coverage:?}");
}

#[test]
fn intervals_from_2019_hold_in_the_other_years() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    s.run(&format!("CREATE MODEL m AS PREDICT tmean_2019_c {LOWER_48}"));
    let by_year = s.numbers(
        "SELECT avg((measured BETWEEN low AND high)::int) FROM (PREDICT USING MODEL m FOR counties \
         WHERE WITHIN BOX(-125, 24.5, -66.5, 49.5)) GROUP BY year ORDER BY year",
    );
    assert!(
        by_year.len() == 8 && by_year.iter().all(|own| (0.85..0.97).contains(own)),
        "{by_year:?}"
    );
}

#[test]
fn probabilities_from_2019_match_the_accuracy_in_the_other_years() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    s.run(
        "CREATE TABLE zones AS SELECT *, floor(tmean_2019_c / 3)::text AS band FROM counties \
         WHERE WITHIN BOX(-125, 24.5, -66.5, 49.5)",
    );
    let gaps = s.numbers(
        "SELECT avg(probability) - avg((predicted = measured)::int) \
         FROM (PREDICT band FROM zones WHERE year = 2019 FOR zones) GROUP BY year",
    );
    assert_close(&gaps, &[0.0; 8], 0.08);
}

#[test]
fn patches_of_random_classes_are_guessed_at_chance() {
    let Some(s) = load("cascadia_west.parquet", "cells") else { return };
    let rng = &mut rng(2);
    let mut accuracy = 0.0;
    for _ in 0..5 {
        let mut cases = String::new();
        for patch in 0..12 {
            let centre = s.numbers(&format!(
                "SELECT lon, lat FROM cells WHERE rowid = {}",
                rng.random_range(0..67_688)
            ));
            cases += &format!(
                " WHEN rowid IN (SELECT rowid FROM cells \
                 ORDER BY distance_km(lon, lat, {}, {}) LIMIT 60) THEN 'class {}'",
                centre[0],
                centre[1],
                patch % 3
            );
        }
        let labelled = format!("(SELECT *, CASE {cases} END AS label FROM cells)");
        accuracy += s
            .numbers(&format!("SELECT accuracy_spatial FROM (VALIDATE label FROM {labelled})"))[0]
            / 5.0;
    }

    assert!(accuracy < 0.38, "{accuracy}");
}

#[test]
fn crops_get_probabilities_that_match_their_accuracy() {
    let Some(s) = load("cropharvest.parquet", "crops") else { return };
    let accuracy_and_probability = |how: &str| {
        s.numbers(&format!(
            "SELECT avg((predicted = measured)::int), avg(probability) \
             FROM (PREDICT crop FROM crops {how})"
        ))
    };

    for how in ["", "USING knn", "USING forest OPTIONS (trees = 40)", "OPTIONS (block_deg = 2)"] {
        let found = accuracy_and_probability(how);
        assert!((found[0] - found[1]).abs() < 0.1, "{how}: {found:?}");
    }

    for design in ["seed = 0", "block_deg = 2"] {
        let tuned = accuracy_and_probability(&format!("USING knn OPTIONS ({design})"))[0];
        let five = accuracy_and_probability(&format!("USING knn OPTIONS ({design}, k = 5)"))[0];
        assert!(tuned > five - 0.02, "{design}: {tuned} against {five}");
    }
}

/// The counties are from an atlas. Few of these towns have their own county's site nearest.
#[test]
fn towns_get_their_counties_with_or_without_the_key() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    s.run("CREATE TABLE bare AS SELECT geoid AS label, lon, lat, year, embedding FROM counties");
    for (town, geoid) in [
        ("San Francisco, CA", "06075"),
        ("Key West, FL", "12087"),
        ("Atlantic City, NJ", "34001"),
        ("Bossier City, LA", "22015"),
        ("Blacksburg, VA", "51121"),
        ("Radford, VA", "51750"),
        ("Baltimore, MD", "24510"),
        ("Clayton, MO", "29189"),
        ("Washington, DC", "11001"),
        ("Greenwich, CT", "09001"),
        ("Reno, NV", "32031"),
        ("Unalaska, AK", "02016"),
    ] {
        for (column, table) in [("geoid", "counties"), ("label", "bare")] {
            let query = format!("SELECT {column} FROM {table} SIMILAR TO PLACE '{town}' LIMIT 1");
            assert_eq!(s.text(&query), geoid, "{town} in {table}");
        }
    }

    let lacking = s.run("SELECT geoid FROM counties SIMILAR TO PLACE 'Hooper Bay, AK'");
    assert!(lacking.contains("no row stands for Kusilvak Census Area"), "{lacking}");
}

#[test]
fn hanover_is_answered_by_its_own_county() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    let notes = s.run("INTERPRET PLACE 'Hanover, NH' FROM counties");
    assert!(
        notes.contains("Grafton County") && notes.contains("33009") && notes.contains("in 2024"),
        "{notes}"
    );

    let at = "FROM (PREDICT tmean_2019_c FROM counties AT POINT(-72.29, 43.70))";
    assert_eq!(
        s.text(&format!(
            "SELECT geoid, year, measured, low < measured AND measured < high, applicable {at}"
        )),
        "33009,2024,5.38,true,true"
    );

    let interpreted = s.numbers(
        "SELECT estimated, percentile FROM (INTERPRET PLACE 'Hanover, \
        NH' FROM counties) WHERE variable = 'tmean_2019_c'",
    );
    let colder = s.numbers(
        "SELECT 100 * avg(CASE WHEN tmean_2019_c = 5.38 THEN 0.5 ELSE \
        (tmean_2019_c < 5.38)::int END) FROM counties",
    );
    assert_close(&interpreted, &[s.numbers(&format!("SELECT predicted {at}"))[0], colder[0]], 1e-9);
}

#[test]
fn the_counties_cover_the_us_and_no_other_country() {
    let Some(s) = load("us_counties.parquet", "counties") else { return };
    let near =
        |place: &str| format!("SELECT geoid FROM counties SIMILAR TO PLACE '{place}' LIMIT 1");
    for place in [
        "Detroit",
        "El Paso",
        "San Diego",
        "Buffalo",
        "Niagara Falls, NY",
        "Key West",
        "Blaine, WA",
        "Madawaska",
        "Nome",
        "Honolulu",
        "Juneau",
    ] {
        assert_eq!(s.rows(&near(place)).len(), 1, "{place}");
    }

    for place in [
        "Toronto",
        "Toronto, Canada",
        "Windsor, Ontario",
        "Vancouver, BC",
        "Montreal",
        "Tijuana",
        "Ciudad Juárez",
        "Paris, France",
        "Havana, Cuba",
    ] {
        s.fails(&near(place), &["outside"]);
    }

    assert!(s.run(&near("Paris")).contains("taken as Paris, Texas"));
    s.fails("SELECT * FROM counties SIMILAR TO POINT(43.7, -72.29)", &["km away", "swapped"]);
    assert_eq!(
        s.text("SELECT DISTINCT geoid FROM counties WHERE WITHIN BOX(170, 50, -170, 55)"),
        "02016"
    );
}

#[test]
fn files_as_users_save_them_import_without_options() {
    let files = [
        ("ee_export_amazon_forest_2024.csv", "720,0"),
        ("ee_export_california_coast_2024.csv", "720,0"),
        ("ee_export_iowa_ag_2024.csv", "720,0"),
        ("biosamples_global.csv.zip", "2999,132"),
        ("list_column.tsv", "203,0"),
        ("wide_years_new_hampshire.csv", "80,0"),
        ("short_row.csv", "5,1"),
        ("no_coordinates_mexico.csv", "32,0"),
        ("clay_768d.gpq", "417,0"),
    ];

    let s = Scratch::new();
    for (index, (file, counts)) in files.into_iter().enumerate() {
        let Some(path) = real_file(&format!("as-users-save-them/{file}")) else { return };
        assert_eq!(s.text(&format!("IMPORT '{path}' INTO t{index}")), counts, "{file}");
        assert_eq!(
            s.text(&format!("SELECT similarity FROM t{index} SIMILAR TO ROWS (rowid = 0) LIMIT 1")),
            "1.0",
            "{file}"
        );
    }

    assert!(s.text("DESCRIBE t2").contains("8-bit codes"));
    assert_eq!(
        s.text("SELECT min(year), max(year), count(DISTINCT GEOID) FROM t5"),
        "2017,2024,10"
    );
    assert_eq!(s.text(r#"SELECT "system:index" FROM t7 WHERE rowid = 0"#), "00020000000000000098");
    assert_eq!(
        s.text(
            "SELECT count(*) FROM t8 WHERE WITHIN BOX(-167.2, 64.8, -164.8, 65.9) AND \
        A767 IS NOT NULL"
        ),
        "417"
    );
    s.fails("SELECT year FROM t4", &["no column year"]);
}
