//! The inner loops of search, chosen for the processor at run time.
//!
//! Each has a scalar twin that defines it, and gives the same bits as that twin. Read `scalar` for
//! what they compute. The other modules do the same with one instruction set each.
//!
//! | Kernel | Codes | Used by |
//! |---|---|---|
//! | [`Kernels::products`] | A segment's own | Every reported similarity, and linear models |
//! | [`Kernels::scores`] | 16 bits an axis | The exact scan for many queries |
//! | [`Kernels::dots`] | A segment's own, or 16 bits an axis | The exact scan, and k-means |
//! | [`Kernels::distances`] | 8 bits an axis | HNSW |
//! | [`Kernels::estimates`] | 4 bits an axis, in packs of 16 members | IVF |
//! | [`Kernels::nearest`] | 16 bits an axis, for 16 points at once | k-means |
//!
//! Integer sums are the same in any order, so a kernel may add as it likes. The few steps in floats
//! come in the twin's order, and none that rounds is a fused multiply-add.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod exact;
#[cfg(target_arch = "aarch64")]
mod neon;
mod scalar;
#[cfg(test)]
mod tests;
mod vectorise;

use std::sync::LazyLock;

pub use self::exact::{PANEL, Product, ROW_GROUP, WeightPanel, round_cosine};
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

/// Some of the centres of k-means.
#[derive(Clone, Copy)]
pub struct Centroids<'a> {
    /// A row for each of them all, as pairs of axes.
    pub codes: &'a [[i16; 2]],
    /// Half of each one's squared length.
    pub half_squares: &'a [i32],
    /// Those to choose among, of which there is at least one.
    pub picks: &'a [u32],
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
                is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vnni"),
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

    /// For each of 16 points, the first centre with the greatest dot product less half its squared
    /// length, modulo 2^32. The points have a line for each pair of axes, with a word for each.
    #[inline]
    pub fn nearest(self, points: &[Line], centres: Centroids) -> Line {
        match points.len() {
            32 => dispatch!(self.0, nearest::<32>(points, centres)),
            _ => dispatch!(self.0, nearest::<0>(points, centres)),
        }
    }
}

/// Asks for these values to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    let mut offset = 0;
    while offset < size_of_val(values) {
        prefetch_line(values.as_ptr().cast::<u8>().wrapping_add(offset));
        offset += 64;
    }
}

/// The same for one row of a matrix, which need not be there.
#[inline(always)]
pub(crate) fn prefetch_row<T>(values: &[T], width: usize, index: usize) {
    let row = values.as_ptr().wrapping_add(index * width).cast::<u8>();
    prefetch_line(row);

    let mut offset = 64;
    while offset < width * size_of::<T>() {
        prefetch_line(row.wrapping_add(offset));
        offset += 64;
    }
}

/// Asks for whatever lies `distance` values past the first of these.
#[inline(always)]
pub(crate) fn prefetch_past<T>(values: &[T], distance: usize) {
    prefetch_line(values.as_ptr().wrapping_add(distance).cast());
}

/// Whether most of many rows are picked, as in a scan, whose next rows will lie just beyond them.
#[inline(always)]
fn is_dense(picks: &[u32], stride: usize, codes: usize) -> bool {
    picks.len() > 64 && 2 * picks.len() * stride > codes
}

/// Asks for as many bytes as a row has, a little further on. The processor does not look so far
/// ahead by itself.
#[inline(always)]
fn prefetch_beyond<T>(row: &[T]) {
    const BYTES_AHEAD: usize = 4096;
    for offset in (0..size_of_val(row)).step_by(64) {
        prefetch_past(row, (BYTES_AHEAD + offset) / size_of::<T>());
    }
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
    let is_dense = is_dense(picks, query.len(), codes.len());
    let query = query.as_chunks::<N>().0;
    let codes = codes.as_chunks::<N>().0;
    let rows = codes.len() / query.len().max(1);
    let row = |pick: u32| {
        assert!((pick as usize) < rows);
        let start = pick as usize * query.len();
        // SAFETY: the row is one of those that `codes` has room for.
        unsafe { codes.get_unchecked(start..start + query.len()) }
    };

    // Fewer than four rows are made up to four by repeats.
    let Some(&last_pick) = picks.last() else { return };
    let repeats = [picks[0], picks[picks.len() / 2], last_pick, last_pick];
    let mut repeated_sums = [0; 4];
    let is_short = picks.len() < 4;
    let (picks, sums) = if is_short {
        (&repeats[..], &mut repeated_sums[..])
    } else {
        (picks, &mut out[..picks.len()])
    };

    // The last four may overlap those before. So there is one call of `dot4`, which is inlined.
    let last = picks.len() - 4;
    let mut start = 0;
    loop {
        let four = &picks[start..start + 4];
        let rows = [row(four[0]), row(four[1]), row(four[2]), row(four[3])];
        if is_dense {
            rows.into_iter().for_each(prefetch_beyond);
        }
        sums[start..start + 4].copy_from_slice(&dot4(query, rows));
        if start == last {
            break;
        }
        start = last.min(start + 4);
    }

    if is_short {
        for (out, sum) in out.iter_mut().zip(repeated_sums) {
            *out = sum;
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl<'a> Centroids<'a> {
    /// Up to `N` picks with their rows, made up to `N` by repeats.
    #[inline(always)]
    fn group<const N: usize>(self, picks: &[u32], pairs: usize) -> ([u32; N], [&'a [[i16; 2]]; N]) {
        let mut ids = [0; N];
        let mut rows = [&self.codes[..pairs]; N];
        for place in 0..N {
            ids[place] = picks[place.min(picks.len() - 1)];
            rows[place] = &self.codes[ids[place] as usize * pairs..][..pairs];
        }
        (ids, rows)
    }
}
