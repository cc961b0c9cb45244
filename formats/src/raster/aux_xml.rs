//! Writes the `.aux.xml` in which GDAL, QGIS and ArcGIS look for what a GeoTIFF has no tags for.
//!
//! Classes are listed twice. GDAL's category names are a list that is indexed by code, and label
//! a colour table. An attribute table has a row for each class, from which QGIS makes a legend of
//! just those classes, whatever the band's type.

use super::Band;
use super::metadata::{Class, escape};

/// Each column of the attribute table, with GDAL's numbers for its type and for its use.
const FIELDS: [(&str, u8, u8); 5] =
    [("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8)];

/// The classes of some bands, and a reference system. `None` if there is neither.
pub(super) fn describe(bands: &[Band], crs: Option<&str>) -> Option<String> {
    let mut xml = String::new();
    if let Some(crs) = crs {
        xml += &format!("  <SRS>{}</SRS>\n", escape(crs));
    }
    for (number, band) in (1..).zip(bands).filter(|(_, band)| !band.classes.is_empty()) {
        xml += &format!("  <PAMRasterBand band=\"{number}\">\n");
        xml += &category_names(&band.classes).unwrap_or_default();
        xml += &attribute_table(&band.classes);
        xml += "  </PAMRasterBand>\n";
    }
    (!xml.is_empty()).then(|| format!("<PAMDataset>\n{xml}</PAMDataset>\n"))
}

/// `None` if a code is too large or too small to index a list.
fn category_names(classes: &[Class]) -> Option<String> {
    let mut names = Vec::new();
    for class in classes {
        let index = usize::from(u16::try_from(class.code).ok()?);
        names.resize(names.len().max(index + 1), String::new());
        names[index] = escape(&class.label());
    }

    let lines: String =
        names.iter().map(|name| format!("      <Category>{name}</Category>\n")).collect();
    Some(format!("    <CategoryNames>\n{lines}    </CategoryNames>\n"))
}

fn attribute_table(classes: &[Class]) -> String {
    let mut xml = String::from("    <GDALRasterAttributeTable tableType=\"thematic\">\n");
    for (index, (name, kind, usage)) in FIELDS.into_iter().enumerate() {
        let field = format!("<Name>{name}</Name><Type>{kind}</Type><Usage>{usage}</Usage>");
        xml += &format!("      <FieldDefn index=\"{index}\">{field}</FieldDefn>\n");
    }
    for (index, class) in classes.iter().enumerate() {
        let Class { code, colour: [red, green, blue], .. } = class;
        let label = escape(&class.label());
        let cells = format!("<F>{code}</F><F>{label}</F><F>{red}</F><F>{green}</F><F>{blue}</F>");
        xml += &format!("      <Row index=\"{index}\">{cells}</Row>\n");
    }
    xml + "    </GDALRasterAttributeTable>\n"
}
