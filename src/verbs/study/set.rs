//! Sorts a study's targets into sets that share their rows, and puts those rows into folds.

use std::sync::Arc;

use landql_core::words::counted;
use landql_core::{Context, Result};
use landql_geo::StoredArea;
use landql_learn::models::{Blocks, Census, Experiment, Kind, Method};
use rkyv::{Archive, Deserialize, Serialize};

use super::design::{FoldLayout, LEAST_ROWS, Units, too_few_rows};
use super::pieces::{
    FoldRecipe, FoldedRows, SetRecipe, SetRows, StudyRecipe, StudyRows, UnplacedRows,
};
use super::survey::{RowCounts, SurveyTargets, TargetSurvey};
use super::target::{CODE_TEST_ROWS, Target, code_test_columns, code_test_rows};
use super::{Failures, Study};
use crate::shards::{Sharded, Split, SplitWork, require_sendable};
use crate::verbs::sampling::{TargetSample, ValueColumn};

/// Targets that share their rows, with those rows in folds.
pub(in crate::verbs) struct TargetSet {
    /// Indexes among the study's targets.
    pub indexes: Vec<usize>,
    pub targets: Vec<Target>,
    pub(super) kinds: Vec<Kind>,
    pub(super) layout: FoldLayout,
    pub(super) counts: RowCounts,
    /// Whether the rows are only a sample of those that are measured.
    pub(super) is_sampled: bool,
    pub(super) rows: Split<FoldedRows>,
}

/// The rows of some of a study's targets: a sample in place, or all of a sharded table's.
struct StudyInput {
    rows: Split<StudyRows>,
    /// Those targets' indexes among the study's. A *member* is a place in this list.
    indexes: Vec<usize>,
    is_sampled: bool,
}

/// Members that are to be fitted together.
struct Members {
    members: Vec<usize>,
    targets: Vec<Target>,
}

impl Study {
    /// Calls `work` for each set of targets that share their rows.
    pub fn for_each_set(
        &self,
        context: &Arc<Context>,
        mut work: impl FnMut(TargetSet) -> Result<()>,
    ) -> Result<Failures> {
        let mut failures = Failures::default();
        if let Some(table) = self.table_to_sum() {
            let indexes: Vec<usize> = (0..self.targets.len()).collect();
            let recipe = self.recipe(&indexes);
            let rows =
                Split::Shards { table: table.clone(), groups: table.single_shards()?, recipe };
            let input = StudyInput { rows, indexes, is_sampled: false };
            self.for_each_set_of(&input, &mut failures, context, &mut work)?;
        } else {
            self.sampler.for_each_sample(&self.targets, &self.controls, context, |sample| {
                self.for_each_set_in(sample, &mut failures, context, &mut work)
            })?;
        }
        Ok(failures)
    }

    /// The same for the targets of one sample.
    pub(super) fn for_each_set_in(
        &self,
        TargetSample { pieces, targets: indexes, presence, is_partial }: TargetSample,
        failures: &mut Failures,
        context: &Arc<Context>,
        work: &mut dyn FnMut(TargetSet) -> Result<()>,
    ) -> Result<()> {
        let unplaced = if self.design.buffer_km > 0.0 {
            UnplacedRows::LeftOut
        } else if self.design.is_grouped {
            UnplacedRows::Used
        } else {
            UnplacedRows::UsedIfAll
        };
        let rows = StudyRows::new(pieces, presence, &self.recipe(&indexes), unplaced, context)?;

        let rows = Split::InPlace(Arc::new(rows));
        let input = StudyInput { rows, indexes, is_sampled: is_partial };
        self.for_each_set_of(&input, failures, context, work)
    }

    /// The sharded table, if the study can run on all its rows where they are.
    fn table_to_sum(&self) -> Option<&Sharded> {
        // A buffer and a group reach into other shards, and rows without coordinates have no blocks.
        let can_sum = matches!(self.method, Method::Ridge { .. })
            && self.design.buffer_km == 0.0
            && !self.design.is_grouped
            && self.sampler.columns.location.coordinates.is_some()
            && !self.sampler.has_stated_size();
        Sharded::of_plan(&self.sampler.plan).filter(|_| can_sum)
    }

    fn recipe(&self, indexes: &[usize]) -> StudyRecipe {
        StudyRecipe {
            targets: indexes.iter().map(|&index| self.targets[index].expr.clone()).collect(),
            location: self.sampler.columns.location.clone(),
            hold_out: self.design.hold_out.as_ref().map(StoredArea::from),
        }
    }

    fn for_each_set_of(
        &self,
        input: &StudyInput,
        failures: &mut Failures,
        context: &Arc<Context>,
        work: &mut dyn FnMut(TargetSet) -> Result<()>,
    ) -> Result<()> {
        let surveys = self.survey(input, context)?;

        let mut sets: Vec<Members> = Vec::new();
        for (member, survey) in surveys.iter().enumerate() {
            let target = match self.judge(input, member, survey, context)? {
                Ok(target) => target,
                Err(reason) => {
                    failures.add(input.indexes[member], reason);
                    continue;
                }
            };
            let has_same_rows =
                |set: &&mut Members| surveys[set.members[0]].same_rows_as == survey.same_rows_as;
            if let Some(set) = sets.iter_mut().find(has_same_rows) {
                set.members.push(member);
                set.targets.push(target);
            } else {
                sets.push(Members { members: vec![member], targets: vec![target] });
            }
        }

        // The transformer learns its targets together, from whichever each row has.
        let learns_together = matches!(self.method, Method::Transformer(_));
        if learns_together {
            sets = sets.into_iter().reduce(Members::joined).into_iter().collect();
        }

        for set in sets {
            let counts = match input.rows.in_place() {
                Some(rows) if learns_together => RowCounts::of(rows, &rows.measured(&set.members)),
                _ => surveys[set.members[0]].counts.clone(),
            };
            match self.in_folds(input, &set, counts, context)? {
                Ok(set) => work(set)?,
                Err(reason) => {
                    for index in set.members.iter().map(|&member| input.indexes[member]) {
                        failures.add(index, self.cannot_model(index, &reason));
                    }
                }
            }
        }
        Ok(())
    }

    fn survey(&self, input: &StudyInput, context: &Arc<Context>) -> Result<Vec<TargetSurvey>> {
        let series = || input.indexes.iter().map(|&index| &self.targets[index]);
        let step = SurveyTargets {
            targets: series().map(|series| series.expr.clone()).collect(),
            values_wanted: series()
                .map(|series| Target::values_wanted(series, self.task))
                .collect(),
        };
        let surveys = input.rows.run(&step, context)?;
        Ok(surveys.unwrap_or_else(|| vec![TargetSurvey::default(); input.indexes.len()]))
    }

    /// What a member is, by its survey. The inner error says why it cannot be a target.
    fn judge(
        &self,
        input: &StudyInput,
        member: usize,
        survey: &TargetSurvey,
        context: &Arc<Context>,
    ) -> Result<Result<Target>> {
        let index = input.indexes[member];
        let measured = survey.counts.measured as usize;
        if measured < LEAST_ROWS {
            return Ok(Err(self.cannot_model(index, &too_few_rows(measured, LEAST_ROWS))));
        }

        let series = &self.targets[index];
        Target::judge(series, self.task, measured, &survey.values, || {
            let columns = code_test_columns(series, &self.sampler.columns);
            if let Some(rows) = input.rows.in_place() {
                return code_test_rows(&columns, &rows.pieces, &rows.presence[member]);
            }
            let present = self.sampler.plan.clone().filtered(vec![series.expr.clone().not_null()]);
            columns.read_sample(&present, CODE_TEST_ROWS, context)
        })
    }

    /// Puts a set's rows into folds. The inner error says why there are none.
    fn in_folds(
        &self,
        input: &StudyInput,
        Members { members, targets }: &Members,
        mut counts: RowCounts,
        context: &Arc<Context>,
    ) -> Result<Result<TargetSet>> {
        let unplaced = counts.measured - counts.used();
        if unplaced > 0 {
            let rows = counted(unplaced as usize, "measurement");
            context.note(format!("{rows} of {} without coordinates took no part", targets[0].name));
        }
        let design = &self.design;
        if let Err(reason) = design.require_enough(counts.training as usize, counts.used() as usize)
        {
            return Ok(Err(reason));
        }

        // A model reads the targets, and then any controls.
        let indexes: Vec<usize> = members.iter().map(|&member| input.indexes[member]).collect();
        let mut values = Vec::new();
        for (&index, target) in indexes.iter().zip(targets) {
            values.push(target.column(&self.targets[index].expr));
        }
        values.extend(self.controls.iter().map(|series| ValueColumn::amounts(series.expr.clone())));
        let columns = self.sampler.columns.embedding_with(values);

        let set_recipe = || {
            require_sendable(columns.exprs())?;
            Ok(SetRecipe { study: self.recipe(&indexes[..1]), columns: columns.clone() })
        };
        let mut rows: Split<SetRows> =
            input.rows.refine(|rows| rows.of_set(members, columns.clone()), set_recipe)?;
        rows.skip_empty(&counts.used_by_piece);
        counts.used_by_piece.retain(|&rows| rows > 0);

        let (layout, known_keys) = self.layout(&rows, context)?;
        let layout = match layout {
            Ok(layout) => layout,
            Err(reason) => return Ok(Err(reason)),
        };
        let rows = rows.refine(
            |rows| {
                let keys = known_keys.map_or_else(|| rows.unit_keys(&layout.units, context), Ok)?;
                rows.in_folds(&layout, keys, design.buffer_km, context)
            },
            || Ok(FoldRecipe { set: set_recipe()?, layout: layout.clone() }),
        )?;

        Ok(Ok(TargetSet {
            indexes,
            targets: targets.clone(),
            kinds: targets.iter().map(|target| target.kind).collect(),
            layout,
            counts,
            is_sampled: input.is_sampled,
            rows,
        }))
    }

    /// Divides rows into units and assigns those to folds, or says why it cannot. It also gives the
    /// key of each row's unit, if it had to find those.
    fn layout(
        &self,
        rows: &Split<SetRows>,
        context: &Arc<Context>,
    ) -> Result<(Result<FoldLayout>, Option<Vec<u64>>)> {
        let design = &self.design;
        let (rows, units) = match rows.in_place() {
            Some(rows) if design.is_grouped => (rows, Units::Groups),
            Some(rows) if rows.locations.point(0).is_none() => {
                context.note(
                    "without coordinates the folds are random, which flatters a model if rows are \
                    alike; OPTIONS (group = column) keeps such rows together",
                );
                (rows, Units::Rows)
            }
            _ => {
                let census = |grid| {
                    let of_pieces = rows.run(&TakeCensus { grid }, context)?;
                    Ok(Census::merged(of_pieces.unwrap_or_default()))
                };
                return Ok((design.spatial_layout(&design.partition(census, context)?), None));
            }
        };

        let keys = rows.unit_keys(&units, context)?;
        let training = (0..keys.len()).filter(|&row| !rows.is_held_out[row]);
        let layout = design.keyed_layout(units, training.map(|row| keys[row]));
        Ok((layout, Some(keys)))
    }
}

impl Members {
    fn joined(mut self, other: Self) -> Self {
        self.members.extend(other.members);
        self.targets.extend(other.targets);
        self
    }
}

/// The step that counts a set's rows in a grid, from which its spatial units are found.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct TakeCensus {
    grid: Blocks,
}

impl SplitWork for TakeCensus {
    const NAME: &'static str = "blocks";
    const PROGRESS: &'static str = "Dealing the folds";
    type Piece = SetRows;
    /// One for each piece, as adding them up all at once takes only one sort.
    type Partial = Vec<Census>;

    fn partial(&self, rows: &SetRows, _: usize, context: &Context) -> Result<Vec<Census>> {
        context.check()?;
        Ok(vec![Census::new(self.grid, &rows.locations.points, |row| rows.is_held_out[row])])
    }

    fn merge(total: &mut Vec<Census>, next: Vec<Census>) {
        total.extend(next);
    }
}

impl TargetSet {
    /// Its rows, which must be at hand, as they are for any model but ridge.
    fn rows_in_place(&self) -> &FoldedRows {
        self.rows.in_place().expect("only ridge runs on shards")
    }

    /// The study's model on its rows, which must be at hand.
    pub fn experiment<'a>(&'a self, study: &Study, context: &'a Context) -> Experiment<'a> {
        self.rows_in_place().experiment(&self.kinds, study.method, study.sampler.seed, context)
    }

    /// One of its targets alone, on the same folds. Its rows must be at hand.
    pub(super) fn only(&self, member: usize) -> Self {
        let rows = self.rows_in_place().only_target(member, self.targets.len());
        Self {
            indexes: vec![self.indexes[member]],
            targets: vec![self.targets[member].clone()],
            kinds: vec![self.kinds[member]],
            layout: self.layout.clone(),
            counts: self.counts.clone(),
            is_sampled: self.is_sampled,
            rows: Split::InPlace(Arc::new(rows)),
        }
    }
}
