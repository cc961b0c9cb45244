//! The strongest links between axes and variables that Rahman (2026) reports, for tables that
//! have no variables of their own.

use landql_core::{Context, Error, Result};

use crate::verbs::study::Study;
use crate::verbs::study::analysis::Link;

pub(super) struct PublishedLink {
    pub axis: usize,
    pub variable: &'static str,
    /// Spearman's.
    pub rho: f64,
}

/// Each axis has its strongest first.
const LINKS: [PublishedLink; 14] = [
    PublishedLink { axis: 57, variable: "precip_annual_mm", rho: 0.78 },
    PublishedLink { axis: 57, variable: "lai_mean", rho: 0.76 },
    PublishedLink { axis: 57, variable: "temp_range_c", rho: 0.74 },
    PublishedLink { axis: 57, variable: "elevation", rho: -0.70 },
    PublishedLink { axis: 40, variable: "lst_day_c", rho: 0.78 },
    PublishedLink { axis: 40, variable: "soil_organic_carbon", rho: -0.78 },
    PublishedLink { axis: 48, variable: "evi_mean", rho: 0.73 },
    PublishedLink { axis: 48, variable: "lai_mean", rho: 0.72 },
    PublishedLink { axis: 48, variable: "ndvi_mean", rho: 0.71 },
    PublishedLink { axis: 26, variable: "tree_cover_2000", rho: -0.74 },
    PublishedLink { axis: 0, variable: "et_annual_mm", rho: -0.74 },
    PublishedLink { axis: 0, variable: "precip_annual_mm", rho: -0.65 },
    PublishedLink { axis: 0, variable: "soil_moisture", rho: -0.61 },
    PublishedLink { axis: 50, variable: "temp_mean_c", rho: -0.70 },
];

/// Put before each reading that rests on these.
pub(super) const LABEL: &str = "By the published US study and not by this table,";

impl PublishedLink {
    pub fn link(&self) -> Link {
        Link { rho: self.rho, partial: f64::NAN }
    }
}

/// The links, with a note of their source, so long as they could hold for a study's table.
pub(super) fn links(study: &Study, context: &Context) -> Result<&'static [PublishedLink]> {
    if !study.may_be_alphaearth {
        return Err(Error::invalid("there are no variables here to interpret the embedding by")
            .help("import or join some numeric columns first"));
    }
    context.note(
        "this table has no variables, so these links are the US study's (Rahman 2026), for \
         AlphaEarth embeddings of the contiguous US at 1 km; they may not hold here",
    );
    Ok(&LINKS)
}
