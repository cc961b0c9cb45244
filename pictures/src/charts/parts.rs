//! What the charts of classes share: a part for each variable and scope, and the classes' labels.

use std::collections::BTreeMap;

use landql_core::words::excerpt;
use landql_core::{Error, Result};

use crate::canvas::{Canvas, LabelStyle, Sheet};
use crate::data::PlotData;

const MAX_PARTS: usize = 24;

/// The most letters of a label, and of a name under the pointer.
const LABEL_LETTERS: usize = 32;
const NAME_LETTERS: usize = 200;

/// The rows of one variable in one scope.
pub(super) struct Part {
    /// Empty if the result tells neither.
    heading: String,
    pub data: PlotData,
}

/// In the order of their variables' first rows, and then of their scopes'.
pub(super) fn parts(data: &PlotData) -> Result<Vec<Part>> {
    let [variables, scopes] = ["variable", "scope"].map(|column| data.factor(column).codes);
    let mut rows_of_part: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (row, part) in variables.into_iter().zip(scopes).enumerate() {
        rows_of_part.entry(part).or_default().push(row);
    }
    if rows_of_part.len() > MAX_PARTS {
        let message =
            format!("a picture of classes takes at most {MAX_PARTS} variables and scopes");
        return Err(Error::invalid(message));
    }

    let part = |rows: Vec<usize>| {
        let scope = data.text("scope", rows[0]);
        let scope =
            scope.map(|scope| if scope == "held_out" { "Held out" } else { "In the folds" });
        let variable = data.text("variable", rows[0]).map(|variable| excerpt(&variable, 60));
        let words: Vec<&str> = variable.as_deref().into_iter().chain(scope).collect();
        Ok(Part { heading: words.join(". "), data: data.take(&rows)? })
    };
    rows_of_part.into_values().map(part).collect()
}

impl Part {
    /// Some words about this part, after its heading if that is needed to tell it from others.
    pub fn about(&self, words: &str, part_count: usize) -> String {
        if part_count > 1 { format!("{}. {words}", self.heading) } else { words.into() }
    }

    /// Draws it below what the canvas has.
    pub fn draw_heading(&self, canvas: &mut Canvas) -> Result<()> {
        if !self.heading.is_empty() {
            let letters = if canvas.sheet == Sheet::Phone { 36 } else { 80 };
            canvas.text(
                &shortened(&self.heading, letters),
                (20, canvas.height + 26),
                LabelStyle::HEADING,
            )?;
            canvas.height += 56;
        }
        Ok(())
    }
}

/// A row's class, as the pointer shows it.
pub(super) fn class_name(data: &PlotData, column: &str, row: usize) -> String {
    match data.text(column, row) {
        None => "NULL".into(),
        Some(name) if name.is_empty() => "''".into(),
        Some(name) => shortened(&name, NAME_LETTERS),
    }
}

pub(super) fn class_label(name: &str) -> String {
    shortened(name, LABEL_LETTERS)
}

/// A name without its middle, if it is long. Classes often differ only at the end, as in
/// `Broadleaved deciduous forest, open`.
pub(super) fn shortened(name: &str, max_letters: usize) -> String {
    let letters = name.chars().count();
    if letters <= max_letters {
        return excerpt(name, max_letters);
    }
    let half = max_letters / 2;
    let end: String = name.chars().skip(letters - half).collect();
    excerpt(name, half - 1) + &excerpt(&end, half)
}

/// The room that the widest of some labels needs. Names may be in capitals, or in a script whose
/// letters are square, so those count for more than the typical letter.
pub(super) fn label_margin(labels: impl Iterator<Item = String>, style: LabelStyle) -> i32 {
    let tenths = |letter: char| match letter {
        'M' | 'W' | 'm' | '@' | '%' | '\u{1100}'.. => 18,
        _ if letter.is_uppercase() => 13,
        _ => 10,
    };
    let width =
        |label: String| label.chars().map(tenths).sum::<i32>() * style.width("0123456789") / 100;
    labels.map(width).max().unwrap_or(0).max(style.width("Classes"))
}
