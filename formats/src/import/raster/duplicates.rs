//! The cells that must not become rows, because their ground and year have one.
//!
//! That row comes from [another file](super::overlap) of the import, or is
//! [in the table](super::existing) already.

use landql_core::Context;
use landql_core::words::counted;

use crate::raster::GridRange;

/// Where a cell's row is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Duplicate {
    InOtherFile,
    InTable,
}

/// Which of a window's cells are duplicates.
pub(super) struct DuplicateMask {
    pub cells: GridRange,
    /// For each cell, row by row; or empty if none is marked.
    marks: Vec<Option<Duplicate>>,
}

impl DuplicateMask {
    pub fn new(cells: GridRange) -> Self {
        Self { cells, marks: Vec::new() }
    }

    fn index(&self, [column, row]: [i64; 2]) -> usize {
        let [columns, rows] = &self.cells;
        ((row - rows.start) * (columns.end - columns.start) + column - columns.start) as usize
    }

    #[inline]
    pub fn get(&self, cell: [i64; 2]) -> Option<Duplicate> {
        if self.marks.is_empty() { None } else { self.marks[self.index(cell)] }
    }

    pub fn mark(&mut self, cell: [i64; 2], duplicate: Duplicate) {
        let count = self.cells.iter().map(|side| (side.end - side.start) as usize).product();
        self.marks.resize(count, None);
        let index = self.index(cell);
        self.marks[index] = Some(duplicate);
    }
}

/// How many cells were left out as duplicates.
#[derive(Default)]
pub(super) struct DuplicateCounts {
    in_other_file: usize,
    pub in_table: usize,
}

impl DuplicateCounts {
    pub fn count(&mut self, duplicate: Duplicate) {
        match duplicate {
            Duplicate::InOtherFile => self.in_other_file += 1,
            Duplicate::InTable => self.in_table += 1,
        }
    }

    pub fn add(&mut self, more: Self) {
        self.in_other_file += more.in_other_file;
        self.in_table += more.in_table;
    }

    /// Notes them, and returns their number.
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
