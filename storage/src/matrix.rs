//! An array as rows of one width, for reads that jump from row to row.
//!
//! A [`MappedFile::slice`] works out afresh where its array lies. A [`Matrix`] does that once, and
//! so leaves a read with just its bounds and, until they have all passed, its pages to check.

use bytemuck::Pod;

use crate::file::{ArrayLocation, MappedFile};
use crate::{Error, Result, kernel};

/// Rows of values, in a mapped file or in memory.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T> {
    values: &'a [T],
    width: usize,
    rows: usize,
    file: Option<&'a MappedFile>,
    /// The same file, if any of the pages under the values may be unchecked.
    unchecked: Option<&'a MappedFile>,
}

impl<'a, T: Pod> Matrix<'a, T> {
    #[inline]
    pub fn in_memory(values: &'a [T], width: usize) -> Self {
        Self { values, width, rows: values.len() / width, file: None, unchecked: None }
    }

    #[inline]
    pub fn in_file(file: &'a MappedFile, location: ArrayLocation, width: usize) -> Result<Self> {
        let values = file.unchecked_array(location)?;
        let unchecked = (!file.has_passed(location)).then_some(file);
        Ok(Self { file: Some(file), unchecked, ..Self::in_memory(values, width) })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn row(&self, index: usize) -> Result<&'a [T]> {
        let start = index * self.width;
        let row = self.values.get(start..start + self.width).ok_or_else(|| self.out_of_bounds())?;
        if let Some(file) = self.unchecked {
            file.check_values(row)?;
        }
        Ok(row)
    }

    /// All the values, of which only the picked rows are checked, and may be read.
    #[inline]
    pub fn picked(&self, picks: &[u32]) -> Result<&'a [T]> {
        let all_exist = picks.iter().fold(true, |all, &pick| all & (pick < self.rows as u32));
        if !all_exist || self.unchecked.is_some() {
            self.check_rows(picks)?;
        }
        Ok(self.values)
    }

    #[inline(never)]
    fn check_rows(&self, picks: &[u32]) -> Result<()> {
        picks.iter().try_for_each(|&pick| self.row(pick as usize).map(drop))
    }

    /// Starts bringing a row into the cache.
    #[inline]
    pub fn prefetch(&self, index: usize) {
        kernel::prefetch_row(self.values, self.width, index);
    }

    #[cold]
    fn out_of_bounds(&self) -> Error {
        self.file.expect("only a file can name a row that is not there").out_of_bounds()
    }
}
