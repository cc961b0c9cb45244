//! Turns bands of bytes into each pixel's 64 codes.
//!
//! Eight pixels of eight bands are a square of bytes, which fits in eight words and is transposed
//! there with shifts and masks.

/// Writes eight planes as one group of eight bytes in each pixel.
pub(super) fn interleave(planes: [&[u8]; 8], group: usize, out: &mut [[i8; 64]]) {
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

    // The last few pixels make no square.
    for pixel in length / 8 * 8..length {
        put(pixel, planes.map(|plane| plane[pixel]));
    }
}

/// Transposes eight rows of eight bytes, by swapping the off-diagonal corners of ever larger
/// squares.
#[inline(always)]
fn transpose(rows: &mut [u64; 8]) {
    swap_corners(rows, 1, 0x00ff_00ff_00ff_00ff, [0, 2, 4, 6]);
    swap_corners(rows, 2, 0x0000_ffff_0000_ffff, [0, 1, 4, 5]);
    swap_corners(rows, 4, 0x0000_0000_ffff_ffff, [0, 1, 2, 3]);
}

/// `low` masks the left corners, which are `side` bytes wide, and `tops` are the upper ones' rows.
#[inline(always)]
fn swap_corners(rows: &mut [u64; 8], side: usize, low: u64, tops: [usize; 4]) {
    for top in tops {
        let moved = (rows[top] >> (8 * side) ^ rows[top + side]) & low;
        rows[top] ^= moved << (8 * side);
        rows[top + side] ^= moved;
    }
}
