//! One test of a column against a number.

use crate::ask::form::Test;
use crate::ask::roles::Quantity;

pub(crate) struct Filter {
    pub quantity: Quantity,
    pub test: Test,
    /// In the column's own unit.
    pub(super) threshold: f64,
    /// Where the threshold is from: ` (that of Boise)`, or nothing.
    pub(super) basis: String,
}

impl Filter {
    pub fn is_high(&self) -> bool {
        matches!(self.test, Test::Above | Test::AtLeast)
    }

    pub(super) fn condition(&self) -> String {
        let sign = match self.test {
            Test::Above => ">",
            Test::AtLeast => ">=",
            Test::Below => "<",
            Test::AtMost => "<=",
            Test::Equal => "=",
            Test::Near => return format!("{} IS NOT NULL", self.quantity.quoted()),
        };
        format!("{} {sign} {:?}", self.quantity.quoted(), self.threshold)
    }

    pub fn passes(&self, value: f64) -> bool {
        match self.test {
            Test::Above => value > self.threshold,
            Test::AtLeast => value >= self.threshold,
            Test::Below => value < self.threshold,
            Test::AtMost => value <= self.threshold,
            Test::Equal => value == self.threshold,
            Test::Near => true,
        }
    }

    /// An expression for how far a row is from the threshold.
    pub fn gap(&self) -> String {
        format!("abs({} - ({:?}))", self.quantity.quoted(), self.threshold)
    }

    /// `above 900 mm (that of Boise)`
    pub fn bound(&self) -> String {
        let side = match self.test {
            Test::Above => "above",
            Test::AtLeast => "at least",
            Test::Below => "below",
            Test::AtMost => "at most",
            Test::Equal => "equal to",
            Test::Near => "nearest to",
        };
        format!("{side} {}{}", self.quantity.amount(self.threshold), self.basis)
    }
}
