//! The name and type of a column, as the planner sees it.

use std::sync::Arc;

use landql_core::value::Type;
use landql_grammar::ast::{Name, same_name};
use landql_storage::{Comment, Table};

/// A column of a plan.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Type,
    /// The table or alias that may stand before its name.
    pub qualifier: Option<Arc<str>>,
    /// Whether `*` and the final result leave it out.
    pub hidden: bool,
    /// For an embedding, the table that it was read from.
    pub origin: Option<Arc<Table>>,
    pub comment: Option<Box<Comment>>,
}

impl Field {
    /// A visible column that belongs to no table.
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self {
            name: name.into(),
            kind,
            qualifier: None,
            hidden: false,
            origin: None,
            comment: None,
        }
    }

    /// Whether it has this name, in any case.
    pub fn is(&self, name: &str) -> bool {
        // Each name in a statement is compared with every field, so the usual case is kept quick.
        if self.name.is_ascii() && name.is_ascii() {
            self.name.eq_ignore_ascii_case(name)
        } else {
            same_name(&self.name, name)
        }
    }

    /// Whether `table.` may stand before its name.
    pub fn is_of(&self, table: &Name) -> bool {
        self.qualifier.as_ref().is_some_and(|qualifier| table.is(qualifier))
    }

    /// Makes way for a result column of the same name, by becoming `table.name`.
    pub fn yield_to(&mut self, results: &[&str]) {
        if results.iter().any(|name| self.is(name)) {
            self.name = format!("{}.{}", self.qualifier.as_deref().unwrap_or("source"), self.name);
        }
    }
}
