//! A random forest that is grown on histograms, for amounts, angles and classes.

mod bins;
mod grow;
mod importance;

use landql_core::{Error, Result};
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

pub use self::bins::Binned;
use self::grow::Grower;
use super::calibration::Trials;
use super::experiment::{CALIBRATION_ROWS, INNER_FOLDS};
use super::model::Model;
use super::target::spans;
use super::{Embeddings, Kind, Pace, Training};
use crate::stats::{mean_and_deviation, mix};

/// Rows go down a tree this many at a time, a level at a time, so that their steps overlap.
const BLOCK: usize = 512;

/// The most memory that the forests of all the folds may come to.
const MOST_BYTES: f64 = (8_u64 << 30) as f64;

#[derive(Clone, Copy)]
pub struct ForestSettings {
    pub trees: usize,
    pub depth: usize,
    /// The fewest rows in a leaf.
    pub leaf: Option<usize>,
    /// How many axes are tried for a split.
    pub axes: Option<usize>,
}

#[derive(Archive, Serialize, Deserialize)]
pub struct Forest {
    /// A part is its centre plus `scale` times the mean of the trees' values.
    centres: Vec<f64>,
    scale: f64,
    trees: Vec<Tree>,
}

#[derive(Default, Archive, Serialize, Deserialize)]
struct Tree {
    nodes: Vec<Node>,
    /// The parts at each node.
    values: Vec<f32>,
    depth: u32,
}

/// A row goes to `next`, or to the node after that if its axis is above the threshold. A leaf has
/// an infinite threshold and leads to itself.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
struct Node {
    threshold: f32,
    axis: u32,
    next: u32,
}

impl ForestSettings {
    /// The fewest rows in a leaf. Unless chosen, it is the study's 50 at its 700,000 rows, and 1
    /// for a few hundred.
    fn least_rows(self, rows: usize) -> usize {
        self.leaf.unwrap_or((rows as f64 / 280.0).sqrt().round().clamp(1.0, 50.0) as usize)
    }

    /// Refuses settings whose trees could outgrow memory.
    pub(super) fn require_room(self, rows: usize, kinds: &[Kind], fits: usize) -> Result<()> {
        let nodes =
            (rows as f64 / self.least_rows(rows) as f64).min(2_f64.powi(self.depth as i32 + 1));
        let each: usize = kinds.iter().map(|kind| size_of::<Node>() + 4 * kind.parts()).sum();
        match nodes * (each * self.trees * fits) as f64 {
            ..=MOST_BYTES => Ok(()),
            _ => Err(Error::invalid("these forests could need over 8 GiB")
                .help("use fewer trees or variables, a smaller depth, or a larger leaf")),
        }
    }
}

impl Node {
    #[inline]
    fn step(self, value: f32) -> u32 {
        self.next + u32::from(value > self.threshold)
    }
}

impl Tree {
    /// Moves each of some rows down a level.
    #[inline]
    fn descend(&self, rows: Embeddings, at: &mut [u32]) {
        for (at, vector) in at.iter_mut().zip(rows.axes.chunks_exact(rows.dimension)) {
            let node = self.nodes[*at as usize];
            *at = node.step(vector[node.axis as usize]);
        }
    }
}

impl Forest {
    /// Grows one for the values of some binned rows. It advances the pace once a tree.
    pub fn grow(
        binned: &Binned,
        kind: Kind,
        values: &[f64],
        settings: ForestSettings,
        seed: u64,
        pace: &Pace,
    ) -> Result<Self> {
        let (centres, scale) = match kind {
            Kind::Amount => {
                let (mean, deviation) = mean_and_deviation(values.iter().copied());
                (vec![mean], deviation.max(f64::MIN_POSITIVE))
            }
            _ => (vec![0.0; kind.parts()], 1.0),
        };
        let target = |&value: &f64| match kind {
            Kind::Amount => [((value - centres[0]) / scale) as f32, 0.0],
            Kind::Angle => [0, 1].map(|part| kind.part(value, part) as f32),
            Kind::Classes(_) => [value as f32, 0.0],
        };
        let targets = Vec::from_iter(values.iter().map(target));
        let tree = |grower: &mut Grower, tree: usize| {
            pace.advance(1).map(|()| grower.grow(mix(seed ^ mix(tree as u64))))
        };
        let trees = (0..settings.trees)
            .into_par_iter()
            .map_init(|| Grower::new(binned, kind, &targets, settings), tree);
        Ok(Self { trees: trees.collect::<Result<_>>()?, centres, scale })
    }

    /// Each row's parts.
    pub fn predict(&self, embeddings: Embeddings) -> Vec<f64> {
        let blocks = embeddings.axes.par_chunks(BLOCK * embeddings.dimension);
        blocks.flat_map_iter(|axes| self.predict_block(embeddings.like(axes))).collect()
    }

    /// A forest learns each site's noise by heart. So if its like did worse than the mean in
    /// regions that they had not seen, it and their predictions are drawn towards the mean by
    /// least squares.
    fn temper(&mut self, predicted: Vec<&mut f64>, measured: &[f64]) {
        let centre = self.centres[0];
        let pairs = || {
            predicted
                .iter()
                .zip(measured)
                .map(|(predicted, measured)| (**predicted - centre, measured - centre))
        };
        let slope =
            pairs().map(|(x, y)| x * y).sum::<f64>() / pairs().map(|(x, _)| x * x).sum::<f64>();
        // Below a half, the squared errors exceed those of the mean.
        if slope < 0.5 {
            self.scale *= slope.max(0.0);
            predicted
                .into_iter()
                .for_each(|value| *value = centre + slope.max(0.0) * (*value - centre));
        }
    }

    fn predict_block(&self, rows: Embeddings) -> Vec<f64> {
        let parts = self.centres.len();
        let (mut sums, mut at) = (vec![0.0; rows.count() * parts], vec![0; rows.count()]);
        for tree in &self.trees {
            at.fill(0);
            (0..tree.depth).for_each(|_| tree.descend(rows, &mut at));
            for (sums, &leaf) in sums.chunks_exact_mut(parts).zip(&at) {
                sums.iter_mut()
                    .zip(&tree.values[leaf as usize * parts..])
                    .for_each(|(sum, &value)| *sum += f64::from(value));
            }
        }
        let scale = self.scale / self.trees.len() as f64;
        sums.iter()
            .zip(self.centres.iter().cycle())
            .map(|(sum, centre)| centre + scale * sum)
            .collect()
    }
}

/// A forest for each target.
pub(super) fn fit(training: Training, settings: ForestSettings) -> Result<(Model, Trials)> {
    settings.require_room(training.data.rows, training.kinds, training.folds.count + 1)?;
    let inner_folds =
        if training.calibrate { training.inner_folds(CALIBRATION_ROWS) } else { Vec::new() };
    // The inner folds' forests together have half the trees.
    let inner = ForestSettings {
        trees: (settings.trees / (2 * INNER_FOLDS)).max(settings.trees.min(10)),
        ..settings
    };
    let pace = Pace::new(
        training.context,
        training.kinds.len() * (settings.trees + inner_folds.len() * inner.trees),
    );
    let grow = |rows: &[usize], settings, seed| {
        let binned = Binned::new(training.data.embeddings(), rows);
        let forest = |(target, &kind)| {
            Forest::grow(&binned, kind, &training.data.pick(target, rows), settings, seed, &pace)
        };
        training.kinds.iter().enumerate().map(forest).collect::<Result<Vec<_>>>()
    };
    let all = training.data.embeddings();
    let mut tested = Vec::new();
    let mut parts = Vec::new();
    for fold in inner_folds {
        let model = Model::Forests(grow(&fold.rows, inner, fold.seed)?);
        parts.extend(model.predict(training.kinds, all.like(&all.pick(&fold.tested)))?);
        tested.extend(fold.tested);
    }
    let mut forests = grow(&training.rows(), settings, training.seed)?;
    let width = parts.len() / tested.len().max(1);
    for (target, (forest, span)) in forests.iter_mut().zip(spans(training.kinds)).enumerate() {
        if training.kinds[target] == Kind::Amount && !tested.is_empty() {
            forest.temper(
                parts[span.start..].iter_mut().step_by(width).collect(),
                &training.data.pick(target, &tested),
            );
        }
    }
    let mut trials = Trials::none(training.kinds);
    trials.add(&training, &parts, &tested);
    Ok((Model::Forests(forests), trials))
}
