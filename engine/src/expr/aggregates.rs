//! The names and signatures of the aggregate functions. The `Aggregate` operator computes them.

use std::cmp::Ordering::{self, Greater, Less};

use rkyv::{Archive, Deserialize, Serialize};

use self::AggregateKind::{
    Concat, Correlation, Count, Extreme, First, Mean, Mode, Quantile, Sum, Variance,
};
use super::signature::Argument::{self, Any, Boolean, Float, Number, Text};
use super::signature::{FLOAT, INTEGER, Returns, Signature, TEXT};
use super::wire::Via;

/// What an aggregate computes. Several functions may share a kind.
#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub enum AggregateKind {
    Count,
    Sum,
    Mean,
    /// The first argument of the row in which the last argument is least or greatest.
    Extreme(#[rkyv(with = Via<i8>)] Ordering),
    First,
    Variance {
        /// Whether the divisor is one less than the count.
        sample: bool,
        /// Whether it is the standard deviation.
        root: bool,
    },
    Correlation,
    Quantile,
    Concat,
    /// The commonest value, and the least of several.
    Mode,
}

impl AggregateKind {
    /// The name of the first function of this kind.
    pub(crate) fn name(self) -> &'static str {
        let function = AGGREGATES.iter().find(|function| function.kind == self);
        function.map_or("", |function| function.names[0])
    }
}

/// An aggregate as a statement calls it.
pub struct AggregateFunction {
    pub names: &'static [&'static str],
    pub kind: AggregateKind,
    pub signature: Signature,
}

impl AggregateFunction {
    /// Whether it also takes one vector, and then works axis by axis.
    pub fn pools(&self) -> bool {
        matches!(
            (self.kind, self.signature.takes),
            (Mean | Variance { .. }, _) | (Extreme(_), [Any])
        )
    }
}

/// An aggregate whose arguments are all required.
const fn function(
    names: &'static [&'static str],
    kind: AggregateKind,
    takes: &'static [Argument],
    returns: Returns,
) -> AggregateFunction {
    AggregateFunction { names, kind, signature: Signature::new(takes, takes.len(), returns) }
}

pub static AGGREGATES: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["count"],
        kind: Count,
        signature: Signature::new(&[Any], 0, INTEGER),
    },
    function(&["sum"], Sum, &[Number], Returns::First),
    function(&["avg", "mean"], Mean, &[Float], FLOAT),
    function(&["min"], Extreme(Less), &[Any], Returns::First),
    function(&["max"], Extreme(Greater), &[Any], Returns::First),
    function(&["arg_min"], Extreme(Less), &[Any, Any], Returns::First),
    function(&["arg_max"], Extreme(Greater), &[Any, Any], Returns::First),
    function(&["bool_and"], Extreme(Less), &[Boolean], Returns::First),
    function(&["bool_or"], Extreme(Greater), &[Boolean], Returns::First),
    function(&["any_value", "first"], First, &[Any], Returns::First),
    function(&["stddev", "stddev_samp"], Variance { sample: true, root: true }, &[Float], FLOAT),
    function(&["stddev_pop"], Variance { sample: false, root: true }, &[Float], FLOAT),
    function(&["variance", "var_samp"], Variance { sample: true, root: false }, &[Float], FLOAT),
    function(&["var_pop"], Variance { sample: false, root: false }, &[Float], FLOAT),
    function(&["corr"], Correlation, &[Float, Float], FLOAT),
    function(&["quantile_cont"], Quantile, &[Float, Float], FLOAT),
    function(&["mode"], Mode, &[Any], Returns::First),
    function(&["median"], Quantile, &[Float], FLOAT),
    AggregateFunction {
        names: &["string_agg", "group_concat"],
        kind: Concat,
        signature: Signature::new(&[Any, Text], 1, TEXT),
    },
];
