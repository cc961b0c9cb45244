//! Vectors as programs print them, coordinates by other names, and variables by year.

use super::import;
use crate::support::Scratch;

fn quoted(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

#[test]
fn a_vector_is_read_as_any_program_prints_it() {
    let forms = [
        "[ 0.5  -0.25\n  1.    2.5e-1]",
        "array([ 0.5 , -0.25,\n        1.  ,  0.25], dtype=float32)",
        "array([[0.5, -0.25, 1.0, 0.25]], shape=(1, 4), dtype=float32)",
        "[np.float32(0.5), np.float32(-0.25), np.float32(1.0), np.float64(0.25)]",
        "tensor([ 0.5000, -0.2500,  1.0000,  0.2500], device='cuda:0', grad_fn=<MulBackward0>)",
        "[tensor(0.5, device='cpu'), tensor(-0.25), tensor(1.), tensor(0.25)]",
        "tf.Tensor([ 0.5 -0.25 1. 0.25], shape=(4,), dtype=float32)",
        "[[ 0.5 ]\n [-0.25]\n [ 1.  ]\n [ 0.25]]",
        "c(0.5, -0.25, \n1, 0.25)",
        "{0.5,-0.25,1,0.25}",
        "ARRAY[0.5, -0.25, 1, 0.25]",
        "(0.5, -0.25, 1, 0.25)",
        "Float32[0.5, -0.25, 1.0, 0.25]",
        "[0.5;-0.25;1;0.25]",
        "WrappedArray(0.5, -0.25, 1.0, 0.25)",
        "[\"0.5\", \"-0.25\", \"1\", \"0.25\"]",
    ];

    let s = Scratch::new();
    let axes = "SELECT round(A00, 3), round(A01, 3), round(A02, 3), round(A03, 3) FROM t";
    for form in forms {
        import(&s, "t.csv", format!("id,embedding\n1,{}\n", quoted(form)), "REPLACE");
        assert_eq!(s.text(axes), "0.5,-0.25,1.0,0.25", "{form}");
    }

    // Each wrapped line has as many commas as the header.
    let wrapped = "array([1., 2., 3.,\n 4., 5., 6.,\n 7., 8., 9.])";
    for form in [wrapped, "1 2 3 4 5 6 7 8 9", "1,2,3,4,5,6,7,8,9"] {
        import(&s, "t.csv", format!("id,a,b,vector\n1,2,3,{}\n", quoted(form)), "REPLACE");
        assert_eq!(s.text("SELECT round(A08) FROM t"), "9.0", "{form}");
    }
}

#[test]
fn a_vector_that_was_cut_short_is_refused_by_name() {
    let s = Scratch::new();
    for form in ["[0.1 0.2 ... 0.8 0.9]", "tensor([0.1, 0.2,  ..., 0.9])", "[0.1, 0.2, 0..."] {
        for earlier in ["", "0,[1 2 3 4 5 6 7 8]\n"] {
            let file = s.file("t.csv", format!("id,features\n{earlier}1,{}\n", quoted(form)));
            s.fails(&format!("IMPORT '{file}' INTO t"), &["column features", "cut short with ..."]);
        }
    }
}

#[test]
fn coordinates_are_found_under_other_names() {
    let s = Scratch::new();
    for names in [
        "POINT_X,POINT_Y",
        "decimalLongitude,decimalLatitude",
        "centre_lon,centre_lat",
        "lon_center,lat_center",
        "x_coord,y_coord",
        "coords.x1,coords.x2",
        "Longitude (°E),Latitude (°N)",
        "LONGNUM,LATNUM",
        "location-long,location-lat",
        "INTPTLON20,INTPTLAT20",
        "X_WGS84,Y_WGS84",
    ] {
        for (axes, vector) in [("", ""), (",A00,A01", ",1,2")] {
            import(&s, "t.csv", format!("{names}{axes}\n-72.5,43.25{vector}\n"), "REPLACE");
            assert_eq!(s.text("SELECT lon, lat FROM t"), "-72.5,43.25", "{names}");
        }
    }
}

const WIDE_AXES: &str = "A00_2021,A01_2021,A00_2022,A01_2022,A00_2023,A01_2023";

#[test]
fn a_variable_with_a_column_for_each_year_becomes_one() {
    let s = Scratch::new();
    for (form, name) in [
        ("ndvi_#", "ndvi"),
        ("ndvi#", "ndvi"),
        ("#_ndvi", "ndvi"),
        ("X#_ndvi", "ndvi"),
        ("NDVI (#)", "NDVI"),
        ("ndvi_y#", "ndvi"),
        ("ndvi.#.mean", "ndvi_mean"),
    ] {
        let names = ["2023", "2022"].map(|year| form.replace('#', year)).join(",");
        let file = format!(
            "id,{names},tree_cover_2000,rain_2022,crop_2021,crop_2022,{WIDE_AXES}\n\
            1,0.6,2,80,900,oats,7,1,2,1,2,1,2\n\
            2,-9999,0.3,10,700,rye,rye,,,1,2,1,2\n"
        );
        import(&s, "t.csv", file, "REPLACE");
        let columns = format!("id,tree_cover_2000,rain_2022,crop,{name},year");
        assert_eq!(s.columns("SELECT * FROM t"), columns);
        assert_eq!(
            s.text("SELECT * FROM t ORDER BY id, year"),
            "1,80,900,oats,NULL,2021|1,80,900,7,2.0,2022|1,80,900,NULL,0.6,2023|\
            2,10,700,rye,0.3,2022|2,10,700,NULL,NULL,2023"
        );
    }
}
