//! Reads a reference system from WKT 2 that has no EPSG code, as FlatGeobuf holds it.
//!
//! WKT 2 has PROJJSON's words already, so its tree is only put into that shape for [`projjson`] to
//! read. Whatever is not understood gives `None`.

use serde_json::{Value as Json, json};

use super::epsg::datum_code;
use super::wkt::{Node, is_like_wgs84};
use super::{Crs, projjson};

pub(super) fn read(text: &str) -> Option<Crs> {
    let (root, _) = Node::parse(text, 0)?;
    // A compound system has the horizontal one first.
    let root = if root.keyword == "COMPOUNDCRS" { root.children.first()? } else { &root };
    let is_in_angles = root.child("CS")?.name() == "ellipsoidal";
    let base = match root.keyword {
        "PROJCRS" => root.child("BASEGEOGCRS").or(root.child("BASEGEODCRS"))?,
        "GEOGCRS" | "GEODCRS" if is_in_angles && root.child("DERIVINGCONVERSION").is_none() => root,
        _ => return None,
    };

    // A datum must be a known one, or be as good as WGS 84 by its shape.
    let datum = base.child("DATUM").or(base.child("ENSEMBLE"))?;
    let ellipsoid = datum.child("ELLIPSOID")?;
    let major = ellipsoid.number(1)? * unit(ellipsoid)["conversion_factor"].as_f64().unwrap_or(1.0);
    let inverse_flattening = ellipsoid.number(2)?;
    let stated_code = base.child("ID").filter(|id| id.name() == "epsg");
    let stated_code = stated_code.and_then(|id| id.values.get(1)?.parse().ok());
    let code = stated_code.or_else(|| datum_code(&datum.name()));
    if code.is_none() && !is_like_wgs84(major, inverse_flattening) {
        return None;
    }

    let mut crs = json!({
        "type": "GeographicCRS",
        "id": {"authority": "EPSG", "code": code},
        "datum": {
            "ellipsoid": {"semi_major_axis": major, "inverse_flattening": inverse_flattening},
            "prime_meridian": {"longitude": base.child("PRIMEM").and_then(measure)},
        },
    });
    if root.keyword == "PROJCRS" {
        let conversion = conversion(root.child("CONVERSION")?)?;
        crs = json!({"type": "ProjectedCRS", "base_crs": crs, "conversion": conversion});
    }

    // The axes may share one unit, which then follows them.
    let describe_axis = |axis: &Node| {
        let unit = if unit(axis).is_null() { unit(root) } else { unit(axis) };
        json!({"direction": axis.values.get(1), "unit": unit})
    };
    let axes: Vec<Json> = root.children_named("AXIS").map(describe_axis).collect();
    crs["coordinate_system"] = json!({"axis": axes});
    projjson::horizontal(&crs, None)
}

fn conversion(node: &Node) -> Option<Json> {
    let mut parameters = Vec::new();
    for parameter in node.children_named("PARAMETER") {
        let mut described = measure(parameter)?;
        described["name"] = json!(parameter.values.first()?);
        parameters.push(described);
    }
    let method = node.child("METHOD")?.values.first()?;
    Some(json!({"method": {"name": method}, "parameters": parameters}))
}

/// The number after a node's name, with its unit.
fn measure(node: &Node) -> Option<Json> {
    Some(json!({"value": node.number(1)?, "unit": unit(node)}))
}

/// Null if the node has none.
fn unit(node: &Node) -> Json {
    let Some(unit) = node.children.iter().find(|child| child.keyword.ends_with("UNIT")) else {
        return Json::Null;
    };

    // Degrees are left without a factor, whose last digits would make 90 of them a little less.
    match unit.keyword {
        _ if unit.name() == "degree" => json!({}),
        "ANGLEUNIT" => json!({"type": "AngularUnit", "conversion_factor": unit.number(1)}),
        _ => json!({"conversion_factor": unit.number(1)}),
    }
}
