//! A uniform sample of a sharded table: every set of that many rows is as likely as any other.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_engine::exec::{Batch, Expr, Needed, Pieces};
use landql_learn::stats::mix;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rkyv::{Archive, Deserialize, Serialize};

use super::gather::{pack, unpack};
use super::{Address, Selected, Sharded, Task, Worker};

impl Sharded {
    /// At most `most` of the rows, and how many there are in all.
    pub fn draw_sample(
        &self,
        needed: &Needed,
        most: usize,
        seed: u64,
        context: &Arc<Context>,
    ) -> Result<(Vec<Batch>, usize)> {
        let parts = self.parts()?;
        let counts: Vec<u64> = match self.filter.conditions.is_empty() {
            true => parts.iter().map(|part| part.1.rows).collect(),
            false => self
                .cluster
                .dispatch(&Count(self.selected()?), parts.clone(), context)?
                .collect::<Result<_>>()?,
        };
        let total = counts.iter().sum::<u64>() as usize;
        let parts = parts.into_iter().zip(shares(&counts, most, seed)).filter(|part| part.1 > 0);
        let parts = parts
            .map(|((home, shard), share)| (home, (shard, share, mix(mix(seed) ^ home as u64))));
        let mut batches = Vec::new();
        for reply in
            self.cluster.dispatch(&Draw(self.selected()?, needed.clone()), parts, context)?
        {
            batches.extend(unpack(reply?, needed)?);
        }
        Ok((batches.into_iter().collect::<Result<_>>()?, total))
    }
}

/// How many of a sample fall to each of some shards, given how many rows each has.
fn shares(counts: &[u64], most: usize, seed: u64) -> Vec<u64> {
    let ends = counts.iter().scan(0, |end, count| {
        *end += count;
        Some(*end as usize)
    });
    let ends = Vec::from_iter(ends);
    let Some(&total) = ends.last().filter(|&&total| total > most) else { return counts.to_vec() };
    let mut shares = vec![0; counts.len()];
    for row in rand::seq::index::sample(&mut Pcg64Mcg::seed_from_u64(seed), total, most) {
        shares[ends.partition_point(|&end| end <= row)] += 1;
    }
    shares
}

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Count(Selected);

impl Task for Count {
    const NAME: &'static str = "count";
    const DOING: &'static str = "Counting the shards' rows";
    type Part = Address;
    type Reply = u64;

    fn run(self, shard: Address, worker: &Worker, context: &Arc<Context>) -> Result<u64> {
        Ok(Pieces::all(&self.0.plan(&shard, worker)?, context)?.rows() as u64)
    }
}

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Draw(Selected, Needed);

impl Task for Draw {
    const NAME: &'static str = "sample";
    const DOING: &'static str = "Sampling the shards";
    /// With how many rows to draw, and the seed.
    type Part = (Address, u64, u64);
    type Reply = Vec<u8>;

    fn run(self, part: Self::Part, worker: &Worker, context: &Arc<Context>) -> Result<Vec<u8>> {
        let (Self(rows, needed), (shard, count, seed)) = (self, part);
        let plan = rows.plan(&shard, worker)?;
        let (pieces, _) = Pieces::sample(&plan, &needed, count as usize, seed, context)?;
        let columns = (0..needed.len()).filter(|&column| needed[column]);
        let columns = Vec::from_iter(columns.map(|column| Expr::column(&plan.fields, column)));
        Ok(pack((0..pieces.count()).map(|piece| pieces.read(piece, &columns)), &needed)?.1)
    }
}
