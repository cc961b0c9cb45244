"""GeoJSON, GeoParquet and GeoTIFF exports, as GeoPandas and GDAL read them."""

import json

import geopandas as gpd
import numpy as np
import pyarrow.parquet as pq
import pytest
import rasterio
import shapely
from pyproj import CRS
from rasterio.transform import Affine
from rasters import AXES, BOTTOM_UP, CREDIT, PUBLISHED, Db, decode, pixels, random_codes, write

ODD = 'Zoë & <b>"x"</b>'


@pytest.fixture
def db(tmp_path):
    db = Db(tmp_path)
    db.codes = random_codes(0, 10, 300)
    db.codes[:, 2:4, 5:9] = -128
    write(tmp_path / "a.tif", db.codes, **PUBLISHED)
    db.run("IMPORT 'a.tif' INTO t OPTIONS (year = 2024)")
    return db


def read(path):
    return (gpd.read_file if path.suffix == ".geojson" else gpd.read_parquet)(path)


@pytest.mark.parametrize("name", ["out.geojson", "out.parquet", "out.geoparquet"])
def test_points(db, name):
    text = f"SELECT *, '{ODD}' AS note, CASE WHEN A00 > 0 THEN A01 END AS v, embedding FROM t"
    db.run(f"EXPORT ({text} ORDER BY rowid) TO '{name}'")
    frame, rows = read(db.folder / name), db.frame("t")
    assert frame.crs.equals(CRS(4326), ignore_axis_order=True)
    np.testing.assert_array_equal(frame.get_coordinates(), rows[["lon", "lat"]])
    np.testing.assert_allclose(frame[AXES], rows[AXES], rtol=1e-7)
    np.testing.assert_allclose(frame.v, rows.A01.where(rows.A00 > 0), rtol=1e-6)
    assert set(frame.note) == {ODD}
    assert set(frame.year) == {2024}


@pytest.mark.parametrize("name", ["out.geojson", "out.parquet"])
def test_shapes_nulls_and_no_rows(db, name):
    shapes = [shapely.box(0, 0, 2, 2) - shapely.box(0.5, 0.5, 1, 1), None, shapely.Point(3, 4)]
    gpd.GeoDataFrame({"n": [1, 2, 3]}, geometry=shapes, crs=4326).to_parquet(db.folder / "in.gpq")
    db.run(f"IMPORT 'in.gpq' INTO s; EXPORT (SELECT * FROM s ORDER BY n) TO '{name}'")
    assert list(read(db.folder / name).normalize()) == list(shapely.normalize(shapes))
    db.run(f"EXPORT (SELECT * FROM t WHERE year = 1) TO '{name}'")
    assert len(read(db.folder / name)) == 0


def test_geoparquet_imports_back_as_the_same_table(db):
    db.run("EXPORT t TO 'out.parquet'; IMPORT 'out.parquet' INTO back")
    before, after = (
        db.frame(t).sort_values(["lon", "lat"], ignore_index=True) for t in ["t", "back"]
    )
    assert after.equals(before)


def test_a_table_goes_back_on_its_own_grid_north_up(db):
    db.run("EXPORT t TO 'out.tif'")
    with rasterio.open(db.folder / "out.tif") as file:
        assert file.crs == CRS(32610)
        assert file.transform == Affine(10, 0, BOTTOM_UP.c, 0, -10, BOTTOM_UP.f + 100)
        assert list(file.descriptions) == AXES
        assert np.isnan(file.nodata)
        np.testing.assert_array_equal(file.read(), decode(db.codes)[:, ::-1].astype("float32"))
    db.run("IMPORT 'out.tif' INTO back")
    before, after = (
        db.frame(t).sort_values(["lon", "lat"], ignore_index=True) for t in ["t", "back"]
    )
    assert after.equals(before)


def test_a_band_for_each_column_of_numbers(db):
    name = ODD.replace('"', '""')
    columns = f"lon, lat, 'x' AS note, A03 > 0 AS up, 16777217 AS \"{name}\", similarity"
    anchor = "POINT(-122.99994324, 37.74862465)"
    db.run(f"EXPORT (SELECT {columns} FROM t SIMILAR TO {anchor} WHERE similarity > -2) TO 'o.tif'")
    assert "lacks note" in db.notes
    values = decode(db.codes)
    units = values / np.linalg.norm(values, axis=0)
    with rasterio.open(db.folder / "o.tif") as file:
        assert file.descriptions == ("up", ODD, "similarity")
        up, large, similarity = file.read()[:, ::-1]
    np.testing.assert_array_equal(up, np.where(np.isnan(values[3]), np.nan, values[3] > 0))
    assert np.nanmax(large) == 16777217
    np.testing.assert_allclose(similarity, np.tensordot(units[:, 0, 0], units, 1), atol=1e-6)


def test_a_system_without_a_code_is_kept(db):
    crs = "+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=WGS84"
    source = write(db.folder / "b.tif", db.codes, crs, Affine(30, 0, 9e5, 0, -30, 2e6))
    db.run("IMPORT 'b.tif' INTO b; EXPORT (SELECT lon, lat, A00 FROM b) TO 'out.tif'")
    (sites, codes), (found, values) = pixels(source), pixels(db.folder / "out.tif")
    np.testing.assert_allclose(found, sites, rtol=0, atol=1e-9)
    np.testing.assert_allclose(values[:, 0], decode(codes[:, 0]), atol=1e-7)


def test_a_grid_of_degrees_is_found_from_the_sites(db):
    lon, lat = np.meshgrid(-100 + 0.025 * np.arange(40), 41 - 0.025 * np.arange(30))
    values = np.arange(1200.0).reshape(30, 40)
    rows = np.c_[lon.ravel().astype("float32"), lat.ravel().astype("float32"), values.ravel()]
    np.savetxt(db.folder / "g.csv", rows, "%.17g", ",", header="lon,lat,v", comments="")
    db.run("IMPORT 'g.csv' INTO g")
    for where, kept in [
        ("true", values >= 0),
        ("v IN (0, 207, 1199)", np.isin(values, [0, 207, 1199])),
    ]:
        db.run(f"EXPORT (SELECT * FROM g WHERE {where}) TO 'out.tif'")
        with rasterio.open(db.folder / "out.tif") as file:
            assert file.crs == CRS(4326)
            assert file.transform.almost_equals(Affine(0.025, 0, -100.0125, 0, -0.025, 41.0125))
            np.testing.assert_array_equal(file.read(1), np.where(kept, values, np.nan))


def test_what_is_no_raster_is_refused_and_replaces_nothing(db):
    (db.folder / "out.tif").write_text("kept")
    sites = np.random.default_rng(0).uniform(0, 9, (50, 3))
    np.savetxt(db.folder / "s.csv", sites, "%.6f", ",", header="lon,lat,v", comments="")
    db.run("IMPORT 's.csv' INTO s; IMPORT 'a.tif' INTO t OPTIONS (year = 2023)")
    db.fails("EXPORT s TO 'out.tif'", "do not lie on one grid")
    db.fails("EXPORT t TO 'out.tif'", "several rows", "one year")
    db.fails("EXPORT (SELECT year FROM t) TO 'out.tif'", "no lon and lat")
    db.fails("EXPORT (SELECT year FROM t) TO 'out.geojson'", "no lon and lat")
    db.fails("EXPORT (SELECT lon, lat FROM t) TO 'out.tif'", "no column of numbers")
    assert (db.folder / "out.tif").read_text() == "kept"


def test_the_credit_follows_the_rows_into_every_export(db):
    db.run("CREATE TABLE u AS SELECT lon, lat, A00 AS v FROM t")
    for ending in ["tif", "geojson", "parquet", "csv"]:
        db.run(f"EXPORT (SELECT * FROM u) TO 'out.{ending}'")
    with rasterio.open(db.folder / "out.tif") as file:
        assert (file.tags()["credit"], file.crs) == (CREDIT, CRS(32610))
    assert json.loads((db.folder / "out.geojson").read_text())["credit"] == CREDIT
    assert pq.read_metadata(db.folder / "out.parquet").metadata[b"credit"].decode() == CREDIT
    assert (db.folder / "out.csv.credit.txt").read_text().strip() == CREDIT
    db.run("IMPORT 'out.parquet' INTO w; EXPORT w TO 'again.geojson'")
    assert CREDIT in (db.folder / "again.geojson").read_text()
    assert db.counts("IMPORT 'out.csv*' INTO x") == (2992, 0)
