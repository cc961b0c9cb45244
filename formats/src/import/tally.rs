//! What became of the rows that were read.

use landql_core::words::{counted, grouped};
use landql_core::{Context, Error};

use super::Imported;
use super::nodata::Surveys;

#[derive(Default)]
pub(super) struct Tally {
    pub imported: usize,
    pub without_vector: usize,
    pub unmatched: usize,
    pub faulty: usize,
    pub first_fault: Option<Error>,
    pub decoded: usize,
    pub too_long: usize,
    /// Values that the `nodata` option made null.
    pub blanked: usize,
    pub surveys: Surveys,
}

impl Tally {
    pub fn add(&mut self, more: Self) {
        self.imported += more.imported;
        self.without_vector += more.without_vector;
        self.unmatched += more.unmatched;
        self.faulty += more.faulty;
        self.decoded += more.decoded;
        self.too_long += more.too_long;
        self.blanked += more.blanked;
        self.surveys.merge(&more.surveys);
        self.first_fault = self.first_fault.take().or(more.first_fault);
    }

    pub fn report(self, context: &Context) -> Imported {
        if self.without_vector > 0 {
            context.note(format!("skipped {} with no vector", counted(self.without_vector, "row")));
        }
        if let Some(first) = self.first_fault {
            context.note(format!(
                "skipped {}; the first was {}",
                counted(self.faulty, "faulty row"),
                first.message()
            ));
        }
        if self.blanked > 0 {
            context.note(format!(
                "made {} null, by the option nodata",
                counted(self.blanked, "value")
            ));
        }
        if self.decoded > 0 {
            context.note(format!(
                "decoded {} from AlphaEarth's 8-bit codes",
                counted(self.decoded, "vector")
            ));
        }
        if self.too_long > 0 {
            context.note(format!(
                "AlphaEarth's vectors have a length of at most 1, but {} of \
                these are far longer; OPTIONS (scale = ...) scales them",
                grouped(self.too_long)
            ));
        }
        let skipped = self.without_vector + self.unmatched + self.faulty;
        Imported { imported: self.imported, skipped }
    }
}
