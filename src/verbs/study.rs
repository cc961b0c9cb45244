//! What `VALIDATE`, `PREDICT` and `INTERPRET` share: targets, folds, and a fit for each fold.

use std::sync::Arc;

use landql_grammar::ast;
use landql_storage::Watch;

use super::Series;
use super::sample::{Sample, Sampler, Wanted, hash};
use crate::context::Context;
use crate::error::list;
use crate::exec::{Op, Plan};
use crate::geo::Area;
use crate::models::{Blocks, Folds, Target, Trainer};
use crate::plan::{Options, Planner, Scope};
use crate::stats::by_gaps;
use crate::value::Type;
use crate::variables::Variable;
use crate::words::{counted, excerpt};
use crate::{Error, Result};

const USUAL_SAMPLE: usize = 1_000_000;
const LEAST_ROWS: usize = 10;

/// An integer column with no more values than this may be classes rather than amounts.
const FEW_VALUES: usize = 20;

/// How a set of targets is to be modelled.
pub(super) struct Study {
    pub sampler: Sampler,
    pub targets: Vec<Series>,
    pub controls: Vec<Series>,
    pub model: &'static str,
    folds: usize,
    blocks: Option<Blocks>,
    buffer_km: f64,
    hold_out: Option<Area>,
    regress: bool,
    /// Whether the table could hold real AlphaEarth embeddings.
    pub alphaearth: bool,
}

/// What is left out together.
#[derive(Clone, Copy)]
pub(super) enum Units {
    Blocks(Blocks),
    Groups,
    /// Single rows, told by their vectors so that copies stay together.
    Rows,
}

/// Targets that were measured in the same rows, with those rows dealt into folds.
pub(super) struct Prepared {
    /// Indexes among the study's targets.
    pub indexes: Vec<usize>,
    pub targets: Vec<Target>,
    /// Its columns are the controls.
    pub sample: Sample,
    pub layout: Layout,
}

/// Which fold a row is in, whether or not it was among the training rows.
pub(super) struct Layout {
    pub units: Units,
    pub folds: Folds,
    hold_out: Option<Area>,
}

pub(super) fn blocks(options: &Options) -> Result<Option<Blocks>> {
    match (options.number("block_deg", 1e-6..=360.0)?, options.number("block_km", 1e-3..=20_000.0)?)
    {
        (Some(_), Some(_)) => Err(Error::invalid("give block_deg or block_km, not both")),
        (degrees, km) => Ok(degrees.map(Blocks::Degrees).or(km.map(Blocks::Km))),
    }
}

impl Units {
    pub fn of(self, sample: &Sample, row: usize) -> Option<u64> {
        match self {
            Self::Blocks(blocks) => sample.is_placed(row).then(|| blocks.key(sample.points[row])),
            Self::Groups => sample.groups.get(row).copied(),
            Self::Rows => Some(hash(Vec::from_iter(
                sample.embeddings().row(row).iter().map(|axis| axis.to_bits()),
            ))),
        }
    }
}

impl Layout {
    /// The fold whose fit predicts a row; `None` if that is the fit on all.
    pub fn fold(&self, sample: &Sample, row: usize, measured: bool) -> Option<usize> {
        if is_held_out(self.hold_out.as_ref(), sample, row) {
            return self.folds.has_held_out().then_some(self.folds.count);
        }
        self.folds.of_unit(self.units.of(sample, row).filter(|_| measured)?)
    }
}

fn is_held_out(area: Option<&Area>, sample: &Sample, row: usize) -> bool {
    area.is_some_and(|area| sample.is_placed(row) && area.contains(sample.points[row]))
}

impl Study {
    const OPTIONS: [&str; 6] = ["folds", "block_deg", "block_km", "buffer_km", "group", "task"];

    /// The study that `VALIDATE` or `PREDICT` describes, on the rows of `input`.
    pub fn described(planner: &Planner, clause: &ast::Validate, input: &Plan) -> Result<Self> {
        let scope = Scope::new(planner, &input.fields);
        let mut study = Self::new(
            planner,
            input,
            Series::listed(&scope, &clause.targets)?,
            &clause.options,
            USUAL_SAMPLE,
        )?;
        if let Some(target) =
            study.targets.iter().find(|target| !matches!(target.expr.op, Op::Column(_)))
        {
            return Err(Error::invalid(format!(
                "{} is part of the embedding, which is what the model predicts from",
                target.name
            ))
            .at(target.expr.span));
        }
        study.model = Options::using(clause.using.as_ref(), "model", &["ridge"])?;
        study.controls = Series::all_named(&scope, &clause.controls)?;
        if let Some(area) = &clause.hold_out {
            scope.lon_lat("HOLD OUT")?;
            study.hold_out = Some(scope.area(area)?);
        }
        scope.fit_components(input, 0)?;
        Ok(study)
    }

    pub fn new(
        planner: &Planner,
        input: &Plan,
        targets: Vec<Series>,
        settings: &[ast::Setting],
        usual_sample: usize,
    ) -> Result<Self> {
        let (scope, options) = (
            Scope::new(planner, &input.fields),
            Options::new(planner, settings, &[&Self::OPTIONS[..], &Sampler::OPTIONS].concat())?,
        );
        let (embedding, dimension) = scope.embedding("a model")?;
        let group = options.name("group")?.map(|name| scope.resolve(None, &name)).transpose()?;
        let (blocks, buffer_km) =
            (blocks(&options)?, options.number("buffer_km", 0.0..=20_000.0)?.unwrap_or(0.0));
        if blocks.is_some() || buffer_km > 0.0 {
            scope.lon_lat("a block or a buffer")?;
        }
        if blocks.is_some() && group.is_some() {
            return Err(Error::invalid("folds are made of blocks or of groups, not both"));
        }
        let wanted = Wanted {
            embedding: Some(embedding),
            coordinates: scope.coordinates(),
            year: input.position("year"),
            group,
        };
        Ok(Self {
            sampler: Sampler::new(input.clone(), wanted, &options, usual_sample)?,
            targets,
            controls: Vec::new(),
            model: "ridge",
            folds: options.count("folds", 2..=Folds::MOST)?.unwrap_or(5),
            blocks,
            buffer_km,
            hold_out: None,
            regress: options.choice("task", &["regress"])?.is_some(),
            alphaearth: dimension == 64 && !planner.synthetic.get(),
        })
    }

    pub fn label(&self, verb: &str) -> String {
        format!("{verb} ({}, {} folds) {}", self.model, self.folds, Series::summary(&self.targets))
    }

    /// Calls `work` for each set of targets that share their rows. Returns the targets that
    /// cannot be modelled, each with the reason.
    pub fn each(
        &self,
        context: &Arc<Context>,
        mut work: impl FnMut(Prepared) -> Result<()>,
    ) -> Result<Vec<(usize, Error)>> {
        let mut failed = Vec::new();
        self.sampler.each(&self.targets, &self.controls, context, |indexes, sample| {
            failed.extend(self.each_in(indexes, &sample, context, &mut work)?);
            Ok(())
        })?;
        Ok(failed)
    }

    /// The same for one sample, whose columns are the targets at `indexes` and then the controls.
    pub fn each_in(
        &self,
        indexes: &[usize],
        sample: &Sample,
        context: &Context,
        mut work: impl FnMut(Prepared) -> Result<()>,
    ) -> Result<Vec<(usize, Error)>> {
        let mut failed = Vec::new();
        context.begin("Fitting", 0);
        for (present, mut set) in by_gaps(sample.slices(0..indexes.len()).into_iter()) {
            set.retain(|&column| {
                self.check_task(indexes[column], &sample.columns[column])
                    .map_err(|why| failed.push((indexes[column], why)))
                    .is_ok()
            });
            let Some(&first) = set.first() else { continue };
            let mut rows = Vec::from_iter((0..sample.rows).filter(|&row| present[row]));
            let spatial = self.sampler.wanted.group.is_none()
                && rows.iter().any(|&row| sample.is_placed(row));
            let unplaced = rows
                .extract_if(.., |&mut row| {
                    (spatial || self.buffer_km > 0.0) && !sample.is_placed(row)
                })
                .count();
            if unplaced > 0 {
                context.note(format!(
                    "{} of {} without coordinates took no part",
                    counted(unplaced, "measurement"),
                    self.targets[indexes[first]].name
                ));
            }
            let subset = sample.subset(&rows, indexes.len()..sample.columns.len());
            let set_indexes = Vec::from_iter(set.iter().map(|&column| indexes[column]));
            let layout = match self.layout(&subset, spatial, context) {
                Ok(layout) => layout,
                Err(why) if why.kind() == crate::ErrorKind::Invalid => {
                    failed.extend(set_indexes.iter().map(|&index| {
                        (
                            index,
                            Error::invalid(format!(
                                "{} cannot be modelled: {}",
                                self.targets[index].name,
                                why.message()
                            )),
                        )
                    }));
                    continue;
                }
                Err(error) => return Err(error),
            };
            let target = |&column: &usize| Target {
                values: rows.iter().map(|&row| sample.columns[column][row]).collect(),
                circular: Variable::named(&self.targets[indexes[column]].name).circular,
            };
            work(Prepared {
                indexes: set_indexes,
                targets: set.iter().map(target).collect(),
                sample: subset,
                layout,
            })?;
        }
        Ok(failed)
    }

    fn check_task(&self, target: usize, values: &[f64]) -> Result<()> {
        let Series { name, expr } = &self.targets[target];
        let (present, mut seen) =
            (values.iter().filter(|value| !value.is_nan()), std::collections::HashSet::new());
        let distinct = present
            .clone()
            .filter(|value| seen.insert(value.to_bits()))
            .take(FEW_VALUES + 1)
            .count();
        if self.regress
            || expr.kind == Type::Float
            || distinct > FEW_VALUES
            || present.count() < 2 * distinct.max(1)
        {
            return Ok(());
        }
        let error = Error::invalid(format!(
            "{name} has only {}, which may be classes and not amounts",
            counted(distinct, "value")
        ));
        Err(error.help("to model it as an amount, add OPTIONS (task = 'regress')").at(expr.span))
    }

    fn layout(&self, sample: &Sample, spatial: bool, context: &Context) -> Result<Layout> {
        let held_out = Vec::from_iter(
            (0..sample.rows).map(|row| is_held_out(self.hold_out.as_ref(), sample, row)),
        );
        let training = held_out.iter().filter(|held_out| !**held_out).count();
        if training < LEAST_ROWS.max(self.folds) {
            return Err(Error::invalid(format!(
                "it has {} to train on, and needs {}",
                counted(training, "row"),
                LEAST_ROWS.max(self.folds)
            )));
        }
        if self.hold_out.is_some() && training == sample.rows {
            return Err(Error::invalid("none of its measurements is in the area to hold out"));
        }
        let (units, unit) = if spatial {
            let points = Vec::from_iter(
                sample.points.iter().zip(&held_out).filter(|pair| !pair.1).map(|pair| *pair.0),
            );
            let blocks = self.blocks.unwrap_or_else(|| Blocks::fitting(&points, 2 * self.folds));
            if self.blocks.is_none() && blocks != Blocks::USUAL {
                context.note(format!(
                    "the area is small, so blocks shrank to {blocks}; scores \
                    say nothing of places further apart"
                ));
            }
            (Units::Blocks(blocks), "block")
        } else if self.sampler.wanted.group.is_some() {
            (Units::Groups, "group")
        } else {
            context.note(
                "without coordinates the folds are random, which flatters a model if \
                rows are alike; OPTIONS (group = column) keeps such rows together",
            );
            (Units::Rows, "distinct row")
        };
        let keys = Vec::from_iter(
            (0..sample.rows).map(|row| units.of(sample, row).filter(|_| !held_out[row])),
        );
        let too_few = |count| {
            Error::invalid(format!(
                "its rows make {}, too few for {} folds",
                counted(count, unit),
                self.folds
            ))
        };
        let mut folds = Folds::deal(&keys, self.folds, self.sampler.seed).map_err(too_few)?;
        if self.buffer_km > 0.0 {
            folds.buffer(&sample.points, self.buffer_km, context)?;
        }
        Ok(Layout { units, folds, hold_out: self.hold_out.clone() })
    }

    /// Says which scores are partly the embedding model's memory of what it was trained on.
    pub fn note_recall(&self, context: &Context) {
        let names = Vec::from_iter(
            self.targets
                .iter()
                .map(|target| &target.name)
                .filter(|name| Variable::named(name).trained_on),
        );
        if self.alphaearth && !names.is_empty() {
            let names = excerpt(&list(&names, "and"), 100);
            context.note(format!(
                "AlphaEarth was trained on climate, elevation and land cover, \
                so with its embeddings a score for {names} is partly recall"
            ));
        }
    }
}

impl Prepared {
    pub fn trainer<'a>(&'a self, folds: &'a Folds, context: &'a Context) -> Result<Trainer<'a>> {
        Trainer::new(self.sample.embeddings(), &self.targets, folds, context)
    }
}
