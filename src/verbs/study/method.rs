//! The model that `USING` names, with the options that go with it.

use landql_core::{Options, Result};
use landql_learn::models::{ForestSettings, Method, TransformerSettings};

struct ModelEntry {
    name: &'static str,
    options: &'static [&'static str],
    /// The most rows that it holds unless more are asked for.
    usual_rows: usize,
}

const MODELS: [ModelEntry; 5] = [
    ModelEntry { name: "ridge", options: &["penalty"], usual_rows: 1_000_000 },
    ModelEntry { name: "logistic", options: &["penalty"], usual_rows: 100_000 },
    ModelEntry {
        name: "forest",
        options: &["trees", "depth", "leaf", "axes"],
        usual_rows: 1_000_000,
    },
    ModelEntry { name: "knn", options: &["k"], usual_rows: 50_000 },
    ModelEntry { name: "transformer", options: &["size", "epochs"], usual_rows: 250_000 },
];

/// The rows that the US study's transformer saw.
const PAPER_ROWS: usize = 5_000_000;

const USUAL_TREES: usize = 200;

fn entry(name: &str) -> Option<&'static ModelEntry> {
    MODELS.iter().find(|model| model.name == name)
}

pub(super) fn names() -> [&'static str; 5] {
    MODELS.map(|model| model.name)
}

pub(in crate::verbs) fn option_names(name: &str) -> &'static [&'static str] {
    entry(name).map_or(&[], |model| model.options)
}

pub(super) fn usual_rows(method: &Method) -> usize {
    match method {
        Method::Transformer(settings) if settings.paper => PAPER_ROWS,
        _ => entry(method.name()).map_or(0, |model| model.usual_rows),
    }
}

pub(super) fn method(name: &str, options: &Options) -> Result<Method> {
    let penalty = || options.number("penalty", 1e-12..=1e12);
    Ok(match name {
        "logistic" => Method::Logistic { penalty: penalty()? },
        "forest" => Method::Forest(forest(options, USUAL_TREES)?),
        "knn" => Method::Neighbours { k: options.count("k", 1..=1000)? },
        "transformer" => Method::Transformer(transformer(options)?),
        _ => Method::Ridge { penalty: penalty()? },
    })
}

pub(in crate::verbs) fn forest(options: &Options, usual_trees: usize) -> Result<ForestSettings> {
    Ok(ForestSettings {
        trees: options.count("trees", 1..=5000)?.unwrap_or(usual_trees),
        depth: options.count("depth", 1..=64)?.unwrap_or(12),
        leaf: options.count("leaf", 1..=1_000_000)?,
        axes: options.count("axes", 1..=landql_storage::MAX_DIMENSION)?,
    })
}

pub(in crate::verbs) fn transformer(options: &Options) -> Result<TransformerSettings> {
    let paper = options.choice("size", &["small", "paper"])? == Some("paper");
    Ok(TransformerSettings { paper, epochs: options.count("epochs", 1..=10_000)? })
}
