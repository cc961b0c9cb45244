//! Picks a verb's input rows: all of them, or a seeded sample of a large table.

use std::sync::Arc;

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use landql_core::value::{Type, finite};
use landql_core::words::{counted, grouped};
use landql_core::{Context, Options, Result};
use landql_engine::exec::{Expr, Op, Pieces, Plan};
use landql_learn::models::reduce;
use landql_learn::stats::present;

use super::Series;
use super::sample::Wanted;

/// The most values that are held in memory unless more are asked for.
const MOST_VALUES: usize = 100_000_000;

/// The most rows that are taken from a table when they are only streamed, and can be asked for.
const MOST_STREAMED: usize = 20_000_000;
const MOST_ASKED: usize = 1_000_000_000;

#[derive(Clone)]
pub(super) struct Sampler {
    pub plan: Plan,
    pub wanted: Wanted,
    /// The most rows, if the user has said.
    most: Option<usize>,
    /// Otherwise, the most rows to hold.
    usual: usize,
    /// Whether a table's rows will be read a piece at a time, and never held.
    pub streamed: bool,
    pub seed: u64,
}

/// Rows that serve for some of the targets.
pub(super) struct Round {
    pub pieces: Pieces,
    /// Each one's index, and the rows that have it.
    pub targets: Vec<(usize, BooleanBuffer)>,
    /// Whether some rows were left out.
    pub is_sample: bool,
}

impl Sampler {
    pub const OPTIONS: [&str; 2] = ["sample", "seed"];

    pub fn new(plan: Plan, wanted: Wanted, options: &Options, usual: usize) -> Result<Self> {
        let most = options.count("sample", 10..=MOST_ASKED)?;
        let seed = options.count("seed", 0..=u32::MAX as usize)?;
        let plan = plan.embedded(wanted.embedding.as_ref());
        Ok(Self { plan, wanted, most, usual, streamed: false, seed: seed.unwrap_or(0) as u64 })
    }

    /// Whether the user has said how many rows to take.
    pub fn is_sized(&self) -> bool {
        self.most.is_some()
    }

    /// The same, for another usual number of rows.
    pub fn of_size(&self, usual: usize) -> Self {
        Self { usual, ..self.clone() }
    }

    /// A sample from which these series can be read, and how many rows it was drawn from.
    fn draw(
        &self,
        plan: &Plan,
        series: &[&Series],
        context: &Arc<Context>,
    ) -> Result<(Pieces, usize)> {
        let needed = Expr::need(
            self.wanted.exprs().chain(series.iter().map(|series| &series.expr)),
            plan.needing([]),
        );
        let widths = plan
            .fields
            .iter()
            .zip(&needed)
            .filter(|pair| *pair.1)
            .map(|pair| pair.0.kind.dimension().unwrap_or(1));
        let most = self.most.unwrap_or(match self.streamed && plan.local_rows().is_some() {
            true => MOST_STREAMED,
            false => self.usual.min(MOST_VALUES / widths.sum::<usize>().max(1)),
        });
        Pieces::sample(plan, &needed, most, self.seed, context)
    }

    /// A sample of all the rows.
    pub fn all(&self, context: &Arc<Context>) -> Result<Pieces> {
        Ok(self.draw(&self.plan, &[], context)?.0)
    }

    /// The same, with a note if it is not all of them, which starts with `what`.
    pub fn noted(&self, what: &str, context: &Arc<Context>) -> Result<Pieces> {
        let (pieces, total) = self.draw(&self.plan, &[], context)?;
        note_sample(what, &pieces, total, context);
        Ok(pieces)
    }

    /// Calls `work` with samples that hold some of the targets and all the others, until each
    /// target has had its turn.
    ///
    /// A target that few rows of a large table have gets a sample of those rows, so that a hundred
    /// field plots among millions of pixels are all used.
    pub fn each(
        &self,
        targets: &[Series],
        others: &[Series],
        context: &Arc<Context>,
        mut work: impl FnMut(Round) -> Result<()>,
    ) -> Result<()> {
        let (mut left, mut plan) = (Vec::from_iter(0..targets.len()), None);
        while !left.is_empty() {
            let own = Vec::from_iter(left.iter().map(|&target| &targets[target]));
            let (pieces, total) = self.draw(
                plan.as_ref().unwrap_or(&self.plan),
                &Vec::from_iter(own.iter().copied().chain(others)),
                context,
            )?;
            let mut found =
                Vec::from_iter(left.iter().copied().zip(presence(&own, &pieces, context)?));
            let most = found.iter().map(|target| target.1.count_set_bits()).max().unwrap_or(0);
            let enough = match plan.is_none() {
                _ if pieces.rows() == total => 0,
                true => pieces.rows() / 2,
                false => most / 2,
            };
            left = found
                .extract_if(.., |target| target.1.count_set_bits() < enough)
                .map(|target| target.0)
                .collect();
            if !found.is_empty() {
                note_sample("", &pieces, total, context);
                let is_sample = pieces.rows() < total;
                work(Round { pieces, targets: found, is_sample })?;
            }
            let any = Expr::test(
                Op::Or,
                left.iter().map(|&target| targets[target].expr.clone().not_null()),
            );
            plan = Some(self.plan.clone().filtered(vec![any]));
        }
        Ok(())
    }
}

fn note_sample(what: &str, pieces: &Pieces, total: usize, context: &Context) {
    if pieces.rows() < total {
        let (some, all) = (grouped(pieces.rows()), counted(total, "row"));
        context.note(format!(
            "{what}from a random sample of {some} of the {all}; OPTIONS (sample = n) changes that"
        ));
    }
}

/// The rows that have each series.
pub(super) fn presence(
    series: &[&Series],
    pieces: &Pieces,
    context: &Context,
) -> Result<Vec<BooleanBuffer>> {
    let mut unsure = Vec::new();
    for (index, series) in series.iter().enumerate() {
        unsure.extend((!pieces.always_has(&series.expr)?).then_some((index, &series.expr)));
    }
    let of_piece = |piece| {
        let batch = pieces.read(piece, unsure.iter().map(|one| one.1))?;
        let of_one = |&(_, expr): &(usize, &Expr)| {
            let values = expr.evaluate(&batch)?;
            Ok(match expr.kind {
                Type::Text => BooleanBuffer::collect_bool(batch.rows, |row| values.is_valid(row)),
                _ => present(&finite(&values), f64::is_nan),
            })
        };
        unsure.iter().map(of_one).collect::<Result<Vec<_>>>()
    };
    let mut found = Vec::from_iter(unsure.iter().map(|_| BooleanBufferBuilder::new(pieces.rows())));
    let count = if unsure.is_empty() { 0 } else { pieces.count() };
    context.begin("Finding the measurements", count as u64);
    reduce(count, usize::MAX, context, of_piece, |more| {
        found.iter_mut().zip(more).for_each(|(all, more)| all.append_buffer(&more));
        Ok(())
    })?;
    let mut all = vec![BooleanBuffer::new_set(pieces.rows()); series.len()];
    unsure.iter().zip(found).for_each(|(one, mut found)| all[one.0] = found.finish());
    Ok(all)
}
