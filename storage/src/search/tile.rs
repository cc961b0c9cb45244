//! Screens rows for many queries at once, as a matrix product.
//!
//! The rows are copied side by side into a tile that fits the nearest cache, whatever their
//! encoding and however a filter has scattered them. The tile is then multiplied with each panel of
//! 16 queries. A query looks at its scores only if the greatest of them is high enough.

use super::shortlist::{ScreenedRow, Shortlist};
use crate::kernel::{Codes, Line, PACK, ROW_GROUP};
use crate::vectors::square;
use crate::{Kernels, Result};

/// Rows in a full tile.
const TILE_ROWS: usize = 128;

/// Rows that wait to be screened, and the queries that they are screened for.
pub(super) struct Tile {
    /// The length of a row of codes.
    stride: usize,
    /// End to end. The last is made up to 16 queries with zeros.
    panels: Vec<Line>,
    /// One for each row that is in the tile. The other arrays always have their full lengths.
    positions: Vec<usize>,
    /// Lattice codes are squared.
    codes: Vec<i16>,
    inverse_lengths: [f32; TILE_ROWS],
    scores: Vec<[f32; PACK]>,
}

impl Tile {
    /// An empty tile for the queries of some shortlists, of which there is at least one.
    pub fn new(shortlists: &[Shortlist]) -> Self {
        let stride = shortlists[0].query.codes.len();
        let lines = stride / 2;
        let mut panels = vec![Line::default(); shortlists.len().div_ceil(PACK) * lines];
        for (index, shortlist) in shortlists.iter().enumerate() {
            let panel = &mut panels[index / PACK * lines..];
            for (line, &pair) in panel.iter_mut().zip(shortlist.query.codes.as_chunks::<2>().0) {
                line[index % PACK] = bytemuck::cast(pair);
            }
        }

        Self {
            stride,
            panels,
            positions: Vec::with_capacity(TILE_ROWS),
            codes: vec![0; TILE_ROWS * stride],
            inverse_lengths: [0.0; TILE_ROWS],
            scores: vec![[0.0; PACK]; TILE_ROWS],
        }
    }

    pub fn is_full(&self) -> bool {
        self.positions.len() == TILE_ROWS
    }

    /// Adds a row, which lies at `offset` among `codes`.
    #[inline]
    pub fn push(&mut self, position: usize, codes: Codes, offset: usize, inverse_length: f32) {
        let row = self.positions.len();
        self.positions.push(position);
        self.inverse_lengths[row] = inverse_length;

        let to = &mut self.codes[row * self.stride..][..self.stride];
        let from = offset * self.stride..(offset + 1) * self.stride;
        match codes {
            Codes::Wide(codes) => to.copy_from_slice(&codes[from]),
            Codes::Lattice(codes) => {
                for (to, &code) in to.iter_mut().zip(&codes[from]) {
                    *to = square(code);
                }
            }
        }
    }

    /// Offers its rows to the shortlists that it was made for, and starts again empty.
    pub fn screen(&mut self, shortlists: &mut [Shortlist]) -> Result<()> {
        // Rows that are left over from before fill the last group. They have no positions.
        let rows = self.positions.len().next_multiple_of(ROW_GROUP);
        let codes = &self.codes[..rows * self.stride];
        let inverse_lengths = &self.inverse_lengths[..rows];
        let scores = &mut self.scores[..rows];

        let panels = self.panels.chunks(self.stride / 2);
        for (panel, shortlists) in panels.zip(shortlists.chunks_mut(PACK)) {
            let greatest = Kernels::best().scores(panel, codes, inverse_lengths, scores);
            for (query, (shortlist, greatest)) in shortlists.iter_mut().zip(greatest).enumerate() {
                if greatest < shortlist.min_score {
                    continue;
                }
                for (&position, scores) in self.positions.iter().zip(&*scores) {
                    shortlist.offer(ScreenedRow { score: scores[query], position })?;
                }
            }
        }

        self.positions.clear();
        Ok(())
    }
}
