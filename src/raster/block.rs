//! The decoded pixels of one window.

use std::ops::Range;

use rayon::prelude::*;

use super::location::Downloaded;
use super::{Level, NO_CODE, Piece, Raster, Window, damaged};
use crate::Result;

pub(crate) struct Block<'a> {
    raster: &'a Raster,
    window: &'a Window,
    /// By band, or one for all of them. A band that was not asked for is empty.
    planes: Vec<Vec<u8>>,
    /// Zero where there is no data; empty if the file has no mask.
    mask: Vec<u8>,
}

impl Raster {
    /// One plane of a window. Its rows are as long as a chunk's.
    fn plane(&self, level: &Level, plane: usize, piece: Piece, at: &Downloaded) -> Result<Vec<u8>> {
        let pitch = level.pitch();
        let chunks = Vec::from_iter(level.chunks(plane, piece.window));
        let first = chunks[0].1.start;
        let mut values = vec![0; (chunks[chunks.len() - 1].1.end - first) * pitch];
        let mut reader = self.location.reader(at)?;
        for ((extent, _), out) in chunks.iter().zip(values.chunks_mut(level.chunk[1] * pitch)) {
            if !extent.is_empty() {
                // No method makes much more of its input than there was.
                if (extent.end - extent.start) / 2 > (level.chunk[1] * pitch + 4096) as u64 {
                    return Err(damaged("a tile or strip is too long"));
                }
                let stored = reader.read(extent.clone())?;
                level.coding.decode(&stored, level.chunk, self.big_endian, out).map_err(damaged)?;
            } else if let Some(value) = self.no_data.filter(|_| std::ptr::eq(level, &self.level)) {
                let value = level.sample.encode(value);
                out.copy_from_slice(&value.repeat(out.len() / value.len()));
            }
        }
        values.drain(..(piece.window.rows.start - first) * pitch);
        Ok(values)
    }
}

impl<'a> Block<'a> {
    pub(super) fn decode(piece: Piece<'a>, downloaded: &Downloaded) -> Result<Self> {
        let Piece { raster, window, .. } = piece;
        let decode = |level, plane| raster.plane(level, plane, piece, downloaded);
        let mut planes = vec![Vec::new(); raster.level.bands];
        let decoded = piece.planes().par_iter().map(|&plane| decode(&raster.level, plane));
        for (&plane, values) in piece.planes().iter().zip(decoded.collect::<Vec<_>>()) {
            planes[plane] = values?;
        }
        let mask = raster.mask.as_ref().map_or(Ok(Vec::new()), |mask| decode(mask, 0))?;
        Ok(Self { raster, window, planes, mask })
    }

    /// Where some pixels of a row are in each plane.
    fn pixels(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let start = (row - self.window.rows.start) * self.raster.level.chunk[0] + columns.start
            - self.window.columns.start;
        start..start + columns.len()
    }

    fn masked(&self, pixels: Range<usize>) -> impl Iterator<Item = usize> {
        let mask = self.mask.get(pixels).unwrap_or_default().iter().enumerate();
        mask.filter(|(_, valid)| **valid == 0).map(|(index, _)| index)
    }

    /// Calls `each` with a band's value in some pixels of a row, and with NaN afterwards for any
    /// that is masked.
    #[inline]
    pub fn values(
        &self,
        band: usize,
        row: usize,
        columns: &Range<usize>,
        mut each: impl FnMut(usize, f64),
    ) {
        let level = &self.raster.level;
        let pixels = self.pixels(row, columns);
        let (plane, first) = if level.planar { (band, 0) } else { (0, band) };
        let (bytes, step) = (level.coding.bytes, level.coding.step);
        let stored = (pixels.start * step + first) * bytes..pixels.end * step * bytes;
        level.sample.decode(&self.planes[plane][stored], step, &mut each);
        self.masked(pixels).for_each(|index| each(index, f64::NAN));
    }

    /// Gathers 64 bands of bytes for each of some pixels of a row.
    pub fn codes(&self, bands: &[usize], row: usize, columns: &Range<usize>, out: &mut [[i8; 64]]) {
        let level = &self.raster.level;
        let pixels = self.pixels(row, columns);
        if level.planar {
            for (group, bands) in bands.as_chunks::<8>().0.iter().enumerate() {
                interleave(bands.map(|band| &self.planes[band][pixels.clone()]), group, out);
            }
        } else {
            let stored = self.planes[0][pixels.start * level.bands..].chunks_exact(level.bands);
            for (codes, pixel) in out.iter_mut().zip(stored) {
                *codes = std::array::from_fn(|axis| pixel[bands[axis]] as i8);
            }
        }
        self.masked(pixels).for_each(|index| out[index] = [NO_CODE; 64]);
    }
}

/// Writes eight planes as one group of eight bytes in each pixel.
fn interleave(planes: [&[u8]; 8], group: usize, out: &mut [[i8; 64]]) {
    let mut put = |pixel: usize, bytes: [u8; 8]| {
        out[pixel].as_chunks_mut().0[group] = bytes.map(|byte| byte as i8);
    };
    let length = planes[0].len();
    let words = planes.map(|plane| plane.as_chunks::<8>().0);
    #[allow(clippy::needless_range_loop, reason = "it indexes each of the planes")]
    for word in 0..length / 8 {
        let mut square = [0; 8];
        for plane in 0..8 {
            square[plane] = u64::from_le_bytes(words[plane][word]);
        }
        transpose(&mut square);
        for (pixel, bytes) in square.into_iter().enumerate() {
            put(8 * word + pixel, bytes.to_le_bytes());
        }
    }
    (length / 8 * 8..length).for_each(|pixel| put(pixel, planes.map(|plane| plane[pixel])));
}

/// Transposes eight rows of eight bytes, by swapping the off-diagonal corners of ever larger
/// squares.
#[inline(always)]
fn transpose(rows: &mut [u64; 8]) {
    let mut swap = |side: usize, low: u64, tops: [usize; 4]| {
        for top in tops {
            let moved = (rows[top] >> (8 * side) ^ rows[top + side]) & low;
            rows[top] ^= moved << (8 * side);
            rows[top + side] ^= moved;
        }
    };
    swap(1, 0x00ff_00ff_00ff_00ff, [0, 2, 4, 6]);
    swap(2, 0x0000_ffff_0000_ffff, [0, 1, 4, 5]);
    swap(4, 0x0000_0000_ffff_ffff, [0, 1, 2, 3]);
}
