//! A decision tree, laid out so that a row can go down it without a branch.
//!
//! A node's two children are side by side, so a step adds a comparison to an index. A leaf leads to
//! itself, so every row can take the same number of steps.

use rkyv::{Archive, Deserialize, Serialize};

use crate::stats::lanes::Lanes;

/// The rows that go down a tree together. Their values on one axis are a cache line.
pub(super) const TILE_ROWS: usize = 16;

#[derive(Default, Archive, Serialize, Deserialize)]
pub(super) struct Tree {
    /// The root is first.
    pub nodes: Vec<Node>,
    /// For each node in turn, the mean of each output over its training rows.
    pub values: Vec<f32>,
    pub depth: u32,
}

/// A row goes to `left`, or to the node after that if its axis is above the threshold.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub(super) struct Node {
    pub threshold: f32,
    pub axis: u32,
    pub left: u32,
}

impl Node {
    /// The leaf at an index.
    pub fn leaf(index: usize) -> Self {
        Self { threshold: f32::INFINITY, axis: 0, left: index as u32 }
    }

    /// Where a row goes next, given its value on this node's axis.
    #[inline]
    pub fn child(self, value: f32) -> u32 {
        self.left + u32::from(value > self.threshold)
    }
}

impl Tree {
    /// The leaf of each row of a tile. The rows go down a level at a time, so that their steps
    /// overlap. No value may be NaN.
    #[inline]
    #[allow(clippy::neg_cmp_op_on_partial_ord, reason = "on x86 it is the carry, which is added")]
    pub fn leaves(&self, tile: &[Lanes<TILE_ROWS>]) -> [u32; TILE_ROWS] {
        let nodes = &self.nodes[..];
        let mut node_of_row = [0; TILE_ROWS];
        for _ in 0..self.depth {
            for (row, index) in node_of_row.iter_mut().enumerate() {
                let node = &nodes[*index as usize];
                let value = tile[node.axis as usize].0[row];
                *index = node.left + u32::from(!(node.threshold >= value));
            }
        }
        node_of_row
    }
}
