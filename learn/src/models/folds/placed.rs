//! Where rows are, for folds that must keep each polygon whole.

use landql_geo::Point;

/// Some rows that all have coordinates.
pub struct PlacedRows<'a> {
    /// Each row's own point.
    pub sites: &'a [Point],
    /// The point that each row goes into a fold by: its polygon's centre, or else its own.
    pub centres: &'a [Point],
    pub is_held_out: &'a [bool],
}
