//! Reads a question: its places, its years, its intent, and the variables that it asks for.
//!
//! The text is split into words, with each pair of `coordinates` as one. `names` picks out what may
//! be places, `mentions` settles which are meant, and `locate` and `places` put them on the map.
//! The words that are left give the `years` and the intent. Last, `subject` finds the rows.

mod compass;
mod locate;
mod mentions;
mod names;
mod places;
mod region;
mod subject;
mod years;

use landql_core::{Error, Result};

use self::names::NameScanner;
use self::places::{Places, SearchArea};
pub(super) use self::region::round_degrees;
pub(super) use self::subject::{Footprint, MAX_AREA_ROWS, SiteUsed, Subject, sampling_condition};
use self::years::{Period, Timing};
use super::coordinates;
use super::intent::{CHANGE, COMPARISON, Intent};
use super::roles::{ROLES, Role};
use super::source::FactSource;
use super::words::{self, Word, has_any};

/// The most characters in a question.
const LONGEST: usize = 1000;

/// A question as it was understood.
pub(crate) struct Question {
    pub text: String,
    pub intent: &'static Intent,
    /// The intent itself, or what a comparison or a change is of.
    pub topic: &'static Intent,
    /// One place, or two to compare.
    pub subjects: Vec<Subject>,
    /// Set if it asks about change.
    pub change: Option<Period>,
    /// Where to look for similar places.
    pub among: Option<SearchArea>,
    /// The roles and the columns that it asks for in so many words.
    pub roles: Vec<&'static Role>,
    pub columns: Vec<String>,
    pub about_future: bool,
}

impl Question {
    pub fn read(text: &str, source: &FactSource) -> Result<Self> {
        if text.chars().nth(LONGEST).is_some() {
            return Err(Error::invalid(format!("a question has at most {LONGEST} characters")));
        }

        let found = coordinates::find(text);
        let spans: Vec<_> = found.iter().map(|(span, _)| span.clone()).collect();
        let words = words::split(text, &spans);
        let pairs: Vec<_> = found
            .into_iter()
            .filter_map(|(span, pair)| {
                Some((words.iter().position(|word| word.span == span)?, pair))
            })
            .collect();

        let column = |word: &Word| source.table.info().column(word.text);
        let scanner =
            NameScanner::new(text, &words, source.snapshot.places(), |word| column(word).is_some());
        let names = scanner.scan(|index| pairs.iter().all(|&(taken, _)| taken != index));
        let all_words: Vec<&Word> = words.iter().collect();
        let compares = has_any(&all_words, "compar* contrast differ* between which");
        let mentions = mentions::select(&words, names, pairs, compares);

        // A place's own words say nothing of the intent: Palm Desert is not about drought.
        let is_free = |index: usize| !mentions.iter().any(|mention| mention.words.contains(&index));
        let rest: Vec<&Word> =
            (0..words.len()).filter(|&index| is_free(index)).map(|index| &words[index]).collect();
        let seeks_alike = COMPARISON.is_triggered_by(&rest)
            || mentions.iter().any(|mention| mention.follows(&words, "like"));
        let places = Places::resolve(&words, &mentions, seeks_alike, source)?;

        let years = years::find(&words, is_free);
        let timing = Timing::new(&years, &words, &rest, places.first_words.get(1).copied());
        let subjects = Subject::all(&places.locations, timing.year_of_place, source)?;
        if let Some(Period { from: Some(from) }) = timing.change {
            for subject in &subjects {
                subject.require_year(from, source)?;
            }
        }

        let topic = Intent::topic_of(&rest);
        let intent = match timing.change {
            _ if subjects.len() > 1 => &COMPARISON,
            Some(_) => &CHANGE,
            None if seeks_alike => &COMPARISON,
            None => topic,
        };
        let columns = rest.iter().filter_map(|word| column(word));
        Ok(Self {
            text: text.into(),
            intent,
            topic,
            subjects,
            change: timing.change,
            among: places.among,
            roles: ROLES.iter().filter(|role| has_any(&rest, role.asked_by)).collect(),
            columns: columns.map(|column| column.name.clone()).collect(),
            about_future: has_any(&rest, "future forecast projection tomorrow going_to")
                || rest.iter().any(|word| word.is("will")),
        })
    }
}
