//! Maps for a page, as data for its script to draw at any zoom and any width.
//!
//! A [`Scene`] has every site, with the footprint that the explorer would give it, and the
//! `basemap` round them. `thematic` adds a layer for each column, and `prediction::interactive` a
//! comparison. The scripts in `page` read the keys that are written here.

mod basemap;
mod thematic;

use ahash::AHashMap;
use landql_core::Result;
use landql_geo::Point;
use serde_json::{Value as Json, json};

pub(crate) use self::basemap::line_to_json;
pub(crate) use self::thematic::draw;
use crate::data::PlotData;
use crate::maps::{MapSize, Viewport, shown_rows};
use crate::tiles::arrange_with_footprints;

/// About the size of a whole map on a page, which says how fine its borders must be.
const USUAL_SIZE: MapSize = MapSize { width: 1400, height: 900 };

pub(crate) struct Scene {
    pub viewport: Viewport,
    /// The row that each site shows. Near sites are together, so their coordinates pack well.
    pub site_rows: Vec<usize>,
    footprints: Json,
}

impl Scene {
    pub fn new(data: &PlotData) -> Result<Self> {
        let points = data.points();
        let rows = shown_rows(data)?;
        let sites: Vec<Point> = rows.iter().map(|&row| points[row]).collect();
        let viewport = Viewport::fit(&sites, USUAL_SIZE);

        let in_view =
            |site: &Point| Point { lon: site.lon + viewport.lon_shift(site.lon), ..*site };
        let (order, footprints) =
            arrange_with_footprints(&sites.iter().map(in_view).collect::<Vec<_>>());
        let site_rows = order.into_iter().map(|site| rows[site as usize]).collect();
        Ok(Self { viewport, site_rows, footprints })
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

    /// `columns` must start with the sites' rows, in their order.
    pub fn into_json(self, columns: Json) -> Json {
        let Viewport { lons, lats, .. } = &self.viewport;
        let mut scene = json!({
            "bounds": [lons.start, lats.start, lons.end, lats.end],
            "lonScale": self.viewport.lon_scale(),
            "siteCount": self.site_rows.len(),
            "borders": basemap::borders_by_zoom(&self.viewport),
            "towns": basemap::towns(&self.viewport),
        });
        // `json!` would copy these, and they are large.
        scene["footprints"] = self.footprints;
        scene["columns"] = columns;
        scene
    }
}
