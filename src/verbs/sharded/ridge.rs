//! Ridge on every row of a sharded table. The shards count their rows in a grid, the spatial
//! units are dealt into folds as one database would deal them, and the shards then send only sums.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use landql_core::{Context, Error, Result};
use landql_engine::exec::{Expr, Pieces};
use landql_engine::plan::{Planner, Scope};
use landql_geo::{Area, StoredArea};
use landql_learn::models::{
    Blocks, Census, Experiment, Extent, Fit, FoldAssignment, Folds, Kind, Method, RidgeSums, Share,
    SpatialUnits, Tallies,
};
use landql_learn::stats::by_gaps;
use rkyv::{Archive, Deserialize, Serialize};

use crate::shards::{Address, Portable, Selected, Sharded, Task, Worker};
use crate::verbs::Series;
use crate::verbs::layout::{Layout, is_held_out};
use crate::verbs::outcome::{Outcome, Purpose};
use crate::verbs::sample::{Reader, Sample, Wanted, Whereabouts};
use crate::verbs::sampler::presence;
use crate::verbs::study::{Failed, Study, note_unplaced, wanted};
use crate::verbs::survey::{SAMPLE_ROWS, labels, sampled_columns};
use crate::verbs::target::{Label, Target, Values};

/// The rows that a study is on.
#[derive(Archive, Serialize, Deserialize)]
struct Rows {
    selected: Selected,
    /// The targets, and then any controls.
    columns: Portable,
    hold_out: Option<StoredArea>,
}

/// Those rows in one shard.
struct Opened {
    pieces: Pieces,
    columns: Vec<Expr>,
    embedding: Option<Expr>,
    at: Whereabouts,
    held_out: Vec<bool>,
}

impl Rows {
    fn new<'a>(
        study: &Study,
        rows: &Sharded,
        columns: impl Iterator<Item = &'a Series>,
    ) -> Result<Self> {
        Ok(Self {
            selected: rows.selected()?,
            columns: Portable::new(columns.map(|series| &series.expr))?,
            hold_out: study.design.hold_out.as_ref().map(StoredArea::from),
        })
    }

    fn open(&self, shard: &Address, worker: &Worker, context: &Arc<Context>) -> Result<Opened> {
        let (plan, planner) = (self.selected.plan(shard, worker)?, Planner::detached(context));
        let (mut wanted, _) = wanted(&Scope::new(&planner, &plan.fields), &plan, "a model")?;
        let (pieces, embedding) = (Pieces::all(&plan, context)?, wanted.embedding.take());
        let at = wanted.gather(&pieces, context)?.at;
        let area = self.hold_out.as_ref().map(StoredArea::to_area).transpose()?;
        let held_out = (0..pieces.rows()).map(|row| is_held_out(area.as_ref(), &at, row)).collect();
        Ok(Opened { pieces, columns: self.columns.exprs()?, embedding, at, held_out })
    }

    /// Only the rows that have the first column and coordinates.
    fn measured(&self, shard: &Address, worker: &Worker, context: &Arc<Context>) -> Result<Opened> {
        let all = self.open(shard, worker, context)?;
        let used = &all.presence(1, context)?[0] & &all.at.placed(all.pieces.rows());
        Ok(Opened {
            pieces: all.pieces.only(&used)?,
            at: all.at.only(&used),
            held_out: used.set_indices().map(|row| all.held_out[row]).collect(),
            ..all
        })
    }
}

impl Opened {
    /// The rows that have each of the first columns.
    fn presence(&self, count: usize, context: &Context) -> Result<Vec<BooleanBuffer>> {
        let series = Vec::from_iter(self.columns[..count].iter().cloned().map(Series::unnamed));
        presence(&Vec::from_iter(&series), &self.pieces, context)
    }
}

/// What is known of the rows that have one target.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub(crate) struct Measured {
    /// In each shard, the first target that has the same rows.
    twins: Vec<usize>,
    rows: u64,
    placed: u64,
    /// Those that are placed, and not held out.
    training: u64,
    /// Its first values, if it may turn out to be classes.
    labels: Vec<Label>,
    has_fractions: bool,
    years: Vec<i32>,
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Survey {
    rows: Rows,
    /// For each target, how many of its values are worth knowing.
    labels: Vec<Option<usize>>,
}

impl Task for Survey {
    const NAME: &'static str = "survey";
    const DOING: &'static str = "Finding the measurements";
    type Part = Address;
    type Reply = Vec<Measured>;

    fn run(self, shard: Address, worker: &Worker, context: &Arc<Context>) -> Result<Self::Reply> {
        let all = self.rows.open(&shard, worker, context)?;
        let (present, placed) =
            (all.presence(self.labels.len(), context)?, all.at.placed(all.pieces.rows()));
        let mut reply = vec![Measured::default(); present.len()];
        for (rows, targets) in by_gaps(present.iter()) {
            let used = rows & &placed;
            let training = used.set_indices().filter(|&row| !all.held_out[row]);
            let shared = Measured {
                twins: vec![targets[0]],
                rows: rows.count_set_bits() as u64,
                placed: used.count_set_bits() as u64,
                training: training.count() as u64,
                labels: Vec::new(),
                has_fractions: false,
                years: all.at.only(&used).distinct_years(),
            };
            for target in targets {
                reply[target] = shared.clone();
                let Some(most) = self.labels[target] else { continue };
                match labels(&all.columns[target], &all.pieces, most)? {
                    Some(labels) => reply[target].labels.extend(labels.into_iter().take(most + 1)),
                    None => reply[target].has_fractions = true,
                }
            }
        }
        Ok(reply)
    }
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct CountBlocks(Rows, Blocks);

impl Task for CountBlocks {
    const NAME: &'static str = "blocks";
    const DOING: &'static str = "FoldAssignment the folds";
    type Part = Address;
    /// How many rows there are, and where.
    type Reply = (u64, Census);

    fn run(self, shard: Address, worker: &Worker, context: &Arc<Context>) -> Result<Self::Reply> {
        let Opened { at, held_out, .. } = self.0.measured(&shard, worker, context)?;
        Ok((held_out.len() as u64, Census::new(self.1, &at.points, |row| held_out[row])))
    }
}

/// Targets that share their rows, with the folds of those.
#[derive(Archive, Serialize, Deserialize)]
struct Dealt {
    rows: Rows,
    kinds: Vec<Kind>,
    units: SpatialUnits,
    dealing: FoldAssignment,
    penalty: Option<f64>,
    seed: u64,
}

impl Dealt {
    /// Calls `work` with the experiment on a shard's rows.
    fn on<T>(
        &self,
        shard: &Address,
        worker: &Worker,
        context: &Arc<Context>,
        work: impl FnOnce(Experiment) -> Result<T>,
    ) -> Result<T> {
        let Opened { pieces, columns, embedding, at, held_out } =
            self.rows.measured(shard, worker, context)?;
        let folds = Folds::dealt(&self.dealing, self.units.keys(&at.points), &held_out);
        drop(at);
        let columns = columns.into_iter().map(|expr| (expr, Vec::new())).collect();
        let experiment = Experiment {
            rows: &Reader { pieces, wanted: Wanted { embedding, columns, ..Wanted::default() } },
            kinds: &self.kinds,
            folds: &folds,
            method: Method::Ridge { penalty: self.penalty },
            seed: self.seed,
            context,
        };
        work(experiment)
    }
}

/// With whether random folds are wanted too.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Sum(Dealt, bool);

impl Task for Sum {
    const NAME: &'static str = "sum";
    const DOING: &'static str = "Fitting ridge";
    type Part = (Address, Share);
    type Reply = RidgeSums;

    fn is_bulky(&self) -> bool {
        true
    }

    fn run(
        self,
        (shard, share): Self::Part,
        worker: &Worker,
        context: &Arc<Context>,
    ) -> Result<RidgeSums> {
        let Self(dealt, random) = self;
        dealt.on(&shard, worker, context, |experiment| {
            RidgeSums::new(&experiment, random, dealt.penalty, share)
        })
    }
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Score(Dealt, Vec<Fit>);

impl Task for Score {
    const NAME: &'static str = "score";
    const DOING: &'static str = "Scoring";
    type Part = Address;
    type Reply = Tallies;

    fn run(self, shard: Address, worker: &Worker, context: &Arc<Context>) -> Result<Tallies> {
        self.0.on(&shard, worker, context, |experiment| experiment.tallies(&self.1, true))
    }
}

/// Calls `take` for each set of targets that share their rows.
pub(in crate::verbs) fn outcomes(
    study: &Study,
    rows: &Sharded,
    purpose: Purpose,
    context: &Arc<Context>,
    mut take: impl FnMut(Outcome) -> Result<()>,
) -> Result<Failed> {
    let (measured, mut failed) = (survey(study, rows, context)?, Vec::new());
    let mut sets = BTreeMap::<&[usize], Vec<(usize, Target)>>::new();
    for (index, own) in measured.iter().enumerate() {
        let values = ShardedValues { study, index, measured: own, context };
        match study.target(index, own.rows as usize, &values)? {
            Ok(target) => sets.entry(&own.twins).or_default().push((index, target)),
            Err(why) => failed.push((index, why)),
        }
    }
    for members in sets.into_values() {
        let (indexes, targets): (Vec<usize>, Vec<Target>) = members.into_iter().unzip();
        let own = &measured[indexes[0]];
        note_unplaced((own.rows - own.placed) as usize, &targets[0].name, context);
        let set = Set { study, rows, indexes, targets, measured: own, context };
        match set.deal()? {
            Ok(division) => take(set.fit(division, purpose)?)?,
            Err(why) => failed.extend(
                set.indexes.iter().map(|&index| (index, study.cannot(index, why.message()))),
            ),
        }
    }
    Ok(failed)
}

fn survey(study: &Study, rows: &Sharded, context: &Arc<Context>) -> Result<Vec<Measured>> {
    let task = Survey {
        rows: Rows::new(study, rows, study.targets.iter())?,
        labels: study
            .targets
            .iter()
            .map(|series| Target::labels_wanted(series, study.task))
            .collect(),
    };
    let mut all = vec![Measured::default(); study.targets.len()];
    for reply in rows.cluster.dispatch(&task, rows.parts()?, context)? {
        for (all, more) in all.iter_mut().zip(reply?) {
            all.twins.extend(more.twins);
            all.rows += more.rows;
            all.placed += more.placed;
            all.training += more.training;
            all.has_fractions |= more.has_fractions;
            all.labels.extend(more.labels);
            all.years.extend(more.years);
        }
    }
    Ok(all)
}

/// One of a study's targets, as the shards have reported it.
struct ShardedValues<'a> {
    study: &'a Study,
    index: usize,
    measured: &'a Measured,
    context: &'a Arc<Context>,
}

impl Values for ShardedValues<'_> {
    fn labels(&self, _: usize) -> Result<Option<Vec<Label>>> {
        let distinct: BTreeSet<Label> = self.measured.labels.iter().cloned().collect();
        Ok((!self.measured.has_fractions).then(|| distinct.into_iter().collect()))
    }

    fn sample(&self) -> Result<Sample> {
        let is_present = self.study.targets[self.index].expr.clone().not_null();
        let rows = self.study.sampler.plan.clone().filtered(vec![is_present]);
        sampled_columns(self.study, self.index).sample_of(&rows, SAMPLE_ROWS, self.context)
    }
}

/// How a set's rows fall into folds, and into shards.
struct Division {
    layout: Layout,
    dealt: Dealt,
    /// The rows in each shard.
    counts: Vec<u64>,
}

struct Set<'a> {
    study: &'a Study,
    rows: &'a Sharded,
    indexes: Vec<usize>,
    targets: Vec<Target>,
    measured: &'a Measured,
    context: &'a Arc<Context>,
}

impl Set<'_> {
    fn rows(&self) -> Result<Rows> {
        let targets = self.indexes.iter().map(|&index| &self.study.targets[index]);
        Rows::new(self.study, self.rows, targets.chain(&self.study.controls))
    }

    /// The inner error says why there are no folds.
    fn deal(&self) -> Result<std::result::Result<Division, Error>> {
        let design = &self.study.design;
        let measured = self.measured;
        if let Err(why) = design.check_enough(measured.training as usize, measured.placed as usize)
        {
            return Ok(Err(why));
        }

        let mut counts = Vec::new();
        let census = |grid: Blocks| {
            let task = CountBlocks(self.rows()?, grid);
            let replies = self.rows.cluster.dispatch(&task, self.rows.parts()?, self.context)?;
            let parts;
            (counts, parts) = replies.collect::<Result<_>>()?;
            Ok(Census::merged(parts))
        };
        let partition = design.partition(census, self.context)?;
        let layout = match design.deal_partition(&partition) {
            Ok(layout) => layout,
            Err(why) => return Ok(Err(why)),
        };

        let Method::Ridge { penalty } = self.study.method else {
            unreachable!("only ridge has sums")
        };
        let dealt = Dealt {
            rows: self.rows()?,
            kinds: self.targets.iter().map(|target| target.kind).collect(),
            units: partition.units,
            dealing: layout.dealing.clone(),
            penalty,
            seed: design.seed,
        };
        Ok(Ok(Division { layout, dealt, counts }))
    }

    fn fit(self, division: Division, purpose: Purpose) -> Result<Outcome> {
        let Division { layout, dealt, counts } = division;
        let (Self { measured, context, .. }, extent) = (&self, purpose.extent());
        let (mut parts, mut before) = (Vec::new(), 0);
        for ((home, shard), count) in
            self.rows.parts()?.into_iter().zip(counts).filter(|part| part.1 > 0)
        {
            parts.push((home, (shard, Share { before, of: measured.placed })));
            before += count;
        }
        let (task, mut all) = (Sum(dealt, extent == Extent::Validate), None::<RidgeSums>);
        for reply in self.rows.cluster.dispatch(&task, parts.clone(), context)? {
            match &mut all {
                Some(all) => all.merge(reply?),
                None => all = Some(reply?),
            }
        }
        let (Sum(dealt, _), all) = (task, all.expect("there are rows to train on"));
        let wanted = extent.fits(dealt.dealing.folds(), measured.training < measured.placed);
        let (mut fits, random) = all.fits(&dealt.kinds, wanted, dealt.seed, context)?;
        let area = (extent == Extent::Predict).then(|| all.area(dealt.seed));
        let unscored = fits.split_off(purpose.scored(fits.len()));
        let (task, mut tallies) = (Score(dealt, fits), None::<Tallies>);
        let shards = parts.into_iter().filter(|_| !task.1.is_empty());
        for reply in
            self.rows.cluster.dispatch(&task, shards.map(|(home, part)| (home, part.0)), context)?
        {
            match &mut tallies {
                Some(all) => all.merge(reply?),
                None => tallies = Some(reply?),
            }
        }
        let Score(dealt, mut fits) = task;
        fits.extend(unscored);
        Ok(Outcome {
            layout,
            rows: measured.placed as usize,
            is_sample: false,
            years: BTreeSet::from_iter(measured.years.iter().copied()).into_iter().collect(),
            fits,
            random,
            scores: tallies.map(|tallies| tallies.scores(dealt.seed)).unwrap_or_default(),
            area,
            indexes: self.indexes,
            targets: self.targets,
        })
    }
}
