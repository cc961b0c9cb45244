//! Figures on a table so small that each can be worked out by hand.

use super::kinds::assert_figures;
use super::{answer, assert_has};
use crate::support::Scratch;

/// Six sites in Kansas, in two years.
fn plots() -> Scratch {
    let s = Scratch::new();
    let mut csv = String::from("lon,lat,year,crop,precip_mm,tmean_c,elev_ft,A00,A01\n");
    for (site, (crop, before, after)) in [
        ("maize", 500, 100),
        ("maize", 99, 100),
        ("sorghum", 50, 100),
        ("sorghum", 90, 100),
        ("", 80, 100),
        ("", 600, 700),
    ]
    .into_iter()
    .enumerate()
    {
        let (lon, feet) = (-100.0 + 0.1 * site as f64, 1000 * site);
        csv += &format!("{lon},39,2019,{crop},{before},10,{feet},1,0\n");
        csv += &format!("{lon},39,2020,{crop},{after},{},{feet},0.6,0.8\n", 10 + site);
    }
    s.run(&format!("IMPORT '{}' INTO plots", s.file("plots.csv", csv)));
    s
}

#[test]
fn a_change_is_ranked_by_its_size_and_converted_as_a_difference() {
    let s = plots();
    for (question, pattern, expected) in [
        ("Where did rainfall change most since 2019?", ", at # mm", -400.0),
        ("Where did rainfall change least since 2019?", ", at # mm", 1.0),
        ("Where did rainfall rise most since 2019?", ", at # mm", 100.0),
        ("Where did rainfall fall most since 2019?", ", at # mm", -400.0),
        ("Which site warmed most since 2019, in Fahrenheit?", r", at \S+ °C \(# °F", 9.0),
    ] {
        assert_figures(&answer(&s, "plots", question), pattern, &[expected]);
    }
}

#[test]
fn counts_allow_for_nulls_ties_and_units() {
    let s = plots();
    for (question, verdict) in [
        ("How many sites are there except sorghum?", "has 4 sites"),
        ("How many sites are maize?", "has 2 sites"),
        ("How many sites are wet?", "1 of the 6"),
        ("How many sites are not cold?", "4 of the 6"),
        ("How many sites are above 1000 m?", "2 of the 6"),
        ("How many sites have rainfall above the median?", "above 100 mm"),
        ("What is the 3rd driest site?", "5 tie"),
        ("What is the 9th driest site?", "no 9th"),
    ] {
        assert_has(&answer(&s, "plots", question), &[verdict]);
    }
}
