//! Checks a finished walk against the graph round it, and says how much slack it should have had.
//!
//! The calibrated slack suits queries whose hits are about a link's length away. To a query that
//! is much further from its hits than they are from their neighbours, other clusters may be just as
//! near, and a walk with little slack never leaves the one that it is in. So a second walk has
//! more slack, and also starts from a sample of nodes, as some clusters have no link between them.

use std::ops::Range;

use super::beam::Neighbour;
use super::walk::{Graph, MAX_LINKS, measure_into};
use super::{Hnsw, codes_as_query, level};
use crate::Result;
use crate::calibration::SearchEffort;
use crate::index::request::SearchParams;

/// At full recall, hits are far once their distance is this many times the length of a link. Each
/// step beyond that asks for as much slack.
const FAR: f32 = 1.15;

/// Between these many link lengths, the sample that a second walk starts from grows from none to
/// one node in [`SAMPLED`], or [`MAX_STARTS`].
const VERY_FAR: Range<f32> = 1.5..2.0;
const SAMPLED: f32 = 32.0;
const MAX_STARTS: f32 = 4096.0;

/// The sample for a walk that has to leave a pocket.
const ESCAPE_STARTS: f32 = 1024.0;

/// A smaller gain in slack is not worth another walk.
const MIN_GAIN: f32 = 0.03;

/// What a finished walk saw.
pub(super) struct WalkSummary<'a> {
    pub query: &'a [i16],
    /// The squared distance of its hits.
    pub hit_distance: f32,
    /// The squared distance of the few nodes nearest to the query.
    pub nearest_limit: u32,
    /// The squared distance out to which it meant to see every node, and those that it saw there.
    pub limit: u32,
    pub seen: &'a [Neighbour],
    pub codes_read: usize,
}

impl Hnsw {
    /// The effort for another walk, if the last was not enough. `scratch` is room for a query.
    pub(super) fn wider_effort(
        &self,
        params: SearchParams,
        walk: &WalkSummary,
        scratch: &mut Vec<i16>,
    ) -> Result<Option<SearchEffort>> {
        let [slack, starts] = params.effort;
        // A lower recall leaves more room for the odd far query to go wrong.
        let far = FAR + 2.0 * (1.0 - params.recall as f32);
        let links_away = self.links_away(walk, far, scratch)?;

        let wider = (links_away - far).min(Self::MAX_EFFORT[0]);
        if wider > slack + MIN_GAIN {
            let share = (links_away - VERY_FAR.start) / (VERY_FAR.end - VERY_FAR.start);
            let max_starts = (self.nodes() as f32 / SAMPLED).min(MAX_STARTS);
            return Ok(Some([wider, share.clamp(0.0, 1.0) * max_starts]));
        }
        if starts >= ESCAPE_STARTS {
            return Ok(None);
        }

        // A walk that was shut in a pocket of the graph reads few codes, or misses near nodes.
        let few = params.usual_reads / 4;
        let is_missed =
            |near: &Neighbour| near.distance() <= walk.limit && !walk.seen.contains(near);
        let is_shut_in = walk.codes_read < few
            || links_away > far && self.sample(walk.query, few)?.iter().any(is_missed);
        Ok(is_shut_in.then_some([slack, ESCAPE_STARTS]))
    }

    /// How far the hits are, in lengths of the links round the query. Up to `far` it may be 0.
    fn links_away(&self, walk: &WalkSummary, far: f32, scratch: &mut Vec<i16>) -> Result<f32> {
        let mut measures = Vec::new();
        let mut room = [0; MAX_LINKS];
        for near in walk.seen.iter().rev().filter(|near| near.is_within(walk.nearest_limit)) {
            // A node of the upper layers was linked while the graph was still sparse.
            if level(near.node()) > 0 {
                continue;
            }
            let lengths = self.link_lengths(near.node(), scratch, &mut room)?;
            if lengths.is_empty() {
                continue;
            }

            // Nearly every search ends here, as the first node's median link is long enough.
            let middle = lengths.len() / 2;
            let long_enough = (walk.hit_distance / (far * far)) as i32;
            let short = lengths.iter().filter(|&&length| length < long_enough).count();
            if measures.is_empty() && short <= middle {
                return Ok(0.0);
            }

            let (_, median, _) = lengths.select_nth_unstable(middle);
            measures.push((walk.hit_distance / *median as f32).sqrt());
        }
        measures.sort_unstable_by(f32::total_cmp);
        Ok(measures.get(measures.len() / 2).copied().unwrap_or(0.0))
    }

    /// About `count` nodes from all over the graph, with their distances from a query.
    pub(super) fn sample(&self, query: &[i16], count: usize) -> Result<Vec<Neighbour>> {
        // Multiples of the golden ratio spread evenly, whatever pattern the rows are stored in.
        const GOLDEN: u32 = 0x9e37_79b9;
        let lowest = self.layer(0)?;
        let mut nodes = Vec::new();
        for step in 0..count.min(self.nodes()) as u32 {
            let node = ((u64::from(step.wrapping_mul(GOLDEN)) * self.nodes() as u64) >> 32) as u32;
            // Copies, padding and rows deleted before the build have no links.
            if !lowest.links(node)?.is_empty() {
                nodes.push(node);
            }
        }
        self.measure(query, &nodes)
    }

    /// The squared length of each of a node's links. `query` is room for the node as a query.
    fn link_lengths<'a>(
        &self,
        node: u32,
        query: &mut Vec<i16>,
        room: &'a mut [i32; MAX_LINKS],
    ) -> Result<&'a mut [i32]> {
        let codes = self.codes()?;
        codes_as_query(codes.row(node as usize)?, query);

        let links = self.layer(0)?.links(node)?;
        let lengths = &mut room[..links.len()];
        measure_into(&codes, query, links, lengths)?;
        Ok(lengths)
    }
}
