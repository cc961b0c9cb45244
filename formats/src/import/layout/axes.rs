//! Finds the embedding among a file's columns.
//!
//! Numbered columns whose names differ only in the number make a family, such as `A00` to `A63`.
//! The embedding is a family whose prefix means an axis; else a column of lists that is named as an
//! embedding; else any long family; else any column of long lists. Several families make one
//! embedding only if each names a different year.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use glob::{MatchOptions, Pattern};
use landql_core::words::list;
use landql_core::{Context, Error, Result};

use crate::import::cells::arrays::{is_number_list, to_float_lists, to_text};
use crate::import::cells::printed;
use crate::import::files::named_year::LIKELY_YEARS;

/// Prefixes that mean an axis. Other numbered columns are taken for axes only if there are `MANY`.
const PREFIXES: [&str; 10] =
    ["a", "ae", "aef", "alphaearth", "emb", "embed", "embedding", "embeddings", "dim", "vec"];
const MANY: usize = 32;

/// The columns of a file that hold its vectors.
pub(crate) enum Embedding {
    None,
    /// A column for each axis, in the axes' order; for each year, if the columns' names have one.
    Axes(Vec<(Option<i64>, Vec<usize>)>),
    /// A column of lists, and their length if the first rows show it.
    List {
        column: usize,
        length: Option<usize>,
    },
}

impl Embedding {
    /// `head` is each column's first rows. `stated` is a column's name, or a pattern with `*`.
    pub fn find(names: &[String], head: &[ArrayRef], stated: Option<&str>) -> Result<Self> {
        match stated {
            Some(stated) => Self::matching(stated, names, head),
            None => Self::detect(names, head),
        }
    }

    fn matching(stated: &str, names: &[String], head: &[ArrayRef]) -> Result<Self> {
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let pattern = Pattern::new(stated).ok();
        let is_match = |&column: &usize| {
            let name = names[column].trim();
            name.eq_ignore_ascii_case(stated)
                || pattern.as_ref().is_some_and(|pattern| pattern.matches_with(name, any_case))
        };
        let columns: Vec<usize> = (0..names.len()).filter(is_match).collect();

        if columns.is_empty() {
            let message = format!("no column matches embedding = '{stated}'");
            let known = names.iter().map(String::as_str);
            return Err(Error::unknown(message, stated, known).into_data());
        }
        if let [column] = columns[..]
            && !head[column].data_type().is_numeric()
        {
            refuse_cut_short(&names[column], &head[column])?;
            return Ok(Self::List { column, length: list_length(&head[column]) });
        }

        // Columns that make no family are the axes in the file's order.
        let mut families = Family::all(names, columns.iter().copied());
        families.retain(|family| family.axes.len() > 1 || columns.len() == 1);
        if families.is_empty() {
            return Ok(Self::Axes(vec![(None, columns)]));
        }
        Self::of_families(families, names)
    }

    fn detect(names: &[String], head: &[ArrayRef]) -> Result<Self> {
        let mut families = Family::all(names, 0..names.len());
        families.retain(Family::is_plausible);
        let has_named_family = families.iter().any(|family| family.has_axis_prefix);

        let mut lists: Vec<usize> =
            (0..names.len()).filter(|&column| holds_lists(&head[column])).collect();
        let is_named = |&column: &usize| {
            let name = names[column].to_lowercase();
            name.contains("emb") || name.contains("vec")
        };
        let has_named_list = lists.iter().any(is_named);

        if has_named_family || (!families.is_empty() && !has_named_list) {
            families.retain(|family| family.has_axis_prefix == has_named_family);
            refuse_one_short(&families, names)?;
            return Self::of_families(families, names);
        }

        if has_named_list {
            lists.retain(is_named);
        } else {
            lists.retain(|&column| looks_like_vectors(&head[column]));
        }
        match lists[..] {
            [] => {
                for (name, values) in names.iter().zip(head) {
                    refuse_cut_short(name, values)?;
                }
                Ok(Self::None)
            }
            [column] => Ok(Self::List { column, length: list_length(&head[column]) }),
            _ => Err(ambiguous(lists.iter().map(|&column| names[column].clone()).collect())),
        }
    }

    fn of_families(mut families: Vec<Family>, names: &[String]) -> Result<Self> {
        families.sort_by_key(|family| family.year);
        let is_one_a_year = families.iter().all(|family| family.year.is_some())
            && families.windows(2).all(|pair| pair[0].year != pair[1].year);
        if families.len() > 1 && !is_one_a_year {
            return Err(ambiguous(families.into_iter().map(|family| family.pattern).collect()));
        }

        let first = &families[0];
        if let Some(other) = families.iter().find(|family| family.axes.len() != first.axes.len()) {
            let describe =
                |family: &Family| format!("{} has {}", family.pattern, family.axes.len());
            return Err(Error::data(format!(
                "the years differ in their number of axes: {}, and {}",
                describe(first),
                describe(other)
            )));
        }

        let years = families.iter().map(|family| Ok((family.year, family.columns(names)?)));
        Ok(Self::Axes(years.collect::<Result<_>>()?))
    }

    /// Whether the axes' names give their years.
    pub fn names_years(&self) -> bool {
        matches!(self, Self::Axes(years) if years.iter().any(|(year, _)| year.is_some()))
    }

    /// The column of each vector's first axis, or its list.
    pub fn first_columns(&self) -> Vec<usize> {
        match self {
            Self::Axes(years) => years.iter().map(|(_, axes)| axes[0]).collect(),
            _ => self.columns(),
        }
    }

    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::None => Vec::new(),
            Self::Axes(years) => years.iter().flat_map(|(_, axes)| axes).copied().collect(),
            Self::List { column, .. } => vec![*column],
        }
    }

    /// Says which columns were taken, unless their names leave no doubt.
    pub(super) fn note_guess(&self, names: &[String], context: &Context) {
        const HELP: &str = "OPTIONS (embedding = ...) names other columns, or NULL for none";
        let taken: Vec<&str> = self.columns().iter().map(|&column| names[column].trim()).collect();
        match taken[..] {
            [list] if !list.to_lowercase().contains("emb") => {
                context.note(format!("{list} is taken as the embedding; {HELP}"));
            }
            [first, .., last]
                if taken.len() < 64 || !first.to_lowercase().starts_with(['a', 'e']) =>
            {
                context.note(format!("{first} to {last} are taken as the embedding; {HELP}"));
            }
            _ => {}
        }
    }
}

/// The year that some text holds, if it holds exactly one.
pub(crate) fn year(text: &str) -> Option<i64> {
    let mut years = text
        .split(|letter: char| !letter.is_ascii_digit())
        .filter(|digits| digits.len() == 4)
        .filter_map(|digits| digits.parse().ok())
        .filter(|year| LIKELY_YEARS.contains(year));
    let first = years.next()?;
    years.all(|year| year == first).then_some(first)
}

/// A name such as `A07_2019`, in lower case, cut round the axis's number.
struct NumberedName {
    prefix: String,
    number: usize,
    suffix: String,
}

impl NumberedName {
    fn parse(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        let runs: Vec<_> = name
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
            .map(String::from_utf8_lossy)
            .collect();

        // The axis is the last number that is no year, or else the first.
        let is_number =
            |&run: &usize| runs[run].starts_with(|letter: char| letter.is_ascii_digit());
        let mut numbers = (0..runs.len()).filter(is_number);
        let first = numbers.clone().next()?;
        let axis = numbers.rfind(|&run| year(&runs[run]).is_none()).unwrap_or(first);

        Some(Self {
            prefix: runs[..axis].concat(),
            number: runs[axis].parse().ok()?,
            suffix: runs[axis + 1..].concat(),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Axis {
    number: usize,
    column: usize,
}

/// Columns whose names differ only in the axis's number.
struct Family {
    /// Their names, with `*` for the number.
    pattern: String,
    year: Option<i64>,
    has_axis_prefix: bool,
    /// In order of their numbers.
    axes: Vec<Axis>,
}

impl Family {
    fn all(names: &[String], columns: impl Iterator<Item = usize>) -> Vec<Self> {
        let mut by_affixes: BTreeMap<(String, String), Vec<Axis>> = BTreeMap::new();
        for column in columns {
            if let Some(name) = NumberedName::parse(&names[column]) {
                let axis = Axis { number: name.number, column };
                by_affixes.entry((name.prefix, name.suffix)).or_default().push(axis);
            }
        }

        let mut families = Vec::new();
        for ((prefix, suffix), mut axes) in by_affixes {
            axes.sort_unstable();
            let mut words = prefix.rsplit(|letter: char| !letter.is_alphabetic());
            let last_word = words.find(|word| !word.is_empty()).unwrap_or_default();
            let has_axis_prefix = PREFIXES.contains(&last_word);
            let pattern = format!("{prefix}*{suffix}");
            families.push(Self { year: year(&pattern), pattern, has_axis_prefix, axes });
        }
        families
    }

    fn is_plausible(&self) -> bool {
        let first = self.axes[0].number;
        let count = self.axes.len();
        let is_long = count >= MANY && first < MANY;
        let counts_like_axes = (first == 0 && count >= 2) || (first == 1 && count >= 8);
        is_long || (self.has_axis_prefix && counts_like_axes)
    }

    /// The axes' columns, whose numbers must run from 0 or 1 without a gap or a repeat.
    fn columns(&self, names: &[String]) -> Result<Vec<usize>> {
        if self.axes[0].number > 1 {
            let first = &names[self.axes[0].column];
            return Err(Error::data(format!(
                "the axes start at {first}, so the first are missing"
            )));
        }

        for (axis, next) in self.axes.iter().zip(&self.axes[1..]) {
            let name = &names[axis.column];
            let next_name = &names[next.column];
            if next.number == axis.number {
                let message = format!("{name} and {next_name} are both axis {}", axis.number);
                return Err(Error::data(message));
            }
            if next.number != axis.number + 1 {
                let message = format!("an axis is missing between {name} and {next_name}");
                return Err(Error::data(message));
            }
        }
        Ok(self.axes.iter().map(|axis| axis.column).collect())
    }
}

/// Fails if a family is named as AlphaEarth's axes are, and is whole but for one at an end.
fn refuse_one_short(families: &[Family], names: &[String]) -> Result<()> {
    let is_short = |family: &&Family| family.pattern.starts_with("a*") && family.axes.len() == 63;
    let Some(Ok(columns)) = families.iter().find(is_short).map(|family| family.columns(names))
    else {
        return Ok(());
    };

    let first = &names[columns[0]];
    let last = &names[columns[62]];
    Err(Error::data(format!("it has {first} to {last}, one short of AlphaEarth's 64 axes"))
        .help("if that is the whole embedding, say so with OPTIONS (embedding = 'A*')"))
}

fn ambiguous(mut patterns: Vec<String>) -> Error {
    patterns.truncate(6);
    Error::data(format!("the embedding could be {}", list(&patterns, "or")))
        .help(format!("choose with OPTIONS (embedding = '{}')", patterns[0]))
}

fn any_text(values: &ArrayRef, test: impl Fn(&str) -> bool) -> bool {
    values.data_type().is_string()
        && to_text(values).is_ok_and(|texts| texts.iter().flatten().any(test))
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
    is_number_list(values.data_type()) || list_length(values).is_some()
}

/// Any short list could be a bounding box, and numbers without brackets could be anything.
fn looks_like_vectors(values: &ArrayRef) -> bool {
    list_length(values) >= Some(8)
        && (is_number_list(values.data_type()) || any_text(values, printed::is_wrapped))
}

/// The commonest length of the lists among some first rows, leaving out empty ones.
fn list_length(values: &ArrayRef) -> Option<usize> {
    let mut lengths: Vec<usize> = match values.data_type() {
        DataType::FixedSizeList(_, length) => vec![*length as usize],
        kind if is_number_list(kind) => {
            to_float_lists(values).ok()?.iter().flatten().map(|list| list.len()).collect()
        }
        kind if kind.is_string() => {
            let texts = to_text(values).ok()?;
            let lists = texts.iter().flatten().filter_map(|text| printed::parse(text).ok());
            lists.map(|list| list.len()).collect()
        }
        _ => Vec::new(),
    };

    lengths.retain(|&length| length > 0);
    lengths.sort_unstable();
    lengths.chunk_by(usize::eq).max_by_key(|run| run.len()).map(|run| run[0])
}
