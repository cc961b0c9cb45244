//! The values in an `OPTIONS (...)` clause.
//!
//! Each getter gives `None` for an option that is absent or `NULL`, and an error that points at
//! the value if that is of the wrong sort.

use std::ops::RangeInclusive;

use crate::words::list;
use crate::{Error, Name, Result, Span, Value};

/// Named values, in the order that they were written.
#[derive(Default)]
pub struct Options(Vec<Setting>);

struct Setting {
    name: Name,
    value: Value,
    /// Where the value is written.
    span: Span,
}

impl Options {
    /// Each option's name, its value, and where that is written.
    pub fn new(options: Vec<(Name, Value, Span)>) -> Self {
        Self(options.into_iter().map(|(name, value, span)| Setting { name, value, span }).collect())
    }

    /// Options that were not written in a statement.
    pub fn given(pairs: impl Iterator<Item = (String, Value)>) -> Self {
        let span = Span::default();
        Self(
            pairs.map(|(text, value)| Setting { name: Name { text, span }, value, span }).collect(),
        )
    }

    /// Each option's name and value, as [`given`](Self::given) takes them.
    pub fn pairs(&self) -> impl Iterator<Item = (String, Value)> {
        self.0.iter().map(|setting| (setting.name.text.clone(), setting.value.clone()))
    }

    /// Fails unless a name is among the known.
    pub fn check_name(name: &Name, known: &[&str]) -> Result<()> {
        if known.iter().any(|known| name.is(known)) {
            return Ok(());
        }
        let message = format!("there is no option {} here", name.text);
        Err(Error::unknown(message, &name.text, known.iter().copied()).at(name.span))
    }

    /// Fails unless each is among the known.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        self.0.iter().try_for_each(|setting| Self::check_name(&setting.name, known))
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Setting> {
        self.0.iter().filter(move |setting| setting.name.is(name))
    }

    /// An option as `convert` reads it, which is what `expected` describes.
    pub fn get<T>(
        &self,
        name: &str,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(setting) = self.named(name).find(|setting| setting.value != Value::Null) else {
            return Ok(None);
        };
        let Some(converted) = convert(&setting.value) else {
            let message = format!("{name} must be {expected}, not {}", setting.value.literal());
            return Err(Error::invalid(message).at(setting.span));
        };
        Ok(Some(converted))
    }

    /// Whether an option is given as `NULL`, which [`get`](Self::get) treats as not given.
    pub fn is_null(&self, name: &str) -> bool {
        self.named(name).any(|setting| setting.value == Value::Null)
    }

    /// An option that is a number in a range.
    pub fn number(&self, name: &str, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        self.get(name, &expected, |value| value.as_f64().filter(|number| range.contains(number)))
    }

    /// An option that is a whole number in a range.
    pub fn count(&self, name: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.get(name, &expected, |value| {
            usize::try_from(value.as_i64()?).ok().filter(|count| range.contains(count))
        })
    }

    /// An option that is true or false.
    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.get(name, "true or false", |value| match value {
            Value::Boolean(flag) => Some(*flag),
            _ => None,
        })
    }

    /// An option that names a column.
    pub fn name(&self, name: &str) -> Result<Option<Name>> {
        let text = self.get(name, "a column's name", |value| value.as_str().map(str::to_owned))?;
        let setting = self.named(name).next();
        Ok(text.zip(setting).map(|(text, setting)| Name { text, span: setting.span }))
    }

    /// Which of some words an option is.
    pub fn choice(&self, name: &str, words: &[&'static str]) -> Result<Option<&'static str>> {
        let quoted: Vec<_> = words.iter().map(|word| format!("'{word}'")).collect();
        self.get(name, &list(&quoted, "or"), |value| {
            let text = value.as_str()?;
            words.iter().copied().find(|word| text.eq_ignore_ascii_case(word))
        })
    }

    /// The word after `USING`, or the first of the known if there is none.
    pub fn using(given: Option<&Name>, what: &str, known: &[&'static str]) -> Result<&'static str> {
        let Some(name) = given else { return Ok(known[0]) };
        known.iter().copied().find(|known| name.is(known)).ok_or_else(|| {
            let message = format!("there is no {what} {}", name.text);
            Error::unknown(message, &name.text, known.iter().copied()).at(name.span)
        })
    }
}
