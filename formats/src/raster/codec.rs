//! Turns the bytes of a block into little-endian values.
//!
//! A block is decompressed, its byte order is put right, and then its predictor is undone row by
//! row. The `tiff` crate is not used for this, as it can decode only one block at a time, from its
//! own reader.

use std::io::{self, Read};

use flate2::bufread::ZlibDecoder;
use landql_core::Result;
use weezl::{BitOrder, LzwStatus};

use super::unsupported;

/// How an image's blocks are stored.
#[derive(Clone, Copy)]
pub(super) struct BlockCodec {
    pub compression: Compression,
    pub predictor: Predictor,
    /// Whether a value is one bit, which becomes a byte.
    pub is_one_bit: bool,
    /// The bytes in a value.
    pub sample_bytes: usize,
    /// The values that one pixel has in a block, which is 1 if each band has blocks of its own.
    pub samples_per_pixel: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
}

/// What was done to each row, so that it would compress better.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Predictor {
    None,
    /// Each value is stored as its difference from that of the pixel before.
    Horizontal,
    /// Every value's highest byte comes first, then every next one, and so on, as differences.
    FloatingPoint,
}

/// What a block has after the rows that are asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remainder {
    Nothing,
    /// Rows below the end of the image.
    Padding,
    /// Rows of another window, whose reading will check the block.
    Unwanted,
}

impl BlockCodec {
    /// What one pixel of a block takes once decoded.
    pub fn pixel_bytes(self) -> usize {
        self.samples_per_pixel * self.sample_bytes
    }

    /// Fills `out` with the first rows of a block of this many columns.
    pub fn decode(
        self,
        stored: &[u8],
        width: usize,
        remainder: Remainder,
        is_big_endian: bool,
        out: &mut [u8],
    ) -> io::Result<()> {
        let row_bytes = width * self.pixel_bytes();
        if self.is_one_bit {
            // Each row starts at a whole byte, and at its highest bit.
            let packed_row_bytes = width.div_ceil(8);
            let mut packed = vec![0; packed_row_bytes * (out.len() / row_bytes)];
            self.compression.decompress(stored, &mut packed, remainder)?;
            for (row, bits) in out.chunks_mut(row_bytes).zip(packed.chunks(packed_row_bytes)) {
                for (column, value) in row.iter_mut().enumerate() {
                    *value = bits[column / 8] >> (7 - column % 8) & 1;
                }
            }
            return Ok(());
        }

        self.compression.decompress(stored, out, remainder)?;

        // The floating-point predictor has a byte order of its own.
        if is_big_endian && self.predictor != Predictor::FloatingPoint {
            for value in out.chunks_exact_mut(self.sample_bytes) {
                value.reverse();
            }
        }

        let step = self.samples_per_pixel;
        for row in out.chunks_exact_mut(row_bytes) {
            match (self.predictor, self.sample_bytes) {
                (Predictor::None, _) => {}
                (Predictor::Horizontal, 1) => undo_differences::<1>(row, step),
                (Predictor::Horizontal, 2) => undo_differences::<2>(row, step),
                (Predictor::Horizontal, 4) => undo_differences::<4>(row, step),
                (Predictor::Horizontal, _) => undo_differences::<8>(row, step),
                (Predictor::FloatingPoint, _) => self.undo_float_predictor(row),
            }
        }
        Ok(())
    }

    fn undo_float_predictor(self, row: &mut [u8]) {
        let mut grouped = row.to_vec();
        undo_differences::<1>(&mut grouped, self.samples_per_pixel);

        // The last group has each value's lowest byte.
        let values = row.len() / self.sample_bytes;
        for (position, group) in grouped.chunks(values).rev().enumerate() {
            for (value, &byte) in row.chunks_exact_mut(self.sample_bytes).zip(group) {
                value[position] = byte;
            }
        }
    }
}

/// Adds to each integer of `N` bytes the one that is `step` before it.
fn undo_differences<const N: usize>(row: &mut [u8], step: usize) {
    let widen = |bytes: [u8; N]| {
        u64::from_le_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
    };
    let values = row.as_chunks_mut::<N>().0;
    for index in step..values.len() {
        let sum = widen(values[index]).wrapping_add(widen(values[index - step]));
        values[index].copy_from_slice(&sum.to_le_bytes()[..N]);
    }
}

impl Predictor {
    /// From the tag `Predictor`.
    pub fn new(code: usize) -> Self {
        match code {
            2 => Self::Horizontal,
            3 => Self::FloatingPoint,
            _ => Self::None,
        }
    }
}

impl Compression {
    /// From the tag `Compression`.
    pub fn new(code: usize) -> Result<Self> {
        let name = match code {
            1 => return Ok(Self::None),
            5 => return Ok(Self::Lzw),
            8 | 32946 => return Ok(Self::Deflate),
            32773 => return Ok(Self::PackBits),
            50000 => return Ok(Self::Zstd),
            6 | 7 => "JPEG".into(),
            34887 => "LERC".into(),
            34925 => "LZMA".into(),
            50001 => "WebP".into(),
            code => format!("method {code}"),
        };
        Err(unsupported(format!("it is compressed with {name}, which cannot be read")))
    }

    pub fn takes_predictor(self) -> bool {
        !matches!(self, Self::None | Self::PackBits)
    }

    /// Fills `out` with the start of a block.
    fn decompress(self, mut stored: &[u8], out: &mut [u8], remainder: Remainder) -> io::Result<()> {
        match self {
            Self::None => stored.read_exact(out),
            Self::Deflate => {
                let mut reader = ZlibDecoder::new(stored);
                reader.read_exact(out)?;
                if remainder != Remainder::Unwanted {
                    // The checksum is at the end.
                    io::copy(&mut reader.take(1 << 30), &mut io::sink())?;
                }
                Ok(())
            }
            // Decompressing in one call needs room for the whole block.
            Self::Zstd if remainder == Remainder::Nothing => {
                let length = zstd::bulk::decompress_to_buffer(stored, out)?;
                if length == out.len() { Ok(()) } else { Err(ends_early()) }
            }
            Self::Zstd => zstd::Decoder::with_buffer(stored)?.read_exact(out),
            Self::Lzw => decompress_lzw(stored, out),
            Self::PackBits => decompress_packbits(stored, out).ok_or_else(ends_early),
        }
    }
}

fn ends_early() -> io::Error {
    io::Error::other("a tile or strip ends early")
}

fn decompress_lzw(mut stored: &[u8], mut out: &mut [u8]) -> io::Result<()> {
    let mut decoder = weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8)
        .with_yield_on_full_buffer(true)
        .build();
    loop {
        let done = decoder.decode_bytes(stored, out);
        stored = &stored[done.consumed_in..];
        out = &mut out[done.consumed_out..];
        if out.is_empty() {
            return Ok(());
        }
        match done.status {
            Ok(LzwStatus::Ok) => {}
            Ok(_) => return Err(ends_early()),
            Err(error) => return Err(io::Error::other(error)),
        }
    }
}

fn decompress_packbits(mut stored: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        let header = *stored.split_off_first()? as i8;
        let length = (usize::from(header.unsigned_abs()) + 1).min(out.len());
        // A header is padding, or counts bytes to copy, or counts repeats of the next byte.
        match header {
            i8::MIN => {}
            0.. => out.split_off_mut(..length)?.copy_from_slice(stored.split_off(..length)?),
            _ => out.split_off_mut(..length)?.fill(*stored.split_off_first()?),
        }
    }
    Some(())
}
