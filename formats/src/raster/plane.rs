//! One plane of a window, decoded from the tiles or strips that the window meets.
//!
//! A plane is one band, or all of a file's bands if they are stored pixel by pixel. It keeps the
//! chunks' own width, so that a window of one tile is decoded in place and never copied.

use std::ops::Range;

use landql_core::Result;

use super::codec::Rest;
use super::location::Downloaded;
use super::{Level, Location, Raster, Window, damaged};

#[derive(Clone, Default)]
pub(super) struct Plane {
    bytes: Vec<u8>,
    /// The column and row of the first pixel.
    origin: [usize; 2],
    /// The bytes in a row, and in a pixel.
    pitch: usize,
    pixel_bytes: usize,
}

impl Plane {
    /// A byte for each pixel of a window, of which `fill` is given each row.
    pub fn mask(window: &Window, mut fill: impl FnMut(usize, &mut [u8])) -> Self {
        let pitch = window.columns.len();
        let mut bytes = vec![0; window.pixels()];
        for (row, out) in window.rows.clone().zip(bytes.chunks_mut(pitch)) {
            fill(row, out);
        }
        Self { bytes, origin: [window.columns.start, window.rows.start], pitch, pixel_bytes: 1 }
    }

    /// The bytes of some pixels of a row.
    #[inline]
    pub fn pixels(&self, row: usize, columns: &Range<usize>) -> &[u8] {
        let [left, top] = self.origin;
        let start = (row - top) * self.pitch + (columns.start - left) * self.pixel_bytes;
        &self.bytes[start..start + columns.len() * self.pixel_bytes]
    }
}

/// Where one plane's chunks are, and how they are read.
struct Chunks<'a> {
    level: &'a Level,
    plane: usize,
    location: &'a Location,
    downloaded: &'a Downloaded,
    big_endian: bool,
    /// What a chunk that the file leaves out is full of, unless zeros.
    fill: Option<f64>,
}

impl Raster {
    pub(super) fn plane(&self, plane: usize, window: &Window, at: &Downloaded) -> Result<Plane> {
        self.chunks(plane, at).read(window)
    }

    pub(super) fn mask_plane(&self, window: &Window, at: &Downloaded) -> Result<Option<Plane>> {
        let Some(mask) = &self.mask else { return Ok(None) };
        let location = mask.file.as_ref().unwrap_or(&self.location);
        let chunks = Chunks { level: &mask.level, location, fill: None, ..self.chunks(0, at) };
        chunks.read(window).map(Some)
    }

    fn chunks<'a>(&'a self, plane: usize, downloaded: &'a Downloaded) -> Chunks<'a> {
        Chunks {
            level: &self.level,
            plane,
            location: &self.location,
            downloaded,
            big_endian: self.big_endian,
            fill: self.metadata.bands[plane].no_data,
        }
    }
}

impl Chunks<'_> {
    fn read(&self, window: &Window) -> Result<Plane> {
        let [width, height] = self.level.chunk;
        let chunk_pitch = self.level.pitch();
        let columns = self.level.chunk_columns(window);
        let rows = window.rows.start / height * height..window.rows.end;
        let pitch = chunk_pitch * columns.len();

        let bytes = if columns.len() == 1 {
            self.read_column(columns.start, &rows)?
        } else {
            let mut bytes = vec![0; pitch * rows.len()];
            for (nth, across) in columns.clone().enumerate() {
                let column = self.read_column(across, &rows)?;
                for (row, part) in bytes.chunks_mut(pitch).zip(column.chunks(chunk_pitch)) {
                    row[nth * chunk_pitch..][..chunk_pitch].copy_from_slice(part);
                }
            }
            bytes
        };
        let origin = [columns.start * width, rows.start];
        Ok(Plane { bytes, origin, pitch, pixel_bytes: chunk_pitch / width })
    }

    /// Some rows of one column of chunks, starting at the top of a chunk.
    fn read_column(&self, across: usize, rows: &Range<usize>) -> Result<Vec<u8>> {
        let level = self.level;
        let [width, height] = level.chunk;
        let chunk_bytes = height * level.pitch();
        let mut bytes = vec![0; rows.len() * level.pitch()];
        let mut reader = self.location.reader(self.downloaded)?;

        let chunks = level.chunks(self.plane, across, rows);
        for ((extent, held), out) in chunks.zip(bytes.chunks_mut(chunk_bytes)) {
            if extent.is_empty() {
                if let Some(fill) = self.fill {
                    let value = level.sample.encode(fill);
                    out.copy_from_slice(&value.repeat(out.len() / value.len()));
                }
                continue;
            }
            // No method makes much more of its input than there was.
            if (extent.end - extent.start) / 2 > (chunk_bytes + 4096) as u64 {
                return Err(damaged("a tile or strip is too long"));
            }
            let rest = if held.end > rows.end {
                Rest::Unwanted
            } else if held.len() < height {
                Rest::Padding
            } else {
                Rest::Nothing
            };
            let stored = reader.read(extent)?;
            level.coding.decode(&stored, width, rest, self.big_endian, out).map_err(damaged)?;
        }
        Ok(bytes)
    }
}
