//! The places that a user has named with `CREATE PLACE`.

use landql_core::words::excerpt;
use landql_core::{Error, Place, same_name, suggest};

use super::Located;
use crate::Point;

/// Whether a name is that of one of the user's places.
pub fn names(name: &str, place: &Place) -> bool {
    same_name(name.trim(), &place.name)
}

pub(super) fn find(name: &str, places: &[Place]) -> Option<Located> {
    let place = places.iter().find(|place| names(name, place))?;
    let point = Point { lon: place.lon, lat: place.lat };
    Some(Located { point, label: place.name.clone(), town: None })
}

/// The error for a name that no place has. It suggests one of the user's places if any is spelled
/// like it, and otherwise `similar_towns`, which is a list in words.
pub(super) fn unknown(name: &str, places: &[Place], similar_towns: Option<String>) -> Error {
    let similar_places = suggest::nearest(name, places.iter().map(|place| place.name.as_str()));
    let help = match (similar_places.first(), similar_towns) {
        (Some(place), _) => format!("did you mean '{place}'?"),
        (None, Some(towns)) => format!("did you mean {towns}?"),
        (None, None) => "name it yourself with CREATE PLACE 'name' AT POINT(lon, lat)".into(),
    };
    Error::invalid(format!("there is no place '{}'", excerpt(name, 60))).help(help)
}
