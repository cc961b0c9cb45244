//! Reads a verb's rows a piece at a time, on all the threads.

mod locations;

use landql_core::{Context, Result};
use landql_engine::exec::Pieces;
use rayon::prelude::*;

pub(super) use self::locations::{LocationColumns, Locations, hash};

/// How many pieces' results may wait to be taken, for each thread.
const PIECES_PER_THREAD: usize = 8;

/// Works on the pieces in parallel, and takes what comes of each in their order, so that the
/// result does not depend on the threads. It advances the context once a piece.
pub(super) fn for_each_piece<T: Send>(
    pieces: &Pieces,
    context: &Context,
    work: impl Fn(usize) -> Result<T> + Sync,
    mut take: impl FnMut(T),
) -> Result<()> {
    let wave = PIECES_PER_THREAD * rayon::current_num_threads();
    for first in (0..pieces.count()).step_by(wave) {
        let results: Vec<T> = (first..pieces.count().min(first + wave))
            .into_par_iter()
            .map(|piece| context.advance(1).and_then(|()| work(piece)))
            .collect::<Result<_>>()?;
        for result in results {
            take(result);
        }
    }
    Ok(())
}
