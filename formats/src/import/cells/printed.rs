//! Reads a vector from the text that a program printed for it.
//!
//! The wrappers are peeled off from the outside in: a call such as `array(...)`, `tensor(...)` or
//! `c(...)` with any keyword arguments, and any brackets. The items are then split at commas,
//! semicolons or spaces. Each may have a wrapper of its own, as `np.float32(0.1)` does.

use super::{Cell, Notation};

/// What may stand before a vector's or an item's bracket, without its module and its bits. Other
/// words, such as WKT's, make the text something else.
const WRAPPERS: [&str; 17] = [
    "",
    "array",
    "arrayseq",
    "bfloat",
    "c",
    "densevector",
    "devicearray",
    "double",
    "float",
    "int",
    "list",
    "matrix",
    "tensor",
    "tuple",
    "uint",
    "vector",
    "wrappedarray",
];

/// Fewer numbers than this are no vector unless they have brackets.
const FEWEST_BARE: usize = 8;

const OPENING: [char; 3] = ['[', '(', '{'];
const CLOSING: [char; 3] = [']', ')', '}'];

/// What to do about a vector that [`is_cut_short`].
pub(crate) const CUT_SHORT: &str = "the vector was cut short with ... when it was printed, so \
    its other axes are not in the file; save it again as Parquet, or with tolist()";

/// A vector's numbers, with NaN for any that are missing, or else what is wrong with the text.
pub(crate) fn parse(text: &str) -> Result<Vec<f32>, &'static str> {
    let numbers = match unwrap_all(text) {
        Some(inner) => parse_items(inner),
        None => parse_items(text).filter(|numbers| numbers.len() >= FEWEST_BARE),
    };
    numbers.ok_or_else(|| {
        if is_cut_short(text) {
            CUT_SHORT
        } else {
            "it is not a list of numbers such as [0.1, -0.2]"
        }
    })
}

/// Whether some text has a vector's brackets round it.
pub(crate) fn is_wrapped(text: &str) -> bool {
    unwrap_once(text).is_some()
}

/// Whether some text starts as a vector does, and has an ellipsis in place of some of its numbers.
pub(crate) fn is_cut_short(text: &str) -> bool {
    let Some((start, _)) = text.split_once("...").or_else(|| text.split_once('…')) else {
        return false;
    };
    let Some((wrapper, start)) = start.split_once(OPENING) else { return false };

    let mut parts = start.trim_start_matches(OPENING).split([',', ' ', '\n']);
    let first = parts.find(|part| !part.is_empty());
    is_wrapper(wrapper) && first.and_then(parse_item).is_some_and(|number| !number.is_nan())
}

fn is_wrapper(name: &str) -> bool {
    let name = name.trim().rsplit('.').next().unwrap_or_default();
    let word = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    (name.is_empty() || !word.is_empty())
        && WRAPPERS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// What is inside one wrapper that spans all of some text, without any keyword arguments.
fn unwrap_once(text: &str) -> Option<&str> {
    let (wrapper, inner) = text.trim().strip_suffix(CLOSING)?.split_once(OPENING)?;
    if !is_wrapper(wrapper) {
        return None;
    }

    // The items end at the last comma before a keyword argument.
    let mut depth = 0_usize;
    let mut last_comma = None;
    let mut end = None;
    for (index, byte) in inner.bytes().enumerate() {
        match byte {
            b'[' | b'(' | b'{' => depth += 1,
            // The first bracket closes early, as in `[1] [2]`.
            b']' | b')' | b'}' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 => last_comma = Some(index),
            b'=' if depth == 0 => end = end.or(last_comma),
            _ => {}
        }
    }
    Some(&inner[..end.unwrap_or(inner.len())])
}

/// What is inside all the wrappers round some text, if it has any.
fn unwrap_all(text: &str) -> Option<&str> {
    // More than `array([[...]])` has, and few enough that a cell of brackets is read quickly.
    const MOST_WRAPPERS: usize = 6;
    std::iter::successors(unwrap_once(text), |inner| unwrap_once(inner)).take(MOST_WRAPPERS).last()
}

fn parse_items(text: &str) -> Option<Vec<f32>> {
    let separator = [';', ','].into_iter().find(|&mark| text.contains(mark));

    // An item's own wrapper may have separators in it, as `tensor(0.1, device='cuda:0')` does.
    let mut depth = 0;
    let parts = text.split(|letter: char| {
        depth += i32::from(OPENING.contains(&letter)) - i32::from(CLOSING.contains(&letter));
        depth == 0 && separator.map_or(letter.is_whitespace(), |mark| letter == mark)
    });
    // Between two commas, nothing is a missing number.
    parts.filter(|part| separator.is_some() || !part.is_empty()).map(parse_item).collect()
}

fn parse_item(text: &str) -> Option<f32> {
    let text = text.trim();
    if let Ok(number) = text.parse::<f64>() {
        return Some(number as f32);
    }

    let text = unwrap_all(text).unwrap_or(text).trim_matches(['\'', '"', ' ']);
    match Notation::Point.read(text) {
        Cell::Missing => Some(f32::NAN),
        // These would be a row of a matrix, or have a decimal comma. No vector groups thousands.
        _ if text.contains([',', ' ']) => None,
        cell => cell.number().map(|number| number as f32),
    }
}

#[cfg(test)]
mod tests {
    use super::{CUT_SHORT, parse};

    #[test]
    fn other_text_is_no_vector() {
        let texts =
            ["POINT(1 2)", "[[1, 234], [5, 678]]", "[[1 2]\n [3 4]]", "1,5", "1(2)", "[a, ...]"];
        for text in texts {
            assert!(parse(text).is_err_and(|why| why != CUT_SHORT), "{text}");
        }
    }
}
