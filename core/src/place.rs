//! The places that users name for themselves.

use rkyv::{Archive, Deserialize, Serialize};

/// A place named by the user.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub struct Place {
    /// The name as it was written.
    pub name: String,
    /// Degrees east.
    pub lon: f64,
    /// Degrees north.
    pub lat: f64,
}
