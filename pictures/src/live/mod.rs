//! Maps for a page, as data for its script to draw at any zoom and any width.
//!
//! The data is a [`Scene`] and the `basemap` round it. `thematic` adds a layer for each column, and
//! `prediction::interactive` a comparison. The scripts in `page` read the keys that are written here.

mod basemap;
mod thematic;

use serde_json::{Value as Json, json};

pub(crate) use self::basemap::line_to_json;
pub(crate) use self::thematic::draw;
use crate::maps::{MapSize, Scene, Viewport};

/// About the size of a whole map on a page, which says how fine its borders must be.
pub(crate) const MAP_SIZE: MapSize = MapSize { width: 1400, height: 900 };

/// `columns` must start with the sites' rows, in their order.
pub(crate) fn scene_to_json(scene: &Scene, columns: Json) -> Json {
    let Viewport { lons, lats, .. } = &scene.viewport;
    let mut json = json!({
        "bounds": [lons.start, lats.start, lons.end, lats.end],
        "lonScale": scene.viewport.lon_scale(),
        "siteCount": scene.site_rows.len(),
    });
    // `json!` would copy these, and they are large.
    json["borders"] = basemap::borders_by_zoom(&scene.viewport).into();
    json["towns"] = basemap::towns(&scene.viewport).into();
    json["footprints"] = scene.footprints.to_json();
    json["columns"] = columns;
    json
}
