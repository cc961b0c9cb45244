//! A question as a reader fills it in: plain data, not yet checked against any table.
//!
//! The rules fill a form, and a language model may fill one as JSON. Either way it goes to
//! [`Question::resolve`](super::Question::resolve), which trusts nothing in it.

use serde::{Deserialize, Serialize};

/// What a question asks. Every field may be left out of the JSON.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Form {
    pub want: Want,
    /// The name of an intent, such as `flood_risk`, if a whole subject is asked about. With
    /// `compare`, `comparison` asks how alike the first place is to the others.
    pub topic: Option<String>,
    /// Columns or roles, or `latitude`, `longitude`, `change` or `dimensions`. A ranking is by the
    /// first. With `similar` they are what places are to be alike in, if not their embeddings.
    pub variables: Vec<String>,
    /// What is described, compared, followed through the years or matched. With `rank`, one place
    /// asks where it stands, and several are put in order.
    pub places: Vec<Place>,
    /// Where the rows that are ranked, counted, searched or related are. Any of them will do.
    pub within: Vec<Place>,
    /// Where they are not.
    pub except: Vec<Place>,
    /// What the rows meet. With `describe` or `compare` and some `places`, those are tested.
    pub conditions: Vec<Condition>,
    /// Whether one of the conditions is enough.
    pub any_condition: bool,
    /// What is ranked, counted or found, if the question says: `county`, `tract`, `state`,
    /// `metro`, `town`, `year` or a text column. Otherwise it is the rows.
    pub group: Option<String>,
    /// With `rank` or `change`, the best rows are wanted of each `state`, `county` or `metro`.
    pub each: Option<String>,
    /// Which end is wanted. With `change` and no `places` it is the most or the least changed, and
    /// with `similar` the most or the least alike. With `relate` it is the most positive or negative
    /// relation, and is left out for the strongest.
    pub direction: Option<Direction>,
    /// With `change` in a variable, whether a fall counts as much as a rise.
    pub by_size: bool,
    /// How many are wanted.
    pub limit: Option<usize>,
    /// Whether it is the last of those that is asked for, as in "the second wettest".
    pub is_ordinal: bool,
    /// How an area's rows are summed up.
    pub statistic: Statistic,
    /// The year asked about, or the last of a period.
    pub year: Option<i64>,
    /// The first year of a period.
    pub since: Option<i64>,
    /// With `relate`, the variables that are held constant.
    pub controls: Vec<String>,
    /// Units that the answer is wanted in, such as `inches`.
    pub units: Vec<String>,
    /// Whether it asks about the future.
    pub future: bool,
    /// Words that bear meaning and fit no field. If there are any, the question is refused.
    pub unused: Vec<String>,
    /// With `count`, whether it asks for the number or the share, and not which rows those are.
    #[serde(skip)]
    pub asks_figure: bool,
    /// What the rules passed over or respelled, for the answer to own up to.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Want {
    #[default]
    Describe,
    Compare,
    Rank,
    /// How many rows meet the conditions, what share that is, and which they are.
    Count,
    Similar,
    Change,
    Relate,
}

/// A place, or some part of it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Place {
    /// As written: `Hanover, NH`, `Vermont`, `35.6N 82.55W`, or a row's id. Empty for the whole
    /// table.
    pub name: String,
    /// A side such as `east` or `central`; `coastal`, `inland`, `upland`, `lowland`, `urban`,
    /// `rural`, `downtown` or `suburban`; or the `city`, `metro`, `county` or `state` of the name.
    pub part: Option<String>,
    /// A second name, as in "the Rockies in Colorado".
    pub inside: Option<String>,
    /// A point of the compass: all that lies that way from the place, or with `km` one point.
    pub toward: Option<String>,
    /// Without `toward`, all that lies within this distance.
    pub km: Option<f64>,
    /// Its own year, as in "Denver in 2018 and Boise in 2022".
    pub year: Option<i64>,
}

/// A test of one variable. With neither `value` nor `than`, `above` asks for a high value,
/// `below` for a low one, `at_most` for one that is not high and `at_least` for one that is not low.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Condition {
    /// Empty if only the unit tells, as in "over 1,000 m".
    pub variable: String,
    pub test: Test,
    /// The threshold or, with `than`, the margin.
    pub value: Option<f64>,
    /// As written, such as `inches`. With `than` it may be `times`.
    pub unit: Option<String>,
    /// The place whose value is the threshold, as in "warmer than Boise".
    pub than: Option<Place>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Test {
    #[default]
    Above,
    AtLeast,
    Below,
    AtMost,
    Equal,
    /// With `rank`, the rows are put in order of how near they are to the value.
    Near,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    Highest,
    Lowest,
    Both,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Statistic {
    #[default]
    Mean,
    Median,
    /// How much the rows differ.
    Spread,
}

impl Statistic {
    /// The function that gives an area's one figure.
    pub fn aggregate(self) -> &'static str {
        if self == Self::Median { "median" } else { "avg" }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Median => "median",
            Self::Spread => "standard deviation",
        }
    }
}

impl Place {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}
