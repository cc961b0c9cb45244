//! What a table says of its axes and variables: worked out for one `INTERPRET`, or in full and
//! stored by `ANALYZE`.

mod analyze;
mod show;

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::{Context, Result};
use landql_engine::plan::{Planner, Scope};
use landql_learn::models::Importance;
use landql_learn::stats::{Correlation, Correlator, Distribution};
use landql_storage::{Storable, StoredResult, Table};
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

pub(crate) use self::analyze::analyze;
pub(crate) use self::show::show_finding;
use super::Series;
use super::columns::read_columns;
use super::outcome::Purpose;
use super::predictor::Predictor;
use super::sample::Wanted;
use super::sampler::{Round, Sampler};
use super::set::Set;
use super::study::{Study, excuse};
use super::survey::Survey;
use super::target::{Target, Task};

const METHODS: [&str; 3] = ["spearman", "forest", "transformer"];

/// What `INTERPRET` and `SHOW IMPORTANCE` both say of an axis and a variable.
pub(super) const PAIR_COLUMNS: [(&str, Type); 7] = [
    ("dimension", Text),
    ("variable", Text),
    ("rho", Float),
    ("rho_partial", Float),
    ("forest", Float),
    ("transformer", Float),
    ("n", Integer),
];

/// The most rows that give the axes' means and deviations.
const SPREAD_ROWS: usize = 200_000;

/// How much a survey works out. Each has all that those before it have.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Depth {
    /// The variables' distributions, and their correlations with the axes.
    Links,
    /// The axes' means and deviations.
    Spreads,
    /// Ridge fits.
    Fits,
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Analysis {
    /// Each axis's mean and standard deviation. Empty at [`Depth::Links`].
    pub(super) spreads: Vec<[f64; 2]>,
    /// In the order of the predictor's targets.
    pub(super) profiles: Vec<Profile>,
    pub(super) predictor: Predictor,
    /// For each year and each axis, its rho with each variable.
    pub(super) years: Vec<(i32, Vec<Vec<f64>>)>,
    /// For each axis, how much the transformer has it attend to each other. Empty without one.
    pub(super) attention: Vec<f64>,
    /// What a reader of the estimates should be told again.
    pub(super) notes: Vec<String>,
}

/// What is known of one variable.
#[derive(Default, Archive, Serialize, Deserialize)]
pub(super) struct Profile {
    pub distribution: Distribution,
    /// With each axis.
    pub links: Vec<Link>,
    /// The rows behind the links.
    pub n: u64,
    forest: Option<Importance>,
    transformer: Option<Importance>,
}

/// How an axis goes with a variable.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub(super) struct Link {
    pub rho: f64,
    /// With latitude taken out.
    pub partial: f64,
}

impl Storable for Analysis {
    fn from_format_1(file: &StoredResult) -> landql_storage::Result<Self> {
        super::format_1::analysis(file)
    }
}

impl Profile {
    /// An axis's importance to the forest and to the transformer; NaN for one that was not run.
    pub fn importances(&self, axis: usize) -> [f64; 2] {
        [&self.forest, &self.transformer]
            .map(|found| found.as_ref().map_or(f64::NAN, |found| found.axes[axis]))
    }
}

impl Analysis {
    /// Relates a study's targets, as amounts, to some axes or components.
    pub(super) fn survey(
        study: &Study,
        axes: &[Series],
        depth: Depth,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let sampler = &study.sampler;
        let mut this = Self {
            spreads: if depth >= Depth::Spreads { spreads(sampler, context)? } else { Vec::new() },
            profiles: study.targets.iter().map(|_| Profile::default()).collect(),
            predictor: Predictor::new(study),
            years: Vec::new(),
            attention: Vec::new(),
            notes: Vec::new(),
        };
        let latitude =
            sampler.wanted.coordinates.as_ref().map(|[_, lat]| Series::unnamed(lat.clone()));
        // Linking weeds out what may be classes, so the fits need not look for those again.
        let amounts = Study { task: Task::Regress, ..study.clone() };
        let before = context.notes().len();
        let mut failed = Vec::new();
        sampler.each(&study.targets, axes, context, |mut round| {
            let doubtful = this.link(study, axes, latitude.as_ref(), &round, context)?;
            if depth == Depth::Fits {
                round.targets.retain(|(target, _)| !doubtful.contains(target));
                let fit = |set: Set| {
                    this.predictor.add(set.outcome(study, Purpose::Store, context)?);
                    Ok(())
                };
                failed.extend(amounts.each_in(&round, context, fit)?);
            }
            Ok(())
        })?;
        excuse(failed, true, context)?;
        this.notes = context.notes().split_off(before);
        Ok(this)
    }

    /// Profiles a round's targets, and returns those that may be classes, which get null links.
    fn link(
        &mut self,
        study: &Study,
        axes: &[Series],
        latitude: Option<&Series>,
        round: &Round,
        context: &Context,
    ) -> Result<Vec<usize>> {
        let own = round.targets.iter().map(|target| &study.targets[target.0]);
        let columns = read_columns(axes.iter().chain(own).chain(latitude), &round.pieces, context)?;
        let (xs, ys) = (0..axes.len(), axes.len()..axes.len() + round.targets.len());
        context.begin("Correlating", (ys.end + 1 + 2 * xs.len() * ys.len()) as u64);
        let distributions: Vec<_> = columns[ys.clone()]
            .par_iter()
            .map(|values| Distribution::new(values.to_vec()))
            .collect();
        let correlator = Correlator::new(columns, true, context)?;
        let matrix = |controls: usize| {
            correlator.matrix([xs.clone(), ys.clone(), ys.end..ys.end + controls], None, context)
        };
        let plain = matrix(0)?;
        let partial = latitude.map(|_| matrix(1)).transpose()?;
        let mut doubtful = Vec::new();
        for (member, (&(target, ref present), distribution)) in
            round.targets.iter().zip(distributions).enumerate()
        {
            let n = plain[0][member].n;
            // The order of classes' codes means nothing.
            let survey = Survey { study, index: target, pieces: &round.pieces, present };
            let doubt = Target::judge(&study.targets[target], study.task, n, &survey)?.err();
            if let Some(why) = &doubt {
                context.note(why.message());
                doubtful.push(target);
            }
            let r = |matrix: &Vec<Vec<Correlation>>, axis: usize| {
                if doubt.is_some() { f64::NAN } else { matrix[axis][member].r }
            };
            let link = |axis| Link {
                rho: r(&plain, axis),
                partial: partial.as_ref().map_or(f64::NAN, |all| r(all, axis)),
            };
            self.profiles[target] = Profile {
                distribution,
                links: xs.clone().map(link).collect(),
                n: n as u64,
                ..Profile::default()
            };
        }
        Ok(doubtful)
    }

    /// What `ANALYZE` stored, unless the table or what counts as its variables has changed since.
    pub(super) fn stored(
        planner: &Planner,
        table: &Table,
        scope: &Scope,
    ) -> Result<Option<Arc<Self>>> {
        let Some(snapshot) = &planner.snapshot else { return Ok(None) };
        let Some(file) = snapshot.analysis(table.info())? else { return Ok(None) };
        let analysis = file.read::<Self>()?;
        let now = Series::variables(scope);
        let then =
            analysis.predictor.targets.iter().map(|target| (target.name.clone(), target.kind));
        let same =
            then.eq(now.iter().map(Target::measure).map(|target| (target.name, target.kind)));
        Ok(same.then_some(analysis))
    }

    pub(super) fn repeat_notes(&self, context: &Context) {
        self.notes.iter().for_each(|note| context.note(note));
    }
}

fn spreads(sampler: &Sampler, context: &Arc<Context>) -> Result<Vec<[f64; 2]>> {
    let vectors = Wanted { embedding: sampler.wanted.embedding.clone(), ..Wanted::default() };
    let sample = vectors.gather(&sampler.of_size(SPREAD_ROWS).all(context)?, context)?;
    Ok(sample.data.embeddings().spreads())
}
