//! The window functions, and a call of one. The `Window` operator computes them.

use arrow::compute::SortOptions;
use landql_grammar::ast::Name;
use rkyv::{Archive, Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub enum WindowFunction {
    RowNumber,
    /// The number of the first row that ties with this one.
    Rank,
    /// The first argument so many rows earlier, or if there is no such row the second argument.
    Lag(usize),
}

/// Each function, as it is without its optional arguments.
pub const WINDOW_FUNCTIONS: [WindowFunction; 3] =
    [WindowFunction::RowNumber, WindowFunction::Rank, WindowFunction::Lag(1)];

impl WindowFunction {
    pub(crate) fn named(name: &Name) -> Option<Self> {
        WINDOW_FUNCTIONS.into_iter().find(|function| name.is(function.name()))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RowNumber => "row_number",
            Self::Rank => "rank",
            Self::Lag(_) => "lag",
        }
    }
}

/// A function and its `OVER`. The node's arguments are the function's own, then the keys of
/// `PARTITION BY`, then those of `ORDER BY`.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub partition_keys: usize,
    /// One for each key of `ORDER BY`.
    pub order: Vec<KeyOrder>,
}

impl WindowCall {
    /// The three parts of its arguments, or of their values.
    pub(crate) fn split<'a, T>(&self, arguments: &'a [T]) -> (&'a [T], &'a [T], &'a [T]) {
        let (rest, order_keys) = arguments.split_at(arguments.len() - self.order.len());
        let (own, partition_keys) = rest.split_at(rest.len() - self.partition_keys);
        (own, partition_keys, order_keys)
    }
}

/// Arrow's `SortOptions`, in a form that rkyv can write.
#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub struct KeyOrder {
    descending: bool,
    nulls_first: bool,
}

impl From<SortOptions> for KeyOrder {
    fn from(SortOptions { descending, nulls_first }: SortOptions) -> Self {
        Self { descending, nulls_first }
    }
}

impl From<KeyOrder> for SortOptions {
    fn from(KeyOrder { descending, nulls_first }: KeyOrder) -> Self {
        Self { descending, nulls_first }
    }
}
