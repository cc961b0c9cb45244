//! A form as JSON, in which one form can be set against another whatever their fields are.

use serde_json::{Value, json};

use crate::ask::form::{Form, Statistic};

/// One value of a form, with the fields that lead to it: `conditions`, `than`, `name`.
#[derive(PartialEq)]
pub(super) struct Entry {
    pub path: Vec<String>,
    pub value: Value,
}

impl Entry {
    /// The field that holds it.
    pub fn field(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// Whether a name is its value, or a field that leads to it.
    pub fn goes_by(&self, name: &str) -> bool {
        self.value == name || self.path.iter().any(|field| field == name)
    }
}

/// The fields that say something.
pub(super) fn filled(form: &Form) -> Value {
    let mut fields = json!(form);
    fields["unused"].take();
    if form.statistic == Statistic::default() {
        fields["statistic"].take();
    }
    prune(&mut fields);
    fields
}

fn prune(value: &mut Value) {
    let blanks = [json!(null), json!(false), json!(""), json!([])];
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(fields) => {
            fields.retain(|_, field| !blanks.contains(field));
            fields.values_mut().for_each(prune);
        }
        _ => {}
    }
}

pub(super) fn entries(value: &Value, path: &[String]) -> Vec<Entry> {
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
