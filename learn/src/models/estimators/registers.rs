//! Clears the upper halves of a thread's vector registers.
//!
//! On x86, faer's matrix products are in assembly that leaves those in use. Until they are cleared,
//! plain SSE2 code on that thread may run at half its speed.

use std::hint::black_box;

use faer::ColRef;

/// The compiler ends any function that uses wide registers by clearing them, and faer's sum is one.
/// So this needs no `unsafe`.
pub(super) fn clear_wide_registers() {
    let zeros = black_box([0.0_f32; 64]);
    black_box(ColRef::from_slice(&zeros).sum());
}
