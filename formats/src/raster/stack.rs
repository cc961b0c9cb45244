//! Several files of the same pixels, read as one raster that has the bands of them all.
//!
//! The first file's windows are those of the whole stack, however the others are tiled.

use landql_core::Result;

use super::{Raster, SampleType};

#[derive(Default)]
pub(super) struct Stack {
    /// The files after the first.
    pub files: Vec<Raster>,
    /// Where each of their bands is.
    bands: Vec<StackedBand>,
}

#[derive(Clone, Copy)]
pub(super) struct StackedBand {
    /// Among the stack's files.
    pub file: usize,
    /// Among that file's bands.
    pub band: usize,
}

impl Raster {
    /// Adds other files' bands after its own. They must have its grid and its size.
    pub fn stacked_with(mut self, files: Vec<Self>) -> Result<Self> {
        let mut pixel_bytes = self.layout.pixel_bytes();
        for (file, other) in files.iter().enumerate() {
            self.stack.bands.extend((0..other.layout.bands).map(|band| StackedBand { file, band }));
            self.metadata.bands.extend_from_slice(&other.metadata.bands);
            self.metadata.items.extend_from_slice(&other.metadata.items);
            pixel_bytes += other.layout.pixel_bytes();
        }
        self.stack.files = files;

        // A window is held in memory with the bands of all the files.
        self.layout.fit_windows(pixel_bytes).map_err(|error| self.location.about(error))?;
        Ok(self)
    }

    /// Where a band is, unless it is in the first file.
    #[inline]
    pub(super) fn stacked_band(&self, band: usize) -> Option<StackedBand> {
        band.checked_sub(self.layout.bands).map(|later| self.stack.bands[later])
    }

    /// For each file after the first, those of some bands that it has, as it counts them.
    pub(super) fn bands_by_file(&self, bands: &[usize]) -> Vec<Vec<usize>> {
        let mut by_file = vec![Vec::new(); self.stack.files.len()];
        for stacked in bands.iter().filter_map(|&band| self.stacked_band(band)) {
            by_file[stacked.file].push(stacked.band);
        }
        by_file
    }

    /// Whether to decode any band is to decode them all, as in one file that is stored by pixel.
    pub fn decodes_whole_pixels(&self) -> bool {
        !self.layout.is_planar && self.stack.files.is_empty()
    }

    /// The type of a band's numbers.
    pub fn sample_type(&self, band: usize) -> SampleType {
        let file = self.stacked_band(band).map_or(self, |stacked| &self.stack.files[stacked.file]);
        file.layout.sample_type
    }
}
