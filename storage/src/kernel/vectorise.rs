//! Runs plain loops with the widest instructions that the processor has.
//!
//! The program is built for baseline x86-64, whose registers hold two doubles. [`vectorised`]
//! compiles a closure once more for AVX2 and once for AVX-512, and picks one at run time. The
//! compiler neither reorders nor fuses operations on floats, so all three give the same bits.

#[cfg(target_arch = "x86_64")]
use std::sync::LazyLock;

use arrow::buffer::BooleanBuffer;

/// Calls `work`, compiled for this processor.
///
/// Only code that is inlined into the closure gains. So mark the closure, and any large function
/// that it calls, `#[inline(always)]`, and write `for` loops over slices.
#[inline]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    match *WIDEST {
        // SAFETY: `WIDEST` has detected each feature that the function enables.
        Registers::Avx512 => return unsafe { with_avx512(work) },
        // SAFETY: as above.
        Registers::Avx2 => return unsafe { with_avx2(work) },
        Registers::Baseline => {}
    }
    work()
}

/// Appends `change` of each value, by a [`vectorised`] loop.
#[inline]
pub fn extend_mapped<S: Copy, T: Copy + Default>(
    out: &mut Vec<T>,
    values: &[S],
    change: impl Fn(S) -> T,
) {
    let start = out.len();
    out.resize(start + values.len(), T::default());
    let out = &mut out[start..];
    vectorised(
        #[inline(always)]
        || {
            for (out, &value) in out.iter_mut().zip(values) {
                *out = change(value);
            }
        },
    )
}

/// A bit for each pair of values of two slices of one length, by a [`vectorised`] loop.
#[inline]
pub fn test_pairs<T: Copy>(
    lefts: &[T],
    rights: &[T],
    test: impl Fn(T, T) -> bool,
) -> BooleanBuffer {
    let (whole_lefts, last_lefts) = lefts.as_chunks::<64>();
    let (whole_rights, last_rights) = rights.as_chunks::<64>();
    let mut words = vec![0; whole_lefts.len() + 1];
    vectorised(
        #[inline(always)]
        || {
            for ((word, lefts), rights) in words.iter_mut().zip(whole_lefts).zip(whole_rights) {
                *word = word_of_tests(lefts, rights, &test);
            }
        },
    );
    words[whole_lefts.len()] = word_of_tests(last_lefts, last_rights, &test);
    BooleanBuffer::new(words.into(), 0, lefts.len())
}

#[inline(always)]
fn word_of_tests<T: Copy>(lefts: &[T], rights: &[T], test: impl Fn(T, T) -> bool) -> u64 {
    let mut word = 0;
    for (bit, (&left, &right)) in lefts.iter().zip(rights).enumerate() {
        word |= u64::from(test(left, right)) << bit;
    }
    word
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
enum Registers {
    Baseline,
    Avx2,
    Avx512,
}

#[cfg(target_arch = "x86_64")]
static WIDEST: LazyLock<Registers> = LazyLock::new(|| {
    let has_avx2 = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt");
    let has_avx512 = is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl");
    match (has_avx2, has_avx512) {
        (true, true) => Registers::Avx512,
        (true, false) => Registers::Avx2,
        (false, _) => Registers::Baseline,
    }
});

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt,avx512bw,avx512dq,avx512vl")]
fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}
