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
    file: Option<&'a MappedFile>,
    /// The same file, if any of the pages under the values may be unchecked.
    unchecked: Option<&'a MappedFile>,
}

impl<'a, T: Pod> Matrix<'a, T> {
    #[inline]
    pub fn in_memory(values: &'a [T], width: usize) -> Self {
        Self { values, width, file: None, unchecked: None }
    }

    #[inline]
    pub fn in_file(file: &'a MappedFile, location: ArrayLocation, width: usize) -> Result<Self> {
        let values = file.unchecked_array(location)?;
        let unchecked = (!file.has_passed(location)).then_some(file);
        Ok(Self { values, width, file: Some(file), unchecked })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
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

    /// All the values, of which only the picked rows are checked, and may be read. Those are on
    /// their way into the cache.
    #[inline]
    pub fn picked(&self, picks: &[u32]) -> Result<&'a [T]> {
        for &pick in picks {
            kernel::prefetch(self.row(pick as usize)?);
        }
        Ok(self.values)
    }

    /// Starts bringing a row into the cache.
    #[inline]
    pub fn prefetch(&self, index: usize) {
        let start = index * self.width;
        kernel::prefetch(self.values.get(start..start + self.width).unwrap_or_default());
    }

    #[cold]
    fn out_of_bounds(&self) -> Error {
        self.file.expect("only a file can name a row that is not there").out_of_bounds()
    }
}
