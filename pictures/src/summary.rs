//! How a `PREDICT` makes its predictions, for a picture to explain them.

use landql_geo::Area;
use landql_learn::models::Blocks;

pub struct FitSummary {
    pub method: &'static str,
    /// The length of the embedding.
    pub dimension: usize,
    /// The columns after `WITH`.
    pub covariates: Vec<String>,
    pub folds: usize,
    /// Unless they are left to fit the area.
    pub blocks: Option<Blocks>,
    /// The column whose values are kept together in folds, in place of blocks.
    pub group: Option<String>,
    pub buffer_km: f64,
    pub hold_out: Option<Area>,
    pub held_out_year: Option<i32>,
    /// The columns after `CONTROLLING FOR`.
    pub controls: Vec<String>,
    pub seed: u64,
    /// What a reader of the scores should be told.
    pub caveat: Option<String>,
}
