//! Checks a finished walk against the graph round it, and says how much slack it should have had.
//!
//! The calibrated slack suits queries whose hits are about a link's length away. To a query that
//! is much further from its hits than they are from their neighbours, other clusters may be just as
//! near, and a walk with little slack never leaves the one that it is in.

use super::explore::{Beam, Graph, MOST_LINKS};
use super::{Hnsw, LAYER_BITS, NONE};
use crate::Result;
use crate::kernel::FINE;

/// Hits are far once their distance is this many times the length of a link. Each step beyond that
/// asks for as much slack.
const FAR: f32 = 1.35;

/// A smaller gain in slack is not worth another walk.
const LEAST_GAIN: f32 = 0.03;

impl Hnsw {
    /// The slack for another walk, if `slack` was not enough for hits at the squared distance
    /// `reach`. `nearest` has the nodes nearest to the query, and `scratch` is room for a query.
    pub(super) fn wider_slack(
        &self,
        slack: f32,
        reach: f32,
        nearest: &Beam,
        scratch: &mut Vec<i16>,
    ) -> Result<Option<f32>> {
        let is_wider = |wanted: f32| wanted > slack + LEAST_GAIN;
        let mut wanted = Vec::new();
        for node in nearest.nearest.iter().map(|near| near.node()) {
            // A node of the upper layers was linked while the graph was still sparse.
            if node.trailing_zeros() as usize >= LAYER_BITS {
                continue;
            }
            let Some(length) = self.median_link(node, scratch)? else { continue };
            let own = ((reach / length).sqrt() - FAR).min(Self::UTMOST[0]);
            // Nearly every search ends here, having measured one node.
            if wanted.is_empty() && !is_wider(own) {
                return Ok(None);
            }
            wanted.push(own);
        }

        wanted.sort_unstable_by(f32::total_cmp);
        Ok(wanted.get(wanted.len() / 2).copied().filter(|&median| is_wider(median)))
    }

    /// The median squared length of a node's links, if it has any.
    fn median_link(&self, node: u32, query: &mut Vec<i16>) -> Result<Option<f32>> {
        let links = self.links(0, node)?;
        let links = &links[..links.partition_point(|&link| link != NONE).min(MOST_LINKS)];
        if links.is_empty() {
            return Ok(None);
        }

        let stride = self.description.shape.origin.len();
        let start = node as usize * stride;
        let codes: &[i8] = self.file.slice(self.description.codes, start..start + stride)?;
        query.clear();
        query.extend(codes.iter().map(|&code| i16::from(code) * FINE));

        let lengths = &mut [0; MOST_LINKS][..links.len()];
        self.distances(query, links, lengths)?;
        let (_, median, _) = lengths.select_nth_unstable(links.len() / 2);
        Ok(Some(*median as f32))
    }
}
