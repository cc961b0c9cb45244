//! Suggests a wording for a question that was refused.
//!
//! It is as near to that question as a few patterns allow, and is tried before it is suggested.

use landql_core::words::{excerpt, list};
use landql_core::{Result, Value};

use super::Question;
use crate::ask::form::{Direction, Form, Want};
use crate::ask::layout::plural;
use crate::ask::rules;
use crate::ask::source::FactSource;
use crate::ask::words::distinct;

/// How many of the table's variables are named.
const VARIABLES_NAMED: usize = 12;

/// How many of the question's places are tried in a wording.
const PLACES_TRIED: usize = 8;

/// A correlation is suggested only over this many rows.
const FEWEST_RELATED: usize = 5;

/// What the table has, and a question that it answers.
pub(super) fn advice(form: &Form, source: &FactSource) -> Result<String> {
    let quantities = &source.layout.quantities;
    let mut nouns: Vec<_> = quantities.iter().map(|quantity| &quantity.noun[..]).collect();
    if nouns.len() > VARIABLES_NAMED {
        nouns.truncate(VARIABLES_NAMED - 1);
        nouns.push("more");
    }
    nouns.extend(
        source.layout.text_columns.iter().map(String::as_str).filter(|_| quantities.is_empty()),
    );
    let holds = if nouns.is_empty() { "only embeddings".into() } else { list(&nouns, "and") };
    let holds = format!("{} has {holds}", source.name());

    let aside = source.afresh()?;
    let works = |text: &String| {
        let read = rules::read(text, &aside).and_then(|form| Question::check(text, &form, &aside));
        read.and_then(|question| has_values(&question, &aside)).unwrap_or(false)
    };
    Ok(match wordings(form, source)?.into_iter().find(works) {
        Some(text) => format!("{holds}; ask, for example, {}", Value::from(text).literal()),
        None => holds,
    })
}

/// A question that is well formed can still fail as it is answered, for want of values.
fn has_values(question: &Question, source: &FactSource) -> Result<bool> {
    let needed = match question.want {
        Want::Rank | Want::Count => 1,
        Want::Relate => FEWEST_RELATED,
        _ => return Ok(true),
    };
    let Some(column) = question.quantities().first().map(|quantity| quantity.quoted()) else {
        return Ok(true);
    };
    let rows = question.scope.rows(&[format!("{column} IS NOT NULL")], source);
    Ok(source.look_up(&format!("SELECT {column} {rows} LIMIT {needed}"))?.len() == needed)
}

/// Nearest to the question first.
fn wordings(form: &Form, source: &FactSource) -> Result<Vec<String>> {
    let layout = &source.layout;
    let named = form.variables.iter().chain(form.conditions.iter().map(|test| &test.variable));
    let quantity = named.filter_map(|name| layout.quantity(name)).chain(&layout.quantities).next();
    let variable = quantity.map_or("", |quantity| &quantity.noun);
    let row = layout.row_noun;
    let end = if form.direction == Some(Direction::Lowest) { "lowest" } else { "highest" };

    let asked = form.places.iter().chain(&form.within);
    let asked: Vec<_> = asked.map(|place| excerpt(&place.name, 60)).collect();
    let listed = list(&asked, "and");
    let names = names(form);
    let areas = asked.iter().take(1).map(|name| format!(" in {name}")).chain([String::new()]);
    let areas: Vec<_> = areas.collect();

    let in_each =
        |pattern: &dyn Fn(&str) -> String| areas.iter().map(|area| pattern(area)).collect();
    let mut wordings: Vec<String> = match form.want {
        Want::Rank => in_each(&|area| format!("Which {row}{area} has the {end} {variable}?")),
        Want::Count => in_each(&|area| {
            format!("How many {}{area} have above average {variable}?", plural(row))
        }),
        Want::Relate => in_each(&|area| format!("What goes with {variable}{area}?")),
        Want::Change if form.places.is_empty() => {
            in_each(&|area| format!("What changed most{area}?"))
        }
        Want::Change => vec![format!("How has {listed} changed?")],
        Want::Compare => vec![format!("Compare the {variable} of {listed}")],
        Want::Describe if form.places.len() > 1 => vec![format!("Compare {listed}")],
        Want::Similar => {
            names.iter().map(|name| format!("Which places are like {name}?")).collect()
        }
        Want::Describe => Vec::new(),
    };
    if form.within.len() > 1 {
        wordings.push(format!("Compare {listed}"));
    }
    if form.want == Want::Similar && names.is_empty() {
        wordings.push(format!("Which places are like {}?", source.example()?));
    }
    for name in names.iter().chain([&source.example()?]) {
        wordings.extend(quantity.map(|_| format!("What is the {variable} of {name}?")));
        wordings.push(format!("Describe {name}"));
    }
    Ok(wordings)
}

/// Every place that a form names, and then the Atlanta of "Buckhead, Atlanta".
fn names(form: &Form) -> Vec<String> {
    let benchmarks = form.conditions.iter().flat_map(|test| &test.than);
    let places = form.places.iter().chain(&form.within).chain(benchmarks).chain(&form.except);
    let wider = places.clone().filter_map(|place| {
        place.inside.as_deref().or(place.name.split_once(',').map(|(_, rest)| rest.trim()))
    });
    let names = places.map(|place| &place.name[..]).chain(wider);
    distinct(names.take(PLACES_TRIED).map(|name| excerpt(name, 60)).collect())
}
