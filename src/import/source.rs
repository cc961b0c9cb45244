//! What the importer needs of a file, whatever its format.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use arrow::array::ArrayRef;

use super::cell::Notation;
use crate::Result;
use crate::context::Context;

/// Some rows as the file has them.
pub(super) struct Raw {
    pub columns: Vec<ArrayRef>,
    /// Where each row is, counted from 1.
    pub numbers: Vec<u64>,
    /// What those numbers count: "line" or "row".
    pub unit: &'static str,
    /// Rows that the format's own reader found fault with: an index, and what is wrong.
    pub faults: Vec<(usize, String)>,
}

impl Raw {
    pub fn rows(&self) -> usize {
        self.numbers.len()
    }

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        let faults = self.faults.iter().filter(|fault| (start..start + rows).contains(&fault.0));
        Self {
            columns: self.columns.iter().map(|column| column.slice(start, rows)).collect(),
            numbers: self.numbers[start..start + rows].to_vec(),
            unit: self.unit,
            faults: faults.map(|(row, why)| (row - start, why.clone())).collect(),
        }
    }
}

pub(super) trait Source {
    fn path(&self) -> Option<&Path>;

    /// The columns' names, as written.
    fn names(&self) -> &[String];

    /// The first rows of each column.
    fn head(&mut self) -> Result<Vec<ArrayRef>>;

    /// How numbers are written, in a format where every cell is text. `None` if columns have types.
    fn notation(&self) -> Option<Notation> {
        None
    }

    /// The column that the file's own metadata names as its geometry.
    fn geometry(&self) -> Option<Result<usize>> {
        None
    }

    fn is_synthetic(&self) -> bool {
        false
    }

    /// How far a whole reading advances the progress.
    fn steps(&self) -> u64;

    /// Reads every row. A column that is not `wanted` may come as nulls.
    fn read(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()>;
}

pub(super) fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// A hash of a file's length and both its ends, and of what its rows were given from outside:
/// a year, and the folders of a partitioned data set.
pub(super) fn fingerprint(path: &Path, year: Option<i64>) -> Result<u64> {
    const END: u64 = 1 << 20;
    let (mut file, mut ends, mut hasher) = (File::open(path)?, Vec::new(), DefaultHasher::new());
    let length = file.metadata()?.len();
    (&file).take(END).read_to_end(&mut ends)?;
    file.seek(SeekFrom::Start(length.saturating_sub(END)))?;
    file.take(END).read_to_end(&mut ends)?;
    (length, ends, year, path.to_string_lossy().contains('=').then_some(path)).hash(&mut hasher);
    Ok(hasher.finish())
}
