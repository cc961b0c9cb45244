//! The terms in which a function says what it takes and gives. The planner checks calls by them.

use landql_core::value::Type;

/// What a function takes in one place.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    /// Any number, converted to a float.
    Float,
    Integer,
    /// An integer or a float, as it is.
    Number,
    Text,
    Boolean,
    Vector,
    /// Converted to the type common to all the arguments that are marked so.
    Alike,
    Any,
}

/// The type of a function's result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Returns {
    Always(Type),
    /// The type of the first argument.
    First,
}

/// What a function or an aggregate takes and gives.
#[derive(Debug)]
pub struct Signature {
    /// The last may repeat, up to `max_arguments`.
    pub takes: &'static [Argument],
    pub min_arguments: usize,
    pub max_arguments: usize,
    pub returns: Returns,
}

impl Signature {
    /// One argument for each of `takes`, of which all but the first `min_arguments` are optional.
    pub const fn new(takes: &'static [Argument], min_arguments: usize, returns: Returns) -> Self {
        Self { takes, min_arguments, max_arguments: takes.len(), returns }
    }
}

pub const TEXT: Returns = Returns::Always(Type::Text);
pub const FLOAT: Returns = Returns::Always(Type::Float);
pub const INTEGER: Returns = Returns::Always(Type::Integer);
pub const BOOLEAN: Returns = Returns::Always(Type::Boolean);
