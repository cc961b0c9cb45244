//! Finds the embedding among a file's columns.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use landql_core::words::list;
use landql_core::{Error, Result};

use super::named_year::LIKELY_YEARS;
use super::printed;
use super::vectors::{is_list, lists};

/// Prefixes that mean an axis. Other numbered columns are taken for axes only if there are many.
const PREFIXES: [&str; 10] =
    ["a", "ae", "aef", "alphaearth", "emb", "embed", "embedding", "embeddings", "dim", "vec"];
const MANY: usize = 32;

pub(super) enum Embedding {
    None,
    /// A column for each axis, in the axes' order; for each year, if the columns' names have one.
    Axes(Vec<(Option<i64>, Vec<usize>)>),
    /// A column of lists, and their length if the first rows show it.
    List(usize, Option<usize>),
}

/// A name such as `A07_2019`: a prefix, the axis's number, and a suffix.
fn numbered(name: &str) -> Option<(String, usize, String)> {
    let name = name.trim().to_lowercase();
    let runs = Vec::from_iter(
        name.as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
            .map(String::from_utf8_lossy),
    );
    let is_number = |run: &str| run.starts_with(|letter: char| letter.is_ascii_digit());
    let numbers = Vec::from_iter((0..runs.len()).filter(|&run| is_number(&runs[run])));
    let at = *numbers
        .iter()
        .rfind(|&&run| numbers.len() == 1 || year(&runs[run]).is_none())
        .or(numbers.first())?;
    Some((runs[..at].concat(), runs[at].parse().ok()?, runs[at + 1..].concat()))
}

/// The year that some text holds, if it holds exactly one.
pub(super) fn year(text: &str) -> Option<i64> {
    let numbers =
        text.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| digits.len() == 4);
    let mut years = Vec::from_iter(
        numbers.filter_map(|digits| digits.parse().ok()).filter(|year| LIKELY_YEARS.contains(year)),
    );
    years.dedup();
    years.pop().filter(|_| years.is_empty())
}

/// Columns whose names differ only in the axis's number.
struct Family {
    pattern: String,
    year: Option<i64>,
    /// Whether the prefix itself means an axis.
    named: bool,
    /// Each number, and its column.
    members: Vec<(usize, usize)>,
}

impl Family {
    fn all(names: &[String], among: impl Iterator<Item = usize>) -> Vec<Self> {
        let mut families: BTreeMap<(String, String), Vec<(usize, usize)>> = BTreeMap::new();
        for (column, (prefix, number, suffix)) in
            among.filter_map(|column| Some((column, numbered(&names[column])?)))
        {
            families.entry((prefix, suffix)).or_default().push((number, column));
        }
        let family = |((prefix, suffix), mut members): ((String, String), Vec<_>)| {
            members.sort_unstable();
            let word = prefix
                .rsplit(|letter: char| !letter.is_alphabetic())
                .find(|word| !word.is_empty())
                .unwrap_or_default();
            let pattern = format!("{prefix}*{suffix}");
            Self { named: PREFIXES.contains(&word), year: year(&pattern), pattern, members }
        };
        families.into_iter().map(family).collect()
    }

    fn is_plausible(&self) -> bool {
        let (first, count) = (self.members[0].0, self.members.len());
        (count >= MANY && first < MANY)
            || (self.named && ((first == 0 && count >= 2) || (first == 1 && count >= 8)))
    }

    fn columns(&self, names: &[String]) -> Result<Vec<usize>> {
        if self.members[0].0 > 1 {
            return Err(Error::data(format!(
                "the axes start at {}, so the first are missing",
                names[self.members[0].1]
            )));
        }
        match self.members.windows(2).find(|pair| pair[1].0 != pair[0].0 + 1) {
            Some(&[(a, first), (b, second)]) if a == b => Err(Error::data(format!(
                "{} and {} are both axis {a}",
                names[first], names[second]
            ))),
            Some(pair) => Err(Error::data(format!(
                "an axis is missing between {} and {}",
                names[pair[0].1], names[pair[1].1]
            ))),
            None => Ok(self.members.iter().map(|member| member.1).collect()),
        }
    }
}

impl Embedding {
    /// `given` is a column's name or a pattern with `*`.
    pub fn find(names: &[String], head: &[ArrayRef], given: Option<&str>) -> Result<Self> {
        let Some(given) = given else { return Self::detect(names, head) };
        let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
        let pattern = glob::Pattern::new(given).ok();
        let matches = |name: &str| {
            name.eq_ignore_ascii_case(given)
                || pattern.as_ref().is_some_and(|pattern| pattern.matches_with(name, options))
        };
        let columns =
            Vec::from_iter((0..names.len()).filter(|&column| matches(names[column].trim())));
        match columns[..] {
            [] => Err(Error::unknown(
                format!("no column matches embedding = '{given}'"),
                given,
                names.iter().map(String::as_str),
            )
            .into_data()),
            [column] if !head[column].data_type().is_numeric() => {
                refuse_cut_short(&names[column], &head[column])?;
                Ok(Self::List(column, list_length(&head[column])))
            }
            _ => {
                let mut families = Family::all(names, columns.iter().copied());
                families.retain(|family| family.members.len() > 1 || columns.len() == 1);
                if families.is_empty() {
                    Ok(Self::Axes(vec![(None, columns)]))
                } else {
                    Self::of_families(families, names)
                }
            }
        }
    }

    fn detect(names: &[String], head: &[ArrayRef]) -> Result<Self> {
        let mut families = Family::all(names, 0..names.len());
        families.retain(Family::is_plausible);
        let mut listed =
            Vec::from_iter((0..names.len()).filter(|&column| holds_lists(&head[column])));
        let is_named = |column: &usize| {
            ["emb", "vec"].iter().any(|word| names[*column].to_lowercase().contains(word))
        };
        let has_named_axes = families.iter().any(|family| family.named);
        let has_named_list = listed.iter().any(is_named);
        if has_named_axes || (!families.is_empty() && !has_named_list) {
            families.retain(|family| family.named == has_named_axes);
            if let Some(short) = families
                .iter()
                .find(|family| family.pattern.starts_with("a*") && family.members.len() == 63)
                .filter(|family| family.columns(names).is_ok())
            {
                let [first, last] = [0, 62].map(|member| &names[short.members[member].1]);
                let error = Error::data(format!(
                    "it has {first} to {last}, one short of AlphaEarth's 64 axes"
                ));
                return Err(error.help(
                    "if that is the whole embedding, say so with OPTIONS (embedding = 'A*')",
                ));
            }
            return Self::of_families(families, names);
        }
        // Any short list could be a bounding box, and numbers without brackets could be anything.
        let is_likely = |values: &ArrayRef| {
            list_length(values) >= Some(8)
                && (is_list(values.data_type()) || any_text(values, printed::is_wrapped))
        };
        listed.retain(
            |column| if has_named_list { is_named(column) } else { is_likely(&head[*column]) },
        );
        match listed[..] {
            [] => {
                for (name, values) in names.iter().zip(head) {
                    refuse_cut_short(name, values)?;
                }
                Ok(Self::None)
            }
            [column] => Ok(Self::List(column, list_length(&head[column]))),
            _ => Err(ambiguous(Vec::from_iter(listed.iter().map(|&column| names[column].clone())))),
        }
    }

    fn of_families(mut families: Vec<Family>, names: &[String]) -> Result<Self> {
        families.sort_by_key(|family| family.year);
        let by_year = families.iter().all(|family| family.year.is_some())
            && families.windows(2).all(|pair| pair[0].year != pair[1].year);
        if families.len() > 1 && !by_year {
            return Err(ambiguous(families.into_iter().map(|family| family.pattern).collect()));
        }
        if let Some(other) =
            families.iter().find(|family| family.members.len() != families[0].members.len())
        {
            let [first, other] = [&families[0], other]
                .map(|family| format!("{} has {}", family.pattern, family.members.len()));
            return Err(Error::data(format!(
                "the years differ in their number of axes: {first}, and {other}"
            )));
        }
        families
            .iter()
            .map(|family| Ok((family.year, family.columns(names)?)))
            .collect::<Result<_>>()
            .map(Self::Axes)
    }

    /// The column of each vector's first axis, or its list.
    pub fn firsts(&self) -> Vec<usize> {
        match self {
            Self::Axes(years) => years.iter().map(|year| year.1[0]).collect(),
            _ => self.columns(),
        }
    }

    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::None => Vec::new(),
            Self::Axes(years) => years.iter().flat_map(|year| year.1.iter().copied()).collect(),
            Self::List(column, _) => vec![*column],
        }
    }
}

fn ambiguous(mut patterns: Vec<String>) -> Error {
    patterns.truncate(6);
    Error::data(format!("the embedding could be {}", list(&patterns, "or")))
        .help(format!("choose with OPTIONS (embedding = '{}')", patterns[0]))
}

fn any_text(values: &ArrayRef, test: impl Fn(&str) -> bool) -> bool {
    let passes = |texts: ArrayRef| texts.as_string::<i32>().iter().flatten().any(test);
    values.data_type().is_string()
        && arrow::compute::cast(values, &DataType::Utf8).is_ok_and(passes)
}

/// Fails if a column's first rows have no whole vector, but have one that was cut short.
fn refuse_cut_short(name: &str, values: &ArrayRef) -> Result<()> {
    if any_text(values, printed::is_cut_short) && list_length(values).is_none() {
        let error = Error::data(printed::CUT_SHORT).in_cell(format_args!("its first rows"), name);
        return Err(error.help("if this is not the embedding, say OPTIONS (embedding = NULL)"));
    }
    Ok(())
}

fn holds_lists(values: &ArrayRef) -> bool {
    is_list(values.data_type()) || list_length(values).is_some()
}

/// The usual length of the lists among some first rows.
fn list_length(values: &ArrayRef) -> Option<usize> {
    let mut lengths: Vec<usize> = match values.data_type() {
        DataType::FixedSizeList(_, length) => vec![*length as usize],
        kind if is_list(kind) => {
            lists(values).ok()?.iter().flatten().map(|list| list.len()).collect()
        }
        kind if kind.is_string() => {
            let texts = arrow::compute::cast(values, &DataType::Utf8).ok()?;
            texts
                .as_string::<i32>()
                .iter()
                .flatten()
                .filter_map(|text| printed::parse(text).ok())
                .map(|list| list.len())
                .collect()
        }
        _ => Vec::new(),
    };
    lengths.retain(|&length| length > 0);
    lengths.sort_unstable();
    lengths.chunk_by(usize::eq).max_by_key(|same| same.len()).map(|same| same[0])
}
