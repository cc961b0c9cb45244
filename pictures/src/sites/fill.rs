//! Which pixels of an image a shape covers: those whose centres it encloses.

use std::ops::Range;

/// Those of `count` columns, or rows, whose centres lie from `start` up to `end`.
#[inline]
pub(crate) fn centres_between(start: f64, end: f64, count: usize) -> Range<usize> {
    // A cast rounds towards zero, and is much quicker than `ceil` on a baseline processor.
    let centres_before = |edge: f64| count - ((count as f64 + 0.5 - edge) as usize).min(count);
    centres_before(start)..centres_before(end)
}

/// Gives a value to each pixel that an odd number of rings enclose. The image's rows have `width`
/// pixels, and `to_pixel` says where in it a vertex lies.
pub(crate) fn fill_rings<Vertex: Copy>(
    rings: &[Vec<Vertex>],
    to_pixel: impl Fn(Vertex) -> [f64; 2],
    image: &mut [u32],
    width: usize,
    value: u32,
) {
    let height = image.len() / width;
    let mut crossings: Vec<(usize, f64)> = Vec::new();
    for edge in rings.iter().flat_map(|ring| ring.windows(2)) {
        let ([x0, y0], [x1, y1]) = (to_pixel(edge[0]), to_pixel(edge[1]));
        let x_in = |row: usize| x0 + (x1 - x0) * (row as f64 + 0.5 - y0) / (y1 - y0);
        let rows = centres_between(y0.min(y1), y0.max(y1), height);
        crossings.extend(rows.map(|row| (row, x_in(row))));
    }
    crossings.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    for row_crossings in crossings.chunk_by(|a, b| a.0 == b.0) {
        for [(row, enters), (_, leaves)] in row_crossings.as_chunks().0 {
            image[row * width..][centres_between(*enters, *leaves, width)].fill(value);
        }
    }
}
