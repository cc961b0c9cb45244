//! Finds where a file's rows get their year from: the axes' names, the `year` option, a column, or
//! the file's name, in that order.

use landql_core::{Context, Error, Options, Result, Value};

use super::YEAR_RANGE;
use super::axes::Embedding;
use crate::import::cells::names::{find_known, find_stated};
use crate::import::readers::Header;

/// Names of a column of years, without case or punctuation, best first.
const YEAR_NAMES: [&str; 3] = ["year", "embeddingyear", "yr"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Year {
    None,
    Column(usize),
    /// The same for every row.
    Fixed(i64),
    /// In the names of the axes.
    OfAxes,
    /// In the names of the variables that are joined.
    OfVariables,
}

impl Year {
    pub(super) fn find(
        header: &Header,
        embedding: &Embedding,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let names = &header.names;
        if options.is_null("year") || names.is_empty() {
            return Ok(Self::None);
        }

        let stated =
            options.get("year", "a year or a column's name", |value| Self::stated(value, names))?;
        if embedding.names_years() {
            if stated.is_some() {
                return Err(Error::data(
                    "the axes' names already give the years, so the year option cannot apply",
                ));
            }
            return Ok(Self::OfAxes);
        }
        if let Some(stated) = stated {
            return stated;
        }
        if let Some(column) = find_known(names, &YEAR_NAMES) {
            return Ok(Self::Column(column));
        }

        // A file's name can give only the year of an embedding.
        let input = header.input.as_ref().filter(|_| !matches!(embedding, Embedding::None));
        let Some(year) = input.and_then(|input| input.year_in_name.or(input.year_of_archive))
        else {
            return Ok(Self::None);
        };
        context.note(format!(
            "the year {year} is taken from the file's name; OPTIONS (year = ...) sets another"
        ));
        Ok(Self::Fixed(year))
    }

    /// What the `year` option says. `None` if its value is neither a year nor a name.
    fn stated(value: &Value, names: &[String]) -> Option<Result<Self>> {
        match value.as_i64().or_else(|| value.as_str()?.parse().ok()) {
            Some(year) => YEAR_RANGE.contains(&year).then_some(Ok(Self::Fixed(year))),
            None => Some(find_stated(names, "year", value.as_str()?).map(Self::Column)),
        }
    }

    pub fn fixed(self) -> Option<i64> {
        if let Self::Fixed(year) = self { Some(year) } else { None }
    }
}
