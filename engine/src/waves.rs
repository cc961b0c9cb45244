//! Shares the work on a stream among the threads, and keeps its order.

use landql_core::Result;
use rayon::prelude::*;

/// What `work` makes of each item.
///
/// Items are taken in waves. The first is of one, in case a `LIMIT` wants no more, and they double
/// until they fill the threads.
pub fn in_waves<T: Send, U: Send>(
    mut items: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Send + Sync,
) -> impl Iterator<Item = Result<U>> + Send {
    let mut done = 0;
    let waves = std::iter::from_fn(move || {
        let size = (done + 1).min(4 * rayon::current_num_threads());
        let mut wave = Vec::with_capacity(size);
        // Nothing more is asked of a stream that has failed.
        while wave.len() < size && !matches!(wave.last(), Some(Err(_))) {
            let Some(item) = items.next() else { break };
            wave.push(item);
        }
        done += wave.len();

        let results: Vec<_> = wave.into_par_iter().map(|item| work(item?)).collect();
        (!results.is_empty()).then_some(results)
    });
    waves.fuse().flatten()
}
