//! Checks a finished walk against the graph round it, and says how much slack it should have had.
//!
//! The calibrated slack suits queries whose hits are about a link's length away. To a query that
//! is much further from its hits than they are from their neighbours, other clusters may be just as
//! near, and a walk with little slack never leaves the one that it is in. So a second walk has
//! more slack, and also starts from a sample of nodes, as some clusters have no link between them.

use std::ops::Range;

use super::explore::{Beam, Graph, MOST_LINKS, Near};
use super::{Hnsw, LAYER_BITS, NONE};
use crate::Result;
use crate::index::Probe;
use crate::index::calibration::Effort;
use crate::kernel::FINE;

/// At full recall, hits are far once their distance is this many times the length of a link. Each
/// step beyond that asks for as much slack.
const FAR: f32 = 1.15;

/// Between these many link lengths, the sample that a second walk starts from grows from none to
/// one node in [`SAMPLED`], or [`MOST_STARTS`].
const VERY_FAR: Range<f32> = 1.5..2.0;
const SAMPLED: f32 = 32.0;
const MOST_STARTS: f32 = 4096.0;

/// The sample for a walk that has to leave a pocket.
const ESCAPE_STARTS: f32 = 1024.0;

/// A smaller gain in slack is not worth another walk.
const LEAST_GAIN: f32 = 0.03;

/// What a finished walk saw.
pub(super) struct Walked<'a> {
    pub query: &'a [i16],
    /// The squared distance of its hits.
    pub reach: f32,
    /// The nodes nearest to the query.
    pub nearest: &'a Beam,
    /// The squared distance out to which it meant to see every node, and the nodes that it saw.
    pub limit: u32,
    pub seen: &'a [Near],
    /// How many codes it read.
    pub read: usize,
}

impl Hnsw {
    /// The effort for another walk, if the last was not enough. `scratch` is room for a query.
    pub(super) fn wider_effort(
        &self,
        probe: Probe,
        walked: &Walked,
        scratch: &mut Vec<i16>,
    ) -> Result<Option<Effort>> {
        let [slack, starts] = probe.effort;
        // A lower recall leaves more room for the odd far query to go wrong.
        let far = FAR + 2.0 * (1.0 - probe.recall as f32);
        let links_away = self.links_away(walked, far, scratch)?;

        let wider = (links_away - far).min(Self::UTMOST[0]);
        if wider > slack + LEAST_GAIN {
            let share = (links_away - VERY_FAR.start) / (VERY_FAR.end - VERY_FAR.start);
            let most = (self.nodes() as f32 / SAMPLED).min(MOST_STARTS);
            return Ok(Some([wider, share.clamp(0.0, 1.0) * most]));
        }
        if starts >= ESCAPE_STARTS {
            return Ok(None);
        }

        // A walk that was shut in a pocket of the graph reads few codes, or misses near nodes.
        let few = probe.usual_reads / 4;
        let is_missed =
            |near: &Near| near.distance() <= walked.limit && !walked.seen.contains(near);
        let is_shut_in = walked.read < few
            || links_away > far && self.sample(walked.query, few)?.iter().any(is_missed);
        Ok(is_shut_in.then_some([slack, ESCAPE_STARTS]))
    }

    /// How far the hits are, in lengths of the links round the query. Up to `far` it is rough.
    fn links_away(&self, walked: &Walked, far: f32, scratch: &mut Vec<i16>) -> Result<f32> {
        let mut measures = Vec::new();
        for node in walked.nearest.nearest.iter().map(|near| near.node()) {
            // A node of the upper layers was linked while the graph was still sparse.
            if node.trailing_zeros() as usize >= LAYER_BITS {
                continue;
            }
            let Some(length) = self.median_link(node, scratch)? else { continue };
            let measure = (walked.reach / length).sqrt();
            // Nearly every search ends here, having measured one node.
            if measures.is_empty() && measure <= far {
                return Ok(measure);
            }
            measures.push(measure);
        }
        measures.sort_unstable_by(f32::total_cmp);
        Ok(measures.get(measures.len() / 2).copied().unwrap_or(0.0))
    }

    /// About `count` nodes from all over the graph, with their distances from a query.
    pub(super) fn sample(&self, query: &[i16], count: usize) -> Result<Vec<Near>> {
        // Multiples of the golden ratio spread evenly, whatever pattern the rows are stored in.
        const GOLDEN: u32 = 0x9e37_79b9;
        let mut nodes = Vec::new();
        for step in 0..count.min(self.nodes()) as u32 {
            let node = ((u64::from(step.wrapping_mul(GOLDEN)) * self.nodes() as u64) >> 32) as u32;
            // Copies, padding and rows deleted before the build have no links.
            if self.links(0, node)?.first().is_some_and(|&link| link != NONE) {
                nodes.push(node);
            }
        }

        let mut distances = vec![0; nodes.len()];
        self.distances(query, &nodes, &mut distances)?;
        let pairs = distances.into_iter().zip(nodes);
        Ok(pairs.map(|(distance, node)| Near::new(distance as u32, node)).collect())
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
