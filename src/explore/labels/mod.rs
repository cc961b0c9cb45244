//! Labelling: the calls that read and change a table's labels.
//!
//! What the user draws is checked (`drawing`) and kept in an ordinary table (`store`). Labels that
//! were imported (`sources`) are only read. Every call replies with all the labels, and with the
//! `statements` that make a map of them, which the page then runs like any other.

mod drawing;
mod sources;
mod statements;
mod store;
mod subject;

use std::collections::BTreeMap;

use landql_core::{Result, locked};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::sources::{Imported, Source};
use self::statements::Statements;
use self::store::{Label, LabelTable, Setting};
use self::subject::{LabelledPlace, Subject};
use super::call::Call;

/// What is on the screen.
#[derive(Deserialize)]
pub(super) struct View {
    table: String,
    year: Option<i64>,
    #[serde(default)]
    sources: Vec<Source>,
}

#[derive(Deserialize)]
pub(super) struct Drawn {
    #[serde(flatten)]
    view: View,
    class: String,
    /// One point, or the corners of a polygon.
    points: Vec<[f64; 2]>,
}

#[derive(Deserialize)]
pub(super) struct Settings {
    #[serde(flatten)]
    view: View,
    labels: Vec<Setting>,
}

#[derive(Deserialize)]
pub(super) struct Renaming {
    #[serde(flatten)]
    view: View,
    from: String,
    /// Null removes the class. It must be given, so that nothing is removed by an oversight.
    #[serde(deserialize_with = "Option::deserialize")]
    to: Option<String>,
}

pub(super) fn list(call: &Call, view: View) -> Result<Json> {
    Labelling::open(call, &view)?.state()
}

pub(super) fn add(call: &Call, Drawn { view, class, points }: Drawn) -> Result<Json> {
    let labelling = Labelling::open(call, &view)?;
    let subject = &labelling.subject;
    let geometry = drawing::geometry(&call.reader, subject, &points)?;
    labelling.change(|_| vec![Setting { geometry, year: subject.year, class: Some(class) }])
}

pub(super) fn set(call: &Call, Settings { view, labels }: Settings) -> Result<Json> {
    Labelling::open(call, &view)?.change(|_| labels)
}

pub(super) fn rename(call: &Call, Renaming { view, from, to }: Renaming) -> Result<Json> {
    Labelling::open(call, &view)?.change(|labels| {
        let of_class = labels.iter().filter(|label| label.class == from);
        let renamed = |label: &Label| Setting {
            geometry: label.geometry.clone(),
            year: label.year,
            class: to.clone(),
        };
        of_class.map(renamed).collect()
    })
}

pub(super) fn list_sources(call: &Call, view: View) -> Result<Json> {
    Ok(json!({ "sources": sources::candidates(&call.reader, &view.table)? }))
}

/// A view that has been checked, so that a change is never made and then reported as a failure.
struct Labelling<'a> {
    call: &'a Call,
    subject: Subject,
    imported: Imported,
}

impl<'a> Labelling<'a> {
    fn open(call: &'a Call, view: &View) -> Result<Self> {
        let subject = Subject::open(&call.reader, &view.table, view.year)?;
        let imported = Imported::read(&call.reader, &subject, &view.sources)?;
        Ok(Self { call, subject, imported })
    }

    /// Makes the change that `settings` gives for the labels as they are, and says how to undo it.
    fn change(&self, settings: impl FnOnce(&[Label]) -> Vec<Setting>) -> Result<Json> {
        let _turn = locked(&self.call.writes.turn);
        let table = LabelTable::read(&self.call.writer, self.subject.name())?;
        let undo = table.apply(&self.call.writer, settings(&table.labels))?;

        let mut state = self.state()?;
        state["undo"] = json!(undo);
        Ok(state)
    }

    fn state(&self) -> Result<Json> {
        let table = LabelTable::read(&self.call.writer, self.subject.name())?;
        let drawn: Vec<LabelledPlace> = table.labels.iter().map(Label::place).collect();
        let statements = Statements::new(&self.subject, &table.name, &drawn, &self.imported);
        let advice = self.imported.advice(&self.subject).into_iter().chain(statements.advice());
        Ok(json!({
            "labels_table": table.name,
            "writable": !self.call.writer.session.read_only,
            "labels": table.labels.iter().map(describe).collect::<Json>(),
            "classes": count_classes(&drawn, &self.imported.places),
            "statements": {
                "map": statements.map(),
                "score": statements.score(),
                "suggestions": statements.suggestions(),
            },
            "advice": advice.reduce(|first, second| format!("{first} {second}")),
        }))
    }
}

fn describe(label: &Label) -> Json {
    json!({
        "geometry": label.geometry,
        "year": label.year,
        "class": label.class,
        "lon": label.centre.lon,
        "lat": label.centre.lat,
        "rings": drawing::rings(&label.geometry),
    })
}

fn count_classes(drawn: &[LabelledPlace], imported: &[LabelledPlace]) -> Json {
    let mut counts: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for (kind, places) in [drawn, imported].into_iter().enumerate() {
        for place in places {
            counts.entry(&place.class).or_default()[kind] += 1;
        }
    }
    let mut classes = Vec::new();
    for (name, [drawn, imported]) in counts {
        classes.push(json!({ "name": name, "labels": drawn, "imported": imported }));
    }
    classes.into()
}
