//! The model that `USING` names, with the options that go with it.

use landql_core::{Options, Result};
use landql_learn::models::{ForestSettings, Method, TransformerSettings};

/// Each model's name, its options, and the most rows that it holds unless more are asked for.
const METHODS: [(&str, &[&str], usize); 5] = [
    ("ridge", &["penalty"], 1_000_000),
    ("logistic", &["penalty"], 100_000),
    ("forest", &["trees", "depth", "leaf", "axes"], 1_000_000),
    ("knn", &["k"], 50_000),
    ("transformer", &["size", "epochs"], 250_000),
];

/// The rows that the study's transformer saw.
const PAPER_ROWS: usize = 5_000_000;

pub(super) fn names() -> [&'static str; 5] {
    METHODS.map(|method| method.0)
}

pub(super) fn option_names(name: &str) -> &'static [&'static str] {
    METHODS.iter().find(|method| method.0 == name).map_or(&[], |method| method.1)
}

pub(super) fn usual_rows(method: &Method) -> usize {
    match method {
        Method::Transformer(settings) if settings.paper => PAPER_ROWS,
        _ => METHODS.iter().find(|known| known.0 == method.name()).map_or(0, |known| known.2),
    }
}

pub(super) fn method(name: &str, options: &Options) -> Result<Method> {
    let penalty = || options.number("penalty", 1e-12..=1e12);
    Ok(match name {
        "logistic" => Method::Logistic { penalty: penalty()? },
        "forest" => Method::Forest(forest(options, 200)?),
        "knn" => Method::Neighbours { k: options.count("k", 1..=1000)? },
        "transformer" => Method::Transformer(transformer(options)?),
        _ => Method::Ridge { penalty: penalty()? },
    })
}

pub(super) fn forest(options: &Options, trees: usize) -> Result<ForestSettings> {
    Ok(ForestSettings {
        trees: options.count("trees", 1..=5000)?.unwrap_or(trees),
        depth: options.count("depth", 1..=64)?.unwrap_or(12),
        leaf: options.count("leaf", 1..=1_000_000)?,
        axes: options.count("axes", 1..=landql_storage::MAX_DIMENSION)?,
    })
}

pub(super) fn transformer(options: &Options) -> Result<TransformerSettings> {
    let paper = options.choice("size", &["small", "paper"])? == Some("paper");
    Ok(TransformerSettings { paper, epochs: options.count("epochs", 1..=10_000)? })
}
