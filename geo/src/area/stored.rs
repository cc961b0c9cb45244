//! An area as plain numbers, for a stored model to keep.

use landql_core::Result;
use rkyv::{Archive, Deserialize, Serialize};

use super::Area;
use crate::{Point, Rect};

/// This reaches the disk, so its variants must keep their order and their types.
#[derive(Archive, Serialize, Deserialize)]
pub enum StoredArea {
    /// West, south, east and north.
    Box(Vec<[f64; 4]>),
    /// Longitude, latitude and kilometres.
    Circle([f64; 3]),
    /// Each one's outer ring, and then its holes.
    Polygons(Vec<Vec<Vec<[f64; 2]>>>),
}

impl From<&Area> for StoredArea {
    fn from(area: &Area) -> Self {
        match area {
            Area::Box(rects) => {
                let sides = |rect: &Rect| [rect.west, rect.south, rect.east, rect.north];
                Self::Box(rects.iter().map(sides).collect())
            }
            Area::Circle { centre, km } => Self::Circle([centre.lon, centre.lat, *km]),
            #[cfg(feature = "geometry")]
            Area::Polygons(polygons) => Self::Polygons(polygons.to_coordinates()),
        }
    }
}

impl StoredArea {
    pub fn to_area(&self) -> Result<Area> {
        match self {
            Self::Box(sides) => {
                let rect =
                    |&[west, south, east, north]: &[f64; 4]| Rect { west, south, east, north };
                Ok(Area::Box(sides.iter().map(rect).collect()))
            }
            &Self::Circle([lon, lat, km]) => Ok(Area::Circle { centre: Point { lon, lat }, km }),
            #[cfg(feature = "geometry")]
            Self::Polygons(rings) => Ok(Area::Polygons(super::Polygons::from_coordinates(rings))),
            #[cfg(not(feature = "geometry"))]
            Self::Polygons(_) => Err(landql_core::Error::needs_feature("a polygon", "formats")),
        }
    }
}
