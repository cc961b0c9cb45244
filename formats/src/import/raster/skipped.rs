//! Counts what an import of pixels leaves out, beyond the faults and the pixels with no data.

use landql_core::Context;
use landql_core::words::counted;

use super::repeats::Holder;

#[derive(Default)]
pub(super) struct Skipped {
    in_other_file: usize,
    pub in_table: usize,
}

impl Skipped {
    /// Counts a cell that has a row already.
    pub fn count(&mut self, holder: Holder) {
        match holder {
            Holder::OtherFile => self.in_other_file += 1,
            Holder::Table => self.in_table += 1,
        }
    }

    pub fn add(&mut self, more: Self) {
        self.in_other_file += more.in_other_file;
        self.in_table += more.in_table;
    }

    /// Notes it, and returns the number of cells.
    pub fn report(self, table: &str, context: &Context) -> usize {
        if self.in_other_file > 0 {
            let pixels = counted(self.in_other_file, "pixel");
            context.note(format!(
                "skipped {pixels} where the files overlap, and another gave the row"
            ));
        }
        if self.in_table > 0 {
            let pixels = counted(self.in_table, "pixel");
            context.note(format!(
                "skipped {pixels} that {table} has already, so that none is there twice"
            ));
        }
        self.in_other_file + self.in_table
    }
}
