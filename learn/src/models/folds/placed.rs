//! Where rows are, for folds that must keep each polygon whole.
//!
//! A field that is outlined again each year makes several polygons, whose centres differ a little.
//! They are one *parcel*, which is told by the sites that they share.

use std::cmp::Reverse;

use ahash::AHashMap;
use landql_geo::Point;

/// Some rows that all have coordinates.
pub struct PlacedRows<'a> {
    /// Each row's own point.
    pub sites: &'a [Point],
    /// The point that each row goes into a fold by: its polygon's centre, or else its own.
    pub centres: &'a [Point],
    pub is_held_out: &'a [bool],
}

struct Polygon {
    centre: Point,
    rows: usize,
}

impl PlacedRows<'_> {
    /// The centre of each row's parcel. A site belongs to the largest polygon that has it, and a
    /// polygon goes with the one that most of its sites belong to. So neighbours that share only a
    /// strip of pixels stay apart.
    pub(super) fn parcels(&self) -> Vec<Point> {
        let (polygons, polygon_of_row) = self.polygons();
        let size = |polygon: usize| (polygons[polygon].rows, Reverse(polygon));

        let mut owner_of_site = AHashMap::new();
        for (site, &polygon) in self.sites.iter().zip(&polygon_of_row) {
            let owner = owner_of_site.entry(site.key()).or_insert(polygon);
            if size(polygon) > size(*owner) {
                *owner = polygon;
            }
        }

        let mut rows_of_pair: AHashMap<(usize, usize), usize> = AHashMap::new();
        for (site, &polygon) in self.sites.iter().zip(&polygon_of_row) {
            *rows_of_pair.entry((polygon, owner_of_site[&site.key()])).or_default() += 1;
        }

        // For each polygon, the most rows that it has at one owner's sites, and that owner.
        let mut main_owners = vec![(0, 0); polygons.len()];
        for ((polygon, owner), rows) in rows_of_pair {
            main_owners[polygon] = main_owners[polygon].max((rows, owner));
        }

        // Each step is to a larger polygon, so this ends.
        let centre_of_parcel = |mut polygon: usize| {
            while main_owners[polygon].1 != polygon {
                polygon = main_owners[polygon].1;
            }
            polygons[polygon].centre
        };
        polygon_of_row.into_iter().map(centre_of_parcel).collect()
    }

    /// How far a row is from its polygon's centre, on average.
    pub(super) fn mean_km_to_centre(&self) -> f64 {
        let km = self.sites.iter().zip(self.centres).map(|(site, &centre)| site.km_to(centre));
        km.sum::<f64>() / self.sites.len() as f64
    }

    /// The distinct polygons, and the index of each row's.
    fn polygons(&self) -> (Vec<Polygon>, Vec<usize>) {
        let mut polygons = Vec::new();
        let mut known = AHashMap::new();
        let mut polygon_of_row = Vec::with_capacity(self.centres.len());
        for &centre in self.centres {
            let polygon = *known.entry(centre.key()).or_insert_with(|| {
                polygons.push(Polygon { centre, rows: 0 });
                polygons.len() - 1
            });
            polygons[polygon].rows += 1;
            polygon_of_row.push(polygon);
        }
        (polygons, polygon_of_row)
    }
}
