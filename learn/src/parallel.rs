//! Parallel work whose result does not depend on the threads.

use landql_core::{Context, Result};
use rayon::prelude::*;

/// Maps pieces in parallel, with at most `max_in_flight` results in memory, and merges those in the
/// pieces' order. So the total is the same for any number of threads. It advances the context once
/// a piece.
pub fn map_reduce<T: Send>(
    pieces: usize,
    max_in_flight: usize,
    context: &Context,
    map: impl Fn(usize) -> Result<T> + Sync,
    mut merge: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let batch_size = max_in_flight.clamp(1, 8 * rayon::current_num_threads());
    let map_piece = |piece| {
        context.advance(1)?;
        map(piece)
    };
    for first in (0..pieces).step_by(batch_size) {
        let batch = first..pieces.min(first + batch_size);
        let results: Vec<T> = batch.into_par_iter().map(map_piece).collect::<Result<_>>()?;
        for result in results {
            merge(result)?;
        }
    }
    Ok(())
}
