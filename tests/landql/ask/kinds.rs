//! Each kind of question on the real counties and tracts, against answers that are worked out here
//! from their plain rows.

use landql::Value;
use regex::Regex;

use super::{answer, ask, assert_has};
use crate::support::{Scratch, cosine, km, real_file};

const OREGON: &str = "41";
const ADA: &str = "16001";
const COOK: &str = "17031";

/// A county or a tract, with two of its variables.
struct Area {
    geoid: String,
    site: (f64, f64),
    /// Precipitation and temperature for a county; tree cover and elevation for a tract.
    values: [f64; 2],
    embedding: Vec<f32>,
}

pub(super) fn real(table: &str) -> Option<Scratch> {
    let s = Scratch::new();
    s.run(&format!("IMPORT '{}' INTO {table}", real_file(&format!("us_{table}.parquet"))?));
    Some(s)
}

fn read(s: &Scratch, rest: &str) -> Vec<Area> {
    let area = |row: &Vec<Value>| {
        let number = |index: usize| row[index].as_f64().unwrap_or(f64::NAN);
        let Value::Vector(embedding) = &row[3] else { panic!("{row:?}") };
        Area {
            geoid: row[0].to_string(),
            site: (number(1), number(2)),
            values: [number(4), number(5)],
            embedding: embedding.to_vec(),
        }
    };
    s.rows(&format!("SELECT geoid, lon, lat, embedding, {rest}")).iter().map(area).collect()
}

fn counties(s: &Scratch, year: i64) -> Vec<Area> {
    read(s, &format!("precip_2019_mm, tmean_2019_c FROM counties WHERE year = {year}"))
}

fn tracts(s: &Scratch) -> Vec<Area> {
    read(s, "tcc_mean, elev_mean FROM tracts")
}

/// Those whose code starts with a state's or a county's.
fn within<'a>(areas: &'a [Area], code: &'a str) -> impl Iterator<Item = &'a Area> + Clone {
    areas.iter().filter(move |area| area.geoid.starts_with(code))
}

fn one<'a>(areas: &'a [Area], code: &'a str) -> &'a Area {
    within(areas, code).next().unwrap()
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn highest(values: impl Iterator<Item = f64>, count: usize) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values.truncate(count);
    values
}

/// Asserts that the numbers at each `#` of a pattern are these, as far as they are printed.
#[track_caller]
pub(super) fn assert_figures(text: &str, pattern: &str, expected: &[f64]) {
    let pattern = Regex::new(&pattern.replace('#', r"([-+]?[0-9,]*[0-9](?:\.[0-9]+)?)")).unwrap();
    let printed = pattern.captures_iter(text).flat_map(|found| {
        found.iter().skip(1).map(|number| number.unwrap().as_str()).collect::<Vec<_>>()
    });
    let printed: Vec<_> = printed.collect();
    let is_close = |(printed, expected): (&&str, &f64)| {
        let decimals = printed.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let value: f64 = printed.replace(',', "").parse().unwrap();
        (value - expected).abs() <= 0.501 * 0.1f64.powi(decimals as i32)
    };
    assert!(
        printed.len() == expected.len() && printed.iter().zip(expected).all(is_close),
        "{printed:?} is not {expected:?}:\n{text}"
    );
}

#[test]
fn a_town_near_an_edge_gets_the_county_that_holds_it() {
    let Some(s) = real("counties") else { return };
    let all = counties(&s, 2024);
    for (town, point, geoid) in [
        ("Hanover, NH", (-72.28954, 43.70229), "33009"),
        ("Needles, CA", (-114.61413, 34.84806), "06071"),
    ] {
        let nearest = all.iter().min_by_key(|county| km(county.site, point).to_bits()).unwrap();
        assert_ne!(nearest.geoid, geoid);
        let text = answer(&s, "counties", &format!("How warm is {town}?"));
        assert_has(&text, &[&format!("(geoid {geoid})")]);
        assert_figures(&text, r"c\) is #", &[one(&all, geoid).values[1]]);
    }
}

#[test]
fn a_city_is_all_of_its_tracts_and_the_answer_says_which() {
    let Some(s) = real("tracts") else { return };
    let metro = read(&s, "tcc_mean, elev_mean FROM tracts WHERE msa = 'Knoxville'");
    let text = answer(&s, "tracts", "How leafy is Knoxville?");
    assert_has(&text, &["msa = 'Knoxville'", &format!("its {} tracts", metro.len())]);
    assert_figures(&text, r"mean\) is #", &[mean(metro.iter().map(|tract| tract.values[0]))]);

    let all = tracts(&s);
    let kings = within(&all, "36047").map(|tract| tract.values[0]);
    let text = answer(&s, "tracts", "tree canopy in Brooklyn");
    assert_has(&text, &["Kings County"]);
    assert_figures(&text, r"mean\) is #", &[mean(kings)]);
}

#[test]
fn the_wettest_counties_are_ranked() {
    let Some(s) = real("counties") else { return };
    let all = counties(&s, 2024);
    let wettest = highest(within(&all, OREGON).map(|county| county.values[0]), 5);
    let text = answer(&s, "counties", "What is the wettest county in Oregon?");
    assert!(text.starts_with("Read as: rank the counties in Oregon by precipitation"), "{text}");
    assert_figures(
        &text,
        "Of the # counties .* highest in precipitation, at #",
        &[36.0, wettest[0]],
    );

    let text = answer(&s, "counties", "top five wettest counties in Oregon");
    assert_figures(&text, r"\n- .*, Oregon: #", &wettest);
}

#[test]
fn the_best_of_each_state_and_the_nearest_to_a_value_are_found() {
    let Some(s) = real("counties") else { return };
    let all = counties(&s, 2024);
    let rain = |code| within(&all, code).map(|county| county.values[0]);
    let text = answer(&s, "counties", "the wettest county of every state");
    for (state, code) in [("Oregon", OREGON), ("Illinois", "17")] {
        assert_figures(&text, &format!(r"\n- {state}: .*: #"), &highest(rain(code), 1));
    }

    let nearest = rain("20").min_by_key(|mm| (mm - 1000.0).abs().to_bits()).unwrap();
    let text = answer(&s, "counties", "Which Kansas county is closest to 1,000 mm?");
    assert_figures(&text, "Kansas, at #", &[nearest]);
}

#[test]
fn a_search_keeps_its_condition() {
    let Some((s, of_tracts)) = real("counties").zip(real("tracts")) else { return };
    let most_like = |all: &[Area], anchor: &Area, threshold: f64| {
        let passing = all.iter().filter(|area| area.values[1] > threshold);
        highest(passing.map(|area| cosine(&area.embedding, &anchor.embedding)), 10)
    };

    let all = counties(&s, 2024);
    let boise = one(&all, ADA);
    let text = answer(&s, "counties", "like Boise but warmer");
    assert_figures(&text, r"\n- .*: similarity #", &most_like(&all, boise, boise.values[1]));

    let all = tracts(&of_tracts);
    let text = answer(&of_tracts, "tracts", "tracts like 17031081500 over 300 m");
    let expected = most_like(&all, one(&all, "17031081500"), 300.0);
    assert_figures(&text, r"\n- .*: similarity #", &expected);
}

#[test]
fn change_is_ranked_within_a_state() {
    let Some(s) = real("counties") else { return };
    let (before, after) = (counties(&s, 2018), counties(&s, 2024));
    let change =
        |county: &Area| 1.0 - cosine(&county.embedding, &one(&before, &county.geoid).embedding);
    let text = answer(&s, "counties", "What changed most in Nevada since 2018?");
    assert_figures(&text, r"\n- .*, Nevada: #", &highest(within(&after, "32").map(change), 10));
}

#[test]
fn a_qualifier_is_used_or_refused_by_name() {
    let Some((s, of_tracts)) = real("counties").zip(real("tracts")) else { return };
    let all = counties(&s, 2024);
    // Cumberland, Hancock, Knox, Lincoln, Sagadahoc, Waldo, Washington and York.
    let coast = ["23005", "23009", "23013", "23015", "23023", "23027", "23029", "23031"];
    let text = answer(&s, "counties", "How wet is coastal Maine?");
    assert_figures(
        &text,
        r"mm\) is #",
        &[mean(coast.iter().map(|code| one(&all, code).values[0]))],
    );

    let rest = within(&all, "17").filter(|county| county.geoid != COOK);
    let text = answer(&s, "counties", "How wet is Illinois except Chicago?");
    assert_has(&text, &["its 101 counties"]);
    assert_figures(&text, r"mm\) is #", &[mean(rest.map(|county| county.values[0]))]);

    s.fails("ASK 'How warm is upland Alabama?' FROM counties", &["'upland'", "no elevation"]);
    let all = tracts(&of_tracts);
    let mut alabama: Vec<_> = within(&all, "01").collect();
    alabama.sort_by(|a, b| b.values[1].total_cmp(&a.values[1]));
    let upland = alabama[..alabama.len() / 3].iter().map(|tract| tract.values[0]);
    let text = answer(&of_tracts, "tracts", "How leafy is upland Alabama?");
    assert_figures(&text, r"tcc_mean\) is #", &[mean(upland)]);
}

#[test]
fn rows_are_counted_and_three_places_compared() {
    let Some(s) = real("counties") else { return };
    let all = counties(&s, 2024);
    let dry = within(&all, "06").filter(|county| county.values[0] < 20.0 * 25.4).count() as f64;
    for question in [
        "How much of California gets under 20 inches of rain?",
        "How many California counties get less than 508 mm?",
    ] {
        let text = answer(&s, "counties", question);
        assert_figures(&text, r"# of the # counties .* \(#%\)", &[dry, 58.0, dry / 0.58]);
    }

    let rain = ["48453", "48113", "48201"].map(|code| one(&all, code).values[0]);
    let text = answer(&s, "counties", "Compare rainfall in Austin, Dallas and Houston");
    for (city, rain) in ["Austin", "Dallas", "Houston"].into_iter().zip(rain) {
        assert_figures(&text, &format!(r"{city} \(# mm"), &[rain]);
    }
    assert!(rain[2] > rain[0].max(rain[1]));
    assert_has(&text, &["highest at Houston"]);
}

#[test]
fn what_goes_with_rainfall_is_a_rank_correlation() {
    let Some(s) = real("counties") else { return };
    let all = counties(&s, 2024);
    let kansas: Vec<_> = within(&all, "20").collect();
    // Less their mean, so that a cosine of ranks is their correlation. Ties share a rank.
    let ranks = |of: fn(&Area) -> f64| -> Vec<f32> {
        let rank = |own: &&Area| {
            kansas.iter().map(|other| of(own).total_cmp(&of(other)) as i8 as f32).sum()
        };
        kansas.iter().map(rank).collect()
    };
    let rain = ranks(|county| county.values[0]);
    let text = answer(&s, "counties", "What goes with rainfall in Kansas?");
    assert_figures(&text, r"- longitude \(rho #", &[cosine(&rain, &ranks(|county| county.site.0))]);
    assert_figures(&text, r"- air .* \(rho #", &[cosine(&rain, &ranks(|county| county.values[1]))]);
}

#[test]
fn a_refusal_names_its_words_and_suggests_a_question_that_is_answered() {
    let Some((s, of_tracts)) = real("counties").zip(real("tracts")) else { return };
    for (table, question, named) in [
        ("counties", "somewhere like Denver but cheaper", "'cheaper'"),
        ("counties", "windiest county in Wyoming", "'windiest'"),
        ("counties", "July temperature in Omaha", "'July'"),
        ("counties", "How many counties in Iowa are forested?", "forest"),
        ("counties", "Does rainfall correlate with income?", "'income'"),
        ("counties", "Has rainfall increased in Iowa since 2017?", "only for 2019"),
        ("counties", "How much rain will Sacramento get?", "cannot forecast"),
        ("counties", "How humid is Honolulu?", "dew point"),
        ("counties", "Sunniest county in Hawaii", "'Sunniest'"),
        ("counties", "Compare the schools of Reno, Boise and Provo", "'schools'"),
        ("tracts", "What changed most in Chicago?", "only 2020"),
        ("tracts", "safest tract in Hartford", "'safest'"),
        ("tracts", "Is Denver snowy?", "'snowy'"),
        ("tracts", "Is it nice?", "'nice'"),
    ] {
        let s = if table == "counties" { &s } else { &of_tracts };
        let error = ask(&s.db, table, "answer", question).expect_err(question);
        assert_has(error.message(), &[named]);

        let advice = error.advice().unwrap();
        let (_, wording) = advice.split_once("ask, for example, ").expect(advice);
        let text = answer(s, table, wording.trim_matches('\''));
        assert!(text.starts_with("Read as: "), "{text}");
    }
}
