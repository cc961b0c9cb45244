//! EPSG codes: finding one in a system's name, and the definition that it stands for.

use proj4rs::Proj;

/// The EPSG codes of degrees on common datums, with their short names and Esri's and GDAL's.
const DATUMS: [(u16, &[&str]); 29] = [
    (4326, &["wgs84", "wgs1984"]),
    (4269, &["nad83", "northamerican1983", "northamericandatum1983"]),
    (4267, &["nad27", "northamerican1927", "northamericandatum1927"]),
    (4258, &["etrs89", "etrs1989"]),
    (4283, &["gda94", "gda1994"]),
    (4230, &["ed50", "european1950", "europeandatum1950"]),
    (4277, &["osgb36", "osgb1936"]),
    (4301, &["tokyo"]),
    (4289, &["amersfoort"]),
    (4314, &["dhdn", "deutscheshauptdreiecksnetz"]),
    (4284, &["pulkovo1942"]),
    (4202, &["agd66", "australian1966"]),
    (4756, &["vn2000", "vietnam2000"]),
    (4121, &["ggrs87", "ggrs1987"]),
    (4141, &["israel"]),
    (4618, &["sad69", "southamerican1969"]),
    (4210, &["arc1960"]),
    (4313, &["bd72", "belge1972"]),
    (4150, &["ch1903"]),
    (4312, &["mgi"]),
    (4265, &["montemario"]),
    (4299, &["tm65"]),
    (4300, &["tm75"]),
    (4201, &["adindan"]),
    (4168, &["accra"]),
    (4146, &["kalianpur1975"]),
    (4237, &["hungarian1972"]),
    (4253, &["luzon1911"]),
    (4263, &["minna"]),
];

/// The EPSG code in `EPSG:32610`, `srid:32610`, an OGC URN or URL, or at the end of WKT.
pub fn epsg_code(name: &str) -> Option<u16> {
    let name = name.trim().to_uppercase();
    let (authority, code) = match name.strip_suffix("]]") {
        // WKT ends in AUTHORITY["EPSG","32610"]].
        Some(wkt) => wkt.rsplit_once('[')?.1.rsplit_once(',')?,
        None => name.rsplit_once([':', '/']).unwrap_or(("EPSG", &name)),
    };
    let is_epsg = authority.contains("EPSG") || authority == "SRID";

    // A column of codes that has a gap is saved as floats.
    match code.trim_matches([' ', '"']).trim_end_matches(".0") {
        // Esri's and Google's own numbers for Web Mercator.
        "102100" | "900913" => Some(3857),
        code if is_epsg => code.parse().ok(),
        _ => None,
    }
}

/// The EPSG code of degrees on a common datum, by the datum's name.
pub(super) fn datum_code(name: &str) -> Option<u16> {
    // Esri's names start with "D_".
    let name = name.to_lowercase();
    let letters = name.strip_prefix("d_").unwrap_or(&name).chars();
    let plain: String = letters.filter(|letter| letter.is_alphanumeric()).collect();

    DATUMS.iter().find(|(_, names)| names.contains(&plain.as_str())).map(|(code, _)| *code)
}

/// The system that a code stands for, if it is known and can be trusted.
pub(super) fn definition(code: u16) -> Option<Proj> {
    match code {
        // NAD27's own shift needs grid files. This is the mean for the contiguous US.
        4267 => Proj::from_proj_string("+proj=longlat +ellps=clrk66 +towgs84=-8,160,176").ok(),
        // proj4rs's definitions of these put points hundreds of kilometres from where PROJ does.
        2065 | 3167 | 5513 | 8044 | 8045 => None,
        _ => Proj::from_epsg_code(code).ok(),
    }
}
