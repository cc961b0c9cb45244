//! Wordings that could be taken for another question, on the real counties and tracts.

use super::kinds::real;
use super::{answer, ask, assert_has};

#[test]
fn each_is_read_as_it_is_meant() {
    let Some((counties, tracts)) = real("counties").zip(real("tracts")) else { return };
    for (question, reading) in [
        ("Got a new tent, so which Utah county is driest?", "rank the counties in Utah by prec"),
        ("Is Reno materially drier than Ely? Kind regards, Joan", "compare the precipitation"),
        ("Ohio counties neither under 900 mm nor over 1100 mm", "at least 900 mm and"),
        ("Ohio counties not under 900 mm or over 1100 mm", "at least 900 mm and"),
        ("counties over 60 inches and 65 F", "c) above 18.3"),
        ("counties between 30 and 40 degrees", "at least -1.11"),
        ("Ohio counties that are not hot or dry", "(not the lowest third)"),
        (
            "Leaving Texas out, what changed most from 2021 onward?",
            "outside Texas by change in the embedding from 2021",
        ),
        ("Where does Loudoun rank in Virginia for change?", "and find Loudoun County"),
        ("Can I call Yuma the driest county in America?", "and find Yuma"),
        ("Compare Kent, Sussex and New Castle in Delaware", "Kent County, Delaware; Sussex County"),
        ("rainfall in Prescott, Flagstaff and Payson", "Payson, Arizona"),
        ("Which Portland is colder, Maine or Oregon?", "Portland, Maine and Portland, Oregon"),
        ("how much does it rain in like Boise", "describe the precipitation"),
        ("change in Midland, Reeves and Loving counties in Texas", "Loving County"),
        ("Which counties changed more than Reno since 2020?", "change in the embedding above"),
        ("Is Boulder wetter than Helena, Montana?", "Boulder, Colorado"),
        ("Which of Ohio and Iowa has the most counties over 1,200 mm?", "rank the states"),
        ("Seattle without the rain", "most like Seattle"),
        ("places like (-100, 39)", "most like (-100, 39)"),
        ("I hate the heat. Find me somewhere like Tucson.", "c) below"),
        ("We have to move to Texas. Which counties are like Boise?", "in Texas most like Boise"),
        ("Does Reno still look the same as in 2018?", "follow the change"),
        ("Homesick for Boise. What comes closest back east?", "most like Boise"),
        ("Does Ohio have anything like Boise?", "in Ohio most like Boise"),
        ("I miss Boise. Anything on the East Coast come close?", "most like Boise"),
        ("Are Reno and Ely about the same temperature?", "compare the air temperature"),
        ("sick of rain. where in Oregon gets the least", "lowest first"),
        ("Does Kansas dry out as you drive west?", "correlate precipitation"),
        ("bottom 8 precip, Kansas + Oklahoma", "rank the counties in Kansas and Oklahoma"),
        ("counties with over a metre and a half of rain", "above 1,500 mm"),
        (
            "Have drier counties changed more than the wet ones?",
            "correlate change in the embedding",
        ),
    ] {
        let text = answer(&counties, "counties", question);
        assert_has(text.lines().next().unwrap(), &[reading]);
    }
    assert_has(&answer(&counties, "counties", "counties in the Willamette Valley"), &["Marion"]);

    for (question, reading) in [
        ("Find Schaumburg's equivalent in metro Atlanta", "most like Schaumburg"),
        ("How green is Levittown on Long Island?", "of Levittown, New York"),
        ("tracts within 1 km of water and less than 10 m high", "elevation (elev_mean) below 10"),
        ("Is Gwinnett greener than Cobb?", "Cobb County, Georgia"),
        ("ndvi > 0.6 and impervious < 20, Lansing", "count the tracts"),
        ("Which Oklahoma City tract is greenest?", "tracts in the Oklahoma City metro area"),
        ("Is West Hartford greener than Hartford?", "and Hartford, Connecticut"),
    ] {
        let text = answer(&tracts, "tracts", question);
        assert_has(text.lines().next().unwrap(), &[reading]);
    }
}

#[test]
fn a_word_that_is_harmless_elsewhere_is_refused_where_it_matters() {
    let Some(s) = real("counties") else { return };
    for (question, named) in [
        ("places like Boise with more students", "students"),
        ("the wettest student counties", "student"),
        ("like Denver but smaller", "smaller"),
        ("the largest county with over 1,000 mm", "largest"),
        ("We go in July. How hot is Yuma?", "July"),
        ("the wettest of the counties named Washington", "named"),
        ("Is Knoxville in middle Tennessee?", "'in"),
        ("How many counties are twice as warm as Fargo?", "ratio"),
        ("How many counties get about 900 mm?", "give a range"),
        ("How warm is Phoenix at night?", "at night"),
        ("the warmest county between Denver and Chicago", "one row"),
        ("the driest county in Boise", "one row"),
        ("What makes Yuma so hot?", "makes"),
        ("the wettest county next to Nevada", "next to"),
        ("Is Denver north of Reno?", "compass"),
        ("Which Iowa county is the odd one out?", "what to rank by"),
        ("I can't live anywhere wetter than Ohio, what's like Boise", "can't"),
        ("Is there a link between rain and this?", "between"),
    ] {
        let error = ask(&s.db, "counties", "answer", question).expect_err(question);
        assert_has(error.message(), &[named]);
    }
}

#[test]
fn an_answer_leaves_out_what_was_not_asked_and_says_nothing_twice() {
    let Some(s) = real("counties") else { return };
    let counties_named = |question| answer(&s, "counties", question).matches("County, T").count();
    assert_eq!(counties_named("What percent of Tennessee is wetter than Portland, Oregon?"), 0);
    assert_eq!(counties_named("Which Tennessee counties are wetter than Portland, Oregon?"), 25);

    let climate = answer(&s, "counties", "What is the climate like in the Willamette Valley?");
    assert_eq!(climate.matches("percentile").count(), 2, "{climate}");
    assert!(!climate.contains("embedding"), "{climate}");

    let change = answer(&s, "counties", "Which changed more, Oregon, Tennessee or Michigan?");
    for once in ["not weighted by area", "1 minus the cosine"] {
        assert_eq!(change.matches(once).count(), 1, "{change}");
    }
}

#[test]
fn how_much_is_of_a_quality_is_a_share_of_rows() {
    let Some(s) = real("tracts") else { return };
    let flat = answer(&s, "tracts", "How much of Atlanta is flat?");
    assert_eq!(flat, answer(&s, "tracts", "What share of the tracts in Atlanta are flat?"));
    assert_has(&flat, &["count the tracts"]);
    assert_has(&answer(&s, "tracts", "How much of Atlanta is forested?"), &["describe"]);
}

#[test]
fn an_id_with_its_noun_is_read_as_a_place_is() {
    let Some(s) = real("tracts") else { return };
    let plain = answer(&s, "tracts", "something like 36001013603 but over 200 m");
    assert_has(&plain, &["most like tract 36001013603"]);
    for noun in ["tract", "census tract", "geoid"] {
        let question = format!("something like {noun} 36001013603 but over 200 m");
        assert_eq!(answer(&s, "tracts", &question), plain);
    }
}

#[test]
fn a_refusal_suggests_a_place_that_was_named_and_is_covered() {
    let Some(s) = real("tracts") else { return };
    for question in ["How green is Buckhead, Atlanta?", "Is Denver or Atlanta cheaper?"] {
        let error = ask(&s.db, "tracts", "answer", question).expect_err(question);
        assert_has(error.advice().unwrap(), &["of Atlanta?"]);
    }
}
