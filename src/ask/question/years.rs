//! Finds the years that a question names, and settles whether it asks about change.

use std::time::SystemTime;

use crate::ask::intent::CHANGE;
use crate::ask::words::{Word, has_any};

/// A number before one of these is no year. "ft" is folded to "fort".
const UNITS: &str = "m meters metres fort feet foot mm km miles acres hectares ha people per";

#[derive(Clone, Copy)]
pub(crate) struct Year {
    pub number: i64,
    /// Which word it is.
    pub position: usize,
    /// Whether a period starts with it, as in "since 2018".
    pub opens: bool,
}

/// The years over which change is asked about. They end with the place's own year.
#[derive(Clone, Copy)]
pub(crate) struct Period {
    pub from: Option<i64>,
}

/// What a question's years mean.
pub(super) struct Timing {
    pub change: Option<Period>,
    /// The year that is named for the first place, and for the second.
    pub year_of_place: [Option<i64>; 2],
}

impl Timing {
    /// `rest` has the words that name no place, and `second_place` is where a second place starts.
    pub fn new(
        years: &[Year],
        words: &[Word],
        rest: &[&Word],
        second_place: Option<usize>,
    ) -> Self {
        // "Denver in 2018 and Boise in 2022" gives each place its own year.
        if let (Some(place), [a, b]) = (second_place, years)
            && a.position < place
            && place < b.position
        {
            return Self { change: None, year_of_place: [Some(a.number), Some(b.number)] };
        }

        let first = years.iter().map(|year| year.number).min();
        let last = years.iter().map(|year| year.number).max();
        let changes =
            first != last || CHANGE.is_triggered_by(rest) || is_period(words, rest, years);
        let (from, to) = match years {
            _ if first != last => (first, last),
            [Year { opens: true, .. }, ..] if changes => (first, None),
            _ => (None, last),
        };
        Self { change: changes.then_some(Period { from }), year_of_place: [to; 2] }
    }
}

/// Whether it speaks of a stretch of time, as "since 2018" and "in the last five years" do.
fn is_period(words: &[Word], rest: &[&Word], years: &[Year]) -> bool {
    let opens = |year: &Year| year.opens && !words[year.position.saturating_sub(1)].is("from to");
    let perfect = has_any(rest, "has have") && rest.iter().any(|word| word.is("grown gotten"));
    let years_past = rest.iter().any(|word| word.is("years decade")) && has_any(rest, "last past");
    let ongoing = rest.last().is_some_and(|word| word.is("growing")) && !has_any(rest, "for");
    years.iter().any(opens) || perfect || years_past || ongoing
}

/// Those among the words that `free` allows.
pub(super) fn find(words: &[Word], free: impl Fn(usize) -> bool) -> Vec<Year> {
    let mut years: Vec<Year> = Vec::new();
    for (position, word) in words.iter().enumerate().filter(|(position, _)| free(*position)) {
        let before = |back: usize, choices| position >= back && words[position - back].is(choices);
        let digits = word.folded.trim_start_matches("fy").trim_end_matches('s');
        let measure = words.get(position + 1).is_some_and(|next| next.runs_on() && next.is(UNITS));
        let ends_range = years
            .last()
            .filter(|last| last.position + 1 == position && ["-", "–", "/"].contains(&word.gap));

        let number = match digits.parse::<i64>().ok().filter(|_| !word.text.contains('.')) {
            Some(year @ 1800..2200) if !measure => year,
            // "2018-22", or "'19".
            Some(short @ 0..100) if digits.len() == 2 => match ends_range {
                Some(last) => last.number / 100 * 100 + short,
                None if word.gap.ends_with(['\'', '’']) => 2000 + short,
                None => continue,
            },
            _ if word.is("year") && before(1, "last") && !before(2, "the") => this_year() - 1,
            _ if word.is("year") && before(1, "next") => this_year() + 1,
            _ if word.is("ago") && before(1, "year years") && position >= 2 => {
                match count(&words[position - 2]) {
                    Some(count) => this_year() - count,
                    None => continue,
                }
            }
            _ => continue,
        };

        let opens = before(1, "since after from than with to vs versus") || word.is("ago");
        years.push(Year { number: number - i64::from(before(1, "before")), position, opens });
    }
    years
}

/// A count in digits, or in words up to ten.
fn count(word: &Word) -> Option<i64> {
    let spelled = "a two three four five six seven eight nine ten".split(' ');
    let number = (1..).zip(spelled).find_map(|(number, name)| word.is(name).then_some(number));
    number.or_else(|| word.folded.parse::<u16>().ok().map(i64::from))
}

fn this_year() -> i64 {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    // Years are 365.25 days on average until 2100, and 1972 was the first long one.
    1970 + (4 * (seconds / 86_400) as i64 + 2) / 1461
}
