//! Finds how much slack a trial query needs, for calibration.
//!
//! One walk with the most slack stands for them all. A walk with less would have taken the same
//! steps, until the first node that lay too far beyond its reach. So a node needs the slack of the
//! furthest that was expanded before it was found.

use super::Hnsw;
use super::beam::Neighbour;
use super::search::{BUFFERS, HitCollector, HnswBuffers};
use super::walk::{Graph, Visitor, WalkQuery};
use crate::Result;
use crate::calibration::SearchEffort;
use crate::index::request::TrialQuery;

/// A search's walk that notes how much slack it needed to find each node.
struct SlackTracer<'a, F> {
    collector: HitCollector<'a, F>,
    /// The least with which the walk would have come this far.
    slack: f32,
    /// One for each node that the collector has seen, in the same order.
    slack_when_found: Vec<f32>,
}

impl<F: Fn(u32) -> bool> Visitor for SlackTracer<'_, F> {
    fn limit(&self) -> u32 {
        self.collector.limit()
    }

    fn found(&mut self, nodes: &[Neighbour]) {
        self.slack_when_found.extend(nodes.iter().map(|_| self.slack));
        self.collector.found(nodes);
    }

    fn may_expand(&mut self, near: Neighbour, codes_read: usize) -> bool {
        let squared_ratio = near.distance() as f32 / self.collector.reach().max(1) as f32;
        self.slack = self.slack.max(squared_ratio.sqrt() - 1.0);
        self.collector.may_expand(near, codes_read)
    }
}

impl Hnsw {
    /// The least effort at which a trial's walk finds each of its true neighbours.
    pub(in crate::index) fn efforts_needed(&self, trial: &TrialQuery) -> Result<Vec<SearchEffort>> {
        BUFFERS.with_borrow_mut(|HnswBuffers { walker, query, found, .. }| {
            let shape = &self.description.shape;
            shape.encode_query(&trial.direction.unit, query);

            let [max_slack, _] = Self::MAX_EFFORT;
            let allows = |offset| trial.among.contains(&offset);
            let collector = HitCollector::new(found, trial.k, max_slack, trial.among.len(), allows);
            let mut tracer = SlackTracer { collector, slack: 0.0, slack_when_found: Vec::new() };
            self.walk(
                walker,
                WalkQuery { codes: query, excluded: trial.excluded },
                0,
                &mut tracer,
            )?;

            // Past this slack the search would give way to a scan, which finds them all.
            let if_missed =
                if tracer.collector.needs_scan() { tracer.slack } else { f32::INFINITY };
            let mut efforts = vec![[if_missed, 0.0]; trial.truth.len()];
            let lowest = self.layer(0)?;
            let mut record = |node: u32, slack: f32| {
                self.for_each_copy(&lowest, node, |offset| {
                    for (neighbour, effort) in trial.truth.iter().zip(&mut efforts) {
                        if neighbour.offset == offset {
                            effort[0] = slack;
                        }
                    }
                })
            };

            // Only nodes about as near as the true neighbours are worth looking up.
            let radius = trial.truth.iter().map(|row| row.search_radius).fold(0.0, f32::max);
            let cutoff = radius + 4.0 * shape.step;
            for (near, &slack) in tracer.collector.found.seen.iter().zip(&tracer.slack_when_found) {
                if (near.distance() as f32).sqrt() * shape.unit() <= cutoff {
                    record(near.node(), slack)?;
                }
            }

            // The walk skipped the excluded nodes, which must not count against their copies.
            for &node in trial.excluded {
                record(node, 0.0)?;
            }
            Ok(efforts)
        })
    }
}
