//! How the numbers in a file stand for the axes of its vectors, in rasters and tables alike.
//!
//! Floats are the axes themselves. Whole numbers are AlphaEarth's [`codes`], or the
//! axes times some scale, which changes no cosine, or else that plus an offset, which changes every
//! cosine and so has to be stated. A file is judged once, from a sample, so that all its vectors
//! are read alike.

use landql_core::{Context, Error, Result};
use landql_storage::codes::{self, Likeness, mean, relative_spread};

use super::{FEWEST_TO_TELL, Verdict, blank_markers, find_flaw, find_stray, is_fill};
use crate::import::scaling::{Scaling, StatedScaling};

/// So many vectors are sample enough.
pub(crate) const SAMPLE: usize = 256;

/// Numbers with an offset lie round a mean well above zero. Those that were never negative, such
/// as counts, pile up at zero, and so spread by about as much as their mean, or more.
const LEAST_OFFSET: f32 = 4.0;
const WIDEST_SPREAD_ROUND_AN_OFFSET: f32 = 0.85;

/// What a file's vectors of whole numbers are, once they are scaled.
#[derive(Clone, Copy, Default, PartialEq)]
enum Integers {
    /// The sample had none, so any that turns up is judged by itself.
    #[default]
    Unseen,
    Codes,
    /// Codes that were saved as unsigned bytes, so that -1 became 255.
    WrappedCodes,
    /// The axes themselves.
    Linear,
}

/// How one file's numbers become axes.
#[derive(Default)]
pub(crate) struct Encoding {
    /// One for each axis, or none at all.
    scalings: Vec<Scaling>,
    integers: Integers,
}

impl Encoding {
    /// For vectors that are known to be AlphaEarth's codes.
    pub fn codes() -> Self {
        Self { scalings: Vec::new(), integers: Integers::Codes }
    }

    /// Judges a file by some of its vectors as they are stored, each of which [has
    /// data](super::has_data). `tagged` is the scaling that the file gives each axis.
    pub fn infer(sample: &[Vec<f32>], tagged: &[Scaling], stated: StatedScaling) -> Result<Self> {
        let whole: Vec<&Vec<f32>> = sample.iter().filter(|vector| is_whole(vector)).collect();
        let is_tagged = tagged.iter().any(|&scaling| scaling != Scaling::NONE);

        // Codes are not linear, so no scale that a tag gives them can be right.
        if !stated.is_given() {
            match codes::likeness(&whole) {
                Likeness::Pixels => return Ok(Self::codes()),
                Likeness::Means if !is_tagged => return Ok(Self::codes()),
                _ => {}
            }
            if are_pixels_after(&whole, unwrap_bytes) {
                return Ok(Self { scalings: Vec::new(), integers: Integers::WrappedCodes });
            }
        }

        let is_mostly_whole = 2 * whole.len() > sample.len();
        if is_mostly_whole && !is_tagged && stated.offset.is_none() {
            refuse_unstated_offset(&whole)?;
        }
        if !is_tagged && !stated.is_given() {
            let integers = if whole.is_empty() { Integers::Unseen } else { Integers::Linear };
            return Ok(Self { scalings: Vec::new(), integers });
        }

        // Codes may have been moved by an offset to fit in unsigned bytes.
        let scalings = tagged.iter().map(|&tag| stated.over(tag)).collect();
        let mut encoding = Self { scalings, integers: Integers::Linear };
        let is_moved = encoding.scalings.iter().any(|scaling| scaling.offset != 0.0);
        if is_moved && are_pixels_after(&whole, |vector| encoding.scale(vector)) {
            encoding.integers = Integers::Codes;
        }
        Ok(encoding)
    }

    /// Whether the stored numbers are AlphaEarth's codes just as they are.
    pub fn is_plain_codes(&self) -> bool {
        self.integers == Integers::Codes && self.scalings.is_empty()
    }

    /// Notes whole numbers that a user could have expected to be decoded.
    pub fn note_guess(&self, dimension: usize, context: &Context) {
        if self.integers == Integers::Linear && self.scalings.is_empty() && dimension == codes::AXES
        {
            context.note(
                "the axes are whole numbers but not AlphaEarth's codes, so they are kept as they \
                are; OPTIONS (scale = ...) scales them",
            );
        }
    }

    /// Turns stored numbers into axes, in place, and says whether those can be stored.
    #[inline]
    pub fn judge(&self, vector: &mut [f32]) -> Verdict {
        if is_fill(vector, &[]) {
            return Verdict::Absent;
        }
        blank_markers(vector);
        self.scale(vector);

        if self.integers == Integers::WrappedCodes {
            unwrap_bytes(vector);
        }
        let decoded = match self.integers {
            Integers::Codes | Integers::WrappedCodes => codes::could_be(vector),
            Integers::Unseen => codes::likeness(&[&*vector]) != Likeness::None,
            Integers::Linear => false,
        };
        if decoded {
            codes::decode(vector);
        }

        if let Some(flaw) = find_flaw(vector) {
            return flaw;
        }
        let expects_codes = matches!(self.integers, Integers::Codes | Integers::WrappedCodes);
        if expects_codes
            && !decoded
            && let Some(stray) = find_stray(vector)
        {
            return stray;
        }
        Verdict::Sound { decoded }
    }

    fn scale(&self, vector: &mut [f32]) {
        for (axis, scaling) in vector.iter_mut().zip(&self.scalings) {
            *axis = scaling.apply(f64::from(*axis)) as f32;
        }
    }
}

fn is_whole(vector: &[f32]) -> bool {
    vector.iter().all(|axis| axis.fract() == 0.0)
}

/// Reads unsigned bytes as signed ones.
fn unwrap_bytes(vector: &mut [f32]) {
    for axis in vector.iter_mut().filter(|axis| (128.0..256.0).contains(&**axis)) {
        *axis -= 256.0;
    }
}

/// Whether some vectors are the codes of AlphaEarth's pixels after a change.
fn are_pixels_after(vectors: &[&Vec<f32>], change: impl Fn(&mut [f32])) -> bool {
    let mut changed: Vec<Vec<f32>> = vectors.iter().map(|&vector| vector.clone()).collect();
    for vector in &mut changed {
        change(vector);
    }
    codes::likeness(&changed) == Likeness::Pixels
}

/// Fails if whole numbers seem to have had an offset added, to make them all positive.
fn refuse_unstated_offset(vectors: &[&Vec<f32>]) -> Result<()> {
    let numbers: Vec<f32> = vectors.iter().copied().flatten().copied().collect();
    let centre = mean(&numbers);

    // Nobody quantized a run such as 1 to 64, or a short vector of small numbers.
    let is_made_up = vectors[0].is_sorted() || (vectors[0].len() < 32 && centre < 32.0);
    let has_offset = vectors[0].len() >= FEWEST_TO_TELL
        && !is_made_up
        && numbers.iter().all(|&number| number >= 0.0)
        && centre >= LEAST_OFFSET
        && relative_spread(&numbers) < WIDEST_SPREAD_ROUND_AN_OFFSET;
    if !has_offset {
        return Ok(());
    }

    Err(Error::data(format!(
        "its axes are whole numbers round {centre:.0}, none of them negative, and it does not \
        say what scale and offset they were stored with"
    ))
    .help(
        "give OPTIONS (scale = ..., offset = ...), so that an axis is the stored number times \
        the scale, plus the offset; offset = 0 says that there is none",
    ))
}
