//! The multi-task transformer: its scaling, its rows, and what it tells of the axes. The network
//! itself is the `landql-transformer` crate, which a build may leave out.

use landql_core::{Error, Result};
use rkyv::{Archive, Deserialize, Serialize};

/// Attention costs the square of the number of axes.
const MOST_AXES: usize = 256;

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "transformer"), expect(dead_code))]
pub struct TransformerSettings {
    /// The study's network and training, rather than the small one.
    pub paper: bool,
    pub epochs: Option<usize>,
}

/// It is stored alike in every build.
#[derive(Archive, Serialize, Deserialize)]
pub struct Transformer {
    /// The sizes in `landql_transformer::Shape`, after the axes and the outputs.
    sizes: [u32; 6],
    weights: Vec<f32>,
    /// The mean and standard deviation of each axis, and of each output.
    inputs: Vec<[f64; 2]>,
    outputs: Vec<[f64; 2]>,
}

impl Transformer {
    /// Fails if this build cannot train one on so many axes.
    pub fn require(dimension: usize) -> Result<()> {
        #[cfg(feature = "transformer")]
        if !landql_transformer::available() {
            return Err(Error::invalid(
                "this build runs the transformer on an NVIDIA GPU, and finds none",
            )
            .help("build without the cuda feature to use the CPU"));
        }
        if !cfg!(feature = "transformer") {
            return Err(absent());
        }
        match dimension {
            ..=MOST_AXES => Ok(()),
            _ => Err(Error::invalid(format!(
                "the transformer takes at most {MOST_AXES} axes, not {dimension}"
            ))),
        }
    }
}

fn absent() -> Error {
    Error::invalid("this build has no transformer")
        .help("add it with: cargo install --locked --path . --features transformer")
}

#[cfg(not(feature = "transformer"))]
mod without {
    use super::{Result, Transformer, TransformerSettings, absent};
    use crate::models::{Embeddings, Kind, Training};

    impl Transformer {
        pub fn fit(_: Training, _: TransformerSettings) -> Result<(Self, Vec<usize>)> {
            Err(absent())
        }

        pub fn predict(&self, _: Embeddings) -> Result<Vec<f64>> {
            Err(absent())
        }

        pub fn explain(
            &self,
            _: &[Kind],
            _: Embeddings,
            _: &Context,
        ) -> Result<(Vec<Vec<f64>>, Vec<f64>)> {
            Err(absent())
        }
    }
}

#[cfg(feature = "transformer")]
mod with {
    use landql_core::Context;
    use landql_transformer::{Examples, Recipe, Shape, Trained, train};

    use super::{Result, Transformer, TransformerSettings};
    use crate::models::data::standard;
    use crate::models::target::{all_parts, spans};
    use crate::models::{Embeddings, Kind, Pace, Training};
    use crate::stats::mean_and_deviation;

    /// The most rows that are kept aside, to stop the training and to size its intervals.
    const ASIDE_ROWS: usize = 4000;

    fn unless_cancelled<T>(outcome: Option<T>) -> Result<T> {
        outcome.ok_or_else(landql_core::Error::cancelled)
    }

    impl Transformer {
        /// Trains on all its folds but one, and returns the rows of that one that stopped it.
        pub fn fit(
            training: Training,
            settings: TransformerSettings,
        ) -> Result<(Self, Vec<usize>)> {
            let Training { data, kinds, .. } = training;
            let (rest, aside) = training.split(1 << training.own_folds()[0], ASIDE_ROWS);
            let (rows, aside) = match rest.rows() {
                rows if rows.len() < 2 => (training.rows(), Vec::new()),
                rows => (rows, aside),
            };
            let all = data.embeddings();
            let parts = all_parts(kinds);
            let value = |row: usize, (target, part): (usize, usize)| {
                kinds[target].part(data.columns[target][row], part)
            };
            let spread = |&part: &(usize, usize)| {
                mean_and_deviation(rows.iter().map(|&row| value(row, part))).into()
            };
            let sized = if settings.paper { Recipe::paper } else { Recipe::small };
            let mut recipe = sized(all.dimension, parts.len(), rows.len());
            recipe.epochs = settings.epochs.map_or(recipe.epochs, |epochs| epochs as f64);
            let Shape { width, layers, heads, feed_forward, head, projections, .. } = recipe.shape;
            let mut model = Self {
                sizes: [width, layers, heads, feed_forward, head, projections]
                    .map(|size| size as u32),
                weights: Vec::new(),
                inputs: all.like(&all.pick(&rows)).spreads(),
                outputs: parts.iter().map(spread).collect(),
            };
            let [examples, kept] = [&rows, &aside].map(|rows| {
                let targets = rows.iter().flat_map(|&row| {
                    parts
                        .iter()
                        .zip(&model.outputs)
                        .map(move |(&part, &spread)| standard(value(row, part), spread) as f32)
                });
                (model.standardised(&all.pick(rows)), Vec::from_iter(targets))
            });
            let [examples, kept] =
                [&examples, &kept].map(|(axes, targets)| Examples { axes, targets });
            let pace = Pace::new(training.context, recipe.steps(rows.len()));
            let go_on = |steps| pace.advance(steps).is_ok();
            model.weights =
                unless_cancelled(train(&recipe, examples, kept, training.seed, &go_on))?;
            Ok((model, aside))
        }

        fn standardised(&self, axes: &[f32]) -> Vec<f32> {
            axes.iter()
                .zip(self.inputs.iter().cycle())
                .map(|(&axis, &spread)| standard(axis.into(), spread) as f32)
                .collect()
        }

        fn network(&self) -> Result<Trained> {
            Self::require(self.inputs.len())?;
            let [width, layers, heads, feed_forward, head, projections] =
                self.sizes.map(|size| size as usize);
            let (axes, outputs) = (self.inputs.len(), self.outputs.len());
            Ok(Trained::new(
                Shape { axes, outputs, width, layers, heads, feed_forward, head, projections },
                &self.weights,
            ))
        }

        /// Each row's parts.
        pub fn predict(&self, embeddings: Embeddings) -> Result<Vec<f64>> {
            let outputs = unless_cancelled(
                self.network()?.predict(&self.standardised(embeddings.axes), &|| true),
            )?;
            let spreads = self.outputs.iter().cycle();
            Ok(outputs
                .into_iter()
                .zip(spreads)
                .map(|(output, [mean, deviation])| mean + deviation * f64::from(output))
                .collect())
        }

        /// For each target, each axis's share of the mean absolute gradient over some rows, for a
        /// standard deviation of that axis. Then the last layer's attention.
        pub fn explain(
            &self,
            kinds: &[Kind],
            rows: Embeddings,
            context: &Context,
        ) -> Result<(Vec<Vec<f64>>, Vec<f64>)> {
            let network = self.network()?;
            let axes = self.standardised(rows.axes);
            let pace = Pace::new(context, self.outputs.len());
            let mut shares = Vec::new();
            let go_on = &|| pace.advance(0).is_ok();
            for span in spans(kinds) {
                let mut sums = vec![0.0; rows.dimension];
                for output in span {
                    for row in unless_cancelled(network.gradients(&axes, output, go_on))?
                        .chunks(rows.dimension)
                    {
                        let slopes = row
                            .iter()
                            .map(|slope| f64::from(slope.abs()) * self.outputs[output][1]);
                        sums.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope);
                    }
                    pace.advance(1)?;
                }
                // A constant axis has no deviation to move by.
                sums.iter_mut()
                    .zip(&self.inputs)
                    .for_each(|(sum, spread)| *sum *= f64::from(spread[1] > 0.0));
                let total: f64 = sums.iter().sum();
                shares.push(sums.iter().map(|sum| sum / total).collect());
            }
            Ok((shares, unless_cancelled(network.attention(&axes, go_on))?))
        }
    }
}
