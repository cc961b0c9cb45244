//! The sizes of network, and the settings of training, that can be chosen from.

use crate::NetworkShape;

/// A network, and how to train it.
#[derive(Debug, Clone, Copy)]
pub struct Recipe {
    /// The network.
    pub shape: NetworkShape,
    /// The share of activations that are dropped.
    pub(crate) dropout: f32,
    /// The learning rate at its peak.
    pub(crate) rate: f32,
    /// Rows in a step.
    pub(crate) batch: usize,
    /// Passes through the rows.
    pub epochs: f64,
}

impl Recipe {
    /// The network and training of Rahman (2026). A small table gets smaller batches.
    pub fn paper(axes: usize, outputs: usize, rows: usize) -> Self {
        let shape = NetworkShape {
            axes,
            outputs,
            width: 128,
            layers: 4,
            heads: 8,
            feed_forward: 512,
            head: 512,
            projections: 1,
        };
        Self { shape, dropout: 0.1, rate: 1e-4, batch: (rows / 32).clamp(32, 2048), epochs: 60.0 }
    }

    /// One that a laptop trains in a minute or so, however many rows there are.
    pub fn small(axes: usize, outputs: usize, rows: usize) -> Self {
        let shape = NetworkShape {
            axes,
            outputs,
            width: 24,
            layers: 1,
            heads: 1,
            feed_forward: 32,
            head: 64,
            projections: axes,
        };

        // Fifteen epochs, but within limits on how many rows that shows the network.
        let seen = (15.0 * rows as f64).clamp(12_000.0, 150_000.0);
        Self {
            shape,
            dropout: 0.0,
            rate: 1e-2,
            batch: if rows < 10_000 { 32 } else { 64 },
            epochs: seen / rows as f64,
        }
    }

    /// How many steps it takes on this many rows, unless it stops early.
    pub fn steps(&self, rows: usize) -> usize {
        (self.epochs * rows as f64 / self.batch.min(rows) as f64).ceil() as usize
    }
}
