//! A form as JSON, in which one form can be set against another whatever their fields are.

use serde_json::{Value, json};

use crate::ask::form::{Form, Statistic};

/// The fields whose value can be what a phrase means.
const NAMING_FIELDS: [&str; 7] =
    ["variables", "variable", "controls", "topic", "part", "want", "statistic"];

/// One value of a form, with the fields that lead to it: `conditions`, `than`, `name`.
#[derive(PartialEq)]
pub(super) struct Entry {
    path: Vec<String>,
    pub value: Value,
}

impl Entry {
    /// The field that holds it.
    pub fn field(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    pub fn is_under(&self, field: &str) -> bool {
        self.path.iter().any(|step| step == field)
    }

    /// Whether a phrase can be taken for `meaning` on account of this entry. The meaning is shown
    /// to the user, so it is a name that we know or will check, and never free text. Fields that
    /// an answer may ignore, such as `group`, do not count: a phrase could be lost in them.
    pub fn stands_for(&self, meaning: &str) -> bool {
        match meaning {
            "places" | "within" => self.is_under("places"),
            "except" | "conditions" | "part" | "units" | "year" | "since" | "statistic" => {
                self.is_under(meaning)
            }
            _ => self.value == meaning && NAMING_FIELDS.contains(&self.field()),
        }
    }
}

/// The fields that say something.
pub(super) fn filled(form: &Form) -> Value {
    let mut fields = json!(form);
    fields["unused"].take();
    if form.statistic == Statistic::default() {
        fields["statistic"].take();
    }
    without_blanks(fields)
}

pub(super) fn without_blanks(value: Value) -> Value {
    let blanks = [json!(null), json!(false), json!(""), json!([])];
    match value {
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(_, field)| !blanks.contains(field));
            kept.map(|(name, field)| (name, without_blanks(field))).collect()
        }
        _ => value,
    }
}

/// What a form has that its draft has not. A place that only moves to or from `within` is not new.
pub(super) fn added(form: &Form, draft: &Form) -> Vec<Entry> {
    let [mut added, drafted] = [form, draft].map(|form| {
        let mut form = form.clone();
        form.places.append(&mut form.within);
        entries(&filled(&form), &[])
    });
    added.retain(|entry| !drafted.contains(entry));
    added
}

fn entries(value: &Value, path: &[String]) -> Vec<Entry> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| entries(item, path)).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| entries(field, &[path, std::slice::from_ref(name)].concat()))
            .collect(),
        _ => vec![Entry { path: path.into(), value: value.clone() }],
    }
}

/// Whether `whole` is `part` with no more than fields added, and items at the ends of lists.
pub(super) fn extends(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Array(items) => {
            items.iter().enumerate().all(|(index, item)| extends(&whole[index], item))
        }
        Value::Object(fields) => fields.iter().all(|(name, field)| extends(&whole[name], field)),
        _ => whole == part,
    }
}
