//! The built-in towns, states, counties and regions.
//!
//! The data are compressed text in the folder above, and are parsed on first use. `towns` and
//! `outlines` hold them, with every name in the form that [`fold`] gives. `lookup` goes from a name
//! to a town, and `nearby` from a point to a town.

mod basemap;
mod country;
mod divisions;
mod lookup;
mod nearby;
mod outlines;
mod text;
mod towns;

pub use self::basemap::{largest_towns, state_borders};
pub(super) use self::country::is_abroad;
pub use self::divisions::{Division, DivisionKind};
pub use self::lookup::towns_named;
pub(super) use self::lookup::{find_town, suggestions};
pub use self::nearby::{town_near, whereabouts};
pub use self::outlines::{Outline, OutlineKind};
pub use self::text::fold;
