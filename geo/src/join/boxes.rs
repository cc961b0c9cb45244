//! An R-tree of bounding boxes on the globe.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use crate::area::LON_SHIFTS;
use crate::{EARTH_RADIUS_KM, Rect};

/// The index of the thing that a box bounds, and the box where the globe has it.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub item: u32,
    pub bounds: Rect,
    /// What to add to a longitude in the box, to have it as the thing itself has it.
    pub lon_shift: f64,
}

pub(super) struct BoxIndex(RTree<GeomWithData<Rectangle<[f64; 2]>, Entry>>);

impl BoxIndex {
    /// From each thing's index and box. One that runs on past 180 degrees is entered on both sides.
    pub fn new(boxes: impl Iterator<Item = (u32, Rect)>) -> Self {
        let mut entries = Vec::new();
        for (item, stated) in boxes {
            for lon_shift in LON_SHIFTS {
                let bounds =
                    Rect { west: stated.west - lon_shift, east: stated.east - lon_shift, ..stated };
                if bounds.meets(Rect::GLOBE) {
                    let entry = Entry { item, bounds, lon_shift };
                    entries.push(GeomWithData::new(envelope(bounds).into(), entry));
                }
            }
        }
        Self(RTree::bulk_load(entries))
    }

    pub fn meeting(&self, rect: Rect) -> impl Iterator<Item = Entry> {
        self.0.locate_in_envelope_intersecting(envelope(rect)).map(|found| found.data)
    }

    /// The boxes, as far as they are on the globe.
    pub fn boxes(&self) -> Vec<Rect> {
        self.0.iter().map(|entry| entry.data.bounds.widened(0.0, 0.0)).collect()
    }

    /// The rectangle round all the boxes, unless there is none.
    pub fn extent(&self) -> Option<Rect> {
        self.boxes().into_iter().reduce(Rect::union)
    }
}

fn envelope(rect: Rect) -> AABB<[f64; 2]> {
    AABB::from_corners([rect.west, rect.south], [rect.east, rect.north])
}

/// A box that holds everything within some distance of another. It may run on past 180 degrees.
pub(super) fn padded(rect: Rect, metres: f64) -> Rect {
    // A degree on the ellipsoid is up to 0.6% shorter than one on the sphere.
    let lat = 1.01 * (metres / 1000.0 / EARTH_RADIUS_KM).to_degrees();
    let furthest = (rect.south.abs().max(rect.north.abs()) + lat).min(90.0);
    let lon = (lat / furthest.to_radians().cos()).min(180.0);
    Rect {
        west: rect.west - lon,
        south: rect.south - lat,
        east: rect.east + lon,
        north: rect.north + lat,
    }
}
