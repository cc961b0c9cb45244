"""GeoPackage, FlatGeobuf and what all layers share, against GeoPandas and GDAL."""

import gzip
import os
import random
import sqlite3
import struct
import zipfile
from contextlib import closing, suppress

import geopandas as gpd
import landql
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from labels import EAST, NORTH, UTM, Importer, assert_same, fields, square, values
from mirror import publish

ENDINGS = ["shp", "gpkg", "fgb"]


@pytest.fixture
def files(tmp_path):
    return Importer(tmp_path)


def write(frame, path, **how):
    # FlatGeobuf's index puts the features in another order.
    if path.suffix == ".fgb":
        how.setdefault("SPATIAL_INDEX", "NO")
    if path.suffix == ".kml":
        how["driver"] = "KML"
    frame.to_file(path, **how)
    return path.name


@pytest.mark.parametrize("ending", ENDINGS)
def test_polygons_and_their_attributes(files, ending):
    found = files.read(write(fields(), files.folder / f"fields.{ending}"))
    assert_same(found, fields())
    assert found["class"].dtype.kind == "i" and found["area"].dtype.kind == "f"


@pytest.mark.parametrize("ending", ENDINGS)
def test_other_shapes_and_none(files, ending):
    shapes = [
        "POINT Z (1 2 3)",
        "MULTIPOINT (1 2, 3 4)",
        "LINESTRING (1 2, 3 4)",
        "MULTILINESTRING Z ((1 2 0, 3 4 0), (5 6 1, 7 8 1))",
        "POLYGON Z ((0 0 9, 0 1 9, 1 1 9, 0 0 9))",
    ]
    # A Shapefile has shapes of one kind.
    frames = []
    for index, shape in enumerate(shapely.from_wkt(shapes)):
        frames.append(gpd.GeoDataFrame({"n": [1, 2]}, geometry=[None, shape], crs=4326))
        write(frames[-1], files.folder / f"shapes_{index}.{ending}")

    found, expected = files.read("."), pd.concat(frames)
    assert_same(found, expected)
    assert list(found.geometry) == list(expected.force_2d())


# A Shapefile describes each system in full. The others do so only if it has no known EPSG code.
@pytest.mark.parametrize(
    ("ending", "crs", "lon", "lat"),
    [
        ("shp", 2263, -73.9, 40.7),  # New York's State Plane, a conic in US feet
        ("shp", 2223, -112, 33.4),  # Arizona's, a transverse Mercator in international feet
        ("shp", 3078, -85, 44),  # Michigan's oblique Mercator
        ("shp", 5070, -93.7, 42),
        ("shp", 3035, 5, 52),
        ("shp", 3857, 5, 52),
        ("shp", 5880, -47, -15),
        ("gpkg", "ESRI:102003", -93.7, 42),
        ("gpkg", "EPSG:4326+5773", 5, 52),  # With heights, and only in WKT 2
        ("fgb", "EPSG:4326+5773", 5, 52),
        ("fgb", "ESRI:102003", -93.7, 42),
        ("fgb", "+proj=laea +lat_0=5 +lon_0=20 +datum=WGS84 +units=ft", 30, -2),
    ],
)
def test_reference_systems(files, ending, crs, lon, lat):
    outline = shapely.box(lon, lat, lon + 0.001, lat + 0.001)
    frame = gpd.GeoDataFrame(geometry=[outline], crs=4326).to_crs(crs)
    name = write(frame, files.folder / f"plot.{ending}")

    # PROJ shifts some modern datums by a metre or two, and LandQL does not.
    written = gpd.read_file(files.folder / name)
    found = files.read(name).set_crs(written.crs.geodetic_crs, allow_override=True)
    assert (
        shapely.hausdorff_distance(found.to_crs(written.crs).geometry[0], frame.geometry[0]) < 1e-3
    )


def test_old_datums_are_known_by_esri_s_names(files):
    sites = {29903: (-8, 53), 20137: (39, 9), 2136: (-1, 7), 24378: (77, 31)}
    for index, (crs, site) in enumerate(sites.items()):
        frame = gpd.GeoDataFrame(geometry=[shapely.Point(site)], crs=4326)
        write(frame.to_crs(crs), files.folder / f"site_{index}.shp")
    assert np.allclose(files.read(".")[["lon", "lat"]], list(sites.values()), rtol=0, atol=1e-4)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_layer_without_a_system_asks_for_one(files, ending):
    name = write(fields().set_crs(None, allow_override=True), files.folder / f"bare.{ending}")
    files.fails(name, "OPTIONS (crs")
    assert_same(files.read(name, f"crs = {UTM}"), fields())


def test_attributes_named_as_coordinates_do_not_place_shapes(files):
    frame = fields().assign(x=[1, 2, 3], y=[4, 5, 6], lon=[0.5, None, 999], lat=["n", "o", "t"])
    name = write(frame, files.folder / "fields.shp")
    assert_same(files.read(name), frame.rename(columns={"lon": "lon_1", "lat": "lat_1"}))

    by_columns = files.read(name, "lon = 'x', lat = 'y'")
    assert list(by_columns.lat) == [4, 5, 6]
    assert np.allclose(by_columns.to_crs(UTM).area, frame.area)


def test_coordinates_that_repeat_every_point_are_not_doubled(files):
    table = pd.DataFrame({"lon": np.linspace(1, 2, 300), "lat": 5.0})
    frame = gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.lon, table.lat), crs=4326)
    found = files.read(write(frame, files.folder / "same.fgb"))
    assert list(found.columns) == ["lon", "lat", "geometry"]

    frame.loc[299, "lon"] = None
    found = files.read(write(frame, files.folder / "stale.fgb"))
    assert found.lon[299] == 2 and pd.isna(found.lon_1[299])


@pytest.mark.parametrize("ending", ["gpkg", "fgb"])
def test_types_of_attributes(files, ending):
    frame = fields()[["geometry"]].assign(
        small=np.array([-1, 0, 7], np.int16),
        big_id=pd.array([2**62 + 1, None, 5], "Int64"),
        ph=np.array([6.3, np.nan, 7.1], np.float32),
        wet=pd.array([True, None, False], "boolean"),
        seen=pd.to_datetime(["2024-01-31 09:30", None, "2023-05-01 00:00"]),
    )
    found = files.read(write(frame, files.folder / f"types.{ending}"))
    assert_same(found, frame[["small", "big_id", "wet", "geometry"]])
    assert values(found.ph) == [6.3, None, 7.1]
    assert values(pd.to_datetime(found.seen)) == values(frame.seen)


def test_keys_joins_years_and_no_data(files):
    name = write(fields(), files.folder / "fields.gpkg")
    found = files.read(name, "year = 2023, nodata = 20")
    assert list(found.year) == [2023] * 3 and values(found["class"]) == [3, 1, None]

    edited = fields()[1:].assign(crop="soy", geometry=[square(0, 500, 10), square(0, 900, 10)])
    found = files.read(write(edited, files.folder / "edited.shp"), mode="KEY (parcel)")
    assert_same(found, pd.concat([fields()[:1], edited]))

    files.db.insert("t", {"parcel": ["012", "007"]}, replace=True)
    assert_same(files.read(name, mode="JOIN ON (parcel)"), fields().iloc[[1, 0]])


def test_embeddings_and_many_batches(files):
    count = 33_000
    axes = {f"emb_{axis}": np.arange(count) + axis + 0.5 for axis in range(2)}
    points = gpd.points_from_xy(EAST + np.arange(count), np.full(count, NORTH), crs=UTM)
    frame = gpd.GeoDataFrame({"n": range(count), **axes}, geometry=points)
    files.attempt(write(frame, files.folder / "many.fgb", SPATIAL_INDEX="YES"))

    rows = files.db.sql("SELECT n, lon, embedding FROM t ORDER BY n").to_numpy()
    assert np.allclose(rows["lon"], points.to_crs(4326).x, rtol=0, atol=1e-9)
    assert np.allclose(rows["embedding"], frame[list(axes)], rtol=1e-3)


def test_layers_without_features(files):
    for ending in [*ENDINGS, "kml"]:
        write(fields()[:0], files.folder / f"none.{ending}")
    files.attempt("none.*")
    assert list(files.db.sql("SELECT count(*) FROM t")) == [(0,)]


def test_packed_files(files):
    degrees = fields()[["geometry"]].to_crs(4326)
    for ending in ["gpkg", "fgb", "kml"]:
        path = files.folder / write(degrees, files.folder / f"fields.{ending}")
        (files.folder / f"packed.{ending}.gz").write_bytes(gzip.compress(path.read_bytes()))
        with zipfile.ZipFile(files.folder / f"packed_{ending}.zip", "w") as archive:
            archive.write(path, f"data/{path.name.upper()}")
    assert_same(files.read("packed*"), pd.concat([degrees] * 6), metres=1e-3)


def test_more_geopackages_than_can_be_open_at_once(files):
    resource = pytest.importorskip("resource")
    one = (files.folder / write(fields()[:1], files.folder / "fields.gpkg")).read_bytes()
    for index in range(80):
        (files.folder / f"part_{index}.gpkg").write_bytes(one)

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 50, limits[1]))
    try:
        files.attempt("part_*")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert list(files.db.sql("SELECT count(*) FROM t")) == [(80,)]


def test_geopackage_layers(files):
    path, awkward = files.folder / "100% a?b#c.gpkg", 'plots "2024"; --'
    fields().to_file(path, layer="fields")
    pyogrio.write_dataframe(pd.DataFrame({"styleQML": ["<qgis/>"]}), path, layer="layer_styles")
    assert_same(files.read(path.name), fields())

    plots = fields()[:2].rename(columns={"crop": 'a "b", c'})
    plots.to_file(path, layer=awkward, GEOMETRY_NAME="Shape")
    pyogrio.write_dataframe(pd.DataFrame({"code": [1], "label": ["rye"]}), path, layer="legend")
    files.fails(path.name, "3 layers", "fields", awkward, "legend", "OPTIONS (layer")
    files.fails(path.name, "no layer feilds", "legend", options="layer = 'feilds'")
    assert_same(files.read(path.name, f"layer = '{awkward}'"), plots)

    legend = files.read(path.name, "layer = 'LEGEND'")
    assert legend.to_dict("list") == {"fid": [1], "code": [1], "label": ["rye"]}
    files.attempt(path.name, "layer = 'fields'", mode="")
    assert "before" not in files.notes
    files.attempt(path.name, "layer = 'fields'", mode="")
    assert "before" in files.notes


def test_a_geopackage_is_left_alone_and_its_unsaved_edits_are_seen(files):
    path = files.folder / "data" / "fields.gpkg"
    path.parent.mkdir()
    fields().to_file(path, SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path)) as editor:
        editor.execute("PRAGMA journal_mode = WAL")

    before = path.read_bytes()
    assert_same(files.read("data"), fields())
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before

    with closing(sqlite3.connect(path, isolation_level=None)) as editor:
        editor.execute("UPDATE fields SET crop = 'rye'")
        assert list(files.read("data/fields.*").crop) == ["rye"] * 3


def test_faults_and_views_in_a_geopackage(files):
    path = files.folder / "fields.gpkg"
    fields().to_file(path, SPATIAL_INDEX="NO")
    arc = b"GP\0\1" + struct.pack("<iBII6d", UTM, 1, 8, 3, 0, 0, 1, 1, 2, 0)
    with closing(sqlite3.connect(path, isolation_level=None)) as editor:
        editor.execute("UPDATE fields SET class = 'many' WHERE fid = 2")
        editor.execute("UPDATE fields SET geom = ? WHERE fid = 3", [arc])
        editor.executescript("""
            CREATE VIEW doubled AS SELECT fid, 2 * area AS twice, area AS geometry FROM fields;
            INSERT INTO gpkg_contents (table_name, data_type) VALUES ('doubled', 'attributes');
        """)

    files.fails(path.name, "feature 2", "class", "many", options="layer = 'fields'")
    assert_same(files.read(path.name, "layer = 'fields', on_error = 'skip'"), fields()[:1])
    assert "2 faulty rows" in files.notes
    files.attempt(path.name, "layer = 'doubled'")
    assert [row[0] for row in files.db.sql("SELECT twice FROM t")] == list(2 * fields()["area"])


def test_alphaearth_at_the_features_of_a_layer(files, tmp_path_factory, monkeypatch):
    source = tmp_path_factory.mktemp("published")
    publish(source)
    monkeypatch.setenv("LANDQL_CACHE", str(files.folder / "cache"))
    site = shapely.Point(-72.002, 43.703)
    plots = gpd.GeoDataFrame({"crop": ["rye"]}, geometry=[site.buffer(1e-5)], crs=4326)
    plots.to_crs(32618).to_file(files.folder / "plots.gpkg", layer="plots")
    fields().to_file(files.folder / "plots.gpkg", layer="fields")
    (files.folder / "plots.csv").write_text(f"crop,lon,lat\nrye,{site.x},{site.y}\n")

    rows = []
    for name, option in [("plots.gpkg", "layer = 'plots'"), ("plots.csv", "encoding = 'latin1'")]:
        statement = f"IMPORT ALPHAEARTH INTO t AT ? REPLACE OPTIONS (source = ?, {option})"
        files.db.execute(statement, [files.folder / name, source])
        rows.append(files.db.sql("SELECT crop, embedding FROM t").to_arrow().to_pylist())
    assert len(rows[0]) == 1 and rows[0] == rows[1]


@pytest.mark.parametrize("ending", ["shp", "shx", "dbf", "gpkg", "fgb", "kml", "xlsx"])
def test_damaged_files_are_errors(files, ending, capfd):
    name = "fields." + ("shp" if ending in ["shx", "dbf"] else ending)
    if ending == "xlsx":
        fields().to_wkt().to_excel(files.folder / name)
    else:
        write(fields(), files.folder / name)
    path = files.folder / f"fields.{ending}"
    whole = path.read_bytes()

    for length in range(0, len(whole) - 2, len(whole) // 5):
        path.write_bytes(whole[:length])
        files.fails(name, name)

    # A changed byte may go unseen, but it must never be more than an error.
    generator = random.Random(1)
    for _ in range(4):
        start = generator.randrange(len(whole))
        path.write_bytes(whole[:start] + b"\xff\xff\xff\x7f" + whole[start + 4 :])
        with suppress(landql.Error):
            files.attempt(name)
    assert "panicked" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("crs", "name"), [(UTM, "geometry"), (4326, "Geometry"), ("ESRI:102003", "outline")]
)
def test_geodataframes_go_in_and_come_out(files, crs, name):
    frame = fields().to_crs(crs).assign(x=1, y=2)
    frame.loc[0, "geometry"] = None
    files.db.insert("t", frame if name == "geometry" else frame.rename_geometry(name))

    found = files.db.sql("SELECT * FROM t ORDER BY rowid").to_geopandas()
    assert found.crs == 4326 and list(found.geom_type[1:]) == ["Polygon", "MultiPolygon"]
    assert_same(found, frame, metres=1e-3)

    files.db.insert("again", found)
    assert files.db.sql("SELECT * FROM again ORDER BY rowid").to_geopandas().equals(found)


def test_the_active_shapes_of_a_geodataframe_are_its_geometry(files):
    frame = fields().assign(inner=fields().buffer(-2, join_style="mitre")).set_geometry("inner")
    files.db.insert("t", frame)
    found = files.db.sql("SELECT * FROM t ORDER BY rowid").to_geopandas()
    assert np.allclose(found.to_crs(UTM).area, frame.area)
    others = gpd.GeoSeries.from_wkt(found.geometry_1, crs=4326)
    assert np.allclose(others.to_crs(UTM).area, fields().area)
