//! How one image of a file is cut into chunks: its tiles or strips.

use std::ops::Range;

use landql_core::{Error, Result};
use tiff::decoder::IfdDecoder;
use tiff::tags::Tag;

use super::codec::{Codec, Coding};
use super::{Sample, damaged};

/// The most that the bands of one tile or strip may take once decoded.
const LARGEST_CHUNK: usize = 512 << 20;

/// Strips are read together, up to this many rows or bytes.
const WINDOW_ROWS: usize = 256;
const WINDOW_BYTES: usize = 32 << 20;

pub struct Level {
    /// Columns and rows.
    pub size: [usize; 2],
    pub bands: usize,
    pub sample: Sample,
    /// Whether each band has chunks of its own.
    pub(super) planar: bool,
    pub(super) coding: Coding,
    tiled: bool,
    /// The columns and rows of a chunk.
    pub(super) chunk: [usize; 2],
    /// The rows of a window: those of a whole number of chunks.
    window_rows: usize,
    /// Where each chunk is, by plane, row and column. One that is empty is all no data.
    extents: Vec<Range<u64>>,
}

/// The pixels that are decoded together: a tile, or some strips.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

pub(super) fn unsupported(what: impl Into<String>) -> Error {
    Error::data(what)
        .help("rewrite it with: gdal_translate -co TILED=YES -co COMPRESS=DEFLATE in.tif out.tif")
}

impl Level {
    pub(super) fn read(tags: &mut IfdDecoder) -> Result<Self> {
        let mut first = |tag, default: u32| {
            let values = tags.find_tag_unsigned_vec::<u32>(tag).map_err(damaged)?;
            let value = values.and_then(|values| values.first().copied());
            Result::Ok(value.unwrap_or(default) as usize)
        };
        let size = [first(Tag::ImageWidth, 0)?, first(Tag::ImageLength, 0)?];
        let bands = first(Tag::SamplesPerPixel, 1)?;
        let planar = first(Tag::PlanarConfiguration, 1)? == 2;
        let (format, bits) = (first(Tag::SampleFormat, 1)?, first(Tag::BitsPerSample, 1)?);
        let packed = bits == 1 && (planar || bands == 1);
        let sample = Sample::new(format as u16, if packed { 8 } else { bits as u16 });
        let sample = sample.ok_or_else(|| {
            Error::data(format!("its {bits}-bit values are of a type that cannot be read"))
                .help("convert it with: gdal_translate -ot Float32 in.tif out.tif")
        })?;
        let codec = Codec::new(first(Tag::Compression, 1)?)?;
        let predictor = if codec.takes_predictor() { first(Tag::Predictor, 1)? } else { 1 };
        let tile = [first(Tag::TileWidth, 0)?, first(Tag::TileLength, 0)?];
        let tiled = tile != [0, 0];
        let (chunk, lists) = match tiled {
            true => (tile, [Tag::TileOffsets, Tag::TileByteCounts]),
            false => (
                [size[0], first(Tag::RowsPerStrip, u32::MAX)?.min(size[1])],
                [Tag::StripOffsets, Tag::StripByteCounts],
            ),
        };
        if [size, chunk, [bands; 2]].as_flattened().contains(&0) || bands > u16::MAX.into() {
            return Err(damaged("its size makes no sense"));
        }
        let [offsets, lengths] = lists.map(|tag| tags.get_tag_u64_vec(tag).map_err(damaged));
        let extents = offsets?.into_iter().zip(lengths?);
        let extents = extents.map(|(start, length)| start..start.saturating_add(length)).collect();
        let bytes = sample.bytes();
        let step = if planar { 1 } else { bands };
        let coding = Coding { codec, predictor, packed, bytes, step };
        let window_rows = chunk[1];
        let mut this =
            Self { size, bands, sample, planar, coding, tiled, chunk, window_rows, extents };
        if Some(this.extents.len()) != this.chunks_a_plane().checked_mul(bands / step) {
            return Err(damaged("it does not list each of its tiles or strips"));
        }
        let row_bytes = chunk[0] * bands * bytes;
        if !tiled && codec == Codec::None && chunk[1] > WINDOW_BYTES / row_bytes && !packed {
            this.split_strips();
        }
        this.fit_windows(this.pixel_bytes())?;
        Ok(this)
    }

    /// What all the bands of one pixel take once decoded.
    pub(super) fn pixel_bytes(&self) -> usize {
        self.bands * self.sample.bytes()
    }

    /// Sizes the windows for pixels of so many bytes.
    pub(super) fn fit_windows(&mut self, pixel_bytes: usize) -> Result<()> {
        let chunk_bytes = self.chunk[0].saturating_mul(pixel_bytes).saturating_mul(self.chunk[1]);
        if chunk_bytes > LARGEST_CHUNK {
            return Err(unsupported("each of its tiles or strips holds more than 512 MiB"));
        }
        if !self.tiled {
            let strips = (WINDOW_ROWS / self.chunk[1]).min(WINDOW_BYTES / chunk_bytes);
            self.window_rows = strips.max(1) * self.chunk[1];
        }
        Ok(())
    }

    /// Makes a strip of each row, if the strips are as long as their rows need.
    fn split_strips(&mut self) {
        let length = self.pitch() as u64;
        let (strips, rows) = (self.chunks_a_plane(), self.chunk[1]);
        let rows_in = |strip: usize| rows.min(self.size[1] - strip % strips * rows) as u64;
        let extents = self.extents.iter().enumerate();
        let whole =
            |(strip, at): (usize, &Range<u64>)| (at.end - at.start) / length >= rows_in(strip);
        if self.size[1] * self.bands / self.coding.step <= 1 << 24 && extents.clone().all(whole) {
            let starts = extents
                .flat_map(|(strip, at)| (0..rows_in(strip)).map(|row| at.start + row * length));
            self.extents = starts.map(|start| start..start + length).collect();
            self.chunk[1] = 1;
        }
    }

    /// The bytes in one row of a chunk, once decoded.
    pub(super) fn pitch(&self) -> usize {
        self.chunk[0] * self.coding.step * self.coding.bytes
    }

    fn chunks_a_plane(&self) -> usize {
        self.size[0].div_ceil(self.chunk[0]) * self.size[1].div_ceil(self.chunk[1])
    }

    pub(super) fn can_mask(&self, image: &Self) -> bool {
        self.size == image.size && self.bands == 1 && self.sample == Sample::U8
    }

    /// The number of the window that holds a pixel.
    pub fn window_at(&self, [column, row]: [usize; 2]) -> usize {
        row / self.window_rows * self.size[0].div_ceil(self.chunk[0]) + column / self.chunk[0]
    }

    pub fn window(&self, number: usize) -> Window {
        let across = self.size[0].div_ceil(self.chunk[0]);
        let (column, row) = (number % across * self.chunk[0], number / across * self.window_rows);
        Window {
            columns: column..self.size[0].min(column + self.chunk[0]),
            rows: row..self.size[1].min(row + self.window_rows),
        }
    }

    pub fn windows(&self) -> impl Iterator<Item = Window> {
        (0..=self.window_at(self.size.map(|side| side - 1))).map(|number| self.window(number))
    }

    /// The numbers of the windows that hold any of some columns and rows.
    pub fn windows_over(&self, [columns, rows]: [Range<usize>; 2]) -> impl Iterator<Item = usize> {
        let starts = |pixels: Range<usize>, side: usize| {
            let first = if pixels.is_empty() { pixels.end } else { pixels.start / side * side };
            (first..pixels.end).step_by(side)
        };
        starts(rows, self.window_rows).flat_map(move |row| {
            starts(columns.clone(), self.chunk[0]).map(move |column| self.window_at([column, row]))
        })
    }

    /// The columns of chunks that a window meets. One of the level's own windows meets only one.
    pub(super) fn chunk_columns(&self, window: &Window) -> Range<usize> {
        window.columns.start / self.chunk[0]..window.columns.end.div_ceil(self.chunk[0])
    }

    /// The chunks in one column of one plane that hold some rows: where each is, and all the rows
    /// that it holds.
    pub(super) fn chunks(
        &self,
        plane: usize,
        across: usize,
        rows: &Range<usize>,
    ) -> impl Iterator<Item = (Range<u64>, Range<usize>)> + use<'_> {
        let [width, height] = self.chunk;
        let first = plane * self.chunks_a_plane() + across;
        (rows.start / height..rows.end.div_ceil(height)).map(move |down| {
            let extent = self.extents[first + down * self.size[0].div_ceil(width)].clone();
            (extent, down * height..self.size[1].min((down + 1) * height))
        })
    }
}

impl Window {
    pub fn pixels(&self) -> usize {
        self.columns.len() * self.rows.len()
    }
}
