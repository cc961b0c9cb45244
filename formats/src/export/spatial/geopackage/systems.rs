//! The reference systems that a GeoPackage is written in, with the WKT that it must have for each.

use crate::export::spatial::layer::WGS84;

const WGS84_WKT: &str = "GEOGCS[\"WGS 84\",DATUM[\"WGS_1984\",SPHEROID[\"WGS 84\",6378137,\
    298.257223563]],PRIMEM[\"Greenwich\",0],UNIT[\"degree\",0.0174532925199433],\
    AUTHORITY[\"EPSG\",\"4326\"]]";

pub(super) fn is_defined(epsg_code: u16) -> bool {
    definition(epsg_code).is_some()
}

/// The name and the WKT of WGS 84 degrees, or of a UTM zone on that datum.
pub(super) fn definition(epsg_code: u16) -> Option<(String, String)> {
    let (hemisphere, false_northing) = match epsg_code {
        WGS84 => return Some(("WGS 84".into(), WGS84_WKT.into())),
        32601..=32660 => ('N', 0),
        32701..=32760 => ('S', 10_000_000),
        _ => return None,
    };

    let zone = i32::from(epsg_code % 100);
    let name = format!("WGS 84 / UTM zone {zone}{hemisphere}");
    let meridian = 6 * zone - 183;
    let wkt = format!(
        "PROJCS[\"{name}\",{WGS84_WKT},PROJECTION[\"Transverse_Mercator\"],\
        PARAMETER[\"latitude_of_origin\",0],PARAMETER[\"central_meridian\",{meridian}],\
        PARAMETER[\"scale_factor\",0.9996],PARAMETER[\"false_easting\",500000],\
        PARAMETER[\"false_northing\",{false_northing}],UNIT[\"metre\",1],\
        AUTHORITY[\"EPSG\",\"{epsg_code}\"]]"
    );
    Some((name, wkt))
}
