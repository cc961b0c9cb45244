//! Decodes many windows in bounded memory, while the next ones download.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use landql_core::{Context, Result};
use rayon::prelude::*;

use super::location::Downloaded;
use super::{Block, Raster, Window, concurrently};

/// About how much is held decoded at a time.
const BATCH_BYTES: usize = 64 << 20;

/// Chunks this close are asked for together: GDAL puts 8 bytes between them.
const GAP: u64 = 16;
const LONGEST_REQUEST: u64 = 4 << 20;

/// Some bands of one window.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub raster: &'a Raster,
    pub window: &'a Window,
    pub bands: &'a [usize],
}

impl Piece<'_> {
    /// The alpha band that masks the piece's bands, unless it is one of them.
    pub(super) fn alpha(self) -> Option<usize> {
        self.raster.alpha.filter(|alpha| !self.bands.contains(alpha))
    }

    /// The planes that are needed of the raster's first file.
    pub(super) fn planes(self) -> Vec<usize> {
        let level = &self.raster.level;
        let own = self.bands.iter().copied().filter(|&band| band < level.bands);
        let bands = own.chain(self.alpha());
        if level.planar { bands.collect() } else { bands.take(1).map(|_| 0).collect() }
    }

    /// Where its chunks are in the raster's first file.
    fn extents(self) -> Vec<Range<u64>> {
        let Raster { level, mask, .. } = self.raster;
        let planes = self.planes().into_iter().map(|plane| (level, plane));
        let internal_mask = mask.iter().filter(|mask| mask.file.is_none());

        let mut extents = Vec::new();
        for (level, plane) in planes.chain(internal_mask.map(|mask| (&mask.level, 0))) {
            for across in level.chunk_columns(self.window) {
                extents.extend(level.chunks(plane, across, &self.window.rows).map(|chunk| chunk.0));
            }
        }
        extents.retain(|extent| !extent.is_empty());
        extents
    }

    /// What it takes in the raster's first file.
    pub fn stored_bytes(self) -> u64 {
        self.extents().iter().map(|extent| extent.end - extent.start).fold(0, u64::saturating_add)
    }

    fn decoded_bytes(self) -> usize {
        let Self { raster, window, .. } = self;
        let pitch = raster.level.pitch() * raster.level.chunk_columns(window).len();
        let mut bytes = pitch * window.rows.len() * self.planes().len();
        for (raster, bands) in raster.stack.files.iter().zip(&raster.bands_by_file(self.bands)) {
            bytes += Piece { raster, window, bands }.decoded_bytes();
        }
        bytes
    }

    fn requests(self) -> Vec<Range<u64>> {
        let mut extents = self.extents();
        extents.sort_by_key(|extent| extent.start);
        extents.dedup_by(|next, last| {
            let joins = next.start.saturating_sub(last.end) <= GAP
                && next.end - last.start <= LONGEST_REQUEST;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        extents
    }
}

/// What some pieces take in their files.
pub fn stored_bytes(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.stored_bytes()).fold(0, u64::saturating_add)
}

/// Runs of pieces, each of about [`BATCH_BYTES`] once decoded.
fn batches(pieces: &[Piece]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        let mut bytes = 0;
        while end < pieces.len() && bytes < BATCH_BYTES {
            bytes += pieces[end].decoded_bytes();
            end += 1;
        }
        (start < end).then_some(start..end)
    })
}

/// Downloads those of some pieces that are not on disk, unless it is `abandoned`.
fn download(
    pieces: &[Piece],
    abandoned: &AtomicBool,
    context: &Context,
) -> Result<Vec<Downloaded>> {
    let remote = pieces.iter().enumerate().filter(|(_, piece)| piece.raster.location.is_remote());
    let requests =
        Vec::from_iter(remote.flat_map(|(index, piece)| {
            piece.requests().into_iter().map(move |range| (index, range))
        }));
    let bodies = concurrently(&requests, |(index, range)| {
        if abandoned.load(Relaxed) {
            return Err(landql_storage::Error::Cancelled.into());
        }
        let location = &pieces[*index].raster.location;
        let (body, _) = location.read(range.clone(), context).map_err(|e| location.about(e))?;
        context.advance(body.len() as u64)?;
        Ok(body)
    })?;
    let mut downloaded = vec![Vec::new(); pieces.len()];
    for ((index, range), body) in requests.into_iter().zip(bodies) {
        downloaded[index].push((range.start, body));
    }
    Ok(downloaded)
}

/// Has `work` done on each piece, in parallel, and gives `each` the results in order. Both are
/// told the piece's index. Progress is counted in [`Piece::stored_bytes`].
pub fn visit<T: Send>(
    pieces: &[Piece],
    context: &Context,
    work: impl Fn(usize, &Block) -> Result<T> + Sync,
    mut each: impl FnMut(usize, T) -> Result<()>,
) -> Result<()> {
    let abandoned = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let mut downloads = batches(pieces).map(|batch| {
            (batch.clone(), scope.spawn(move || download(&pieces[batch], abandoned, context)))
        });
        let mut next = downloads.next();
        let mut run = || {
            while let Some((batch, thread)) = next.take() {
                let bodies =
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                next = downloads.next();
                let done = batch.clone().into_par_iter().zip(bodies).map(|(index, bodies)| {
                    let (piece, location) = (pieces[index], &pieces[index].raster.location);
                    context.advance(if location.is_remote() { 0 } else { piece.stored_bytes() })?;
                    let block = Block::decode(piece.raster, piece, &bodies);
                    drop(bodies);
                    block.and_then(|block| work(index, &block)).map_err(|e| location.about(e))
                });
                for (index, result) in batch.zip(done.collect::<Vec<_>>()) {
                    each(index, result?)?;
                }
            }
            Ok(())
        };
        run().inspect_err(|_| abandoned.store(true, Relaxed))
    })
}
