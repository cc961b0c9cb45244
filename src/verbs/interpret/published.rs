//! The strongest links between axes and variables that Rahman (2026) reports, for tables that
//! have no variables of their own.

use landql_core::{Context, Error, Result};

use crate::verbs::study::Study;

/// An axis, a variable, and their Spearman correlation. Each axis has its strongest first.
const PAIRS: [(usize, &str, f64); 14] = [
    (57, "precip_annual_mm", 0.78),
    (57, "lai_mean", 0.76),
    (57, "temp_range_c", 0.74),
    (57, "elevation", -0.70),
    (40, "lst_day_c", 0.78),
    (40, "soil_organic_carbon", -0.78),
    (48, "evi_mean", 0.73),
    (48, "lai_mean", 0.72),
    (48, "ndvi_mean", 0.71),
    (26, "tree_cover_2000", -0.74),
    (0, "et_annual_mm", -0.74),
    (0, "precip_annual_mm", -0.65),
    (0, "soil_moisture", -0.61),
    (50, "temp_mean_c", -0.70),
];

/// Put before each reading that rests on these.
pub(super) const LABEL: &str = "By the published US study and not by this table,";

pub(super) fn pairs(
    study: &Study,
    context: &Context,
) -> Result<&'static [(usize, &'static str, f64)]> {
    if !study.alphaearth {
        return Err(Error::invalid("there are no variables here to interpret the embedding by")
            .help("import or join some numeric columns first"));
    }
    context.note(
        "this table has no variables, so these links are the US study's (Rahman 2026), for \
         AlphaEarth embeddings of the contiguous US at 1 km; they may not hold here",
    );
    Ok(&PAIRS)
}
