//! Reads a question: its places, its years, its intent, and the variables that it asks for.

mod coordinates;
mod locate;
mod mentions;
mod names;
mod region;
mod subject;
pub(super) mod words;
mod years;

use landql_core::words::list;
use landql_core::{Error, Result};
use landql_storage::Column;

use self::locate::Whereabouts;
use self::mentions::{Mention, Target};
use self::names::Scanner;
pub(super) use self::region::short;
pub(super) use self::subject::{Extent, MOST_ROWS, Subject, thinning};
use self::words::{Word, has_any};
use self::years::Year;
use super::intent::{CHANGE, COMPARISON, Intent};
use super::roles::{ROLES, Role};
use super::source::Source;

/// The most characters in a question.
const LONGEST: usize = 1000;

/// Two places this near each other, with nothing said between them, are one.
const SAME_PLACE_KM: f64 = 50.0;

/// Beside another place, these only say where that is.
const NATION: [&str; 4] = ["us", "usa", "united states", "america"];

pub(crate) struct Question {
    pub text: String,
    pub intent: &'static Intent,
    /// The intent itself, or what a comparison or a change is of.
    pub topic: &'static Intent,
    /// One place, or two to compare.
    pub subjects: Vec<Subject>,
    /// Whether it asks about change, and if so the year to start from, if it names one.
    pub change: Option<Option<i64>>,
    /// Where to look for similar places: a name, and the condition for it.
    pub among: Option<(String, String)>,
    /// The roles and the columns that it asks for in so many words.
    pub roles: Vec<&'static Role>,
    pub columns: Vec<String>,
    pub about_future: bool,
}

impl Question {
    pub fn read(text: &str, source: &Source) -> Result<Self> {
        if text.chars().nth(LONGEST).is_some() {
            return Err(Error::invalid(format!("a question has at most {LONGEST} characters")));
        }
        let pairs = coordinates::find(text);
        let words = words::split(text, &Vec::from_iter(pairs.iter().map(|pair| pair.0.clone())));
        let pairs = Vec::from_iter(pairs.into_iter().filter_map(|(span, pair)| {
            Some((words.iter().position(|word| word.span == span)?, pair))
        }));
        let column = |word: &Word| source.table.info().column(word.text);
        let names =
            Scanner::new(text, &words, source.snapshot.places(), |word| column(word).is_some())
                .scan(|at| pairs.iter().all(|pair| pair.0 != at));
        let compares = has_any(&Vec::from_iter(&words), "compar* contrast differ* between which");
        let mentions = mentions::select(&words, names, pairs, compares);

        let free = |at: usize| !mentions.iter().any(|mention| mention.words.contains(&at));
        let rest = Vec::from_iter((0..words.len()).filter(|&at| free(at)).map(|at| &words[at]));
        let years = years::find(&words, free);
        let seeks_alike = COMPARISON.is_triggered_by(&rest)
            || mentions.iter().any(|mention| follows(&words, mention, "like"));
        let Places { asked, among } = places(&words, &mentions, seeks_alike, source)?;

        let first = years.iter().map(|year| year.number).min();
        let last = years.iter().map(|year| year.number).max();
        // "Denver in 2018 and Boise in 2022" gives each place its own year.
        let own_years = match (&asked[..], &years[..]) {
            ([_, (second, _)], [a, b]) => a.at < *second && *second < b.at,
            _ => false,
        };
        let changes = !own_years
            && (first != last || CHANGE.is_triggered_by(&rest) || is_period(&words, &rest, &years));
        let (from, to) = match years[..] {
            _ if changes && first != last => (first, last),
            [Year { opens: true, .. }, ..] if changes => (first, None),
            _ => (None, last),
        };
        let year_of = |index: usize| if own_years { Some(years[index].number) } else { to };
        let subjects = Subject::all(
            asked.iter().enumerate().map(|(index, (_, place))| (place, year_of(index))),
            source,
        )?;
        if let Some(from) = from {
            subjects.iter().try_for_each(|subject| subject.require_year(from, source))?;
        }

        let topic = Intent::subject_of(&rest);
        let intent = match () {
            () if subjects.len() > 1 => &COMPARISON,
            () if changes => &CHANGE,
            () if seeks_alike => &COMPARISON,
            () => topic,
        };
        Ok(Self {
            text: text.into(),
            intent,
            topic,
            subjects,
            change: changes.then_some(from),
            among,
            roles: ROLES.iter().filter(|role| has_any(&rest, role.asked_by)).collect(),
            columns: rest
                .iter()
                .filter_map(|word| column(word))
                .map(|Column { name, .. }| name.clone())
                .collect(),
            about_future: has_any(&rest, "future forecast projection tomorrow going_to")
                || rest.iter().any(|word| word.is("will")),
        })
    }
}

/// Whether it speaks of a stretch of time, as "since 2018" and "in the last five years" do.
fn is_period(words: &[Word], rest: &[&Word], years: &[Year]) -> bool {
    let opens = |year: &Year| year.opens && !words[year.at.saturating_sub(1)].is("from to");
    let perfect = has_any(rest, "has have") && rest.iter().any(|word| word.is("grown gotten"));
    let years_past = rest.iter().any(|word| word.is("years decade")) && has_any(rest, "last past");
    let ongoing = rest.last().is_some_and(|word| word.is("growing")) && !has_any(rest, "for");
    years.iter().any(opens) || perfect || years_past || ongoing
}

/// Whether one of some words leads up to a place.
fn follows(words: &[Word], mention: &Mention, any: &str) -> bool {
    let mut before = words[..mention.words.start].iter();
    before.rfind(|word| !word.is("the that those of")).is_some_and(|word| word.is(any))
}

struct Places {
    /// Each with its first word.
    asked: Vec<(usize, Whereabouts)>,
    among: Option<(String, String)>,
}

/// Finds each mention, and drops those that only say where another is.
fn places(
    words: &[Word],
    mentions: &[Mention],
    seeks_alike: bool,
    source: &Source,
) -> Result<Places> {
    let is_nation = |mention: &&Mention| match &mention.target {
        Target::Named { name, .. } => mentions.len() > 1 && NATION.contains(&&name[..]),
        Target::Coordinates(_) => false,
    };
    let mut found = Vec::new();
    for mention in mentions.iter().filter(|mention| !is_nation(mention)) {
        found.push((mention, Whereabouts::of(mention, source)?));
    }
    let follows_in = |mention: &Mention| follows(words, mention, "in within");
    let mut among = None;
    if let ([_, _], true) = (&found[..], seeks_alike) {
        let areas = Vec::from_iter((0..2).filter(|&index| follows_in(found[index].0)));
        if let [index] = areas[..]
            && let Whereabouts::Area(region) = &found[index].1
        {
            among = Some((region.label.clone(), region.condition()));
            found.remove(index);
        }
    }
    let mut asked: Vec<(usize, Whereabouts)> = Vec::new();
    let mut end = 0;
    for (mention, place) in found {
        let between = &words[end.min(mention.words.start)..mention.words.start];
        let beside = between.iter().all(|word| word.is("in the near at"));
        end = mention.words.end;
        let overlap = match (asked.last(), &place) {
            (Some((_, Whereabouts::Area(first))), Whereabouts::Area(second))
                if beside && follows_in(mention) =>
            {
                first.inside(second)
            }
            _ => None,
        };
        match asked.last_mut() {
            Some((_, last)) if let Some(both) = overlap => *last = Whereabouts::Area(both),
            Some((_, last)) if last.label() == place.label() && last.centre() == place.centre() => {
            }
            Some((_, last)) if beside && place.holds(last, SAME_PLACE_KM) => {
                if matches!(mention.target, Target::Coordinates(_)) {
                    *last = place;
                }
            }
            Some((_, last)) if beside && last.holds(&place, SAME_PLACE_KM) => *last = place,
            Some((_, last)) if beside && follows_in(mention) => {
                let error = Error::invalid(format!("{} is not in {}", last.label(), place.label()));
                return Err(error.help("give a town with its state, or ask about either by itself"));
            }
            _ => asked.push((mention.words.start, place)),
        }
    }
    match asked.len() {
        0 => Err(Error::invalid("the question names no place").help(format!(
            "add a town, a US state or county, a region or coordinates, as in 'What is it like \
             {}?'",
            source.example()?
        ))),
        1 | 2 => Ok(Places { asked, among }),
        _ => {
            let labels =
                Vec::from_iter(asked.iter().map(|(_, place)| format!("'{}'", place.label())));
            let error = Error::invalid(format!("the question names {}", list(&labels, "and")));
            Err(error.help("ask about one place, or compare two"))
        }
    }
}
