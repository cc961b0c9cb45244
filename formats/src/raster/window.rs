//! A rectangle of pixels, and what it takes to read some of its bands.

use std::ops::Range;

use super::Raster;

/// Blocks this close are asked for together: GDAL puts 8 bytes between them.
const MAX_GAP: u64 = 16;

/// No more blocks are added to a request of this many bytes.
const MAX_REQUEST: u64 = 4 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Window {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Window {
    pub fn pixel_count(&self) -> usize {
        self.columns.len() * self.rows.len()
    }

    pub fn contains(&self, [column, row]: [usize; 2]) -> bool {
        self.columns.contains(&column) && self.rows.contains(&row)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let common = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        Self {
            columns: common(&self.columns, &other.columns),
            rows: common(&self.rows, &other.rows),
        }
    }
}

/// Some bands of one window, which are to be decoded together.
#[derive(Clone, Copy)]
pub(crate) struct WindowRead<'a> {
    pub raster: &'a Raster,
    pub window: &'a Window,
    pub bands: &'a [usize],
}

impl WindowRead<'_> {
    /// The alpha band that masks the bands, unless it is one of them.
    pub(super) fn alpha_band(self) -> Option<usize> {
        self.raster.alpha_band.filter(|alpha| !self.bands.contains(alpha))
    }

    /// The planes that are needed of the raster's first file.
    pub(super) fn planes(self) -> Vec<usize> {
        let layout = &self.raster.layout;
        let in_first_file = self.bands.iter().copied().filter(|&band| band < layout.bands);
        let bands: Vec<usize> = in_first_file.chain(self.alpha_band()).collect();
        if layout.is_planar || bands.is_empty() { bands } else { vec![0] }
    }

    /// Where its blocks are in the raster's first file.
    fn byte_ranges(self) -> Vec<Range<u64>> {
        let Raster { layout, mask, .. } = self.raster;
        let planes = self.planes().into_iter().map(|plane| (layout, plane));
        let internal_mask = mask.iter().filter(|mask| mask.file.is_none());

        let mut ranges = Vec::new();
        for (layout, plane) in planes.chain(internal_mask.map(|mask| (&mask.layout, 0))) {
            for block_column in layout.block_columns(self.window) {
                let blocks = layout.blocks(plane, block_column, &self.window.rows);
                ranges.extend(blocks.map(|block| block.bytes).filter(|bytes| !bytes.is_empty()));
            }
        }
        ranges
    }

    /// The ranges to ask a server for, in order, with neighbouring blocks joined.
    pub(super) fn requests(self) -> Vec<Range<u64>> {
        let mut blocks = self.byte_ranges();
        blocks.sort_by_key(|block| block.start);

        let mut requests: Vec<Range<u64>> = Vec::new();
        for block in blocks {
            if let Some(last) = requests.last_mut()
                && block.start.saturating_sub(last.end) <= MAX_GAP
                && block.end - last.start <= MAX_REQUEST
            {
                last.end = last.end.max(block.end);
            } else {
                requests.push(block);
            }
        }
        requests
    }

    /// What it takes in the raster's first file.
    pub fn stored_bytes(self) -> u64 {
        self.byte_ranges().iter().map(|range| range.end - range.start).fold(0, u64::saturating_add)
    }

    /// About what it takes in memory, over all the raster's files.
    pub(super) fn decoded_bytes(self) -> usize {
        let Self { raster, window, .. } = self;
        let row_bytes = raster.layout.block_row_bytes() * raster.layout.block_columns(window).len();
        let mut bytes = row_bytes * window.rows.len() * self.planes().len();
        for (raster, bands) in raster.stack.files.iter().zip(&raster.bands_by_file(self.bands)) {
            bytes += WindowRead { raster, window, bands }.decoded_bytes();
        }
        bytes
    }
}
