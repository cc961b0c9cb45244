//! The values in an `OPTIONS (...)` clause.

use std::ops::RangeInclusive;

use crate::{Error, Result, Value};
use crate::{Name, Span};

#[derive(Default)]
pub struct Options(Vec<(Name, Value, Span)>);

impl Options {
    /// Each option's name, its value, and where that is written.
    pub fn new(options: Vec<(Name, Value, Span)>) -> Self {
        Self(options)
    }

    /// Fails unless a name is among the known.
    pub fn check_name(name: &Name, known: &[&str]) -> Result<()> {
        if known.iter().any(|known| name.is(known)) {
            return Ok(());
        }
        let message = format!("there is no option {} here", name.text);
        Err(Error::unknown(message, &name.text, known.iter().copied()).at(name.span))
    }

    /// Options that were not written in a statement.
    pub fn given(pairs: impl Iterator<Item = (String, Value)>) -> Self {
        let span = Span::default();
        Self(pairs.map(|(text, value)| (Name { text, span }, value, span)).collect())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (String, Value)> {
        self.0.iter().map(|(name, value, _)| (name.text.clone(), value.clone()))
    }

    /// Fails unless each is among the known.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        self.0.iter().try_for_each(|option| Self::check_name(&option.0, known))
    }

    /// An option as `convert` reads it, which is what `expected` describes.
    pub fn get<T>(
        &self,
        name: &str,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let found = self.0.iter().find(|option| option.0.is(name) && option.1 != Value::Null);
        let wrong = |value: &Value, span| {
            Error::invalid(format!("{name} must be {expected}, not {}", value.literal())).at(span)
        };
        found.map(|(_, value, span)| convert(value).ok_or_else(|| wrong(value, *span))).transpose()
    }

    /// Whether an option is given as `NULL`, which [`get`](Self::get) treats as not given.
    pub fn is_null(&self, name: &str) -> bool {
        self.0.iter().any(|option| option.0.is(name) && option.1 == Value::Null)
    }

    pub fn number(&self, name: &str, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        self.get(name, &expected, |value| value.as_f64().filter(|number| range.contains(number)))
    }

    pub fn count(&self, name: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.get(name, &expected, |value| {
            usize::try_from(value.as_i64()?).ok().filter(|count| range.contains(count))
        })
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.get(name, "true or false", |value| {
            if let Value::Boolean(flag) = value { Some(*flag) } else { None }
        })
    }

    /// An option that names a column.
    pub fn name(&self, name: &str) -> Result<Option<Name>> {
        let text = self.get(name, "a column's name", |value| value.as_str().map(str::to_owned))?;
        Ok(text
            .zip(self.0.iter().find(|option| option.0.is(name)))
            .map(|(text, option)| Name { text, span: option.2 }))
    }

    /// Which of some words an option is.
    pub fn choice(&self, name: &str, words: &[&'static str]) -> Result<Option<&'static str>> {
        let expected = crate::words::list(
            &words.iter().map(|word| format!("'{word}'")).collect::<Vec<_>>(),
            "or",
        );
        self.get(name, &expected, |value| {
            words
                .iter()
                .copied()
                .find(|word| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word)))
        })
    }

    /// The word after `USING`, or the first of the known if there is none.
    pub fn using(given: Option<&Name>, what: &str, known: &[&'static str]) -> Result<&'static str> {
        let Some(name) = given else { return Ok(known[0]) };
        let unknown = || {
            Error::unknown(
                format!("there is no {what} {}", name.text),
                &name.text,
                known.iter().copied(),
            )
            .at(name.span)
        };
        known.iter().copied().find(|known| name.is(known)).ok_or_else(unknown)
    }
}
