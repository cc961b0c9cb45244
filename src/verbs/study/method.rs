//! The model that `USING` names, with the options that go with it.

use landql_core::{Options, Result};
use landql_learn::models::{BoostSettings, ForestSettings, Method, TransformerSettings};

pub(super) const NAMES: [&str; 7] =
    ["ridge", "logistic", "forest", "boost", "knn", "transformer", "auto"];

/// The rows that the US study's transformer saw.
const PAPER_ROWS: usize = 5_000_000;

pub(crate) fn option_names(model: &str) -> &'static [&'static str] {
    match model {
        "forest" => &["trees", "depth", "leaf", "axes"],
        "boost" => &["trees", "rate", "leaves"],
        "auto" => &[],
        "knn" => &["k"],
        "transformer" => &["size", "epochs"],
        _ => &["penalty"],
    }
}

/// The most rows that a model holds, unless more are asked for.
pub(super) fn usual_rows(method: &Method) -> usize {
    match method {
        Method::Ridge { .. } | Method::Forest(_) => 1_000_000,
        Method::Logistic { .. } | Method::Boost(_) | Method::Auto => 100_000,
        Method::Neighbours { .. } => 50_000,
        Method::Transformer(settings) if settings.paper => PAPER_ROWS,
        Method::Transformer(_) => 250_000,
    }
}

pub(super) fn method(name: &str, options: &Options) -> Result<Method> {
    let penalty = || options.number("penalty", 1e-12..=1e12);
    Ok(match name {
        "logistic" => Method::Logistic { penalty: penalty()? },
        "forest" => Method::Forest(forest(options, ForestSettings::DEFAULT.trees)?),
        "boost" => Method::Boost(boost(options)?),
        "auto" => Method::Auto,
        "knn" => Method::Neighbours { k: options.count("k", 1..=1000)? },
        "transformer" => Method::Transformer(transformer(options)?),
        _ => Method::Ridge { penalty: penalty()? },
    })
}

pub(crate) fn forest(options: &Options, usual_trees: usize) -> Result<ForestSettings> {
    Ok(ForestSettings {
        trees: options.count("trees", 1..=5000)?.unwrap_or(usual_trees),
        depth: options.count("depth", 1..=64)?.unwrap_or(ForestSettings::DEFAULT.depth),
        leaf: options.count("leaf", 1..=1_000_000)?,
        axes: options.count("axes", 1..=landql_storage::MAX_DIMENSION)?,
    })
}

fn boost(options: &Options) -> Result<BoostSettings> {
    let usual = BoostSettings::DEFAULT;
    Ok(BoostSettings {
        trees: options.count("trees", 1..=5000)?,
        rate: options.number("rate", 0.005..=1.0)?,
        leaves: options.count("leaves", 2..=BoostSettings::MAX_LEAVES)?.unwrap_or(usual.leaves),
    })
}

pub(crate) fn transformer(options: &Options) -> Result<TransformerSettings> {
    let paper = options.choice("size", &["small", "paper"])? == Some("paper");
    Ok(TransformerSettings { paper, epochs: options.count("epochs", 1..=10_000)? })
}

/// What the column `model` says of a method, given the model that it fitted.
pub(crate) fn reported_name(method: &str, fitted: &str) -> String {
    if method == fitted { method.into() } else { format!("{method}: {fitted}") }
}
