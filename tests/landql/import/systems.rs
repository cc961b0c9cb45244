//! The ways in which files state a reference system. The expected degrees are pyproj 3.7's.

use std::collections::HashMap;
use std::sync::Arc;

use landql::arrow::array::{BinaryArray, Float64Array, RecordBatch};
use landql::arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use serde_json::json;

use super::import;
use super::shards::zip;
use crate::support::{Scratch, assert_close};

/// Where (139.7, 35.7) on the old Japanese datum is, about 460 m away.
const TOKYO: [f64; 2] = [139.696_771, 35.703_235];
const TOKYO_MEMBER: &str = r#""crs": {"type": "name", "properties": {"name": "EPSG:4301"}}"#;
const TOKYO_PRJ: &str = r#"GEOGCS["GCS_Tokyo",DATUM["D_Tokyo",SPHEROID["Bessel_1841",6377397.155,
    299.1528128]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]"#;

#[track_caller]
fn assert_at(s: &Scratch, degrees: &[f64]) {
    assert_close(&s.numbers("SELECT lon, lat FROM t ORDER BY lon DESC"), degrees, 1e-6);
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

fn little_endian_point(header: &[u32]) -> Vec<u8> {
    let mut bytes = vec![1];
    bytes.extend(header.iter().flat_map(|word| word.to_le_bytes()));
    bytes.extend([139.7, 35.7].into_iter().flat_map(f64::to_le_bytes));
    bytes
}

#[test]
fn a_shape_may_name_its_own_system() {
    let big_endian = [139.7, 35.7].map(|axis: f64| hex(&axis.to_be_bytes())).concat();
    let point = format!(r#"{{"type": "Point", "coordinates": [139.7, 35.7], {TOKYO_MEMBER}}}"#);
    let s = Scratch::new();
    for cell in [
        "SRID=4301;POINT(139.7 35.7)".to_owned(),
        hex(&little_endian_point(&[0x2000_0001, 4301])),
        format!("0020000001000010CD{big_endian}"),
        point.replace('"', "\"\""),
    ] {
        import(&s, "t.csv", format!("id,geom\n1,\"{cell}\"\n2,SRID=4326;POINT(5 6)\n"), "REPLACE");
        assert_at(&s, &[TOKYO[0], TOKYO[1], 5.0, 6.0]);
        assert!(s.text("SELECT geom FROM t WHERE id = 1").starts_with("POINT(139.6967"));

        // Columns that repeat the shape are in its system, and others are not.
        let file = format!("lon,lat,geom\n139.7,35.7,\"{cell}\"\n139.6968,35.7032,\"{cell}\"\n");
        import(&s, "t.csv", file, "REPLACE");
        assert_at(&s, &[139.6968, 35.7032, TOKYO[0], TOKYO[1]]);
    }

    let unknown = s.file("t.csv", "id,geom\n1,SRID=999123;POINT(5 6)\n");
    s.fails(&format!("IMPORT '{unknown}' INTO t"), &["line 2", "EPSG:999123", "crs = "]);
    s.run(&format!("IMPORT '{unknown}' INTO t REPLACE OPTIONS (crs = 4326)"));
    assert_at(&s, &[5.0, 6.0]);
}

#[test]
fn geojson_may_name_a_system_at_any_level() {
    let feature = |member: &str| {
        let geometry = r#"{"type": "Point", "coordinates": [139.7, 35.7]}"#;
        format!(r#"{{"type": "Feature", {member} "properties": {{}}, "geometry": {geometry}}}"#)
    };
    let by_code = r#""crs": {"type": "EPSG", "properties": {"code": 4301}}"#;
    let collection =
        format!(r#"{{"type": "FeatureCollection", {by_code}, "features": [{}]}}"#, feature(""));
    let s = Scratch::new();

    for text in [feature(&format!("{TOKYO_MEMBER},")), collection] {
        import(&s, "t.geojson", text, "REPLACE");
        assert_at(&s, &TOKYO);
    }
}

#[test]
fn geoarrow_names_the_system_of_a_parquet_column() {
    let s = Scratch::new();
    let projjson = json!({"id": {"authority": "EPSG", "code": 4301}});
    for crs in [json!("EPSG:4301"), json!(projjson.to_string()), json!(TOKYO_PRJ), projjson] {
        let metadata = HashMap::from([
            ("ARROW:extension:name".to_owned(), "geoarrow.wkb".to_owned()),
            ("ARROW:extension:metadata".to_owned(), json!({"crs": crs}).to_string()),
        ]);
        let schema = Arc::new(Schema::new(vec![
            Field::new("outline", DataType::Binary, true).with_metadata(metadata),
            Field::new("area", DataType::Float64, true),
        ]));
        let shapes = Arc::new(BinaryArray::from_iter_values([little_endian_point(&[1])]));
        let areas = Arc::new(Float64Array::from(vec![1.0]));
        let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None).unwrap();
        writer.write(&RecordBatch::try_new(schema, vec![shapes, areas]).unwrap()).unwrap();
        import(&s, "t.parquet", writer.into_inner().unwrap(), "REPLACE");
        assert_at(&s, &TOKYO);
    }
}

#[test]
fn a_column_may_name_each_rows_system() {
    let s = Scratch::new();
    let utm = [-116.999_943, 37.748_625, -122.999_943, 37.748_625];
    let rows = "500005,4177925,32610\n500005,4177925,32611\n139.7,35.7,4301\n5,6,32610\n7,8,\n";
    for file in
        [format!("x,y,epsg\n{rows}"), format!("x,y,CRS\n{}", rows.replace(",32", ",EPSG:32"))]
    {
        import(&s, "t.csv", file, "REPLACE");
        let expected = [&TOKYO[..], &[7.0, 8.0, 5.0, 6.0], &utm].concat();
        assert_at(&s, &expected);

        // Nothing is shifted twice.
        s.run(&format!("EXPORT t TO '{0}'; IMPORT '{0}' INTO t REPLACE", s.path("out.csv")));
        assert_at(&s, &expected);
    }

    let file = "decimalLongitude,decimalLatitude,geodeticDatum\n139.7,35.7,Tokyo\n5,6,unknown\n";
    import(&s, "t.csv", file, "REPLACE");
    assert_at(&s, &[TOKYO[0], TOKYO[1], 5.0, 6.0]);

    import(&s, "t.csv", "lon,lat,crs,datum\n5,6,3,2020-01-02T03:04:05+01:00\n", "REPLACE");
    assert_at(&s, &[5.0, 6.0]);
}

#[test]
fn a_prj_file_names_the_system_of_the_table_beside_it() {
    let feet = r#"PROJCS["Long_Island",GEOGCS["GCS",DATUM["D_North_American_1983",
        SPHEROID["GRS_1980",6378137.0,298.257222101]],PRIMEM["Greenwich",0.0],
        UNIT["Degree",0.0174532925199433]],PROJECTION["Lambert_Conformal_Conic"],
        PARAMETER["False_Easting",984250.0],PARAMETER["False_Northing",0.0],
        PARAMETER["Central_Meridian",-74.0],PARAMETER["Standard_Parallel_1",41.0333333333333],
        PARAMETER["Standard_Parallel_2",40.6666666666667],
        PARAMETER["Latitude_Of_Origin",40.1666666666667],UNIT["Foot_US",0.304800609601219]]"#;
    let s = Scratch::new();

    for (prj, table, degrees) in [
        (TOKYO_PRJ, "lon,lat\n139.7,35.7\n", TOKYO),
        (TOKYO_PRJ, "id,WKT\n1,POINT (139.7 35.7)\n", TOKYO),
        (feet, "X,Y\n990000,210000\n", [-73.979_249, 40.743_076]),
        (feet, "lon,lat\n5,6\n", [5.0, 6.0]),
    ] {
        s.file("t.prj", prj);
        import(&s, "t.csv", table, "REPLACE");
        assert_at(&s, &degrees);
        import(&s, "u.zip", zip(&[("a/u.csv", table.into()), ("a/u.prj", prj.into())]), "REPLACE");
        assert_at(&s, &degrees);
    }

    s.file("t.prj", TOKYO_PRJ.replace("Tokyo", "Atlantis"));
    import(&s, "t.csv", "lon,lat\n5,6\n", "REPLACE");
    assert_at(&s, &[5.0, 6.0]);

    let projected = s.file("t.csv", "x,y\n990000,210000\n");
    s.fails(&format!("IMPORT '{projected}' INTO t"), &["t.prj", "GCS_Atlantis", "crs = "]);
}

#[test]
fn a_column_with_an_unusable_system_matters_only_if_the_coordinates_are_not_degrees() {
    let s = Scratch::new();
    import(&s, "t.csv", "lon,lat,crs\n-120,45,ESRI:54052\n", "");
    assert_at(&s, &[-120.0, 45.0]);
    let projected = s.file("t.csv", "x,y,crs\n-11000000,5000000,ESRI:54052\n");
    s.fails(&format!("IMPORT '{projected}' INTO t"), &["line 2", "54052"]);
}

#[test]
fn the_prj_file_of_a_shapefile_is_not_that_of_a_table_beside_it() {
    let s = Scratch::new();
    s.file("t.prj", TOKYO_PRJ);
    s.file("t.shp", "");
    import(&s, "t.csv", "lon,lat\n139.7,35.7\n", "");
    assert_at(&s, &[139.7, 35.7]);
}

#[test]
fn the_polygon_of_within_may_name_its_system() {
    // Sites 10 m either side of the middle of an edge that is 200 km long, and one in Tokyo.
    let s = Scratch::new();
    let sites = "id,lon,lat\n1,-123,37.9476797\n2,-123,37.9474994\n3,139.696771,35.703235\n";
    import(&s, "t.csv", sites, "");
    let ring =
        "[[139.699,35.699],[139.701,35.699],[139.701,35.701],[139.699,35.701],[139.699,35.699]]";
    let polygon = format!(r#"{{"type": "Polygon", "coordinates": [{ring}], {TOKYO_MEMBER}}}"#);
    s.file("b.prj", TOKYO_PRJ);
    let wkt =
        s.file("b.wkt", "POLYGON((139.699 35.699, 139.701 35.699, 139.7 35.701, 139.699 35.699))");
    assert_eq!(s.text(&format!("SELECT id FROM t WHERE WITHIN POLYGON '{wkt}'")), "3");

    let utm = "SRID=32610;POLYGON((4e5 4.1e6, 6e5 4.1e6, 6e5 4.2e6, 4e5 4.2e6, 4e5 4.1e6))";
    for (area, inside) in
        [(utm.to_owned(), "2"), (s.file("a.geojson", &polygon), "3"), (polygon, "3")]
    {
        assert_eq!(s.text(&format!("SELECT id FROM t WHERE WITHIN POLYGON '{area}'")), inside);
    }
}
