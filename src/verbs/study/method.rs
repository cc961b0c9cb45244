//! The model that `USING` names, with the options that go with it.

use landql_core::{Options, Result};
use landql_learn::models::{ForestSettings, Method, TransformerSettings};

pub(super) const NAMES: [&str; 5] = ["ridge", "logistic", "forest", "knn", "transformer"];

/// The rows that the US study's transformer saw.
const PAPER_ROWS: usize = 5_000_000;

const USUAL_TREES: usize = 200;

pub(crate) fn option_names(model: &str) -> &'static [&'static str] {
    match model {
        "forest" => &["trees", "depth", "leaf", "axes"],
        "knn" => &["k"],
        "transformer" => &["size", "epochs"],
        _ => &["penalty"],
    }
}

/// The most rows that a model holds, unless more are asked for.
pub(super) fn usual_rows(method: &Method) -> usize {
    match method {
        Method::Ridge { .. } | Method::Forest(_) => 1_000_000,
        Method::Logistic { .. } => 100_000,
        Method::Neighbours { .. } => 50_000,
        Method::Transformer(settings) if settings.paper => PAPER_ROWS,
        Method::Transformer(_) => 250_000,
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

pub(crate) fn forest(options: &Options, usual_trees: usize) -> Result<ForestSettings> {
    Ok(ForestSettings {
        trees: options.count("trees", 1..=5000)?.unwrap_or(usual_trees),
        depth: options.count("depth", 1..=64)?.unwrap_or(12),
        leaf: options.count("leaf", 1..=1_000_000)?,
        axes: options.count("axes", 1..=landql_storage::MAX_DIMENSION)?,
    })
}

pub(crate) fn transformer(options: &Options) -> Result<TransformerSettings> {
    let paper = options.choice("size", &["small", "paper"])? == Some("paper");
    Ok(TransformerSettings { paper, epochs: options.count("epochs", 1..=10_000)? })
}
