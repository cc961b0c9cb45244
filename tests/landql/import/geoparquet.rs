//! GeoParquet and projected coordinates. The expected degrees are pyproj 3.7's.

use std::sync::Arc;

use landql::arrow::array::{
    ArrayRef, BinaryArray, Float64Array, ListArray, RecordBatch, StructArray,
};
use landql::arrow::buffer::OffsetBuffer;
use landql::arrow::datatypes::Field;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use serde_json::{Value as Json, json};

use super::import;
use crate::support::{Scratch, assert_close};

/// A square round a point, with an extra corner so that its centroid is not its corners' mean.
fn ring((x, y): (f64, f64), half: f64) -> [[f64; 2]; 6] {
    [(-1.0, -1.0), (1.0, -1.0), (1.0, 0.0), (1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0)]
        .map(|(right, up)| [x + right * half, y + up * half])
}

fn wkb(ring: &[[f64; 2]]) -> ArrayRef {
    let header = [3, 1, ring.len() as u32].into_iter().flat_map(u32::to_le_bytes);
    let corners = ring.as_flattened().iter().flat_map(|value| value.to_le_bytes());
    let bytes: Vec<u8> = [1].into_iter().chain(header).chain(corners).collect();
    Arc::new(BinaryArray::from_iter_values([bytes]))
}

fn statement(s: &Scratch, shapes: ArrayRef, about: Json) -> String {
    let batch = RecordBatch::try_from_iter([("shape", shapes)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    let geo = json!({"version": "1.1.0", "primary_column": "shape", "columns": {"shape": about}});
    writer.append_key_value_metadata(KeyValue::new("geo".into(), geo.to_string()));
    writer.write(&batch).unwrap();
    format!("IMPORT '{}' INTO t REPLACE", s.file("t.parquet", writer.into_inner().unwrap()))
}

fn coded(code: u32) -> Json {
    json!({"type": "ProjectedCRS", "id": {"authority": "EPSG", "code": code}})
}

fn described(method: &str, parameters: &[(&str, f64)], ellipsoid: Json, unit: Json) -> Json {
    let parameters = parameters.iter().map(|(name, value)| json!({"name": name, "value": value}));
    json!({
        "type": "ProjectedCRS",
        "name": format!("unnamed {method}"),
        "base_crs": {"datum": {"ellipsoid": ellipsoid}},
        "conversion": {"method": {"name": method}, "parameters": parameters.collect::<Vec<_>>()},
        "coordinate_system": {"axis": [{"unit": unit}]},
    })
}

#[test]
fn a_polygon_in_any_system_stands_at_its_centroid() {
    let grs80 = json!({"semi_major_axis": 6378137, "inverse_flattening": 298.257222101});
    let albers = [
        ("Latitude of false origin", 23.0),
        ("Longitude of false origin", -96.0),
        ("Latitude of 1st standard parallel", 29.5),
        ("Latitude of 2nd standard parallel", 45.5),
    ];
    let feet = json!({"type": "LinearUnit", "conversion_factor": 0.3048});
    let british = [
        ("Latitude of natural origin", 49.0),
        ("Longitude of natural origin", -2.0),
        ("Scale factor at natural origin", 0.9996012717),
        ("False easting", 400_000.0),
        ("False northing", -100_000.0),
    ];

    let airy = json!({"semi_major_axis": 6377563.396, "inverse_flattening": 299.3249646});
    let shift = [("X", 375), ("Y", -111), ("Z", 431)]
        .map(|(axis, metres)| json!({"name": format!("{axis}-axis translation"), "value": metres}));
    let bound = json!({
        "type": "BoundCRS",
        "source_crs": described("Transverse Mercator", &british, airy, "metre".into()),
        "transformation": {"method": {"name": "Geocentric translations"}, "parameters": shift},
    });
    let modis = described("Sinusoidal", &[], json!({"radius": 6371007.181}), "metre".into());
    let compound = json!({"type": "CompoundCRS", "components": [coded(3035), {}]});
    let cases = [
        (Json::Null, (-72.5, 43.25), [-72.5, 43.25]),
        ("EPSG:4269".into(), (-72.5, 43.25), [-72.5, 43.25]),
        (coded(32610), (500_005.0, 4_177_925.0), [-122.9999432, 37.7486247]),
        (coded(5070), (1.8e6, 2.5e6), [-73.4092226, 43.5583122]),
        (coded(3857), (-8e6, 5.4e6), [-71.8652227, 43.5756098]),
        (coded(2263), (990_000.0, 210_000.0), [-73.9792495, 40.7430762]),
        (coded(3031), (1e6, -5e5), [116.5650512, -79.7364209]),
        (compound, (4.3e6, 3.2e6), [9.6948373, 51.9097308]),
        (modis, (-6e6, 4.8e6), [-73.9818103, 43.1673884]),
        (
            described("Albers Equal Area", &albers, grs80, feet),
            (1.8e6, 2.5e6),
            [-90.3190518, 29.7856763],
        ),
        (bound, (530_000.0, 180_000.0), [-0.1283343, 51.5039371]),
    ];

    let s = Scratch::new();
    for (crs, at, degrees) in cases {
        let half = if at.0 == -72.5 { 0.5 } else { 500.0 };
        s.run(&statement(&s, wkb(&ring(at, half)), json!({"encoding": "WKB", "crs": crs})));
        assert_close(&s.numbers("SELECT lon, lat FROM t"), &degrees, 1e-7);
        let shape = s.text("SELECT shape FROM t");
        assert_eq!(s.text(&format!("SELECT count(*) FROM t WHERE WITHIN POLYGON '{shape}'")), "1");
    }

    let unknown = described("Interrupted Goode Homolosine", &[], json!({"radius": 1}), Json::Null);
    let statement = statement(&s, wkb(&ring((5.0, 5.0), 1.0)), json!({"crs": unknown}));
    s.fails(&statement, &["t.parquet", "unnamed Interrupted Goode Homolosine", "EPSG:4326"]);
}

#[test]
fn shapes_may_be_nested_lists() {
    let corners = ring((-72.5, 43.25), 0.5);
    let axis =
        |axis: usize| Arc::new(Float64Array::from_iter_values(corners.map(|at| at[axis]))) as _;
    let points: ArrayRef =
        Arc::new(StructArray::try_from(vec![("x", axis(0)), ("y", axis(1))]).unwrap());
    let list = |items: ArrayRef| -> ArrayRef {
        let field = Field::new_list_field(items.data_type().clone(), true).into();
        Arc::new(ListArray::new(field, OffsetBuffer::from_lengths([items.len()]), items, None))
    };
    let s = Scratch::new();

    for (encoding, shapes, expected) in [
        ("point", points.slice(2, 1), [-72.0, 43.25]),
        ("multipoint", list(points.slice(0, 2)), [-72.5, 42.75]),
        ("linestring", list(points.slice(1, 3)), [-72.0, 43.25]),
        ("polygon", list(list(points.clone())), [-72.5, 43.25]),
        ("multipolygon", list(list(list(points.clone()))), [-72.5, 43.25]),
    ] {
        s.run(&statement(&s, shapes, json!({"encoding": encoding})));
        assert_close(&s.numbers("SELECT lon, lat FROM t"), &expected, 1e-12);
    }
}

#[test]
fn an_option_names_the_system_of_plain_columns() {
    let s = Scratch::new();
    let file = "x,y,A00,A01\n500005,4177925,1,2\n";
    s.fails(&format!("IMPORT '{}' INTO t", s.file("t.csv", file)), &["line 2", "crs = "]);
    for crs in ["'EPSG:32610'", "32610", "'+proj=utm +zone=10 +datum=WGS84'"] {
        import(&s, "t.csv", file, &format!("REPLACE OPTIONS (crs = {crs})"));
        assert_close(&s.numbers("SELECT lon, lat FROM t"), &[-122.99994324, 37.74862465], 1e-8);
    }
    s.fails(&format!("IMPORT '{}' INTO t OPTIONS (crs = 'UTM')", s.path("t.csv")), &["in UTM"]);
}
