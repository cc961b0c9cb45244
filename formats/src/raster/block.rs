//! The decoded pixels of one window.

use std::ops::Range;

use landql_core::Result;
use landql_storage::codes::NO_CODE;
use rayon::prelude::*;

use super::location::Downloaded;
use super::plane::Plane;
use super::{Piece, Raster};

pub struct Block<'a> {
    raster: &'a Raster,
    /// By band, or one for all of them. A band that was not asked for is empty.
    planes: Vec<Plane>,
    /// Each is zero where there is no data: the file's mask, and its alpha band.
    masks: Vec<Plane>,
    /// The same window of each file that is stacked on the first.
    stacked: Vec<Block<'a>>,
}

impl<'a> Block<'a> {
    /// Reads any rectangle of a raster that is on disk.
    pub fn read(piece: Piece<'a>) -> Result<Self> {
        Self::decode(piece.raster, piece, &Vec::new()).map_err(|e| piece.raster.location.about(e))
    }

    /// `raster` is the piece's own, which may outlive the rest of it.
    pub(super) fn decode(
        raster: &'a Raster,
        piece: Piece,
        downloaded: &Downloaded,
    ) -> Result<Self> {
        let window = piece.window;
        let wanted = piece.planes();
        let decoded: Vec<_> =
            wanted.par_iter().map(|&plane| raster.plane(plane, window, downloaded)).collect();
        let mut planes = vec![Plane::default(); raster.level.bands];
        for (plane, values) in wanted.into_iter().zip(decoded) {
            planes[plane] = values?;
        }

        let bands_by_file = raster.bands_by_file(piece.bands);
        let files = raster.stack.files.par_iter().zip(&bands_by_file);
        let stacked = files.map(|(raster, bands)| {
            let block = Self::decode(raster, Piece { raster, window, bands }, &Vec::new());
            block.map_err(|error| raster.location.about(error))
        });
        let stacked = stacked.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;

        let masks = raster.mask_plane(window, downloaded)?.into_iter().collect();
        let mut this = Self { raster, planes, masks, stacked };
        if let Some(alpha) = piece.alpha() {
            let mask = Plane::mask(window, |row, opaque| {
                this.values(alpha, row, &window.columns, |at, value| {
                    opaque[at] = u8::from(value > 0.0);
                });
            });
            this.masks.push(mask);
        }
        Ok(this)
    }

    /// Calls `each` with the index of any of some pixels of a row that is masked.
    #[inline]
    fn masked(&self, row: usize, columns: &Range<usize>, mut each: impl FnMut(usize)) {
        for mask in &self.masks {
            for (index, &valid) in mask.pixels(row, columns).iter().enumerate() {
                if valid == 0 {
                    each(index);
                }
            }
        }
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
        let (block, band) = match self.raster.stacked_band(band) {
            Some(stacked) => (&self.stacked[stacked.file], stacked.band),
            None => (self, band),
        };
        let level = &block.raster.level;
        let (plane, first) = if level.planar { (band, 0) } else { (0, band) };
        let stored = &block.planes[plane].pixels(row, columns)[first * level.coding.bytes..];
        level.sample.decode(stored, level.coding.step, &mut each);
        block.masked(row, columns, |index| each(index, f64::NAN));
    }

    /// Gathers 64 bands of bytes, all in the first file, for each of some pixels of a row.
    pub fn codes(&self, bands: &[usize], row: usize, columns: &Range<usize>, out: &mut [[i8; 64]]) {
        let level = &self.raster.level;
        if level.planar {
            for (group, bands) in bands.as_chunks::<8>().0.iter().enumerate() {
                interleave(bands.map(|band| self.planes[band].pixels(row, columns)), group, out);
            }
        } else {
            let stored = self.planes[0].pixels(row, columns).chunks_exact(level.bands);
            for (codes, pixel) in out.iter_mut().zip(stored) {
                *codes = std::array::from_fn(|axis| pixel[bands[axis]] as i8);
            }
        }
        self.masked(row, columns, |index| out[index] = [NO_CODE; 64]);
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
