//! Runs all-MiniLM-L6-v2, a small BERT that gives a sentence a vector.
//!
//! Each token is a row of a matrix, which goes through six layers. The rows of many sentences
//! share one matrix, so that the weights are read once, and only attention keeps them apart.

use std::f32::consts::SQRT_2;
use std::ops::Range;
use std::path::Path;

use landql_core::{Error, Result};
use ndarray::{Array1, Array2, Axis, s};
use safetensors::{Dtype, SafeTensors};

use super::tokens::Tokenizer;

const LAYERS: usize = 6;
const WIDTH: usize = 384;
const INNER_WIDTH: usize = 1536;
const HEAD_WIDTH: usize = 32;
const POSITIONS: usize = 512;

pub(super) struct Encoder {
    tokenizer: Tokenizer,
    /// A row for each token of the vocabulary, and for each position in a sentence.
    words: Array2<f32>,
    positions: Array2<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    inner: Linear,
    output: Linear,
    output_norm: Norm,
}

struct Linear {
    weight: Array2<f32>,
    bias: Array1<f32>,
}

/// Layer normalisation.
struct Norm {
    scale: Array1<f32>,
    bias: Array1<f32>,
}

impl Encoder {
    /// Reads `vocab.txt` and `model.safetensors` from a folder.
    pub fn load(folder: &Path) -> Result<Self> {
        let read = |name: &str| {
            let path = folder.join(name);
            std::fs::read(&path).map_err(|error| Error::from(error).in_file(&path))
        };
        let vocabulary = read("vocab.txt")?;
        let bytes = read("model.safetensors")?;

        let weights = SafeTensors::deserialize(&bytes).ok().map(Weights);
        let vocabulary = String::from_utf8_lossy(&vocabulary);
        weights.and_then(|weights| weights.encoder(&vocabulary)).ok_or_else(|| {
            Error::invalid("its files are not those of all-MiniLM-L6-v2").in_file(folder)
        })
    }

    /// A vector of length 1 for each sentence: the direction of its tokens' mean.
    pub fn embed(&self, sentences: &[&str]) -> Vec<Array1<f32>> {
        let mut tokens = Vec::new();
        let mut positions = Vec::new();
        let mut spans = Vec::new();
        for sentence in sentences {
            let mut own = self.tokenizer.tokens(sentence);
            own.truncate(POSITIONS);
            spans.push(tokens.len()..tokens.len() + own.len());
            positions.extend(0..own.len());
            tokens.extend(own);
        }

        let rows = self.words.select(Axis(0), &tokens) + self.positions.select(Axis(0), &positions);
        let mut rows = self.norm.apply(rows);
        for layer in &self.layers {
            rows = layer.apply(rows, &spans);
        }

        let direction = |span: Range<usize>| {
            let sum = rows.slice(s![span, ..]).sum_axis(Axis(0));
            &sum / sum.dot(&sum).sqrt()
        };
        spans.into_iter().map(direction).collect()
    }
}

impl Layer {
    fn apply(&self, rows: Array2<f32>, spans: &[Range<usize>]) -> Array2<f32> {
        let attended = self.attention_output.apply(&self.attend(&rows, spans));
        let rows = self.attention_norm.apply(rows + attended);

        let gelu = |x: f32| 0.5 * x * (1.0 + libm::erff(x / SQRT_2));
        let inner = self.inner.apply(&rows).mapv_into(gelu);
        self.output_norm.apply(rows + self.output.apply(&inner))
    }

    /// For each head, each token's weighted mean of the values of its own sentence's tokens.
    fn attend(&self, rows: &Array2<f32>, spans: &[Range<usize>]) -> Array2<f32> {
        let queries = self.query.apply(rows) / (HEAD_WIDTH as f32).sqrt();
        let keys = self.key.apply(rows);
        let values = self.value.apply(rows);

        let mut means = Array2::zeros(rows.raw_dim());
        for span in spans {
            for head in (0..WIDTH).step_by(HEAD_WIDTH) {
                let part = s![span.clone(), head..head + HEAD_WIDTH];
                let weights = softmax(queries.slice(part).dot(&keys.slice(part).t()));
                means.slice_mut(part).assign(&weights.dot(&values.slice(part)));
            }
        }
        means
    }
}

fn softmax(mut rows: Array2<f32>) -> Array2<f32> {
    for mut row in rows.rows_mut() {
        let largest = row.fold(f32::MIN, |largest, &x| largest.max(x));
        row.mapv_inplace(|x| (x - largest).exp());
        row /= row.sum();
    }
    rows
}

impl Linear {
    fn apply(&self, rows: &Array2<f32>) -> Array2<f32> {
        rows.dot(&self.weight.t()) + &self.bias
    }
}

impl Norm {
    fn apply(&self, mut rows: Array2<f32>) -> Array2<f32> {
        for mut row in rows.rows_mut() {
            row -= row.sum() / WIDTH as f32;
            row /= (row.dot(&row) / WIDTH as f32 + 1e-12).sqrt();
        }
        rows * &self.scale + &self.bias
    }
}

/// A model's tensors. Each method gives nothing if one is missing, or has another shape or type.
struct Weights<'a>(SafeTensors<'a>);

impl Weights<'_> {
    fn encoder(&self, vocabulary: &str) -> Option<Encoder> {
        // The model with twelve layers has the same shapes, and means nothing when cut short.
        if self.layer(LAYERS).is_some() {
            return None;
        }

        // All of a sentence is of the first kind of token, whose row can be added here once.
        let kinds = self.matrix("embeddings.token_type_embeddings", 2, WIDTH)?;
        let positions = self.matrix("embeddings.position_embeddings", POSITIONS, WIDTH)?;
        Some(Encoder {
            tokenizer: Tokenizer::new(vocabulary)?,
            words: self.matrix("embeddings.word_embeddings", vocabulary.lines().count(), WIDTH)?,
            positions: positions + kinds.row(0),
            norm: self.norm("embeddings")?,
            layers: (0..LAYERS).map(|index| self.layer(index)).collect::<Option<_>>()?,
        })
    }

    fn layer(&self, index: usize) -> Option<Layer> {
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        Some(Layer {
            query: self.linear(&name("attention.self.query"), WIDTH, WIDTH)?,
            key: self.linear(&name("attention.self.key"), WIDTH, WIDTH)?,
            value: self.linear(&name("attention.self.value"), WIDTH, WIDTH)?,
            attention_output: self.linear(&name("attention.output.dense"), WIDTH, WIDTH)?,
            attention_norm: self.norm(&name("attention.output"))?,
            inner: self.linear(&name("intermediate.dense"), INNER_WIDTH, WIDTH)?,
            output: self.linear(&name("output.dense"), WIDTH, INNER_WIDTH)?,
            output_norm: self.norm(&name("output"))?,
        })
    }

    fn linear(&self, name: &str, outputs: usize, inputs: usize) -> Option<Linear> {
        Some(Linear {
            weight: self.matrix(name, outputs, inputs)?,
            bias: self.numbers(&format!("{name}.bias"), &[outputs])?.into(),
        })
    }

    fn norm(&self, name: &str) -> Option<Norm> {
        Some(Norm {
            scale: self.numbers(&format!("{name}.LayerNorm.weight"), &[WIDTH])?.into(),
            bias: self.numbers(&format!("{name}.LayerNorm.bias"), &[WIDTH])?.into(),
        })
    }

    fn matrix(&self, name: &str, rows: usize, columns: usize) -> Option<Array2<f32>> {
        let numbers = self.numbers(&format!("{name}.weight"), &[rows, columns])?;
        Array2::from_shape_vec((rows, columns), numbers).ok()
    }

    fn numbers(&self, name: &str, shape: &[usize]) -> Option<Vec<f32>> {
        let tensor = self.0.tensor(name).ok()?;
        if tensor.dtype() != Dtype::F32 || tensor.shape() != shape {
            return None;
        }
        let (numbers, _) = tensor.data().as_chunks();
        Some(numbers.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }
}
