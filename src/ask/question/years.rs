//! Finds the years that a question names.

use std::time::SystemTime;

use super::words::Word;

const UNITS: &str = "m meters metres fort feet foot mm km miles acres hectares ha people per";

#[derive(Clone, Copy)]
pub(crate) struct Year {
    pub number: i64,
    /// Which word it is.
    pub at: usize,
    /// Whether a period starts with it, as in "since 2018".
    pub opens: bool,
}

/// Those among the words that `free` allows.
pub(super) fn find(words: &[Word], free: impl Fn(usize) -> bool) -> Vec<Year> {
    let mut years: Vec<Year> = Vec::new();
    for (at, word) in words.iter().enumerate().filter(|(at, _)| free(*at)) {
        let before = |back: usize, any| at.checked_sub(back).is_some_and(|at| words[at].is(any));
        let digits = word.folded.trim_start_matches("fy").trim_end_matches('s');
        let measure = words.get(at + 1).is_some_and(|next| next.runs_on() && next.is(UNITS));
        let ends_range =
            years.last().filter(|last| last.at + 1 == at && ["-", "–", "/"].contains(&word.gap));
        let number = match digits.parse::<i64>().ok().filter(|_| !word.text.contains('.')) {
            Some(year @ 1800..2200) if !measure => year,
            Some(short @ 0..100) if digits.len() == 2 => match ends_range {
                Some(last) => last.number / 100 * 100 + short,
                None if word.gap.ends_with(['\'', '’']) => 2000 + short,
                None => continue,
            },
            _ if word.is("year") && before(1, "last") && !before(2, "the") => this_year() - 1,
            _ if word.is("year") && before(1, "next") => this_year() + 1,
            _ if word.is("ago") && before(1, "year years") && at >= 2 => {
                match count(&words[at - 2]) {
                    Some(count) => this_year() - count,
                    None => continue,
                }
            }
            _ => continue,
        };
        let opens = before(1, "since after from than with to vs versus") || word.is("ago");
        years.push(Year { number: number - i64::from(before(1, "before")), at, opens });
    }
    years
}

fn count(word: &Word) -> Option<i64> {
    let spelled = "a two three four five six seven eight nine ten".split(' ');
    let number = (1..).zip(spelled).find(|(_, name)| word.is(name)).map(|found| found.0);
    number.or_else(|| word.folded.parse::<u16>().ok().map(i64::from))
}

fn this_year() -> i64 {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    // Years are 365.25 days on average until 2100, and 1972 was the first long one.
    1970 + (4 * (seconds / 86_400) as i64 + 2) / 1461
}
