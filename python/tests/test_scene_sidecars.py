"""What the files beside a raster say of it, and rasters that are sampled as variables."""

import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.warp
from pyproj import CRS
from rasterio.transform import Affine
from rasters import (
    AXES,
    assert_rows,
    centres,
    flat,
    pixels,
    write,
)
from scenes import NORTH_UP, UTM, put, scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize("packed", [False, True])
def test_an_aux_xml_gives_names_scales_no_data_and_place(db, packed):
    values = scene(10)
    stored = np.rint(values[::-1] * 10_000 + 20_000).astype("u2")
    stored[:, 0] = 5
    path = write(db.folder / "a.tif", stored, "EPSG:32633", Affine.scale(2))
    bands = [
        f'<PAMRasterBand band="{band}"><Description>{name}</Description><Offset>-2</Offset>'
        "<Scale>1e-4</Scale><NoDataValue>5.00000E+00</NoDataValue></PAMRasterBand>"
        for band, name in enumerate(AXES[::-1], 1)
    ]
    (db.folder / "a.tif.aux.xml").write_text(
        f"<PAMDataset>\n<SRS>{CRS(UTM).to_wkt('WKT1_GDAL')}</SRS>\n"
        f"<GeoTransform>{', '.join(map(str, NORTH_UP.to_gdal()))}</GeoTransform>\n"
        f'<Metadata><MDI key="year">2019</MDI></Metadata>{"".join(bands)}</PAMDataset>'
    )
    with rasterio.open(path) as file:
        assert (file.crs, file.transform, file.nodata) == (UTM, NORTH_UP, 5)
        assert (file.descriptions[0], file.scales[0], file.offsets[0]) == ("A63", 1e-4, -2)
    with zipfile.ZipFile(db.folder / "b.zip", "w") as archive:
        for name in ["a.tif", "a.tif.aux.xml"]:
            archive.write(db.folder / name, f"folder/{name}")

    assert db.counts(f"IMPORT '{'b.zip' if packed else 'a.tif'}' INTO t") == (35, 7)
    values[:, 0] = np.nan
    assert_rows(db.frame("t", "year = 2019"), pixels(path)[0], flat(values), 1e-4)
    (db.folder / "a.tif.aux.xml").write_text("<PAMDataset><PAMRasterBand")
    db.fails("IMPORT 'a.tif' INTO u", "a.tif", ".aux.xml beside it")


@pytest.mark.parametrize(
    ("code", "transform"),
    [
        (32610, NORTH_UP),
        (32756, Affine(10, 0, 300_000, 0, -10, 6_200_000)),
        (4326, Affine(0.001, 0, -72, 0, -0.001, 43)),
        (5070, Affine(30, 0, 900_000, 0, -30, 2_000_000)),
        (3437, Affine(30, 0, 900_000, 0, -30, 400_000)),
    ],
)
def test_a_world_file_and_a_prj_place_a_plain_tiff(db, code, transform):
    path = write(db.folder / "a.tif", scene(11), None, None)
    x, y = transform @ (0.5, 0.5)
    (db.folder / "a.tfw").write_text(f"{transform.a}\r\n0\r\n0\r\n{transform.e}\r\n{x}\r\n{y}\r\n")
    with rasterio.open(path) as file:
        assert file.transform.almost_equals(transform)
    db.fails("IMPORT 'a.tif' INTO t", "no reference system", "crs = ")

    (db.folder / "a.prj").write_text(CRS(code).to_wkt("WKT1_ESRI"))
    db.run("IMPORT 'a.*' INTO t")
    assert_rows(db.frame("t"), centres(transform, code, 6, 7), flat(scene(11)))


def sample(db, values, options="", rows=np.s_[:], **how):
    """Samples a raster into a table that has a row for each pixel in some of its rows."""
    ground = np.full((64, *values.shape), np.nan, "f4")
    ground[:, rows] = scene(0, *values.shape)[:, rows]
    put(db, "ground.tif", ground)
    put(db, "v.tif", values[None], **how)
    db.run("IMPORT 'ground.tif' INTO t REPLACE")
    db.run(f"IMPORT 'v.tif' INTO t OPTIONS (column = 'v'{options})")
    return np.array([row["v"] for row in db.run("SELECT v FROM t ORDER BY rowid")], float)


def test_sampling_applies_a_scale_from_beside_the_file_or_from_the_options(db):
    stored = np.full((3, 4), 6500, "i2")
    (db.folder / "later.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>0.0001</Scale></PAMRasterBand></PAMDataset>'
    )
    np.testing.assert_allclose(sample(db, stored, ", scale = 0.02, offset = -273"), -143)
    (db.folder / "later.xml").rename(db.folder / "v.tif.aux.xml")
    db.run("IMPORT 'v.tif' INTO t OPTIONS (column = 'ndvi')")
    assert db.run("SELECT DISTINCT ndvi FROM t") == [{"ndvi": pytest.approx(0.65)}]


@pytest.mark.parametrize(
    ("dtype", "sentinel"),
    [("f4", -9999), ("f4", -999.9), ("i2", -32768), ("u2", 65535), ("u1", 255), ("f8", 9.97e36)],
)
def test_sampling_takes_a_sentinel_for_no_data(db, dtype, sentinel):
    values = np.arange(42).reshape(6, 7).astype(dtype)
    values[0] = sentinel
    expected = np.r_[np.full(7, np.nan), np.arange(7, 42)]
    np.testing.assert_array_equal(sample(db, values), expected)
    db.run("IMPORT 'v.tif' INTO t OPTIONS (column = 'w')")
    assert "taken for no data" in db.notes
    np.testing.assert_allclose(sample(db, values, ", scale = 0.5"), expected / 2)
    np.testing.assert_array_equal(sample(db, values, ", nodata = NULL").astype(dtype), values.flat)
    assert np.isnan(sample(db, values, ", nodata = 20")[20])


def test_sampling_keeps_a_real_depth_and_a_masks_255(db):
    depths = np.linspace(-5, -4000, 42).reshape(6, 7).astype("f4")
    depths[0] = [-999, -999, -10, -20, -30, -40, -50]
    np.testing.assert_array_equal(sample(db, depths, rows=np.s_[:1]), depths[0])
    for classes in [(0, 255), (1, 255), (0, 128, 255), (0, 85, 170, 255)]:
        mask = np.resize(classes, (6, 7)).astype("u1")
        np.testing.assert_array_equal(sample(db, mask), mask.flat)
    assert np.isnan(sample(db, np.resize([0, 1, 255], (6, 7)).astype("u1"))).sum() == 14


def test_sampling_takes_tiles_of_several_surveys_for_one_mosaic(db):
    for year in (2019, 2023):
        put(db, f"ground_{year}.tif", scene(year, 6, 12))
    put(db, "lidar_west_2019.tif", np.full((1, 6, 7), 100, "i2"))
    put(db, "lidar_east_2021.tif", np.full((1, 6, 6), 200, "i2"), column=6)
    db.run("IMPORT 'ground_*' INTO t; IMPORT 'lidar_*' INTO t OPTIONS (column = 'height')")
    assert db.frame("t")["height"].value_counts().to_dict() == {100: 72, 200: 72}


def test_sampling_looks_past_a_sentinel_to_the_next_file(db):
    put(db, "ground.tif", scene(0))
    put(db, "v_a.tif", np.full((1, 6, 7), -9999, "i2"))
    put(db, "v_b.tif", np.full((1, 6, 7), 12, "i2"))
    db.run("IMPORT 'ground.tif' INTO t; IMPORT 'v_*' INTO t OPTIONS (column = 'v')")
    assert db.run("SELECT DISTINCT v FROM t") == [{"v": 12}]


def test_sampling_gives_each_year_its_own_file_or_band(db):
    for year in (2020, 2021, 2022):
        put(db, f"ground_{year}.tif", scene(year))
    for year in (2020, 2021):
        put(db, f"rain_{year}.tif", np.full((1, 6, 7), year - 2000, "i2"))
    stack = np.arange(3, dtype="i2").repeat(42).reshape(3, 6, 7)
    put(db, "stack.tif", stack, names=["ndvi_2021", "evi_2021", "ndvi_2022"])
    db.run("IMPORT 'ground_*' INTO t; IMPORT 'rain_*' INTO t OPTIONS (column = 'rain')")
    db.run("IMPORT 'stack.tif' INTO t OPTIONS (column = 'ndvi')")
    rows = db.run("SELECT DISTINCT year, rain, ndvi FROM t ORDER BY year")
    assert [list(row.values()) for row in rows] == [
        [2020, 20, None],
        [2021, 21, 0],
        [2022, None, 2],
    ]
    db.fails("IMPORT 'stack.tif' INTO t OPTIONS (column = 'ndvi', year = 2020)", "no data")
