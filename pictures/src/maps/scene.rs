//! What the maps of one result share, in a figure or on a page: the view, and the sites in it.

use ahash::AHashMap;
use landql_core::Result;
use landql_geo::Point;

use super::shown_rows;
use super::viewport::{MapSize, Viewport};
use crate::data::PlotData;
use crate::sites::{Footprints, Runs, arrange};

pub(crate) struct Scene {
    pub viewport: Viewport,
    /// The row that each site shows. Near sites are together.
    pub site_rows: Vec<usize>,
    pub footprints: Footprints,
}

impl Scene {
    pub fn new(data: &PlotData, max_size: MapSize) -> Result<Self> {
        let points = data.points();
        let rows = shown_rows(data)?;
        let mut sites: Vec<Point> = rows.iter().map(|&row| points[row]).collect();
        let viewport = Viewport::fit(&sites, max_size);

        // Sites on the two sides of 180 degrees must be found to be neighbours.
        for site in &mut sites {
            site.lon += viewport.lon_shift(site.lon);
        }
        let order = arrange(&sites, |_| 0.0);
        let runs = Runs::new(order.iter().map(|&site| sites[site as usize]).collect());
        let site_rows = order.into_iter().map(|site| rows[site as usize]).collect();
        Ok(Self { viewport, site_rows, footprints: Footprints::of(&runs) })
    }

    /// The rows that no site shows, each with the number of the site where it lies, or -1.
    pub fn hidden_rows(&self, data: &PlotData) -> Vec<(usize, i32)> {
        let points = data.points();
        let keys = self.site_rows.iter().map(|&row| points[row].key());
        let site_at: AHashMap<_, usize> = keys.zip(0..).collect();

        let hidden = |(row, point): (usize, &Point)| match site_at.get(&point.key()) {
            Some(&site) => (self.site_rows[site] != row).then_some((row, site as i32)),
            None => Some((row, -1)),
        };
        points.iter().enumerate().filter_map(hidden).collect()
    }
}
