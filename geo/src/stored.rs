//! An area as plain numbers, for a stored model to keep.

use geo::{BoundingRect, LineString, Polygon};
use rkyv::{Archive, Deserialize, Serialize};

use super::{Area, Point, Rect};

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
        let ring = |ring: &LineString| ring.coords().map(|at| [at.x, at.y]).collect();
        let rings = |piece: &Polygon| {
            [piece.exterior()].into_iter().chain(piece.interiors()).map(ring).collect()
        };
        match area {
            Area::Box(rects) => {
                Self::Box(rects.iter().map(|it| [it.west, it.south, it.east, it.north]).collect())
            }
            Area::Circle { centre, km } => Self::Circle([centre.lon, centre.lat, *km]),
            Area::Polygons(pieces) => {
                Self::Polygons(pieces.iter().map(|piece| rings(&piece.0)).collect())
            }
        }
    }
}

impl From<&StoredArea> for Area {
    fn from(area: &StoredArea) -> Self {
        let piece = |rings: &Vec<Vec<[f64; 2]>>| {
            let mut rings = rings.iter().cloned().map(LineString::from);
            let piece = Polygon::new(rings.next()?, rings.collect());
            piece.bounding_rect().map(|bounds| (piece, bounds))
        };
        match *area {
            StoredArea::Box(ref rects) => Self::Box(
                rects
                    .iter()
                    .map(|&[west, south, east, north]| Rect { west, south, east, north })
                    .collect(),
            ),
            StoredArea::Circle([lon, lat, km]) => Self::Circle { centre: Point { lon, lat }, km },
            StoredArea::Polygons(ref pieces) => {
                Self::Polygons(pieces.iter().filter_map(piece).collect())
            }
        }
    }
}
