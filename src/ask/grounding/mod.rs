//! Checks the numbers and the names in a text against the context that it was written from.

mod names;
mod numbers;
mod verdicts;

use ahash::AHashSet;

use self::names::unknown_names;
use self::numbers::numbers;
pub(crate) use self::verdicts::verdict_words;
use super::words;

/// What a check found.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Findings {
    /// How many numbers the text has.
    pub numbers: usize,
    /// The numbers and the names that the context does not have, as written.
    pub wrong_numbers: Vec<String>,
    pub wrong_names: Vec<String>,
}

impl Findings {
    /// The wrong numbers and names, each once.
    pub fn unsupported(&self) -> Vec<&str> {
        let mut seen = AHashSet::new();
        let wrong = self.wrong_numbers.iter().chain(&self.wrong_names).map(String::as_str);
        wrong.filter(|text| seen.insert(*text)).collect()
    }
}

pub(crate) fn check(text: &str, context: &str) -> Findings {
    let written = words::split(text, &[]);
    let given = words::split(context, &[]);
    let claims = numbers(text, &written);
    let facts = numbers(context, &given);

    let wrong = claims.iter().filter(|claim| !facts.iter().any(|fact| claim.follows_from(fact)));
    Findings {
        numbers: claims.len(),
        wrong_numbers: wrong.map(|claim| claim.written.into()).collect(),
        wrong_names: unknown_names(&written, &given),
    }
}

/// The numbers that a text has in digits.
pub(crate) fn numbers_in(text: &str) -> Vec<f64> {
    numbers(text, &[]).iter().map(|number| number.value).collect()
}

#[cfg(test)]
mod tests {
    use super::check;

    const CONTEXT: &str = "In 2021 the site for Hanover, New Hampshire is at (-72.586, 43.58), \
        27.4 km away. Precipitation: 1,243 mm, 62nd percentile. Mean temperature: -3.25 °C. \
        A57 has rho +0.70. The sites most like it are near Stowe and Ludlow, Vermont; \
        near Jay, Maine.";

    #[test]
    fn what_the_context_says_passes_even_rounded_or_respelled() {
        for text in [
            "Hanover, NH gets 1243 mm a year, or about 1,200 millimetres, more than 62% of sites.",
            "1. It is 27 km from 72.586°W, 43.6 N.\n2. It averages −3.3 degrees Celsius in 2021.",
            "**Overall Assessment**\nThe two places, Stowe, VT and Jay in Maine, share A57 (0.7).",
            "Normal years are wet. Hanover's rain is at the sixty-two percent mark.",
        ] {
            assert_eq!(check(text, CONTEXT).unsupported(), [""; 0], "{text}");
        }
    }

    #[test]
    fn every_other_number_and_name_is_caught() {
        for (text, wrong) in [
            ("It gets 1,350 mm.", "1,350"),
            ("It gets 1,000 mm.", "1,000"),
            ("It lies at 1,243 m.", "1,243"),
            ("It is 27.4 miles away.", "27.4"),
            ("It averages 3.25 °C.", "3.25"),
            ("That was in 2020.", "2020"),
            ("It floods on forty days.", "forty"),
            ("Floods reach three metres.", "three"),
            ("It is in North Carolina.", "North Carolina"),
            ("it is much like seattle.", "seattle"),
            ("Denver is drier.", "Denver"),
            ("It is near Little Rock.", "Little Rock"),
            ("It lies on the Ompompanoosuc.", "Ompompanoosuc"),
            ("Hanover, Vermont is wet.", "Hanover, Vermont"),
            ("Hanover is in Maine.", "Hanover, Maine"),
            ("A12 is high.", "A12"),
        ] {
            assert_eq!(check(text, CONTEXT).unsupported(), [wrong], "{text}");
        }
    }
}
