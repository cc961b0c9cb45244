//! Checks a finished search against its own hits, and says how much further it must look.
//!
//! The calibrated effort suits queries that lie among the rows. When the hits are far from the
//! query, as after a filter or a delete has removed its whole class, a list's best row lies further
//! ahead of the list's centre than in any trial. The hits show by how much, so the search widens
//! until it looks somewhat further ahead than they lay.

use super::Ivf;
use crate::Result;
use crate::calibration::SearchEffort;
use crate::index::coverage::Coverage;
use crate::index::request::SearchParams;
use crate::search::TopK;

/// The last hit is far once its distance is this many times the radius of its list.
const FAR: f32 = 1.2;

/// How many hits are measured.
const SAMPLE: usize = 10;

/// The share of a radius that is added to the hits' mean, for each unit of the search's z-score.
const ALLOWANCE: f32 = 0.07;

/// For a part of the index that has no hit to measure.
const CAUTIOUS: SearchEffort = [0.75, 0.75];

/// A smaller gain in effort is not worth another pass.
const MIN_GAIN: f32 = 0.01;

impl Ivf {
    /// The effort for another pass, if the last was not enough. `list` is one that gave a hit, or
    /// else the nearest.
    pub(super) fn wider_effort(
        &self,
        coverage: &Coverage,
        params: SearchParams,
        query: &[f32],
        list: u32,
        best: &TopK,
    ) -> Result<Option<SearchEffort>> {
        let far = FAR * self.radius(list, self.group_of(list)?)?;
        let last_hit = best.max_squared_distance();
        if last_hit <= far * far || last_hit.is_infinite() {
            return Ok(None);
        }

        let mut hits = best.ranked();
        hits.retain(|hit| coverage.positions.contains(&hit.position));
        let mut efforts = Vec::new();
        for hit in hits.iter().step_by(hits.len().div_ceil(SAMPLE).max(1)) {
            let offset = hit.position - coverage.positions.start;
            efforts.push(self.effort_for(query, offset, hit.distance())?);
        }

        let mut wider = params.effort;
        for (level, share) in wider.iter_mut().enumerate() {
            let wanted = if efforts.is_empty() {
                CAUTIOUS[level]
            } else {
                let total: f32 = efforts.iter().map(|effort| effort[level]).sum();
                total / efforts.len() as f32 + ALLOWANCE * params.z_score()
            };
            if wanted > *share + MIN_GAIN {
                *share = wanted;
            }
        }
        Ok((wider != params.effort).then_some(wider))
    }
}
