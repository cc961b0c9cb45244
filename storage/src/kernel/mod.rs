//! The inner loops of search, chosen for the processor at run time.
//!
//! Each has a scalar twin that defines it, and gives the same bits as that twin. Read `scalar` for
//! what they compute. The other modules do the same with one instruction set each.
//!
//! | Kernel | Codes | Used by |
//! |---|---|---|
//! | [`Kernels::dots`] | A segment's own, or 16 bits an axis | The exact scan, and k-means |
//! | [`Kernels::distances`] | 8 bits an axis | HNSW |
//! | [`Kernels::estimates`] | 4 bits an axis, in packs of 16 members | IVF |
//!
//! Integer sums are the same in any order, so a kernel may add as it likes. The few steps in floats
//! come in the twin's order, and none is a fused multiply-add.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod scalar;
#[cfg(test)]
mod tests;
mod vectorise;

use std::sync::LazyLock;

pub use self::vectorise::{extend_mapped, test_pairs, vectorised};

/// Members in a pack.
pub const PACK: usize = 16;

/// One 32-bit word for each member of a pack: a cache line.
pub type Line = [u32; PACK];

/// The lines that follow a pack's codes: steps, biases and labels.
pub const PACK_TAIL: usize = 3;

/// How many times finer than an 8-bit code the query of [`Kernels::distances`] is.
pub const FINE: i16 = 16;

/// Rows of codes, each as long as the query, which is a multiple of 32.
#[derive(Clone, Copy)]
pub enum Codes<'a> {
    /// Each code counts as itself.
    Wide(&'a [i16]),
    /// Code `q` counts as `q * |q|`.
    Lattice(&'a [i8]),
}

/// A member's estimate is `base + bias + step * (dot * scale + shift)`.
#[derive(Clone, Copy)]
pub struct Terms {
    /// The same for every member.
    pub base: f32,
    /// What a unit of the dot product is worth.
    pub scale: f32,
    /// Added for each step.
    pub shift: f32,
}

/// A set of kernels that this processor can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernels(InstructionSet);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InstructionSet {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Calls a kernel for this set. It is compiled once for the usual 64 axes, where loops unroll and
/// the query stays in registers, and once for any number.
macro_rules! dispatch {
    ($set:expr, $kernel:ident($query:expr, $($argument:expr),*)) => {
        match $query.len() {
            64 => dispatch!($set, $kernel::<64>($query, $($argument),*)),
            _ => dispatch!($set, $kernel::<0>($query, $($argument),*)),
        }
    };
    ($set:expr, $kernel:ident::<$axes:tt>($($argument:expr),*)) => {
        match $set {
            InstructionSet::Scalar => scalar::$kernel($($argument),*),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: only `available` makes this set, once it has detected the features.
            InstructionSet::Avx2 => unsafe { avx2::$kernel::<$axes>($($argument),*) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            InstructionSet::Avx512 => unsafe { avx512::$kernel::<$axes>($($argument),*) },
            #[cfg(target_arch = "aarch64")]
            // SAFETY: as above.
            InstructionSet::Neon => unsafe { neon::$kernel::<$axes>($($argument),*) },
        }
    };
}

impl Kernels {
    /// The fastest set.
    pub fn best() -> Self {
        static BEST: LazyLock<Kernels> =
            LazyLock::new(|| *Kernels::available().last().expect("scalar"));
        *BEST
    }

    /// Every set that runs here, slowest first.
    pub fn available() -> Vec<Self> {
        let sets = [
            (InstructionSet::Scalar, true),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, is_x86_feature_detected!("avx2")),
            #[cfg(target_arch = "x86_64")]
            (
                InstructionSet::Avx512,
                is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vnni"),
            ),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, std::arch::is_aarch64_feature_detected!("neon")),
        ];
        sets.into_iter().filter(|&(_, runs)| runs).map(|(set, _)| Self(set)).collect()
    }

    /// The instruction set's name.
    pub fn name(self) -> &'static str {
        match self.0 {
            InstructionSet::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "AVX-512",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => "NEON",
        }
    }

    /// The dot product of the query with each of the picked rows, modulo 2^32.
    #[inline]
    pub fn dots(self, query: &[i16], codes: Codes, picks: &[u32], out: &mut [i32]) {
        assert!(query.len().is_multiple_of(32) && picks.len() == out.len());
        dispatch!(self.0, dots(query, codes, picks, out))
    }

    /// The squared distance from the query to [`FINE`] times each of the picked rows, modulo 2^32.
    #[inline]
    pub fn distances(self, query: &[i16], codes: &[i8], picks: &[u32], out: &mut [i32]) {
        assert!(query.len().is_multiple_of(32) && picks.len() == out.len());
        dispatch!(self.0, distances(query, codes, picks, out))
    }

    /// Estimates for every member of the packs, from the query's dot product with their 4-bit
    /// codes. Returns the least.
    #[inline]
    pub fn estimates(self, query: &[i8], packs: &[Line], terms: Terms, out: &mut [f32]) -> f32 {
        assert!(query.len().is_multiple_of(32));
        assert_eq!(packs.len() * PACK, out.len() * (query.len() / 8 + PACK_TAIL));
        dispatch!(self.0, estimates(query, packs, terms, out))
    }
}

/// Asks for these values to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    for offset in (0..size_of_val(values)).step_by(64) {
        prefetch_line(values.as_ptr().cast::<u8>().wrapping_add(offset));
    }
}

/// Asks for whatever lies `distance` values past the first of these.
#[inline(always)]
pub(crate) fn prefetch_past<T>(values: &[T], distance: usize) {
    prefetch_line(values.as_ptr().wrapping_add(distance).cast());
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address,
            options(nostack, readonly, preserves_flags),
        )
    };
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// A query whose length the compiler knows, unless `AXES` is 0.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
fn sized<const AXES: usize, T>(query: &[T]) -> &[T] {
    if AXES == 0 { query } else { &query[..AXES] }
}

/// Runs `dot4` on the picked rows, four at a time and in chunks of `N` axes. Four rows share each
/// load of the query, and the adding up of their lanes.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
fn by_fours<T, const N: usize>(
    query: &[i16],
    codes: &[T],
    picks: &[u32],
    out: &mut [i32],
    dot4: impl Fn(&[[i16; N]], [&[[T; N]]; 4]) -> [i32; 4],
) {
    let query = query.as_chunks::<N>().0;
    let codes = codes.as_chunks::<N>().0;
    let row = |pick: u32| &codes[pick as usize * query.len()..][..query.len()];

    // One call of `dot4`, so that it is inlined. The last few rows are made up to four by repeats.
    for (picks, out) in picks.chunks(4).zip(out.chunks_mut(4)) {
        let last = picks[picks.len() - 1];
        let [a, b, c, d] =
            picks.try_into().unwrap_or([picks[0], picks[picks.len() / 2], last, last]);
        let sums = dot4(query, [row(a), row(b), row(c), row(d)]);
        match <&mut [i32; 4]>::try_from(&mut *out) {
            Ok(out) => *out = sums,
            Err(_) => {
                for (out, sum) in out.iter_mut().zip(sums) {
                    *out = sum;
                }
            }
        }
    }
}
