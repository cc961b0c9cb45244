//! `ESTIMATE`: against a published table, and on the way from a map through `SAMPLE` to its areas.

use crate::support::{Row, Scratch, assert_close, normal, on_threads, rng};

/// The example of Olofsson and others (2014): each class's pixels, and its sample's true classes.
const EXAMPLE: [(usize, [usize; 4]); 4] = [
    (200_000, [66, 0, 5, 4]),
    (150_000, [0, 55, 8, 12]),
    (3_200_000, [1, 0, 153, 11]),
    (6_450_000, [2, 1, 9, 313]),
];

/// Its areas in hectares, each with the half-width of its interval.
const PUBLISHED: [f64; 8] = [21158., 6158., 11686., 3756., 285770., 15510., 581386., 16282.];

/// The example as a table `t`, in which an unlabelled row stands for at most so many pixels.
fn example(pixels_in_row: usize) -> Scratch {
    let mut text = String::from("predicted,truth,ha\n");
    for (class, (pixels, truths)) in EXAMPLE.into_iter().enumerate() {
        for (truth, count) in truths.into_iter().enumerate() {
            text += &format!("c{class},c{truth},0.09\n").repeat(count);
        }
        let rest = pixels - truths.iter().sum::<usize>();
        for start in (0..rest).step_by(pixels_in_row) {
            text += &format!("c{class},,{}\n", 0.09 * pixels_in_row.min(rest - start) as f64);
        }
    }

    let s = Scratch::new();
    s.run(&format!("IMPORT '{}' INTO t", s.file("t.csv", text)));
    s
}

#[test]
fn the_published_areas_are_matched_to_the_hectare() {
    let estimate = "ESTIMATE truth FROM t GIVEN predicted OPTIONS (area = ha)";
    for pixels_in_row in [usize::MAX, 500] {
        let s = example(pixels_in_row);
        let areas = format!("SELECT round(area_ha), round((high - low) / 2) FROM ({estimate})");
        assert_eq!(s.numbers(&areas), PUBLISHED);
        assert_eq!(on_threads(1, || s.rows(estimate)), on_threads(3, || s.rows(estimate)));
    }
}

/// The paper's equations 6 and 7 give the variances from the counts.
#[test]
fn accuracies_follow_the_published_equations() {
    let rows = |stratum: usize| EXAMPLE[stratum].1.iter().sum::<usize>() as f64;
    let pixels = |stratum: usize| EXAMPLE[stratum].0 as f64;
    let share = |stratum: usize, class: usize| EXAMPLE[stratum].1[class] as f64 / rows(stratum);
    let variance = |stratum: usize, class: usize| {
        share(stratum, class) * (1.0 - share(stratum, class)) / (rows(stratum) - 1.0)
    };

    let mut expected = Vec::new();
    for class in 0..4 {
        let users = share(class, class);
        let true_pixels: f64 = (0..4).map(|stratum| pixels(stratum) * share(stratum, class)).sum();
        let producers = pixels(class) * users / true_pixels;
        let term = |stratum: usize| {
            let factor = if stratum == class { 1.0 - producers } else { producers };
            (pixels(stratum) * factor / true_pixels).powi(2) * variance(stratum, class)
        };
        let producers_variance: f64 = (0..4).map(term).sum();
        expected.extend([users, users - 1.96 * variance(class, class).sqrt()]);
        expected.extend([producers, producers - 1.96 * producers_variance.sqrt()]);
        expected.extend([0.09 * pixels(class), rows(class)]);
    }

    let s = example(usize::MAX);
    let query = "SELECT users_accuracy, users_low, producers_accuracy, producers_low, mapped_ha, n \
        FROM (ESTIMATE truth FROM t GIVEN predicted OPTIONS (area = ha))";
    assert_close(&s.numbers(query), &expected, 1e-6);
    assert!(s.run(query).contains("overall accuracy is 0.947 (95% interval 0.928 to 0.965)"));
}

/// A synthetic raster `px` of 60 by 60 pixels in degrees. Its true `cover` and `height`
/// show in the embedding, with noise. `plots` has the cover of a strip along one side.
fn scene() -> Scratch {
    let rng = &mut rng(1);
    let mut rows = Vec::new();
    for id in 0..3600 {
        let v = normal(rng);
        let vector = [v + 0.5 * normal(rng), 3.0, normal(rng), normal(rng)].map(|axis| axis as f32);
        let lon = 10.0 + (id % 60) as f64 / 8.0;
        let lat = 50.0 + (id / 60) as f64 / 8.0;
        rows.push(Row { id, lon, lat, year: 2024, v, vector: vector.into() });
    }

    let s = Scratch::with("raw", &rows);
    let path = s.path("scene.tif");
    s.run(&format!(
        "EXPORT (SELECT lon, lat, A00 AS a, A01 AS b, A02 AS c, A03 AS d FROM raw) TO '{path}'; \
         IMPORT '{path}' INTO pixels OPTIONS (embedding = '*'); \
         CREATE TABLE px AS SELECT pixels.*, raw.id, raw.v, 2024 AS year \
           FROM pixels JOIN raw USING (lon, lat)"
    ));
    s.run(
        "CREATE TABLE ground AS SELECT id, lon, lat, 20 + 5 * v AS height, \
           CASE WHEN v > 1.3 THEN 'wood' WHEN v > 0 THEN 'crop' ELSE 'grass' END AS cover FROM px; \
         CREATE TABLE plots AS SELECT lon, lat, cover FROM ground WHERE id < 360; \
         CREATE MODEL m AS PREDICT cover FROM px JOIN plots USING (lon, lat); \
         CREATE TABLE map AS PREDICT USING MODEL m FOR px",
    );
    s
}

#[test]
fn a_sample_that_is_labelled_in_a_file_gives_the_true_areas() {
    let s = scene();
    s.run("CREATE TABLE s AS SAMPLE 500 FROM map BY predicted");
    let true_areas = s.numbers(
        "SELECT sum(px.area_ha) FROM px JOIN ground USING (id) GROUP BY cover ORDER BY cover",
    );

    let mut answers = Vec::new();
    for name in ["s.csv", "s.geojson"] {
        let path = s.path(name);
        s.run(&format!(
            "EXPORT (SELECT s.*, upper(cover) AS truth FROM s JOIN ground USING (id)) TO '{path}'; \
             DROP TABLE IF EXISTS labels; IMPORT '{path}' INTO labels; \
             CREATE OR REPLACE TABLE filled AS SELECT * FROM map; \
             EXPORT (SELECT lon, lat, truth FROM labels) TO '{path}'; \
             IMPORT '{path}' INTO filled JOIN ON (lon, lat)"
        ));
        for from in [
            "map LEFT JOIN labels ON map NEAREST labels",
            "map LEFT JOIN labels USING (lon, lat) WHERE year = 2024 AND predicted <> ''",
            "(PREDICT USING MODEL m FOR px) p LEFT JOIN labels ON p NEAREST labels",
            "(SELECT * FROM map LEFT JOIN labels USING (lon, lat))",
            "filled",
        ] {
            let query =
                format!("SELECT low, high FROM (ESTIMATE truth FROM {from} GIVEN predicted)");
            answers.push(s.numbers(&query));
        }
    }

    for (from, words) in [
        ("map JOIN labels ON map NEAREST labels", "of the sample alone"),
        ("map LEFT JOIN labels USING (lon, lat) WHERE truth <> 'cloud'", "of the sample alone"),
        ("labels LEFT JOIN map ON map NEAREST labels", "name the map first"),
    ] {
        s.fails(&format!("ESTIMATE truth FROM {from} GIVEN predicted"), &[words]);
    }
    s.run("ESTIMATE cover FROM map JOIN ground USING (id) GIVEN predicted");

    for answer in &answers {
        assert_close(answer, &answers[0], 1e-3);
    }
    assert_eq!(answers[0].len(), 6);
    for (interval, area) in answers[0].chunks(2).zip(true_areas) {
        assert!(interval[0] < area && area < interval[1], "{area} is not in {interval:?}");
    }
}

#[test]
fn training_rows_are_refused_however_they_come() {
    let s = scene();
    s.run(
        "CREATE TABLE known AS SELECT * FROM px LEFT JOIN plots USING (lon, lat); \
         CREATE TABLE fitted AS PREDICT cover FROM known; \
         CREATE TABLE mixed AS SELECT lon, lat, cover FROM ground WHERE id < 100 OR id % 11 = 0",
    );
    for (truth, from) in [
        ("measured", "(PREDICT cover FROM known)"),
        ("measured", "fitted"),
        ("cover", "fitted"),
        ("cover", "(PREDICT USING MODEL m FOR px) p LEFT JOIN plots ON p NEAREST plots"),
        ("cover", "(PREDICT cover FROM known FOR px) p LEFT JOIN plots USING (lon, lat)"),
        ("cover", "map LEFT JOIN plots USING (lon, lat)"),
        ("cover", "map JOIN plots USING (lon, lat)"),
        ("cover", "map LEFT JOIN mixed USING (lon, lat)"),
    ] {
        let query = format!("ESTIMATE {truth} FROM {from} GIVEN predicted");
        s.fails(&query, &["training rows", "SAMPLE"]);
    }

    // Plots that have embeddings of their own, and are off their pixels' centres.
    s.run(
        "CREATE TABLE visits AS SELECT lon + 0.01 AS lon, lat, embedding, cover \
         FROM px JOIN ground USING (lon, lat) WHERE px.id % 23 = 0",
    );
    s.fails(
        "ESTIMATE cover FROM (PREDICT cover FROM visits FOR px) p \
         LEFT JOIN visits ON p NEAREST visits GIVEN predicted",
        &["100% of the labelled rows are training rows"],
    );

    s.run("ESTIMATE cover FROM map LEFT JOIN mixed USING (lon, lat) GIVEN predicted OPTIONS (model = NULL)");

    // A tenth of a random sample falls on training rows. Its truth has the name of theirs.
    s.run(
        "CREATE TABLE s AS SELECT drawn.lon, drawn.lat, ground.cover, fold \
         FROM (SAMPLE 400 FROM fitted BY predicted) drawn JOIN ground USING (id)",
    );
    assert!(s.numbers("SELECT count(fold) FROM s")[0] > 20.0);
    let query = "ESTIMATE cover FROM fitted LEFT JOIN s USING (lon, lat) GIVEN predicted";
    assert_eq!(s.text(&format!("SELECT sum(n) FROM ({query})")), "400");
}

#[test]
fn whole_polygons_are_refused_and_a_clipped_map_is_not() {
    let s = scene();
    let fields = "cover,geometry\n\
        wood,\"POLYGON((11 52, 13 52, 13 54, 11 54, 11 52))\"\n\
        crop,\"POLYGON((14 52, 17 52, 17 57, 14 57, 14 52))\"\n";
    s.run(&format!("IMPORT '{}' INTO fields", s.file("fields.csv", fields)));
    s.fails(
        "ESTIMATE cover FROM map LEFT JOIN fields ON map WITHIN fields GIVEN predicted",
        &["all the pixels of 2 polygons", "SAMPLE"],
    );

    let clipped = "map JOIN fields ON map WITHIN fields";
    s.run(&format!(
        "CREATE TABLE s AS SELECT id, ground.cover AS truth \
         FROM (SAMPLE 200 FROM {clipped} BY predicted) JOIN ground USING (id)"
    ));
    let query = format!("ESTIMATE truth FROM {clipped} LEFT JOIN s USING (id) GIVEN predicted");
    assert_close(
        &s.numbers(&format!("SELECT sum(area_ha) FROM ({query})")),
        &s.numbers(&format!("SELECT sum(area_ha) FROM {clipped}")),
        1e-3,
    );
}

#[test]
fn an_amount_is_the_maps_mean_plus_the_mean_error_of_each_stratum() {
    let s = scene();
    s.run(
        "CREATE TABLE heights AS SELECT lon, lat, 12 + 3 * A00 AS predicted, predicted > 17 AS tall \
           FROM px; \
         CREATE TABLE simple AS SELECT * FROM (SAMPLE 200 FROM heights) JOIN ground USING (lon, lat); \
         CREATE TABLE banded AS SELECT * FROM (SAMPLE 200 FROM heights BY tall OPTIONS (minimum = 100)) \
           JOIN ground USING (lon, lat)",
    );
    let estimate = |sample: &str, options: &str| {
        format!(
            "SELECT mean, high - mean, total FROM (ESTIMATE height \
             FROM heights LEFT JOIN {sample} USING (lon, lat) GIVEN predicted OPTIONS ({options}))"
        )
    };

    let mapped = s.numbers("SELECT avg(predicted) FROM heights")[0];
    let errors = "avg(height - predicted), variance(height - predicted) / count(*)";
    let simple = s.numbers(&format!("SELECT {errors} FROM simple"));
    let mean = mapped + simple[0];
    let expected = [mean, 1.96 * simple[1].sqrt(), mean * 7200.0];
    assert_close(&s.numbers(&estimate("simple", "area = 2")), &expected, 1e-6);

    let tall = s.numbers("SELECT avg(tall::integer) FROM heights")[0];
    let banded = s.numbers(&format!("SELECT {errors} FROM banded GROUP BY tall ORDER BY tall"));
    let mean = mapped + (1.0 - tall) * banded[0] + tall * banded[2];
    let variance = (1.0 - tall).powi(2) * banded[1] + tall.powi(2) * banded[3];
    let expected = [mean, 1.96 * variance.sqrt(), mean * 7200.0];
    assert_close(&s.numbers(&estimate("banded", "area = 2, strata = tall")), &expected, 1e-6);
    s.fails(&estimate("banded", "area = 2"), &["no simple random sample", "strata"]);
}

/// The scene with `labels`, which are 500 rows drawn `BY predicted`, and their `truth`.
fn labelled_scene() -> Scratch {
    let s = scene();
    s.run(
        "CREATE TABLE labels AS SELECT id, drawn.lon, drawn.lat, predicted, cover AS truth \
         FROM (SAMPLE 500 FROM map BY predicted OPTIONS (minimum = 150)) drawn JOIN ground USING (id)",
    );
    s
}

#[test]
fn a_sample_of_an_earlier_map_needs_that_maps_strata() {
    let s = labelled_scene();
    s.run(
        "CREATE TABLE map2 AS SELECT lon, lat, \
         CASE WHEN A02 > 1 THEN 'wood' WHEN A02 > 0 THEN 'crop' ELSE 'grass' END AS predicted FROM px",
    );
    let joined = "map2 LEFT JOIN labels ON map2 NEAREST labels";
    let estimate = |from: &str, options: &str| {
        format!(
            "SELECT area_ha FROM (ESTIMATE truth FROM {from} GIVEN predicted OPTIONS (area = 1{options}))"
        )
    };
    s.fails(&estimate(joined, ""), &["another map", "strata = stratum", "strata = predicted"]);

    // Each label stands for an equal part of its class in the earlier map.
    let weighted = s.numbers(
        "SELECT sum(1.0 * pixels / drawn) FROM labels \
         JOIN (SELECT predicted, count(*) AS pixels FROM map GROUP BY predicted) a USING (predicted) \
         JOIN (SELECT predicted, count(*) AS drawn FROM labels GROUP BY predicted) b USING (predicted) \
         GROUP BY truth ORDER BY truth",
    );
    let both = format!(
        "{joined} JOIN (SELECT lon, lat, predicted AS stratum FROM map) old USING (lon, lat)"
    );
    assert_close(&s.numbers(&estimate(&both, ", strata = stratum")), &weighted, 1e-6);

    let no_copy = "map2 LEFT JOIN (SELECT lon, lat, truth FROM labels) l USING (lon, lat)";
    assert_eq!(
        s.numbers(&estimate(joined, ", strata = predicted")),
        s.numbers(&estimate(no_copy, ""))
    );

    let respelled =
        "map LEFT JOIN (SELECT id, upper(predicted) AS predicted, truth FROM labels) l USING (id)";
    assert_close(&s.numbers(&estimate(respelled, "")), &weighted, 1e-6);
}

#[test]
fn a_pixel_counts_once_however_many_labels_it_has() {
    let s = labelled_scene();
    let estimate = |from: &str| {
        format!(
            "SELECT area_ha, low, high, mapped_ha, n FROM (ESTIMATE truth FROM {from} GIVEN predicted)"
        )
    };
    let once = s.numbers(&estimate("map LEFT JOIN labels ON map NEAREST labels"));

    let label_twice = |truth: &str, share: usize| {
        s.run(&format!(
            "CREATE OR REPLACE TABLE twice AS SELECT id, lon, lat, {truth} AS truth \
             FROM (SELECT *, 1 AS turn FROM labels UNION ALL \
             SELECT *, 2 AS turn FROM labels WHERE id % {share} = 0)"
        ));
    };
    for (truth, share) in [
        ("truth", 5),
        ("CASE WHEN turn = 1 THEN truth ELSE upper(truth) END", 1),
        ("CASE WHEN turn = 1 THEN truth END", 5),
        ("CASE WHEN turn = 2 OR id % 5 > 0 THEN truth END", 5),
    ] {
        label_twice(truth, share);
        for on in ["ON map NEAREST twice", "USING (lon, lat)", "USING (id)"] {
            assert_close(&s.numbers(&estimate(&format!("map LEFT JOIN twice {on}"))), &once, 1e-9);
        }
    }

    label_twice("truth", 5);
    for from in [
        "(SELECT * FROM map LEFT JOIN twice USING (lon, lat))",
        "(PREDICT USING MODEL m FOR px) p LEFT JOIN twice ON p NEAREST twice",
    ] {
        assert_close(&s.numbers(&estimate(from)), &once, 1e-9);
    }

    label_twice("CASE WHEN turn = 1 THEN truth ELSE 'water' END", 5);
    let from = "map LEFT JOIN twice ON map NEAREST twice";
    s.fails(&estimate(from), &["truth is both", "'water'", "at lon "]);
}

#[test]
fn distinct_rows_that_share_a_site_each_count() {
    let s = Scratch::new();
    let map = "id,lon,lat,predicted\n1,5,5,a\n2,5,5,a\n3,6,5,a\n4,7,5,a\n5,8,5,a\n";
    s.run(&format!("IMPORT '{}' INTO map", s.file("map.csv", map)));
    s.run(&format!(
        "IMPORT '{}' INTO labels",
        s.file("labels.csv", "id,truth\n1,a\n2,b\n3,a\n4,a\n")
    ));
    let areas = "SELECT area_ha FROM (ESTIMATE truth FROM map LEFT JOIN labels USING (id) \
        GIVEN predicted OPTIONS (area = 4))";
    assert_close(&s.numbers(areas), &[15.0, 5.0], 1e-9);
}

#[test]
fn the_help_fits_an_amount_and_rounded_coordinates() {
    let s = labelled_scene();
    s.fails(
        "ESTIMATE height FROM (SELECT id, lon, lat, A00 AS predicted FROM px) p \
         LEFT JOIN ground ON p.id = ground.id AND ground.id < 360 GIVEN predicted",
        &["training rows", "SAMPLE 500 FROM map draws"],
    );
    s.fails(
        "ESTIMATE truth FROM map LEFT JOIN (SELECT lon + 0.0001 AS lon, lat, truth FROM labels) l \
         USING (lon, lat) GIVEN predicted",
        &["no row of the map has truth", "rounded", "need NEAREST"],
    );
}
