//! Turns the bytes of a tile or strip into little-endian values. `tiff` can decode only one chunk
//! at a time, from its own reader.

use std::io::{self, Read};

use landql_core::Result;
use weezl::{BitOrder, LzwStatus};

use super::level::unsupported;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
}

#[derive(Clone, Copy)]
pub(super) struct Coding {
    pub codec: Codec,
    /// 2 for differences of values, 3 for differences of floats' bytes.
    pub predictor: usize,
    /// Whether a value is one bit, which becomes a byte.
    pub packed: bool,
    /// The bytes in a value, and the values in a pixel.
    pub bytes: usize,
    pub step: usize,
}

/// What a chunk has after the rows that are asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rest {
    Nothing,
    /// Rows below the end of the image.
    Padding,
    /// Rows of another window, whose reading will check the chunk.
    Unwanted,
}

fn short() -> io::Error {
    io::Error::other("a tile or strip ends early")
}

impl Codec {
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

    /// Fills `out` with the start of a chunk.
    fn expand(self, mut stored: &[u8], out: &mut [u8], rest: Rest) -> io::Result<()> {
        match self {
            Self::None => stored.read_exact(out),
            Self::Deflate if rest == Rest::Unwanted => {
                flate2::bufread::ZlibDecoder::new(stored).read_exact(out)
            }
            Self::Deflate => {
                let mut reader = flate2::bufread::ZlibDecoder::new(stored);
                reader.read_exact(out)?;
                // The checksum is at the end.
                io::copy(&mut reader.take(1 << 30), &mut io::sink()).map(drop)
            }
            Self::Zstd if rest == Rest::Nothing => {
                match zstd::bulk::decompress_to_buffer(stored, out)? {
                    length if length == out.len() => Ok(()),
                    _ => Err(short()),
                }
            }
            Self::Zstd => zstd::Decoder::with_buffer(stored)?.read_exact(out),
            Self::Lzw => expand_lzw(stored, out),
            Self::PackBits => expand_runs(stored, out).ok_or_else(short),
        }
    }
}

fn expand_lzw(mut stored: &[u8], mut out: &mut [u8]) -> io::Result<()> {
    let mut decoder = weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8)
        .with_yield_on_full_buffer(true)
        .build();
    loop {
        let done = decoder.decode_bytes(stored, out);
        (stored, out) = (&stored[done.consumed_in..], &mut out[done.consumed_out..]);
        match done.status {
            _ if out.is_empty() => return Ok(()),
            Ok(LzwStatus::Ok) => {}
            Ok(_) => return Err(short()),
            Err(error) => return Err(io::Error::other(error)),
        }
    }
}

fn expand_runs(mut stored: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        let header = *stored.split_off_first()? as i8;
        let length = (usize::from(header.unsigned_abs()) + 1).min(out.len());
        match header {
            i8::MIN => {}
            0.. => out.split_off_mut(..length)?.copy_from_slice(stored.split_off(..length)?),
            _ => out.split_off_mut(..length)?.fill(*stored.split_off_first()?),
        }
    }
    Some(())
}

impl Coding {
    /// Fills `out` with the first rows of a chunk of this many columns.
    pub fn decode(
        self,
        stored: &[u8],
        width: usize,
        rest: Rest,
        big_endian: bool,
        out: &mut [u8],
    ) -> io::Result<()> {
        let pitch = width * self.step * self.bytes;
        let rows = out.len() / pitch;
        if self.packed {
            let mut bits = vec![0; width.div_ceil(8) * rows];
            self.codec.expand(stored, &mut bits, rest)?;
            for (row, bits) in out.chunks_mut(pitch).zip(bits.chunks(width.div_ceil(8))) {
                (0..width).for_each(|at| row[at] = bits[at / 8] >> (7 - at % 8) & 1);
            }
            return Ok(());
        }
        self.codec.expand(stored, out, rest)?;
        if big_endian && self.predictor != 3 {
            out.chunks_exact_mut(self.bytes).for_each(<[u8]>::reverse);
        }
        for row in out.chunks_exact_mut(pitch) {
            match (self.predictor, self.bytes) {
                (2, 1) => accumulate::<1>(row, self.step),
                (2, 2) => accumulate::<2>(row, self.step),
                (2, 4) => accumulate::<4>(row, self.step),
                (2, _) => accumulate::<8>(row, self.step),
                (3, _) => self.regroup(row),
                _ => {}
            }
        }
        Ok(())
    }

    /// Undoes predictor 3, which stores every value's highest byte, then every next one.
    fn regroup(self, row: &mut [u8]) {
        let mut grouped = row.to_vec();
        accumulate::<1>(&mut grouped, self.step);
        for (byte, group) in grouped.chunks(row.len() / self.bytes).rev().enumerate() {
            row.chunks_exact_mut(self.bytes)
                .zip(group)
                .for_each(|(value, &part)| value[byte] = part);
        }
    }
}

/// Adds to each integer of `N` bytes the one that is `step` before it.
fn accumulate<const N: usize>(row: &mut [u8], step: usize) {
    let wide = |bytes: [u8; N]| {
        u64::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
    };
    let values = row.as_chunks_mut::<N>().0;
    for at in step..values.len() {
        let sum = wide(values[at]).wrapping_add(wide(values[at - step]));
        values[at].copy_from_slice(&sum.to_le_bytes()[..N]);
    }
}
